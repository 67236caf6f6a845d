"""Finding a game's source and baselines. As in arc-agi, a game is any folder with a `metadata.json` that names it."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib import resources
from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field, ValidationError

from vista_agents.storage.files import read_text
from vista_gym import games
from vista_gym.arc.catalog import BUILT_IN_GAMES, PUBLIC_GAMES, PublicGame, built_in_versions, source_hash
from vista_gym.games.level_sets import LevelSet
from vista_gym.names import unknown
from vista_gym.task import Task

type Folder = str | os.PathLike[str]

MAX_FILE_BYTES = 256 << 20


@dataclass(frozen=True)
class GameSource:
    """A game's code, read once, so that the text that was hashed is the text that runs."""

    task: Task
    text: str
    filename: str
    class_name: str
    actions: tuple[int, ...] = ()
    """The game's actions. It is empty where only the running game can say."""
    snapshots_tested: bool = False
    """Whether our tests show that a snapshot restores this game exactly, as they do for pinned and built-in games."""
    level_set: LevelSet | None = None
    """For a built-in game, what draws a seed's levels and their baselines."""


class Metadata(BaseModel):
    """The fields of `metadata.json` that we use."""

    game_id: str = Field(min_length=1)
    class_name: str | None = Field(default=None, pattern=r"^\w+$")
    default_fps: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    baseline_actions: tuple[int, ...] | None = None
    date_downloaded: datetime | None = None


@dataclass(frozen=True)
class GameFolder:
    """One version of a game on disk."""

    name: str
    version: str
    path: Path
    metadata: Metadata | None
    """`None` if the file can't be read. The folder's path then gives the name and the version."""

    def source_path(self) -> tuple[Path, str]:
        """The file and the class that arc-agi would load."""
        metadata = self.metadata or _read_metadata(self.path)
        class_name = metadata.class_name or metadata.game_id[:1].upper() + metadata.game_id[1:4]
        for name in (class_name.lower(), class_name):
            if (path := self.path / f"{name}.py").is_file():
                return path, class_name
        raise FileNotFoundError(
            f"{self.path} has no {class_name.lower()}.py, which should hold the class {class_name}."
        )

    def read(self) -> GameSource:
        """The game as this folder has it, on the baselines in its metadata."""
        metadata = self.metadata or _read_metadata(self.path)
        path, class_name = self.source_path()
        text = read_text(path, MAX_FILE_BYTES)
        task = arc_task(self.name, self.version, source_hash(text), metadata.baseline_actions, metadata.default_fps)
        return GameSource(task, text, str(path), class_name)


def arc_task(name: str, version: str, sha256: str, baselines: Sequence[int] | None, fps: float | None) -> Task:
    """The `Task` of a public or custom game, with arc-agi's default for a frame rate that is not given."""
    return Task(
        suite="arc3",
        name=name,
        version=version,
        sha256=sha256,
        baseline="human" if baselines else None,
        baseline_actions=tuple(baselines or ()),
        fps=fps or 5,
    )


def games_folder(games_dir: Folder | None = None) -> Path:
    """`games_dir`, else `ENVIRONMENTS_DIR`, else the user's cache folder."""
    given = games_dir or os.environ.get("ENVIRONMENTS_DIR")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("vista-gym") / "environment_files"


def scan_games(root: Path) -> dict[str, dict[str, GameFolder]]:
    """Every game under `root`, at any depth, by name and then by version. No game is run.

    Of several folders with one id, a readable one at `<game>/<version>` is taken, or else the first by path.
    """
    folders = [_identify(root, path) for path in _folders_with_metadata(root)]
    folders.sort(key=lambda f: (f.name, f.version, not f.metadata, f.path != root / f.name / f.version, f.path))
    found: dict[str, dict[str, GameFolder]] = {}
    for folder in folders:
        found.setdefault(folder.name, {}).setdefault(folder.version, folder)
    return found


def games_on_disk(games_dir: Folder | None = None) -> list[str]:
    """The names of the games in the games folder, in order."""
    return list(scan_games(games_folder(games_dir)))


def split_game_id(game_id: str) -> tuple[str, str | None]:
    """The name and the version in one of arc-agi's ids.

    >>> split_game_id("cn04-65d47d14"), split_game_id("cn04"), split_game_id("gen-slide-1")
    (('cn04', '65d47d14'), ('cn04', None), ('gen-slide', '1'))
    """
    built_in = (name for name in BUILT_IN_GAMES if f"{game_id.lower()}-".startswith(f"{name}-"))
    name = next(built_in, game_id.partition("-")[0])
    version = game_id[len(name) + 1 :] if len(game_id) > len(name) else None
    return name.lower() if name.lower() in PUBLIC_GAMES else name, version


def version_argument(name: str, version: str) -> str | None:
    """The `version=` that plays this version of a game. It is `None` for the pinned version, on its own baselines."""
    built_in = built_in_versions(name)[-1] if name in BUILT_IN_GAMES else ""
    pinned = PUBLIC_GAMES[name].version if name in PUBLIC_GAMES else built_in
    return None if version in ("", pinned) else version


def find_game(game: str, version: str | None = None, games_dir: Folder | None = None) -> GameSource:
    """Read a built-in, public or custom game, downloading a public one that is missing.

    With no `version`, a public game is the pinned source on the pinned baselines, and any other game is the version
    that was downloaded last. With one, any game is whatever that version's folder holds.
    """
    root = games_folder(games_dir)
    name, named_version = split_game_id(game)
    if version is not None and named_version not in (None, version):
        raise ValueError(f"{game} names another version than version={version!r}. Give only one of them.")
    version = named_version if version is None else version
    if name in BUILT_IN_GAMES:
        return _built_in(name, version)
    public = PUBLIC_GAMES.get(name)
    if public and version is None:
        return _pinned(public, root)
    found = scan_games(root)
    versions = _versions(found, root, name)
    if public and version == public.version and not (version in versions and pinned_source(public, root, found)):
        return _pinned(public, root)
    if not versions and not public:
        error = unknown("game", game, dict.fromkeys([*PUBLIC_GAMES, *BUILT_IN_GAMES, *found]))
        raise ValueError(f"{error} A game of your own goes in {root}, or in the folder that games_dir= names.")
    version = _newest(versions) if version is None else version
    if version not in versions:
        problem = "several versions" if version is None else f"no version {version!r}"
        choices = " or ".join(f"version={v!r}" for v in sorted({*versions, *([public.version] if public else [])}))
        raise ValueError(f"In {root}, {name} has {problem}. Pass {choices}, or name another folder with games_dir=.")
    return versions[version].read()


def pinned_source(game: PublicGame, root: Path, found: dict[str, dict[str, GameFolder]] | None = None) -> Path | None:
    """The source file of a public game's pinned version, if it is on disk. `found` saves scanning `root` again."""
    if (root / game.path).exists():
        return root / game.path
    folder = (scan_games(root) if found is None else found).get(game.name, {}).get(game.version)
    try:
        return folder.source_path()[0] if folder else None
    except (ValueError, OSError):
        return None


def download_game(game: str, games_dir: Folder | None = None) -> Path:
    """Download a public game unless it is on disk, and return the path of its source."""
    if (public := PUBLIC_GAMES.get(game.lower())) is None:
        raise unknown("public game", game, PUBLIC_GAMES)
    root = games_folder(games_dir)
    if path := pinned_source(public, root):
        return path
    from vista_gym.arc.download import DownloadError, download  # It imports `requests`, which is slow.

    try:
        download(public, root)
    except DownloadError as error:
        if others := [version for version in scan_games(root).get(public.name, ()) if version != public.version]:
            error.args = (f"{error} Another version is on disk: version={others[-1]!r} plays it on its own baselines.",)
        raise
    return root / public.path


def _built_in(game: str, version: str | None) -> GameSource:
    if version not in (None, *(versions := built_in_versions(game))):
        raise ValueError(f"{game} is at version {' or '.join(versions)}, not {version!r}.")
    file = resources.files(games) / "engine_game.py"
    task = Task(suite="gen", name=game, version=version or versions[-1], baseline="solver")
    text, levels = file.read_text(encoding="utf-8"), LevelSet(game.removeprefix("gen-"), task.version)
    return GameSource(task, text, str(file), "GeneratedGame", snapshots_tested=True, level_set=levels)


def _pinned(game: PublicGame, root: Path) -> GameSource:
    path = download_game(game.name, root)
    text = read_text(path, MAX_FILE_BYTES)
    if source_hash(text) != game.sha256:
        raise ValueError(
            f"{path} is not the published {game.name}, so its scores would not be comparable. Delete it to download "
            f"it again, or pass version={game.version!r} to play it as it is, on the baselines in its metadata.json."
        )
    task = arc_task(game.name, game.version, game.sha256, game.baseline_actions, game.fps)
    return GameSource(task, text, str(path), game.name.capitalize(), game.actions, snapshots_tested=True)


def _versions(found: dict[str, dict[str, GameFolder]], root: Path, name: str) -> dict[str, GameFolder]:
    """A game's versions. A name that no id has exactly may be an id in another case, or the game's folder."""
    if name in found:
        return found[name]
    by_case = [versions for other, versions in found.items() if other.lower() == name.lower()]
    by_folder = [vs for vs in found.values() if any(f.path.is_relative_to(root / name) for f in vs.values())]
    return next((matches[0] for matches in (by_case, by_folder) if len(matches) == 1), {})


def _newest(versions: dict[str, GameFolder]) -> str | None:
    """The version that arc-agi plays by default, or `None` if the dates leave that to chance. No date means now."""
    dates = {version: folder.metadata.date_downloaded for version, folder in versions.items() if folder.metadata}
    times = {version: date.timestamp() if date else math.inf for version, date in dates.items()}
    newest = [version for version, time in times.items() if time == max(times.values())] or list(versions)
    return newest[0] if len(newest) == 1 else None


def _folders_with_metadata(root: Path) -> Iterator[Path]:
    """Walk `root`, following links but entering no folder twice."""
    seen: set[tuple[int, int]] = set()
    for path, folders, files in os.walk(root, followlinks=True):
        status = Path(path).stat()
        if (status.st_dev, status.st_ino) in seen:
            folders.clear()
            continue
        seen.add((status.st_dev, status.st_ino))
        folders.sort()
        if "metadata.json" in files:
            yield Path(path)


def _identify(root: Path, path: Path) -> GameFolder:
    """Name a game by its `game_id`. What that does not say comes from the path, as `<game>/<version>`."""
    parts = path.parts[len(root.parts) :][-2:] or (root.name,)
    folder_name, folder_version = (*parts, "")[:2]
    try:
        metadata = _read_metadata(path)
    except (ValueError, OSError):
        return GameFolder(folder_name, folder_version, path, None)
    name, version = split_game_id(metadata.game_id)
    return GameFolder(name, version or (folder_version if folder_name == name else ""), path, metadata)


def _read_metadata(folder: Path) -> Metadata:
    try:
        return Metadata.model_validate_json(read_text(folder / "metadata.json", MAX_FILE_BYTES))
    except ValidationError as error:
        fault = error.errors()[0]
        what = f"{fault['loc'][0]}: {fault['msg']}; got {fault['input']!r:.80}" if fault["loc"] else fault["msg"]
        raise ValueError(f"{folder / 'metadata.json'} is not valid. {what}.") from None
