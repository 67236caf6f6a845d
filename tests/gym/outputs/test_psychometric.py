"""The psychometric fit, on simulated observers whose curves are not of the fitted family."""

import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vista_gym.outputs.psychometric import Fit, Trials, doses_between
from vista_gym.sweeps.search import ROUND, UNDAMAGED_SHARE

CHANCE, SPAN = 0.05, (0, 1000)
OCTAVES = [0, *(1000 / 2 ** np.arange(8))]


def observer(rng, spread=None):
    """A true breaking point, and a function that scores trials at a dose: right or wrong, or graded by `spread`."""
    point, steepness, top = math.exp(rng.uniform(math.log(30), math.log(600))), rng.uniform(2, 7), rng.uniform(0.6, 1)
    is_weibull = rng.random() < 0.5

    def play(dose, count):
        ratio = (dose or 0) / point
        mean = CHANCE + (top - CHANCE) * (2 ** -(ratio**steepness) if is_weibull else 1 / (1 + ratio**steepness))
        return list(rng.beta(mean * spread, (1 - mean) * spread, count) if spread else rng.random(count) < mean)

    return point, play


def fit(scores, span=None, **options):
    doses = [dose or 0 for dose in scores if dose is not None]
    trials = [Trials(dose or None, len(each), float(np.mean(each))) for dose, each in scores.items()]
    return Fit(trials, CHANCE, span or (min(doses), max(doses)), **options)


def search(play, runs, size):
    """As a sweep searches, with `size` trials in a run."""
    undamaged, doses = math.ceil(runs * UNDAMAGED_SHARE), doses_between(*SPAN, whole=False)[1:]
    scores = defaultdict(list, {None: play(None, undamaged * size)})
    for start in range(undamaged, runs, ROUND):
        for dose in fit(scores, SPAN).best_doses([doses] * min(ROUND, runs - start)):
            scores[dose] += play(dose, size)
    return fit(scores).breaking_point()


def grid(play, trials):
    return fit({dose: play(dose, trials // len(OCTAVES)) for dose in OCTAVES}).breaking_point()


def measure(method, observers, spread=None):
    """The share of intervals that hold the truth, and their median width as a log ratio."""
    rng, covered, widths = np.random.default_rng(2027), [], []
    for _ in range(observers):
        point, play = observer(rng, spread)
        found = method(play)
        low, high = found.low or 1, found.high or 1e4
        covered.append(low <= point <= high)
        widths.append(math.log(high / low))
    print(f"coverage {np.mean(covered):.3f}, median ratio of the ends {math.exp(np.median(widths)):.2f}")
    return np.mean(covered), np.median(widths)


@pytest.mark.parametrize("observers", [60, pytest.param(600, marks=pytest.mark.slow)])
def test_a_search_covers_the_truth_and_is_as_narrow_as_a_grid_of_three_times_the_trials(observers):
    searched, fixed = measure(lambda play: search(play, 30, 5), observers), measure(lambda p: grid(p, 450), observers)
    assert min(searched[0], fixed[0]) >= 0.9
    assert searched[1] <= fixed[1]


@pytest.mark.parametrize("observers", [30, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("spread", [None, 2])
def test_a_search_of_forty_games_covers_the_truth(observers, spread):
    assert measure(lambda play: search(play, 40, 1), observers, spread)[0] >= 0.9


def test_the_point_is_half_way_from_the_undamaged_score_to_chance_wherever_the_curve_ends():
    doses = np.geomspace(10, 1000, 15)
    scores = {None: [0.8] * 5000} | {x: [0.2 + 0.6 / (1 + (x / 100) ** 4)] * 5000 for x in doses}
    found = fit(scores)
    assert found.scores([found.breaking_point().value])[0] == pytest.approx((0.8 + CHANCE) / 2, abs=0.01)
    assert found.breaking_point().value == pytest.approx(100 * (0.6 / 0.225 - 1) ** 0.25, rel=0.03)


@pytest.mark.parametrize(
    ("means", "lower_is_harder", "expected"),
    [
        ((0.9, 0.9, 0.9), False, "unbroken at 40"),
        ((0.9, 0.9, 0.9), True, "unbroken at 10"),
        ((0.05, 0.05, 0.05), False, "broken already at 10"),
        ((0.05, 0.5, 0.9), False, "breaks at "),
    ],
)
def test_a_curve_that_does_not_cross_or_runs_the_other_way_says_so(means, lower_is_harder, expected):
    scores = {None: [0.9] * 50} | {dose: [mean] * 50 for dose, mean in zip((10, 20, 40), means, strict=True)}
    found = fit(scores, lower_is_harder=lower_is_harder).breaking_point()
    assert str(found).startswith(expected)
    assert found.value is None or found.value == pytest.approx(20, rel=0.1)


def test_an_agent_at_chance_has_no_breaking_point():
    assert not fit({dose: [CHANCE] * 100 for dose in (0, 10, 20)}).breaking_point().is_known


@given(st.floats(-1000, 1000), st.floats(0.001, 5000))
def test_a_search_chooses_among_values_within_its_range(low, width):
    doses = doses_between(low, low + width, whole=False)
    assert (doses[0], doses[-1]) == (low, low + width)
    assert len(doses) >= 15
