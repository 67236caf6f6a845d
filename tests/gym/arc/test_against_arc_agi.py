"""arc-agi is the oracle: its engine for frames, and its server for the competition's rules."""

import json
import os

import gymnasium as gym
import numpy as np
import pytest
import requests

from tests.support.arc_games import DOWN, LOSE, RESET, RIGHT, UNAVAILABLE, official_game, play_randomly, write_game
from tests.support.arc_server import arc_server
from tests.support.shared import DATA, GAMES, TRACES, load_trace, needs_games, needs_shared
from vista_gym.arc.catalog import BUILT_IN_GAMES, PUBLIC_GAMES
from vista_gym.arc.env import ArcEnv
from vista_gym.suites.registration import resolve_game

QUICK = ("cd82.messy", "ft09", "r11l.server", "sp80", "vc33.messy")


def assert_same(info, reply, where):
    assert (info["state"], info["levels_completed"]) == (reply.state.value, reply.levels_completed), where
    assert np.array_equal(info["frames"], reply.frame), where


@needs_shared
def test_the_catalog_has_the_published_facts():
    for facts in json.loads((DATA / "games.json").read_text()):
        ours = PUBLIC_GAMES[facts.pop("game")]._asdict()
        assert json.loads(json.dumps({key: ours[key] for key in facts})) == facts
    assert list(PUBLIC_GAMES) == GAMES


@needs_games
@needs_shared
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in TRACES]
)
def test_a_trace_gives_its_recorded_result_and_arc_agis_frames(name):
    trace = load_trace(name)
    env = gym.make(resolve_game(trace["game"]).id, renderer="grid", max_episode_steps=-1)
    with official_game(trace["game"]) as official:
        assert_same(env.reset(seed=3)[1], reply := official.reset(3), "opening")
        assert env.unwrapped.game_actions == tuple(sorted(reply.available_actions))
        for turn, action in enumerate(trace["actions"], 1):
            assert_same(info := env.step(action)[4], official.step(action), turn)
    assert (info["state"], info["levels_completed"]) == (trace["state"], trace["levels_completed"])
    assert (list(info["level_actions"]), info["score"]) == (trace["level_actions"], pytest.approx(trace["score"]))


@needs_games
@needs_shared
@pytest.mark.parametrize(
    "game", [pytest.param(game, marks=() if game in QUICK else pytest.mark.slow) for game in GAMES]
)
def test_a_start_level_is_won_by_the_actions_that_won_it_in_a_whole_game(game):
    trace, env = load_trace(game), ArcEnv(game, renderer="grid")
    actions = iter(trace["actions"])
    for level, count in enumerate(trace["level_actions"], 1):
        env.reset(seed=0, options={"level": level})
        assert [env.step(next(actions))[1] for _ in range(count)] == [0] * (count - 1) + [1], level


def compare_random_play(game, steps_a_level):
    """Returns the number of steps compared."""
    env, compared = ArcEnv(game, renderer="grid"), 0
    with official_game(game) as official:
        for level in range(1, env.reset(seed=0)[1]["levels"] + 1):
            left, seed = steps_a_level, level
            while left:
                info, reply = env.reset(seed=seed, options={"level": level})[1], official.reset(seed, level)
                assert_same(info, reply, (game, level, seed))
                for action, info in play_randomly(env, info, left, seed):  # noqa: B020
                    left -= 1
                    if action != RESET or official.env._game._action_count:
                        assert_same(info, official.step(action), (game, level, seed, steps_a_level - left))
                        compared += 1
                    if info["levels_completed"] >= level:
                        break
                seed += 100
    return compared


@pytest.mark.parametrize(
    "game", [*BUILT_IN_GAMES, *(pytest.param(game, marks=[needs_games, pytest.mark.slow]) for game in GAMES)]
)
def test_random_play_on_every_level_gives_arc_agis_frames(game):
    assert compare_random_play(game, steps_a_level=int(os.environ.get("VISTA_RANDOM_STEPS", 25))) > 100


@pytest.mark.parametrize(
    ("game", "actions"),
    [
        (
            "walk",
            [RESET, RESET, RIGHT, RIGHT, RESET, UNAVAILABLE, LOSE, RIGHT, DOWN, RESET, RESET, RIGHT, RIGHT, LOSE, LOSE],
        ),
        pytest.param("cd82", None, marks=[needs_games, needs_shared]),
    ],
)
def test_the_two_steps_that_change_nothing_count_as_on_the_competitions_server(tmp_path, game, actions):
    if actions is None:
        trace = load_trace(game)
        level_one = trace["actions"][: trace["level_actions"][0]]
        actions = [RESET, *level_one, RESET, RESET, *[(3, 0, 0)] * 103, RESET, RESET, (4, 0, 0)]
        source = ArcEnv(game)._engine.source
        write_game(
            tmp_path, source=source.text + "\nWalk = Cd82", game=game, baseline_actions=source.task.baseline_actions
        )
    else:
        write_game(tmp_path)
    env, refused = ArcEnv(game, version="v1", games_dir=tmp_path, renderer="grid"), 0
    with arc_server(tmp_path) as server:

        def post(route, **body):
            return requests.post(f"{server.url}/api/{route}", json=body, timeout=30)

        ids = {"game_id": f"{game}-v1", "card_id": post("scorecard/open").json()["card_id"]}
        ids["guid"] = post("cmd/RESET", **ids).json()["guid"]
        info = env.reset()[1]
        for kind, x, y in actions:
            before, info = info, env.step((kind, x, y))[4]
            response = post(f"cmd/ACTION{kind}" if kind else "cmd/RESET", **ids, x=x, y=y)
            if response.status_code == 400:
                refused += 1
                assert (before["state"], info["level_actions"]) == ("GAME_OVER", before["level_actions"])
                continue
            reply = response.json()
            assert (info["state"], info["levels_completed"]) == (reply["state"], reply["levels_completed"])
            assert info["frames"][-1].tolist() == reply["frame"][-1]
        [run] = post("scorecard/close", card_id=ids["card_id"]).json()["environments"][0]["runs"]
    assert refused
    assert (list(info["level_actions"]), info["score"]) == (run["level_actions"], run["score"])
    assert info["score"] > 0
