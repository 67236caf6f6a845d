"""How a model writes points and regions: in the pixels of the picture that it gets, or in thousandths of its sides."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, get_args

from vista_agents.messages import Tool
from vista_agents.protocols import MemoryReader, Region, SetupError
from vista_agents.tools.results import ToolResult, describe_region
from vista_agents.traits import NO_LIMIT, PictureLimit, Units

FULL_SCALE = 1000
IN_THOUSANDTHS = (
    "On a picture, points and regions are in thousandths of the whole frame's width and height: (0, 0) is the top "
    "left and (1000, 1000) the bottom right. On text they are in columns and rows."
)


def checked_units(units: Any) -> Units:
    """Return `units`, or raise `SetupError` if there are no such units."""
    for known in get_args(Units):
        if units == known:
            return known  # type: ignore[no-any-return]
    raise SetupError(f"coordinates is {units!r}. Choose from {', '.join(get_args(Units))}.")


def with_units(tool: Tool, units: Units) -> Tool:
    """A tool that has points or regions, with a description that gives their units."""
    return tool if units == "pixels" else replace(tool, description=f"{tool.description} {IN_THOUSANDTHS}")


def is_picture(memory: MemoryReader, turn: int = -1, frame: int = -1) -> bool:
    """Whether the coordinates of a frame are pixels, and not the cells of a text."""
    if not all(memory.size(turn, frame)):
        return False
    try:
        return bool(memory.read_pixels(turn, frame, rows=1, columns=1).ndim == 3)
    except ValueError:  # Only a text that does not give each cell has no samples.
        return False


@dataclass(frozen=True)
class Coordinates:
    """Converts between what a model writes and the coordinates of one frame, which the memory and the controls take.

    `size` is the frame's width and height, and `None` if nothing is converted. `scaled` is the smaller picture in whose
    pixels the model writes. Without one, it writes thousandths.
    """

    size: tuple[int, int] | None = None
    scaled: tuple[int, int] | None = None

    @classmethod
    def of(
        cls, memory: MemoryReader, units: Units, turn: int = -1, frame: int = -1, limit: PictureLimit = NO_LIMIT
    ) -> Coordinates:
        """The conversion for a frame of the memory. A text stays in cells."""
        if units == "pixels" and limit == NO_LIMIT:
            return cls()
        size = memory.size(turn, frame)
        scaled = limit.fit(size) if units == "pixels" else None
        return cls(size, scaled) if scaled != size and is_picture(memory, turn, frame) else cls()

    @property
    def _extent(self) -> tuple[int, int]:
        return self.scaled or (FULL_SCALE, FULL_SCALE)

    def point_from_model(self, x: Any, y: Any) -> tuple[int, int]:
        """The pixel at a point that the model wrote. Raises a `ValueError` if it is outside the frame."""
        if self.size is None:
            return x, y
        right, bottom = (length - bool(self.scaled) for length in self._extent)
        if not all(type(value) in (int, float) and 0 <= value <= last for value, last in ((x, right), (y, bottom))):
            raise ValueError(f"({x}, {y}) is not within the frame, which has x 0 to {right} and y 0 to {bottom}.")
        if self.scaled:  # A pixel stands for its middle. 0 stays 0, which some models write in an unused field.
            x, y = x and x + 0.5, y and y + 0.5
        x, y = (min(int(v * n // m), n - 1) for v, n, m in zip((x, y), self.size, self._extent, strict=True))
        return x, y

    def point_for_model(self, x: int, y: int) -> tuple[int, int]:
        """The middle of a pixel, as the model would write it."""
        if self.size is None:
            return x, y
        middles = ((v + 0.5) * m / n for v, n, m in zip((x, y), self.size, self._extent, strict=True))
        # Of two thousandths that are equally near, the lower one stays within the pixel.
        x, y = (int(middle) if self.scaled else math.ceil(middle - 0.5) for middle in middles)
        return x, y

    def region_from_model(self, region: Region) -> Region:
        """The pixels of a region that the model wrote. Raises a `ValueError` if it is not within the frame."""
        if self.size is None:
            return region
        (x, y, width, height), (right, bottom) = region, self._extent
        if not (0 <= x < x + width <= right and 0 <= y < y + height <= bottom):
            raise ValueError(
                f"The region {describe_region(region)} is not within the frame. It needs x and y of 0 or more, width "
                f"and height of 1 or more, x + width of {right} at most, and y + height of {bottom} at most."
            )
        return _rescaled(region, self._extent, self.size)

    def region_for_model(self, region: Region) -> Region:
        """A region of pixels, as the model would write it."""
        return region if self.size is None else _rescaled(region, self.size, self._extent)


def relabel(result: ToolResult, coordinates: Callable[[int, int], Coordinates]) -> None:
    """Put the regions in a result's labels into the model's units. Its sources stay in pixels, for the replay."""

    def restated(label: str, source: Any) -> str:
        if "region" not in source or not (convert := coordinates(source["turn"], source["frame"])).size:
            return label
        region = convert.region_for_model(source["region"])
        return label.removesuffix(describe_region(source["region"])) + describe_region(region)

    restatements = {s["label"]: restated(s["label"], s) for s in result.sources if "label" in s and result.texts}
    result.texts = [text | {"label": restatements.get(text["label"], text["label"])} for text in result.texts]
    result.pictures = [replace(picture, label=restated(picture.label, picture.source)) for picture in result.pictures]
    result.sources = [source | {"label": restated(source.get("label", ""), source)} for source in result.sources]


def _rescaled(region: Region, old: tuple[int, int], new: tuple[int, int]) -> Region:
    """Move each edge to the nearest line of the new scale. A side under one new unit becomes the unit at its middle."""
    spans = []
    for start, length, before, after in zip(region[:2], region[2:], old, new, strict=True):
        first, end = ((2 * edge * after + before) // (2 * before) for edge in (start, start + length))
        middle = (2 * start + length) * after // (2 * before)
        spans.append((middle, 1) if length * after < before else (first, end - first))
    (x, width), (y, height) = spans
    return x, y, width, height
