"""AI GameStore's decision: five segments of keys, or a restart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from vista_agents.messages import Tool
from vista_agents.protocols import Brief

SEGMENTS = 5
KEYS = {
    "UP": "ArrowUp", "DOWN": "ArrowDown", "LEFT": "ArrowLeft", "RIGHT": "ArrowRight", "SPACE": "Space", "Z": "KeyZ",
    "SHIFT": "Shift", "W": "KeyW", "A": "KeyA", "S": "KeyS", "D": "KeyD",
}  # fmt: skip
"""From a key's name in the tool to its name in the browser, in the order of the action's columns."""
TAP, HOLD = 1, 2

_INPUTS = {
    prefix + key: (column, press)
    for prefix, press in (("", TAP), ("HOLD_", HOLD))
    for column, key in enumerate(KEYS)
}  # fmt: skip
_NAMES = {place: name for name, place in _INPUTS.items()}
_TOOL = Tool(
    "play",
    "Play one second of the game, which is paused between calls. Give either `segments` or `restart`. "
    "You get a frame from the end of each segment.",
    {
        "type": "object",
        "properties": {
            "segments": {
                "type": "array",
                "description": "Five lists of keys, for five segments of 0.2 s. A plain key is tapped as its segment "
                "starts, a HOLD_ key stays down to its end, and an empty list waits.",
                "items": {"type": "array", "items": {"type": "string", "enum": list(_INPUTS)}},
                "minItems": SEGMENTS,
                "maxItems": SEGMENTS,
            },
            "restart": {
                "type": "boolean",
                "description": "Press R, then Enter: the way on from a game-over or start screen.",
            },
        },
        "additionalProperties": False,
    },
)


def action_space() -> gym.spaces.Dict:
    """`keys[segment, key]` is 0, `TAP` or `HOLD`. With `restart`, the keys are not used."""
    keys = gym.spaces.MultiDiscrete(np.full((SEGMENTS, len(KEYS)), 3))
    return gym.spaces.Dict(keys=keys, restart=gym.spaces.Discrete(2))


@dataclass(frozen=True)
class AIGameStoreControls:
    brief: Brief
    tool: Tool = _TOOL

    def encode(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        segments, restart = arguments.get("segments"), arguments.get("restart")
        keys = np.zeros((SEGMENTS, len(KEYS)), np.int64)
        if extra := arguments.keys() - {"segments", "restart"}:
            raise ValueError(f"Unknown argument {min(extra)!r}. Give either `segments` or `restart`.")
        if restart is not None and not isinstance(restart, bool):
            raise ValueError(f"`restart` is {restart!r}. It must be true or false.")
        if restart:
            if segments and segments != [[]] * SEGMENTS:
                raise ValueError("A restart takes the whole second. Give either `segments` or `restart`.")
            return {"keys": keys, "restart": 1}
        if not (isinstance(segments, list) and [type(segment) for segment in segments] == [list] * SEGMENTS):
            example = '[["HOLD_LEFT", "SPACE"], ["UP"], [], [], []]'
            raise ValueError(f"`segments` is {segments!r}. Give {SEGMENTS} lists of keys, such as {example}.")
        for row, segment in zip(keys, segments, strict=True):
            for name in segment:
                if str(name).upper() not in _INPUTS:
                    raise ValueError(f"Unknown key {name!r}. Choose from {', '.join(_INPUTS)}.")
                column, press = _INPUTS[name.upper()]
                row[column] = max(row[column], press)
        return {"keys": keys, "restart": 0}

    def describe(self, action: Mapping[str, Any]) -> dict[str, Any]:
        if action["restart"]:
            return {"restart": True}
        return {"segments": [[_NAMES[place] for place in enumerate(row) if place[1]] for row in action["keys"]]}

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {"phase": info["phase"]}
