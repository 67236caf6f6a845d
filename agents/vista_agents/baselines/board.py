"""What the explorer makes of an observation: a board, the things on it to click, and the step counters to ignore."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from hashlib import sha512
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from vista_agents.protocols import SetupError
from vista_agents.tools.spaces import SpaceControls
from vista_agents.tools.stack import find_controls, find_memory, owner_of

type Board = NDArray[np.uint8]

SIDE = 64
BLANK: Board = np.zeros((SIDE, SIDE), np.uint8)
LARGEST_TICK, SHORTEST_BAR, TICKS = 2, 8, 3


class BoardReader:
    """Turns observations into boards of 64 by 64 cells, and moves on such a board into the env's actions."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        drawing = owner_of(env, "renderer", having="pick")
        if drawing is None or isinstance(controls := find_controls(env), SpaceControls):
            raise SetupError("The explorer plays only ARC-AGI-3 games. The `random` agent plays any environment.")
        self._controls = controls
        self._memory: Any = find_memory(env)
        self._points: dict[int, NDArray[np.intp]] = {}

    def read(self, observation: Any, turn: int = -1) -> Board:
        """The board in the observation of a turn, as well as that turn's view shows it."""
        view = self._memory.renderer_at(turn)
        if _is_lossless(view):
            return np.asarray(view.decode(observation))
        if hasattr(view, "read") and not hasattr(view, "hidden"):
            with suppress(ValueError):
                return np.asarray(view.read(observation))
        if isinstance(observation, dict):
            observation = observation["picture"]
        if np.ndim(observation) != 3:
            return _board_for(observation)
        # A picture is sampled where each cell should be, and the colours are rounded so that shading is ignored.
        x, y = self._flat_points(view).T
        return np.asarray(observation[y, x] // 43 @ (36, 6, 1), np.uint8).reshape(SIDE, SIDE)

    def action(self, board: Board, kind: int, x: int, y: int) -> Any:
        if kind != 6:
            return self._controls.encode({"action": f"ACTION{kind}" if kind else "RESET"})
        with suppress(ValueError):
            return self._click(board, x, y)
        return self._click(board, SIDE // 2, SIDE // 2)  # In a lossy view, a point near the edge may miss the board.

    def _click(self, board: Board, x: int, y: int) -> Any:
        view = self._memory.renderer_at(-1)
        point = view.locate(board, x, y) if _is_lossless(view) else None
        x, y = point or self._flat_points(view)[y * SIDE + x].tolist()
        return self._controls.encode({"action": "ACTION6", "x": x, "y": y})

    def _flat_points(self, view: Any) -> NDArray[np.intp]:
        """Where each cell of a flat board is seen."""
        if id(view) not in self._points:
            points = [view.locate(BLANK, x, y) or (0, 0) for y in range(SIDE) for x in range(SIDE)]
            self._points[id(view)] = np.array(points)
        return self._points[id(view)]


def _is_lossless(view: Any) -> bool:
    return bool(getattr(view, "lossless", hasattr(view, "decode")))


def _board_for(observation: Any) -> Board:
    """A stand-in for a text that does not give the cells. It tells states apart, and has 64 squares to click."""
    digest = sha512(
        observation.encode() if isinstance(observation, str) else np.asarray(observation).tobytes()
    ).digest()
    return np.frombuffer(digest, np.uint8).reshape(8, 8).repeat(SIDE // 8, axis=0).repeat(SIDE // 8, axis=1)


def targets(board: Board) -> Iterator[tuple[int, int, Hashable]]:
    """A cell in each patch of one colour, and the patch's kind: its colour, size and area."""
    # Between every two cells lies a link, which is set if they match; so one labelling finds patches of all colours.
    links = np.zeros((2 * SIDE - 1, 2 * SIDE - 1), bool)
    links[::2, ::2] = True
    links[1::2, ::2] = board[1:] == board[:-1]
    links[::2, 1::2] = board[:, 1:] == board[:, :-1]
    labels = ndimage.label(links)[0][::2, ::2]
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
        patch = labels[rows, columns] == label
        ys, xs = patch.nonzero()
        x, y = columns.start + int(xs[len(xs) // 2]), rows.start + int(ys[len(ys) // 2])
        yield x, y, (int(board[y, x]), patch.shape, len(xs))


class StepCounters:
    """The lines of the board that only count steps, and would make every state look new.

    Most games draw their counter along an edge, so those lines are ignored from the start. Any other line is a counter
    once different moves have made it change three times running by a small tick, each beside the last.
    """

    def __init__(self) -> None:
        self._hidden = np.ones((SIDE, SIDE), bool)
        self._hidden[1:-1, 1:-1] = False
        self._ticks: dict[tuple[int, int], list[Tick]] = defaultdict(list)

    def hide(self, board: Board) -> Board:
        return np.where(self._hidden, 255, board).astype(np.uint8)

    def learn(self, before: Board, move: Hashable, after: Board) -> bool:
        """Watch one move, and return whether it revealed a new counter."""
        changed = (before != after) & ~self._hidden
        labels = ndimage.label(changed, np.ones((3, 3)))[0]
        small = np.zeros_like(changed)
        for box in ndimage.find_objects(labels):
            small[box] |= max(labels[box].shape) <= LARGEST_TICK
        found = False
        for axis in 0, 1:
            for index in np.flatnonzero(changed.any(axis=1 - axis)).tolist():
                line = np.s_[index, :] if axis == 0 else np.s_[:, index]
                cells = np.flatnonzero(changed[line])
                ticks, tick = self._ticks[axis, index], _tick(before[line], after[line], cells, move)
                if tick is None or not small[line][cells].all():
                    ticks.clear()
                    continue
                if ticks and not tick.follows(ticks[-1]):
                    ticks.clear()
                ticks.append(tick)
                if len(ticks) >= TICKS and len({tick.move for tick in ticks}) > 1:
                    self._hidden[line] = found = True
        return found


class Tick(NamedTuple):
    """A few cells of a line, side by side, that changed from one colour to another."""

    colours: tuple[int, int]
    first: int
    last: int
    move: Hashable

    def follows(self, other: Tick) -> bool:
        return self.colours == other.colours and (self.first == other.last + 1 or self.last == other.first - 1)


def _tick(before: Board, after: Board, cells: NDArray[np.intp], move: Hashable) -> Tick | None:
    first, last = int(cells[0]), int(cells[-1])
    old, new = before[first], after[first]
    if last - first >= LARGEST_TICK or (before[cells] != old).any() or (after[cells] != new).any():
        return None
    return Tick((old, new), first, last, move) if np.count_nonzero(before == old) >= SHORTEST_BAR else None
