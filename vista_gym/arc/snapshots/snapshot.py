"""Saving a running game in memory, so that going back to it needs no replay.

`copy.deepcopy` is slow for games, and silently wrong: it shares closures (tn36), changes `id()`s that undo is keyed by
(bp35, lf52), separates array views from their base and misses the module's globals. So no object is copied. A snapshot
lists what the game's mutable objects hold, and restoring puts that back into the same objects.

Two things keep that cheap. A game's first snapshot lists everything, and later ones only what differs from it. And
levels and sprites are watched from the first snapshot on, so those that the game has not used since are passed over,
together with all that it can reach only through them. Nothing is assumed about which levels a step may touch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import batched, chain
from typing import Any

from vista_gym.arc.fast.level import Level
from vista_gym.arc.fast.sprite import Sprite
from vista_gym.arc.loader import GameModule
from vista_gym.arc.snapshots.contents import Entries
from vista_gym.arc.snapshots.walk import Block, Walk

WATCHED_TOGETHER = {Level: 1, Sprite: 32}
MANY_NEW_OBJECTS = 100
"""A snapshot that finds more new objects than this, as after a RESET, is shared by the snapshots that follow it."""
_KEY = "_vista_watch"


class Layer:
    """The saved contents of some of a game's objects. A layer overrides those before it."""

    def __init__(self, blocks: list[Block], objects: dict[int, Any]) -> None:
        self.blocks = blocks
        self.objects = objects
        """Those that no earlier layer has, by id. Holding them keeps the ids from being used again."""
        self.size = _size(blocks) + 100 * len(objects)
        """About how many bytes it keeps alive."""


class Snapshot:
    """A game on the fast engine, as it is now. Raises `CannotSnapshot`, and then leaves the game as it was.

    `previous` is the snapshot of this game object that was last taken or restored. Only the first may have none.
    """

    layers: tuple[Layer, ...]
    """The layer that has everything, perhaps one that has many newer objects, and perhaps a small one."""
    _shared: tuple[Layer, ...]
    """Those of `layers` on which the next snapshot builds."""

    def __init__(self, game: Any, module: GameModule, previous: Snapshot | None = None) -> None:
        self.game, self.module = game, module
        if previous is None:
            self.layers = self._shared = (self._save_everything(),)
            return
        shared = previous._shared
        changes = self._save_changes(shared)
        replaced = len(shared[1].objects) if len(shared) > 1 else 0
        if len(changes.objects) > MANY_NEW_OBJECTS + replaced // 2:
            self.layers = self._shared = shared[0], self._save_changes(shared[:1]) if replaced else changes
        else:
            self.layers, self._shared = (*shared, changes), shared

    def restore(self) -> None:
        """Put `game` back as it was."""
        for layer in self.layers:
            for _, contents in layer.blocks:
                contents.restore()

    def _save_everything(self) -> Layer:
        module = self.module
        walk = Walk(module, stop_at=WATCHED_TOGETHER)
        walk.seen |= {id(table): table for table in (module.names, module.names["__builtins__"])}
        blocks = walk.save([((Entries,), [module.names])], [self.game, *module.generators])
        # An object that two groups share is saved with both, since the game may reach it through either.
        groups, objects = [], dict(walk.seen)
        for cls, count in WATCHED_TOGETHER.items():
            for group in map(list, batched(walk.stopped_at[cls], count)):
                inner = Walk(module, known=[walk.seen])
                groups.append((group, inner.save(inner.parts_of(cls, group))))
                objects |= inner.seen
        layer = Layer(blocks, objects)
        for group, hidden in groups:
            layer.size += _size(hidden)
            Watch(group, on_use=partial(layer.blocks.extend, hidden))
        return layer

    def _save_changes(self, layers: tuple[Layer, ...]) -> Layer:
        walk = Walk(self.module, known=[layer.objects for layer in layers])
        blocks = chain.from_iterable(layer.blocks for layer in layers)
        changed = [(kind, objects) for kind, contents in blocks if (objects := contents.changed_objects())]
        return Layer(walk.save(changed), walk.seen)


class Watch:
    """Calls `on_use` just before an attribute of any of `objects` is first read, set or deleted.

    Until then they are instances of a subclass that intercepts all three. From then on they are as they were.
    """

    def __init__(self, objects: list[Any], on_use: Callable[[], None]) -> None:
        self._watched: list[tuple[Any, type, dict[str, Any]]] = [(each, type(each), vars(each)) for each in objects]
        self._on_use = on_use
        for each, cls, attributes in self._watched:
            attributes[_KEY], each.__class__ = self, _watched_class(cls)

    def end(self) -> None:
        self._on_use()
        for each, cls, attributes in self._watched:
            object.__setattr__(each, "__class__", cls)
            attributes.pop(_KEY, None)


@cache
def _watched_class(cls: type) -> type:
    def intercept(access: Callable[..., Any]) -> Callable[..., Any]:
        def method(self: Any, *arguments: Any) -> Any:
            object.__getattribute__(self, _KEY).end()
            return access(self, *arguments)

        return method

    accesses: dict[str, Any] = {"__getattribute__": getattr, "__setattr__": setattr, "__delattr__": delattr}
    return type(cls.__name__, (cls,), {name: intercept(access) for name, access in accesses.items()})


def _size(blocks: Iterable[Block]) -> int:
    return sum(contents.size() for _, contents in blocks)
