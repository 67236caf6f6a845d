"""gen-slide: a puck slides until something stops it, and must reach the socket of its own colour.

Controls: ACTION1 to ACTION4, whose directions the seed shuffles.
Later levels: pits, a key that opens the socket, a pair of portals, and mirrors.
Lost by: a pit, or the action budget.
Baseline: the shortest path. On level 1 the solver first tries three keys, since nothing else shows what they do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from vista_gym.games.drawing import (
    BRIGHT,
    GREYS,
    PUCK,
    SIDE,
    SOCKET,
    Cell,
    Greys,
    Grid,
    blank,
    fill,
    panel,
    shape,
    stamp,
)
from vista_gym.games.rules import ARROWS, Action, Puzzle, StableRandom

PITCH = 6
FALLING = shape("...... ...... ..##.. ..##.. ...... ......")
KEY = shape("...... ###... #.#### ###.#. ...... ......")
LOCK = shape("...... .#..#. ..##.. ..##.. .#..#. ......")
SHAPES = {
    "pit": shape("#.#.#. .#.#.# #.#.#. .#.#.# #.#.#. .#.#.#"),
    "portal": shape("..##.. .#..#. #.##.# #.##.# .#..#. ..##.."),
    "/": shape("....## ...### ..###. .###.. ###... ##...."),
    "\\": shape("##.... ###... .###.. ..###. ...### ....##"),
}
PROBE = ((1, 0, 0), (2, 0, 0), (3, 0, 0))


class LevelPlan(NamedTuple):
    size: int
    walls: int
    moves: int
    pits: int = 0
    key: bool = False
    portals: bool = False
    mirrors: int = 0


PLANS = (
    LevelPlan(size=5, walls=4, moves=3),
    LevelPlan(size=7, walls=9, moves=6),
    LevelPlan(size=7, walls=9, moves=6, pits=3),
    LevelPlan(size=8, walls=12, moves=8, pits=2, key=True),
    LevelPlan(size=9, walls=14, moves=9, pits=3, portals=True),
    LevelPlan(size=9, walls=13, moves=11, pits=3, key=True, portals=True, mirrors=3),
)


class Style(NamedTuple):
    greys: Greys
    puck: int
    key: int
    pit: int
    portal: int
    mirror: int


class State(NamedTuple):
    cell: Cell
    unlocked: bool
    lean: Cell = (0, 0)
    """A blocked puck nudges the wall for a frame, so that every key press shows its direction."""
    fallen: bool = False


@dataclass
class Slide(Puzzle[State]):
    actions = tuple(ARROWS)

    style: Style
    directions: dict[int, Cell]
    size: int
    tiles: dict[Cell, str]
    """Every cell that is not a wall."""
    start: State
    goal: Cell | None = None

    def act(self, state: State, action: Action) -> list[State]:
        (x, y), unlocked = state.cell, state.unlocked
        dx, dy = push = self.directions[action[0]]
        trail = []
        # Mirrors and portals can be run backwards, so any endless loop comes back to its start. It stops there.
        while tile := self.tiles.get((x + dx, y + dy)):
            x, y = x + dx, y + dy
            unlocked = unlocked or tile == "key"
            trail.append(State((x, y), unlocked))
            if tile == "pit":
                return [*trail, State((x, y), unlocked, fallen=True)]
            if tile == "portal":
                x, y = next(cell for cell, other in self.tiles.items() if other == tile and cell != (x, y))
                trail.append(State((x, y), unlocked))
            elif tile == "/":
                dx, dy = -dy, -dx
            elif tile == "\\":
                dx, dy = dy, dx
            if ((x, y), (dx, dy)) == (state.cell, push) or (unlocked and (x, y) == self.goal):
                break
        return trail or [state._replace(lean=(dx, dy)), state]

    def won(self, state: State) -> bool:
        return state.unlocked and state.cell == self.goal

    def lost(self, state: State) -> bool:
        return state.fallen

    def draw(self, state: State) -> Grid:
        grid = self._backdrops[state.unlocked].copy()
        x, y = self._corner(state.cell)
        stamp(grid, x + state.lean[0], y + state.lean[1], FALLING if state.fallen else PUCK, self.style.puck)
        return grid

    def _corner(self, cell: Cell) -> Cell:
        margin = (SIDE - PITCH * self.size) // 2
        return margin + PITCH * cell[0], margin + PITCH * cell[1]

    @cached_property
    def _backdrops(self) -> tuple[Grid, Grid]:
        """The board before and after the key is taken."""
        style, greys, side = self.style, self.style.greys, PITCH * self.size
        grid = blank(greys.background)
        panel(grid, *self._corner((0, 0)), side, side, greys.wall, greys.wall, thickness=2)
        for cell, tile in self.tiles.items():
            fill(grid, *self._corner(cell), PITCH, PITCH, greys.floor)
            if tile in SHAPES:
                colour = {"pit": style.pit, "portal": style.portal}.get(tile, style.mirror)
                stamp(grid, *self._corner(cell), SHAPES[tile], colour)
        assert self.goal is not None
        stamp(grid, *self._corner(self.goal), SOCKET, style.puck)
        locked = grid.copy()
        stamp(locked, *self._corner(self.goal), LOCK, style.key)
        for cell, tile in self.tiles.items():
            if tile == "key":
                stamp(locked, *self._corner(cell), KEY, style.key)
        return locked, grid


def levels(seed: int) -> Iterator[Slide]:
    rng = StableRandom("slide", seed)
    style = Style(rng.choice(GREYS), *rng.shuffled(BRIGHT)[:5])
    directions = dict(zip(ARROWS, rng.shuffled(ARROWS.values()), strict=True))
    for plan in PLANS:
        opening = PROBE if plan is PLANS[0] else ()
        level = None
        while level is None:
            level = _add_goal(_scatter(rng, plan, style, directions), rng, plan, opening)
        yield level


def _scatter(rng: StableRandom, plan: LevelPlan, style: Style, directions: dict[int, Cell]) -> Slide:
    cells = rng.shuffled((x, y) for y in range(plan.size) for x in range(plan.size))[plan.walls :]
    things = ["pit"] * plan.pits + ["key"] * plan.key + ["portal"] * 2 * plan.portals
    things += [rng.choice("/\\") for _ in range(plan.mirrors)]
    tiles = dict.fromkeys(cells, "floor") | dict(zip(cells, things, strict=False))
    return Slide(style, directions, plan.size, tiles, State(cells[-1], unlocked=not plan.key))


def _add_goal(board: Slide, rng: StableRandom, plan: LevelPlan, opening: tuple[Action, ...]) -> Slide | None:
    """Put the socket `plan.moves` away, and solve the level. `None` if the board has no good place for it."""
    distances: dict[Cell, int] = {}
    can_fall = False
    for path, trail in board.explore(board.start):
        if len(path) > plan.moves:
            break
        can_fall |= trail[-1].fallen and len(path) <= plan.moves // 2
        for state in trail:
            if state.unlocked and board.tiles[state.cell] == "floor" and state.cell != board.start.cell:
                distances.setdefault(state.cell, len(path))
    places = [cell for cell, distance in distances.items() if distance == plan.moves]
    if not places or (plan.pits and not can_fall):
        return None
    level = replace(board, goal=rng.choice(places))
    probed = _trail(level, opening)
    path = level.shortest_path(probed[-1])
    if not path or any(map(level.won, probed)):
        return None
    level.solution = opening + path
    # A level that brings in a mechanic must make the player use it.
    used = {level.tiles[state.cell] for state in _trail(level, level.solution)}
    if (plan.portals and "portal" not in used) or (plan.mirrors and not used & {"/", "\\"}):
        return None
    return level


def _trail(level: Slide, actions: tuple[Action, ...]) -> list[State]:
    trail = [level.start]
    for action in actions:
        trail += level.act(trail[-1], action)
    return trail
