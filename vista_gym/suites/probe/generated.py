"""The five kinds of question on generated boards, which are square tiles of two colours on a third.

No question names a colour or a direction, since views change both.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vista_gym.suites.probe.item import Item, Random, Square, sample_frame
from vista_renderers.grid import COLORS, PALETTE, SIDE, Grid

type Pattern = NDArray[np.bool_]

BRIGHTNESS = PALETTE.astype(int) @ (299, 587, 114) // 1000
MIN_CONTRAST = 50
"""In brightness, between any two colours of a board, so that the difficulty and not the draw of colours decides."""
DOTS = "A dot is a single cell of a tile's rarer colour."


class Level(NamedTuple):
    """What a difficulty sets. Every board has 16 tiles or more, and every count 12 values or more, to foil guesses."""

    tiles: int
    side: int
    pitch: int
    """Each tile lies somewhere in a slot of this side."""
    differing: int
    """The cells in which patterns that must be told apart differ."""
    dots: int
    other_dots: tuple[int, ...]
    counts: range
    families: int
    """The patterns that repeat around an odd one out."""
    moves: bool
    """Whether tiles shift between the two frames of a change."""


LEVELS = {
    1: Level(16, 7, 12, 12, 1, (4, 5, 6), range(1, 13), 1, moves=False),
    2: Level(24, 6, 10, 5, 2, (1, 4, 5), range(3, 19), 1, moves=False),
    3: Level(40, 5, 8, 2, 3, (2, 4, 5), range(8, 28), 3, moves=False),
    4: Level(72, 5, 7, 1, 5, (4, 6), range(15, 45), 6, moves=True),
    5: Level(100, 4, 6, 1, 4, (3, 5), range(25, 61), 16, moves=True),
}


class Board:
    """Three colours, and a place for each tile. The places are in random order, so the first serves as the answer."""

    def __init__(self, random: Random, difficulty: int) -> None:
        self._random, self.level = random, LEVELS[difficulty]
        self.colors = _draw_colors(random)
        across = (SIDE - 1) // self.level.pitch
        slots = np.column_stack(np.divmod(random.permutation(across**2)[: self.level.tiles], across))
        self._slots = (SIDE + 1 - across * self.level.pitch) // 2 + slots * self.level.pitch
        self.shift()

    def shift(self) -> None:
        """Put each tile anywhere in its slot that leaves a gap to the next slot."""
        corners = self._slots + self._random.randint(self.level.pitch - self.level.side, size=self._slots.shape)
        self.places = [Square(x, y, self.level.side) for x, y in corners.tolist()]

    def paint(self, pattern: Pattern) -> Grid:
        return self.colors[1:].take(pattern)

    def draw(self, patterns: Sequence[Pattern]) -> Grid:
        grid = np.full((SIDE, SIDE), self.colors[0], np.uint8)
        for place, pattern in zip(self.places, patterns, strict=True):
            grid[place.cells] = self.paint(pattern)
        return grid


def point(random: Random, difficulty: int) -> Item:
    board = Board(random, difficulty)
    text = f"Point at the only tile that has exactly {_dots_in_words(board.level)}. {DOTS}"
    return Item(text, (board.draw(_dotted_tiles(random, board.level, 1)),), board.places[0])


def count(random: Random, difficulty: int) -> Item:
    board = Board(random, difficulty)
    number = int(random.choice(board.level.counts))
    text = f"How many tiles have exactly {_dots_in_words(board.level)}? {DOTS}"
    return Item(text, (board.draw(_dotted_tiles(random, board.level, number)),), number)


def odd(random: Random, difficulty: int) -> Item:
    board = Board(random, difficulty)
    level = board.level
    base, families = _pattern(random, level.side), dict[bytes, Pattern]()
    while len(families) < level.families:
        family = _flip(random, base, 2 * level.differing)
        families[family.tobytes()] = family
    repeated = list(families.values())
    while (single := _flip(random, repeated[0], level.differing)).tobytes() in families:
        pass
    patterns = [single, *(repeated[i % len(repeated)] for i in range(level.tiles - 1))]
    text = "Every tile but one has an exact copy on the board, not turned or mirrored. Point at the one that has none."
    return Item(text, (board.draw(patterns),), board.places[0])


def change(random: Random, difficulty: int) -> Item:
    board = Board(random, difficulty)
    patterns = [_pattern(random, board.level.side) for _ in board.places]
    before = board.draw(patterns)
    patterns[0] = _flip(random, patterns[0], board.level.differing)
    text = "One tile has another pattern in frame 1 than in frame 0. Point at it in frame 1."
    if board.level.moves:
        board.shift()
        text += " Any tile may also have moved by a cell, which does not count."
    return Item(text, (before, board.draw(patterns)), board.places[0])


def copy(random: Random, difficulty: int) -> Item:
    board = Board(random, difficulty)
    sample = _pattern(random, board.level.side)
    others = [_flip(random, sample, board.level.differing + random.randint(2)) for _ in board.places[1:]]
    frames = sample_frame(board.paint(sample), board.colors[0]), board.draw([sample, *others])
    text = "Frame 0 shows a sample tile. Point at its only exact copy in frame 1, not turned or mirrored."
    return Item(text, frames, board.places[0])


KINDS: dict[str, Callable[[Random, int], Item]] = {kind.__name__: kind for kind in (point, count, odd, change, copy)}


def chance(kind: str, difficulty: int) -> float:
    """The per cent that guessing a tile, or one of the possible counts, gets right."""
    return 100 / (len(LEVELS[difficulty].counts) if kind == "count" else LEVELS[difficulty].tiles)


def _draw_colors(random: Random) -> Grid:
    """The background, the tiles' colour and their marks' colour."""
    while True:
        colors = random.permutation(COLORS)[:3].astype(np.uint8)
        if np.diff(np.sort(BRIGHTNESS[colors])).min() >= MIN_CONTRAST:
            return colors


def _pattern(random: Random, side: int) -> Pattern:
    """A tile with half of its cells marked."""
    return random.permutation(side**2).reshape(side, side) < side**2 // 2


def _flip(random: Random, pattern: Pattern, cells: int) -> Pattern:
    return pattern ^ (random.permutation(pattern.size).reshape(pattern.shape) < cells)


def _dotted_tiles(random: Random, level: Level, matching: int) -> list[Pattern]:
    """First the tiles with the number of dots that is asked for, then the others."""
    numbers = [level.dots] * matching + random.choice(level.other_dots, level.tiles - matching).tolist()
    return [_dotted(random, level.side, number) for number in numbers]


def _dotted(random: Random, side: int, number: int) -> Pattern:
    """A tile with this many dots, of which no two share an edge."""
    while True:
        dots: set[tuple[int, int]] = set()
        for cell in random.permutation(side**2).tolist():
            y, x = divmod(cell, side)
            if dots.isdisjoint(((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1))):
                dots.add((y, x))
            if len(dots) == number:
                pattern = np.zeros((side, side), bool)
                pattern[tuple(zip(*dots, strict=True))] = True
                return pattern


def _dots_in_words(level: Level) -> str:
    return f"{level.dots} dot{'s' * (level.dots != 1)}"
