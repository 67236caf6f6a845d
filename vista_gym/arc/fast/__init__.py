"""arcengine with its hot paths rewritten, frame for frame the same.

The installed package is loaded a second time under a private name, and only that copy is changed, so `arcengine` and
`arc_agi` in the same process stay as they are. In the copy, subclasses from this package take the place of the engine's
classes. A game's own subclass of `Sprite` may redefine anything that a short cut assumes, so it takes the original
paths.
"""

import dis
import hashlib
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, ModuleType

import arcengine

CHECKED_SOURCES = {"2dad4d8ab81e4bb25002d4b44c350bb88c90138c107a56769634fc2d674e2c08"}
"""Digests of the arcengine releases against which every replacement was checked: 0.9.3."""

_BYPASSED = frozenset({"render", "_raw_render", "clone", "collides_with", "perform_action", "is_action_complete"})


@lru_cache(maxsize=64)
def engine_for(game: CodeType) -> ModuleType:
    """The fast engine, unless the installed arcengine is one we haven't checked or the game patches its methods."""
    if installed_digest() not in CHECKED_SOURCES or _assigns_engine_methods(game):
        return arcengine
    from vista_gym.arc.fast.assembly import engine

    return engine


@cache
def installed_digest() -> str:
    sources = sorted(Path(arcengine.__file__).parent.glob("*.py"))
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in sources).encode()).hexdigest()


def _assigns_engine_methods(code: CodeType) -> bool:
    """Whether code like `sprite.render = ...` or `setattr(sprite, "render", ...)` is anywhere in a game."""
    if not _BYPASSED.isdisjoint(code.co_names) and any(
        op.opname == "STORE_ATTR" and op.argval in _BYPASSED for op in dis.get_instructions(code)
    ):
        return True
    return any(
        _assigns_engine_methods(constant) if isinstance(constant, CodeType) else constant in _BYPASSED
        for constant in code.co_consts
    )
