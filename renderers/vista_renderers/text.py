"""The grid as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import read_from_shared_memory

from vista_renderers.flat import CellCoordinates
from vista_renderers.grid import CELLS, COLORS, SIDE, Grid, as_grid

_SYMBOLS = {"decimal": [str(color) for color in range(COLORS)], "hex": [f"{color:x}" for color in range(COLORS)]}
_SEPARATORS = {"decimal": " ", "hex": ""}


@dataclass(frozen=True)
class TextGrid(CellCoordinates):
    """64 lines of 64 cells: integers with spaces between, or with `style="hex"` one character a cell.

    Its coordinates are cells, not characters.
    """

    style: Literal["decimal", "hex"] = "decimal"

    def __post_init__(self) -> None:
        if self.style not in list(_SYMBOLS):
            raise ValueError(f"TextGrid's style must be 'decimal' or 'hex', not {self.style!r}.")

    @cached_property
    def space(self) -> gym.Space[str]:  # type: ignore[override]
        shortest, longest = (self.render(np.full((SIDE, SIDE), color, np.uint8)) for color in (0, COLORS - 1))
        charset = "".join(sorted({*"".join(_SYMBOLS[self.style]), *_SEPARATORS[self.style], "\n"}))
        return SharedText(len(longest), min_length=len(shortest), charset=charset)

    def render(self, grid: Grid) -> str:
        rows = np.array(_SYMBOLS[self.style], object).take(as_grid(grid)).tolist()
        return "\n".join(map(_SEPARATORS[self.style].join, rows))

    def decode(self, observation: str) -> Grid:
        """The grid that gave this text."""
        rows = [self._cells(line) for line in observation.removeprefix("\ufeff").strip().lower().splitlines()]
        if len(rows) != SIDE or any(len(row) != SIDE for row in rows):
            raise ValueError(
                f"A {self.style} text grid has {SIDE} lines of {SIDE} cells, {CELLS} in all, "
                f"not {len(rows)} lines with {sum(map(len, rows))}."
            )
        colors = {symbol: color for color, symbol in enumerate(_SYMBOLS[self.style])}
        try:
            return np.array([[colors[symbol] for symbol in row] for row in rows], np.uint8)
        except KeyError as error:
            raise ValueError(f"A cell is one of {' '.join(colors)}, not {error}.") from None

    def to_png(self, observation: str) -> bytes:
        """A picture of the text itself, black on white, for people to look at."""
        from PIL import Image, ImageDraw, ImageFont

        tiles, font = [], ImageFont.load_default(11)
        for symbol in _SYMBOLS[self.style]:
            tile = Image.new("RGB", (16, 16), "white")
            ImageDraw.Draw(tile).text((8, 8), symbol, "black", font, anchor="mm")
            tiles.append(np.asarray(tile))
        cells = np.array(tiles)[self.decode(observation)]
        return super().to_png(cells.swapaxes(1, 2).reshape(SIDE * 16, SIDE * 16, 3))

    def _cells(self, line: str) -> list[str]:
        return line.split() if _SEPARATORS[self.style] else list(line.strip())


class SharedText(gym.spaces.Text):
    """A `Text` space that gives true values in `AsyncVectorEnv`.

    That class reads its shared memory once, before any worker has written, and takes the result for a live view. For
    arrays it is one; for Gymnasium's own `Text` it is a tuple of strings that never changes.
    """


@dataclass(frozen=True)
class _LiveTexts(Sequence[str]):
    space: SharedText
    memory: Any
    count_: int

    def __len__(self) -> int:
        return self.count_

    def __getitem__(self, index: Any) -> Any:
        codes = np.frombuffer(self.memory.get_obj(), np.int32).reshape(self.count_, -1)
        if isinstance(index, slice):
            return tuple(gym.spaces.unflatten(self.space, row) for row in codes[index])
        return gym.spaces.unflatten(self.space, codes[index])

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(self)


@read_from_shared_memory.register(SharedText)
def _read_live_texts(space: SharedText, shared_memory: Any, n: int = 1) -> Sequence[str]:
    return _LiveTexts(space, shared_memory, n)
