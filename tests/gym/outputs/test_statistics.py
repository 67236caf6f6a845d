"""Intervals against SciPy's and against simulated studies whose truth is known."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, stats

from vista_gym import Suite
from vista_gym.outputs.statistics import Scores, count_comparisons, detectable_difference, sign_test
from vista_gym.suites.registry import find_suite

GAMES, RETURNS, STORE = map(find_suite, ("arc3", "gymnasium", "aigamestore"))
STUDIES = 600
SHAPES = {
    "won or lost": lambda dice, mean, size: 100.0 * (dice.random(size) < mean / 100),
    "skewed": lambda dice, mean, size: 100 * dice.beta(mean / 50, 2 - mean / 50, size),
    "bunched": lambda dice, mean, size: 100 * dice.beta(mean / 4, 25 - mean / 4, size),
    "rare outliers": lambda dice, mean, size: np.where(
        dice.random(size) < 0.1, dice.uniform(0, 100, size), dice.normal(mean, 1, size).clip(0, 100)
    ),
}
"""Each draws games' scores, of about this mean."""


def coverage(estimates, truth):
    return np.mean([estimate.interval[0] <= truth <= estimate.interval[1] for estimate in estimates])


def differences(first, second, comparisons=1, suite=GAMES):
    return [Scores(suite, b).minus(Scores(suite, a), comparisons) for a, b in zip(first, second, strict=True)]


def check_coverage(shape, games, mean):
    """A second condition agrees with the first on most games, and is drawn afresh, at 50, on the rest."""
    dice, draw = np.random.default_rng(0), SHAPES[shape]
    truth, other = draw(dice, mean, 200_000).mean(), draw(dice, 50, 200_000).mean()
    first = draw(dice, mean, (STUDIES, games))
    assert coverage([Scores(GAMES, scores).estimate() for scores in first], truth) >= 0.93
    for share in (0.1, 0.5):
        second = np.where(dice.random(first.shape) < share, draw(dice, 50, first.shape), first)
        assert coverage(differences(first, second), share * (other - truth)) >= 0.93


@pytest.mark.parametrize("mean", [3, 50, 97])
@pytest.mark.parametrize("games", [3, 10, 25])
@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_over_games_cover_the_truth(shape, games, mean):
    check_coverage(shape, games, mean)


@pytest.mark.parametrize("accuracy", [5, 50, 80, 90, 95, 99])
@pytest.mark.parametrize("questions", [25, 100])
def test_intervals_over_questions_cover_the_truth(questions, accuracy):
    check_coverage("won or lost", questions, accuracy)


@pytest.mark.parametrize("mean", [3, 50, 97])
@pytest.mark.parametrize("games", [3, 10, 25, 100])
@pytest.mark.parametrize("shape", ["won or lost", "skewed"])
def test_few_studies_of_equal_conditions_have_any_finding(shape, games, mean):
    studies, found = SHAPES[shape](np.random.default_rng(1), mean, (300, 4, games)), []
    for study in studies:
        pairs = list(combinations([Scores(GAMES, scores) for scores in study], 2))
        intervals = [b.minus(a, count_comparisons(4)).interval for a, b in pairs]
        found.append(any(not low <= 0 <= high for low, high in intervals))
    assert np.mean(found) <= 0.07


@pytest.mark.parametrize(
    ("games", "conditions", "repeats", "binary"),
    [(10, 2, 1, False), (10, 15, 1, False), (25, 3, 1, False), (25, 3, 3, False), (25, 2, 1, True), (100, 5, 1, True)],
)
def test_the_detectable_difference_is_found_about_four_times_in_five(games, conditions, repeats, binary):
    points, size = detectable_difference(games, conditions, repeats, binary=binary), (50 / 30) ** 2 - 1

    def play(shared):
        """Two conditions' runs, in which a game's difficulty has this share beside each run's own luck."""
        dice = np.random.default_rng(2)
        difficulty = shared**0.5 * dice.normal(size=(STUDIES, games, 1))
        for mean in (0.5 - points / 200, 0.5 + points / 200):
            luck = stats.norm.cdf(difficulty + (1 - shared) ** 0.5 * dice.normal(size=(STUDIES, games, repeats)))
            yield 100.0 * (luck < mean if binary else stats.beta.ppf(luck, mean * size, (1 - mean) * size))

    def correlation(shared):
        return np.corrcoef(*(side.ravel() for side in play(shared)))[0, 1]

    shared = 0 if binary else optimize.brentq(lambda share: correlation(share) - 0.5, 0.4, 0.9, xtol=0.005)
    pairs = differences(*(side.mean(-1) for side in play(shared)), count_comparisons(conditions))
    found = [pair.interval[0] > 0 for pair in pairs]
    assert 0.73 <= np.mean(found) <= 0.87


def test_a_study_that_is_too_small_detects_nothing():
    assert detectable_difference(2, 2) is None and detectable_difference(4, 16) is None


@pytest.mark.parametrize("right", [0, 1, 12, 24, 25])
def test_right_and_wrong_answers_get_the_exact_interval_and_test(right):
    exact = stats.binomtest(right, 25)
    interval = Scores(GAMES, [100.0] * right + [0.0] * (25 - right)).estimate().interval
    assert interval == pytest.approx([100 * end for end in exact.proportion_ci()], abs=1e-6)
    assert sign_test(right, 25 - right, 1) == pytest.approx(exact.pvalue)


def test_scores_without_bounds_get_the_t_intervals():
    first, gains = np.random.default_rng(3).normal(-20, 9, (2, 7))
    assert Scores(RETURNS, first).estimate().interval == pytest.approx(
        stats.ttest_1samp(first, 0).confidence_interval()
    )
    (difference,) = differences([first], [first + gains], 4, RETURNS)
    assert difference.interval == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval(1 - 0.05 / 4))


@pytest.mark.parametrize(("suite", "scores"), [(GAMES, [10, 90]), (RETURNS, [-21] * 9), (RETURNS, [0.1] * 3)])
def test_too_little_data_gives_no_interval(suite, scores):
    assert Scores(suite, scores).estimate().interval is None


def test_a_geometric_mean_and_a_suites_own_rule_are_covered_too():
    dice, median = np.random.default_rng(4), Suite("own", "Own", "median", aggregate=lambda s: np.median(s, axis=-1))
    studies = np.exp(dice.normal(np.log(100), 1.5, (300, 10))).clip(1, 10_000)
    assert coverage([Scores(STORE, scores).estimate() for scores in studies], 100) >= 0.93
    assert coverage([Scores(median, scores).estimate() for scores in dice.normal(7, 3, (300, 10))], 7) >= 0.93
