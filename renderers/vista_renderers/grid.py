"""What every renderer takes: a 64 by 64 grid of 16 colours."""

from hashlib import sha256
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Grid = NDArray[np.uint8]
type Picture = NDArray[np.uint8]
type Point = tuple[int, int]
type Region = tuple[int, int, int, int]

SIDE = 64
CELLS = SIDE * SIDE
COLORS = 16

PALETTE: NDArray[np.uint8] = np.frombuffer(
    bytes.fromhex(
        "FFFFFF CCCCCC 999999 666666 333333 000000 E53AA3 FF7BCC "
        "F93C31 1E93FF 88D8F1 FFDC00 FF851B 921231 4FCC30 A356D6"
    ),
    np.uint8,
).reshape(COLORS, 3)
"""ARC-AGI-3's colours as RGB rows. It is read-only."""
_UINT8, _SHAPE = np.dtype(np.uint8), (SIDE, SIDE)


def as_grid(grid: ArrayLike) -> Grid:
    """`grid` as uint8, copied only if it has to be, or a `ValueError` that says what is wrong with it."""
    if type(grid) is np.ndarray and grid.dtype is _UINT8 and grid.shape == _SHAPE and grid.item(grid.argmax()) < COLORS:
        return grid  # Every step comes this way. On so small an array, `argmax` takes a fifth of the time of `max`.
    array = np.asarray(grid)
    if array.shape != _SHAPE:
        raise ValueError(f"A grid has the shape ({SIDE}, {SIDE}), not {array.shape}.")
    if array.dtype.kind not in "iu":
        raise ValueError(f"A grid holds integers from 0 to {COLORS - 1}, not {array.dtype} values.")
    if array.max() >= COLORS or array.min() < 0:
        y, x = np.argwhere((array < 0) | (array >= COLORS))[0]
        raise ValueError(f"A grid holds values from 0 to {COLORS - 1}, but the cell x={x}, y={y} is {array[y, x]}.")
    return array.astype(np.uint8, copy=False)


def as_cell(x: int, y: int) -> Point:
    """`(x, y)` as Python integers, or a `ValueError` if it is no cell of the grid."""
    if not all(isinstance(value, Integral) and 0 <= value < SIDE for value in (x, y)):
        raise ValueError(f"A cell's x and y are integers from 0 to {SIDE - 1}, not x={x!r}, y={y!r}.")
    return int(x), int(y)


def cell_of(number: int) -> Point | None:
    """The cell `(x, y)` with this number, counted row by row; `None` past the last."""
    return (number % SIDE, number // SIDE) if number < CELLS else None


def as_picture(observation: ArrayLike, width: int, height: int | None = None) -> Picture:
    """`observation` as an array, or a `ValueError` if it is no RGB picture of that size, by default square."""
    array, shape = np.asarray(observation), (height or width, width, 3)
    if array.shape != shape or array.dtype != np.uint8:
        raise ValueError(f"This renderer's pictures are {shape} uint8, not {array.shape} {array.dtype}.")
    return array


def pixel_at(x: float, y: float, width: int, height: int | None = None) -> Point | None:
    """The pixel of a picture, by default square, that holds the point; `None` if the point is outside."""
    return (int(x), int(y)) if 0 <= x < width and 0 <= y < (height or width) else None


def middle_of(index: Any, length: int, new_length: int) -> Any:
    """Where the middle of a pixel is, on a side of another length. `index` may be an array."""
    return (2 * index + 1) * new_length // (2 * length)


def uniform(color: int) -> Grid:
    """A board of one colour."""
    return np.full((SIDE, SIDE), color, np.uint8)


def seeded(purpose: str, seed: int) -> np.random.RandomState:
    """A generator whose stream NumPy keeps the same in every version, so that a stored run keeps its look."""
    return np.random.RandomState(np.frombuffer(sha256(f"{purpose} {seed}".encode()).digest(), "<u4"))


def apply_palette(indices: NDArray[np.uint8], palette: NDArray[np.uint8]) -> Picture:
    """The picture `palette[indices]`. Pillow is twice as fast at this as NumPy, which is slow at three-byte items."""
    from PIL import Image

    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    return np.array(image.convert("RGB"))


def pack(rgb: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """One integer for each RGB triple, with red in its lowest byte."""
    # Reading four bytes at every third address is several times faster than shifting three channels together.
    words = np.ndarray((rgb.size // 3,), "<u4", rgb.tobytes() + b"\0", strides=(3,))
    return (words & np.uint32(0xFFFFFF)).reshape(rgb.shape[:-1])


_PACKED_PALETTE = pack(PALETTE)


def read_colors(samples: Picture) -> Grid:
    """The grid whose cells have these 64 by 64 RGB colours."""
    matches = pack(samples)[..., None] == _PACKED_PALETTE
    known = matches.any(axis=-1)
    if not known.all():
        y, x = np.argwhere(~known)[0]
        raise ValueError(
            f"The cell x={x}, y={y} shows #{samples[y, x].tobytes().hex().upper()}, which is not in the palette. "
            "Only an unaltered picture from this renderer can be decoded."
        )
    return np.asarray(matches.argmax(axis=-1), np.uint8)
