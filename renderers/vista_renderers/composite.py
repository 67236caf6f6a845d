"""Renderers that are made of others, and finding the view of one turn where a schedule is among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from vista_renderers.base import Renderer
from vista_renderers.grid import Grid, Point
from vista_renderers.members import decoder_of, plain_observation, read_grid
from vista_renderers.png import to_png
from vista_renderers.registry import RendererLike, make_renderer
from vista_renderers.spaces import union

MAX_VIEWS = 64


class Composite(Renderer):
    """A renderer with other renderers among its settings.

    It shows what the first of them shows. A subclass alters the grid on its way in, with `_change` and `_restore`, or
    the observation on its way out, with `_wrap` and `_unwrap`.

    If one of its parts is a schedule, this is one too: on each turn it is a copy of itself around that turn's views.
    """

    PART_NAMES: ClassVar[tuple[str, ...]] = ()
    """The settings that hold a renderer."""

    def __post_init__(self) -> None:
        for name in self.PART_NAMES:
            object.__setattr__(self, name, make_renderer(getattr(self, name)))
        self._refuse_draws()
        if (count := prod(len(views_of(part)) for part in self.parts)) > MAX_VIEWS:
            raise ValueError(f"A renderer may change among {MAX_VIEWS} views at most, not {count}.")

    @cached_property
    def parts(self) -> tuple[Renderer, ...]:
        return tuple(getattr(self, name) for name in self.PART_NAMES)

    @cached_property
    def views(self) -> tuple[Renderer, ...]:
        """Every view that a turn can have; none of them holds a schedule."""
        if not any(map(is_scheduled, self.parts)):
            return (self,)
        copy: Any = replace
        choices = product(*map(views_of, self.parts))
        return tuple(copy(self, **dict(zip(self.PART_NAMES, choice, strict=True))) for choice in choices)

    def view_number(self, turn: int, level: int) -> int:
        """Which of `views` that turn has."""
        number = 0
        for part in self.parts:
            number = number * len(views_of(part)) + view_number(part, turn, level)
        return number

    @cached_property
    def space(self) -> gym.Space[Any]:  # type: ignore[override]
        return union([view.space for view in self.views]) if is_scheduled(self) else self._fixed_space()

    def render(self, grid: Grid) -> Any:
        return self._wrap(self._inner.render(self._change(grid)), grid)

    def render_plain(self, grid: Grid) -> Any:
        return self._wrap(plain_observation(self._inner, self._change(grid)), grid)

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        return self._inner.pick(self._change(grid), x, y)

    def locate(self, grid: Grid, x: int, y: int) -> Point | None:
        point = self._inner.locate(self._change(grid), x, y)
        return point and self.place(*point)

    def place(self, x: int, y: int) -> Point:
        """Where a point of the wrapped renderer's observation is in this one's."""
        return x, y

    def read(self, observation: Any) -> Grid:
        return self._restore(read_grid(self._inner, self._unwrap(observation)))

    def to_png(self, observation: Any) -> bytes:
        return getattr(self._inner, "to_png", to_png)(observation)

    # These two are properties so that `hasattr` is true only when it is for the wrapped renderer.
    @property
    def decode(self) -> Callable[[Any], Grid]:
        """`decode(observation)`: the game's grid, if the wrapped renderer is lossless."""
        decode = decoder_of(self._inner)
        return lambda observation: self._restore(decode(self._unwrap(observation)))

    @property
    def hidden(self) -> Callable[[Grid], Any]:
        """`hidden(grid)`: a mask of the game's cells that are out of sight, if the wrapped renderer can tell."""
        hidden = self._inner.hidden  # type: ignore[attr-defined]
        return lambda grid: hidden(self._change(grid))

    @cached_property
    def _inner(self) -> Renderer:
        return self.parts[0]

    def _refuse_draws(self) -> None:
        if any(hasattr(part, "spec_for") for part in self.parts):
            raise ValueError(f"{type(self).__name__} cannot hold a draw. Write the whole view as one spec instead.")

    def _fixed_space(self) -> gym.Space[Any]:
        """The space where no part is a schedule."""
        return self._inner.space

    def _change(self, grid: Grid) -> Grid:
        """The grid as the wrapped renderer gets it."""
        return grid

    def _restore(self, shown: Grid) -> Grid:
        """The reverse of `_change`."""
        return shown

    def _wrap(self, observation: Any, grid: Grid) -> Any:
        """This renderer's observation of a grid, given the wrapped renderer's."""
        return observation

    def _unwrap(self, observation: Any) -> Any:
        """The wrapped renderer's part of an observation."""
        return observation


@dataclass(frozen=True)
class Wrapper(Composite):
    """A renderer around one other."""

    PART_NAMES = ("renderer",)

    renderer: RendererLike = "image"


class Alternatives(Composite):
    """A renderer that shows one of its `renderers` at a time. Its own methods are those of its first view."""

    renderers: Sequence[Any]

    def __post_init__(self) -> None:
        if not isinstance(self.renderers, list | tuple) or not 1 <= len(self.renderers) <= MAX_VIEWS:
            name = type(self).__name__
            raise ValueError(f"{name}'s renderers must be a list of 1 to {MAX_VIEWS} views, not {self.renderers!r}.")

    @cached_property
    def views(self) -> tuple[Renderer, ...]:
        return tuple(view for part in self.parts for view in views_of(part))

    @property
    def decode(self) -> Callable[[Any], Grid]:
        """`decode(observation)` of the first view, if all of `views` are lossless."""
        first, *_ = map(decoder_of, self.views)
        return first

    @cached_property
    def _inner(self) -> Renderer:
        return self.views[0]


def views_of(renderer: Renderer) -> tuple[Renderer, ...]:
    """Every view that a renderer can show: itself, unless it is or holds a schedule."""
    return renderer.views if isinstance(renderer, Composite) else (renderer,)


def is_scheduled(renderer: Renderer) -> bool:
    return views_of(renderer)[0] is not renderer


def view_number(renderer: Renderer, turn: int, level: int) -> int:
    return renderer.view_number(turn, level) if isinstance(renderer, Composite) else 0


def view_at(renderer: Renderer, turn: int = 0, level: int = 1) -> Renderer:
    """The view that a renderer shows on a turn, counted from 0, of a level, counted from 1.

    >>> view_at(make_renderer({"name": "schedule", "renderers": ["grid", "image"], "every": 5}), turn=7)
    Image2D(scale=8, gridlines=True)
    """
    return views_of(renderer)[view_number(renderer, turn, level)]


def draws_pictures(renderer: Renderer) -> bool:
    """Whether every view of this renderer is an RGB picture and nothing else."""
    return all((view.space.shape or ())[2:] == (3,) and view.space.dtype == np.uint8 for view in views_of(renderer))


def require_pictures(owner: Renderer, setting: str) -> None:
    """Refuse a setting whose renderer draws anything but RGB pictures."""
    if not draws_pictures(part := getattr(owner, setting)):
        raise ValueError(
            f"{type(owner).__name__}'s {setting} must draw only pictures, as image, 3d and skin do, and {part!r} does "
            "not. In `both` or `schedule`, wrap the picture itself."
        )
