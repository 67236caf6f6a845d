"""The pieces of a replay page. The browser unpacks each only when it is looked at, so a long run opens at once."""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

MAX_BYTES = 100_000_000
"""The most that a page's frames and transcript may take."""


class PageFull(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"This run's replay would pass the limit of {MAX_BYTES / 1e6:g} MB, even with one frame a turn. "
            "Watch it as a video instead, with `vista-gym export`."
        )


class Blobs:
    """Numbered pieces, as base64, that take `room` bytes at most. Equal ones are kept once."""

    def __init__(self, room: int) -> None:
        self.numbers: dict[str, int] = {}
        self.room = room

    def add(self, data: bytes) -> int:
        text = base64.b64encode(data).decode()
        if text not in self.numbers:
            if len(text) > self.room:
                raise PageFull
            self.numbers[text], self.room = len(self.numbers), self.room - len(text)
        return self.numbers[text]

    def deflate(self, data: bytes) -> int:
        return self.add(zlib.compress(data, 4))

    def json(self, value: Any) -> int:
        return self.deflate(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())
