"""Renderers that recolour or turn another renderer's view, and lose no information."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import SEEDS, is_cellwise, validate_flag, validate_numbers
from vista_renderers.composite import Wrapper
from vista_renderers.grid import CELLS, COLORS, SIDE, Grid, Point, Region, as_cell, as_grid, cell_of
from vista_renderers.members import cells_of_text, text_of_region
from vista_renderers.registry import built_in


@dataclass(frozen=True)
class Perturbation(Wrapper):
    """Shows a changed grid through another renderer, and maps clicks and decoded grids back to the game's own."""

    def render_region(self, grid: Grid, region: Region) -> str:
        return text_of_region(self._inner, self._change(grid), region)

    def render_cells(self, grid: Grid) -> NDArray[np.str_]:
        return cells_of_text(self._inner, self._change(grid))


@built_in("recolor")
@dataclass(frozen=True)
class Recolor(Perturbation):
    """Permutes the 16 colours by `seed`, so that none keeps its own."""

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_numbers(self, int, seed=SEEDS)

    @property
    def cellwise(self) -> bool:
        return is_cellwise(self._inner)

    @cached_property
    def colors(self) -> tuple[int, ...]:
        """`colors[c]` is shown in place of the game's colour `c`."""
        # A hash, unlike numpy's generators, gives a stored run the same colours under every future version.
        cycle = sorted(range(COLORS), key=lambda color: sha256(f"{self.seed} {color}".encode()).digest())
        return tuple(cycle[cycle.index(color) - 1] for color in range(COLORS))

    def locate(self, grid: Grid, x: int, y: int) -> Point | None:
        return super().locate(grid, *as_cell(x, y))

    def _change(self, grid: Grid) -> Grid:
        return np.array(self.colors, np.uint8).take(as_grid(grid))

    def _restore(self, shown: Grid) -> Grid:
        return np.argsort(self.colors).astype(np.uint8).take(shown)


@built_in("reorient")
@dataclass(frozen=True)
class Reorient(Perturbation):
    """Mirrors the board from left to right if `mirror`, then gives it `turns` quarter turns anticlockwise.

    Unless given, `turns` is 1 without `mirror` and 0 with it. Clicks follow the picture, but the keys do not: the key
    that moved a piece up now moves it some other way on screen, which changes the task.
    """

    turns: int | None = None
    mirror: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_flag(self, "mirror")
        if self.turns is None:
            object.__setattr__(self, "turns", int(not self.mirror))
        validate_numbers(self, int, turns=(-4, 4))
        object.__setattr__(self, "turns", (self.turns or 0) % 4)

    def pick(self, grid: Grid, x: float, y: float) -> Point | None:
        shown = super().pick(grid, x, y)
        return shown and cell_of(int(self._sources[shown[1], shown[0]]))

    def locate(self, grid: Grid, x: int, y: int) -> Point | None:
        x, y = as_cell(x, y)
        row, column = divmod(int(self._places[y, x]), SIDE)
        return self._inner.locate(self._change(grid), column, row)

    @property
    def hidden(self) -> Callable[[Grid], Any]:
        hidden = super().hidden
        return lambda grid: self._restore(hidden(grid))

    def _change(self, grid: Grid) -> Grid:
        return as_grid(grid).take(self._sources)

    def _restore(self, shown: Grid) -> Grid:
        return np.take(shown, self._places)

    @cached_property
    def _sources(self) -> NDArray[np.intp]:
        """For each shown place, the number of the game's cell."""
        cells = np.arange(CELLS).reshape(SIDE, SIDE)
        return np.rot90(np.fliplr(cells) if self.mirror else cells, self.turns or 0)

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        """For each of the game's cells, the number of the place where it is shown."""
        return self._sources.argsort(axis=None).reshape(SIDE, SIDE)
