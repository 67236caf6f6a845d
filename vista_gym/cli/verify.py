"""`vista-gym verify`."""

from pathlib import Path
from typing import Annotated

import typer

from vista_gym.cli import options


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or a sweep's.", show_default=False)],
    game: Annotated[str | None, typer.Option(help="module:Id or module:function, for an env of your own.")] = None,
    env_arg: options.EnvArgs = None,
) -> None:
    """Replay a run on the game, and name the first frame that differs."""
    from vista_gym.runs.verification import verify

    verdict = verify(run, game=game, env_args=options.parse_pairs(env_arg))
    if not verdict:
        raise ValueError(verdict.problem)
    results = "the result" if verdict.runs == 1 else f"the results of {verdict.runs:,} runs"
    typer.echo(f"All {verdict.turns:,} turns and {results} agree with the game.")
