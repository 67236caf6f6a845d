"""Downloading a public game from the ARC API.

These are arc-agi's routes and variables. Its own downloader is not called, because it loads `.env` into the process,
prints the key, writes half a game if interrupted, and runs the source before anyone can check it.
"""

import json
import os
from pathlib import Path

import requests
from filelock import FileLock

from vista_gym.arc.catalog import PUBLIC_GAMES, PublicGame
from vista_gym.arc.files import Folder, games_folder, pinned_path, source_hash
from vista_gym.names import unknown
from vista_gym.registration import BUILT_IN_GAMES

TIMEOUT_SECONDS = 30


class DownloadError(OSError):
    """A public game is not on disk and could not be fetched."""


def base_url() -> str:
    return (os.environ.get("ARC_BASE_URL") or "https://three.arcprize.org").rstrip("/")


def download_game(game: str, games_dir: Folder | None = None) -> Path:
    """Fetch a public game unless it is on disk, and return its source's path. Many processes may call this at once."""
    if game.lower() not in PUBLIC_GAMES:
        raise unknown("public game", game, PUBLIC_GAMES)
    public, root = PUBLIC_GAMES[game.lower()], games_folder(games_dir)
    path = pinned_path(public, root)
    if path.exists():
        return path
    try:
        with FileLock(root / ".download.lock"):
            if not path.exists():
                _install(public, _fetch(public), path)
    except OSError as error:
        reason = "the server can't be reached" if isinstance(error, requests.ConnectionError) else error
        raise DownloadError(
            f"Could not download {public.name} from {base_url()}: {reason}. Its files ({path.name} and metadata.json) "
            f"go in {path.parent}; ENVIRONMENTS_DIR or games_dir= names another folder. The built-in games "
            f"({', '.join(BUILT_IN_GAMES)}) need no files."
        ) from error
    return path


def _fetch(game: PublicGame) -> str:
    key = os.environ.get("ARC_API_KEY", "").strip() or _anonymous_key()
    text = _get(f"{game.name}-{game.version}/source", key).content.decode(errors="replace").replace("\r\n", "\n")
    if source_hash(text) != game.sha256:
        raise DownloadError(f"what it sent is not the published version {game.version} (the SHA-256 differs)")
    return text


def _anonymous_key() -> str:
    match _get("anonkey").json():
        case {"api_key": str(key)}:
            return key
    raise DownloadError("it gave no anonymous key (set ARC_API_KEY)")


def _get(route: str, key: str = "") -> requests.Response:
    headers = {"Accept": "application/json", **({"X-Api-Key": key} if key else {})}
    response = requests.get(f"{base_url()}/api/games/{route}", headers=headers, timeout=TIMEOUT_SECONDS)
    if key and response.status_code in (401, 403):
        raise DownloadError(f"it refused the key with status {response.status_code} (check ARC_API_KEY)")
    response.raise_for_status()
    return response


def _install(game: PublicGame, text: str, path: Path) -> None:
    """The source comes last, by a rename: where it exists, the game is whole."""
    metadata = {
        "game_id": f"{game.name}-{game.version}",
        "title": game.name.upper(),
        "default_fps": game.fps,
        "baseline_actions": game.baseline_actions,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(".partial")
    for target, content in ((path.with_name("metadata.json"), json.dumps(metadata, indent=2)), (path, text)):
        partial.write_bytes(content.encode())
        partial.replace(target)
