"""gen-flip: click tiles until the board matches the small picture beside it.

Controls: ACTION6. A click turns the tiles that the clicked tile's mark points to; the seed draws the marks.
Later levels: marks that reach neighbours, mixed marks, unmarked tiles that only a neighbour turns, and a third colour.
Lost by: the action budget.
Baseline: the fewest clicks. Clicks commute, so the solver finds them by elimination, modulo the number of colours.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from vista_gym.games.drawing import BLACK, BRIGHT, GREYS, SIDE, Cell, Greys, Grid, blank, fill, panel
from vista_gym.games.rules import CLICK, Action, Puzzle, StableRandom

TILE, PITCH, SMALL_PITCH = 7, 8, 4

type Mark = tuple[Cell, ...]
"""The tiles that a click turns, relative to the clicked one."""

DOT: Mark = ((0, 0),)
MARKS: tuple[Mark, ...] = (
    ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)),
    ((0, 0), (-1, -1), (1, -1), (-1, 1), (1, 1)),
    ((0, 0), (-1, 0), (1, 0)),
    ((0, 0), (0, -1), (0, 1)),
    ((0, 0), (1, 0), (0, 1)),
    ((0, 0), (-1, 0), (0, 1)),
    ((0, 0), (1, 0), (0, -1)),
    ((0, 0), (-1, 0), (0, -1)),
)


class LevelPlan(NamedTuple):
    size: int
    clicks: int
    marks: int
    """How many kinds of mark, besides the dot that turns its own tile alone."""
    holes: int = 0
    unmarked: int = 0
    colours: int = 2


PLANS = (
    LevelPlan(size=2, clicks=3, marks=0),
    LevelPlan(size=3, clicks=3, marks=1, holes=1),
    LevelPlan(size=4, clicks=5, marks=2, holes=3),
    LevelPlan(size=4, clicks=6, marks=3, holes=1, unmarked=3),
    LevelPlan(size=3, clicks=6, marks=2, holes=1, colours=3),
    LevelPlan(size=4, clicks=9, marks=4, holes=1, unmarked=3, colours=3),
)


class Style(NamedTuple):
    greys: Greys
    colours: Sequence[int]
    board_x: int
    picture_x: int


class State(NamedTuple):
    colours: tuple[int, ...]
    turning: tuple[int, ...] = ()
    """The tiles that are seen edge on, for one frame."""


@dataclass
class Flip(Puzzle[State]):
    actions = (CLICK,)

    style: Style
    plan: LevelPlan
    marks: dict[Cell, Mark]
    """A tile's number is its place in this dictionary."""
    start: State
    target: tuple[int, ...] = ()

    def act(self, state: State, action: Action) -> list[State]:
        _, x, y = action
        for (left, top), turned in zip(self.corners, self.effects, strict=True):
            if turned and left <= x < left + TILE and top <= y < top + TILE:
                colours = ((colour + (tile in turned)) % self.plan.colours for tile, colour in enumerate(state.colours))
                return [State(state.colours, turned), State(tuple(colours))]
        return [state]

    def won(self, state: State) -> bool:
        return state.colours == self.target

    def draw(self, state: State) -> Grid:
        grid = self._backdrop.copy()
        for tile, ((x, y), mark) in enumerate(zip(self.corners, self.marks.values(), strict=True)):
            colour = self.style.colours[state.colours[tile]]
            if tile in state.turning:
                fill(grid, x + 2, y, 3, TILE, colour)
                continue
            fill(grid, x, y, TILE, TILE, colour)
            for dx, dy in mark:
                grid[y + TILE // 2 + dy, x + TILE // 2 + dx] = BLACK
        return grid

    def click(self, tile: int) -> Action:
        x, y = self.corners[tile]
        return CLICK, x + TILE // 2, y + TILE // 2

    @cached_property
    def effects(self) -> list[tuple[int, ...]]:
        """For each tile, the tiles that a click on it turns."""
        numbers = {cell: tile for tile, cell in enumerate(self.marks)}
        return [
            tuple(numbers[x + dx, y + dy] for dx, dy in mark if (x + dx, y + dy) in numbers)
            for (x, y), mark in self.marks.items()
        ]

    @cached_property
    def corners(self) -> list[Cell]:
        left, top = self._origin(PITCH, self.style.board_x)
        return [(left + PITCH * x, top + PITCH * y) for x, y in self.marks]

    def _origin(self, pitch: int, centre: int) -> Cell:
        half = pitch * self.plan.size // 2
        return centre - half, SIDE // 2 - half

    @cached_property
    def _backdrop(self) -> Grid:
        style, greys = self.style, self.style.greys
        grid = blank(greys.background)
        for pitch, centre in (PITCH, style.board_x), (SMALL_PITCH, style.picture_x):
            left, top = self._origin(pitch, centre)
            side = pitch * self.plan.size + 1
            panel(grid, left - 1, top - 1, side, side, greys.floor, greys.wall)
        for (x, y), colour in zip(self.marks, self.target, strict=True):
            fill(grid, left + SMALL_PITCH * x, top + SMALL_PITCH * y, 3, 3, style.colours[colour])
        # The order in which the colours follow each other, so that a third colour need not be found by trial.
        for index in range(self.plan.colours):
            fill(grid, SIDE // 2 - 2 * self.plan.colours + 4 * index, 6, 4, 3, style.colours[index])
        return grid


def levels(seed: int) -> Iterator[Flip]:
    rng = StableRandom("flip", seed)
    style = Style(rng.choice(GREYS), rng.shuffled(BRIGHT)[:3], *rng.choice(((42, 12), (22, 53))))
    marks = rng.shuffled(MARKS)
    for plan in PLANS:
        solution: tuple[Action, ...] = ()
        while not solution:
            level = _scramble(rng, plan, style, marks[: plan.marks] or [DOT])
            solution = level.solution = _solve(level)
        yield level


def _scramble(rng: StableRandom, plan: LevelPlan, style: Style, kinds: Sequence[Mark]) -> Flip:
    cells = rng.shuffled((x, y) for y in range(plan.size) for x in range(plan.size))[plan.holes :]
    marks = {cell: () if tile < plan.unmarked else kinds[tile % len(kinds)] for tile, cell in enumerate(cells)}
    state = State(tuple(rng.below(plan.colours) for _ in cells))
    level = Flip(style, plan, marks, state)
    for tile in rng.shuffled(list(range(plan.unmarked, len(cells))) * (plan.colours - 1))[: plan.clicks]:
        state = level.act(state, level.click(tile))[-1]
    level.target = state.colours
    return level


def _solve(level: Flip) -> tuple[Action, ...]:
    """The one set of clicks that wins, which is therefore the shortest; empty if there are several."""
    modulus = level.plan.colours
    clickable = [tile for tile, turned in enumerate(level.effects) if turned]
    rows = [
        [int(tile in level.effects[clicked]) for clicked in clickable] + [(wanted - shown) % modulus]
        for tile, (shown, wanted) in enumerate(zip(level.start.colours, level.target, strict=True))
    ]
    for column in range(len(clickable)):
        found = next((index for index in range(column, len(rows)) if rows[index][column]), None)
        if found is None:
            return ()
        pivot = rows.pop(found)
        inverse = pow(pivot[column], -1, modulus)
        pivot = [value * inverse % modulus for value in pivot]
        rows = [[(a - row[column] * b) % modulus for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows.insert(column, pivot)
    return tuple(level.click(tile) for tile, row in zip(clickable, rows, strict=False) for _ in range(row[-1]))
