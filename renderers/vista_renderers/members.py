"""The optional members of a renderer, with what stands in for each where a renderer lacks it.

Tools and wrappers go through these functions, so that none of them gives more than the view holds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import own_member
from vista_renderers.grid import Grid, Region, as_grid
from vista_renderers.reading import as_table, read_observation, split_cells


def is_lossless(renderer: object) -> bool:
    """A renderer's `lossless`. One that does not subclass `Renderer` is lossless if it has `decode`."""
    return bool(getattr(renderer, "lossless", hasattr(renderer, "decode")))


def decoder_of(renderer: Any) -> Callable[[Any], Grid]:
    """A lossless renderer's `decode`. Any other raises `AttributeError`, so that its wrapper has no `decode` either."""
    if not is_lossless(renderer):
        raise AttributeError(f"{type(renderer).__name__} is not lossless, so it has no decode. Use read.")
    decode: Callable[[Any], Grid] = renderer.decode
    return decode


def read_grid(renderer: Any, observation: Any) -> Grid:
    """`renderer.read(observation)`, also for a renderer that does not subclass `Renderer`."""
    read = getattr(renderer, "read", None)
    return read(observation) if read else read_observation(renderer, observation)


def plain_observation(renderer: Any, grid: Grid) -> Any:
    """What `read_pixels` samples: `render_plain` if it was written for this view, else the observation itself."""
    return (own_member(renderer, "render_plain") or renderer.render)(grid)


def picture_part(observation: Any) -> Any:
    """The part that has the coordinates: the picture of a picture with a text, else the whole observation."""
    return observation["picture"] if has_both(observation) else observation


def has_both(observation: Any) -> bool:
    """Whether this is a picture with a text, as the view `both` gives."""
    return isinstance(observation, dict) and observation.keys() == {"picture", "text"}


def text_of_region(renderer: Any, grid: Grid, region: Region) -> str:
    """A view's text for a region, which is in the view's own coordinates."""
    if render_region := own_member(renderer, "render_region"):
        return str(render_region(grid, region))
    x, y, width, height = region
    observation = renderer.render(grid)
    text = str(observation["text"] if has_both(observation) else observation)
    if (table := as_table(observation)) is not None:
        gap = split_cells(text)[1] if isinstance(observation, str) else " "
        return "\n".join(gap.join(map(str, row)) for row in table[y : y + height, x : x + width])
    if has_both(observation) or not is_lossless(renderer):
        return text  # The text of a cropped grid could tell what the text of the whole grid leaves out.
    # `render` takes only whole grids, so the cells outside the region become background.
    grid = as_grid(grid)
    cropped = np.full_like(grid, np.bincount(grid.ravel()).argmax())
    picked = (renderer.pick(grid, x + across, y + down) for down in range(height) for across in range(width))
    for column, row in filter(None, picked):
        cropped[row, column] = grid[row, column]
    return str(renderer.render(cropped))


def cells_of_text(renderer: Any, grid: Grid) -> NDArray[np.str_]:
    """What a text view says of each of its 64 by 64 cells."""
    if render_cells := own_member(renderer, "render_cells"):
        return np.asarray(render_cells(grid))
    if (table := as_table(plain_observation(renderer, grid))) is not None:
        return table
    if not is_lossless(renderer):
        raise ValueError("This frame is a text that does not give each cell, so it has no samples. Use `inspect`.")
    height, width = grid.shape
    picked = (renderer.pick(grid, x, y) for y in range(height) for x in range(width))
    return np.array(["" if cell is None else str(grid[cell[1], cell[0]]) for cell in picked]).reshape(grid.shape)
