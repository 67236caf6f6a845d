"""What earlier reports worked out from runs. It saves time, and never changes what a report holds."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path

import vista_agents
import vista_renderers
from vista_agents.storage.files import write_file
from vista_gym.runs.folder import record_files
from vista_gym.runs.records import Record

FILE = ".report-cache.json"


class _CacheFile(Record):
    entries: dict[str, tuple[str, str]]
    """By name, a checksum and a text."""


class Cache:
    """Named texts, kept in the report's `folder` if there is one.

    Each has a checksum of itself and of the stamp of its runs, so a damaged text is passed over as a stale one is.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._has_changed = folder, False
        self._entries: dict[str, tuple[str, str]] = {}
        with contextlib.suppress(OSError, ValueError):
            self._entries = _CacheFile.read(folder / FILE).entries if folder else {}

    def get(self, name: str, stamp: str) -> str | None:
        """The text that was put under this name and stamp, if it is still whole."""
        checksum, text = self._entries.get(name, ("", ""))
        return text if checksum == _digest(_code_digest(), name, stamp, text) else None

    def put(self, name: str, stamp: str, text: str) -> None:
        self._entries[name], self._has_changed = (_digest(_code_digest(), name, stamp, text), text), True

    def keep_files(self, links: Sequence[str], stamp: str, write: Callable[[], None]) -> None:
        """Call `write`, unless these files of the folder are still as it wrote them under this stamp."""
        paths = [(self._folder or Path()) / link for link in links]

        def content() -> str:
            return _digest(*(path.is_file() and sha256(path.read_bytes()).hexdigest() for path in paths))

        if self.get(links[0], stamp) != content():
            write()
            self.put(links[0], stamp, content())

    def close(self) -> None:
        if self._folder and self._has_changed:
            write_file(self._folder / FILE, _CacheFile(entries=self._entries).model_dump_json().encode())


def stamp_of(*folders: Path) -> str:
    """A digest that changes when any of these runs does, even if a file keeps its size and time of modification."""
    stats = [stat for folder in folders for stat in record_files(folder).values()]
    return _digest(*((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats))


@functools.cache
def _code_digest() -> str:
    """A digest of our packages, since pages and breakdowns rest on the suites, the agents and the renderers too."""
    homes = Path(__file__).parents[1], Path(vista_agents.__file__).parent, Path(vista_renderers.__file__).parent
    files = sorted(path for home in homes for pattern in ("*.py", "assets/*.*") for path in home.rglob(pattern))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _digest(*values: object) -> str:
    return sha256(repr(values).encode()).hexdigest()[:32]
