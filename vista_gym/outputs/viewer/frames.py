"""A run's frames for the page: as grids where the page can draw them, else as stills.

The page draws a grid exactly as one of our renderers does. `assets/painters.js` is the other half of that.
"""

from __future__ import annotations

import contextlib
import hashlib
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import fmean
from typing import Any

import numpy as np

from vista_agents.tools.results import spread
from vista_gym.memory.reader import Episode
from vista_gym.memory.turn import Turn, to_json
from vista_gym.outputs.viewer.blobs import Blobs, PageFull
from vista_gym.views import view_for
from vista_renderers import (
    PALETTE,
    Clutter,
    Image2D,
    Isometric,
    RawGrid,
    Recolor,
    Relief3D,
    Reorient,
    Skin,
    TextGrid,
    to_png,
)
from vista_renderers.grid import Grid, as_grid
from vista_renderers.materials import PERIOD
from vista_renderers.three_d.camera import LEVELS
from vista_renderers.three_d.relief import TableView
from vista_renderers.three_d.tables import SHADED, Tables

BLOCK = 256
"""Grids that are packed, and unpacked, together."""
SAMPLES = 8
DRAW_SECONDS = 1.0
"""How long each page of a followed run may spend on stills that no earlier page has drawn."""

type StillKey = tuple[int, bytes]
"""A view's number and a frame's hash."""


@dataclass
class StillCache:
    """The stills of a followed run's latest page, so that the next page draws only the new ones."""

    parts: dict[StillKey, list[bytes | str]] = field(default_factory=dict)
    is_behind: bool = False
    """Whether that page left out stills for lack of time."""


class Painter:
    """The views of a run's turns, and whether the page can draw them all."""

    def __init__(self, memory: Episode, turns: Sequence[Turn]) -> None:
        renderer = memory.renderer
        views = [None if renderer is None else view_for(renderer, turn.info) for turn in turns]
        distinct = {id(view): view for view in views}
        self.views = [ViewPainter(view) for view in distinct.values()]
        self.numbers = [list(distinct).index(id(view)) for view in views]
        """For each turn, which of `views` it has."""
        self.in_page = all(view.in_page for view in self.views)


class ViewPainter:
    """A view taken apart: changes of the grid, which are made here, and the drawing, which the page does."""

    def __init__(self, renderer: Any) -> None:
        self._changes, self._clutters = [], []
        # Exact types throughout: a subclass may draw anything.
        while type(renderer) in (Recolor, Reorient, Clutter):
            if isinstance(renderer, Clutter):
                self._clutters.append(renderer)
            else:
                self._changes.append(replace(renderer, renderer="grid"))
            renderer = renderer.renderer
        self._base = renderer
        is_digits = type(renderer) is TextGrid and renderer in (TextGrid(), TextGrid("hex"))
        self.in_page = is_digits or type(renderer) in (Image2D, RawGrid, Relief3D, Isometric, Skin)

    def change(self, grid: Grid) -> Grid:
        for change in self._changes:
            grid = change.render(grid)
        return grid

    def describe(self, blobs: Blobs) -> dict[str, Any]:
        backdrops = (clutter.backdrop() for clutter in reversed(self._clutters))
        around = [{"picture": blobs.add(to_png(picture)), "corner": corner} for picture, corner in backdrops]
        return self._describe_base(blobs) | {"backdrops": around}

    def _describe_base(self, blobs: Blobs) -> dict[str, Any]:
        base = self._base
        if isinstance(base, Skin):
            tiles = blobs.deflate(base.tiles.tobytes())
            return {
                "kind": "skin",
                "colors": base.palette.tolist(),
                "tiles": tiles,
                "tile": base.scale,
                "period": PERIOD,
            }
        if isinstance(base, Image2D):
            lines = base.gridlines and base.scale > 1
            return {"kind": "flat", "colors": PALETTE.tolist(), "scale": base.scale, "lines": lines}
        if not isinstance(base, TableView):
            return {"kind": "digits", "colors": PALETTE.tolist(), "hex": base == TextGrid("hex")}
        return {
            "kind": "relief",
            "colors": SHADED.tolist(),
            "shape": base.tables.patches.shape,
            "levels": LEVELS.tolist(),
            "layers": len(base.tables.cells),
            "tables": {name: blobs.add(table) for name, table in _packed_tables(base.tables).items()},
        }


@lru_cache(maxsize=4)
def _packed_tables(tables: Tables) -> dict[str, bytes]:
    types = {"patches": "<u4", "patterns": "<u4", "cells": "<u2", "reach": "u1", "tones": "u1"}
    return {name: zlib.compress(getattr(tables, name).astype(kind, order="C"), 4) for name, kind in types.items()}


def pack_grids(memory: Episode, turns: Sequence[Turn], painter: Painter, blobs: Blobs) -> dict[str, Any]:
    """Every frame of the run in order, in blocks, each frame as its XOR with the one before."""
    blocks = []
    for block in _grid_blocks(memory, turns, painter):
        deltas = np.array(block)
        deltas[1:] = deltas[1:] ^ deltas[:-1]
        blocks.append(blobs.deflate(deltas.tobytes()))
    return {"painters": [view.describe(blobs) for view in painter.views], "block": BLOCK, "blocks": blocks}


def _grid_blocks(memory: Episode, turns: Sequence[Turn], painter: Painter) -> Iterator[list[Grid]]:
    block: list[Grid] = []
    for turn in turns:
        frames = memory.frames(turn.turn)
        if len(frames) != turn.frame_count:
            raise ValueError(f"Turn {turn.turn} has {len(frames)} frames, and its record says {turn.frame_count}.")
        for frame in frames:
            block.append(painter.views[painter.numbers[turn.turn]].change(as_grid(frame)))
            if len(block) == BLOCK:
                yield block
                block = []
    if block:
        yield block


def pack_stills(
    memory: Episode,
    turns: Sequence[Turn],
    painter: Painter,
    shown: Collection[tuple[int, int]],
    blobs: Blobs,
    order: Sequence[int] | None = None,
    cache: StillCache | None = None,
) -> dict[str, Any]:
    """For each frame, its blobs: a PNG, deflated text, or both. Those that do not fit are `None`.

    Each turn's last frame must fit. Then come the frames that the model was `shown`, and then the others. With an
    `order`, no frame must fit, and those turns are taken whole, one after another.
    """
    known: dict[StillKey, list[int]] = {}
    stills: list[list[list[int] | None]] = [[None] * turn.frame_count for turn in turns]
    cached, deadline = cache.parts if cache else {}, time.monotonic() + DRAW_SECONDS
    if cache:
        cache.parts, cache.is_behind = {}, False

    def keep(turn: int, frame: int) -> None:
        stored = memory.frames(turn)[frame]
        raw = repr(stored.shape).encode() + stored.tobytes() if isinstance(stored, np.ndarray) else to_json(stored)
        if (key := (painter.numbers[turn], hashlib.sha256(raw).digest())) not in known:
            if cache and key not in cached and time.monotonic() > deadline and cache.parts.keys() - cached.keys():
                cache.is_behind = True
                return
            parts = cached.get(key) or memory.show_all(turn, frame)
            if cache:
                cache.parts[key] = parts
            known[key] = [blobs.json(part) if isinstance(part, str) else blobs.add(part) for part in parts]
        stills[turn][frame] = known[key]

    reserve = blobs.room // 20  # For the page's index, which comes last.
    blobs.room -= reserve
    if order is None:
        _refuse_early(memory, turns, blobs)
        for turn in turns:
            keep(turn.turn, -1)
        earlier = [(turn.turn, frame) for turn in turns for frame in range(turn.frame_count - 1)]
        places = sorted(earlier, key=lambda place: place not in shown)
    else:
        places = [(turn, frame) for turn in order for frame in reversed(range(turns[turn].frame_count))]
    with contextlib.suppress(PageFull):
        for place in places:
            keep(*place)
    blobs.room += reserve
    return {"stills": stills}


def _refuse_early(memory: Episode, turns: Sequence[Turn], blobs: Blobs) -> None:
    """Spare the user the minutes that it takes to fill a page, where a sample shows it is far too small."""
    if len(turns) > SAMPLES * SAMPLES:
        sample = {memory.show(turn.turn) for turn in spread(turns, SAMPLES)}
        if len(sample) == SAMPLES and fmean(map(len, sample)) * len(turns) > 2 * blobs.room:
            raise PageFull
