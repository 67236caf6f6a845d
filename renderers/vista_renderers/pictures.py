"""Views of an env's own pictures, where there is no grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from vista_renderers.base import Renderer, picture_space
from vista_renderers.clutter import Clutter
from vista_renderers.composite import Wrapper
from vista_renderers.degrade import Degrade
from vista_renderers.flat import Image2D
from vista_renderers.grid import Picture, Point, as_picture, pixel_at
from vista_renderers.members import is_lossless
from vista_renderers.registry import RendererLike, make_renderer, renderer_spec
from vista_renderers.resize import Resize


class PictureView:
    """A view with an RGB picture of this width and height in the place of `image`. Points map to that one's pixels."""

    def __init__(self, view: RendererLike, size: Point) -> None:
        if (layers := picture_layers(view)) is None:
            raise ValueError(
                f"{make_renderer(view)} draws ARC grids. An env that has only pictures takes degrade, clutter and "
                "resize, around `image`, which stands for its own picture."
            )
        self.spec, self.size, self._layers = renderer_spec(view), size, list[Wrapper]()
        self._outer: Renderer = _Source(*size)
        for layer in reversed(layers):
            self._layers.append(outer := replace(layer, renderer=self._outer))
            self._outer = outer
        self.space, self.lossless = self._outer.space, is_lossless(self._outer)

    def render(self, picture: Picture) -> Picture:
        return np.asarray(self._outer.render(picture))

    def pick(self, x: float, y: float) -> Point | None:
        """The pixel of the env's picture that is seen at this point; `None` beside it."""
        return self._outer.pick(_NO_PICTURE, x, y)

    def locate(self, x: int, y: int) -> Point:
        """The point at which a pixel of the env's picture is seen."""
        for layer in self._layers:
            x, y = layer.place(x, y)
        return x, y


def picture_layers(view: RendererLike) -> list[Wrapper] | None:
    """A view's layers around `image`, outermost first; `None` if any of it needs a grid."""
    layers, part = list[Wrapper](), make_renderer(view)
    while isinstance(part, Wrapper) and type(part) in (Degrade, Clutter, Resize):
        layers.append(part)
        (part,) = part.parts
    return layers if part == Image2D() else None


_NO_PICTURE = np.zeros(0, np.uint8)


@dataclass(frozen=True)
class _Source(Renderer):
    """Takes a picture where other renderers take a grid."""

    width: int
    height: int

    @cached_property
    def space(self) -> gym.Space[Any]:  # type: ignore[override]
        return picture_space(self.width, self.height)

    def render(self, grid: Picture) -> Picture:
        return as_picture(grid, self.width, self.height).copy()

    decode = render

    def pick(self, grid: Picture, x: float, y: float) -> Point | None:
        return pixel_at(x, y, self.width, self.height)

    def locate(self, grid: Picture, x: int, y: int) -> Point:
        return x, y
