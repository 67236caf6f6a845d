import pytest
from hypothesis import given
from hypothesis import strategies as st

from vista_gym.arc.official import offline_arcade
from vista_gym.scoring import level_score, rhae


@pytest.fixture(scope="module")
def calculator(tmp_path_factory):
    offline_arcade(tmp_path_factory.mktemp("games"))  # Imports arc_agi without its side effects.
    from arc_agi import EnvironmentScoreCalculator

    return EnvironmentScoreCalculator


@given(levels=st.lists(st.tuples(st.integers(0, 300), st.integers(1, 300)), min_size=1, max_size=10), data=st.data())
def test_the_score_is_arc_agis_to_the_last_bit(calculator, levels, data):
    completed, official = data.draw(st.integers(0, len(levels))), calculator()
    for index, (actions, baseline) in enumerate(levels):
        official.add_level(index + 1, index < completed, actions, baseline)
    assert rhae(*zip(*levels, strict=True), completed) == official.to_score().score


def test_speed_on_one_level_makes_up_for_slowness_but_not_for_an_unfinished_level():
    assert level_score(1, 10) == 115
    assert rhae([1, 20], [10, 10], 2) == pytest.approx((115 + 2 * 25) / 3)
    assert rhae([1, 20], [10, 10], 1) == pytest.approx(100 / 3)


@pytest.mark.parametrize("arguments", [([5], [5], 2), ([5], [5, 5], 2), ([5], [], 1), ([5], [5], -1)])
def test_counts_that_do_not_fit_are_refused(arguments):
    with pytest.raises(ValueError, match="Can't score"):
        rhae(*arguments)
