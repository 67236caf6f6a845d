"""What the page needs to draw a grid exactly as one of our renderers does. `assets/painters.js` is the other half."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from vista_gym.memory.reader import Episode
from vista_gym.memory.turn import Turn
from vista_gym.outputs.viewer.blobs import Blobs
from vista_gym.views import view_for
from vista_renderers import PALETTE, Clutter, Image2D, RawGrid, Recolor, Relief3D, Reorient, Skin, TextGrid, to_png
from vista_renderers.grid import Grid
from vista_renderers.materials import PERIOD, TILE
from vista_renderers.three_d.camera import LEVELS, Camera
from vista_renderers.three_d.relief import tables_for
from vista_renderers.three_d.tables import SHADED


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
        self.in_page = is_digits or type(renderer) in (Image2D, RawGrid, Relief3D, Skin)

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
            return {"kind": "skin", "colors": base.palette.tolist(), "tiles": tiles, "tile": TILE, "period": PERIOD}
        if isinstance(base, Image2D):
            lines = base.gridlines and base.scale > 1
            return {"kind": "flat", "colors": PALETTE.tolist(), "scale": base.scale, "lines": lines}
        if not isinstance(base, Relief3D):
            return {"kind": "digits", "colors": PALETTE.tolist(), "hex": base == TextGrid("hex")}
        return {
            "kind": "relief",
            "colors": SHADED.tolist(),
            "size": base.size,
            "levels": LEVELS.tolist(),
            "layers": len(tables_for(base.camera).cells),
            "tables": {name: blobs.add(table) for name, table in _packed_tables(base.camera).items()},
        }


@lru_cache(maxsize=4)
def _packed_tables(camera: Camera) -> dict[str, bytes]:
    types = {"patches": "<u4", "patterns": "<u4", "cells": "<u2", "reach": "u1", "tones": "u1"}
    return {
        name: zlib.compress(getattr(tables_for(camera), name).astype(kind, order="C"), 4)
        for name, kind in types.items()
    }
