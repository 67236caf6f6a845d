"""Observations as lossless PNG files."""

import struct
import zlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vista_renderers.grid import COLORS, PALETTE, Picture, pack

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_TYPE_RGB, _COLOR_TYPE_PALETTE = 2, 3
_FILTER_UP = 2


def to_png(observation: ArrayLike) -> bytes:
    """An RGB picture, or any part of a grid at one pixel a cell, as PNG bytes.

    A picture of up to 256 colours becomes a palette PNG, which is smaller and several times quicker to write.
    """
    array = np.asarray(observation)
    if array.size and array.ndim == 2 and array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < COLORS:
        array = PALETTE[array]
    if not array.size or array.shape[2:] != (3,) or array.dtype != np.uint8:
        found = "text" if isinstance(observation, str) else f"{array.shape} {array.dtype}"
        raise ValueError(f"A PNG is made from (height, width, 3) uint8 or a grid of values 0 to 15, not from {found}.")
    new_rows = _new_rows(array)
    if indexed := _index_colors(array[new_rows]):
        return palette_png(indexed[0].take(new_rows.cumsum() - 1, axis=0), indexed[1])
    return _png(array.shape[:2], _COLOR_TYPE_RGB, {b"IDAT": _compress_rgb(array)})


def palette_png(indices: NDArray[np.uint8], palette: NDArray[np.uint8]) -> bytes:
    """A PNG of the picture `palette[indices]`."""
    height, width = indices.shape
    new_rows = _new_rows(indices)
    # Each line starts with its filter. A row that repeats the one above is all zeros under the filter "up".
    lines = np.zeros((height, 1 + width), np.uint8)
    lines[new_rows, 1:] = indices[new_rows]
    lines[~new_rows, 0] = _FILTER_UP
    return _png((height, width), _COLOR_TYPE_PALETTE, {b"PLTE": palette.tobytes(), b"IDAT": _deflate(lines, memory=5)})


def _compress_rgb(picture: Picture) -> bytes:
    """A picture's compressed lines. In noise, a search for repeats takes most of the time and finds none."""
    plain = np.pad(picture.reshape(len(picture), -1), ((0, 0), (1, 0)))
    filtered = plain.copy()
    filtered[1:] -= plain[:-1]
    filtered[:, 0] = _FILTER_UP
    sample = slice(len(picture) // 2 % 37, None, 37)  # A prime step does not fall in with a grid's lines.
    is_noise = len(_deflate(plain[sample], zlib.Z_HUFFMAN_ONLY)) < len(_deflate(filtered[sample]))
    return _deflate(plain, zlib.Z_HUFFMAN_ONLY) if is_noise else _deflate(filtered)


def _deflate(lines: NDArray[np.uint8], strategy: int = zlib.Z_DEFAULT_STRATEGY, memory: int = 8) -> bytes:
    packer = zlib.compressobj(3, memLevel=memory, strategy=strategy)
    return packer.compress(lines.tobytes()) + packer.flush()


def _png(shape: tuple[int, ...], color_type: int, contents: dict[bytes, bytes]) -> bytes:
    chunks = {b"IHDR": struct.pack(">IIBBBBB", shape[1], shape[0], 8, color_type, 0, 0, 0), **contents, b"IEND": b""}
    return _SIGNATURE + b"".join(
        len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4) for kind, data in chunks.items()
    )


def _new_rows(picture: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which rows differ from the one above."""
    rows = np.ascontiguousarray(picture).reshape(len(picture), -1)
    words = rows if rows.shape[1] % 8 else rows.view(np.uint64)
    new = np.ones(len(rows), bool)
    new[1:] = (words[1:] != words[:-1]).any(axis=1)
    return new


def _index_colors(picture: Picture) -> tuple[NDArray[np.uint8], NDArray[np.uint8]] | None:
    """Each pixel's index and the palette, or `None` past 256 colours."""
    # Game pictures repeat themselves, so only the first of equal pixels in a row is looked up.
    pixels = pack(picture).ravel()
    edges = np.ones(len(pixels) + 1, bool)
    np.not_equal(pixels[1:], pixels[:-1], out=edges[1:-1])
    bounds = np.flatnonzero(edges)
    runs = pixels.take(bounds[:-1])
    ordered = np.sort(runs)
    colors = np.append(ordered[:-1][ordered[1:] != ordered[:-1]], ordered[-1])
    if len(colors) > 256:
        return None
    indices = colors.searchsorted(runs).astype(np.uint8).repeat(bounds[1:] - bounds[:-1])
    palette = colors.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]
    return indices.reshape(picture.shape[:2]), palette
