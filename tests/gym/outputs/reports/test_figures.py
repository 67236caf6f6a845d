"""The report's figures, against calculations that share no code with it."""

import itertools
import math
import random
import statistics

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.pages import csv_rows, write_plan, write_run
from vista_gym import report as make_report
from vista_gym.outputs.reports import plots, words
from vista_gym.outputs.viewer.axes import Axis


def report(*folders):
    return make_report(folders, folders[0], replays="none")


def cautions(section):
    return " ".join(words.cautions(section))


def assert_estimate(estimate, values, statistic):
    assert estimate.value == pytest.approx(statistic(values))
    assert estimate.games == len(values)
    assert estimate.interval[0] < estimate.value < estimate.interval[1]


def test_figures_match_an_independent_calculation_with_uneven_repeats_and_games(tmp_path):
    dice, played = random.Random(1), {"a": {}, "b": {}}
    for agent, games in (("a", "ghijkl"), ("b", "hijklm")):
        for game in games:
            for seed in range(dice.randint(1, 4)):
                run = {"score": dice.uniform(0, 100), "won": dice.random() < 0.5, "actions": dice.randint(1, 900)}
                run |= {"input_tokens": dice.randint(1, 10**6), "output_tokens": 7, "cost": dice.random()}
                played[agent].setdefault(game, []).append(run)
                write_run(tmp_path / f"{agent}{game}{seed}", game, agent=agent, seed=seed, result=run)

    def means(agent, field):
        return {game: sum(run[field] for run in runs) / len(runs) for game, runs in played[agent].items()}

    made = report(tmp_path)
    (section,) = made.sections
    for agent, summary in section.summaries.items():
        assert_estimate(summary.score, list(means(agent, "score").values()), statistics.fmean)
        for field in ("won", "actions", "cost"):
            assert getattr(summary, field) == pytest.approx(sum(means(agent, field).values()))
        assert summary.tokens == pytest.approx(sum(means(agent, "input_tokens").values()) + 6 * 7)
    gains = [means("b", "score")[game] - means("a", "score")[game] for game in "hijkl"]
    (pair,) = section.pairs
    assert_estimate(pair.difference, gains, statistics.fmean)
    assert (pair.better, pair.worse) == (sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains))
    assert "different games" in cautions(section)
    expected = sorted(run["score"] for games in played.values() for runs in games.values() for run in runs)
    assert sorted(float(row["score"]) for row in csv_rows(made)) == expected


def test_one_game_has_no_interval_however_many_seeds(tmp_path):
    for agent, seed in itertools.product("ab", range(5)):
        write_run(tmp_path / f"{agent}{seed}", score=10.0 * seed, agent=agent, seed=seed)
    (section,) = report(tmp_path).sections
    score = section.summaries["a"].score
    assert (score.value, score.interval, score.games) == (20, None, 1)
    assert section.pairs[0].difference.interval is None
    assert "too little data for an interval. A game's seeds are repeats" in cautions(section)


def test_pairing_sees_a_steady_gain_that_the_spread_of_games_hides(tmp_path):
    for game in range(25):
        write_run(tmp_path / f"a{game}", f"g{game}", 3.5 * game, agent="a")
        write_run(tmp_path / f"b{game}", f"g{game}", 3.5 * game + 10, agent="b")
    (section,) = report(tmp_path).sections
    pair = section.compare("a", "b")
    assert pair.second.score.interval[0] < pair.first.score.interval[1]
    assert pair.is_finding and pair.difference.interval[0] > 0
    assert pair.p == pytest.approx(2 / 2**25)
    with pytest.raises(ValueError, match="Unknown condition 'c'"):
        section.compare("a", "c")


def test_conditions_with_no_shared_game_have_no_difference(tmp_path):
    write_run(tmp_path / "a", "ls20", agent="a")
    write_run(tmp_path / "b", "ft09", agent="b")
    assert report(tmp_path).sections[0].pairs[0].difference is None


def test_ai_gamestore_averages_raw_scores_then_clips_then_takes_the_geometric_mean(tmp_path):
    raw = {"game1": [0, 930], "game2": [0, 0], "game6": [600], "game10": [10**9], "mine": [5]}
    for game, scores in raw.items():
        for seed, score in enumerate(scores):
            write_run(tmp_path / f"{game}-{seed}", game, score, task={"suite": "aigamestore"}, seed=seed)
    (section,) = report(tmp_path).sections
    assert_estimate(section.summaries["explorer"].score, [100, 1, 200, 10_000], statistics.geometric_mean)
    assert "stepped clock" in cautions(section)
    assert "a reference score: mine" in cautions(section)


def test_gameworld_has_progress_and_success_and_babyvision_counts_a_failure_as_wrong(tmp_path):
    for suite in ("gameworld", "babyvision"):
        task = {"suite": suite, "baseline": None}
        write_run(tmp_path / suite / "1", "1", 100.0, task=task, result={"won": True})
        write_run(tmp_path / suite / "2", "2", 50.0, task=task, result={"final": False, "end_reason": "agent_error"})
    baby, world = report(tmp_path).sections
    assert (world.suite.metric, world.summaries["explorer"].score.value) == ("progress %", 75)
    assert words.won(world, world.summaries["explorer"]) == "50.0%"
    assert (baby.suite.metric, baby.summaries["explorer"].score.value) == ("accuracy %", 50)


@pytest.mark.parametrize("reason", ["model_unreachable", "max_hours"])
def test_a_babyvision_item_that_was_never_asked_does_not_count(tmp_path, reason):
    task = {"suite": "babyvision", "baseline": None}
    write_run(tmp_path / "1", "1", 100.0, task=task, result={"won": True})
    write_run(tmp_path / "2", "2", 0.0, task=task, result={"final": False, "end_reason": reason})
    (section,) = report(tmp_path).sections
    summary = section.summaries["explorer"]
    assert (summary.score.value, words.won(section, summary), summary.provisional) == (100, "1/1", True)


@pytest.mark.parametrize(
    "other",
    [{"version": "b2"}, {"sha256": "ff"}, {"baseline_actions": (9,)}, {"baseline": "solver"}, {"suite": "gen"}],
    ids=lambda other: next(iter(other)),
)
def test_what_is_not_the_same_game_on_the_same_baseline_is_never_pooled(tmp_path, other):
    write_run(tmp_path / "a", "ls20", 10.0)
    write_run(tmp_path / "b", "ls20", 10.0, seed=1)
    write_run(tmp_path / "c", "ft09", 30.0)
    write_run(tmp_path / "d", "ls20", 90.0, task=other)
    sections = report(tmp_path).sections
    assert [section.summaries["explorer"].score.value for section in sections] == [20, 90]
    assert sections[0].pool.title != sections[1].pool.title


def test_no_score_and_no_price_are_not_zero(tmp_path):
    write_run(
        tmp_path / "a", "abcd", None, task={"baseline": None}, result={"cost": None, "levels_completed": 1, "levels": 4}
    )
    write_run(tmp_path / "b", "ls20", 40.0)
    made = report(tmp_path)
    scored, unscored = (section.summaries["explorer"] for section in made.sections)
    assert (scored.score.value, scored.cost, unscored.score.value, unscored.cost) == (40, 0, 25, None)
    assert [section.pool.metric for section in made.sections] == ["RHAE", "levels finished %"]
    assert (csv_rows(made)[0]["score"], csv_rows(made)[0]["cost"]) == ("", "")


def test_a_missing_return_is_left_out_aloud_since_zero_may_be_a_good_one(tmp_path):
    write_run(tmp_path / "a", "Pong", -21.0, task={"suite": "gymnasium", "baseline": None})
    write_plan(tmp_path, *({"folder": name, "game": "Pong", "suite": "gymnasium"} for name in "ab"))
    (section,) = report(tmp_path).sections
    assert section.summaries["explorer"].score.value == -21
    assert "1 run with no score" in cautions(section)


def test_progress_rises_at_the_action_that_wins_each_level(tmp_path):
    counts = {"level_actions": (20, 60, 20, 0), "baseline_actions": (10, 10, 10, 20)}
    write_run(tmp_path / "a", result={"levels": 4, "levels_completed": 2, "actions": 100, **counts})
    (plot,) = plots.progress_plots(report(tmp_path).sections[0])
    assert plot.runs[0][1] == "0,100 20,100 20,75 80,75 80,50 100,50"
    assert plot.baselines[0].endswith("30,25 50,25 50,0 50,0")


@example([1e-16])
@given(st.lists(st.floats(-1e12, 1e12).map(lambda value: round(value, 6)), max_size=5))
def test_an_axis_holds_every_value(values):
    axis = Axis.over(values)
    assert 2 <= len(axis.ticks) <= 8
    assert np.all(np.diff(axis.ticks) > 0)
    assert all(0 <= axis.at(value) <= 100 and math.isfinite(axis.at(value)) for value in values)


def test_a_run_that_failed_before_its_first_action_is_a_provisional_zero_and_in_no_pair(tmp_path):
    write_run(tmp_path / "a", "ls20", 40.0)
    write_run(tmp_path / "b", "ls20", 0.0, agent="random", result={"final": False, "end_reason": "model_unreachable"})
    (section,) = report(tmp_path).sections
    assert (section.summaries["random"].score.value, section.summaries["random"].provisional) == (0, True)
    assert section.compare("explorer", "random").difference is None


def test_pairs_are_corrected_for_their_number_and_the_report_says_how(tmp_path):
    def play(agent, gain):
        for game in range(12):
            write_run(tmp_path / f"{agent}{game}", f"g{game}", 5.0 * game + gain, agent=agent)
        (section,) = report(tmp_path).sections
        return section

    play("a", 0)
    alone = play("b", 20).compare("a", "b")
    section = play("c", 5)
    among_three = section.compare("a", "b")
    assert among_three.difference.interval[0] < alone.difference.interval[0]
    assert among_three.p == pytest.approx(3 * alone.p)
    assert "corrected for 3 comparisons" in words.method(section) and "other games" in words.method(section)
