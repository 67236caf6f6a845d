"""Each turn's line in the replay, and the marks that the game itself makes."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from vista_agents.tools.action_tool import AS_WRITTEN
from vista_gym.arc.controls import ACTION_NAMES
from vista_gym.arc.engine import CLICK
from vista_gym.memory.reader import Episode
from vista_gym.memory.turn import Turn
from vista_gym.outputs.viewer.cards import describe_call
from vista_gym.outputs.viewer.frames import Painter
from vista_renderers.grid import SIDE

BLANK = np.zeros((SIDE, SIDE), np.uint8)


def describe_turns(memory: Episode, turns: Sequence[Turn], painter: Painter, *, as_seen: bool) -> list[dict[str, Any]]:
    lines, earned = [], 0.0
    for before, turn in pairwise([turns[0], *turns]):
        earned += turn.reward
        score = turn.info.get("score", earned) if turn.info.get("scored", True) else None
        words = turn.info.get("observation_text")
        lines.append(
            {
                "action": _action(turn),
                "click": _click(memory, turn, painter, as_seen),
                "frames": turn.frame_count,
                "state": turn.state,
                "level": turn.level,
                "won": _levels_done(turn) if _levels_done(turn) > _levels_done(before) else None,
                "score": f"{score:,.2f}" if isinstance(score, int | float) else None,
                "words": describe_call(words) if isinstance(words, dict) else None,
            }
        )
    return lines


def game_marks(turns: Sequence[Turn]) -> dict[str, list[int]]:
    steps = list(pairwise(turns))
    return {
        "level": [now.turn for before, now in steps if _levels_done(now) > _levels_done(before)],
        "reward": [turn.turn for turn in turns if turn.reward > 0 and turn.level is None],
        "reset": [turn.turn for turn in turns if (action := _arc_action(turn)) and action[0] == 0],
        "over": [now.turn for before, now in steps if now.state == "GAME_OVER" != before.state],
    }


def _levels_done(turn: Turn) -> int:
    return int(turn.info["levels_completed"]) if turn.level is not None else 0


def _arc_action(turn: Turn) -> tuple[int, int, int] | None:
    match turn.game_action:
        case [int(kind), int(x), int(y)] if "level_actions" in turn.info and 0 <= kind < len(ACTION_NAMES):
            return kind, x, y
    return None


def game_move(turn: Turn) -> Any:
    """What the game was told, in a form that is equal for equal moves under any view."""
    action = _arc_action(turn)
    return action[0] if action and action[0] != CLICK else action or turn.game_action


def _action(turn: Turn) -> str:
    if turn.call and isinstance(written := turn.call.get(AS_WRITTEN), dict):
        call = {name: written.get(name, value) for name, value in turn.call.items() if name != AS_WRITTEN}
        return f"{describe_call(call)} (thousandths)"
    if turn.call:
        return describe_call(turn.call)
    if action := _arc_action(turn):
        return ACTION_NAMES[action[0]] + " on cell ({}, {})".format(*action[1:]) * (action[0] == CLICK)
    return f"Action {json.dumps(turn.action)}" if turn.turn else "The opening view"


def _click(memory: Episode, turn: Turn, painter: Painter, as_seen: bool) -> tuple[float, float] | None:
    """Where the click fell, in the coordinates of what the page shows."""
    x, y = (turn.call or {}).get("x"), (turn.call or {}).get("y")
    if as_seen and isinstance(x, int | float) and isinstance(y, int | float) and math.isfinite(x + y):
        return x, y
    action = _arc_action(turn)
    if action and action[0] == CLICK and (view := memory.renderer_at(turn.turn - 1)) is not None:
        # The renderers that the page draws put a cell in one place whatever the grid, which saves reading it again.
        grid = BLANK if painter.in_page else memory.frames(turn.turn - 1)[-1]
        point = view.locate(grid, *action[1:])
        return point and (int(point[0]), int(point[1]))
    return None
