"""The 3D view that hides nothing."""

import zipfile
import zlib
from abc import abstractmethod
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import gymnasium as gym

from vista_renderers.base import Renderer, picture_space, validate_numbers
from vista_renderers.grid import Grid, Picture, Point, as_cell, as_grid, as_picture, pixel_at, read_colors
from vista_renderers.png import palette_png
from vista_renderers.three_d.camera import FLOOR, HALF, RANGES, SHIPPED_CAMERA, Camera
from vista_renderers.three_d.tables import PLAIN, SHADED, SHIPPED, ReliefCanvas, Tables, file_name


class TableView(Renderer):
    """A 3D view that is drawn from `Tables`.

    It redraws only what changed, so it is quickest when each env has its own, as it does with a name or a spec.
    """

    @cached_property
    @abstractmethod
    def tables(self) -> Tables: ...

    @property
    def _size(self) -> Point:
        height, width = self.tables.patches.shape
        return width, height

    @cached_property
    def space(self) -> gym.Space[Picture]:  # type: ignore[override]
        return picture_space(*self._size)

    def render(self, grid: Grid) -> Picture:
        grid = as_grid(grid)
        # The canvas is taken out while it is in use, so no other thread gets it, and an interrupt discards it.
        try:
            canvas = self._idle_canvas.pop()
        except IndexError:
            canvas = ReliefCanvas(self.tables, grid)
        picture = canvas.draw(grid)
        self._idle_canvas.append(canvas)
        return picture

    def render_png(self, grid: Grid) -> bytes:
        """The picture as a PNG, in half the time of `to_png(render(grid))`."""
        return palette_png(self.tables.tones_of_frame(as_grid(grid)), SHADED)

    def render_plain(self, grid: Grid) -> Picture:
        return self.tables.draw(as_grid(grid), PLAIN)

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        grid, pixel = as_grid(grid), pixel_at(x, y, *self._size)
        return pixel and self.tables.cell_at(grid, *pixel)

    def locate(self, grid: Grid, x: int, y: int) -> Point:
        x, y = as_cell(x, y)
        row, column = divmod(int(self.tables.anchors[y, x]), self._size[0])
        return column, row

    def decode(self, observation: Picture) -> Grid:
        """The grid that gave this picture."""
        return read_colors(as_picture(observation, *self._size).reshape(-1, 3)[self.tables.anchors])

    @cached_property
    def _idle_canvas(self) -> deque[ReliefCanvas]:
        return deque(maxlen=1)


@dataclass(frozen=True)
class Relief3D(TableView):
    """Each cell as a block in perspective, at one of three heights by colour, with every cell visible in every grid.

    The camera is `distance` cells from the board's centre, `tilt` degrees off the vertical and `yaw` degrees
    anticlockwise from the bottom edge. The tallest blocks stand `height` cells above the lowest. The default camera
    needs no OpenGL at 512 or 1024 px; any other is drawn with it once, and cached.
    """

    size: int = 512
    tilt: float = SHIPPED_CAMERA.tilt
    yaw: float = SHIPPED_CAMERA.yaw
    distance: float = SHIPPED_CAMERA.distance
    height: float = round(SHIPPED_CAMERA.top - FLOOR, 9)

    def __post_init__(self) -> None:
        validate_numbers(self, int, size=(256, 2048))
        validate_numbers(self, float, tilt=(0, 75), **RANGES)
        # The shallowest ray goes to the far edge. While it drops by `height` it must advance less than one cell.
        x, y, z = self.camera.position
        slope = (HALF + max(abs(x), abs(y))) / (z - self.camera.top)
        if self.height * slope >= 1:
            limit = (z - FLOOR) / (HALF + max(abs(x), abs(y)) + 1)
            raise ValueError(
                f"This camera could hide a cell: a block covers up to {self.height * slope:.2f} cells behind it, and "
                "the bound is height * (32 + distance * sin(tilt)) / (distance * cos(tilt)) < 1. Lower the tilt, keep "
                f"height under {limit:.2f} (about {0.6 * limit:.2f} is best), or use '3d-lit', which may hide cells."
            )

    @cached_property
    def camera(self) -> Camera:
        return Camera(self.size, self.tilt, self.yaw, self.distance, top=round(FLOOR + self.height, 9), stretch=True)

    @cached_property
    def tables(self) -> Tables:
        return tables_for(self.camera)

    @property
    def _size(self) -> Point:
        return self.size, self.size


@lru_cache(maxsize=8)
def tables_for(camera: Camera) -> Tables:
    """The shipped tables, else the cached ones, else new ones drawn with GL."""
    name = file_name(camera)
    if (SHIPPED / name).exists():
        return Tables.read(SHIPPED / name)

    from platformdirs import user_cache_path

    from vista_renderers.three_d.bake import bake

    cached = user_cache_path("vista-gym") / "relief" / name
    with suppress(OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error):  # absent or damaged: draw it again
        return Tables.read(cached)
    tables = bake(camera)
    with suppress(OSError):  # a read-only home costs only the time to draw again
        tables.write(cached)
    return tables
