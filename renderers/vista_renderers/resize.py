"""Any picture at another size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import is_cellwise, picture_space
from vista_renderers.composite import Wrapper, require_pictures
from vista_renderers.grid import SIDE, Grid, Picture, Point, as_picture, middle_of, pixel_at
from vista_renderers.members import decoder_of, is_lossless, plain_observation
from vista_renderers.registry import built_in

SIZES = 4, 4096


@built_in("resize")
@dataclass(frozen=True)
class Resize(Wrapper):
    """Scales a picture: down by averaging, and up without smoothing. Only enlarging loses nothing.

    Args:
        size: The longer side in pixels, which keeps the proportions; or `[width, height]`.
    """

    size: int | Sequence[int] = 84

    def __post_init__(self) -> None:
        super().__post_init__()
        require_pictures(self, "renderer")
        sides: list[Any] = list(self.size) if isinstance(self.size, list | tuple) else [self.size] * 2
        if len(sides) != 2 or not all(isinstance(s, int | np.integer) and SIZES[0] <= s <= SIZES[1] for s in sides):
            rule = f"an integer from {SIZES[0]} to {SIZES[1]}, or a width and a height"
            raise ValueError(f"Resize's size must be {rule}, not {self.size!r}.")
        is_pair = isinstance(self.size, list | tuple)
        object.__setattr__(self, "size", tuple(map(int, sides)) if is_pair else int(sides[0]))

    @property
    def cellwise(self) -> bool:
        return is_cellwise(self._inner) and self._old_size == (SIDE, SIDE) and not self._shrinks

    def render_plain(self, grid: Grid) -> Any:
        return self.render(grid) if self._shrinks else self._wrap(plain_observation(self._inner, grid), grid)

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        pixel = pixel_at(x, y, *self._size)
        return pixel and self._inner.pick(grid, *map(middle_of, pixel, self._size, self._old_size))

    def locate(self, grid: Grid, x: int, y: int) -> Point | None:
        if (point := super().locate(grid, x, y)) is None:
            return None
        near = ((point[0] + across, point[1] + down) for across, down in product((0, -1, 1), repeat=2))
        return next((each for each in near if self.pick(grid, *each) == (x, y)), None)

    def place(self, x: int, y: int) -> Point:
        return middle_of(x, self._old_size[0], self._size[0]), middle_of(y, self._old_size[1], self._size[1])

    @property
    def decode(self) -> Callable[[Any], Grid]:
        """`decode(observation)`, if the picture is not shrunk and the wrapped view is lossless."""
        if self._shrinks or not is_lossless(self._inner):
            raise AttributeError("A shrunk picture is not lossless, so it has no decode. Use read.")
        return lambda observation: decoder_of(self._inner)(self._unwrap(observation))

    def _fixed_space(self) -> gym.Space[Any]:
        return picture_space(*self._size)

    def _wrap(self, observation: Picture, grid: Grid) -> Picture:
        if not self._shrinks:
            return _nearest(observation, self._size)
        across, down = self._windows
        rows = observation.take(down, axis=0).sum(axis=0, dtype=np.min_scalar_type(255 * len(down)))
        count = len(across) * len(down)
        sums = rows.swapaxes(0, 1).take(across, axis=0).sum(axis=0, dtype=np.uint32)
        return np.ascontiguousarray(((sums + count // 2) // count).swapaxes(0, 1), np.uint8)

    def _unwrap(self, observation: Picture) -> Picture:
        return _nearest(as_picture(observation, *self._size), self._old_size)

    @cached_property
    def _old_size(self) -> Point:
        height, width, _ = self._inner.space.shape or (0, 0, 0)
        return width, height

    @cached_property
    def _size(self) -> Point:
        if not isinstance(self.size, int):
            return self.size[0], self.size[1]
        width, height = (max(round(side * self.size / max(self._old_size)), 1) for side in self._old_size)
        return width, height

    @cached_property
    def _windows(self) -> list[NDArray[np.intp]]:
        """For x and for y, as (n, new pixel): the n old pixels around the middle of each new one."""
        windows = []
        for new, old in zip(self._size, self._old_size, strict=True):
            count = -(-old // new)
            starts = ((2 * np.arange(new) + 1) * old - (count - 1) * new) // (2 * new)
            windows.append(starts.clip(0, old - count) + np.arange(count)[:, None])
        return windows

    @cached_property
    def _shrinks(self) -> bool:
        return any(new < old for new, old in zip(self._size, self._old_size, strict=True))


def _nearest(picture: Picture, size: Point) -> Picture:
    rows, columns = (middle_of(np.arange(new), new, old) for new, old in zip(size[::-1], picture.shape, strict=False))
    return np.asarray(picture.take(columns, axis=1).take(rows, axis=0))
