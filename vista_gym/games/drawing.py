"""Drawing on the 64 by 64 grid, in the sixteen colours of ARC-AGI-3."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Grid = NDArray[np.int8]
type Mask = NDArray[np.bool_]
type Cell = tuple[int, int]

SIDE = 64
WHITE, SILVER, GREY, SLATE, CHARCOAL, BLACK = range(6)
MAGENTA, PINK, RED, BLUE, SKY, YELLOW, ORANGE, MAROON, GREEN, PURPLE = range(6, 16)
BRIGHT = (MAGENTA, RED, BLUE, SKY, YELLOW, ORANGE, GREEN, PURPLE)
"""The colours that are easy to tell from each other, and from every grey."""


class Greys(NamedTuple):
    """The neutral colours of a game."""

    background: int
    wall: int
    floor: int
    """Always dark, so that white and every bright colour stand out on it."""


GREYS = (
    Greys(BLACK, GREY, CHARCOAL),
    Greys(CHARCOAL, GREY, BLACK),
    Greys(SLATE, SILVER, BLACK),
    Greys(GREY, SLATE, BLACK),
    Greys(SILVER, GREY, CHARCOAL),
)


def shape(rows: str) -> Mask:
    """A mask from rows of `#` and `.`, with spaces between the rows."""
    return np.array([[mark == "#" for mark in row] for row in rows.split()])


def blank(colour: int) -> Grid:
    return np.full((SIDE, SIDE), colour, np.int8)


def fill(grid: Grid, x: int, y: int, width: int, height: int, colour: int) -> None:
    grid[y : y + height, x : x + width] = colour


def panel(grid: Grid, x: int, y: int, width: int, height: int, colour: int, edge: int, thickness: int = 1) -> None:
    """A rectangle, with an edge around the outside."""
    fill(grid, x - thickness, y - thickness, width + 2 * thickness, height + 2 * thickness, edge)
    fill(grid, x, y, width, height, colour)


def stamp(grid: Grid, x: int, y: int, mask: Mask, colour: int) -> None:
    grid[y : y + mask.shape[0], x : x + mask.shape[1]][mask] = colour


@cache
def bars(budget: int) -> Grid:
    """For each number of actions that may be left, the grid's bottom row, which shows their share of the budget."""
    lengths = SIDE * np.arange(budget + 1)[:, None] // budget
    return np.where(np.arange(SIDE) < lengths, PINK, MAROON).astype(np.int8)


PUCK = shape("...... .####. .####. .####. .####. ......")
SOCKET = shape("###### #....# #....# #....# #....# ######")
