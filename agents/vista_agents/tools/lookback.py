"""The tools that look at past frames: `inspect` and `read_pixels`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from vista_agents.protocols import MemoryReader, Region
from vista_agents.tools.arguments import Arguments
from vista_agents.tools.coordinates import is_picture
from vista_agents.tools.definition import ToolContext, ToolDefinition
from vista_agents.tools.results import ToolResult
from vista_agents.tools.symbols import legend_for

MAX_SAMPLES = 4096


class Box(Arguments):
    x: int = Field(description="The left edge.")
    y: int = Field(description="The top edge.")
    width: int = Field(description="How far it reaches to the right.")
    height: int = Field(description="How far it reaches down.")


class View(Arguments):
    label: str = Field("", max_length=200, description="Your name for this view.")
    turn: int = Field(description="0 is the opening view; each action adds one.")
    frame: int = Field(-1, description="From 0 within the turn; negative counts from the end.")
    region: Box | None = Field(None, description="In the whole frame's coordinates; leave out for all of it.")


class Inspect(Arguments):
    """Look again at any frames of any turns, free of cost. Every frame is kept, also those of an animation that you
    were not shown. A region of a picture is enlarged without smoothing; clicks and regions still use the whole frame's
    own coordinates."""

    question: str = Field(description="What you want to find out. Nobody answers it but you.")
    views: list[View] = Field(min_length=1, max_length=16, description="The frames or regions to look at.")


class SampledView(View):
    rows: int = Field(ge=1, le=MAX_SAMPLES, description="How many samples to take from top to bottom.")
    columns: int = Field(ge=1, le=MAX_SAMPLES, description="How many samples to take from left to right.")


class ReadPixels(Arguments):
    """Read exact values from any frames, free of cost. Each region is cut into `rows` by `columns` equal bins, and
    the centre of each bin is sampled: 4,096 samples a call at most. You get one string of symbols a row, the x and y of
    the samples in the whole frame's own coordinates, which clicks use too, and a palette. A letter or digit never
    changes its meaning. Past 62 colours, a note says how the samples are written. A frame that is text has its own
    symbols, and needs no palette."""

    question: str = Field(description="What you want to find out. Nobody answers it but you.")
    views: list[SampledView] = Field(min_length=1, max_length=64, description="The regions to sample.")


@dataclass(frozen=True)
class _Place:
    """Where a view is. The turn and frame count from 0, and the region is in the frame's own coordinates."""

    turn: int
    frame: int
    region: Region
    is_whole: bool
    facts: dict[str, Any]
    """What the model is told of it."""


def inspect(context: ToolContext, call: Inspect) -> ToolResult:
    memory, result = context.memory, ToolResult({"views": []})
    for i, view in enumerate(call.views):
        with _naming_view(i):
            place = _locate(context, view)
            before = len(result.pictures)
            result.show(memory, place.turn, place.frame, None if place.is_whole else place.region, view.label)
        scale: float = 1
        for picture in result.pictures[before:]:
            fit, size = context.picture_limit.fit, memory.size(place.turn, place.frame)
            scale = max(fit(picture.size)) * max(size) / (max(fit(size)) * max(place.region[2:]))
        # The label of what is shown already has the other facts.
        facts = {"frames": place.facts["frames"]} if context.switches.short_results else place.facts
        result.facts["views"].append(facts | {"scale": round(scale, 3)})
    return result


def read_pixels(context: ToolContext, call: ReadPixels) -> ToolResult:
    total = sum(view.rows * view.columns for view in call.views)
    if total > MAX_SAMPLES:
        raise ValueError(f"That is {total:,} samples, and a call may take {MAX_SAMPLES:,} at most.")
    memory, places, tables = context.memory, [], []
    for i, view in enumerate(call.views):
        with _naming_view(i):
            places.append(place := _locate(context, view))
            table = memory.read_pixels(place.turn, place.frame, place.region, rows=view.rows, columns=view.columns)
        tables.append([[_name(value) for value in row] for row in table.tolist()])
    pictures = [is_picture(memory, place.turn, place.frame) for place in places]
    colours = [name for table in itertools.compress(tables, pictures) for row in table for name in row]
    legend = legend_for(context, colours)
    result = ToolResult(dict(legend.facts))
    views = result.facts["views"] = []
    for view, place, cells, picture in zip(call.views, places, tables, pictures, strict=True):
        if picture:
            samples = [legend.gap.join(legend.symbols[name] for name in row) for row in cells]
        else:
            samples = list(map(_separator(memory, place, cells).join, cells))
        facts = place.facts
        source = {"turn": place.turn, "frame": place.frame}
        if context.switches.short_results:
            is_same_frame = bool(result.sampled) and source.items() <= result.sampled[-1].items()
            facts = ({"label": view.label} if view.label else {}) | ({} if is_same_frame else source)
        views.append(facts | _positions(context, view, place) | {"samples": samples})
        result.sampled.append(source | {"region": list(place.region), "label": view.label})
    return result


TOOLS = [
    ToolDefinition("inspect", Inspect, inspect, switch="inspect", has_coordinates=True, read_only=True),
    ToolDefinition("read_pixels", ReadPixels, read_pixels, switch="read_pixels", has_coordinates=True, read_only=True),
]


def _locate(context: ToolContext, view: View) -> _Place:
    memory, box, coordinates = context.memory, view.region, context.coordinates(view.turn, view.frame)
    given = (box.x, box.y, box.width, box.height) if box else (0, 0, 0, 0)
    is_whole = not any(given)  # Some models fill a region that they do not use with zeros.
    region = (0, 0, *memory.size(view.turn, view.frame)) if is_whole else coordinates.region_from_model(given)
    turn, count = view.turn % len(memory), len(memory.frames(view.turn))
    frame, told = view.frame % count, dict(zip(Box.model_fields, coordinates.region_for_model(region), strict=True))
    facts = {"label": view.label, "turn": turn, "frame": frame, "frames": count, "region": told}
    return _Place(turn, frame, region, is_whole, facts)


def _positions(context: ToolContext, view: SampledView, place: _Place) -> dict[str, str]:
    """The x of each column of samples and the y of each row, in the model's units."""
    x, y, width, height = place.region
    convert = context.coordinates(place.turn, place.frame).point_for_model
    across = [convert(centre, y)[0] for centre in _centres(x, width, view.columns)]
    down = [convert(x, centre)[1] for centre in _centres(y, height, view.rows)]

    def listed(values: list[int]) -> str:
        steps = {b - a for a, b in itertools.pairwise(values)}
        if context.switches.short_results and len(values) > 4 and len(steps) == 1:
            return f"{values[0]} to {values[-1]} step {steps.pop()}"
        return " ".join(map(str, values))

    return {"x": listed(across), "y": listed(down)}


def _separator(memory: MemoryReader, place: _Place, cells: list[list[str]]) -> str:
    """What goes between samples of a text: a space if the frame has one between its cells, or a cell needs one."""
    text, (width, _) = memory.show(place.turn, place.frame), memory.size(place.turn, place.frame)
    has_spaces = len(text.splitlines()[-1].split()) >= width > 1
    return " " if has_spaces or any(len(cell) > 1 for row in cells for cell in row) else ""


def _name(value: Any) -> str:
    return "#{:02X}{:02X}{:02X}".format(*value) if isinstance(value, list) else str(value)


def _centres(start: int, length: int, bins: int) -> list[int]:
    return [start + (2 * i + 1) * length // (2 * bins) for i in range(bins)]


@contextlib.contextmanager
def _naming_view(index: int) -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError) as error:
        raise ValueError(f"views.{index}: {error}") from None
