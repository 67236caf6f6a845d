"""Relative Human Action Efficiency (RHAE), the score of ARC-AGI-3."""

from collections.abc import Sequence

LEVEL_CAP = 115.0


def level_score(actions: int, baseline: int) -> float:
    """A finished level's score: 100 at the baseline's action count, and 115 at most.

    >>> level_score(20, baseline=10)
    25.0
    """
    return min((baseline / actions) ** 2 * 100, LEVEL_CAP) if actions > 0 else 0.0


def rhae(
    level_actions: Sequence[int], baseline_actions: Sequence[int], levels_completed: int, first_level: int = 1
) -> float:
    """A game's score, from 0 to 100. A benchmark's score is the mean of its games'.

    Level n has weight n, and an unfinished level scores 0. The weighted mean is capped by the weighted share of levels
    finished, so that speed on one level never makes up for an unfinished one. Levels before `first_level` are
    left out.

    >>> rhae([10, 40, 7], baseline_actions=[10, 20, 30], levels_completed=2)
    25.0
    """
    levels = len(baseline_actions)
    if not 0 <= levels_completed <= min(levels, len(level_actions)):
        raise ValueError(
            f"Can't score {levels_completed} completed levels from {len(level_actions)} action counts "
            f"and {levels} baselines."
        )
    if levels_completed < first_level:
        return 0.0
    earned, finished, weights = 0.0, 0, sum(range(first_level, levels + 1))
    for level in range(first_level - 1, levels_completed):
        if score := level_score(level_actions[level], baseline_actions[level]):
            earned += score * (level + 1)
            finished += level + 1
    return min(earned / weights, finished / weights * 100)
