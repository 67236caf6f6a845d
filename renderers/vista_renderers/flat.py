"""The grid itself, and the grid as a flat picture."""

from dataclasses import dataclass
from functools import cached_property

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import Renderer, own_member, picture_space, validate_flag, validate_numbers
from vista_renderers.grid import (
    COLORS,
    PALETTE,
    SIDE,
    Grid,
    Picture,
    Point,
    as_cell,
    as_grid,
    as_picture,
    pixel_at,
    read_colors,
    uniform,
)
from vista_renderers.png import palette_png
from vista_renderers.reading import nearest_template

_TONE_COLORS = np.concatenate([PALETTE, 3 * PALETTE.astype(int) // 4]).astype(np.uint8)
"""Each colour, and then each colour under a grid line."""


class CellCoordinates(Renderer):
    """A view in which each cell is a square of `_cell_size` points. By default, its coordinates are the cells."""

    _cell_size = 1

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        pixel = pixel_at(x, y, SIDE * self._cell_size)
        return pixel and (pixel[0] // self._cell_size, pixel[1] // self._cell_size)

    def locate(self, grid: Grid, x: int, y: int) -> Point:
        x, y = as_cell(x, y)
        return x * self._cell_size + self._cell_size // 2, y * self._cell_size + self._cell_size // 2


@dataclass(frozen=True)
class RawGrid(CellCoordinates):
    """The grid as it is: 64 by 64 uint8, with values from 0 to 15."""

    cellwise = True

    @cached_property
    def space(self) -> gym.Space[Grid]:  # type: ignore[override]
        return gym.spaces.Box(0, COLORS - 1, (SIDE, SIDE), np.uint8)

    def render(self, grid: Grid) -> Grid:
        return as_grid(grid).copy()

    def decode(self, observation: Grid) -> Grid:
        """The grid that gave this observation."""
        return self.render(observation)


@dataclass(frozen=True)
class Image2D(CellCoordinates):
    """The picture of the VISTA paper: a square of `scale` pixels for each cell.

    A grid line is a cell's top row and left column, at three quarters of its brightness. Scale 1 has no room for one.

    >>> Image2D().pick(np.zeros((64, 64), np.uint8), 100, 260)
    (12, 32)
    """

    scale: int = 8
    gridlines: bool = True

    cellwise = True

    def __post_init__(self) -> None:
        validate_numbers(self, int, scale=(1, 32))
        validate_flag(self, "gridlines")

    @cached_property
    def space(self) -> gym.Space[Picture]:  # type: ignore[override]
        return picture_space(SIDE * self.scale)

    def render(self, grid: Grid) -> Picture:
        return self._draw(grid, self._lined)

    def render_png(self, grid: Grid) -> bytes:
        """The picture as a PNG, in half the time of `to_png(render(grid))`."""
        return palette_png(self._draw(grid, self._tones), _TONE_COLORS)

    def render_plain(self, grid: Grid) -> Picture:
        return self._draw(grid, self._plain)

    def decode(self, observation: Picture) -> Grid:
        """The grid that gave this picture."""
        centres = slice(self.scale // 2, None, self.scale)
        return read_colors(as_picture(observation, SIDE * self.scale)[centres, centres])

    def read(self, observation: Picture) -> Grid:
        if own_member(self, "read") is None:
            return super().read(observation)
        cells = as_picture(observation, SIDE * self.scale).reshape(SIDE, self.scale, SIDE, self.scale * 3)
        samples = cells.swapaxes(1, 2).reshape(1, SIDE * SIDE, -1)
        return nearest_template(samples, self._tiles[None]).reshape(SIDE, SIDE)

    @cached_property
    def _cell_size(self) -> int:  # type: ignore[override]
        return self.scale

    @cached_property
    def _tiles(self) -> NDArray[np.uint8]:
        """For each colour, all the values of one cell's pixels."""
        return np.array([self.render(uniform(color))[: self.scale, : self.scale].ravel() for color in range(COLORS)])

    def _draw(self, grid: Grid, strips: NDArray[np.uint8]) -> Picture:
        # A row of cells has only two kinds of pixel row, its top one and the rest: build those, then copy them.
        pairs: NDArray[np.uint16] = np.ascontiguousarray(as_grid(grid)).view("<u2")
        rows = strips.take((pairs | pairs >> 4) & 0xFF, axis=1).reshape(2 * SIDE, -1, *strips.shape[3:])
        return rows.take(self._row_order, axis=0)

    @cached_property
    def _tones(self) -> NDArray[np.uint8]:
        """Two cells' top row of pixels and any other row, in `_TONE_COLORS`: (2, 16 * right + left colour, pixel)."""
        tones = np.tile(np.arange(COLORS, dtype=np.uint8)[:, None], (2, 1, self.scale))
        if self.gridlines and self.scale > 1:
            tones[0] += COLORS
            tones[1, :, 0] += COLORS
        return np.concatenate([np.tile(tones, (1, COLORS, 1)), tones.repeat(COLORS, axis=1)], axis=2)

    @cached_property
    def _plain(self) -> NDArray[np.uint8]:
        return PALETTE[self._tones % COLORS]

    @cached_property
    def _lined(self) -> NDArray[np.uint8]:
        return _TONE_COLORS[self._tones]

    @cached_property
    def _row_order(self) -> NDArray[np.intp]:
        cell_row, offset = np.divmod(np.arange(SIDE * self.scale), self.scale)
        return np.where(offset == 0, cell_row, SIDE + cell_row)
