"""`vista-gym demo`: two breaking points, the gallery of views and a replay, with no key, network or download."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import vista_gym
from vista_gym.cli.progress import describe
from vista_gym.cli.sweep import conclude, watching

SWEEP = {
    "games": [
        {"name": "probe", "boards": "rules", "questions": 80},
        {"name": "rules-test", "count": 4, "warm_up": 1, "max_levels": 2},
    ],
    "renderers": [{"name": "degrade", "noise": {"search": [0, 1000], "games": 20}}],
    "agents": ["reader"],
}


def command(out: Annotated[Path, typer.Option(help="The output folder.")] = Path("runs/demo")) -> None:
    """See it work, with no key or network: seeing and playing under noise, the gallery of views and a replay."""
    from vista_gym.outputs.gallery import write_gallery
    from vista_gym.outputs.reports.terminal import breaking_points

    typer.echo(
        "The reader, a baseline that uses no model, answers questions and plays games under more and more noise."
    )
    with watching() as show:
        done = vista_gym.sweep(SWEEP, out / "study", jobs=2, on_progress=show)
    assert done.report
    Console().print(breaking_points(done.report.breaking_points))
    conclude(replace(done, report=None))
    write_gallery(gallery := out / "views.png")
    result = vista_gym.run("gen-slide", "explorer", played := out / "game", renderer="3d", max_actions=100)
    typer.echo(f"\nThe explorer, another baseline, plays gen-slide in 3D: {describe(result)}\n")
    made = [("The report", done.report.path), ("The figure", done.report.figures[0]), ("The views", gallery)]
    made += [("The replay", vista_gym.view(played)), ("The animation", vista_gym.export(played, out / "demo.gif"))]
    for name, path in made:
        typer.echo(f"{name:14} {path}")
