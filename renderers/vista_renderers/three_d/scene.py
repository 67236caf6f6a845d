"""The 3D view that is drawn live, for its looks."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import Renderer, own_member, picture_space, validate_numbers
from vista_renderers.grid import (
    CELLS,
    COLORS,
    PALETTE,
    SIDE,
    Grid,
    Picture,
    Point,
    as_cell,
    as_grid,
    as_picture,
    cell_of,
    pixel_at,
    uniform,
)
from vista_renderers.three_d.camera import BACKDROP, LEVELS, RANGES, Camera, Floats, stage_color
from vista_renderers.three_d.gl import draw_ids, draw_lit

_RISE = 1 + 4 * LEVELS + np.arange(COLORS) / COLORS
HEIGHTS = _RISE / _RISE.max()
"""Each colour's share of the full height: the levels of the `3d` view, spread so that no two colours are level."""


@dataclass(frozen=True)
class Scene3D(Renderer):
    """A lit pyrender scene with a free camera and tall blocks. It needs OpenGL, may hide cells, and has no `decode`.

    The camera's settings are those of `Relief3D`. The tallest blocks are `height` cells high.
    """

    size: int = 512
    tilt: float = 40.0
    yaw: float = 14.0
    distance: float = 130.0
    height: float = 3.0

    def __post_init__(self) -> None:
        validate_numbers(self, int, size=(64, 2048))
        validate_numbers(self, float, tilt=(0, 80), **RANGES)

    @cached_property
    def camera(self) -> Camera:
        return Camera(self.size, self.tilt, self.yaw, self.distance, top=self.height, stretch=False)

    @cached_property
    def space(self) -> gym.Space[Picture]:  # type: ignore[override]
        return picture_space(self.size)

    def render(self, grid: Grid) -> Picture:
        grid = as_grid(grid)
        scene = draw_lit(self.camera, self.height * HEIGHTS[grid], grid).astype(np.uint16)
        behind = self._ground * (255 - scene[..., 3:]) // 255
        return np.asarray(np.minimum(scene[..., :3] + behind, 255), np.uint8)

    def render_plain(self, grid: Grid) -> Picture:
        colors = np.concatenate([PALETTE[as_grid(grid).ravel()], [BACKDROP, BACKDROP]])
        return np.asarray(colors.take(self._ids(grid), axis=0))

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        pixel = pixel_at(x, y, self.size)
        return pixel and cell_of(int(self._ids(grid)[pixel[::-1]]))

    def locate(self, grid: Grid, x: int, y: int) -> Point | None:
        x, y = as_cell(x, y)
        rows, columns = np.divmod(np.flatnonzero(self._ids(grid) == y * SIDE + x), self.size)
        if not len(rows):
            return None
        middle = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin()
        return int(columns[middle]), int(rows[middle])

    def hidden(self, grid: Grid) -> NDArray[np.bool_]:
        """Which cells have no pixel in this frame, as a mask of the grid's shape."""
        return np.asarray(np.bincount(self._ids(grid).ravel(), minlength=CELLS)[:CELLS] == 0).reshape(SIDE, SIDE)

    def read(self, observation: Picture) -> Grid:
        """For each cell, the colour that is best seen where that colour's block would have its top."""
        if own_member(self, "read") is None:
            return super().read(observation)
        pixels, expected = _tops(self)
        seen = as_picture(observation, self.size).reshape(-1, 3)[pixels]
        distances = np.square(seen - expected).sum(axis=-1)
        return np.asarray(distances.argmin(axis=0), np.uint8).reshape(SIDE, SIDE)

    def _ids(self, grid: Grid) -> NDArray[np.uint16]:
        return _id_buffer(self.camera, as_grid(grid).tobytes())

    @cached_property
    def _ground(self) -> Picture:
        return stage_color(self.camera.ground_light())


@lru_cache(maxsize=4)
def _tops(scene: Scene3D) -> tuple[NDArray[np.intp], Floats]:
    """For each colour and cell, the pixel in the middle of that block's top, and that pixel's colour."""
    pixels, colors = [], []
    for color in range(COLORS):
        ids = scene._ids(uniform(color)).ravel()
        counts = np.maximum(np.bincount(ids, minlength=CELLS)[:CELLS], 1)
        rows, columns = (
            np.rint(np.bincount(ids, axis.ravel(), CELLS)[:CELLS] / counts).astype(np.intp)
            for axis in np.indices((scene.size, scene.size))
        )
        pixels.append(rows * scene.size + columns)
        colors.append(scene.render(uniform(color))[rows, columns])
    return np.array(pixels), np.array(colors, float)


@lru_cache(maxsize=8)
def _id_buffer(camera: Camera, cells: bytes) -> NDArray[np.uint16]:
    return draw_ids(camera, camera.top * HEIGHTS[np.frombuffer(cells, np.uint8).reshape(SIDE, SIDE)])[0]
