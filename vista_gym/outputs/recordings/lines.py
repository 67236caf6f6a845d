"""Parsing an official recording, one line at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vista_gym.arc.controls import ACTION_NAMES
from vista_gym.arc.engine import CLICK, SIDE, Grid

MAX_LINE = 32 << 20
"""The most characters in a line. The engine's longest turn, of 1,001 frames, takes half of this."""
MAX_FRAMES = 1001


@dataclass(frozen=True)
class Line:
    """One action and as much of its answer as the line gives."""

    number: int
    action: tuple[int, int, int]
    game_id: str | None
    guid: str | None
    seed: int | None
    full_reset: bool
    state: str | None
    levels_completed: int | None
    last_frame: Grid | None


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that hold an action. Others, such as an agent's notes or a scorecard, are passed over."""
    with path.open(encoding="utf-8-sig") as file:
        number = 0
        try:
            while text := file.readline(MAX_LINE + 1):
                number += 1
                if len(text) > MAX_LINE:
                    raise ValueError(f"it is over the limit of {MAX_LINE:,} characters")
                if text.strip() and (line := _parse(number, json.loads(text))):
                    yield line
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text. Unpack it, or save it as UTF-8.") from None
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{path}, line {number}: it is not one whole JSON value ({error}).") from None
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}.") from None


def _parse(number: int, event: Any) -> Line | None:
    data = event.get("data", event) if isinstance(event, dict) else None
    if not isinstance(data, dict):
        raise ValueError("a recording has one JSON object a line")
    given = data.get("action_input")
    if given is None:
        if data.get("frame"):
            raise ValueError("it has frames but no action_input")
        return None
    if not isinstance(given, dict) or not isinstance(details := given.get("data") or {}, dict):
        raise ValueError("action_input is not an object with an id and data")
    named = ACTION_NAMES.index(name) if (name := str(given.get("id")).upper()) in ACTION_NAMES else given.get("id")
    action = _integer("the action's id", named, len(ACTION_NAMES))
    x, y = (_integer(f"ACTION6's {k}", details.get(k), SIDE) if action == CLICK else 0 for k in "xy")
    game_id, seed, done = data.get("game_id") or details.get("game_id"), event.get("seed"), data.get("levels_completed")
    return Line(
        number,
        (action, x, y),
        str(game_id) if game_id else None,
        data.get("guid"),
        None if seed is None else _integer("seed", seed, 2**128),
        data.get("full_reset") is True,
        data.get("state"),
        None if done is None else _integer("levels_completed", done, 255),
        _last_frame(data["frame"]) if data.get("frame") else None,
    )


def _integer(what: str, value: Any, end: int) -> int:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if not str(whole).isdecimal() or int(whole) >= end:
        raise ValueError(f"{what} is {value!r:.40}, not an integer from 0 to {end - 1}")
    return int(whole)


def _last_frame(frames: Any) -> Grid:
    if isinstance(frames, list) and len(frames) > MAX_FRAMES:
        raise ValueError(f"it has {len(frames):,} frames, over the limit of {MAX_FRAMES:,}")
    try:
        grid = np.array(frames[-1], dtype=np.float64)
        if grid.shape == (SIDE, SIDE) and np.isin(grid, range(16)).all():
            return grid.astype(np.uint8)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise ValueError("`frame` is not a list of 64 by 64 grids of 0 to 15")
