"""The contract of a renderer."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from numbers import Integral, Real
from typing import Any

import gymnasium as gym
import numpy as np

from vista_renderers.grid import COLORS, SIDE, Grid, Point
from vista_renderers.png import to_png
from vista_renderers.reading import read_observation

SEEDS = (0, 2**64 - 1)


def own_member(renderer: object, name: str) -> Any:
    """A renderer's member, or `None` if it has none or inherits it from above the class that defines its `render`.

    A subclass that overrides `render` shows something else than its parent. The parent's `decode` and `render_plain`
    describe the parent's view, and would see through the subclass's.
    """
    for holder in (renderer, *type(renderer).__mro__):
        members = getattr(holder, "__dict__", {})
        if name in members:
            return getattr(renderer, name, None)
        if "render" in members:
            return None
    return getattr(renderer, name, None)


def is_cellwise(renderer: object) -> bool:
    """Whether a view declares that its picture is the grid stretched evenly, with no pixel affected by another cell."""
    return bool(own_member(renderer, "cellwise"))


class _CanDecode:
    """The default of `lossless`. Unlike a property, it lets a subclass or an instance set a value of its own."""

    def __get__(self, renderer: object, owner: type | None = None) -> bool:
        return own_member(renderer, "decode") is not None


class Renderer(ABC):
    """A pure function from a grid to an observation, with methods that map clicks back to cells.

    Any picklable object with `space`, `render`, `pick` and `locate` will do; this base class adds `lossless`,
    `read`, `render_plain` and `to_png`. A renderer that loses nothing also has `decode(observation)`, which returns
    the grid.

    An observation's coordinates are a picture's pixels, or the columns and rows of the cells in a text or a grid. x
    counts from the left and y from the top.
    """

    space: gym.Space[Any]
    """The space of everything that `render` returns."""

    lossless = _CanDecode()
    """Whether every grid can be recovered from its observation. By default, whether the renderer has `decode`."""

    @abstractmethod
    def render(self, grid: Grid) -> Any:
        """A new observation, which the caller may keep and change.

        Anything but 64 by 64 integers from 0 to 15 is a `ValueError`.
        """

    @abstractmethod
    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        """The cell `(x, y)` seen at this point of the observation; `None` off the board or outside the observation."""

    @abstractmethod
    def locate(self, grid: Grid, x: int, y: int) -> Point | None:
        """A point of the observation at which this cell is seen; `None` only if the view hides the cell."""

    def render_plain(self, grid: Grid) -> Any:
        """The observation without lines or shading, so that a sample anywhere on a cell gives the cell's colour."""
        return self.render(grid)

    def read(self, observation: Any) -> Grid:
        """The grid that an observation, damaged or not, most looks like. On a lossless view it equals `decode`."""
        return read_observation(self, observation)

    def to_png(self, observation: Any) -> bytes:
        """The observation as a lossless PNG file."""
        return to_png(observation)

    def _repr_mimebundle_(self, **options: object) -> dict[str, Any]:
        """In a notebook: a sample board with the 16 colours, as this view shows it."""
        grid = np.full((SIDE, SIDE), 5, np.uint8)
        for color in range(COLORS):
            top, left = 4 + color // 4 * 15, 4 + color % 4 * 15
            grid[top : top + 11, left : left + 11] = color
        seen = self.render(grid)
        seen = seen.get("picture", seen) if isinstance(seen, dict) else seen
        if np.ndim(seen) == 3:
            return {"text/plain": repr(self), "image/png": to_png(seen)}
        return {"text/plain": f"{self!r}\n{seen}"}

    def __getstate__(self) -> dict[str, Any]:
        # A picture's space alone is megabytes, and every worker can work it out again.
        cls = type(self)
        return {key: value for key, value in vars(self).items() if type(getattr(cls, key, None)) is not cached_property}


def picture_space(width: int, height: int | None = None) -> gym.Space[Any]:
    """The space of RGB pictures, by default square. Each has its own generator, but they share their large bounds."""
    return copy.copy(_picture_box(width, height or width))


@lru_cache(maxsize=8)
def _picture_box(width: int, height: int) -> gym.spaces.Box:
    box = gym.spaces.Box(0, 255, (height, width, 3), np.uint8)
    for bounds in (box.low, box.high, box.bounded_below, box.bounded_above):
        bounds.flags.writeable = False
    return box


def validate_numbers(renderer: Renderer, kind: type[int] | type[float], **ranges: tuple[float, float]) -> None:
    """Check a frozen renderer's settings and store each as a plain `kind`, so that equal renderers have equal specs."""
    for name, (low, high) in ranges.items():
        value: Any = getattr(renderer, name)
        is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
        if not (is_number and low <= value <= high):
            noun = "an integer" if kind is int else "a number"
            raise ValueError(f"{type(renderer).__name__}'s {name} must be {noun} from {low} to {high}, not {value!r}.")
        object.__setattr__(renderer, name, kind(value) + 0)  # adding 0 turns -0.0 into 0.0


def validate_flag(renderer: Renderer, name: str) -> None:
    """Check a frozen renderer's switch. The text "false" would count as true, so only booleans are taken."""
    value = getattr(renderer, name)
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{type(renderer).__name__}'s {name} must be true or false, not {value!r}.")
    object.__setattr__(renderer, name, bool(value))
