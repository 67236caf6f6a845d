"""`vista-gym demo`."""

from pathlib import Path
from typing import Annotated

import typer

from vista_gym.cli.progress import describe
from vista_gym.cli.sweep import conclude, watching


def command(out: Annotated[Path, typer.Option(help="The output folder.")] = Path("runs/demo")) -> None:
    """See it work, with no key or network: a small sweep over text, 2D and 3D that ends in the report."""
    from vista_gym.demo import demo

    typer.echo("The explorer, a baseline that uses no model, plays two built-in games as text, in 2D and in 3D.")
    with watching() as show:
        shown = demo(out, show)
    conclude(shown.sweep)
    if shown.best and shown.best.result:
        typer.echo(f"{shown.animation} shows {shown.best.game} in 3D: {describe(shown.best.result)}")
