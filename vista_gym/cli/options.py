"""Options that several commands share, and reading their values."""

import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from vista_agents.storage.secrets import is_declared
from vista_gym.runs.identity import is_named_like_a_path
from vista_gym.runs.spec import OPTIONS, Budgets

Game = Annotated[str, typer.Argument(help="ls20, gen-slide, or any Gymnasium id.", show_default=False)]
Out = Annotated[Path, typer.Option(help="The run folder. The same command resumes it.", show_default=False)]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.", show_default=False)]
Renderer = Annotated[str | None, typer.Option(help="text, image (default), 3d, ...; or JSON with a name and settings.")]
Model = Annotated[str | None, typer.Option(help="PROVIDER:NAME, or a bare name with --base-url.")]
BaseUrl = Annotated[str | None, typer.Option(help="An OpenAI-compatible server, or a provider's proxy.")]
Effort = Annotated[str | None, typer.Option(help="How hard the model reasons, from none to max.")]
Objective = Annotated[str | None, typer.Option(help="The goal to tell the model, in an env that is no ARC game.")]
Online = Annotated[bool, typer.Option("--online", help="Play on the server at ARC_BASE_URL.")]
AssumeSame = Annotated[
    bool, typer.Option("--assume-same", help="Go on with stored runs even if a file that they point to has changed.")
]
EnvArgs = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="For gym.make. May be repeated.")]
AgentArgs = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="For the agent. May be repeated.")]


def with_run_options[F: Callable[..., None]](*, without: Iterable[str] = ()) -> Callable[[F], F]:
    """Give a command an option for each of `RunSpec`'s numbers and words. They arrive as its `**settings`."""

    def option(name: str) -> inspect.Parameter:
        field = OPTIONS[name]
        kind: Any = field.annotation
        while inner := get_args(kind):  # `int` of `Annotated[int, ...] | None`
            kind = inner[0]
        panel = "Budgets, for the whole run; raise one to resume" if name in Budgets.model_fields else None
        annotation = Annotated[kind | None, typer.Option(help=field.description, rich_help_panel=panel)]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def extend(command: F) -> F:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [option(name) for name in OPTIONS if name not in without]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return extend


def parse_value(text: str) -> Any:
    """JSON, or Python's `True`, `False` and `None`; any other text is itself."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def parse_pairs(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Each `KEY=VALUE`. A version, a key or a folder that is spelled like a number stays text."""
    parsed = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise ValueError("--agent-arg, --env-arg and --set take KEY=VALUE, such as frames=3.")
        key = key.strip().replace("-", "_")
        parsed[key] = parse_value(value)
        if type(parsed[key]) in (int, float):
            is_path = is_named_like_a_path(key) and Path(value).exists()
            parsed[key] = value if key == "version" or is_path or is_declared(key) else parsed[key]
    return parsed


def parse_renderer(text: str | None) -> Any:
    return None if text is None else parse_value(text)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in options.items() if value is not None}
