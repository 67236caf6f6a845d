"""Hashes of what a run's settings point to: files, folders, and the user's own modules with those that they import."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, wraps
from pathlib import Path

from vista_agents.protocols import SetupError

MAX_FOLDER_FILES = 100_000
_NOT_THE_USERS = {"vista_gym", "vista_agents", "vista_renderers", *sys.stdlib_module_names} - {"__main__"}
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())

type Fingerprint = dict[str, str]
"""Files' names, each with the hash of its content."""
type SourceFiles = list[tuple[Path, str]]
"""Python files, each as the folder that it is imported from and its path in that folder."""

_as_imported: dict[Path, tuple[object, str]] = {}
"""For each file of a module that this process has imported: the module's spec, and the file's first hash."""


class Fingerprinter:
    """Takes fingerprints for one command, and so reads each module and folder once.

    Args:
        plays_here: Whether this process plays the run. It may then hold a module whose file has been edited since.
    """

    def __init__(self, *, plays_here: bool = False) -> None:
        self._plays_here = plays_here
        self.sources: SourceFiles = []
        """The files of each module that was asked for."""
        self.of_module, self.of_program, self.of_path = cache(self._of_module), cache(_of_program), cache(_of_path)

    def _of_module(self, name: str) -> Fingerprint:
        self.sources += (files := source_files(name))
        return {file: self._of_source(root, file, name) for root, file in files}

    def _of_source(self, root: Path, file: str, entry: str) -> str:
        now = _hash_source(root / file)
        module = sys.modules.get(_module_of(file)) or sys.modules.get(entry)
        spec, first = _as_imported.get(root / file, (None, now))
        if module is None or spec is not module.__spec__:  # A reload gives the module a new spec.
            _as_imported[root / file] = getattr(module, "__spec__", None), (first := now)
        return f"{first}+{now}" if self._plays_here and first != now else now


def source_files(module: str) -> SourceFiles:
    """The user's own files that this module is made of. It has none if it is installed, or typed into a notebook."""
    if module.partition(".")[0] in _NOT_THE_USERS:
        return []
    if module == "__main__":
        script = Path(getattr(sys.modules[module], "__file__", None) or "").absolute()
        is_users = script.suffix == ".py" and not _is_installed(script)
        return _follow(_files_of(script.stem, [script.parent]), _roots) if is_users else []
    return _follow(_files_of(module, _roots(module)), _roots)


def as_in_current_folder(fingerprint: Fingerprint) -> Fingerprint:
    """A fingerprint of source, taken again from those of its files that are in the current folder."""
    here = (file for file in fingerprint if file.endswith(".py") and os.path.isfile(file))  # noqa: PTH113
    return fingerprint | {file: _hash_source(Path(file)) for file in here}


def _of_program(root: Path, module: str) -> Fingerprint:
    """The source of a module that another Python runs from this folder, and of all that it imports from there."""
    files = _follow(_files_of(f"{module}.__main__", [root]), lambda name: [])
    return {file: _hash_source(root / file) for _, file in files}


def _of_path(path: str) -> str | None:
    """The hash of a file, or of a folder's files. `None` if there is nothing there."""
    if os.path.isfile(path):  # noqa: PTH113 (it never raises)
        return _hash_file(Path(path))
    total, files = hashlib.sha256(), list[Path]()
    for place, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        files += (file for name in names if not name.startswith(".") and (file := Path(place, name)).is_file())
        if len(files) > MAX_FOLDER_FILES:
            raise SetupError(f"{path} has over {MAX_FOLDER_FILES:,} files to hash. Leave it out of `settings`.")
    for file in sorted(files):
        total.update(os.fsencode(f"{file.relative_to(path).as_posix()}\0{_hash_file(file)}\0"))
    return total.hexdigest()[:16] if files else None


def _until_changed[T](read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Keep what was read from a file for as long as its size and times stay the same."""
    cached = lru_cache(maxsize=4096)(lambda path, *stamp: read(path))

    @wraps(read)
    def read_if_changed(path: Path) -> T:
        status = path.stat()
        return cached(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    return read_if_changed


@_until_changed
def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _hash_source(path: Path) -> str:
    """Git may check a file out with either kind of line end."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


@_until_changed
def _imports(path: Path) -> list[str]:
    """Each name that a file's import statements could mean as a module. A relative one keeps its dots."""
    names = []
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names += ["." * node.level + f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
    return names


def _follow(files: Iterable[tuple[Path, str]], other_roots: Callable[[str], list[Path]]) -> SourceFiles:
    """These files and all that they import, from their own folder or from `other_roots`."""
    found = list(files)
    for root, file in found:  # The list grows as it is read.
        for name in _imports(root / file):
            with contextlib.suppress(ImportError):  # A relative import that leads out of the package.
                name = importlib.util.resolve_name(name, ".".join(Path(file).parent.parts))
                if name.partition(".")[0] not in _NOT_THE_USERS:
                    found += [new for new in _files_of(name, [root, *other_roots(name)]) if new not in found]
    return sorted(found)


def _files_of(module: str, roots: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """The files of a module and of the packages that hold it."""
    parts = module.split(".")
    stems = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    for root in dict.fromkeys(roots):
        files = (file for stem in stems for file in (f"{stem}.py", f"{stem}/__init__.py"))
        yield from ((root, file) for file in files if (root / file).is_file())


def _roots(module: str) -> list[Path]:
    """The user's folders from which this module's outermost package would be imported."""
    try:
        spec = importlib.util.find_spec(module.partition(".")[0])
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    return [path.parent for place in places if not _is_installed(path := Path(place).absolute())]


def _is_installed(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _INSTALLED)


def _module_of(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
