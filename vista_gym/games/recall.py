"""gen-recall: walk through three rooms, then open four locks whose codes were the rooms' decorations.

Controls: ACTION1 to ACTION4 walk, and ACTION6 presses a pad.
Later levels: a lock shows the map of a room, and takes the shapes that hung above it or the colours that lay below it.
Lost by: a wrong code, or the action budget.
Baseline: the shortest path through a room, and one click for each symbol of a code.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from vista_gym.games.drawing import BRIGHT, GREYS, PUCK, SOCKET, WHITE, Cell, Greys, Grid, blank, fill, panel, stamp
from vista_gym.games.keypad import DISPLAY_X, DISPLAY_Y, GLYPHS, Keypad, State, Symbol, draw_code, row
from vista_gym.games.rules import ARROWS, CLICK, Action, Puzzle, StableRandom

ACTIONS = (*ARROWS, CLICK)
COLUMNS, ROWS, PITCH, WALLS = 9, 6, 6, 15
LEFT, TOP = 5, 14
SHAPES_Y, COLOURS_Y = 3, 54
WALKS = (5, 8, 11)
"""The length of the shortest path through each room."""
PADS, CODE_LENGTH = 5, 5


@dataclass
class Room(Puzzle[Cell]):
    actions = ACTIONS

    greys: Greys
    colour: int
    floor: Sequence[Cell]
    start: Cell
    goal: Cell | None = None
    shapes: Sequence[Symbol] = ()
    colours: Sequence[Symbol] = ()

    def act(self, state: Cell, action: Action) -> list[Cell]:
        dx, dy = ARROWS.get(action[0], (0, 0))
        cell = (state[0] + dx, state[1] + dy)
        return [cell if cell in self.floor else state]

    def won(self, state: Cell) -> bool:
        return state == self.goal

    def draw(self, state: Cell) -> Grid:
        grid = self._backdrop.copy()
        stamp(grid, LEFT + PITCH * state[0], TOP + PITCH * state[1], PUCK, WHITE)
        return grid

    def draw_map(self, grid: Grid, left: int, top: int, pitch: int) -> None:
        panel(grid, left, top, COLUMNS * pitch, ROWS * pitch, self.colour, self.colour)
        for x, y in self.floor:
            fill(grid, left + pitch * x, top + pitch * y, pitch, pitch, self.greys.floor)

    @cached_property
    def _backdrop(self) -> Grid:
        grid = blank(self.greys.background)
        self.draw_map(grid, LEFT, TOP, PITCH)
        assert self.goal is not None
        stamp(grid, LEFT + PITCH * self.goal[0], TOP + PITCH * self.goal[1], SOCKET, WHITE)
        for y, symbols in (SHAPES_Y, self.shapes), (COLOURS_Y, self.colours):
            for x, symbol in zip(row(len(symbols)), symbols, strict=True):
                symbol.draw(grid, x, y)
        return grid


@dataclass(kw_only=True)
class Lock(Keypad):
    actions = ACTIONS

    room: Room

    def draw(self, state: State) -> Grid:
        grid = super().draw(state)
        self.room.draw_map(grid, DISPLAY_X + 3, DISPLAY_Y + 6, pitch=2)
        return grid


def levels(seed: int) -> Iterator[Room | Lock]:
    rng = StableRandom("recall", seed // 2)
    greys, bright = rng.choice(GREYS), rng.shuffled(BRIGHT)
    shapes = [Symbol(glyph=glyph) for glyph in rng.shuffled(range(len(GLYPHS)))[:PADS]]
    colours = [Symbol(colour) for colour in bright[-PADS:]]
    shape_locks, colour_locks = [], []
    for colour, walk in zip(bright, WALKS, strict=False):
        room = _room(rng, greys, colour, walk)
        above, below = (draw_code(rng, seed, PADS, CODE_LENGTH) for _ in range(2))
        room.shapes, room.colours = [shapes[pad] for pad in above], [colours[pad] for pad in below]
        shape_locks.append(Lock(greys=greys, pads=shapes, code=above, room=room))
        colour_locks.append(Lock(greys=greys, pads=colours, code=below, room=room))
        yield room
    # The first lock never asks about the room just left, which a short context might still hold.
    for lock in *rng.shuffled(shape_locks[:2]), *rng.shuffled(colour_locks)[:2]:
        lock.solution = lock.presses()
        yield lock


def _room(rng: StableRandom, greys: Greys, colour: int, walk: int) -> Room:
    while True:
        floor = rng.shuffled((x, y) for y in range(ROWS) for x in range(COLUMNS))[WALLS:]
        room = Room(greys, colour, floor, start=floor[0])
        paths: dict[Cell, tuple[Action, ...]] = {room.start: ()}
        for path, (cell,) in room.explore(room.start):
            paths.setdefault(cell, path)
        if goals := [cell for cell, path in paths.items() if len(path) == walk]:
            room.goal = rng.choice(goals)
            room.solution = paths[room.goal]
            return room
