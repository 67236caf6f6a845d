"""The look of a game. It is drawn apart from the rules, so no shape or colour tells what a piece does."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vista_gym.games.drawing import (
    BLACK,
    BRIGHT,
    CHARCOAL,
    GREY,
    GREYS,
    MAROON,
    RED,
    SIDE,
    SILVER,
    SLATE,
    WHITE,
    Cell,
    Greys,
    Grid,
    blank,
    fill,
    shape,
    stamp,
)
from vista_gym.games.drawn_rules.goals import Goal, Mark
from vista_gym.games.drawn_rules.interpreter import Frame, Interpreter
from vista_gym.games.drawn_rules.language import (
    CELLS,
    DIRECTIONS,
    DOWN,
    GATE,
    IDLE_WALKER,
    LEFT,
    RIGHT,
    STRIDE,
    UP,
    WALKER,
    Board,
    cell_at,
    floor_cells,
)
from vista_gym.games.rules import StableRandom

TILE, PITCH = 7, 8
SHAPES = {
    "cross": shape("..#.. ..#.. ##### ..#.. ..#.."),
    "diamond": shape("..#.. .###. ##### .###. ..#.."),
    "ring": shape(".###. ##.## #...# ##.## .###."),
    "X": shape("##.## ##### .###. ##### ##.##"),
    "hourglass": shape("##### .###. ..#.. .###. #####"),
    "H": shape("##.## ##.## ##### ##.## ##.##"),
    "block": shape("##### ##### ##.## ##### #####"),
    "pinwheel": shape("##..# .#### .###. ####. #..##"),
    "crown": shape("#.#.# #.#.# ##### ##### .###."),
    "arch": shape(".###. ##### ##.## ##.## ##.##"),
    "ball": shape(".###. ##### ##### ##### .###."),
    "hash": shape(".#.#. ##### .#.#. ##### .#.#."),
}
OUTLINE = shape("######### " + "#.......# " * TILE + "#########")
CORNERS = shape("##...## #.....# ....... ....... ....... #.....# ##...##")
BARS = shape("#.#.#.# ####### #.#.#.# ####### #.#.#.# ####### #.#.#.#")
STUDS = shape("..#.#.. ....... #.....# ....... #.....# ....... ..#.#..")
POINTER = shape("##### .###. ..#..")
RESTART = shape("..###.# .#...## #...### #...... #.....# .#...#. ..###..")
STRIPES = np.where(np.add.outer(np.arange(SIDE), np.arange(SIDE)) % 6 < 3, RED, BLACK).astype(np.int8)
OFFSETS = {0: (0, 0), UP: (0, -1), DOWN: (0, 1), LEFT: (-1, 0), RIGHT: (1, 0)}
SHADE = MAROON
THEMES = tuple(GREYS[index] for index in (0, 1, 2, 4, 3))
"""The greys of the other games, in the order from which this game's seeds choose."""

MASKS: dict[Any, NDArray[np.bool_]] = {
    **SHAPES,
    "bars": BARS,
    **{size: np.ones(size[::-1], bool) for size in ((3, 3), (3, 1), (1, 3), (3, 2), (9, 4), (13, 4))},
}
"""What can be stamped on a backdrop, by name or by width and height."""
_NUMBERS = {name: number for number, name in enumerate(MASKS)}
_CELLS_OF_MASKS = np.array(
    [np.resize(np.flatnonzero(np.pad(mask, ((0, 0), (0, SIDE - mask.shape[1])))), 52) for mask in MASKS.values()]
)

type Stamp = int
"""A mask, its colour and the place of its top left corner, in one number. Adding to it moves it along the grid."""


def stamp_of(mask: str | tuple[int, int], colour: int, x: int = 0, y: int = 0) -> Stamp:
    return (_NUMBERS[mask] << 16 | colour << 12) + y * SIDE + x


_DIAGONAL = SIDE + 1
_CENTRES = {way: stamp_of((3, 3), WHITE, 2 + dx, 2 + dy) for way, (dx, dy) in OFFSETS.items()}
"""The mark of the selected one of two walkers, as it leans each way."""
_CLAMPS = {
    way: [
        stamp_of((1, 3) if dx else (3, 1), SILVER, 3 + dx * reach - abs(dy), 3 + dy * reach - abs(dx))
        for reach in (3, 4, 5)
    ]
    for way, (dx, dy) in OFFSETS.items()
}
"""From a tile's corner, for each side: the clamp, and then the two strips that tie it to the next tile."""


def paint(grids: NDArray[Any], stamps: Sequence[Stamp], owners: NDArray[np.intp] | int = 0) -> None:
    """Put each stamp, in order, on the grid whose number is its owner."""
    packed = np.array(stamps, np.intp)
    cells = _CELLS_OF_MASKS.take(packed >> 16, axis=0)
    cells += ((packed & 0xFFF) + owners * SIDE * SIDE)[:, None]
    grids.put(cells, (packed >> 12 & 0xF).astype(grids.dtype).repeat(cells.shape[1]))


class Look(NamedTuple):
    colour: int
    shape: str


class Style(NamedTuple):
    theme: Greys
    looks: dict[int, Look]
    """The look of each code on the board, from the gates' up."""


def draw_style(rng: StableRandom) -> Style:
    gate, walker, *pieces = map(Look, rng.shuffled(BRIGHT), rng.shuffled(SHAPES))
    theme = rng.choice(THEMES)
    if rng.below(2):  # No piece has the gates' colour, so the background can have it too.
        theme = theme._replace(background=gate.colour)
    return Style(theme, dict(enumerate((gate, walker, walker, *pieces), start=GATE)))


class Picture:
    """Draws the frames of one level, and maps between its cells and the screen."""

    def __init__(self, style: Style, game: Interpreter, start: Board, goal: Goal) -> None:
        self._style, self._game, self._goal = style, game, goal
        self._floor = floor_cells(start)
        columns, rows = [cell % STRIDE for cell in self._floor], [cell // STRIDE for cell in self._floor]
        self._left = (SIDE - PITCH * (min(columns) + max(columns)) - TILE) // 2
        self._top = (SIDE - PITCH * (min(rows) + max(rows)) - TILE) // 2 + 1
        self._first = cell_at(min(columns), min(rows))
        self._last = cell_at(max(columns), max(rows))
        self._places = {cell: x + y * SIDE for cell in self._floor for x, y in [self._corner(cell)]}
        self._looks = {code: stamp_of(look.shape, look.colour) + _DIAGONAL for code, look in style.looks.items()}
        self._looks[GATE] = stamp_of("bars", style.looks[GATE].colour)
        self._lamps = [self._lamps_at(count) for count in range(game.period)]
        self._exceptions = [rule for rule in game.rules if game.can_hold(rule)]

    def centre(self, cell: int) -> Cell:
        x, y = self._corner(cell)
        return x + TILE // 2, y + TILE // 2

    def cell_under(self, x: int, y: int) -> int:
        """The cell at a point of the screen. A point beside the board gives a cell that is a wall."""
        column, row = (x - self._left) // PITCH, (y - self._top) // PITCH
        return cell_at(column, row) if 0 <= column < STRIDE and row >= 0 else 0

    def draw(self, frame: Frame, stamps: Sequence[Stamp]) -> Grid:
        """A new picture of a frame that has these stamps."""
        grid = self.backdrop(frame).copy()
        for cell in frame.lit:
            x, y = self._corner(cell)
            # A tile of the border may lie partly outside the frame.
            left, top = max(x - 1, 0), max(y - 1, 0)
            visible = OUTLINE[top - y + 1 : len(grid) - y + 1, left - x + 1 : len(grid) - x + 1]
            stamp(grid, left, top, visible, self._style.looks[frame.light].colour)
        paint(grid, stamps)
        return grid

    def backdrop(self, frame: Frame) -> Grid:
        """All that does not move. In a dead end the walls are striped, and there is a sign for restarting."""
        if not frame.stuck:
            return self._backdrop
        grid = np.where(self._backdrop == self._style.theme.wall, STRIPES, self._backdrop)
        fill(grid, 0, 0, TILE + 2, TILE + 1, BLACK)
        stamp(grid, 1, 0, RESTART, WHITE)
        return grid

    def stamps(self, frame: Frame) -> list[Stamp]:
        """The gates, walkers, pieces and lamps."""
        board, looks, places = frame.board, self._looks, self._places
        if frame.won or frame.stopped or frame.lean:
            stamps = [self._in_passing(frame, cell) + place for cell, place in places.items() if board[cell]]
        else:
            stamps = [looks[board[cell]] + place for cell, place in places.items() if board[cell]]
        if IDLE_WALKER in board:
            stamps.append(_CENTRES[frame.lean] + places[board.index(WALKER)])
        return stamps + self._lamps[board[CELLS]] if self._game.period else stamps

    def stamps_on(self, cell: int, code: int, is_one_of_two: bool) -> list[Stamp]:
        """How a floor tile would show this code."""
        stamps = [self._looks[code]] if code else []
        return [each + self._places[cell] for each in stamps + [_CENTRES[0]] * (code == WALKER and is_one_of_two)]

    def clamps(self, board: Board) -> list[Stamp]:
        """A clamp on each side from which a piece's rule cannot be set off, tied to any piece that holds it."""
        stamps = []
        for rule in self._exceptions:
            cell, unless = -1, rule.unless
            while unless and (cell := board.find(rule.piece, cell + 1)) >= 0:
                is_held = self._game.is_held(rule, board, cell, board.index(WALKER))
                for way in DIRECTIONS if is_held else (-unless.value,) * (unless.kind == "heading"):
                    is_tied = unless.kind == "beside" and board[cell + way] == unless.value
                    stamps += [clamp + self._places[cell] for clamp in _CLAMPS[way][: 3 if is_tied else 1]]
        return stamps

    def _in_passing(self, frame: Frame, cell: int) -> Stamp:
        """What is on a cell as a moment of an animation shows it."""
        if (code := frame.board[cell]) == GATE:
            return self._looks[GATE]
        look = self._style.looks[code]
        colour = GREY if cell == frame.stopped else WHITE if frame.won and code > IDLE_WALKER else look.colour
        return stamp_of(look.shape, colour, *OFFSETS[frame.lean if code == WALKER else 0]) + _DIAGONAL

    def _corner(self, cell: int) -> Cell:
        return self._left + PITCH * (cell % STRIDE), self._top + PITCH * (cell // STRIDE)

    @cached_property
    def _backdrop(self) -> Grid:
        theme, terrain = self._style.theme, self._game.terrain
        grid = blank(theme.background)
        (left, top), (right, bottom) = self._corner(self._first), self._corner(self._last)
        fill(grid, left - 4, top - 4, right - left + TILE + 8, bottom - top + TILE + 8, theme.wall)
        for x in left - 4, right + TILE + 3:
            for y in top - 4, bottom + TILE + 3:
                fill(grid, x, y, 1, 1, theme.background)
        for cell in self._floor:
            x, y = self._corner(cell)
            fill(grid, x - 1, y - 1, TILE + 2, TILE + 2, CHARCOAL if theme.floor == BLACK else BLACK)
        for cell in self._floor:
            fill(grid, *self._corner(cell), TILE, TILE, SHADE if cell in terrain.shade else theme.floor)
        for mark in self._goal.marks:
            self._draw_mark(grid, mark)
        if self._goal.kind == "pen":
            self._draw_fence(grid, [cell for cell in self._floor if cell not in self._goal.forbidden])
        elif self._goal.kind == "clear":
            self._draw_fence(grid, sorted(self._goal.forbidden))
            for cell in self._goal.forbidden:
                fill(grid, *self.centre(cell), 1, 1, WHITE)
        for cell in terrain.gates:
            stamp(grid, *self._corner(cell), STUDS, self._style.looks[GATE].colour)
        return grid

    def _draw_mark(self, grid: Grid, mark: Mark) -> None:
        colour = self._style.looks[mark.piece].colour if mark.piece else WHITE
        x, y = self._corner(mark.at)
        left, top = self._corner(self._first)
        if self._goal.kind == "align" and mark.at < STRIDE:
            fill(grid, x, top - 4, TILE, 3, BLACK)
            stamp(grid, x + 1, top - 4, POINTER, colour)
        elif self._goal.kind == "align":
            fill(grid, left - 4, y, 3, TILE, BLACK)
            stamp(grid, left - 4, y + 1, POINTER.T, colour)
        elif self._goal.kind == "dock":  # A strip along each face of the wall that a piece can be beside.
            for cell in mark.cells:
                dx, dy = OFFSETS[cell - mark.at]
                width, height = (2, 5) if dx else (5, 2)
                fill(grid, x + (0, 1, 5)[dx + 1], y + (0, 1, 5)[dy + 1], width, height, colour)
        else:
            stamp(grid, x, y, CORNERS, colour)

    def _draw_fence(self, grid: Grid, inside: list[int]) -> None:
        for cell in inside:
            x, y = self._corner(cell)
            for way in UP, DOWN, LEFT, RIGHT:
                if cell + way not in inside:
                    dx, dy = OFFSETS[way]
                    width, height = (1, TILE + 2) if dx else (TILE + 2, 1)
                    fill(grid, x + (TILE if dx > 0 else -1), y + (TILE if dy > 0 else -1), width, height, WHITE)

    def _lamps_at(self, count: int) -> list[Stamp]:
        """A row of lamps along the top shows the steps that a counting piece has counted."""
        (rule,) = (rule for rule in self._game.rules if rule.period)
        left, lit = (SIDE - 4 * rule.period) // 2, self._style.looks[rule.piece].colour
        lamps = (stamp_of((3, 2), lit if lamp <= count else SLATE, left + 4 * lamp, 1) for lamp in range(rule.period))
        return [stamp_of((4 * rule.period + 1, 4), BLACK, left - 1), *lamps]
