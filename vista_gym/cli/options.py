"""Options that several commands share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

_BUDGETS = "Budgets, for the whole run; raise one to resume"

Game = Annotated[str, typer.Argument(help="ls20, gen-slide, or any Gymnasium id.", show_default=False)]
Out = Annotated[Path, typer.Option(help="The run folder. The same command resumes it.", show_default=False)]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.", show_default=False)]
Renderer = Annotated[str | None, typer.Option(help="text, image (default), 3d, ...; or JSON with a name and settings.")]
Seed = Annotated[int, typer.Option(help="For the game and the agent.")]
Stage = Annotated[str | None, typer.Option(help="One of the paper's stages, from official to full.")]
Objective = Annotated[str | None, typer.Option(help="The goal to tell the model, in an env that is no ARC game.")]
Online = Annotated[bool, typer.Option("--online", help="Play on the server at ARC_BASE_URL.")]
EnvArgs = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="For gym.make. May be repeated.")]
AgentArgs = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="For the agent. May be repeated.")]
MaxActions = Annotated[int | None, typer.Option(help="2,000 by default.", rich_help_panel=_BUDGETS)]
MaxHours = Annotated[float | None, typer.Option(help="48 by default.", rich_help_panel=_BUDGETS)]
MaxTokens = Annotated[int | None, typer.Option(help="Input and output, cached too.", rich_help_panel=_BUDGETS)]
MaxCost = Annotated[float | None, typer.Option(help="In US dollars.", rich_help_panel=_BUDGETS)]


def parse_value(text: str) -> Any:
    """JSON, or Python's `True`, `False` and `None`; any other text is itself."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def parse_pairs(pairs: Iterable[str] | None) -> dict[str, Any]:
    parsed = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise ValueError("--agent-arg and --env-arg take KEY=VALUE, such as frames=3.")
        key = key.strip().replace("-", "_")
        parsed[key] = value if key.endswith(("_key", "_dir", "_path")) or key == "version" else parse_value(value)
    return parsed


def parse_renderer(text: str | None) -> Any:
    return None if text is None else parse_value(text)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in options.items() if value is not None}
