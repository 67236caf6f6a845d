"""`vista-gym games`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from vista_gym.arc.catalog import BUILT_IN_GAMES, PUBLIC_GAMES, built_in_versions

command = typer.Typer(help="List the games and which are on disk, or download the public ones.")

GamesDir = Annotated[Path | None, typer.Option(help="The folder of game files, in place of ENVIRONMENTS_DIR.")]


@command.callback(invoke_without_command=True)
def list_games(context: typer.Context, games_dir: GamesDir = None) -> None:
    context.obj = games_dir
    if context.invoked_subcommand:
        return
    from rich.console import Console
    from rich.table import Table

    from vista_gym.arc.files import games_folder

    rows = list(_rows(games_folder(games_dir)))
    table = Table("game", "version", "baselines", "actions", "human actions", "files", box=None, pad_edge=False)
    for name, version, actions, baselines, status in rows:
        count, total = str(len(baselines) or ""), str(sum(baselines) or "")
        table.add_row(name, version, count, " ".join(map(str, actions)), total, status)
    Console(markup=False, highlight=False).print(table)
    typer.echo(f"\nGame files are in {games_folder(games_dir)}")
    if any(status == "not downloaded" for *_, status in rows):
        typer.echo("A public game is downloaded on first use, or by `vista-gym games download`.")
        typer.echo("All but three of them need ARC_API_KEY.")


@command.command()
def download(
    context: typer.Context,
    games: Annotated[list[str] | None, typer.Argument(help="By default, all 25.")] = None,
    games_dir: GamesDir = None,
) -> None:
    """Download the public games that are not on disk yet. Without ARC_API_KEY, the server gives only three."""
    from vista_agents.storage.secrets import blank
    from vista_gym.arc.download import GameRefused
    from vista_gym.arc.files import download_game

    wanted = list(dict.fromkeys(games or PUBLIC_GAMES))
    refused: dict[str, GameRefused] = {}
    for game in wanted:
        try:
            typer.echo(download_game(game, games_dir or context.obj))
        except GameRefused as error:
            refused[game] = error
            typer.echo(blank(f"{game} was not downloaded: {error.reason}"), err=True)
    if refused:
        summary = f"On disk: {len(wanted) - len(refused)} of {len(wanted)} games. Missing: {', '.join(refused)}."
        advice = next((error.advice for error in refused.values() if error.advice), str(next(iter(refused.values()))))
        typer.echo(blank(f"\n{summary}\n{advice}"), err=True)
        raise typer.Exit(1)


def _rows(root: Path) -> Iterator[tuple[str, str, tuple[int, ...], tuple[int, ...], str]]:
    """Each game's name, version, actions, baselines and status. No game is run or downloaded to find out."""
    from vista_gym.arc.files import find_game, pinned_source, scan_games

    found = scan_games(root)
    for game in PUBLIC_GAMES.values():
        try:
            status = "on disk" if pinned_source(game, root, found) and find_game(game.name, None, root) else None
        except (ValueError, OSError):
            status = "edited"
        yield game.name, game.version, game.actions, game.baseline_actions, status or "not downloaded"
        found.get(game.name, {}).pop(game.version, None)
    for name in BUILT_IN_GAMES:
        yield name, built_in_versions(name)[-1], (), (), "built in"
    for versions in found.values():
        for folder in versions.values():
            try:
                yield folder.name, folder.version, (), folder.read().task.baseline_actions, "custom"
            except (ValueError, OSError) as error:
                typer.echo(error, err=True)
                yield folder.name, folder.version, (), (), "unreadable"
