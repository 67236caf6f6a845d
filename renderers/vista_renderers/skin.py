"""The grid as another game would draw it, in generated tiles and sprites."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import SEEDS, own_member, picture_space, validate_numbers
from vista_renderers.flat import CellCoordinates
from vista_renderers.grid import (
    COLORS,
    PALETTE,
    SIDE,
    Grid,
    Picture,
    apply_palette,
    as_grid,
    as_picture,
    middle_of,
    seeded,
)
from vista_renderers.materials import BASE, GROUNDS, PERIOD, THINGS, TILE, TONES, Material, Tones
from vista_renderers.reading import nearest_template

EDGED = 3
"""The least side of a cell that has room for edges."""
LIT, SHADOWED = COLORS * TONES, 2 * COLORS * TONES
"""What is added to a pixel's index on a lit edge, and on one in shadow."""


@dataclass(frozen=True)
class Skin(CellCoordinates):
    """Each colour as a material: the six greys as grounds such as grass, the others as walls and sprites.

    The seed deals out the materials and draws them. Up to a `strength` of 0.5 the textures fade in, in the game's own
    colours. From there to 1, one colour after another gives way to its material's.

    `scale` is a cell's side in pixels. The art is drawn for 8, and sampled for any other. Below 3 cells have no edges.
    """

    seed: int = 0
    strength: float = 1.0
    scale: int = TILE

    def __post_init__(self) -> None:
        validate_numbers(self, int, seed=SEEDS, scale=(1, 16))
        validate_numbers(self, float, strength=(0, 1))

    @cached_property
    def space(self) -> gym.Space[Picture]:  # type: ignore[override]
        return picture_space(SIDE * self.scale)

    @property
    def cellwise(self) -> bool:
        return self.scale < EDGED

    @cached_property
    def _cell_size(self) -> int:  # type: ignore[override]
        return self.scale

    def render(self, grid: Grid) -> Picture:
        return paint(as_grid(grid), self.tiles, self.palette)

    def decode(self, observation: Picture) -> Grid:
        """The grid that gave this picture."""
        grid = self._match(observation)
        if not np.array_equal(Skin.render(self, grid), observation):
            raise ValueError("Only an unaltered picture from this renderer can be decoded.")
        return grid

    def read(self, observation: Picture) -> Grid:
        return self._match(observation) if own_member(self, "read") else super().read(observation)

    def _match(self, observation: Picture) -> Grid:
        """Compare the inside of each cell, which its neighbours never change, with the tiles of that place."""
        count, tile, inside = SIDE // PERIOD, self.scale, self._inside
        cells = as_picture(observation, SIDE * tile).reshape(count, PERIOD, tile, count, PERIOD, tile, 3)
        samples = cells[:, :, inside, :, :, inside].transpose(1, 4, 0, 3, 2, 5, 6).reshape(PERIOD**2, count**2, -1)
        colors = nearest_template(samples, self._insides).reshape(PERIOD, PERIOD, count, count)
        return colors.transpose(2, 0, 3, 1).reshape(SIDE, SIDE)

    @property
    def _inside(self) -> slice:
        return slice(None) if self.cellwise else slice(1, -1)

    @cached_property
    def _insides(self) -> NDArray[np.uint8]:
        insides = self.palette[self.tiles[..., self._inside, self._inside]]
        return np.asarray(insides.reshape(COLORS, PERIOD**2, -1).swapaxes(0, 1))

    @cached_property
    def tiles(self) -> Tones:
        """Indices into `palette`, as (colour, row, column, y, x). Rows and columns repeat across the board."""
        samples = middle_of(np.arange(self.scale), self.scale, TILE)
        return np.asarray(_materials_and_tiles(self.seed)[1].take(samples, axis=3).take(samples, axis=4))

    @cached_property
    def palette(self) -> NDArray[np.uint8]:
        """The RGB of every tone: as it is, then lit, then in shadow."""
        natural = np.array([material.colors for material in _materials_and_tiles(self.seed)[0]], float)
        depth = min(1.0, 2 * self.strength)
        relief = (natural - natural[:, BASE, None]).mean(axis=-1, keepdims=True)
        towards_grey = 0.22 * (128.0 - PALETTE[:, None])  # Pure black and white have no room for a texture.
        colors = PALETTE[:, None] + depth * (towards_grey + relief)
        swapped = seeded("skin order", self.seed).permutation(COLORS)[: round(COLORS * max(0, 2 * self.strength - 1))]
        colors[swapped] = natural[swapped]
        return with_edges(_kept_apart(np.rint(colors).clip(0, 255).astype(np.uint8)), depth)


def cut_tiles(sheets: list[Tones]) -> Tones:
    """Sheets as (material, row, column, y, x), with each tone as an index into the palette of all the materials."""
    tiles = np.array(sheets).reshape(-1, PERIOD, TILE, PERIOD, TILE).swapaxes(2, 3)
    return np.ascontiguousarray(tiles + TONES * np.arange(len(sheets), dtype=np.uint8).reshape(-1, 1, 1, 1, 1))


def with_edges(colors: NDArray[np.uint8], depth: float = 1.0) -> NDArray[np.uint8]:
    """The palette for 16 materials' colours: as they are, then lit, then in shadow."""
    flat = colors.reshape(-1, 3).astype(float)
    return np.rint(np.concatenate([flat, flat + 0.4 * depth * (255 - flat), flat * (1 - 0.5 * depth)])).astype(np.uint8)


def paint(cells: Grid, tiles: Tones, palette: NDArray[np.uint8]) -> Picture:
    """A map of materials as a picture. A higher number stands above a lower one, lit from the top left."""
    (height, width), tile = cells.shape, tiles.shape[-1]
    pixels = tiles[cells, np.arange(height)[:, None] % PERIOD, np.arange(width) % PERIOD]
    edges = np.zeros_like(pixels)
    for levels, marks in ((cells, edges), (cells.T, edges.transpose(1, 0, 3, 2))) if tile >= EDGED else ():
        before, after = levels[:-1], levels[1:]
        marks[1:, :, 0][after > before] = LIT
        marks[1:, :, 0][after < before] = SHADOWED
        marks[:-1, :, -1][after != before] = SHADOWED
    return apply_palette((pixels + edges).swapaxes(1, 2).reshape(height * tile, width * tile), palette)


@lru_cache(maxsize=16)
def _materials_and_tiles(seed: int) -> tuple[list[Material], Tones]:
    """Each colour's material, and their tiles."""
    random = seeded("skin", seed)
    groups = list(GROUNDS.values()), list(THINGS.values())
    materials = [group[index] for group in groups for index in random.permutation(len(group))]
    return materials, cut_tiles([material.draw(random) for material in materials])


def _kept_apart(colors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Nudge any tone that two materials share, which makes the view lossless for every seed and strength."""
    owners: dict[bytes, int] = {}
    bases_first = sorted(np.ndindex(COLORS, TONES), key=lambda place: place[1] != BASE)
    for material, tone in bases_first:
        color = colors[material, tone]
        step = 1 if color[2] < 128 else -1
        while owners.setdefault(color.tobytes(), material) != material:
            color[2] = int(color[2]) + step
    return colors
