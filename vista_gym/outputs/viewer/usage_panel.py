"""What the replay's "Where it went" needs beyond a run's breakdown: its context's plot and its worst stretches."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from vista_gym.memory.turn import Turn
from vista_gym.outputs.breakdown import Breakdown, ContextSize, context_sizes, sum_of_part
from vista_gym.outputs.usage import usage_of
from vista_gym.outputs.viewer.axes import Axis
from vista_gym.runs.folder import RunFolder

LISTED_STRETCHES = 5


class Stretch(NamedTuple):
    """Turns in which the agent was stuck, and what their requests took."""

    first: int
    last: int
    level: int | None
    tokens: int | None
    cost: float | None


class ContextPlot(NamedTuple):
    """Tokens against turns. The areas are SVG points in a square of 100."""

    x: Axis
    y: Axis
    sent: str
    cached: str


def plot_context(sizes: Sequence[ContextSize]) -> ContextPlot | None:
    """Each size stands until the next one. `None` if there are none."""
    if not sizes:
        return None
    edges = [*(size.turn for size in sizes), sizes[-1].turn + 1]
    x, y = Axis.over([edges[-1], 5]), Axis.over(size.sent for size in sizes)

    def area(heights: Sequence[int]) -> str:
        corners = [(turn, height) for ends, height in zip(pairwise(edges), heights, strict=True) for turn in ends]
        points = [(edges[0], 0), *corners, (edges[-1], 0)]
        return " ".join(f"{x.at(turn):g},{100 - y.at(height):.4g}" for turn, height in points)

    return ContextPlot(x, y, area([size.sent for size in sizes]), area([size.cached for size in sizes]))


class UsagePanel:
    """A run's usage as its page shows it."""

    def __init__(self, run: RunFolder, turns: Sequence[Turn]) -> None:
        table = usage_of(run, turns)
        self.breakdown = Breakdown.of(run, turns, table)
        self._rows, self._turns, self._result = table.rows, turns, run.result

    def longest_stretches(self) -> list[Stretch]:
        stuck = self.breakdown.repeats.stuck if self.breakdown.repeats else ()
        longest = sorted(stuck, key=lambda ends: ends[0] - ends[1])[:LISTED_STRETCHES]
        return [self._stretch(first, last) for first, last in longest]

    def context_plot(self) -> ContextPlot | None:
        return plot_context(context_sizes(self._rows))

    def _stretch(self, first: int, last: int) -> Stretch:
        rows = [row for row in self._rows if first - 1 <= row.turn < last]  # A request leads to the next turn.
        tokens = sum_of_part([row.tokens for row in rows], self._result.tokens)
        cost = sum_of_part([row.cost for row in rows], self._result.cost)
        return Stretch(first, last, self._turns[first].level, tokens, cost)
