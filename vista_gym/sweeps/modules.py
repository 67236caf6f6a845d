"""The user's own Python modules: finding them beside the sweep file, and taking them to other machines."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from vista_agents.loading import load_module, search_in
from vista_gym.runs.fingerprints import SourceFiles
from vista_gym.sweeps.snapshots import Files, unpack

MAX_SOURCE_BYTES = 32 << 20

type Sources = dict[str, Files]
"""Python files, under the folder that they are imported from."""


def import_from(folder: Path, modules: Iterable[str]) -> None:
    """Let modules be found in `folder`, after installed ones, and import these."""
    search_in(folder)
    for module in modules:
        load_module(module)


def gather(files: SourceFiles) -> Sources:
    """The content of these files."""
    if sum((root / name).stat().st_size for root, name in set(files)) > MAX_SOURCE_BYTES:
        raise ValueError(f"Your modules are over {MAX_SOURCE_BYTES:,} bytes. Install them on each node instead.")
    sources: Sources = {}
    for root, name in files:
        sources.setdefault(str(root), {})[name] = (root / name).read_bytes()
    return sources


def lay_out(sources: Sources, scratch: Path) -> list[str]:
    """Folders to import from: the user's own where this machine has the same files, as their data is there too."""
    folders = []
    for number, (root, files) in enumerate(sources.items()):
        if not all((path := Path(root, name)).is_file() and path.read_bytes() == files[name] for name in files):
            root = str(scratch / f"modules{number}")
            unpack(files, Path(root))
        folders.append(root)
    return folders
