"""`vista-gym games`."""

from typing import Annotated

import typer

command = typer.Typer(help="List the games and which are on disk, or download the public ones.")


@command.callback(invoke_without_command=True)
def list_games(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    from rich.console import Console
    from rich.table import Table

    from vista_gym.arc.files import games_folder
    from vista_gym.arc.listing import list_games

    games = list_games()
    table = Table("game", "version", "levels", "actions", "human actions", "files", box=None, pad_edge=False)
    for game in games:
        levels, total = len(game.baseline_actions), sum(game.baseline_actions)
        actions = " ".join(map(str, game.actions))
        table.add_row(game.name, game.version, str(levels or ""), actions, str(total or ""), game.status)
    Console(markup=False, highlight=False).print(table)
    typer.echo(f"\nGame files are in {games_folder()}")
    if any(game.status == "not downloaded" for game in games):
        typer.echo("A public game is downloaded on first use; `vista-gym games download` gets them all.")


@command.command()
def download(games: Annotated[list[str] | None, typer.Argument(help="By default, all 25.")] = None) -> None:
    """Download the public games that are not on disk yet."""
    from vista_gym.arc.catalog import PUBLIC_GAMES
    from vista_gym.arc.download import download_game

    for game in games or PUBLIC_GAMES:
        typer.echo(download_game(game))
