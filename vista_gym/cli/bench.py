"""`vista-gym bench`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    games: Annotated[list[str] | None, typer.Argument(help="By default, the public games on disk.")] = None,
    renderer: Annotated[list[str] | None, typer.Option(help="May be repeated; else grid, text, image and 3d.")] = None,
    traces: Annotated[Path | None, typer.Option(help="Play each GAME.json in this folder, not random actions.")] = None,
    steps: Annotated[int | None, typer.Option(help="Actions a game; else a whole trace, or 300.")] = None,
    repeats: Annotated[int, typer.Option(help="The best of this many readings counts.")] = 3,
) -> None:
    """Time the environments beside arc-agi, and print Markdown tables."""
    from vista_gym.bench import RENDERERS, bench

    result = bench(
        games or (),
        renderers=renderer or RENDERERS,
        traces=traces,
        steps=steps,
        repeats=repeats,
        progress=lambda game: typer.echo(f"Timing {game}", err=True),
    )
    typer.echo(result.markdown())
