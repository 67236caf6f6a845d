"""The one writer of files in run and sweep folders, and the one reader of a user's small text files."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vista_agents.storage.secrets import blank

SPARE_FILES = 32
"""How many more files a process must be able to open, for its imports, transcripts and connections."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then replaces `path` in one step: a crash or a power cut leaves the old or the new.

    A link at `path`, as there may be in someone else's folder, is replaced and not followed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # The new name is on the disk only once its folder is.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_file(path: Path, content: str | bytes) -> None:
    """Replace a file in one step. Text is written as UTF-8 with its secrets blanked, and bytes as they are."""
    with replacing(path) as draft:
        draft.write_bytes(content if isinstance(content, bytes) else blank(content).encode(errors="replace"))


def write_json(path: Path, value: Any) -> None:
    """Replace a JSON file in one step, with the secrets in its strings blanked."""
    write_file(path, (json.dumps(blank(value), indent=2, ensure_ascii=False) + "\n").encode(errors="replace"))


def room_for_files(wanted: int) -> int:
    """How many of `wanted` more files this process can keep open. Its soft limit is raised as far as that needs."""
    if sys.platform == "win32":
        return wanted
    import resource

    taken = len(os.listdir("/dev/fd")) + SPARE_FILES  # noqa: PTH208 (it is quicker)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < taken + wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(taken + wanted, hard), hard))
    return max(0, min(wanted, hard - taken))


def read_text(path: Path, max_bytes: int) -> str:
    """A UTF-8 file's text, or a `ValueError` that says why there is none."""
    if path.stat().st_size > max_bytes:
        raise ValueError(f"{path} is over the limit of {max_bytes:,} bytes.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
