"""Observations as lossless PNG files."""

from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vista_renderers.grid import COLORS, PALETTE, Picture, pack


def to_png(observation: ArrayLike) -> bytes:
    """An RGB picture, or any part of a grid at one pixel a cell, as PNG bytes.

    A picture of up to 256 colours becomes a palette PNG, which is smaller and several times quicker to write.
    """
    from PIL import Image

    array = np.asarray(observation)
    if array.size and array.ndim == 2 and array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < COLORS:
        array = PALETTE[array]
    if not array.size or array.shape[2:] != (3,) or array.dtype != np.uint8:
        found = "text" if isinstance(observation, str) else f"{array.shape} {array.dtype}"
        raise ValueError(f"A PNG is made from (height, width, 3) uint8 or a grid of values 0 to 15, not from {found}.")
    if indexed := _index_colors(array):
        image = Image.fromarray(indexed[0])
        image.putpalette(indexed[1])
    else:
        image = Image.fromarray(array)
    file = BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _index_colors(picture: Picture) -> tuple[NDArray[np.uint8], bytes] | None:
    """Each pixel's index and the palette, or `None` past 256 colours."""
    # Game pictures repeat themselves, so only the first of equal rows, and of equal pixels in a row, is looked up.
    rows = picture.reshape(len(picture), -1)
    new_row = np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)]
    pixels = pack(picture[new_row]).ravel()
    starts = np.flatnonzero(np.r_[True, pixels[1:] != pixels[:-1]])
    runs = pixels[starts]
    ordered = np.sort(runs)
    colors = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    if len(colors) > 256:
        return None
    indices = np.repeat(colors.searchsorted(runs).astype(np.uint8), np.diff(starts, append=len(pixels)))
    palette = colors.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]
    return indices.reshape(-1, picture.shape[1])[new_row.cumsum() - 1], palette.tobytes()
