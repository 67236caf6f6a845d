"""Questions that playing depends on, about frames of gen-rules. The keys come from the game's state.

Difficulties 1 to 5 are the game's levels 2 to 6.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from vista_gym import games
from vista_gym.games.drawing import bars
from vista_gym.games.drawn_rules.generator import PLANS
from vista_gym.games.drawn_rules.interpreter import Frame
from vista_gym.games.drawn_rules.language import CELLS, DIRECTIONS, EMPTY, GATE, IDLE_WALKER, WALKER, Board
from vista_gym.games.drawn_rules.level import SignalledLevel
from vista_gym.games.drawn_rules.picture import SHAPES, TILE
from vista_gym.games.drawn_rules.solver import play
from vista_gym.suites.probe.item import Item, Random, Square, sample_frame
from vista_renderers.grid import Grid

OBJECTIVE = (
    "Answer the question about the frames of a game that you are shown, which may be drawn in any style or written as "
    "text. The game is a room of square floor tiles, some of them tinted, with walls around and between them. An "
    "object is a shape in the middle of a floor tile. Dots, and marks along a tile's edges, are not objects."
)
CHANGED_COUNTS = (0, 2, 3, 4)
FIRST_GAME = 2**31
"""No unseeded episode draws a seed this high, and no set of games has one."""


class Position(NamedTuple):
    """A board of a level, after so many actions."""

    level: SignalledLevel
    board: Board
    actions: int

    def draw(self) -> Grid:
        grid = self.level.draw(Frame(self.board))
        grid[-1] = bars(self.level.budget)[self.level.budget - self.actions]
        return grid.astype(np.uint8)

    def tile(self, cell: int) -> Square:
        x, y = self.level.picture.centre(cell)
        return Square(x - TILE // 2, y - TILE // 2, TILE)

    def sample(self, cell: int) -> Grid:
        """A frame with only the object at this cell, on the floor's colour."""
        look, floor = self.level.style.looks[self.board[cell]], self.level.style.theme.floor
        return sample_frame(np.where(SHAPES[look.shape], look.colour, floor).astype(np.uint8), floor)

    def lone_objects(self) -> list[int]:
        """The cells of the objects that have a look to themselves."""
        cells = self.board[:CELLS].replace(bytes([IDLE_WALKER]), bytes([WALKER]))
        return [cell for cell, code in enumerate(cells) if code >= WALKER and cells.count(code) == 1]


def moved(random: Random, positions: Iterator[Position]) -> Item:
    before, after, cells = next(_steps(random, positions, lambda old: len(old) == 2 and old.count(EMPTY) == 1))
    text = "One object has moved between frame 0 and frame 1. Point at it in frame 1."
    return Item(text, (before.draw(), after.draw()), after.tile(min(cells, key=before.board.__getitem__)))


def changed(random: Random, positions: Iterator[Position]) -> Item:
    number = int(random.choice(CHANGED_COUNTS))
    before, after, _ = next(_steps(random, positions, lambda old: len(old) == number))
    text = (
        "One action led from frame 0 to frame 1. On how many tiles did an object arrive, leave or give way to an "
        "object of another kind? It may be none."
    )
    return Item(text, (before.draw(), after.draw()), number)


def same(random: Random, positions: Iterator[Position]) -> Item:
    position = next(position for position in positions if position.lone_objects())
    cell = int(random.choice(position.lone_objects()))
    text = "Frame 0 shows an object by itself. Point at the object of the same kind in frame 1."
    return Item(text, (position.sample(cell), position.draw()), position.tile(cell))


def free(random: Random, positions: Iterator[Position]) -> Item:
    position, cell, side = next(
        (position, cell, sides[0])
        for position in positions
        for cell in random.permutation(position.lone_objects()).tolist()
        if len(sides := [cell + way for way in DIRECTIONS if position.board[cell + way] == EMPTY]) == 1
        and not any(gate - cell in DIRECTIONS for gate in position.level.problem.game.terrain.gates)
    )
    text = (
        "Frame 0 shows an object by itself. In frame 1, only one of the four tiles next to that object is free: floor "
        "with no object on it. Point at that tile."
    )
    return Item(text, (position.sample(cell), position.draw()), position.tile(side))


KINDS: dict[str, Callable[[Random, Iterator[Position]], Item]] = {
    kind.__name__: kind for kind in (moved, changed, same, free)
}


def chance(kind: str, difficulty: int) -> float:
    """The per cent that guessing a floor tile, or one of the possible counts, gets right."""
    plan = PLANS[difficulty]
    return 100 / (len(CHANGED_COUNTS) if kind == "changed" else plan.width * plan.height - plan.walls)


def positions(random: Random, difficulty: int, of_games: Random) -> Iterator[Position]:
    """The positions on the way to a level's goal, in random order: of one game, then of another, without end."""
    while True:
        level = games.generate("rules", FIRST_GAME + int(of_games.randint(FIRST_GAME)), "2")[difficulty]
        assert isinstance(level, SignalledLevel)
        game, start, _, moves, *_ = level.problem
        boards = list(accumulate(moves[:-1], partial(play, game), initial=start))
        yield from (Position(level, boards[number], number) for number in random.permutation(len(boards)).tolist())


def _steps(
    random: Random, positions: Iterator[Position], is_wanted: Callable[[list[int]], bool]
) -> Iterator[tuple[Position, Position, list[int]]]:
    """Single steps, each with the cells that it changes. `is_wanted` gets what those cells held before.

    None moves a gate, wins the level or leads to a dead end, which would each change more than objects.
    """
    for before in positions:
        level = before.level
        for way in random.permutation(DIRECTIONS).tolist():
            board = level.problem.game.step(before.board, way)
            cells = [cell for cell in range(CELLS) if board[cell] != before.board[cell]]
            old, new = ([side[cell] for cell in cells] for side in (before.board, board))
            if is_wanted(old) and not (
                GATE in old + new or level.problem.goal.is_met(board) or level.is_dead_end(board)
            ):
                yield before, Position(level, board, before.actions + 1), cells
