"""With any number of workers, the vector env gives what Gymnasium's `SyncVectorEnv` gives."""

from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.arc_games import write_game
from tests.support.shared import GAMES, needs_games
from vista_gym import FlatActions
from vista_gym.arc.vector.block import FRAMES_PER_ENV
from vista_gym.arc.vector.env import BlockVectorEnv


def exact(value):
    """A value in a form that `==` compares with its types, shapes and order of keys."""
    if isinstance(value, dict):
        return [(key, exact(item)) for key, item in value.items()]
    if isinstance(value, np.ndarray):
        return (
            value.dtype,
            value.shape,
            [exact(item) for item in value.flat] if value.dtype == object else value.tobytes(),
        )
    if isinstance(value, tuple | list):
        return type(value), [exact(item) for item in value]
    return type(value), value


def assert_same_play(ours, theirs, steps, seed=0):
    """Returns how many episodes ended. Results are compared at the end, so none may be overwritten by a later one."""
    with closing(ours), closing(theirs):
        for name in ("observation_space", "action_space", "single_observation_space", "metadata", "render_mode"):
            assert getattr(ours, name) == getattr(theirs, name)
        theirs.action_space.seed(seed)
        results, ended = [(ours.reset(seed=seed), theirs.reset(seed=seed))], 0
        for _ in range(steps):
            actions = theirs.action_space.sample()
            results.append((ours.step(actions), theirs.step(actions)))
            done = results[-1][1][2] | results[-1][1][3]
            ended += done.sum()
            if done.any() and theirs.autoreset_mode == AutoresetMode.DISABLED:
                results.append(tuple(envs.reset(options={"reset_mask": done}) for envs in (ours, theirs)))
        assert ours.np_random_seed == theirs.np_random_seed
    for number, (got, expected) in enumerate(results):
        assert exact(got) == exact(expected), f"result {number}"
    return ended


def sync(games, count, wrap=lambda env: env, mode=AutoresetMode.NEXT_STEP, **arguments):
    def make(index):
        return wrap(gym.make("vista/arc3-v0", game=games[index % len(games)], **arguments))

    return SyncVectorEnv([partial(make, index) for index in range(count)], autoreset_mode=mode)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("workers", [1, 2, 3, 9])
def test_mixed_games_through_losses_and_time_limits(tmp_path, workers, mode):
    write_game(tmp_path)
    games = ["walk", "gen-echo", "gen-recall"]
    arguments = {"renderer": "grid", "games_dir": tmp_path, "terminate_on_game_over": True, "max_episode_steps": 9}
    ours = gym.make_vec("vista/arc3-v0", 5, game=games, workers=workers, autoreset_mode=mode, **arguments)
    assert assert_same_play(ours, sync(games, 5, mode=mode, **arguments), steps=22, seed=workers) >= 10


@pytest.mark.parametrize(
    ("context", "mode"),
    [
        ("spawn", AutoresetMode.SAME_STEP),
        *(pytest.param("spawn", mode, marks=pytest.mark.slow) for mode in ("NextStep", "Disabled")),
        pytest.param("forkserver", AutoresetMode.NEXT_STEP, marks=pytest.mark.slow),
    ],
)
def test_other_start_methods_with_a_lambda_for_a_wrapper(context, mode):
    games, arguments = ["gen-echo", "gen-recall"], {"renderer": "image", "max_episode_steps": 4}
    wrappers = [lambda env: FlatActions(env, click_grid=4, all_actions=True)]
    options = {"context": context, "autoreset_mode": mode}
    ours = gym.make_vec("vista/arc3-v0", 3, None, options, wrappers, game=games, workers=2, **arguments)
    assert assert_same_play(ours, sync(games, 3, *wrappers, mode, **arguments), steps=10) >= 6


@pytest.mark.parametrize(
    "renderer",
    [
        "text",
        {"name": "both", "picture": "image4x", "text": "text"},
        {"name": "schedule", "renderers": ["image4x", "text"], "every": 2},
    ],
    ids=["text", "both", "schedule"],
)
def test_observations_that_are_not_one_array(tmp_path, renderer):
    write_game(tmp_path)
    arguments = {"renderer": renderer, "games_dir": tmp_path, "terminate_on_game_over": True, "max_episode_steps": 5}
    ours = gym.make_vec("vista/arc3-v0", 3, game="walk", workers=2, autoreset_mode="Disabled", **arguments)
    assert assert_same_play(ours, sync(["walk"], 3, mode="Disabled", **arguments), steps=12) > 3


def test_envs_that_draw_their_games():
    arguments = {"games": ["gen-echo", "gen-recall"], "renderer": "grid", "max_episode_steps": 3}
    ours = gym.make_vec("vista/multi-game-v0", 3, workers=2, **arguments)
    assert assert_same_play(ours, gym.make_vec("vista/multi-game-v0", 3, "sync", **arguments), steps=12) == 9


GRID = np.ones((64, 64), np.uint8)
ODD_VALUES = {
    "number": [0, 0.7, True, np.float32(2.5)],
    "array": [np.arange(3), np.arange(3) / 2],
    "anything": ["text", None, (1, 2), [3], np.True_],
    "nested": [{"a": 1}, {"a": 0.5, "b": {"c": "deep"}}, {}],
    "frames": [(), (GRID,), (GRID * 2, GRID), (GRID,) * (3 * FRAMES_PER_ENV), [GRID], (GRID * 0.5,), (GRID[:8],), None],
}


class Odd(gym.Env):
    """Its infos have keys that come and go, and values whose types vary, as a user's wrappers may give."""

    observation_space = gym.spaces.Discrete(100)
    action_space = gym.spaces.Dict(a=gym.spaces.Discrete(9), b=gym.spaces.Box(0, 1, (2,)))

    def __init__(self, index):
        self.index, self.reused = index, np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, self.info()

    def step(self, action):
        return action["a"], action["b"][1], action["a"] == 0, action["a"] == 1, self.info()

    def info(self):
        draw = self.np_random
        info = {key: some[draw.integers(len(some))] for key, some in ODD_VALUES.items() if draw.random() < 0.7}
        self.reused += 1
        always = {"array": np.arange(3), "text_or_array": np.arange(2) if self.index else "text"}
        return always | info | {"reused": self.reused}


@settings(max_examples=15)
@given(st.integers(1, 6), st.integers(2, 4), st.sampled_from(AutoresetMode), st.integers(0, 1000))
def test_irregular_infos_and_dict_actions(count, workers, mode, seed):
    env_fns = [partial(Odd, index) for index in range(count)]
    assert_same_play(
        BlockVectorEnv(env_fns, workers, autoreset_mode=mode), SyncVectorEnv(env_fns, autoreset_mode=mode), 15, seed
    )


@needs_games
@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("workers", "context"), [(2, "fork"), (3, "spawn")])
def test_all_the_public_games(workers, context, mode):
    arguments = {"renderer": "grid", "terminate_on_game_over": True, "max_episode_steps": 40}
    options = {"workers": workers, "context": context, "autoreset_mode": mode}
    ours = gym.make_vec("vista/arc3-v0", 27, game="public", **options, **arguments)
    assert assert_same_play(ours, sync(GAMES, 27, mode=mode, **arguments), steps=60) >= 27
