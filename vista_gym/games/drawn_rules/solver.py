"""A breadth-first search over the moves that a game's controls allow."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from vista_gym.games.drawn_rules.goals import Goal
from vista_gym.games.drawn_rules.interpreter import Frame, Interpreter
from vista_gym.games.drawn_rules.language import (
    CELLS,
    DIRECTIONS,
    GATE,
    IDLE_WALKER,
    WALKER,
    WALL,
    Board,
    Controls,
)

_SWITCH_WALKERS = bytes.maketrans(bytes((WALKER, IDLE_WALKER)), bytes((IDLE_WALKER, WALKER)))
_WITHOUT_WALKERS = bytes.maketrans(bytes((WALKER, IDLE_WALKER, GATE)), bytes(3))


class Move(NamedTuple):
    """One action: an arrow key's direction, or else the cell that is clicked."""

    direction: int = 0
    click: int = 0


type Successors = Callable[[Board], list[tuple[Move, Board]]]

_KEYS = [(way, Move(way)) for way in DIRECTIONS]
_CLICKS = [Move(click=cell) for cell in range(CELLS)]


def clickable(board: Board) -> dict[int, int]:
    """The cells where a click does something, each with the direction that it walks in, or 0 if it selects."""
    if IDLE_WALKER in board:
        return {board.index(IDLE_WALKER): 0}
    cells = {}
    for way in DIRECTIONS:
        cell = board.index(WALKER)
        while board[cell := cell + way] != WALL:
            cells[cell] = way
    return cells


def play(game: Interpreter, board: Board, move: Move, frames: list[Frame] | None = None) -> Board:
    """The board after a move. A walk to a clicked cell ends early at a step that does not advance the walker by one."""
    if move.direction:
        return game.step(board, move.direction, frames)
    if (way := clickable(board).get(move.click)) is None:
        if frames is not None:
            frames.append(Frame(board, tuple(clickable(board)), WALKER))
        return board
    if not way:
        return board.translate(_SWITCH_WALKERS)
    cell = board.index(WALKER)
    while board[cell] == WALKER and cell != move.click:
        board, cell = game.step(board, way, frames), cell + way
    return board


def wins(game: Interpreter, board: Board, moves: Iterable[Move], goal: Goal) -> bool:
    """Whether the goal is met after any of these moves."""
    return any(goal.is_met(board := play(game, board, move)) for move in moves)


def successors_in(game: Interpreter, controls: Controls) -> Successors:
    """A function from a board to each move that may do something there, with what `play` gives for it."""
    if controls == "click":  # Walks from different boards pass through the same ones, and repeat most of their steps.
        return partial(_after_clicks, lru_cache(8192)(game.step))
    return partial(_after_keys, game.step)


def _after_keys(step: Callable[[Board, int], Board], board: Board) -> list[tuple[Move, Board]]:
    origin = board.index(WALKER)
    results = [(key, step(board, way)) for way, key in _KEYS if board[origin + way] != WALL]
    if (idle := board.find(IDLE_WALKER)) >= 0:
        results.append((_CLICKS[idle], board.translate(_SWITCH_WALKERS)))
    return results


def _after_clicks(step: Callable[[Board, int], Board], board: Board) -> list[tuple[Move, Board]]:
    origin, results = board.index(WALKER), []
    for way in DIRECTIONS:
        result, cell = board, origin
        while result[cell] == WALKER and board[cell := cell + way] != WALL:
            result = step(result, way)
            results.append((_CLICKS[cell], result))
    return results


class Search:
    """The boards nearest to `start`, found by trying at most about `limit` moves, and no deeper than `deepest`."""

    def __init__(self, game: Interpreter, controls: Controls, start: Board, limit: int, deepest: int) -> None:
        self._successors = successors_in(game, controls)
        self._parents: dict[Board, tuple[Board, Move] | None] = {start: None}
        self.tried = 0
        self._expand(start, limit, deepest)
        self.arrangements: dict[bytes, Board] = {}
        """The nearest board with each arrangement of pieces, nearest first. Goals depend on nothing else."""
        for board in self._parents:
            self.arrangements.setdefault(board[:CELLS].translate(_WITHOUT_WALKERS), board)

    def solve(self, goal: Goal) -> tuple[Move, ...] | None:
        """The fewest moves that meet the goal, or `None` if no board that was found meets it."""
        board = next(filter(goal.is_met, self.arrangements.values()), None)
        if board is None:
            return None
        moves = []
        while parent := self._parents[board]:
            board, move = parent
            moves.append(move)
        return tuple(reversed(moves))

    def _expand(self, start: Board, limit: int, deepest: int) -> None:
        parents, layer, successors = self._parents, [start], self._successors
        for _ in range(deepest):
            following = []
            for board in layer:
                results = successors(board)
                for move, result in results:
                    if result not in parents:
                        parents[result] = board, move
                        following.append(result)
                self.tried += len(results)
                if self.tried >= limit:
                    return
            layer = following
