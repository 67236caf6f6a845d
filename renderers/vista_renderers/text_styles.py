"""The encodings of a text view. Each writes any rectangle of cells, and parses a whole grid."""

import json
import re
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from vista_renderers.grid import CELLS, COLORS, SIDE, Grid


class Style(Protocol):
    def write(self, cells: Grid, x: int, y: int, ruler: bool) -> str:
        """The text of a rectangle whose top left cell is `(x, y)`."""

    def parse(self, text: str, ruler: bool) -> ArrayLike:
        """The cells of a text, which is stripped and in lower case."""


@dataclass(frozen=True)
class Table:
    """A line for each row, and a symbol for each cell."""

    name: str
    symbols: tuple[str, ...]
    gap: str

    def write(self, cells: Grid, x: int, y: int, ruler: bool) -> str:
        symbols = [symbol.rjust(2) for symbol in self.symbols] if ruler and self.gap else self.symbols
        lines = map(self.gap.join, np.array(symbols, object).take(cells).tolist())
        if not ruler:
            return "\n".join(lines)
        columns = [f"{column:02}" for column in range(x, x + cells.shape[1])]
        # Where a cell is one character wide, a column's number is written downwards.
        heads = [self.gap.join(columns)] if self.gap else ["".join(digits) for digits in zip(*columns, strict=True)]
        numbered = (f"{row:02}| {line}" for row, line in enumerate(lines, y))
        return "\n".join([*(f" x| {head}" for head in heads), *numbered])

    def parse(self, text: str, ruler: bool) -> ArrayLike:
        lines = text.splitlines()
        if ruler:
            lines = [line.partition("|")[2] for line in lines if not line.lstrip().startswith("x")]
        rows = [line.split() if self.gap else list(line.strip()) for line in lines]
        if len(rows) != SIDE or any(len(row) != SIDE for row in rows):
            raise ValueError(
                f"A {self.name} text grid has {SIDE} lines of {SIDE} cells, {CELLS} in all, "
                f"not {len(rows)} lines with {sum(map(len, rows))}."
            )
        colors = {symbol: color for color, symbol in enumerate(self.symbols)}
        try:
            return [[colors[symbol] for symbol in row] for row in rows]
        except KeyError as error:
            raise ValueError(f"A cell is one of {' '.join(colors)}, not {error}.") from None


class Json:
    """A list of rows. With a ruler, an object that lists the columns and has each row under its number."""

    def write(self, cells: Grid, x: int, y: int, ruler: bool) -> str:
        rows = [_compact(row) for row in cells.tolist()]
        if not ruler:
            return "[" + ",\n".join(rows) + "]"
        numbered = ",\n".join(f'"{number}":{row}' for number, row in enumerate(rows, y))
        return f'{{"columns":{_compact(list(range(x, x + cells.shape[1])))},"rows":{{\n{numbered}}}}}'

    def parse(self, text: str, ruler: bool) -> ArrayLike:
        value: Any = json.loads(text)
        return [value["rows"][str(row)] for row in range(SIDE)] if ruler else list(value)


class Runs:
    """A line for each row, with `color*length` for each run of one colour. With a ruler, `first-last=color`."""

    def write(self, cells: Grid, x: int, y: int, ruler: bool) -> str:
        lines = ["row: columns=color" if ruler else "each row as color*length"]
        for number, row in enumerate(cells, y):
            starts = [0, *(np.flatnonzero(row[1:] != row[:-1]) + 1).tolist()]
            runs = zip(row[starts].tolist(), starts, [*starts[1:], len(row)], strict=True)
            if ruler:
                lines.append(f"{number}: " + " ".join(f"{_span(x + a, x + b)}={color}" for color, a, b in runs))
            else:
                lines.append(" ".join(f"{color}*{end - start}" for color, start, end in runs))
        return "\n".join(lines)

    def parse(self, text: str, ruler: bool) -> ArrayLike:
        rows = []
        for line in text.splitlines()[1:]:
            if ruler:
                spans = (run.split("=") for run in line.split()[1:])
                runs = [(int(color), len(range(SIDE)[_parse_span(span)])) for span, color in spans]
            else:
                runs = [(int(color), int(length)) for color, length in (run.split("*") for run in line.split())]
            if (total := sum(length for _, length in runs)) != SIDE or any(length < 1 for _, length in runs):
                raise ValueError(f"The runs of a row cover {SIDE} cells, not {total}.")
            rows.append([color for color, length in runs for _ in range(length)])
        return rows


class Objects:
    """The commonest colour, then a line for each patch of another: its box and, unless it fills the box, its shape.

    A shape has `#` for the patch's cells and `/` between its rows. A ruler numbers those rows.
    """

    LINE = re.compile(r"(?:background|color) (\d\d?), x ([\d-]+), y ([\d-]+)(?:, shape (\S+))?")

    def write(self, cells: Grid, x: int, y: int, ruler: bool) -> str:
        from scipy import ndimage

        height, width = cells.shape
        background = int(np.bincount(cells.ravel()).argmax())
        found = []
        for color in set(np.unique(cells).tolist()) - {background}:
            labels = ndimage.label(cells == color)[0]
            for label, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
                line = f"color {color}, x {_span(x + columns.start, x + columns.stop)}, "
                line += f"y {_span(y + rows.start, y + rows.stop)}"
                if not (patch := labels[rows, columns] == label).all():
                    shape = enumerate(map("".join, np.where(patch, "#", ".").tolist()), y + rows.start)
                    line += ", shape " + "/".join(f"{number}:" * ruler + row for number, row in shape)
                found.append((rows.start, columns.start, line))
        head = f"background {background}, x {_span(x, x + width)}, y {_span(y, y + height)}"
        return "\n".join([head, *(line for _, _, line in sorted(found))])

    def parse(self, text: str, ruler: bool) -> ArrayLike:
        grid = np.full((SIDE, SIDE), -1)
        for line in text.splitlines():
            if not (match := self.LINE.fullmatch(line.strip())):
                raise ValueError(f"An object is written as 'color 9, x 10-11, y 3', not as {line!r}.")
            color, columns, rows, shape = match.groups()
            patch = shape and [[mark == "#" for mark in row.rpartition(":")[2]] for row in shape.split("/")]
            grid[_parse_span(rows), _parse_span(columns)][np.array(patch) if patch else ...] = int(color)
        return grid


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _span(start: int, end: int) -> str:
    return str(start) if end == start + 1 else f"{start}-{end - 1}"


def _parse_span(span: str) -> slice:
    first, _, last = span.partition("-")
    return slice(int(first), int(last or first) + 1)


STYLES: dict[str, Style] = {
    "decimal": Table("decimal", tuple(map(str, range(COLORS))), " "),
    "hex": Table("hex", tuple(f"{color:x}" for color in range(COLORS)), ""),
    "json": Json(),
    "runs": Runs(),
    "objects": Objects(),
}
MAX_LENGTH = {"runs": 7 * CELLS, "objects": 40 * CELLS}
"""Bounds for the styles whose longest text is not a board of one colour.

A cell that is a run of its own takes 6 characters. The costliest object is a thin one as large as the board, whose
127 cells take 4,400 characters.
"""
