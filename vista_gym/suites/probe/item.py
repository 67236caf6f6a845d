"""One question of the probe, with its frames and its key, and the forms that an answer takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vista_renderers.grid import SIDE, Grid

type Random = np.random.RandomState
"""NumPy keeps this generator's draws the same in every version, so a seed's questions never change."""
type Answer = tuple[int, int, int]
"""`(POINT, x, y)` for a cell, `(COUNT, n, 0)` for a number, or `(NO_ANSWER, 0, 0)`."""

NO_ANSWER, POINT, COUNT = range(3)
MAX_COUNT = SIDE - 1
DIFFICULTIES = (1, 2, 3, 4, 5)
NEAR_CELLS = 3
"""How far outside the key a near miss may be. The middle of another tile is almost never that near."""


class Square(NamedTuple):
    """A square of cells, by its first column and row."""

    x: int
    y: int
    side: int

    @property
    def cells(self) -> tuple[slice, slice]:
        """Its index in a grid."""
        return slice(self.y, self.y + self.side), slice(self.x, self.x + self.side)

    @property
    def middle(self) -> tuple[int, int]:
        return self.x + self.side // 2, self.y + self.side // 2


@dataclass(frozen=True)
class Item:
    """A question about one or two grids. `key` is a count, or the square of the last grid whose cells are right."""

    text: str
    frames: tuple[Grid, ...]
    key: int | Square

    @property
    def form(self) -> int:
        """`POINT` or `COUNT`."""
        return POINT if isinstance(self.key, Square) else COUNT

    def verdict(self, answer: Answer) -> str:
        """`right`, `wrong`, or `unreadable` for an answer that is not of this question's form."""
        form, x, y = answer
        if form != self.form:
            return "unreadable"
        if isinstance(key := self.key, Square):
            return "right" if 0 <= x - key.x < key.side and 0 <= y - key.y < key.side else "wrong"
        return "right" if x == key else "wrong"

    def is_near_miss(self, answer: Answer) -> bool:
        """Whether this is a wrong point within `NEAR_CELLS` of the key."""
        if not isinstance(key := self.key, Square) or self.verdict(answer) != "wrong":
            return False
        return all(-NEAR_CELLS <= offset < key.side + NEAR_CELLS for offset in (answer[1] - key.x, answer[2] - key.y))


def sample_frame(sample: Grid, background: int) -> Grid:
    """A grid with nothing but this sample, in its middle."""
    grid, start = np.full((SIDE, SIDE), background, np.uint8), (SIDE - len(sample)) // 2
    grid[Square(start, start, len(sample)).cells] = sample
    return grid
