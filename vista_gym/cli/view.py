"""`vista-gym view`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from vista_gym.cli.options import parse_renderer


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    others: Annotated[
        list[Path] | None,
        typer.Argument(metavar="OTHER", help="Another run of that game, to show beside it. The probe takes several."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The page to write; RUN/replay.html or RUN/comparison.html by default.")
    ] = None,
    renderer: Annotated[str | None, typer.Option(help="Show the game another way than the agent saw it.")] = None,
    browser: Annotated[bool, typer.Option("--open", help="Open the page in your browser.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Serve the page on 127.0.0.1, and keep it up to date until the run stops.")
    ] = False,
) -> None:
    """Write a run's replay as one self-contained page, or two runs side by side."""
    from vista_gym.outputs.viewer import view
    from vista_gym.outputs.viewer.follow import has_result

    if follow and others:
        raise ValueError("--follow takes one run. Follow each in a command of its own, or compare them without it.")
    if follow and has_result(run.expanduser()):
        typer.echo("The run has stopped, so there is nothing to follow.")
    elif follow:
        _follow(run.expanduser(), parse_renderer(renderer), browser=browser)
        if out is None:
            typer.echo(f"The run has stopped. To keep its replay: vista-gym view {run}")
            return
        browser = False
    page = view(run, out, parse_renderer(renderer), beside=others)
    typer.echo(f"The {'comparison' if others else 'replay'} is {page}")
    if browser:
        typer.launch(page.resolve().as_uri())


def _follow(folder: Path, renderer: Any, *, browser: bool) -> None:
    from vista_gym.outputs.viewer.follow import LiveReplay

    if not folder.exists():
        typer.echo(f"Waiting for a run to start in {folder}")
    replay = LiveReplay(folder, renderer)
    typer.echo(f"Following the run at {replay.url}\nCtrl-C stops this command, and not the run.")
    if browser:
        typer.launch(replay.url)
    if hasattr(os, "nice"):  # The run comes first. This is done after the launch, as a browser would inherit it.
        os.nice(10)
    replay.serve()
