"""The arguments of `gym.make_vec`, and the vector env's other methods."""

import multiprocessing
import pickle
from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from vista_gym import FlatActions, PixelActions
from vista_gym.arc.vector.env import OneWorkerVectorEnv
from vista_gym.games import solve


def make(count=3, **arguments):
    return closing(gym.make_vec("vista/arc3-v0", count, **{"game": "gen-echo", "renderer": "grid"} | arguments))


def test_games_sets_and_tables_are_dealt_in_turn():
    games = ["vista/gen-flip-v0", {"name": "rules-test", "count": 2}, {"name": "gen-echo", "game_seed": 7}]
    with make(5, game=games, workers=2) as envs:
        assert envs.get_attr("game") == ("gen-flip", "gen-rules", "gen-rules", "gen-echo", "gen-flip")
        flip, first, second, echo, _ = envs.get_attr("game_seed")
        assert (flip, echo, first != second) == (None, 7, True)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        (None, OneWorkerVectorEnv),
        ("vector_entry_point", OneWorkerVectorEnv),
        ("sync", SyncVectorEnv),
        ("async", AsyncVectorEnv),
    ],
)
def test_gymnasiums_own_arguments_work_in_every_mode_and_the_spec_makes_the_same_again(mode, kind):
    options, wrappers = {"autoreset_mode": "SameStep"}, [partial(FlatActions, click_grid=2)]
    with closing(gym.make_vec("vista/gen-echo-v0", 2, mode, options, wrappers, renderer="grid")) as first:
        for envs in (first, gym.make_vec(first.spec)):
            with closing(envs):
                assert type(envs) is kind
                assert (envs.num_envs, envs.single_action_space.n) == (2, 5)
                assert envs.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
    assert gym.spec("vista/gen-echo-v0").kwargs == {"game": "gen-echo"}


def test_a_single_envs_spec_is_still_plain_data():
    spec = gym.make("vista/gen-echo-v0", renderer="grid", max_episode_steps=-1).spec
    assert EnvSpec.from_json(spec.to_json()) == pickle.loads(pickle.dumps(spec)) == spec
    assert gym.make_vec(spec, 1).envs[0].spec.max_episode_steps is None
    assert gym.make_vec("vista/gen-echo-v0", 1).envs[0].spec.max_episode_steps == 2000


@pytest.mark.parametrize("workers", [1, 2])
def test_frames_can_be_left_out_though_a_wrapper_reads_them(workers):
    arguments = {"wrappers": [PixelActions], "max_episode_steps": 1, "autoreset_mode": "SameStep"}
    with make(workers=workers, frames=False, **arguments) as envs:
        opening, infos = envs.reset(seed=0)[1], envs.step(np.array([[6, 1, 1]] * 3))[4]
    for info in (opening, infos, infos["final_info"]):
        assert "score" in info
        assert "frames" not in info


def test_attributes_methods_and_pictures_come_from_each_env():
    with make(workers=2, render_mode="rgb_array") as envs, make(render_mode="rgb_array") as expected:
        for each in (envs, expected):
            each.set_attr("game_seed", [4, 6, 8])
            each.set_attr("terminate_on_game_over", True)
        assert envs.reset(seed=[1, None, 3])[1]["seed"].tolist() == expected.reset()[1]["seed"].tolist() == [4, 6, 8]
        assert envs.get_attr("terminate_on_game_over") == (True,) * 3
        assert np.array_equal(envs.render(), expected.render())
        assert [info["levels_completed"] for _, info in envs.call("reset", options={"level": 3})] == [2] * 3
        assert [state.position.seed for state in envs.call("clone_state")] == [4, 6, 8]
        assert len({generator.random() for generator in envs.np_random}) == 3


def test_without_copy_the_observations_are_a_view_that_outlives_the_env():
    with make(workers=2, copy=False) as envs:
        first = envs.reset(seed=0)[0]
        before = first.copy()
        assert envs.reset(seed=10)[0] is first
    assert not np.array_equal(first, before)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"game": "built-in"}, ValueError, "some of the 4 games unplayed.*multi-game"),
        ({"game": []}, ValueError, "Name a game"),
        ({"game": None, "games": "public"}, ValueError, "with `game`"),
        ({"game": ["gen-echo", "ls2O"]}, ValueError, "Did you mean.*ls20.*The sets of games are .*public"),
        ({"game": "CartPole"}, ValueError, "not a public, built-in or custom ARC game"),
        ({"game": "rules-test", "game_seed": 1}, ValueError, "chooses `game_seed` itself"),
        ({"workers": 0}, ValueError, "workers must be an integer of 1 or more"),
        ({"workers": True}, ValueError, "workers must be"),
        ({"count": 0}, ValueError, "num_envs must be"),
        ({"frames": "no"}, ValueError, "frames must be True or False"),
        ({"workers": 2, "renderer": "imag"}, ValueError, "image"),
        ({"workers": 2, "game": ["gen-echo", {"name": "gen-echo", "reward": "x"}]}, ValueError, "Unknown reward"),
        (
            {"count": 2, "workers": 2, "game": ["gen-echo", "gen-slide"], "wrappers": [FlatActions]},
            RuntimeError,
            "(?s)same spaces.*all_actions=True",
        ),
        ({"game": ["gen-echo", "gen-slide"], "wrappers": [FlatActions]}, RuntimeError, "all_actions=True"),
    ],
)
def test_bad_arguments_are_refused_and_leave_no_process(arguments, error, message):
    before = multiprocessing.active_children()
    with pytest.raises(error, match=message):
        make(**arguments)
    assert multiprocessing.active_children() == before


def test_bad_calls_are_refused_and_the_env_goes_on():
    with make(workers=2) as envs:
        for call, error, message in [
            (partial(envs.step, np.zeros((3, 3), int)), gym.error.ResetNeeded, "reset"),
            (partial(envs.reset, seed=[1]), ValueError, "3 envs need 3 seeds, not 1"),
            (partial(envs.reset, options={"reset_mask": [True] * 3}), TypeError, "NumPy array"),
            (partial(envs.reset, options={"reset_mask": np.zeros(3, bool)}), ValueError, "some true"),
            (partial(envs.step, np.zeros((4, 3), int)), ValueError, "3 envs need 3 actions, not 4"),
            (partial(envs.set_attr, "game_seed", [1]), ValueError, "3 values"),
            (partial(envs.get_attr, "nothing"), AttributeError, "nothing"),
        ]:
            with pytest.raises(error, match=message):
                call()
        assert envs.reset(seed=5)[1]["seed"].tolist() == [5, 6, 7]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_partial_reset_keeps_the_other_envs_episode_statistics(workers):
    solution = [action for level in solve("flip", 0) for action in level]
    made = gym.make_vec("vista/gen-flip-v0", 3, workers=workers, game_seed=0, max_episode_steps=5, renderer="grid")
    with closing(gym.wrappers.vector.RecordEpisodeStatistics(made)) as envs:
        envs.reset(seed=0)
        for action in solution[:3]:  # These win the first level.
            envs.step(np.array([action] * 3))
        envs.reset(options={"reset_mask": np.array([False, True, False])})
        for _ in range(2):
            infos = envs.step(np.zeros((3, 3), int))[-1]
        assert infos["_episode"].tolist() == [True, False, True]
        assert (infos["episode"]["l"].tolist(), infos["episode"]["r"].tolist()) == ([5, 0, 5], [1, 0, 1])
        for _ in range(3):
            infos = envs.step(np.zeros((3, 3), int))[-1]
        assert (infos["episode"]["l"].tolist(), infos["episode"]["r"].tolist()) == ([0, 5, 0], [0, 0, 0])
