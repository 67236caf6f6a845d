"""The append-only log of a run: one JSON object a line."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from vista_agents.storage.files import write_file
from vista_agents.storage.secrets import blank

ATTACHMENTS = "attachments"
"""The folder beside a transcript for pictures that the memory cannot draw again."""
MAX_DEPTH = 100
"""How deeply a stored value may be nested. Python's stack and pydantic's both end at a few hundred levels."""


class Transcript:
    """Events, each with its `kind`, `turn` and `time`. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._mended = False

    def write(self, kind: str, turn: int, /, *, sync: bool = False, **fields: Any) -> None:
        """Append an event, with its secrets blanked. With `sync`, it and all before it survive a power cut."""
        if self.path is None:
            return
        event = {"kind": kind, "turn": turn, "time": round(time.time(), 3), **blank(limit_depth(fields))}
        line = json.dumps(event, default=lambda value: blank(repr(value)))
        with self.path.open("a+b") as file:
            if not self._mended and file.tell():
                # A killed writer may have left half a line, which must not swallow this one.
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else "\n" + line
            self._mended = True
            file.write(line.encode() + b"\n")
            if sync:
                file.flush()
                os.fsync(file.fileno())

    def events(self, *kinds: str) -> Iterator[dict[str, Any]]:
        """The events of these kinds, or all, oldest first. A line that a crash cut short is passed over.

        So is the event of a call that was `interrupted`, once a resume has `continued` that call in another.
        """
        return (event for event in _without_superseded(self._lines()) if not kinds or event.get("kind") in kinds)

    def _lines(self) -> Iterator[dict[str, Any]]:
        if self.path is None or not self.path.exists():
            return
        with self.path.open("rb") as file:
            for line in file:
                try:
                    event = json.loads(line)
                except ValueError:
                    continue
                if isinstance(event, dict):
                    yield event

    def keep_picture(self, png: bytes) -> str:
        """Store a picture beside the transcript, and return the digest by which an event can name it."""
        digest = hashlib.sha256(png).hexdigest()
        if (path := self._picture_path(digest)) and not path.exists():
            write_file(path, png)
        return digest

    def picture(self, digest: str) -> bytes | None:
        """A picture that was kept, or `None` if its file is gone or has changed."""
        path = self._picture_path(digest)
        png = path.read_bytes() if path and path.is_file() else b""
        return png if hashlib.sha256(png).hexdigest() == digest else None

    def _picture_path(self, digest: str) -> Path | None:
        is_digest = re.fullmatch(r"[0-9a-f]{64}", digest)
        return self.path.parent / ATTACHMENTS / f"{digest}.png" if self.path and is_digest else None

    def mark_episode(self, number: int, *, just_reset: bool) -> bool:
        """Note which of the memory's episodes the next events belong to. Returns whether it follows another one.

        `just_reset` makes it a new episode even under the last one's number, since each new memory counts from 0.
        """
        numbers = [event.get("number") for event in self.events("episode")]
        if numbers[-1:] == [number] and not just_reset:
            return False
        self.write("episode", 0, number=number)
        return bool(numbers)

    def episode_events(self, kind: str) -> list[dict[str, Any]]:
        """The latest episode's events of one kind. Events before the first mark belong to the first episode."""
        events: list[dict[str, Any]] = []
        marked = False
        for event in self.events(kind, "episode"):
            if event["kind"] == kind:
                events.append(event)
            else:
                events, marked = [] if marked else events, True
        return events


def limit_depth(value: Any, change: Callable[[Any], Any] = lambda leaf: leaf, depth: int = MAX_DEPTH) -> Any:
    """A JSON value with `...` for each list or table below `depth`, and `change` applied to its keys and leaves."""
    if isinstance(value, Mapping):
        return {change(key): limit_depth(item, change, depth - 1) for key, item in value.items()} if depth else "..."
    if isinstance(value, list | tuple):
        return [limit_depth(item, change, depth - 1) for item in value] if depth else "..."
    return change(value)


def _without_superseded(events: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    held: list[dict[str, Any]] = []  # An interrupted call and what follows it, until its fate is known.
    for event in events:
        if held and event.get("kind") in ("tool", "context"):
            yield from held[1:] if event.get("continued") else held
            held = []
        if held or (event.get("kind") == "tool" and event.get("interrupted")):
            held.append(event)
        else:
            yield event
    yield from held
