"""The kinds of goal: when a board meets one, and how to make one that a given board meets."""

from dataclasses import dataclass
from typing import NamedTuple

from vista_gym.games.drawn_rules.language import (
    CELLS,
    DIRECTIONS,
    FIRST_PIECE,
    STRIDE,
    WALL,
    Board,
    GoalKind,
    cell_at,
    floor_cells,
    piece_cells,
)

MOST_MARKS = 5
LARGEST_PEN = 9


class Mark(NamedTuple):
    """A demand for a piece on one of `cells`. It is drawn at the cell `at`."""

    at: int
    cells: tuple[int, ...]
    piece: int = 0
    """0 stands for any piece. A walker is not a piece."""


@dataclass(frozen=True, slots=True)
class Goal:
    """A level is won when every mark has its piece, and no piece is on a forbidden cell."""

    kind: GoalKind
    marks: tuple[Mark, ...] = ()
    forbidden: frozenset[int] = frozenset()

    def is_met(self, board: Board) -> bool:
        for _, cells, piece in self.marks:
            for cell in cells:
                if board[cell] == piece if piece else board[cell] >= FIRST_PIECE:
                    break
            else:
                return False
        for cell in self.forbidden:  # noqa: SIM110 (`all` is three times slower, and this is the solver's inner loop.)
            if board[cell] >= FIRST_PIECE:
                return False
        return True


def goal_met_by(kind: GoalKind, board: Board, start: Board) -> Goal | None:
    """A goal that `board` meets, for a level that begins at `start`. `None` if this board gives no good one."""
    pieces = piece_cells(board)
    if len(pieces) > MOST_MARKS:
        return None
    match kind:
        case "match":
            return Goal(kind, tuple(Mark(cell, (cell,), board[cell]) for cell in pieces))
        case "cover":
            return Goal(kind, tuple(Mark(cell, (cell,)) for cell in pieces))
        case "align" | "dock":
            options = _pointers if kind == "align" else _posts
            return _with_own_places(kind, [options(board, cell) for cell in pieces], start)
        case "pen":
            return _pen(board, pieces)
        case "clear":
            sources = piece_cells(start)
            reach = 1 if len(sources) == 1 else 2
            near = [cell for cell in floor_cells(board) if any(_apart(cell, source) <= reach for source in sources)]
            return Goal(kind, forbidden=frozenset(near) - frozenset(pieces))


def _with_own_places(kind: GoalKind, choices: list[list[Mark]], start: Board) -> Goal | None:
    """Of each piece's marks whose place is still free, take the one that is furthest from where such a piece starts."""

    def distance(mark: Mark) -> int:
        source = start.find(mark.piece)
        return min(_apart(cell, source) for cell in mark.cells)

    marks: dict[int, Mark] = {}
    for options in choices:
        if (mark := max((mark for mark in options if mark.at not in marks), key=distance, default=None)) is None:
            return None
        marks[mark.at] = mark
    return Goal(kind, tuple(marks.values()))


def _pointers(board: Board, cell: int) -> list[Mark]:
    """Marks in the margin for a piece's row and its column."""
    row, column = divmod(cell, STRIDE)
    return [
        Mark(cell_at(0, row), tuple(range(cell_at(1, row), cell_at(STRIDE - 1, row))), board[cell]),
        Mark(cell_at(column, 0), tuple(range(cell_at(column, 1), CELLS, STRIDE)), board[cell]),
    ]


def _posts(board: Board, cell: int) -> list[Mark]:
    """Marks on the walls beside a piece."""
    walls = [cell + way for way in DIRECTIONS if board[cell + way] == WALL]
    return [
        Mark(wall, tuple(side for way in DIRECTIONS if _is_floor(board, side := wall + way)), board[cell])
        for wall in walls
    ]


def _pen(board: Board, pieces: list[int]) -> Goal | None:
    rows = range(pieces[0] // STRIDE, pieces[-1] // STRIDE + 1)
    columns = range(min(cell % STRIDE for cell in pieces), max(cell % STRIDE for cell in pieces) + 1)
    if len(rows) * len(columns) > min(LARGEST_PEN, 3 * len(pieces)):
        return None
    outside = [cell for cell in floor_cells(board) if cell // STRIDE not in rows or cell % STRIDE not in columns]
    return Goal("pen", forbidden=frozenset(outside))


def _is_floor(board: Board, cell: int) -> bool:
    return 0 <= cell < CELLS and board[cell] != WALL


def _apart(one: int, other: int) -> int:
    return abs(one // STRIDE - other // STRIDE) + abs(one % STRIDE - other % STRIDE)
