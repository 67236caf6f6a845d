"""The smallest difference that a sweep's plan can detect."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from vista_gym.outputs.statistics import (
    GAME_CORRELATION,
    GAME_DEVIATION,
    bounds_of,
    count_comparisons,
    detectable_difference,
)
from vista_gym.outputs.viewer import formats
from vista_gym.runs.finding import Entry
from vista_gym.suites.registry import find_suite
from vista_gym.sweeps.jobs import Job


@dataclass(frozen=True)
class Detectable:
    """The least true difference between two conditions, in `points`, that a study would find 80% of the time."""

    suite: str
    points: float | None
    """`None` if the study is too small to find any."""
    games: int
    """The games or questions of a condition."""
    comparisons: int

    def __str__(self) -> str:
        suite = find_suite(self.suite)
        size = f"{formats.count(self.games, 'question' if suite.questions else 'game')} and "
        size += formats.count(self.comparisons, "comparison")
        if self.points is None:
            return f"{suite.title}: with {size}, no difference can be detected reliably. The study needs more."
        spread = f"a run's score has a deviation of {GAME_DEVIATION}, and a correlation of {GAME_CORRELATION} by game"
        return (
            f"{suite.title}: with {size}, the smallest detectable difference is {self.points:g} points.\n  It is found "
            f"80% of the time if scores are near 50 and {'answers are independent' if suite.is_quiz else spread}."
        )


def detectable_differences(jobs: Mapping[Path, Job], entries: Iterable[Entry]) -> list[Detectable]:
    """For each suite in which conditions are compared on a bounded scale, the least difference that would show."""
    units: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for entry in entries:
        if not (entry.planned and entry.folder in jobs) or entry.is_warm_up:
            continue
        suite, spec = find_suite(entry.game[0]), jobs[entry.folder].spec
        own = units[suite.name][entry.planned.condition]
        if suite.questions and suite.typical_actions:  # Each seed asks other questions.
            own.update(f"{spec.seed} {n}" for n in range(sum(suite.typical_actions(entry.game[1], spec.env_args))))
        else:
            own[entry.game_name] += 1
    found = []
    for suite, conditions in ((find_suite(name), each) for name, each in units.items()):
        if len(conditions) > 1 and bounds_of(suite) == (0, 100):
            fewest, binary = min(conditions.values(), key=len), suite.is_quiz
            points = detectable_difference(len(fewest), len(conditions), fewest.total() / len(fewest), binary=binary)
            found.append(Detectable(suite.name, points, len(fewest), count_comparisons(len(conditions))))
    return found
