"""Downloading a public game from the ARC API.

These are arc-agi's routes and variables. Its own downloader is not called, because it loads `.env` into the process,
prints the key, writes half a game if interrupted, and runs the source before anyone can check it.
"""

from contextlib import closing
from pathlib import Path

from filelock import FileLock

from vista_agents.storage.files import write_file, write_json
from vista_gym.arc.api import ANONYMOUS_KEY_ADVICE, ArcApi, ServerError, base_url
from vista_gym.arc.catalog import BUILT_IN_GAMES, PublicGame, source_hash


class DownloadError(OSError):
    """A public game is not on disk and could not be fetched."""


class GameRefused(DownloadError):
    """The server did not give this game, though it may give others. `reason` says why, and `advice` what to do."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.reason, self.advice = reason, advice


def download(game: PublicGame, root: Path) -> None:
    """Save a public game under `root`, unless it is there. Many processes may call this at once."""
    path = root / game.path
    metadata = {
        "game_id": f"{game.name}-{game.version}",
        "title": game.name.upper(),
        "default_fps": game.fps,
        "baseline_actions": game.baseline_actions,
    }
    try:
        with FileLock(root / ".download.lock"):
            if not path.exists():
                source = _fetch(game)
                write_json(path.with_name("metadata.json"), metadata)
                write_file(path, source.encode())  # The source comes last, so that where it exists the game is whole.
    except OSError as error:
        advice = f"{error.advice} " if isinstance(error, GameRefused) and error.advice else ""
        message = (
            f"Could not download {game.name} from {base_url()}: {error}. {advice}Its files ({path.name} and "
            f"metadata.json) go in {path.parent}; ENVIRONMENTS_DIR or games_dir= names another folder. The built-in "
            f"games ({', '.join(BUILT_IN_GAMES)}) need no files."
        )
        if isinstance(error, DownloadError):
            error.args = (message,)
            raise
        raise DownloadError(message) from error


def _fetch(game: PublicGame) -> str:
    with closing(ArcApi()) as api:
        try:
            source = api.request(f"games/{game.name}-{game.version}/source").content
        except ServerError as error:
            # The API does not document the status with which it refuses a game, so any client error counts.
            if error.status is None or error.status == 429 or not 400 <= error.status < 500:
                raise
            raise GameRefused(str(error), ANONYMOUS_KEY_ADVICE if api.anonymous else "") from error
    text = source.decode(errors="replace").replace("\r\n", "\n")
    if source_hash(text) != game.sha256:
        raise GameRefused(f"what it sent is not the published version {game.version} (the SHA-256 differs)")
    return text
