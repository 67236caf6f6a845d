"""Lining two runs up. What the page then shows is in `test_reading_in_browsers.py`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import vista_gym
from tests.support.players import solution
from tests.support.toys import Follower
from vista_gym.cli import build_app
from vista_gym.memory.turn import Turn
from vista_gym.outputs.viewer import replay_html
from vista_gym.outputs.viewer.comparison import line_up

MOVES = st.lists(st.tuples(st.integers(0, 1), st.booleans()), max_size=12)
"""Each is an action, and whether it wins a level."""


def turns_of(moves):
    turns, level = [], 1
    for number, (action, wins) in enumerate([(None, False), *moves]):
        level += wins
        turns.append(Turn(number, action, 0, None, level, 1, False, False, action, None, {}))
    return turns


@given(MOVES, MOVES)
def test_every_action_has_one_step_in_the_level_in_which_it_was_taken(one, other):
    runs = turns_of(one), turns_of(other)
    levels = line_up(*runs)
    assert [level.start for level in levels] == [sum(each.steps for each in levels[:n]) for n in range(len(levels))]
    for side, turns in enumerate(runs):
        spans = [(level.level, span) for level in levels if (span := level.spans[side])]
        taken = [(turn, level) for level, (first, last) in spans for turn in range(first, last)]
        assert taken == [(turn.turn, turn.level) for turn in turns[:-1]]
    assert all(level.differs_at is None for level in line_up(runs[0], runs[0]))


def test_the_same_cell_under_two_views_is_the_same_action_and_another_cell_may_end_the_same(tmp_path):
    first, (kind, x, y), third = solution("gen-flip")[:3]
    vista_gym.run("gen-flip", Follower([first, (kind, x, y), third]), tmp_path / "a", renderer="text")
    vista_gym.run("gen-flip", Follower([first, (kind, x + 1, y), (kind, 0, 0)]), tmp_path / "b", renderer="image")
    command = ["view", str(tmp_path / "a"), str(tmp_path / "b")]
    assert "The comparison is" in CliRunner().invoke(build_app(), command, catch_exceptions=False).output
    page = (tmp_path / "a" / "comparison.html").read_text("utf-8")
    assert ">turn 2</button>" in page
    assert "Each turn ends the same until turn 3." in page
    assert page == replay_html(tmp_path / "a", beside=tmp_path / "b")


def test_other_games_are_refused_and_other_seeds_are_flagged(tmp_path):
    for name, game, seed in ("a", "gen-slide", 0), ("b", "gen-slide", 1), ("c", "gen-flip", 0):
        vista_gym.run(game, "random", tmp_path / name, seed=seed, max_actions=1)
    assert "began from different frames" in replay_html(tmp_path / "a", beside=tmp_path / "b")
    with pytest.raises(ValueError, match=r"is of gen-slide and .* of gen-flip"):
        vista_gym.view(tmp_path / "a", beside=tmp_path / "c")
    with pytest.raises(ValueError, match="Both runs are"):
        vista_gym.view(tmp_path / "a", beside=tmp_path / "a")


def test_runs_that_differ_only_in_their_parent_folder_are_named_for_it(tmp_path):
    runs = [tmp_path / parent / "run" for parent in ("mine", "theirs")]
    for run in runs:
        vista_gym.run("gen-slide", "random", run, max_actions=1)
    page = replay_html(runs[0], beside=runs[1])
    assert '<span class="first">mine/run</span>, then <span class="second">theirs/run</span>' in page
