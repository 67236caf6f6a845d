"""Where a condition's actions, tokens, cost and time went: its runs' breakdowns, taken together."""

from __future__ import annotations

import json
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from vista_agents.tools.results import spread
from vista_gym.outputs.breakdown import CONTEXT_POINTS, Breakdown, ContextSize, LevelUsage
from vista_gym.outputs.cache import Cache, stamp_of
from vista_gym.outputs.reports.figures import Summary
from vista_gym.outputs.reports.rows import Row, natural
from vista_gym.outputs.usage import usage_of
from vista_gym.outputs.viewer.axes import ContextPlot, plot_context
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.records import Result

MAX_ACTIONS = {"some": 50_000, "all": math.inf, "none": 0}
"""For each choice of `usage`, the number of actions after which no further game and seed is read."""

type Breakdowns = Mapping[Path, Breakdown | None]
"""By folder, for the runs that were chosen to be read. A damaged run has `None`."""


def read_breakdowns(rows: Sequence[Row], which: str, cache: Cache) -> Breakdowns:
    """Read one game and seed after another, each whole, so that the conditions are measured on the same ones."""
    played = sorted((row for row in rows if row.entry.result), key=lambda row: (row.entry.seed, natural(row.game)))
    breakdowns, actions = {}, 0
    for _, group in groupby(played, lambda row: (row.entry.seed, row.game)):
        if actions >= MAX_ACTIONS[which]:
            break
        for row in group:
            breakdowns[row.entry.folder] = _read_breakdown(row, cache)
            actions += row.entry.result.actions if row.entry.result else 0
    return breakdowns


def _read_breakdown(row: Row, cache: Cache) -> Breakdown | None:
    stamp = stamp_of(row.entry.folder)
    if kept := cache.get(row.key, stamp):
        return Breakdown.model_validate(json.loads(kept))
    try:
        with RunFolder(row.entry.folder) as run:
            breakdown = Breakdown.of(run, turns := run.turns, usage_of(run, turns))
    except (OSError, ValueError, LookupError, TypeError):
        return None
    cache.put(row.key, stamp, json.dumps(breakdown.model_dump()))
    return breakdown


class MeanLevel(NamedTuple):
    """One level's means over the runs that reached it. One unknown amount makes a mean unknown."""

    level: int | None
    reached: int
    won: int
    actions: float | None
    baseline: float | None
    tokens: float | None
    cost: float | None
    seconds: float | None


class ConditionUsage:
    """Sums over the condition's runs that have a breakdown. The share of cache reads is of all its runs."""

    def __init__(self, summary: Summary, breakdowns: Breakdowns) -> None:
        self.summary = summary
        results = {row.entry.folder: row.entry.result for row in summary.rows if row.entry.result}
        self.runs = len(results)
        self.left_out = len(results.keys() - breakdowns.keys())
        read = [(result, each) for folder, result in results.items() if (each := breakdowns.get(folder))]
        self.read = [each for _, each in read]
        self.input_tokens = _sum(result.input_tokens for result in results.values())
        self.cache_read_tokens = _sum(result.cache_read_tokens for result in results.values())
        self.mean_context = _mean_context(read)
        self.largest_context = max(filter(None, (each.largest_context for each in self.read)), default=None)
        self.calls = dict(sum((Counter(each.calls) for each in self.read), Counter[str]()).most_common())
        self.refused = sum((Counter(each.refused) for each in self.read), Counter[str]())
        self._repeats = [each.repeats for each in self.read if each.repeats]

    def count(self, name: str) -> int | None:
        """The sum of one of the counts of `Repeats`."""
        return sum(getattr(repeats, name) for repeats in self._repeats) if self.read else None

    def levels(self) -> list[MeanLevel]:
        by_level: dict[int | None, list[LevelUsage]] = defaultdict(list)
        for usage in (usage for each in self.read for usage in each.levels):
            by_level[usage.level].append(usage)
        amounts = MeanLevel._fields[3:]
        return [
            MeanLevel(level, len(runs), sum(run.won for run in runs), *(_mean(runs, name) for name in amounts))
            for level, runs in sorted(by_level.items(), key=lambda item: item[0] or 0)
        ]

    def context_plot(self) -> ContextPlot | None:
        """At each turn, the mean over the runs that were still being played."""
        runs = [each.context for each in self.read if each.context]
        sizes = []
        for turn in spread(sorted({size.turn for run in runs for size in run}), CONTEXT_POINTS):
            going = (run for run in runs if run[0].turn <= turn <= run[-1].turn)
            now = [run[bisect_right(run, turn, key=lambda size: size.turn) - 1] for run in going]
            sizes.append(ContextSize(turn, round(fmean(s.sent for s in now)), round(fmean(s.cached for s in now))))
        return plot_context(sizes)


def _mean_context(runs: Sequence[tuple[Result, Breakdown]]) -> float | None:
    measured = [(result.input_tokens, each.requests) for result, each in runs if result.input_tokens and each.requests]
    return sum(tokens for tokens, _ in measured) / sum(requests for _, requests in measured) if measured else None


def _sum(amounts: Iterable[int | None]) -> int | None:
    listed = list(amounts)
    return None if None in listed or not listed else sum(filter(None, listed))


def _mean(levels: Sequence[LevelUsage], name: str) -> float | None:
    amounts = [getattr(level, name) for level in levels]
    return None if None in amounts else fmean(amounts)
