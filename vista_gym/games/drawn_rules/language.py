"""The rule language, and the board that its rules act on."""

from dataclasses import dataclass
from typing import Literal

type Board = bytes
"""A position: one code for each cell, row by row and with walls all round, and then the count of the walker's steps."""

EMPTY, WALL, GATE, WALKER, IDLE_WALKER, FIRST_PIECE = range(6)
STRIDE, ROWS = 9, 8
CELLS = STRIDE * ROWS
UP, DOWN, LEFT, RIGHT = DIRECTIONS = (-STRIDE, STRIDE, -1, 1)

type Controls = Literal["walk", "select", "click"]
type GoalKind = Literal["match", "cover", "align", "dock", "pen", "clear"]
type Trigger = Literal["touch", "face", "leave", "leave_line", "near", "sight", "step", "count", "link"]
type Motion = Literal["go", "swap", "hop", "orbit", "split", "spread"]
type Effect = Literal["fall", "merge", "transform", "toggle", "signal", "radiate"]
type Turn = Literal["same", "back", "left", "right", "flip_x", "flip_y"]

TURNS: dict[Turn, dict[int, int]] = {
    "same": {UP: UP, DOWN: DOWN, LEFT: LEFT, RIGHT: RIGHT},
    "back": {UP: DOWN, DOWN: UP, LEFT: RIGHT, RIGHT: LEFT},
    "left": {UP: LEFT, DOWN: RIGHT, LEFT: DOWN, RIGHT: UP},
    "right": {UP: RIGHT, DOWN: LEFT, LEFT: UP, RIGHT: DOWN},
    "flip_x": {UP: UP, DOWN: DOWN, LEFT: RIGHT, RIGHT: LEFT},
    "flip_y": {UP: DOWN, DOWN: UP, LEFT: LEFT, RIGHT: RIGHT},
}
FAR = STRIDE
"""A distance that always ends at an obstacle."""


@dataclass(frozen=True, slots=True)
class Condition:
    """An exception to a rule: while it holds, the rule's trigger does nothing."""

    kind: Literal["walker_on_shade", "piece_on_shade", "beside", "heading"]
    value: int = 0
    """The other piece for `beside`, and the walker's direction for `heading`."""


@dataclass(frozen=True, slots=True)
class Rule:
    """On `trigger`, and `unless` a condition holds, the piece makes its `motion`, and then has its `effect`."""

    kind: str
    piece: int
    trigger: Trigger
    motion: Motion = "go"
    turn: Turn = "same"
    """Maps the trigger's direction to the motion's."""
    distance: int = 1
    period: int = 0
    """The number of steps between two firings of `count`."""
    effect: Effect | None = None
    effect_turn: Turn = "same"
    gravity: int = 0
    """The direction of `fall`."""
    target: int = 0
    """The other piece, for `link`, `merge`, `transform` and `signal`."""
    product: int = 0
    """What `merge` and `transform` make."""
    unless: Condition | None = None

    @property
    def minds_shade(self) -> bool:
        return self.unless is not None and self.unless.kind in ("walker_on_shade", "piece_on_shade")

    @property
    def partners(self) -> set[int]:
        """The pieces that a level must also have for this rule to show."""
        return {self.target, self.product if self.effect == "transform" else 0} - {0}


@dataclass(frozen=True, slots=True)
class RuleSet:
    """All that a seed decides apart from the look and the layouts. The rules are in the order of their levels."""

    controls: Controls
    goal: GoalKind
    rules: tuple[Rule, ...]


@dataclass(frozen=True, slots=True)
class Terrain:
    """The parts of a level's floor that rules refer to."""

    shade: frozenset[int] = frozenset()
    gates: tuple[int, ...] = ()


def cell_at(column: int, row: int) -> int:
    return row * STRIDE + column


def floor_cells(board: Board) -> list[int]:
    return [cell for cell in range(CELLS) if board[cell] != WALL]


def piece_cells(board: Board) -> list[int]:
    return [cell for cell, code in enumerate(board) if code >= FIRST_PIECE]
