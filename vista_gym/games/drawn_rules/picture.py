"""The look of a game. It is drawn apart from the rules, so no shape or colour tells what a piece does."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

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
    piece_cells,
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

    def centre(self, cell: int) -> Cell:
        x, y = self._corner(cell)
        return x + TILE // 2, y + TILE // 2

    def cell_under(self, x: int, y: int) -> int:
        """The cell at a point of the screen. A point beside the board gives a cell that is a wall."""
        column, row = (x - self._left) // PITCH, (y - self._top) // PITCH
        return cell_at(column, row) if 0 <= column < STRIDE and row >= 0 else 0

    def draw(self, frame: Frame) -> Grid:
        grid, board, looks = self._backdrop.copy(), frame.board, self._style.looks
        for cell in frame.lit:
            x, y = self._corner(cell)
            # A tile of the border may lie partly outside the frame.
            left, top = max(x - 1, 0), max(y - 1, 0)
            visible = OUTLINE[top - y + 1 : len(grid) - y + 1, left - x + 1 : len(grid) - x + 1]
            stamp(grid, left, top, visible, looks[frame.light].colour)
        for cell in self._floor:
            x, y = self._corner(cell)
            if (code := board[cell]) == GATE:
                stamp(grid, x, y, BARS, looks[GATE].colour)
            elif code:
                colour = WHITE if frame.won and code > IDLE_WALKER else looks[code].colour
                colour = GREY if cell == frame.stopped else colour
                dx, dy = OFFSETS[frame.lean if code == WALKER else 0]
                stamp(grid, x + 1 + dx, y + 1 + dy, SHAPES[looks[code].shape], colour)
                if code == WALKER and IDLE_WALKER in board:
                    fill(grid, x + 2 + dx, y + 2 + dy, 3, 3, WHITE)
        self._draw_count(grid, board)
        return grid

    def draw_exceptions(self, grid: Grid, board: Board) -> None:
        """Clamp each piece on the sides from which its rule cannot be set off, and tie it to a piece that holds it."""
        rules, walker = {rule.piece: rule for rule in self._game.rules}, board.index(WALKER)
        for cell in piece_cells(board):
            if (unless := (rule := rules[board[cell]]).unless) is None:
                continue
            (x, y), is_held = self.centre(cell), self._game.is_held(rule, board, cell, walker)
            for way in DIRECTIONS if is_held else (-unless.value,) * (unless.kind == "heading"):
                length = 3 if unless.kind == "beside" and board[cell + way] == unless.value else 1
                dx, dy = OFFSETS[way]
                for reach in range(3, 3 + length):
                    left, top = x + dx * reach - abs(dy), y + dy * reach - abs(dx)
                    fill(grid, left, top, 1 if dx else 3, 1 if dy else 3, SILVER)

    def draw_dead_end(self, grid: Grid) -> None:
        """Stripe the walls, and show the sign for restarting."""
        np.copyto(grid, STRIPES, where=(grid == self._backdrop) & (grid == self._style.theme.wall))
        fill(grid, 0, 0, TILE + 2, TILE + 1, BLACK)
        stamp(grid, 1, 0, RESTART, WHITE)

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

    def _draw_count(self, grid: Grid, board: Board) -> None:
        """A row of lamps along the top shows the steps that a counting piece has counted."""
        for rule in self._game.rules:
            if rule.period:
                left = (SIDE - 4 * rule.period) // 2
                fill(grid, left - 1, 0, 4 * rule.period + 1, 4, BLACK)
                for lamp in range(rule.period):
                    colour = self._style.looks[rule.piece].colour if lamp <= board[CELLS] else SLATE
                    fill(grid, left + 4 * lamp, 1, 3, 2, colour)
