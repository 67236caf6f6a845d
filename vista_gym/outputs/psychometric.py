"""A psychometric curve: the score against a dose of damage, where it breaks, and which dose to try next.

The curve is logistic in the log of the dose. It falls from the score in the undamaged view, which is short of a full
score by the lapse rate, to the guess rate, which is chance or somewhat above it. The fit is Bayesian, as in QUEST.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vista_gym.outputs.statistics import ALPHA

type Array = NDArray[np.float64]

LINEAR_SHARE = 1 / 200
"""Below this share of the largest dose the axis is linear, so that it can hold 0."""
SCALES = 0.03, 0.7
"""The prior's range for the logistic scale, in natural logs of the dose."""
MOST_GUESSES = 0.3
"""The guess rate is at most this share of the way from chance to the undamaged score."""
LEAST_SKILL = 0.1
"""An agent whose undamaged score is less than this share of the way from chance to a full one has nothing to lose."""
OTHER_WAY = 0.03
"""The prior probability that the doses which were taken for the easier ones are the harder."""
CURVES, FEWEST_CURVES = 8192, 400
"""How many curves stand for the posterior. If fewer than the second number carry its weight, they are drawn closer."""
DOSES = 30
"""How many doses a search chooses among."""

_POINTS = np.outer(np.arange(0.5, CURVES), 1.1673039782614187 ** -np.arange(1, 5)) % 1
"""Roberts' low-discrepancy sequence in the unit cube: the prior's quantiles of the four parameters."""


class Trials(NamedTuple):
    """Some questions or games at one dose, which is `None` in the undamaged view. `mean` is from 0 to 1."""

    dose: float | None
    number: float
    mean: float


@dataclass(frozen=True)
class BreakingPoint:
    """The dose at which the fitted score is half-way from the undamaged one to chance, with its 95% interval.

    An end of the interval that lies beyond the doses tried is `None`. If the agent never broke, `value` is `None` and
    `low` is the hardest dose tried. If it was broken at every dose, `high` is the easiest. If it was no better than
    chance in the undamaged view, all three are `None`.
    """

    value: float | None
    low: float | None
    high: float | None
    trials: int

    @property
    def is_known(self) -> bool:
        """Whether the agent had anything to lose."""
        return (self.value, self.low, self.high) != (None, None, None)

    def __str__(self) -> str:
        if self.value is not None:
            low, high = ("?" if end is None else f"{end:g}" for end in (self.low, self.high))
            return f"breaks at {self.value:g} ({low} to {high})"
        if not self.is_known:
            return "no better than chance"
        return f"broken already at {self.high:g}" if self.low is None else f"unbroken at {self.low:g}"


class _Curves(NamedTuple):
    """The parameters of many curves. `scale` is negative where lower doses are the harder."""

    point: Array
    scale: Array
    top: Array
    guesses: Array


class Fit:
    """The posterior over curves.

    A score between 0 and 1 counts as that share of one right answer, which overstates its variance.

    Args:
        chance: The score of an agent that sees nothing, from 0 to 1.
        span: The lowest and highest dose. The breaking point is looked for between them, and a little beyond.
        lower_is_harder: What is expected. The trials can overrule it.
    """

    def __init__(
        self, trials: Iterable[Trials], chance: float, span: tuple[float, float], *, lower_is_harder: bool = False
    ) -> None:
        self._trials, self._chance, self._span = list(trials), chance, span
        self._unit = LINEAR_SHARE * max(map(abs, span))
        expected, other = self._sample(-1 if lower_is_harder else 1), self._sample(1 if lower_is_harder else -1)
        self._curves = _Curves(*np.concatenate([expected[0], other[0]], axis=1))
        self._weights = _normalised(np.append(expected[1] + math.log(1 - OTHER_WAY), other[1] + math.log(OTHER_WAY)))
        kept = self._weights > 1e-4 / CURVES
        self._curves, self._weights = _Curves(*np.array(self._curves)[:, kept]), self._weights[kept]

    def scores(self, doses: ArrayLike) -> Array:
        """The fitted score at each dose, from 0 to 1."""
        return np.asarray(self._predict(self._curves, self._on_axis(doses)) @ self._weights)

    def breaking_point(self) -> BreakingPoint:
        curves, count = self._curves, round(sum(each.number for each in self._trials))
        best = max([each for each in self._trials if each.dose is None] or self._trials, key=lambda each: each.mean)
        if best.mean - self._chance < LEAST_SKILL * (1 - self._chance):
            return BreakingPoint(None, None, None, count)
        rises = bool(self._weights @ (curves.scale > 0) > 0.5)
        weights = self._weights * ((curves.scale > 0) == rises)
        points = np.quantile(curves.point, (0.5, ALPHA / 2, 1 - ALPHA / 2), weights=weights, method="inverted_cdf")
        value, low, high = (float(f"{self._unit * math.sinh(point):.3g}") for point in points)
        least, most = self._span
        if least <= value <= most:
            return BreakingPoint(value, low if low >= least else None, high if high <= most else None, count)
        edge = most if value > most else least
        never_broke = (value > most) == rises
        return BreakingPoint(None, edge if never_broke else None, None if never_broke else edge, count)

    def best_doses(self, choices: Sequence[Sequence[float]]) -> list[float]:
        """A dose from each list. They are nearest to even quantiles of the breaking point, and so close in on it."""
        shares = (np.arange(len(choices)) + 0.5) / len(choices)
        places = np.quantile(self._curves.point, shares, weights=self._weights, method="inverted_cdf")
        return [doses[int(abs(self._on_axis(doses) - at).argmin())] for doses, at in zip(choices, places, strict=True)]

    def _on_axis(self, doses: ArrayLike) -> Array:
        return np.arcsinh(np.asarray(doses, np.float64) / self._unit)

    def _predict(self, curves: _Curves, places: Array) -> Array:
        """Each curve's score at each place on the axis, as (place, curve)."""
        odds = np.exp(np.clip((places[:, None] - curves.point) / curves.scale, -40, 40)) / (1 - 2 * curves.guesses)
        share = curves.guesses + (1 - curves.guesses) / (1 + odds)
        return np.clip(self._chance + (curves.top - self._chance) * share, 1e-3, 1 - 1e-3)

    def _sample(self, sign: int) -> tuple[_Curves, Array]:
        """Curves that fall in one direction, each with the log of its share of the evidence."""
        start, end = self._on_axis(self._span)
        margin, steepness = max((end - start) / 4, min(end - start, 1)), min((end - start) / 2, 1)
        places = self._on_axis([-sign * math.inf if each.dose is None else each.dose for each in self._trials])
        numbers = np.array([each.number for each in self._trials])
        means = np.array([each.mean for each in self._trials])[:, None]
        corner, size = np.zeros(4), np.ones(4)
        while True:
            point, scale, top, guesses = (quantiles := corner + size * _POINTS).T
            curves = _Curves(
                start - margin + point * (end - start + 2 * margin),
                sign * steepness * SCALES[0] * (SCALES[1] / SCALES[0]) ** scale,
                1 - top**2 * (1 - self._chance),
                MOST_GUESSES * guesses**3,
            )
            scores = self._predict(curves, places)
            logs = numbers @ (means * np.log(scores) + (1 - means) * np.log1p(-scores)) + np.log(size).sum()
            likely = quantiles[logs >= min(logs.max() - 10, np.sort(logs)[-20])]
            lowest, highest = np.clip([likely.min(axis=0) - size / 50, likely.max(axis=0) + size / 50], 0, 1)
            if np.square(_normalised(logs)).sum() < 1 / FEWEST_CURVES or (highest - lowest).prod() > size.prod() / 2:
                return curves, logs
            corner, size = lowest, highest - lowest


def doses_between(low: float, high: float, *, whole: bool) -> list[float]:
    """Round numbers from `low` to `high`, spaced as a curve's axis is.

    >>> doses_between(1, 8, whole=True)
    [1, 2, 3, 4, 5, 6, 7, 8]
    """
    unit = LINEAR_SHARE * max(abs(low), abs(high))
    exact = unit * np.sinh(np.linspace(math.asinh(low / unit), math.asinh(high / unit), DOSES))
    digits = -np.floor(np.log10(np.gradient(exact))).astype(int)
    inner = (round(float(dose), int(places)) for dose, places in zip(exact[1:-1], digits[1:-1], strict=True))
    return sorted({round(dose) if whole else float(dose) for dose in (low, high, *inner) if low <= dose <= high})


def _normalised(logs: Array) -> Array:
    weights: Array = np.exp(logs - logs.max())
    return weights / float(weights.sum())
