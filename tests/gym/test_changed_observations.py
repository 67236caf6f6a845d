"""Under a wrapper that changes the observation, the memory keeps, and the model sees, that observation."""

import copy
import json
import pickle
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation, TransformObservation
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, RGBImgPartialObsWrapper

import vista_gym
from tests.support.players import pixels
from vista_agents import Harness, SetupError
from vista_gym import FrameSkip, VisualMemory

ROOMS = "MiniGrid-FourRooms-v0"


def rooms(render_mode="rgb_array"):
    return gym.make(ROOMS, render_mode=render_mode)


def partial_rooms():
    return RGBImgPartialObsWrapper(rooms())


def observations(env, actions, seed=0):
    return [env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)]


class Screen(gym.Env):
    """Observes the picture that it renders, in a buffer that it reuses."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode = "rgb_array"
    observation_space, action_space = spaces.Box(0, 255, (8, 8, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.shade, self.buffer = 100, np.full((8, 8, 3), 100, np.uint8)
        return self.buffer, {}

    def step(self, action):
        self.shade += 1
        self.buffer[:] = self.shade
        return self.buffer, 0.0, False, False, {}

    def render(self):
        return np.full((8, 8, 3), self.shade, np.uint8)


class Blindfold(gym.Wrapper):
    """On one step, writes zeros on the top of the observation. Neither its class nor its space says so."""

    def __init__(self, env, step):
        super().__init__(env)
        self.wanted = step

    def reset(self, **arguments):
        self.steps = 0
        return self.env.reset(**arguments)

    def step(self, action):
        observation, *rest = self.env.step(action)
        self.steps += 1
        if self.steps == self.wanted:
            observation[:2] = 0
        return observation, *rest


@pytest.mark.parametrize("render_mode", ["rgb_array", None])
def test_the_model_gets_the_partial_picture_and_the_rest_as_text(render_mode):
    expected = observations(partial_rooms(), [1])[-1]
    env = VisualMemory(RGBImgPartialObsWrapper(rooms(render_mode)))
    env.reset(seed=0)
    reply = Harness(env).call("play", {"action": "right"})
    assert expected["image"].shape == (56, 56, 3)
    assert np.array_equal(pixels(reply.images[0]), expected["image"])
    assert json.loads(reply.text)["text"] == {"mission": "reach the goal", "direction": str(expected["direction"])}


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        (ROOMS, {"wrappers": [RGBImgPartialObsWrapper]}),
        (partial_rooms, {}),
        (lambda: VisualMemory(partial_rooms()), {}),
    ],
)
def test_a_run_records_the_observation_and_resumes_and_verifies(tmp_path, game, settings):
    for budget in (2, 4):
        assert (
            vista_gym.run(game, "random", tmp_path, max_actions=budget, assume_same=True, **settings).actions == budget
        )
    with vista_gym.Memory.open(tmp_path) as memory:
        expected = observations(partial_rooms(), [turn.action for turn in memory.history(1)])
        assert np.array_equal([memory.inspect(turn) for turn in range(5)], [each["image"] for each in expected])
    assert vista_gym.verify(tmp_path, game=partial_rooms)
    assert vista_gym.verify(tmp_path, game=rooms).turn == 0


def test_a_frame_skip_keeps_only_what_was_observed():
    expected = [each["image"] for each in observations(partial_rooms(), [1, 1, 1])[1:]]
    outside, inside = FrameSkip(partial_rooms(), 3), RGBImgPartialObsWrapper(FrameSkip(rooms(), 3))
    for env, frames in ((VisualMemory(outside), expected), (VisualMemory(inside), expected[-1:])):
        observations(env, [1])
        assert np.array_equal(env.memory.frames(1), frames)


@pytest.mark.parametrize("wrap", [FullyObsWrapper, ImgObsWrapper])
def test_codes_are_shown_as_numbers_and_not_as_a_black_picture(wrap):
    env = VisualMemory(wrap(rooms()))
    observation, shown = env.reset(seed=0)[0], json.loads(env.memory.show(0))
    if isinstance(observation, dict):
        observation, shown = observation["image"], shown["image"]
    assert shown == observation.tolist()


def test_a_change_that_nothing_declares_counts_from_its_turn_to_the_end_of_the_episode():
    env = VisualMemory(Blindfold(gym.make("CartPole-v1", render_mode="rgb_array"), step=2))
    for _ in range(2):
        seen = observations(env, [0, 1, 0])
        assert [env.memory.inspect(turn).shape for turn in range(4)] == [(400, 600, 3)] * 2 + [(4,)] * 2
        assert env.memory.inspect(2).tolist() == [0, 0, *seen[2][2:]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_watches_its_own_env(clone):
    env = VisualMemory(Blindfold(Screen(), step=2))
    observations(env, [0])
    twin = clone(env)
    twin.step(0)
    assert twin.memory.inspect(2)[:, 0, 0].tolist() == [0, 0, *[102] * 6]
    assert (len(env.memory), env.unwrapped.shade) == (2, 101)


def test_a_change_in_the_middle_of_a_frame_skip_is_recorded():
    env = VisualMemory(FrameSkip(Blindfold(gym.make("CartPole-v1", render_mode="rgb_array"), step=2), 3))
    seen = observations(env, [0])
    assert np.array_equal(env.memory.frames(1), seen[1:])


def test_stacked_pictures_are_an_animation():
    env = VisualMemory(FrameStackObservation(TransformObservation(Screen(), np.copy, None), 3))
    observations(env, [0, 0, 0])
    assert [frame[0, 0, 0] for frame in env.memory.frames(3)] == [101, 102, 103]


def test_several_pictures_are_side_by_side():
    def cameras(picture):
        return {"cameras": (picture, picture[:4, :2] + 50), "speed": np.array([0.5])}

    env = VisualMemory(TransformObservation(Screen(), cameras, None))
    env.reset()
    assert env.memory.inspect(0)[:, :, 0].tolist() == [[100] * 8 + [150] * 2] * 4 + [[100] * 8 + [0] * 2] * 4
    assert env.memory.history()[0].info["observation_text"] == {"speed": "[0.5]"}


@pytest.mark.parametrize(
    "wrap", [lambda env: env, gym.wrappers.RecordEpisodeStatistics, lambda env: gym.wrappers.ClipReward(env, 0, 1)]
)
def test_a_wrapper_that_leaves_the_observation_alone_leaves_the_rendered_picture(wrap):
    env = VisualMemory(wrap(rooms()))
    observations(env, [1, 2])
    assert np.array_equal(env.memory.inspect(2), env.render())
    assert env.memory.history()[2].info == {"observation_text": {"mission": "reach the goal"}}


def test_an_observation_with_nan_is_not_taken_for_changed():
    class Broken(Screen):
        def reset(self, **arguments):
            return np.array([np.nan]), super().reset()[1]

    env = VisualMemory(gym.Wrapper(Broken()))
    env.reset()
    assert env.memory.inspect(0).shape == (8, 8, 3)


def test_a_change_outside_the_memory_is_refused_whatever_the_memory_keeps():
    harness = Harness(Blindfold(VisualMemory(gym.make("CartPole-v1", render_mode="rgb_array")), step=2))
    assert not harness.call("play", {"action": 0}).is_error
    with pytest.raises(SetupError, match=r"Blindfold changes the observation on turn 2.*Put VisualMemory outside"):
        harness.call("play", {"action": 0})


def test_a_resized_picture_is_refused_if_the_controls_take_points_in_the_original():
    env = Screen()
    env.controls = SimpleNamespace(encode=None, point_arguments=[("x", "y")])
    half = TransformObservation(env, lambda picture: picture[::2, ::2], spaces.Box(0, 255, (4, 4, 3), np.uint8))
    with pytest.raises(SetupError, match="would take the wrong points"):
        Harness(VisualMemory(half))
