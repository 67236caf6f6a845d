"""Where the plots' marks go. The page draws them as SVG, so that they follow its light or dark colours."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median

from vista_gym.outputs.conditions import Condition
from vista_gym.outputs.reports.figures import Section, Summary
from vista_gym.outputs.reports.rows import Row
from vista_gym.outputs.statistics import Estimate
from vista_gym.outputs.viewer.axes import Axis
from vista_gym.runs.records import Result

PALETTE = ("#3574e0", "#e5801a", "#1ba27a", "#d84f8c", "#8d63dd", "#1aa5c4", "#a89412", "#dd4b42", "#74a82c", "#9c7660")
LINE_GAP = 2.5
"""The pixels between two conditions' lines where they have the same progress, if the plot has the room."""
PROGRESS_HEIGHTS = 150, 420
POINT_SIZE = 3
"""How near two points are when one hides the other, in hundredths of a plot."""


def colour(number: int) -> str:
    """A colour that no other number has. Past the palette, hues go round by the golden angle, darker and lighter."""
    if number < len(PALETTE):
        return PALETTE[number]
    parts = colorsys.hls_to_rgb(number * 0.381966 % 1, (0.3, 0.6)[number % 2], 0.7)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


def clusters(summaries: Sequence[Summary], x: Axis, y: Axis, amount: str) -> list[list[Summary]]:
    """The conditions, grouped where their points of score against this amount would hide each other."""
    groups: dict[tuple[float, float], list[Summary]] = {}
    for summary in summaries:
        if summary.score:
            point = x.at(getattr(summary, amount)), y.at(summary.score.value)
            groups.setdefault(next((p for p in groups if math.dist(p, point) < POINT_SIZE), point), []).append(summary)
    return list(groups.values())


def axis_of(estimates: Iterable[Estimate | None], *more: float) -> Axis:
    return Axis.over([*more, *(end for e in estimates if e for end in (e.value, *(e.interval or ())))])


def axis_through(values: Sequence[float]) -> Axis:
    """An axis from the first of these rising values to the last. It is logarithmic if that centres them better."""
    axes = [Axis((values[0], values[-1]), log=log) for log in (False, True)[: 1 + (values[0] > 0)]]
    return min(axes, key=lambda axis: abs(axis.at(median(values)) - 50))


@dataclass(frozen=True)
class Progress:
    """One game's levels completed against actions taken. Lines are SVG points in a square of 100, with y upwards."""

    game: str
    x: Axis
    levels: int
    baselines: list[str]
    """One line, or one for each seed where the game varies with it."""
    runs: list[tuple[Row, str]]

    @property
    def conditions(self) -> list[Condition | None]:
        return list(dict.fromkeys(row.condition for row, _ in self.runs))

    @property
    def height(self) -> int:
        """In pixels: enough, if it can be, for each level's lines to lie side by side and apart from the next's."""
        least, most = PROGRESS_HEIGHTS
        return round(min(max(least, 1.5 * LINE_GAP * len(self.conditions) * self.levels), most))

    def shift(self, number: int) -> float:
        """The pixels by which the lines of this one of `conditions` are raised, so that none is hidden."""
        return round(number * min(LINE_GAP, self.height / self.levels / len(self.conditions) / 1.5), 2)


def progress_plots(section: Section) -> list[Progress]:
    played: dict[str, list[tuple[Row, Result]]] = {game: [] for game in section.games}
    for row in section.rows:
        if (result := row.entry.result) and result.level_actions:
            played[row.game].append((row, result))
    # Where runs are this much longer than the baseline, a linear axis would press it against the edge.
    log = any(0 < 10 * sum(result.baseline_actions) < result.actions for runs in played.values() for _, result in runs)
    return [_progress(game, runs, log) for game, runs in played.items() if runs]


def _progress(game: str, runs: Sequence[tuple[Row, Result]], log: bool) -> Progress:
    baselines = dict.fromkeys(_own(r, r.baseline_actions[: r.level_limit]) for _, r in runs if r.baseline_actions)
    longest = max(2, *map(sum, baselines), *(result.actions for _, result in runs))
    levels = max(1, *(result.played_levels for _, result in runs))
    powers = range(math.ceil(math.log10(longest)) + 1)
    axis = Axis(tuple(10.0**power for power in powers), log=True) if log else Axis.over([longest])
    lines = [(row, _line(_own(r, r.level_actions[: r.levels_completed]), r.actions, axis, levels)) for row, r in runs]
    return Progress(game, axis, levels, [_line(counts, sum(counts), axis, levels) for counts in baselines], lines)


def _own(result: Result, level_actions: Sequence[int]) -> tuple[int, ...]:
    """These counts, with none for the levels that a fork took over."""
    return tuple(count * (level >= result.first_level) for level, count in enumerate(level_actions, 1))


def _line(level_actions: Sequence[int], end: int, axis: Axis, levels: int) -> str:
    """A staircase that rises at the action that completes each level."""
    points = [(0, 0)]
    for level, actions in enumerate(accumulate(level_actions)):
        points += [(actions, level), (actions, level + 1)]
    points.append((end, len(level_actions)))
    return " ".join(f"{axis.at(x):g},{100 - 100 * y / levels:.4g}" for x, y in points)
