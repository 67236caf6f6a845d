"""`reader` on the frames of gen-rules: it answers the probe's questions about them, and plays the game."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vista_gym.games.drawing import BLACK, BRIGHT, CHARCOAL, MAROON, WHITE
from vista_gym.games.drawn_rules.interpreter import Frame
from vista_gym.games.drawn_rules.language import CELLS, EMPTY, GATE, IDLE_WALKER, WALKER, Board, floor_cells
from vista_gym.games.drawn_rules.level import Level
from vista_gym.games.drawn_rules.picture import PITCH, Stamp
from vista_gym.games.drawn_rules.solver import Search, successors_in
from vista_gym.games.rules import Action, StableRandom
from vista_gym.suites.probe.item import COUNT, MAX_COUNT, POINT, Answer
from vista_renderers.grid import PALETTE, SIDE, Grid

SHAPE = 5
"""The side of an object."""
OF_OBJECTS = (*BRIGHT, WHITE)
FEWEST_CELLS = 8
"""An object has more cells than this."""
SEARCHED_MOVES = 20_000
RESET: Action = (0, 0, 0)


def answer(kind: str, first: Grid, board: Grid) -> Answer:
    """The best answer that these grids support, though any of their cells may have been misread."""
    if kind == "moved":
        return POINT, *_peak(_windows((first != board) & np.isin(board, OF_OBJECTS)).sum(axis=(2, 3)))
    if kind == "changed":
        changes = _windows((first != board) & (np.isin(board, OF_OBJECTS) | np.isin(first, OF_OBJECTS))).sum(
            axis=(2, 3)
        )
        count = 0
        while changes.max() > FEWEST_CELLS and count < MAX_COUNT:
            (x, y), count = _peak(changes), count + 1
            changes[max(y - SHAPE, 0) : y + SHAPE + 1, max(x - SHAPE, 0) : x + SHAPE + 1] = 0
        return COUNT, count, 0
    sample = _windows(first)[SIDE // 2 - 1, SIDE // 2 - 1]
    colour = max(BRIGHT, key=lambda colour: (sample == colour).sum())
    x, y = _peak((_windows(board == colour) == (sample == colour)).sum(axis=(2, 3)))
    if kind == "free":
        floor = _windows(np.isin(board, (BLACK, CHARCOAL, MAROON))).sum(axis=(2, 3))
        sides = [(x, y - PITCH), (x, y + PITCH), (x - PITCH, y), (x + PITCH, y)]
        x, y = max((side for side in sides if 0 <= min(side) <= max(side) < SIDE), key=lambda side: floor[side[::-1]])
    return POINT, x, y


def choose_action(level: Level, grid: Grid, turn: int) -> Action:
    """The first move of a shortest plan for the board that the grid seems to show. It knows the room and the rules."""
    game, controls, board = level.problem.game, level.rule_set.controls, _read_board(level, grid)
    if plan := Search(game, controls, board, SEARCHED_MOVES, level.budget).solve(level.problem.goal):
        return level.action_of(plan[0])
    # The board is misread or is a dead end. Another frame may be easier to read.
    moves = successors_in(game, controls)(board)
    return level.action_of(StableRandom("reader", turn).choice(moves)[0]) if turn % 3 and moves else RESET


def _read_board(level: Level, grid: Grid) -> Board:
    """On each floor tile, whatever is drawn most like what is seen there."""
    start, game = level.problem.start, level.problem.game
    floor, seen = floor_cells(start), PALETTE[grid].astype(int)
    x, y = np.array([level.picture.centre(cell) for cell in floor]).T
    walkers = [code for code in (WALKER, IDLE_WALKER) if code in start]
    others = [EMPTY, *[GATE] * bool(game.terrain.gates), *(rule.piece for rule in game.rules)]

    def errors(frame: Frame, stamps: list[Stamp]) -> NDArray[np.int64]:
        return np.asarray(np.square(PALETTE[level.picture.draw(frame, stamps)] - seen).sum(axis=2))

    def misfits(code: int) -> NDArray[np.int64]:
        stamps = [each for cell in floor for each in level.picture.stamps_on(cell, code, len(walkers) > 1)]
        return np.asarray(_windows(errors(level.start, stamps))[y, x].sum(axis=(1, 2)))

    table, board = np.array([misfits(code) for code in others]), bytearray(start)
    for cell, best in zip(floor, table.argmin(axis=0), strict=True):
        board[cell] = others[best]
    for walker in walkers:
        places = np.argsort(misfits(walker) - table.min(axis=0), kind="stable")
        board[next(floor[place] for place in places if board[floor[place]] != WALKER)] = walker
    counts = (Frame(bytes(board[:CELLS]) + bytes([count])) for count in range(game.period or 1))
    return min(counts, key=lambda frame: errors(frame, level.picture.stamps(frame)).sum()).board


def _windows[T: np.generic](cells: NDArray[T]) -> NDArray[T]:
    """For each cell, the square of an object's size that has it in the middle."""
    return sliding_window_view(np.pad(cells, SHAPE // 2), (SHAPE, SHAPE))


def _peak(scores: NDArray[np.int64]) -> tuple[int, int]:
    y, x = divmod(int(scores.argmax()), SIDE)
    return x, y
