"""The built-in games. A seed draws each one's layout, colours and controls, and a solver sets its baseline.

Importing this package loads only the standard library; a game's module is loaded when it is first generated.
"""

from __future__ import annotations

import importlib
import itertools
import operator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vista_gym.games.rules import Action, Puzzle

NAMES = ("slide", "flip", "echo", "recall", "rules")

VERSION = "1"
"""The first version of every game. A seed's frames and baselines never change within a version."""


def versions(name: str) -> tuple[str, ...]:
    """A game's versions, as its `Task` names them. They are those of the ids -v0, -v1 and so on."""
    return (VERSION, "2") if name == "rules" else (VERSION,)


@lru_cache(maxsize=32)
def generate(name: str, seed: int, version: str = VERSION) -> tuple[Puzzle[Any], ...]:
    """The levels of one instance of a game. They hold no state of play, so any number of envs may share them.

    All versions have the same levels and solutions, and differ in what they draw.
    """
    from vista_gym.names import unknown

    if name not in NAMES:
        raise unknown("built-in game", name, NAMES)
    if version not in versions(name):
        raise unknown(f"version of gen-{name}", version, versions(name))
    if version != VERSION:
        from vista_gym.games.drawn_rules.level import SignalledLevel

        first: Any = generate(name, seed, VERSION)
        return tuple(SignalledLevel(level.rule_set, level.style, level.problem, level.allowance) for level in first)
    module = "drawn_rules.generator" if name == "rules" else name
    return tuple(importlib.import_module(f"{__name__}.{module}").levels(_checked(seed)))


def solve(name: str, seed: int) -> list[list[Action]]:
    """For each level, the `(action, x, y)` steps that win it. Their number is the level's baseline.

    The baseline of gen-rules also has an allowance for trying what is new.
    """
    return [list(level.solution) for level in generate(name, seed, VERSION)]


def describe(name: str, seed: int) -> str:
    """The controls, goal and rules that a seed of gen-rules draws, in words that name things by their look."""
    if name != "rules":
        raise ValueError(f"Only the game 'rules' draws its rules from the seed, so {name!r} has no description.")
    from vista_gym.games.drawn_rules.words import describe_levels

    return describe_levels(generate(name, seed, VERSION))


def rule_kinds(seed: int) -> tuple[str, ...]:
    """The kinds of rule that a seed of gen-rules has, sorted. No level is generated to find them."""
    from vista_gym.games.drawn_rules.kinds import draw_kinds

    return draw_kinds(_checked(seed))


def rule_seeds(split: str, count: int) -> list[int]:
    """The first `count` seeds of gen-rules in `train` or `test`. The two share no combination of kinds of rule."""
    from vista_gym.games.drawn_rules.kinds import split_of

    if split not in ("train", "test"):
        raise ValueError(f"The split must be 'train' or 'test', not {split!r}.")
    if operator.index(count) < 0:
        raise ValueError(f"The count of seeds must be 0 or more, not {count}.")
    return list(itertools.islice((seed for seed in itertools.count() if split_of(rule_kinds(seed)) == split), count))


def _checked(seed: int) -> int:
    if seed < 0:
        raise ValueError(f"A game's seed must be 0 or more, not {seed}.")
    return operator.index(seed)
