"""One turn's record, and its form as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vista_agents.storage.secrets import blank

_WORDLESS_ACTION = re.compile(rb"\[(?:(?:\[[-\w.,]*\]|[-\w.]+),){3}")
"""The start of a record whose actions and call are numbers, flat lists of numbers or null, as nearly all are."""


@dataclass(frozen=True)
class Turn:
    """What happened in a turn. Turn 0 is the reset, and has no action. Arrays and tuples come back as lists."""

    turn: int
    action: Any
    reward: float
    state: str | None
    level: int | None
    """The level being played after this turn, from 1; `state` and `level` are `None` where the env has neither."""
    frame_count: int
    terminated: bool
    truncated: bool
    game_action: Any
    """What reached an ARC game, which differs from `action` under a wrapper such as `FlatActions`."""
    call: Mapping[str, Any] | None
    """The arguments of the tool call that made this turn, if one did."""
    info: Mapping[str, Any] = field(repr=False)
    """The env's `info`, less the frames."""

    @classmethod
    def decode(cls, turn: int, record: bytes) -> Turn:
        action, game_action, call, reward, terminated, truncated, frame_count, info = json.loads(record)
        done, levels = info.get("levels_completed"), info.get("levels")
        level = min(done + 1, levels) if isinstance(done, int) and isinstance(levels, int) else None
        state = info["state"] if isinstance(info.get("state"), str) else None
        game_action = action if game_action is None else game_action
        return cls(turn, action, reward, state, level, frame_count, terminated, truncated, game_action, call, info)


def encode_turn(
    frame_count: int,
    info: Mapping[str, Any],
    action: Any = None,
    reward: Any = 0.0,
    terminated: bool = False,
    truncated: bool = False,
    game_action: Any = None,
    call: Mapping[str, Any] | None = None,
) -> bytes:
    facts = dict(info)
    facts.pop("frames", None)
    return to_json([action, game_action, call, float(reward), bool(terminated), bool(truncated), frame_count, facts])


def without_secrets(record: bytes, frames: Frames) -> tuple[bytes, Frames]:
    """A turn as a file may hold it: with any secret in its action or call blanked.

    The env may have echoed such a secret, so the turn's `info` and text frames are then blanked too.
    """
    if _WORDLESS_ACTION.match(record):
        return record, frames
    fields = json.loads(record)
    if to_json(blank(fields[:3])) == to_json(fields[:3]):
        return record, frames
    return to_json(blank(fields)), blank(frames) if isinstance(frames, list) else frames


def to_json(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def plain(value: Any) -> Any:
    """`value` as it comes back from JSON."""
    return json.loads(to_json(value))


def _unwrap(value: Any) -> Any:
    """Arrays and tensors become lists; of any other object only the type is kept."""
    return value.tolist() if hasattr(value, "tolist") else f"<{type(value).__name__}>"


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_unwrap, skipkeys=True)

type Frames = np.ndarray[Any, Any] | list[Any]
"""A turn's frames: arrays, stacked; or text and other JSON values, listed."""


def own_frames(frames: Any) -> Frames:
    """A copy of `frames` that the env and the agent cannot change."""
    if not len(frames):
        raise ValueError("info['frames'] is empty: a turn needs at least one frame.")
    if not isinstance(frames[0], np.ndarray) or frames[0].dtype.hasobject:
        return list(plain(list(frames)))
    stack = np.array(frames, order="C")
    stack.flags.writeable = False
    return stack
