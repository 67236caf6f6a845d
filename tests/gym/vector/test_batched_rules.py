"""The batch of gen-rules gives what separate envs on the official engine give."""

import random
from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from vista_gym import FlatActions
from vista_gym.arc.vector.rules import RulesVectorEnv
from vista_gym.games import solve

pytestmark = pytest.mark.usefixtures("level_cache")

SKINS = {"name": "skin", "scale": 1, "seed": {"draw": [0, 5]}}
CASES = {
    "walking": ("v1", {"rules": 9, "renderer": "image1x", "reward": "progress", "terminate_on_game_over": True}),
    "clicking": ("v0", {"rules": 7, "renderer": SKINS, "reward": "rhae"}),
    "selecting": ("v1", {"rules": 8, "renderer": {"name": "resize", "renderer": "image1x"}, "max_episode_steps": 23}),
    "any rules": ("v1", {"renderer": "grid", "levels": [2, 3], "reward": "progress", "max_episode_steps": 30}),
    "mixed views": (
        "v0",
        {
            "rules": 1,
            "renderer": {"name": "draw", "renderers": [SKINS, {"name": "resize", "renderer": "3d", "size": 64}]},
            "max_episode_steps": 12,
        },
    ),
}


class Player:
    """Plays an env's solution, or else anything at all, in spells."""

    def __init__(self, seed, rules, clumsiness):
        self.rng, self.rules, self.clumsiness, self.plan = random.Random(seed), rules, clumsiness, []

    def act(self, seed, level):
        if not self.plan and self.rng.random() > self.clumsiness:
            self.plan = [(0, 0, 0), *solve("rules", seed, rules=self.rules)[min(level, 5)]]
        kinds = [1, 2, 3, 4, 6] * 30 + ([0, 5, 7] if self.clumsiness < 1 else [])
        return self.plan.pop(0) if self.plan else (self.rng.choice(kinds), *self.rng.choices(range(64), k=2))


def assert_same_info(ours, theirs):
    for name in ("state", "levels_completed", "levels", "seed", "score", "available_actions"):
        assert np.array_equal(mask := ours[f"_{name}"], theirs[f"_{name}"])
        assert np.array_equal(ours[name][mask], theirs[name][mask]), name
    assert ("final_obs" in ours) == ("final_obs" in theirs)
    if "final_obs" in ours:
        assert all(map(np.array_equal, ours["final_obs"], theirs["final_obs"]))
        assert_same_info(ours["final_info"], theirs["final_info"])


def play_both(version, arguments, mode, seed, steps):
    """Returns the states that the envs were in, and how many episodes ended."""
    arguments = {"game_seeds": [3, 11], "levels": [1, 2], **arguments}
    ours = gym.make_vec(f"vista/gen-rules-{version}", 3, autoreset_mode=mode, **arguments)
    make = partial(gym.make, f"vista/gen-rules-{version}", engine="official", **arguments)
    players = [Player(seed + n, arguments.get("rules"), clumsiness) for n, clumsiness in enumerate((0.3, 0.9, 1))]
    states, ended = set(), 0
    with closing(ours), closing(SyncVectorEnv([make] * 3, autoreset_mode=mode)) as theirs:
        assert type(ours) is RulesVectorEnv
        assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
        results = [envs.reset(seed=seed) for envs in (ours, theirs)]
        for _ in range(steps):
            (*got, info), (*expected, their_info) = results
            for mine, other in zip(got, expected, strict=True):
                assert mine.dtype == other.dtype
                assert np.array_equal(mine, other)
            assert_same_info(info, their_info)
            states |= {*info["state"], *info.get("final_info", {}).get("state", ())}
            done = got[2] | got[3] if len(got) > 1 else np.zeros(3, bool)
            ended += done.sum()
            if done.any() and mode == AutoresetMode.DISABLED:
                results = [envs.reset(options={"reset_mask": done}) for envs in (ours, theirs)]
            else:
                places = zip(players, info["seed"].tolist(), info["levels_completed"].tolist(), strict=True)
                actions = np.array([player.act(*place) for player, *place in places])
                results = [envs.step(actions) for envs in (ours, theirs)]
    return states, ended


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("case", CASES)
def test_the_batch_gives_what_the_official_engine_gives(case, mode):
    states, ended = play_both(*CASES[case], mode, seed=len(mode.value), steps=135)
    assert ended >= 2
    assert case != "walking" or states == {"NOT_FINISHED", "WIN", "GAME_OVER"}


@pytest.mark.slow
@pytest.mark.parametrize("rules", range(20, 32))
def test_the_batch_agrees_on_all_levels_of_other_rules(rules):
    arguments = {"rules": rules, "levels": [1, 6], "renderer": SKINS, "reward": ["progress", "rhae"][rules // 2 % 2]}
    assert play_both(f"v{rules % 2}", arguments, list(AutoresetMode)[rules % 3], rules, 300)[1]


def test_each_env_names_the_view_that_it_shows():
    envs = gym.make_vec("vista/gen-rules-v1", 12, rules=9, game_seeds=[0], levels=[1, 1], renderer=SKINS)
    pictures, info = envs.reset(seed=0)
    assert len({view["seed"] for view in info["view"]}) > 2
    for picture, view in zip(pictures, info["view"], strict=True):
        assert np.array_equal(picture, gym.make("vista/gen-rules-v1", rules=9, renderer=view).reset(seed=0)[0])


@pytest.mark.parametrize("more", [{"wrappers": [FlatActions]}, {"frames": True}, {"renderer": "text"}])
def test_what_the_batch_cannot_do_is_done_by_separate_envs(more):
    with closing(gym.make_vec("vista/gen-rules-v1", 2, rules=9, game_seeds=iter([4]), levels=[1, 1], **more)) as envs:
        info = envs.reset(seed=0)[1]
    assert (info["seed"].tolist(), len(info["frames"])) == ([4, 4], 2)


def test_wrong_actions_and_steps_without_an_episode_are_refused():
    options = {"max_episode_steps": 1, "autoreset_mode": "Disabled", "renderer": "grid"}
    envs = gym.make_vec("vista/gen-rules-v1", 2, rules=9, game_seeds=[0], levels=[1, 1], **options)
    up = np.array([[1, 0, 0]] * 2)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(up)
    envs.reset()
    for actions in ([1, 1], up * 8, -up, up * 1.0):
        with pytest.raises(ValueError, match="three integers"):
            envs.step(actions)
    envs.step(up)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(up)
