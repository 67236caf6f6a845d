"""What passes between a model and the harness, on any back end: it is shown a `Reply`, and gives a `Response`."""

from __future__ import annotations

import base64
import html
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Tool:
    """A tool as a model sees it. `schema` is the JSON schema of its arguments."""

    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A model's call of a tool. `arguments` is the raw text if the model wrote no valid JSON object."""

    id: str
    name: str
    arguments: Mapping[str, Any] | str


@dataclass(frozen=True)
class Picture:
    """A PNG with the label that goes just before it. `source` says where in the memory it came from."""

    label: str
    png: bytes = field(repr=False)
    source: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height in pixels."""
        return struct.unpack_from(">II", self.png, 16)


@dataclass(frozen=True)
class Reply:
    """What the model is shown: text (JSON, for a tool's result), then pictures.

    `reward` is the sum of the env's rewards for the actions that the call took. It is for a trainer, and is not shown.
    """

    text: str
    pictures: tuple[Picture, ...] = ()
    is_error: bool = False
    reward: float = 0.0

    @property
    def images(self) -> list[bytes]:
        """The pictures as PNG bytes."""
        return [picture.png for picture in self.pictures]

    @property
    def parts(self) -> list[str | bytes]:
        """All that is shown, in order: the text, then each picture's label, if it has one, and its PNG."""
        parts: list[str | bytes] = [self.text]
        for picture in self.pictures:
            parts += [picture.label, picture.png] if picture.label.strip() else [picture.png]
        return parts

    def _repr_html_(self) -> str:
        figures = "".join(
            f'<figure style="display:inline-block;margin:4px"><figcaption>{html.escape(picture.label)}</figcaption>'
            f'<img alt="" src="data:image/png;base64,{base64.b64encode(picture.png).decode()}"></figure>'
            for picture in self.pictures
        )
        return f'<pre style="white-space:pre-wrap">{html.escape(self.text)}</pre>{figures}'


@dataclass(frozen=True)
class Response:
    """What the model said. If it ran into an output limit it is `cut`, and has no calls.

    It is also `capped` if that limit was the user's, a server's or a CLI's, and not the model's own. `received` is the
    response as its provider must be sent it again, with any signed or encrypted reasoning, in JSON values.
    """

    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    cut: bool = False
    capped: bool = False
    received: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Usage:
    """Tokens and US dollars. `input_tokens` includes the cached ones; a `cost` of `None` is unknown, not free."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )
