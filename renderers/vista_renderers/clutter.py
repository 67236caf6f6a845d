"""A picture as one part of a busy screen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from vista_renderers.backdrop import draw_backdrop
from vista_renderers.base import SEEDS, picture_space, validate_numbers
from vista_renderers.composite import Wrapper, require_pictures, views_of
from vista_renderers.grid import SIDE, Grid, Picture, Point, seeded
from vista_renderers.registry import built_in

MAX_MARGIN = 48
"""The cells that a strength of 1 adds to the board's 64."""
MAX_SIZE = 4096


@built_in("clutter")
@dataclass(frozen=True)
class Clutter(Wrapper):
    """Sets a picture off centre on a backdrop of scenery, panels and decoy pieces, which the seed draws.

    The board becomes a smaller part of a larger picture and keeps every pixel, so nothing is lost whatever it wraps.
    At a `strength` of 1 the picture is 1.75 times as wide, and at its busiest.
    """

    seed: int = 0
    strength: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_pictures(self, "renderer")
        validate_numbers(self, int, seed=SEEDS)
        validate_numbers(self, float, strength=(0, 1))
        largest = max(max(view.space.shape or ()) for view in views_of(self._inner))
        if (size := largest * (SIDE + self._margin) // SIDE) > MAX_SIZE:
            raise ValueError(
                f"Clutter's picture may be {MAX_SIZE} pixels wide at most, not {size}. Wrap a smaller one."
            )

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        rows, columns = self._board
        on_board = columns.start <= x < columns.stop and rows.start <= y < rows.stop
        return self._inner.pick(grid, x - columns.start, y - rows.start) if on_board else None

    def place(self, x: int, y: int) -> Point:
        rows, columns = self._board
        return x + columns.start, y + rows.start

    def backdrop(self) -> tuple[Picture, Point]:
        """The picture before the board is set on it, and the pixel of the board's top left corner."""
        picture = draw_backdrop(self._shape, SIDE + self._margin, self._corner, self.seed, self.strength)
        rows, columns = self._board
        return picture.copy(), (columns.start, rows.start)

    def _fixed_space(self) -> gym.Space[Any]:
        height, width, _ = self._shape
        return picture_space(width, height)

    def _wrap(self, observation: Picture, grid: Grid) -> Picture:
        picture, _ = self.backdrop()
        picture[self._board] = observation
        return picture

    def _unwrap(self, observation: Picture) -> Picture:
        if np.shape(observation) != self._shape:
            raise ValueError(f"This renderer's pictures have the shape {self._shape}, not {np.shape(observation)}.")
        return observation[self._board]

    @property
    def _margin(self) -> int:
        return round(MAX_MARGIN * self.strength)

    @cached_property
    def _corner(self) -> Point:
        """The board's top left, in cells of the backdrop. It is near a corner, but covers the picture's middle."""
        random = seeded("clutter", self.seed)
        x, y = (round(self._margin * abs(random.randint(2) - random.uniform(0.12, 0.3))) for _ in "xy")
        return x, y

    @cached_property
    def _board(self) -> tuple[slice, slice]:
        """The rows and columns of pixels that the wrapped picture takes."""
        height, width, _ = views_of(self._inner)[0].space.shape or (0, 0, 0)
        left, top = self._corner[0] * width // SIDE, self._corner[1] * height // SIDE
        return slice(top, top + height), slice(left, left + width)

    @cached_property
    def _shape(self) -> tuple[int, int, int]:
        height, width = ((span.stop - span.start) * (SIDE + self._margin) // SIDE for span in self._board)
        return height, width, 3
