"""A picture and a text of the same grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_renderers.composite import Composite, require_pictures, views_of
from vista_renderers.grid import SIDE, Grid, Region
from vista_renderers.members import decoder_of, is_lossless, read_grid, text_of_region
from vista_renderers.reading import cell_points
from vista_renderers.registry import RendererLike, built_in


@built_in("both")
@dataclass(frozen=True)
class Both(Composite):
    """Gives `{"picture": ..., "text": ...}`. Coordinates are the picture's. It is lossless if either part is.

    `inspect` of a region gives the enlarged picture and the text of its cells. `read_pixels` samples the picture.
    """

    PART_NAMES = ("picture", "text")

    picture: RendererLike = "image"
    text: RendererLike = "text"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_pictures(self, "picture")
        if not all(isinstance(view.space, gym.spaces.Text) for view in views_of(self.parts[1])):
            raise ValueError(f"Both's text must write only text, as the view `text` does, and {self.text!r} does not.")

    def render_region(self, grid: Grid, region: Region) -> str:
        """The text for the cells that a region of the picture shows; empty if it shows none."""
        left, top, width, height = region
        in_picture, in_text = self._cell_points
        x, y = in_picture.T
        inside = (left <= x) & (x < left + width) & (top <= y) & (y < top + height)
        for across in (left, left + width // 2, left + width - 1):  # A cell at the rim may have its point outside.
            for down in (top, top + height // 2, top + height - 1):
                if cell := self.pick(grid, across, down):
                    inside[cell[1] * SIDE + cell[0]] = True
        points = in_text[inside & (in_text[:, 0] >= 0)]
        if not len(points):
            return ""
        (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return text_of_region(self.text, grid, (x0, y0, x1 - x0 + 1, y1 - y0 + 1))

    def read(self, observation: dict[str, Any]) -> Grid:
        return read_grid(getattr(self, self._best_part), observation[self._best_part])

    def to_png(self, observation: dict[str, Any]) -> bytes:
        """The picture alone."""
        return super().to_png(observation["picture"])

    @property
    def decode(self) -> Callable[[dict[str, Any]], Grid]:
        """`decode(observation)`, if the text or the picture is lossless."""
        decode = decoder_of(getattr(self, self._best_part))
        return lambda observation: decode(observation[self._best_part])

    def _fixed_space(self) -> gym.Space[Any]:
        return gym.spaces.Dict({"picture": self._inner.space, "text": self.parts[1].space})

    def _wrap(self, observation: Any, grid: Grid) -> dict[str, Any]:
        return {"picture": observation, "text": self.parts[1].render(grid)}

    @property
    def _best_part(self) -> str:
        return "text" if is_lossless(self.text) else "picture"

    @cached_property
    def _cell_points(self) -> list[NDArray[np.intp]]:
        return [cell_points(part) for part in self.parts]
