"""The score and the status of a run that is set fewer levels than its game has."""

import json

import gymnasium as gym
import pytest

import vista_gym
from vista_agents import Harness
from vista_gym.games import solve
from vista_gym.runs.records import Result


def test_the_played_score_weighs_only_the_levels_that_were_set():
    result = Result(score=1.0, levels=6, levels_completed=2, level_actions=(20, 10, 7), baseline_actions=(10,) * 6)
    assert result.played_score == result.over_levels(1, 6).played_score == result.score
    assert result.over_levels(1, 3).played_score == pytest.approx((25 + 2 * 100) / 6)
    assert result.model_copy(update={"score": None}).over_levels(1, 3).played_score is None


def test_a_stored_result_without_the_limit_gets_it_from_the_settings(tmp_path):
    result = vista_gym.run("gen-flip", "solver", tmp_path, max_levels=1)
    assert result.score < result.played_score == 100
    stored = json.loads((tmp_path / "result.json").read_text())
    assert stored.pop("level_limit") == 1
    (tmp_path / "result.json").write_text(json.dumps(stored | {"played_score": 7}))
    assert vista_gym.run("gen-flip", "solver", tmp_path, max_levels=1) == result
    assert vista_gym.verify(tmp_path)


def test_the_model_is_told_of_the_levels_that_it_was_set_and_that_it_finished_them():
    with vista_gym.VisualMemory(vista_gym.LevelLimit(gym.make("vista/gen-slide-v0"), 1)) as env:
        env.reset(seed=0)
        harness = Harness(env)
        replies = [harness.call("play", {"action": f"ACTION{action[0]}"}) for action in solve("slide", 0)[0]]
    first, last = (json.loads(reply.text.splitlines()[0]) for reply in (replies[0], replies[-1]))
    assert (first["state"], first["levels"]) == ("NOT_FINISHED", 1)
    assert (last["state"], last["levels_completed"], last["levels"], last["legal_actions"]) == ("WIN", 1, 1, [])


def test_a_result_that_claims_a_limit_which_the_run_never_had_does_not_verify(tmp_path):
    vista_gym.run("gen-flip", "solver", tmp_path, max_actions=4)
    stored = json.loads((tmp_path / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(stored | {"level_limit": 1}))
    assert "level_limit" in vista_gym.verify(tmp_path).problem
