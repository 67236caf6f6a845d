"""Intervals and tests that hold on a few games, and the difference that a study of a given size can detect."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vista_gym.suites.record import Suite, mean_of_games

ALPHA, POWER = 0.05, 0.8
MIN_GAMES = 3
"""With fewer games or questions than this, there is no interval."""
MAX_PAIRED = 16
"""With more conditions than this, each is compared with the first only."""
UNPAIRED_GAMES = 5
"""A correlation is shrunk as if this many more games had none. Otherwise two conditions that happen to agree on every
game would leave no room for a game on which they do not."""
RESAMPLES = 2000
GAME_DEVIATION, GAME_CORRELATION = 30, 0.5
"""What a plan assumes of one run's score at a mean of 50, and of two conditions' runs of one game."""

type Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A figure over games, with its 95% interval, which is `None` if there is too little data for one."""

    value: float
    interval: Interval | None
    games: int


class _Moments(NamedTuple):
    mean: float
    variance: float
    games: int


class Scores:
    """One condition's scores, a game each, under their suite's rule over games."""

    def __init__(self, suite: Suite, scores: Sequence[float]) -> None:
        self._suite, self.games = suite, len(scores)
        self.value = float(suite.aggregate(scores))
        self._bounds = bounds_of(suite)
        self._spread: NDArray[np.float64] = np.log(scores) if suite.geometric else np.asarray(scores, np.float64)
        """Its variance is that of one game's part in the figure."""
        if not _is_a_mean(suite):
            draws = np.random.default_rng(0).integers(self.games, size=(RESAMPLES, self.games))
            self._spread = suite.aggregate(np.take(scores, draws)) * math.sqrt(self.games)

    def estimate(self) -> Estimate:
        return _estimate(self.value, self._margins(ALPHA), self.games)

    def minus(self, other: Scores, comparisons: int) -> Estimate:
        """The difference from `other`, which has the same games in the same order, as one of so many comparisons."""
        deviations = self._spread.std() * other._spread.std()
        covariance = np.mean((self._spread - self._spread.mean()) * (other._spread - other._spread.mean()))
        correlation = float(covariance / deviations) if deviations > 1e-18 else 0.0
        correlation = _shrunk(correlation, self.games) if self._bounds else correlation
        margins = _mover(self._margins(ALPHA / comparisons), other._margins(ALPHA / comparisons), correlation)
        return _estimate(self.value - other.value, margins, self.games)

    def _margins(self, alpha: float) -> Interval:
        """How far the interval reaches below and above the figure."""
        scale = math.log if self._suite.geometric else float
        moments = _Moments(scale(self.value), float(self._spread.var()), self.games)
        if self._bounds is None:
            below = above = _t_margin(moments, alpha)
        else:  # A wrapper may give scores beyond its suite's.
            low, high = map(scale, self._bounds)
            below, above = _beta_margins(moments, (min(low, *self._spread), max(high, *self._spread)), alpha)
        if self._suite.geometric:
            return -self.value * math.expm1(-below), self.value * math.expm1(above)
        return below, above


def bounds_of(suite: Suite) -> Interval | None:
    """The range of a suite's scores, if its intervals rest on that range and not on Student's t."""
    return suite.score_range if _is_a_mean(suite) else None


def count_comparisons(conditions: int) -> int:
    """How many pairs a report makes of this many conditions."""
    return max(conditions - 1 if conditions > MAX_PAIRED else math.comb(conditions, 2), 1)


def sign_test(better: int, worse: int, comparisons: int) -> float:
    """The exact two-sided p, times the number of comparisons. On right and wrong answers, it is McNemar's.

    >>> round(sign_test(9, 1, comparisons=1), 4)
    0.0215
    """
    from scipy.special import bdtr

    return min(2 * float(bdtr(min(better, worse), better + worse, 0.5)) * comparisons, 1.0)


def detectable_difference(games: int, conditions: int, repeats: float = 1, *, binary: bool = False) -> float | None:
    """The least difference in points, around 50, whose interval leaves out 0 in 80% of studies; `None` if none does.

    Scores that are `binary` are taken as independent. Others vary by `GAME_DEVIATION` and `GAME_CORRELATION`.
    """
    from scipy.special import stdtrit

    shared, own = (0.0, 1.0) if binary else (GAME_CORRELATION, (1 - GAME_CORRELATION) / repeats)
    alpha, correlation = ALPHA / count_comparisons(conditions), shared / (shared + own)
    for difference in np.arange(0.5, 100, 0.5).tolist() if games >= MIN_GAMES else ():
        # Scores on a bounded scale vary less as their mean nears its end.
        variance = (50**2 - (difference / 2) ** 2) * (1 if binary else (GAME_DEVIATION / 50) ** 2) * (shared + own)
        sides = (_Moments(50 + sign * difference / 2, variance * (1 - 1 / games), games) for sign in (1, -1))
        higher, lower = (_beta_margins(side, (0, 100), alpha) for side in sides)
        error = math.sqrt(2 * (1 - correlation) * variance / games)
        if difference - _mover(higher, lower, _shrunk(correlation, games))[0] >= stdtrit(games - 1, POWER) * error:
            return float(difference)
    return None


def _is_a_mean(suite: Suite) -> bool:
    return suite.geometric or suite.aggregate is mean_of_games


def _estimate(value: float, margins: Interval, games: int) -> Estimate:
    below, above = margins
    has_interval = games >= MIN_GAMES and below + above > 1e-6 * max(abs(value), 1)
    return Estimate(value, (value - below, value + above) if has_interval else None, games)


def _t_margin(moments: _Moments, alpha: float) -> float:
    from scipy.special import stdtrit

    freedom = max(moments.games - 1, 1)
    return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(moments.variance / freedom)


def _beta_margins(moments: _Moments, bounds: Interval, alpha: float) -> Interval:
    """The margins of the Clopper-Pearson interval, extended to scores between the bounds.

    Each end supposes one more game, at that end of the scale. It is a quantile of the beta distribution that has the
    mean and variance of the games' mean under flat Dirichlet weights.
    """
    from scipy.special import betaincinv

    games, span = moments.games, bounds[1] - bounds[0]

    def margin(share: float) -> float:
        if share < 1e-9:
            return 0.0
        mean = share * games / (games + 1)
        variance = ((moments.variance / span**2 + share**2) * games / (games + 1) - mean**2) / (games + 2)
        size = mean * (1 - mean) / variance - 1
        return span * (share - float(betaincinv(mean * size, (1 - mean) * size, alpha / 2)))

    return margin((moments.mean - bounds[0]) / span), margin((bounds[1] - moments.mean) / span)


def _shrunk(correlation: float, games: int) -> float:
    return min(correlation, correlation * games / (games + UNPAIRED_GAMES))


def _mover(first: Interval, second: Interval, correlation: float) -> Interval:
    """The margins of a difference, from those of its two sides. From t intervals, it gives the paired t interval."""

    def combined(a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))

    return combined(first[0], second[1]), combined(first[1], second[0])
