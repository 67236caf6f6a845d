"""What one camera sees of every possible grid, so that a frame is a few look-ups and needs no GL.

A pixel's ray passes over at most three cells on its way down, or meets the stage. Those are the pixel's layers, and it
shows the first whose block is tall enough. Pixels with the same layers form a patch, so a frame decides once for each
patch which layer shows, and in what state: its colour, and the shadow that its left neighbour casts. The pixel's own
pattern, which holds the seams and the walls, turns that into a tone.
"""

import tempfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vista_renderers.grid import CELLS, COLORS, PALETTE, SIDE, Grid, Picture, Point, apply_palette, cell_of
from vista_renderers.three_d.camera import BACKDROP, LEVELS, Camera, stage_color

SHIPPED = Path(__file__).with_name("data")
VERSION = 1
"""Part of each file's name. Raise it whenever the tables change, so that no cache serves the old ones."""

# The tones fit one byte, and so a palette PNG: every colour at each darkness, then the stage's.
DARKNESS = np.array([0, 0.03, 0.06, 0.09, 0.12, 0.15, 0.2, 0.26, 0.32, 0.39, 0.47, 0.56])
FIRST_STAGE_TONE = len(DARKNESS) * COLORS
STAGE_TONES = 256 - FIRST_STAGE_TONE
STATES = 3 * COLORS
MAX_CHANGED_CELLS = CELLS // 2
"""Beyond this many, it is quicker to draw the whole frame than to redraw what has changed."""
_BAND = 32
"""How many rows are drawn at once. Temporaries as large as the picture would fragment a process with many envs."""
_RGB = np.dtype("V3")
_MISSED = 255
"""Stands for the outcome of a layer whose block is too low to meet the ray. It is greater than any other."""


def _tone_colors() -> tuple[Picture, Picture]:
    # Black cannot darken, so its seams and walls catch the light instead.
    deepest = np.where(PALETTE.any(axis=1, keepdims=True), 0, [[104, 112, 138]])
    blocks = np.rint(PALETTE + DARKNESS[:, None, None] * (deepest - PALETTE)).astype(np.uint8).reshape(-1, 3)
    shaded = np.concatenate([blocks, stage_color(np.linspace(0, 1, STAGE_TONES))])
    plain = np.concatenate([np.tile(PALETTE, (len(DARKNESS), 1)), np.tile(BACKDROP, (STAGE_TONES, 1))])
    return shaded, plain


SHADED, PLAIN = _tone_colors()


@dataclass(frozen=True, eq=False)
class Tables:
    patches: NDArray[np.uint32]
    """(row, column): the pixel's patch."""
    patterns: NDArray[np.uint32]
    """(row, column): the pixel's pattern."""
    cells: NDArray[np.uint16]
    """(layer, patch): the cell's number, row by row, or `CELLS` for the stage."""
    reach: NDArray[np.uint8]
    """(layer, patch): the lowest level at which that cell's block meets the ray."""
    tones: NDArray[np.uint8]
    """(pattern, layer, state): the tone."""
    anchors: NDArray[np.int32]
    """(row, column): a pixel that shows this cell, in its palette colour, whatever the grid."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file, np.load(file) as arrays:
            return cls(**arrays)

    def write(self, path: Path) -> None:
        """Write the file whole or not at all, since many workers may draw the same camera at once."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            np.savez_compressed(draft, **{field.name: getattr(self, field.name) for field in fields(self)})
            draft.replace(path)

    def draw(self, grid: Grid, colors: Picture) -> Picture:
        """A frame, with `SHADED` or `PLAIN` colours."""
        return apply_palette(self.tones_of_frame(grid), colors)

    def tones_of_frame(self, grid: Grid) -> NDArray[np.uint8]:
        """(row, column): the pixel's tone."""
        patches, patterns = self._pixel_indices
        outcomes, tones = self.outcomes(color_pairs(grid)), np.empty(patches.shape, np.uint8)
        for top in range(0, len(tones), _BAND):
            rows = slice(top, top + _BAND)
            tones[rows] = self.tones.take(patterns[rows] + outcomes.take(patches[rows]))
        return tones

    def redraw(self, picture: Picture, patches: NDArray[np.intp], outcomes: NDArray[np.uint8]) -> None:
        """Draw these patches with these outcomes on a `SHADED` picture."""
        pixels, patterns, ends, counts = self._pixels_by_patch
        counts = counts.take(patches)
        places = (ends.take(patches) - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        entries = (outcomes * np.intp(len(self.tones))).repeat(counts)
        entries += patterns.take(places)
        picture.ravel().view(_RGB).put(pixels.take(places), self._colors.take(entries))

    def cell_at(self, grid: Grid, x: int, y: int) -> Point | None:
        """The cell that this frame shows at a pixel."""
        patch = self.patches[y, x]
        cells, levels = self.cells[:, patch], np.append(LEVELS.take(grid), np.uint8(0))  # The last is the stage's.
        return cell_of(int(cells[np.argmax(levels[cells] >= self.reach[:, patch])]))

    def outcomes(self, pairs: NDArray[np.uint8], patches: NDArray[np.intp] | None = None) -> NDArray[np.uint8]:
        """For these patches, or for all: the layer that shows times `STATES`, plus its cell's state."""
        layers, outcomes = self._layers
        cells, rays = layers if patches is None else layers.take(patches, axis=2)
        return np.asarray(np.minimum.reduce(outcomes.take(rays + pairs.take(cells))))

    @cached_property
    def patches_of_cells(self) -> NDArray[np.intp]:
        """(cell, n): the patches of which the cell is a layer. A cell with fewer than n repeats its last."""
        cells = self.cells.ravel()
        counts = np.bincount(cells)[:CELLS, None]
        places = counts.cumsum(axis=0) - counts + np.minimum(np.arange(counts.max()), counts - 1)
        return np.asarray(cells.argsort(kind="stable")[places] % self.cells.shape[1])

    @cached_property
    def _layers(self) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """For each layer of each patch, its cell and where its row starts in a table of outcomes; and that table."""
        left, color = np.divmod(np.arange(COLORS**2), COLORS)
        states = color + COLORS * (np.maximum(LEVELS[left], LEVELS[color]) - LEVELS[color])
        layers, reaches = np.arange(len(self.cells))[:, None], np.arange(int(self.reach.max()) + 1)[:, None]
        table = np.where(LEVELS[color] >= reaches, layers[:, None] * STATES + states, _MISSED)
        rays = (layers * len(reaches) + self.reach) * COLORS**2
        return np.array([self.cells, rays], np.uint16), table.astype(np.uint8)

    @cached_property
    def _pixels_by_patch(self) -> tuple[NDArray[np.intp], NDArray[np.uint32], NDArray[np.intp], NDArray[np.intp]]:
        """The pixels and their patterns in the order of their patches; where each patch ends there, and its size."""
        pixels, counts = self.patches.argsort(axis=None, kind="stable"), np.bincount(self.patches.ravel())
        return pixels, self.patterns.take(pixels), counts.cumsum(), counts

    @cached_property
    def _colors(self) -> NDArray[np.void]:
        """(outcome, pattern): the `SHADED` colour. A game has few outcomes, so this order stays in the CPU's cache."""
        return SHADED.ravel().view(_RGB).take(self.tones.reshape(len(self.tones), -1).T)

    @cached_property
    def _pixel_indices(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return self.patches.astype(np.intp), self.patterns.astype(np.intp) * self.tones[0].size


class ReliefCanvas:
    """The picture of the grid that was last drawn, of which only the pixels that differ are redrawn for the next.

    One thread may use it at a time, and none after an exception.
    """

    def __init__(self, tables: Tables, grid: Grid) -> None:
        self._tables, self._content = tables, grid.tobytes()
        self._draw_whole(grid)

    def draw(self, grid: Grid) -> Picture:
        """The picture of a grid, as a new array."""
        if (content := grid.tobytes()) != self._content:
            self._update(grid)
            self._content = content
        return self._picture.copy()

    def _draw_whole(self, grid: Grid) -> None:
        self._pairs = color_pairs(grid)
        self._outcomes = self._tables.outcomes(self._pairs)
        self._picture = self._tables.draw(grid, SHADED)

    def _update(self, grid: Grid) -> None:
        pairs = color_pairs(grid)
        cells = (pairs != self._pairs).nonzero()[0]
        if len(cells) > MAX_CHANGED_CELLS:
            self._draw_whole(grid)
            return
        tables, self._pairs = self._tables, pairs
        is_affected = np.zeros(len(self._outcomes), np.bool_)
        is_affected[tables.patches_of_cells.take(cells, axis=0)] = True
        patches = is_affected.nonzero()[0]
        outcomes = tables.outcomes(pairs, patches)
        differs = outcomes != self._outcomes.take(patches)
        patches, outcomes = patches[differs], outcomes[differs]
        self._outcomes[patches] = outcomes
        tables.redraw(self._picture, patches, outcomes)


def color_pairs(grid: Grid) -> NDArray[np.uint8]:
    """All that a cell's state depends on: its left neighbour's colour times `COLORS`, plus its own. Then the stage."""
    pairs, colors = np.zeros(CELLS + 1, np.uint8), grid.ravel()
    pairs[1:CELLS] = colors[:-1]
    pairs[:CELLS:SIDE] = colors[::SIDE]  # The first column has no left neighbour, which is like having an equal one.
    pairs *= np.uint8(COLORS)
    pairs[:CELLS] += colors
    return pairs


def file_name(camera: Camera) -> str:
    return f"v{VERSION}-{camera.size}px-tilt{camera.tilt}-yaw{camera.yaw}-at{camera.distance}-top{camera.top}.npz"
