"""Importing what a user names as `module:name`: an agent, a tool, a wrapper or a game."""

from __future__ import annotations

import importlib
import operator
import sys
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

from vista_agents.protocols import SetupError


def module_name(reference: str) -> str:
    """The module of `module:name`, which may be spelled as a path.

    >>> module_name("./lab/agents.py:Walker")
    'lab.agents'
    """
    return reference.strip().partition(":")[0].removesuffix(".py").replace("/", ".").lstrip(".")


def search_in(folder: Path) -> None:
    """Let modules be found in this folder, after installed ones."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def load_module(reference: str) -> ModuleType:
    """Import the module of `module` or `module:name`. It may be in the current folder."""
    if (name := module_name(reference)) not in sys.modules:
        search_in(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise SetupError(f"{reference} cannot be imported from {Path.cwd()}: {error}.") from error


def load(reference: str) -> Any:
    """The object that `module:name` names. Raises `SetupError` if there is none."""
    if not (module_name(reference) and (name := reference.strip().partition(":")[2])):
        raise SetupError(f"Name your own code as module:name, not {reference!r}.")
    module = load_module(reference)
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        names = [known for known in vars(module) if not known.startswith("_")]
        near = get_close_matches(name, names, cutoff=0.5)
        hint = f"Did you mean {' or '.join(near)}?" if near else f"It has {', '.join(names[:30]) or 'nothing'}."
        raise SetupError(f"{reference} names nothing: {module.__name__} has no {name!r}. {hint}") from None


def full_name(reference: str) -> str:
    """The one name of what `module:name` names, however it is reached: that of its definition, if it has one."""
    home = qualified_name(found := load(reference))
    return home if hasattr(found, "__qualname__") and "<" not in home else reference.strip()


def qualified_name(thing: Any) -> str:
    """`module:Name` of a function, a class, or an object's class.

    >>> qualified_name(len), qualified_name(n for n in range(3))
    ('builtins:len', 'builtins:generator')
    """
    named = thing if hasattr(thing, "__qualname__") and hasattr(thing, "__module__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"
