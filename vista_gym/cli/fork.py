"""`vista-gym fork`."""

from typing import Annotated, Any

import typer

from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer
from vista_gym.cli.progress import conclude, live_progress


@options.with_run_options(without=["seed", "frame_skip"])
def command(
    run: options.RunFolder,
    out: options.Out,
    level: Annotated[int, typer.Option(help="The first level that the fork plays.", show_default=False)],
    renderer: Annotated[str | None, typer.Option(help="A view's name, or JSON. By default the run's.")] = None,
    agent: Annotated[str | None, typer.Option(help="As for `run`. By default the run's, with its settings.")] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    effort: options.Effort = None,
    agent_arg: options.AgentArgs = None,
    env_arg: options.EnvArgs = None,
    assume_same: options.AssumeSame = False,
    **settings: Any,
) -> None:
    """Go on from the start of a level of a stored run, with its notes and memory, in another view."""
    from vista_gym.runs.forking import fork

    with live_progress() as show:
        result = fork(
            run,
            out,
            level=level,
            renderer=parse_renderer(renderer),
            agent=given(model=model, base_url=base_url, effort=effort) | parse_pairs(agent_arg) | given(name=agent),
            env_args=parse_pairs(env_arg),
            assume_same=assume_same,
            on_progress=show,
            **settings,
        )
    conclude(result, out)
