"""Playing a game in this process. arcengine's types go no further than this module."""

import inspect
from collections import Counter, OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple

import arcengine
import numpy as np

from vista_gym.arc.engine import CLICK, RESET, SIDE, GameError, Grid, Outcome
from vista_gym.arc.fast import engine_for
from vista_gym.arc.files import GameSource
from vista_gym.arc.loader import GameModule, compile_game
from vista_gym.arc.snapshots.snapshot import Layer, Snapshot
from vista_gym.arc.snapshots.walk import CannotSnapshot

SNAPSHOT_BYTES = 64 * 2**20
"""The memory that one game's snapshots may take. The least recently used are dropped first."""

_ACTIONS = tuple(arcengine.GameAction)
_INT8, _UINT8 = np.dtype(np.int8), np.dtype(np.uint8)
_action_input = arcengine.ActionInput.__pydantic_validator__.validate_python
"""`ActionInput(**fields)`, in half the time."""


class Position(NamedTuple):
    """A point in a game, given by the seed, the start level and the actions that lead to it."""

    seed: int
    level: int
    actions: bytes
    """Each action takes three bytes: its id, x and y."""

    def leads_to(self, other: "Position") -> bool:
        return self[:2] == other[:2] and other.actions.startswith(self.actions)


class Saved(NamedTuple):
    """All that it takes to go on from a position."""

    snapshot: Snapshot
    outcome: Outcome
    last_frame: bytes


class SnapshotCache:
    """Snapshots by position, within `SNAPSHOT_BYTES`."""

    def __init__(self) -> None:
        self.size = 0
        self._saved: OrderedDict[Position, Saved] = OrderedDict()
        self._lengths: set[int] = set()
        """Every length of `actions` that a position here has had."""
        self._users: Counter[Layer] = Counter()

    def __len__(self) -> int:
        return len(self._saved)

    def nearest(self, target: Position) -> Position | None:
        """The last saved position on the way to `target`, which may be that one."""
        seed, level, actions = target
        for length in range(len(actions), -1, -3):
            if length in self._lengths and (position := Position(seed, level, actions[:length])) in self._saved:
                return position
        return None

    def use(self, position: Position) -> Saved:
        self._saved.move_to_end(position)
        return self._saved[position]

    def add(self, position: Position, saved: Saved) -> None:
        self._count(position, saved, +1)
        self._lengths.add(len(position.actions))
        self._saved[position] = saved
        while self.size > SNAPSHOT_BYTES and self._saved:
            self._count(*self._saved.popitem(last=False), -1)

    def _count(self, position: Position, saved: Saved, sign: int) -> None:
        self.size += sign * (len(saved.last_frame) + len(position.actions))
        for layer in saved.snapshot.layers:  # Snapshots share layers, and each is counted once.
            if layer not in self._users:
                self.size += layer.size
            self._users[layer] += sign
            if not self._users[layer]:
                del self._users[layer]
                self.size -= layer.size


class LocalGame:
    """An `Engine` for a game's source."""

    def __init__(self, source: GameSource, fast: bool = True) -> None:
        self.task = source.task
        self.baseline_actions = source.task.baseline_actions
        self.source = source
        self._engine: Any = arcengine
        self._fast = fast
        self._game: Any = None
        self._snapshots = SnapshotCache()
        self._latest: Snapshot | None = None
        """The snapshot that the game under way was last saved in or restored from."""
        if fast:
            try:
                self._engine = engine_for(compile_game(source.text, source.filename))
            except SyntaxError as error:
                raise self._failure("while loading", error) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has no game under way until it is told to `go_to` one."""
        return LocalGame, (self.source, self._fast)

    @cached_property
    def game_actions(self) -> tuple[int, ...]:
        if self.task.name == "gen-rules":  # Each seed has only some of these, so no one seed's game can be asked.
            return 1, 2, 3, 4, CLICK
        return self.source.actions or tuple(sorted(set(self._build(0)[0]._available_actions) - {RESET}))

    @property
    def position(self) -> Position:
        return Position(*self._origin, bytes(self._actions))

    @property
    def progress(self) -> float:
        """In a built-in game, how far the level under way has come."""
        return float(self._game.progress())

    def start(self, seed: int, level: int = 1) -> Outcome:
        self.close()
        return self._open(seed, level)

    def act(self, action: int, x: int, y: int) -> Outcome:
        if action == RESET and self._outcome.untouched:
            return self._outcome  # The engine would wipe the whole game.
        if self._game is None:
            raise GameError(f"The last action in {self.task.name} was interrupted. Call reset() or restore_state().")
        outcome = self._perform(action, x, y)
        self._actions.extend((action, x, y))
        return outcome

    def go_to(self, target: Position, last_frame: bytes) -> None:
        """Replay the actions that lead to `target`, from the current position or the nearest snapshot before it."""
        saved, here = self._snapshots.nearest(target), None if self._game is None else self.position
        if here is None or not here.leads_to(target) or (saved and saved > here):
            if saved is None:
                self._open(target.seed, target.level)
            else:
                self._load(saved)
        rest = target.actions[len(self._actions) :]
        for action in batched(rest, 3):
            self.act(*action)
        if self._last_frame != last_frame:
            raise GameError(
                f"The game {self.task.name} can't be restored: the same seed and actions led to another frame. "
                "It may depend on the clock, on an unseeded generator or on the order of a set."
            )
        if saved != target:
            self._save()

    def close(self) -> None:
        self._snapshots = SnapshotCache()

    def _save(self) -> None:
        # No snapshot of a Python object is exact in every respect (a set's order, say), while a replay always is. So
        # only games that were checked with snapshots get them.
        if not self.source.snapshots_tested or self._engine is arcengine:
            return
        game, self._game = self._game, None  # As in `_perform`.
        with suppress(CannotSnapshot):
            self._latest = Snapshot(game, self._module, self._latest)
            self._snapshots.add(self.position, Saved(self._latest, self._outcome._replace(frames=()), self._last_frame))
        self._game = game

    def _load(self, position: Position) -> None:
        self._game = None
        snapshot, self._outcome, self._last_frame = self._snapshots.use(position)
        self._origin, self._actions = (position.seed, position.level), bytearray(position.actions)
        snapshot.restore()
        self._module, self._latest = snapshot.module, snapshot
        self._game = snapshot.game

    def _open(self, seed: int, level: int) -> Outcome:
        game, module = self._build(seed)
        if not 1 <= level <= len(game._levels):
            raise ValueError(f"{self.task.name} has levels 1 to {len(game._levels)}, not {level}.")
        if self.source.level_set:
            self.baseline_actions = tuple(game.baseline_actions)
        # The engine's own handle_reset would ask ONLY_RESET_LEVELS what to do.
        inherited = type(game).handle_reset is self._engine.ARCBaseGame.handle_reset
        restart = game.full_reset if inherited else game.handle_reset

        def open_game() -> None:
            del game.handle_reset
            restart()
            if level > 1:
                game._score = level - 1
                game.set_level(level - 1)

        game.handle_reset = open_game
        self._game, self._latest, self._module, self._play = None, None, module, self._player(game)
        self._origin, self._actions = (seed, level), bytearray()
        self._game = game
        return self._perform(RESET, 0, 0)

    def _build(self, seed: int) -> tuple[Any, GameModule]:
        """A new game in a new module, so that nothing an earlier episode did to the module's globals is left."""
        try:
            module = GameModule(self.source, self._engine, seed)
            if (cls := module.names.get(self.source.class_name)) is None:
                raise NameError(f"{self.source.filename} has no class {self.source.class_name}")
            if self.source.level_set:
                return cls(seed, **vars(self.source.level_set)), module
            return cls(seed=seed) if "seed" in inspect.signature(cls).parameters else cls(), module
        except Exception as error:
            raise self._failure("while loading", error) from error

    def _player(self, game: Any) -> Callable[[Any, Any], Any]:
        if self._engine is not arcengine:
            from vista_gym.arc.fast.assembly import can_play, play

            if can_play(game):
                return play
        return lambda game, action: game.perform_action(action, raw=True).frame

    def _perform(self, action: int, x: int, y: int) -> Outcome:
        # Until the action is through there is no game, so that `go_to` never goes on from one that was interrupted.
        game, self._game = self._game, None
        request = _action_input({"id": _ACTIONS[action], "data": {"x": x, "y": y} if action == CLICK else {}})
        try:
            frames = tuple(map(_grid, self._play(game, request)))
            self._last_frame = frames[-1].tobytes()
        except Exception as error:
            raise self._failure(f"on action {(action, x, y)}", error) from error
        actions, untouched = tuple(game._available_actions), not game._action_count
        self._outcome = Outcome(frames, game._state._value_, game._score, game._win_score, actions, untouched)
        self._game = game
        return self._outcome

    def _failure(self, when: str, error: Exception) -> GameError:
        return GameError(f"The game {self.task.name} raised {type(error).__name__} {when}: {error}")


def _grid(frame: Any) -> Grid:
    """Copy a frame as a grid. The copy is needed because bp35 and lf52 overwrite buffers that they have returned."""
    is_bytes = type(frame) is np.ndarray and frame.dtype is _INT8
    grid: Grid = frame.copy().view(_UINT8) if is_bytes else np.array(frame, _UINT8, order="C")
    if grid.shape != (SIDE, SIDE):
        raise ValueError(f"its frame has the shape {grid.shape}, not {(SIDE, SIDE)}")
    return grid
