"""Drawing the grids of many envs at once, each in its own view."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import Renderer, is_cellwise
from vista_renderers.composite import views_of
from vista_renderers.draw import Draw
from vista_renderers.grid import CELLS, COLORS, SIDE, middle_of, uniform

MAX_TABLE_BYTES = 256 << 20


class BatchCanvas:
    """The observations of `count` envs, of which only what has changed is drawn again.

    Where each pixel shows one cell and nothing of its neighbours, all envs are drawn together from a table of every
    pixel in every colour. Otherwise each is drawn by its view.
    """

    def __init__(self, renderer: Renderer, count: int) -> None:
        shape = renderer.space.shape or ()
        self.observations = np.zeros((count, *shape), np.uint8)
        self._grids = np.zeros((count, CELLS), np.uint8)
        self._views: list[Any] = [None] * count
        self._stale: list[int] = []
        """The envs whose view has changed."""
        views = renderer.count if isinstance(renderer, Draw) else 1
        fits = views * COLORS * self.observations[0].size <= MAX_TABLE_BYTES
        self._has_tables = fits and all(map(is_cellwise, views_of(renderer)))
        if self._has_tables:
            self._numbers: dict[Renderer, int] = {}
            self._table_of_env = np.zeros(count, np.intp)
            self._pixels, self._area = _pixels_of_cells(*shape[:2]), shape[0] * shape[1]
            self._pixel = np.dtype(f"V{self.observations[0].size // self._area}")
            self._tables = np.zeros((int(views), COLORS, *shape), np.uint8)

    def set_view(self, env: int, view: Renderer) -> None:
        """Draw this env in this view from now on."""
        if self._views[env] is not None and (view is self._views[env] or view == self._views[env]):
            return
        self._stale.append(env)
        if not self._has_tables:
            self._views[env] = copy.deepcopy(view)  # A view may keep its last picture, to redraw only part of it.
            return
        if (number := self._numbers.get(view)) is None:
            number = self._numbers[view] = len(self._numbers)
            self._tables[number] = [view.render(uniform(color)) for color in range(COLORS)]
        self._views[env], self._table_of_env[env] = view, number

    def draw(self, grids: NDArray[np.uint8]) -> None:
        """Bring `observations` up to these grids, as (env, cell)."""
        stale, self._stale = self._stale, []
        changes = grids != self._grids
        if not self._has_tables:
            for env in {*stale, *np.flatnonzero(changes.any(axis=1)).tolist()}:
                self.observations[env] = self._views[env].render(grids[env].reshape(SIDE, SIDE))
        else:
            changes[stale] = True
            self._draw_cells(np.flatnonzero(changes), grids.ravel())
        self._grids[:] = grids

    def _draw_cells(self, changed: NDArray[np.intp], colors: NDArray[np.uint8]) -> None:
        tables, shown = (array.ravel().view(self._pixel) for array in (self._tables, self.observations))
        for start in range(0, len(changed), 1 << 15):  # Small temporaries stay in the processor's cache.
            places = changed[start : start + (1 << 15)]
            envs, pixels = places >> 12, self._pixels.take(places & (CELLS - 1), axis=1)
            sources = (self._table_of_env.take(envs) * COLORS + colors.take(places)) * self._area
            shown.put(pixels + envs * self._area, tables.take(pixels + sources))


def _pixels_of_cells(height: int, width: int) -> NDArray[np.intp]:
    """(n, cell): the pixels that show the cell. One that has fewer than the others repeats its last."""

    def along(length: int) -> NDArray[np.intp]:
        ends = np.searchsorted(middle_of(np.arange(length), length, SIDE), np.arange(SIDE + 1))
        return np.asarray(np.minimum(ends[:-1] + np.arange(np.diff(ends).max())[:, None], ends[1:] - 1))

    return (along(height)[:, None, :, None] * width + along(width)[None, :, None, :]).reshape(-1, CELLS)
