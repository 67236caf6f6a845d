"""The built-in games. A seed draws each one's layout, colours and controls, and a solver sets its baseline.

Importing this package loads only the standard library; a game's module is loaded when it is first generated.
"""

from __future__ import annotations

import itertools
import operator
from typing import TYPE_CHECKING, Any

from vista_gym.games.catalog import NAMES, VERSION, versions

if TYPE_CHECKING:
    from vista_gym.games.rules import Action, Puzzle

__all__ = ["NAMES", "VERSION", "describe", "generate", "rule_kinds", "rule_seeds", "solve", "versions"]


def generate(name: str, seed: int, version: str = VERSION, *, rules: int | None = None) -> tuple[Puzzle[Any], ...]:
    """The levels of one instance of a game. All versions have the same, and differ in what they draw."""
    from vista_gym.games.level_sets import LevelSet

    return LevelSet(name, version, rules).levels(_checked(seed))


def solve(name: str, seed: int, *, rules: int | None = None) -> list[list[Action]]:
    """For each level, the `(action, x, y)` steps that win it. Their number is the level's baseline.

    The baseline of gen-rules also has an allowance for trying what is new. `rules` is as for its env.
    """
    return [list(level.solution) for level in generate(name, seed, rules=rules)]


def describe(name: str, seed: int, *, rules: int | None = None) -> str:
    """The controls, goal and rules that a seed of gen-rules draws, in words that name things by their look.

    With `rules`, they are that seed's.
    """
    if name != "rules":
        raise ValueError(f"Only the game 'rules' draws its rules from the seed, so {name!r} has no description.")
    from vista_gym.games.drawn_rules.words import describe_levels

    return describe_levels(generate(name, seed if rules is None else rules))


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
