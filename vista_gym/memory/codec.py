"""Frames and records as small blobs.

A turn's frames are stored last frame first, each as its XOR with the one stored before it; the first of those is
XORed with the previous turn's last frame. So following a chain of turns inflates one frame of each, however long
their animations are. Every `CHAIN`th turn starts afresh, so that any turn is a bounded number of reads away.
"""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_gym.memory.turn import Frames, to_json

CHAIN = 16
MAX_TURN_BYTES = 1 << 30
"""The most that one turn may inflate to."""

JSON = "json"

type Packed = tuple[str | None, bytes]
"""A turn's stored frames: if they start a chain, their type and shape, such as `|u1 64 64`; and their blob."""


def pack_turn(turn: int, frames: Frames, previous: Frames | None) -> Packed:
    """A turn's frames, chained to those of the turn before where they are known and have the same layout."""
    if (
        turn % CHAIN
        and isinstance(frames, np.ndarray)
        and isinstance(previous, np.ndarray)
        and (frames.dtype, frames.shape[1:]) == (previous.dtype, previous.shape[1:])
    ):
        return None, pack_frames(frames, previous[-1, ...])
    layout = JSON if isinstance(frames, list) else " ".join((frames.dtype.str, *map(str, frames.shape[1:])))
    return layout, pack_frames(frames, None)


def unpack_turn(turns: Sequence[Packed]) -> Frames:
    """The frames of the last of these turns, which reach back at least to the start of its chain."""
    start, layout = max((i, layout) for i, (layout, _) in enumerate(turns) if layout is not None)
    return unpack_frames(layout, [blob for _, blob in turns[start:]])


def pack_frames(frames: Frames, before: NDArray[Any] | None) -> bytes:
    """`before` is the previous turn's last frame, or `None` to start a chain."""
    if isinstance(frames, list):
        return zlib.compress(to_json(frames))
    if frames.nbytes > MAX_TURN_BYTES:
        raise ValueError(f"A turn's frames take {frames.nbytes:,} bytes; the limit is {MAX_TURN_BYTES:,}.")
    rows = frames.reshape(len(frames), -1).view(np.uint8)
    deltas = np.empty_like(rows)
    deltas[0] = rows[-1] if before is None else rows[-1] ^ before.reshape(-1).view(np.uint8)
    if len(rows) > 1:
        np.bitwise_xor(rows[0], rows[-1], out=deltas[1])
        np.bitwise_xor(rows[1:-1], rows[:-2], out=deltas[2:])
    return deflate(deltas.data)


def unpack_frames(layout: str, chain: Sequence[bytes]) -> Frames:
    """The frames of the last turn in `chain`, which holds the blobs from the start of that chain."""
    if layout == JSON:
        return list(json.loads(inflate(chain[-1])))
    dtype, *sides = layout.split()
    shape = tuple(map(int, sides))
    size = math.prod(shape) * np.dtype(dtype).itemsize
    rows = np.frombuffer(inflate(chain[-1]), np.uint8).reshape(-1, size).copy()
    for blob in chain[:-1]:
        rows[0] ^= np.frombuffer(zlib.decompressobj().decompress(blob, size), np.uint8)
    for i in range(1, len(rows)):
        rows[i] ^= rows[i - 1]
    frames = np.roll(rows, -1, axis=0).view(dtype).reshape(-1, *shape)
    frames.flags.writeable = False
    return frames


def deflate(data: bytes | memoryview, like: bytes = b"") -> bytes:
    """Compress `data`; what it shares with `like` costs almost nothing."""
    # Setting up zlib's default tables takes longer than compressing a frame, so these are smaller.
    packer = (
        zlib.compressobj(3, zlib.DEFLATED, 13, 4, zdict=like) if like else zlib.compressobj(3, zlib.DEFLATED, 13, 4)
    )
    return packer.compress(data) + packer.flush()


def inflate(blob: bytes, like: bytes = b"") -> bytes:
    unpacker = zlib.decompressobj(zdict=like)
    data = unpacker.decompress(blob, MAX_TURN_BYTES + 1)
    if not unpacker.eof:
        raise zlib.error(f"a turn is cut short, or larger than {MAX_TURN_BYTES:,} bytes")
    return data
