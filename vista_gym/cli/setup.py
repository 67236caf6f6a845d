"""`vista-gym setup`: get what a suite needs, once."""

from pathlib import Path
from typing import Annotated

import typer

command = typer.Typer(help="Get what a suite needs, once.", no_args_is_help=True)


@command.command()
def aigamestore(
    libraries_dir: Annotated[Path | None, typer.Option(help="Where to keep them, if not in the cache.")] = None,
) -> None:
    """Get the five pinned libraries that the AI GameStore pages load, through npm."""
    from vista_gym.suites.aigamestore.libraries import install_libraries

    typer.echo(f"The five libraries are in {install_libraries(libraries_dir)}, and their hashes match.")
