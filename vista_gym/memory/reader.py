"""Reading a visual memory: whole frames, enlarged crops and exact samples."""

from __future__ import annotations

import os
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vista_gym.memory.store import SqliteStore, Store
from vista_gym.memory.turn import Frames, Turn
from vista_gym.views import as_rgb, as_text, drawn_size, is_picture, size_of, view_for
from vista_renderers import Renderer, is_lossless, make_renderer, to_png
from vista_renderers.base import own_member
from vista_renderers.composite import is_scheduled
from vista_renderers.grid import Region
from vista_renderers.members import cells_of_text, has_both, picture_part, plain_observation, text_of_region
from vista_renderers.pictures import PictureView
from vista_renderers.reading import split_cells


class Episode:
    """One episode's turns. Turn 0 is the reset; negative turns and frames count from the end."""

    def __init__(self, store: Store, number: int | None, renderer: Renderer | None) -> None:
        self._store = store
        self._fixed = number
        self._renderer = renderer
        self._stored_renderer: tuple[int, Renderer | None, PictureView | None] | None = None
        self._recent: tuple[tuple[int, int], Frames] | None = None

    def __len__(self) -> int:
        """The number of turns."""
        return self._store.length(self._number) if self._store.episodes() else 0

    @property
    def settings(self) -> dict[str, Any]:
        """The `seed` and `options` of the reset, and the `renderer` that drew the grids, if frames are grids.

        Pictures that were seen through a view have it as `picture_view`.
        """
        return self._store.settings(self._number)

    @property
    def renderer(self) -> Renderer | None:
        """What turns a frame into an observation; `None` where frames are not grids."""
        return self._views()[0]

    @property
    def is_lossless(self) -> bool:
        """Whether the observations show all that the frames hold."""
        return all(is_lossless(view) for view in self._views() if view is not None)

    def history(self, start: int = 0, end: int | None = None) -> list[Turn]:
        """A record for each turn from `start` to `end`, as in a slice."""
        turns = range(len(self))[start:end]
        if not turns:
            return []
        records = self._store.records(self._number, turns.start, turns.stop)
        return [Turn.decode(turn, record) for turn, record in zip(turns, records, strict=True)]

    def frames(self, turn: int) -> tuple[Any, ...]:
        """A turn's frames, exactly as the game returned them. Arrays are read-only."""
        return tuple(self._frames(turn))

    def renderer_at(self, turn: int) -> Renderer | None:
        """The view that drew a turn's frames: `renderer` itself, unless that is or holds a schedule."""
        renderer = self.renderer
        if renderer is None or not is_scheduled(renderer):
            return renderer
        turn = _index("turn", turn, len(self))
        return view_for(renderer, self.history(turn, turn + 1)[0].info)

    def size(self, turn: int, frame: int = -1) -> tuple[int, int]:
        """A frame's width and height in the observation's coordinates: pixels, or cells of text."""
        stored, view = self._viewed(turn, frame), self.renderer_at(turn)
        return size_of(stored) if view is None else drawn_size(view.render(stored))

    def inspect(self, turn: int, frame: int = -1, region: Region | None = None) -> Any:
        """A frame as the agent saw it. A `region` of a picture is enlarged until its longer side is the frame's."""
        return self._look(turn, frame, region)[1]

    def show(self, turn: int, frame: int = -1, region: Region | None = None) -> bytes | str:
        """`inspect`, in the form that a model takes: PNG bytes, or text. Of a picture with a text, the picture."""
        return self.show_all(turn, frame, region)[0]

    def show_all(self, turn: int, frame: int = -1, region: Region | None = None) -> list[bytes | str]:
        """`show`, followed by the text that goes with the picture if the view has both."""
        if region is None and (render_png := own_member(self.renderer_at(turn), "render_png")):
            return [render_png(self._frame(turn, frame))]
        whole, seen = self._look(turn, frame, region)
        if self.renderer is not None and has_both(seen):
            return [to_png(seen["picture"]), seen["text"]]
        return [to_png(as_rgb(seen)) if is_picture(whole) else as_text(seen)]

    def read_pixels(
        self,
        turn: int,
        frame: int = -1,
        region: Region | None = None,
        *,
        rows: int | None = None,
        columns: int | None = None,
    ) -> NDArray[Any]:
        """Samples at the centres of `rows` by `columns` bins: RGB triples, or the cells of text or a grid.

        A sample on a grid line gives the colour under the line.
        """
        table, view = self._viewed(turn, frame), self.renderer_at(turn)
        if view is not None:
            plain = picture_part(plain_observation(view, table))
            table = cells_of_text(view, table) if isinstance(plain, str) else plain
        return _sample(table, region, rows, columns)

    @property
    def _number(self) -> int:
        if self._fixed is not None:
            return self._fixed
        if not (episodes := self._store.episodes()):
            raise IndexError("The memory is empty: no episode has been recorded.")
        return episodes[-1]

    def _frames(self, turn: int) -> Frames:
        key = self._number, _index("turn", turn, len(self))
        recent = self._recent
        if recent is None or recent[0] != key:
            recent = self._recent = key, self._store.frames(*key)
        return recent[1]

    def _frame(self, turn: int, frame: int) -> Any:
        frames = self._frames(turn)
        return frames[_index("frame", frame, len(frames))]

    def _viewed(self, turn: int, frame: int) -> Any:
        """A frame, which is drawn through the view if it is a picture that has one."""
        stored, view = self._frame(turn, frame), self._views()[1]
        return stored if view is None else view.render(as_rgb(stored))

    def _views(self) -> tuple[Renderer | None, PictureView | None]:
        """What draws the grids, or else the pictures."""
        number, known = self._number, self._stored_renderer
        if known is None or known[0] != number:
            if spec := self.settings.get("picture_view"):
                known = number, None, PictureView(self._renderer or spec, size_of(self._frame(0, -1)))
            else:
                known = number, self._find_renderer(), None
            self._stored_renderer = known
        return known[1:]

    def _look(self, turn: int, frame: int, region: Region | None) -> tuple[Any, Any]:
        """A frame's whole observation, and the region of it."""
        stored, view = self._viewed(turn, frame), self.renderer_at(turn)
        whole = stored if view is None else view.render(stored)
        if view is None or region is None or not (isinstance(whole, str) or has_both(whole)):
            return whole, _crop(whole, region)
        text = text_of_region(view, stored, _check_region(region, drawn_size(whole)))
        return whole, {"picture": _crop(whole["picture"], region), "text": text} if has_both(whole) else text

    def _find_renderer(self) -> Renderer | None:
        spec = self.settings["renderer"]
        if spec is None:
            if self._renderer is not None:
                raise ValueError("These frames are not grids, so no renderer can draw them another way.")
            return None
        if self._renderer is None and "name" not in spec:
            raise ValueError(
                f"These grids were drawn by {spec.get('class')}, which has no registered name. "
                "Pass `renderer=` when you open the memory."
            )
        return self._renderer or make_renderer(spec)


class Memory(Episode):
    """Every episode that was recorded. Its own methods read the latest."""

    def __init__(self, store: Store, renderer: Renderer | None = None) -> None:
        super().__init__(store, None, renderer)
        self.live = False
        """Whether an env is in the middle of this memory's latest episode."""
        self.announced: Any = None

    @classmethod
    def open(cls, path: str | os.PathLike[str], renderer: Any = None) -> Self:
        """Read a folder's memory, even while it is being written. `renderer` shows its grids another way.

        A renderer that has no registered name must be passed again.
        """
        return cls(SqliteStore(Path(path).expanduser()), None if renderer is None else make_renderer(renderer))

    @property
    def episode(self) -> int:
        """The latest episode's number. It counts from 0, and each reset adds one."""
        return self._number

    @property
    def episodes(self) -> list[Episode]:
        return [Episode(self._store, number, self._renderer) for number in self._store.episodes()]

    def announce(self, call: Any) -> None:
        """Keep these tool arguments with the next turn."""
        self.announced = call

    def close(self) -> None:
        self.live = False
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _index(what: str, index: int, count: int) -> int:
    if not -count <= index < count:
        raise IndexError(f"There is no {what} {index}. Valid {what}s: 0 to {count - 1}, or -1 for the last.")
    return int(index) % count


def _crop(observation: Any, region: Region | None) -> Any:
    """A region: of a picture, enlarged without smoothing until its longer side is the picture's."""
    if region is None:
        return observation
    x, y, width, height = _check_region(region, size_of(observation))
    if is_picture(observation):
        scale = max(observation.shape[:2]) / max(width, height)
        rows, columns = _centres(y, height, round(height * scale)), _centres(x, width, round(width * scale))
        return observation.take(rows, axis=0).take(columns, axis=1)
    if isinstance(observation, np.ndarray) and observation.ndim == 2:
        return observation[y : y + height, x : x + width]
    cells, gap = split_cells(as_text(observation))
    return "\n".join(gap.join(row[x : x + width]) for row in cells[y : y + height])


def _sample(observation: Any, region: Region | None, rows: int | None, columns: int | None) -> NDArray[Any]:
    """The value at the centre of each bin: RGB triples for a picture, else the cells. One bin a pixel by default."""
    x, y, width, height = (
        (0, 0, *size_of(observation)) if region is None else _check_region(region, size_of(observation))
    )
    rows, columns = height if rows is None else rows, width if columns is None else columns
    if rows < 1 or columns < 1:
        raise ValueError(f"rows and columns must be 1 or more, not {rows} and {columns}.")
    if is_picture(observation):
        table = as_rgb(observation)
    elif isinstance(observation, np.ndarray) and observation.ndim == 2:
        table = observation
    else:
        cells, _ = split_cells(as_text(observation))
        longest = max(map(len, cells))
        table = np.array([row + [""] * (longest - len(row)) for row in cells])
    return table.take(_centres(y, height, rows), axis=0).take(_centres(x, width, columns), axis=1)


def _centres(start: int, length: int, bins: int) -> NDArray[np.intp]:
    return start + (2 * np.arange(bins) + 1) * length // (2 * bins)


def _check_region(region: Region, size: tuple[int, int]) -> Region:
    """The region as Python integers, or a `ValueError` if it is not within a frame of this width and height."""
    if len(region) != 4 or not all(isinstance(value, Integral) for value in region):
        raise ValueError(f"A region is four integers (x, y, width, height), not {region!r}.")
    x, y, width, height = map(int, region)
    right, bottom = size
    if not (0 <= x < x + width <= right and 0 <= y < y + height <= bottom):
        raise ValueError(
            f"The region x={x}, y={y}, width={width}, height={height} is not within the frame. It needs x and y of 0 "
            f"or more, width and height of 1 or more, x + width of {right} at most, and y + height of {bottom} at most."
        )
    return x, y, width, height
