"""Telling whether something that was made from runs is still up to date."""

from __future__ import annotations

import inspect
import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from vista_gym.outputs import breakdown, repeats, usage
from vista_gym.runs.folder import record_files


def stamp_of(*folders: Path) -> str:
    """A digest that changes when any of these runs does, or the code that makes their pages."""
    states = [
        (name, stat.st_size, stat.st_mtime_ns) for folder in folders for name, stat in record_files(folder).items()
    ]
    return sha256(repr([_code_digest(), *states]).encode()).hexdigest()[:32]


def is_current(page: Path, *folders: Path) -> bool:
    """Whether this version of the viewer wrote the page from the runs as they now stand."""
    if not page.is_file():
        return False
    with page.open("rb") as file:
        found = re.search(rb'name="vista-stamp" content="(\w+)"', file.read(256))
    return found is not None and found[1].decode() == stamp_of(*folders)


@cache
def _code_digest() -> str:
    home = Path(__file__).parent
    measures = (Path(inspect.getfile(module)) for module in (breakdown, repeats, usage))
    files = [*sorted([*home.glob("*.py"), *home.glob("assets/*")]), *measures]
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
