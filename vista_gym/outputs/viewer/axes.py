"""The axes of the plots in the report and the replay, and the plot of the context that both have."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from vista_gym.outputs.breakdown import ContextSize


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]
    log: bool = False

    @classmethod
    def over(cls, values: Iterable[float]) -> Axis:
        """Round ticks that take in 0 and all the values."""
        low, *_, high = sorted([0, 0, *(round(value, 9) for value in values)])  # Equal scores may differ by 1e-16.
        rough = (high - low or 1) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(tuple(round(i * step, 12) for i in range(first, max(last, first + 1) + 1)))

    def at(self, value: float) -> float:
        """How far along the axis, from 0 to 100."""
        scale = (lambda v: math.log(max(v, self.ticks[0] or 1))) if self.log else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return round(100 * (scale(value) - low) / (high - low), 2)


def tick(value: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(value) >= size:
            return f"{value / size:g}{unit}"
    return f"{value:g}"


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
