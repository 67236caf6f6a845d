"""`vista-gym report`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console


def command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders, or folders that hold them.")],
    out: Annotated[Path | None, typer.Option(help="The folder to write in: DIR, or with several, ./report.")] = None,
    replays: Annotated[
        str, typer.Option(help="Replays and comparisons to build: some (20,000 turns), all, none.")
    ] = "some",
    usage: Annotated[
        str, typer.Option(help="Runs to read for their usage by level and tool: some (50,000 actions), all, none.")
    ] = "some",
) -> None:
    """Compare runs: a table here, results.csv and report.html."""
    from vista_gym.outputs.reports import report

    made = report(folders, out, replays=replays, usage=usage)
    Console().print(made.table())
    typer.echo(f"The report is {made.path}\nEach run is a row of {made.csv_path}")
