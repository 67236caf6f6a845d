"""What a tool returns: facts, frames from the memory, and pictures of its own."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vista_agents.messages import Picture, Reply
from vista_agents.protocols import MemoryReader, Region
from vista_agents.storage.transcript import Transcript

type ScaledSizes = dict[tuple[int, int], tuple[int, int]]
"""For each size of picture that was too large for the model, the size at which the model got it."""


@dataclass
class ToolResult:
    """What a tool returns. The model gets `facts` as JSON, with any frames that are text inside it, then pictures."""

    facts: dict[str, Any] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    texts: list[dict[str, Any]] = field(default_factory=list)
    sources: list[dict[str, Any]] = field(default_factory=list)
    """Where each frame came from, which is all that the transcript keeps of it."""
    sampled: list[dict[str, Any]] = field(default_factory=list)
    """The same for regions that were read but not shown, so that the replay can point to them."""

    def show(
        self, memory: MemoryReader, turn: int = -1, frame: int = -1, region: Region | None = None, label: str = ""
    ) -> Self:
        """Add a frame as the model would see it, or an enlarged region of one. Negative numbers count from the end."""
        parts = memory.show_all(turn, frame, region)
        turn = int(turn if turn >= 0 else turn + len(memory))
        frame = int(frame if frame >= 0 else frame + len(memory.frames(turn)))
        source: dict[str, Any] = {"turn": turn, "frame": frame} | ({"region": list(map(int, region))} if region else {})
        label = f"{label}: " * bool(label) + f"turn {turn}, frame {frame}"
        if region:
            label += f", region {describe_region(region)}"
        return self._add(parts, label, source)

    def _add(self, parts: Sequence[bytes | str], label: str, source: dict[str, Any]) -> Self:
        for part in parts:
            if isinstance(part, str):
                self.texts.append({"label": label, "rows": part.splitlines()})
            else:
                self.pictures.append(Picture(label, part, source))
        self.sources.append(source | {"label": label})
        return self

    def attach(self, label: str, picture: bytes | Image.Image | NDArray[np.uint8]) -> Self:
        """Add a picture that the tool made: PNG bytes, a Pillow image or an array."""
        if not isinstance(picture, bytes):
            file = io.BytesIO()
            (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, "PNG")
            picture = file.getvalue()
        if not picture.startswith(b"\x89PNG"):
            raise TypeError(f"The picture {label!r} is given as bytes, so it must be a PNG.")
        self.pictures.append(Picture(label, picture))
        return self

    def json_facts(self) -> dict[str, Any]:
        """The facts, with plain numbers and lists in place of NumPy's."""
        return dict(json.loads(json.dumps(self.facts, default=_from_numpy)))

    def reply(self, *, is_error: bool = False) -> Reply:
        facts = self.json_facts() | ({"shown": self.texts} if self.texts else {})
        return Reply(_dump(facts).encode(errors="replace").decode(), tuple(self.pictures), is_error)

    def record(self, transcript: Transcript) -> dict[str, Any]:
        """The fields of this result's event. Frames go by reference, and attached pictures beside the transcript."""
        attached = [
            {"label": picture.label, "index": index, "sha256": transcript.keep_picture(picture.png)}
            for index, picture in enumerate(self.pictures)
            if not picture.source
        ]
        extras = {name: value for name, value in (("sampled", self.sampled), ("attached", attached)) if value}
        return {"result": self.json_facts(), "pictures": self.sources, **extras}

    @classmethod
    def recorded(cls, event: Mapping[str, Any], memory: MemoryReader, transcript: Transcript) -> Self:
        """The result that an event records, with its frames drawn again. Pictures that were not kept are left out."""
        result = cls(event.get("result", {}))
        for source in filter(is_shown_alone, event["pictures"]):
            region = tuple(source["region"]) if "region" in source else None
            result._add(memory.show_all(source["turn"], source["frame"], region), source["label"], source)
        for picture in event.get("attached", ()):
            if png := transcript.picture(picture["sha256"]):
                result.pictures.insert(picture["index"], Picture(picture["label"], png))
        return result


def scaled_sizes(transcript: Transcript) -> ScaledSizes:
    """The sizes that the harness has logged as scaled down."""
    return {(e["width"], e["height"]): (e["sent_width"], e["sent_height"]) for e in transcript.events("scaled")}


def scale_pictures(reply: Reply, sizes: ScaledSizes) -> Reply:
    """The reply, with each picture that has one of these sizes at the size that goes with it."""

    def scaled(picture: Picture) -> Picture:
        image, file = Image.open(io.BytesIO(picture.png)).convert("RGB"), io.BytesIO()
        image.resize(sizes[picture.size], Image.Resampling.BOX).save(file, "PNG")
        return replace(picture, png=file.getvalue())

    return replace(reply, pictures=tuple(scaled(each) if each.size in sizes else each for each in reply.pictures))


def is_shown_alone(source: Mapping[str, Any]) -> bool:
    """Whether `show` added this frame. If not, it is part of an attached picture, as a filmstrip's tile is."""
    return f"turn {source['turn']}, frame {source['frame']}" in source.get("label", "")


def describe_region(region: Region) -> str:
    """A region in the words of the tools' own arguments."""
    return "x={}, y={}, width={}, height={}".format(*region)


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"A tool's facts must be JSON values, and {value!r:.80} is not one.")
    return value.tolist()


def _dump(value: Any, key: str = "") -> str:
    """JSON on one line, except that the rows of a frame or of samples stand one under another."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(str(k))}: {_dump(v, k)}" for k, v in value.items()) + "}"
    if isinstance(value, list) and key in ("rows", "samples"):
        return json.dumps(value, ensure_ascii=False, indent=0)
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """At most `most` items, evenly spaced, ending with the last and, if there is room, starting with the first."""
    if len(items) <= most:
        return list(items)
    if most == 1:
        return [items[-1]]
    return [items[round(i * (len(items) - 1) / (most - 1))] for i in range(most)]
