"""What a fork takes over from the run that it goes on from."""

from __future__ import annotations

import hashlib
from typing import Any

from vista_agents.protocols import SetupError
from vista_gym.memory.reader import Memory
from vista_gym.runs.identity import digest
from vista_gym.runs.records import Record

ORIGIN = "origin"
"""The name of its fingerprint."""


class Origin(Record):
    """The play up to the start of a level. It is small, so that a sweep can send it to any worker."""

    actions: tuple[Any, ...]
    frames: str
    """The `digest_of_frames` that these actions gave."""
    notes: dict[str, str]

    @property
    def fingerprints(self) -> dict[str, dict[str, str]]:
        """What a fork's spec has of it."""
        return {ORIGIN: {"the forked run": digest(self.model_dump())}}

    def check(self, memory: Memory) -> None:
        """Raise `SetupError` unless this memory begins with the same frames."""
        if digest_of_frames(memory, len(self.actions)) != self.frames:
            raise SetupError(
                "The stored run's actions lead to other frames here. A fork needs the same game, seed and wrappers."
            )


def digest_of_frames(memory: Memory, last_turn: int) -> str:
    """A digest of the last frame of each turn up to this one."""
    frames = (memory.frames(turn)[-1].tobytes() for turn in range(min(last_turn + 1, len(memory))))
    return hashlib.sha256(b"".join(frames)).hexdigest()[:16]
