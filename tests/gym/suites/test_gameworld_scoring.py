"""GameWorld's two evaluators, on states that are written out here, with no browser."""

import sys

import pytest

from vista_gym.suites.gameworld.catalog import Goal, Target, read
from vista_gym.suites.gameworld.scoring import make_scorer

FAILED, WON, ABORTED = ({"terminal": {"isTerminal": True, "outcome": how}} for how in ("fail", "success", "aborted"))


def by_field(**config):
    return scorer({"score_field": "a", **config}, task_target_score_field=10)


def scorer(config, **task):
    return make_scorer(Goal.parse({"task_prompt": "Play.", "evaluator_config": config, **task}, "task.yaml"))


def play(scorer, *states):
    """What follows each state, with the progress in per cent."""
    return [(scorer.update(state), round(100 * scorer.progress)) for state in states]


def test_progress_is_clipped():
    assert [Target(start=1, target=5).progress(best) for best in (-3, 1, 2, 5, 9)] == [0, 0, 0.25, 1, 1]


def test_the_first_field_that_holds_a_number_is_the_score_even_if_that_is_zero():
    task = by_field(score_fallback_fields=["b.c", "d"])
    states = [{"a": 0, "d": 9}, {"a": None, "b": {"c": 2}, "d": 9}, {"a": True, "b": None, "d": 3}, {}, None]
    assert play(task, *states) == [("play", 0), ("play", 20), ("play", 30), ("play", 30), ("play", 30)]


def test_a_sum_has_no_fallback():
    task = by_field(aggregate_score_fields=["b", "c"], score_fallback_fields=["d"])
    assert play(task, {"a": 9, "b": 1, "d": 9}, {"b": 1, "c": 2}) == [("play", 0), ("play", 30)]


def test_the_opening_state_needs_only_one_of_the_score_fields():
    task = by_field(score_field=None, score_fallback_fields=["b", "c"])
    task.check({"c": 0})
    with pytest.raises(ValueError, match=r"`b`, which is high .* or one of its fallbacks"):
        task.check({"b": "high"})


def test_cumulative_gains_add_up_over_losses_and_attempts():
    task = by_field(score_accumulation="cumulative_gain")
    states = [{"a": 3}, {"a": 1}, {"a": 2} | FAILED, {"a": 2}, {"a": 6}]
    assert play(task, *states) == [("play", 30), ("play", 30), ("restart", 40), ("play", 60), ("stop", 100)]
    assert task.success


def test_patience_runs_out_unless_the_best_score_gains_more_than_the_least_gain():
    task = by_field(no_progress_patience=2, no_progress_min_delta=1)
    steps = play(task, {}, {}, {}, {"a": 0}, {"a": 1}, {"a": 2}, {"a": 3}, {"a": 0} | FAILED, {"a": 0})
    assert [step for step, _ in steps] == ["play"] * 7 + ["restart", "stop"]
    assert (task.progress, task.success) == (0.3, False)


def test_reaching_a_score_target_counts_even_as_the_game_is_lost():
    task = by_field()
    assert play(task, {"a": 10} | FAILED) == [("stop", 100)] and task.success


def test_an_end_field_stops_a_lost_game_and_a_missing_one_is_not_null():
    assert play(by_field(end_field="over"), {"a": 1, "over": True} | FAILED) == [("stop", 10)]
    assert play(by_field(end_field="b", end_value=None), {"a": 1}, {"a": 1, "b": None}) == [("play", 10), ("stop", 10)]


def test_an_objective_averages_its_targets_and_needs_them_all_in_one_attempt():
    task = scorer({"objective": {"reach": {"a": 4, "b": {"start": 10, "target": 20}}}})
    states = [{"a": 9, "b": 5}, {"a": 0, "b": 15} | FAILED, {"a": 0, "b": 20}, {"a": 4, "b": 0}]
    assert play(task, *states) == [("play", 50), ("restart", 75), ("play", 75), ("stop", 100)]
    assert task.success


def test_requirements_must_hold_at_the_moment_of_success_and_a_number_is_no_boolean():
    task = scorer({"objective": {"reach": {"a": 1}, "require": {"safe": True}}})
    states = [{"a": 0, "safe": True}, {"a": 1, "safe": False}, {"a": 1, "safe": 1}, {"a": 1}]
    assert play(task, *states) == [("play", 0), *[("play", 100)] * 3] and not task.success
    assert play(task, {"a": 0, "safe": True}) == [("stop", 100)] and task.success
    with pytest.raises(ValueError, match="requires `safe`, which is missing"):
        task.check({"a": 0})


@pytest.mark.parametrize(
    ("end", "step", "success"), [(FAILED, "restart", False), (ABORTED, "stop", False), (WON, "stop", True)]
)
def test_an_objective_that_is_reached_as_the_game_is_lost_is_no_success(end, step, success):
    task = scorer({"objective": {"reach": {"a": 1}}})
    assert (play(task, {"a": 1} | end), task.success) == ([(step, 100)], success)


@pytest.mark.parametrize(
    ("config", "task", "message"),
    [
        ({"objective": {"reach": {}}}, {}, "objective.reach` is {}"),
        ({"objective": {"reach": {"a": {"start": 2, "target": 2}}}}, {}, "`a` must be greater than its start"),
        ({"objective": {"reach": {"a": "many"}}}, {}, "reach.a.target` is 'many'"),
        ({"objective": {"reach": {"a": 1}, "avoid": {"b": 1}}}, {}, "not `avoid`"),
        ({"objective": {"reach": {"a": 1}}, "score_field": "a"}, {}, "both `objective` and `score_field`"),
        ({"objective": {"reach": {"a": 1}}}, {"task_target_score_field": 2}, "its target is unclear"),
    ],
)
def test_an_objective_that_cannot_be_scored_exactly_is_refused_with_the_cause(config, task, message):
    with pytest.raises(ValueError, match=message):
        scorer(config, **task)


def test_a_target_below_the_start_is_refused_and_not_won_by_the_first_action():
    with pytest.raises(ValueError, match="`task_target_score_field` is below the start score"):
        scorer({"score_field": "enemies"}, task_start_score_field=10, task_target_score_field=5)


def test_reading_a_task_without_the_browser_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    with pytest.raises(ImportError, match="need the `browser` extra"):
        read(Goal, tmp_path / "task.yaml")
