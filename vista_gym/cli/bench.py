"""`vista-gym bench`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    games: Annotated[list[str] | None, typer.Argument(help="By default, the public games on disk.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="batch, vectors, branches, steps, harness or memory. May be repeated.")
    ] = None,
    renderer: Annotated[list[str] | None, typer.Option(help="May be repeated; else grid, image and 3d.")] = None,
    traces: Annotated[Path | None, typer.Option(help="Play each GAME.json in this folder, not random actions.")] = None,
    steps: Annotated[int | None, typer.Option(help="Actions a game; else a whole trace, or 300.")] = None,
    repeats: Annotated[int, typer.Option(help="How many readings to take of each time.")] = 3,
    envs: Annotated[int, typer.Option(help="The envs in a vector env.")] = 64,
    workers: Annotated[int, typer.Option(help="Its workers, and the cores that it and arc-agi may use.")] = 2,
    turns: Annotated[int, typer.Option(help="The length of the harness's run.")] = 2000,
    by_game: Annotated[bool, typer.Option("--by-game", help="Also print each game's figures.")] = False,
) -> None:
    """Time the environments beside arc-agi and Procgen, and print a Markdown table."""
    from vista_gym.bench import PARTS, RENDERERS, bench

    result = bench(
        games or (),
        only=only or PARTS,
        renderers=renderer or RENDERERS,
        traces=traces,
        steps=steps,
        repeats=repeats,
        envs=envs,
        workers=workers,
        turns=turns,
        progress=lambda message: typer.echo(message, err=True),
    )
    typer.echo(result.markdown(by_game))
