"""The built-in games. A seed draws each one's layout, colours and controls, and a solver sets its baseline.

Importing this package loads only the standard library; a game's module is loaded when it is first generated.
"""

from __future__ import annotations

import importlib
import operator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vista_gym.games.rules import Action, Puzzle

NAMES = ("slide", "flip", "echo", "recall")

VERSION = "1"
"""Changes whenever a seed would give other frames or baselines, because stored runs are replayed from their seed."""


@lru_cache(maxsize=16)
def generate(name: str, seed: int) -> tuple[Puzzle[Any], ...]:
    """The levels of one instance of a game. They hold no state of play, so any number of envs may share them."""
    if name not in NAMES:
        from vista_gym.names import unknown

        raise unknown("built-in game", name, NAMES)
    if seed < 0:
        raise ValueError(f"A game's seed must be 0 or more, not {seed}.")
    return tuple(importlib.import_module(f"{__name__}.{name}").levels(operator.index(seed)))


def solve(name: str, seed: int) -> list[list[Action]]:
    """For each level, the `(action, x, y)` steps that win it. Their number is the level's baseline."""
    return [list(level.solution) for level in generate(name, seed)]
