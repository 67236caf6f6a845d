"""`vista-gym run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer
from vista_gym.cli.progress import conclude, live_progress


@options.with_run_options()
def command(
    game: options.Game,
    out: options.Out,
    agent: Annotated[
        str, typer.Option(help="vista, explorer, random, solver, claude-code, codex, command or module:Class.")
    ] = "vista",
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    effort: options.Effort = None,
    context_tokens: Annotated[int | None, typer.Option(help="Hand off near this size; 200,000 by default.")] = None,
    prompt: Annotated[Path | None, typer.Option(help="A text file to use as the prompt.")] = None,
    objective: options.Objective = None,
    agent_arg: options.AgentArgs = None,
    renderer: options.Renderer = None,
    online: options.Online = False,
    env_arg: options.EnvArgs = None,
    assume_same: options.AssumeSame = False,
    **settings: Any,
) -> None:
    """Let an agent play one game, or resume it."""
    from vista_gym.runs.runner import run

    arguments = given(
        model=model, base_url=base_url, effort=effort, context_tokens=context_tokens, prompt=prompt, objective=objective
    )
    with live_progress(online=online) as show:
        result = run(
            game,
            {**arguments, **parse_pairs(agent_arg), "name": agent},
            out,
            renderer=parse_renderer(renderer),
            env_args=parse_pairs(env_arg) | given(online=online or None),
            assume_same=assume_same,
            on_progress=show,
            **settings,
        )
    conclude(result, out, online=online)
