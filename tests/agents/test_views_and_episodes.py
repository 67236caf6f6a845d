"""The model sees each observation or the stack is refused, and what it knows of one episode stays there."""

import json

import gymnasium as gym
import numpy as np
import pytest

import vista_gym
from tests.support.players import pixels
from vista_agents import ExplorerAgent, Harness, SetupError, Transcript, VistaAgent
from vista_agents.tools.notes import Notes
from vista_gym import FrameSkip, VisualMemory


class Change(gym.Wrapper):
    """Changes the observation of one turn, and keeps the space."""

    def __init__(self, env, turn):
        super().__init__(env)
        self.wanted = turn

    def reset(self, **arguments):
        self.turn = 0
        observation, info = self.env.reset(**arguments)
        return self.change(observation), info

    def step(self, action):
        self.turn += 1
        observation, *rest = self.env.step(action)
        return self.change(observation), *rest

    def change(self, observation):
        if self.turn != self.wanted:
            return observation
        if isinstance(observation, tuple):
            return (observation[0] + 1, *observation[1:])
        return observation[::-1] if isinstance(observation, str) else observation + 1


class Screen(gym.Env):
    """Like an Atari game, it observes the picture that it renders."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode = "rgb_array"
    observation_space, action_space = gym.spaces.Box(0, 255, (8, 8, 3), np.uint8), gym.spaces.Discrete(2)
    shade = 0

    def reset(self, *, seed=None, options=None):
        return self.render(), {}

    def step(self, action):
        self.shade += 5
        return self.render(), 0.0, False, False, {}

    def render(self):
        return np.full((8, 8, 3), self.shade, np.uint8)


def slide(renderer="image"):
    return gym.make("vista/gen-slide-v0", renderer=renderer)


ENVS = {
    "picture": (slide, "ACTION1"),
    "text": (lambda: slide("text"), "ACTION1"),
    "grid": (lambda: slide("grid"), "ACTION1"),
    "screen": (Screen, 0),
    "skipping": (lambda: FrameSkip(Screen(), 2), 0),
}


@pytest.mark.parametrize(
    ("name", "inside"), [*((name, False) for name in ENVS), ("picture", True), ("text", True), ("grid", True)]
)
def test_a_changed_observation_is_refused_on_its_turn_and_from_then_on(name, inside):
    make, action = ENVS[name]

    def stack(turn):
        return VisualMemory(Change(make(), turn)) if inside else Change(VisualMemory(make()), turn)

    with pytest.raises(SetupError, match="Change changes the observation on turn 0"):
        Harness(stack(0))
    harness = Harness(stack(2))
    assert not harness.call("play", {"action": action}).is_error
    for attempt in (lambda: harness.call("play", {"action": action}), harness.observe):
        with pytest.raises(SetupError, match="on turn 2"):
            attempt()


@pytest.mark.parametrize("game", ["CartPole-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_where_the_memory_stores_observations_only_a_change_outside_it_is_refused(game):
    assert not Harness(VisualMemory(Change(gym.make(game), 1))).call("play", {"action": 0}).is_error
    harness = Harness(Change(VisualMemory(gym.make(game)), 1))
    with pytest.raises(SetupError, match="Put VisualMemory outside"):
        harness.call("play", {"action": 0})


@pytest.mark.parametrize(("name", "shade"), [("screen", 106), ("skipping", 111)])
def test_with_no_renderer_a_change_inside_the_memory_is_shown(name, shade):
    env = ENVS[name][0]()
    env.unwrapped.shade = 100
    reply = Harness(VisualMemory(Change(env, 1))).call("play", {"action": 0})
    assert np.array_equal(pixels(reply.images[0]), np.full((8, 8, 3), shade))


def test_a_rendered_picture_may_differ_from_an_observation_of_another_kind():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    reply = Harness(VisualMemory(Change(env, 2))).call("play", {"action": 0})
    assert np.array_equal(pixels(reply.images[0]), env.render())


def test_an_agent_checks_the_opening_view_before_it_asks_the_model(tmp_path):
    class Opened:
        transcript, warm_up = Transcript(), None

    env = VisualMemory(Change(slide(), 0))
    Opened.observation, Opened.info = env.reset()
    with pytest.raises(SetupError, match="on turn 0"):
        VistaAgent("x", base_url="http://127.0.0.1:9").play(env, Opened)


def test_the_explorer_refuses_an_env_before_it_is_reset():
    for env, says in ((gym.make("CartPole-v1"), "only ARC"), (vista_gym.FlatActions(slide()), "changes the actions")):
        with pytest.raises(SetupError, match=says):
            ExplorerAgent().check_env(VisualMemory(env))


def read_corner(harness, x):
    view = {"turn": 0, "rows": 1, "columns": 1, "region": {"x": x, "y": 0, "width": 1, "height": 1}}
    return json.loads(harness.call("read_pixels", {"question": "?", "views": [view]}).text)["palette"]


@pytest.mark.parametrize("reader", ["live", "later", "new env"])
@pytest.mark.parametrize("on_disk", [True, False])
def test_nothing_survives_a_reset_into_another_episode(tmp_path, reader, on_disk):
    transcript = Transcript(tmp_path / "transcript.jsonl")
    with VisualMemory(Screen(), tmp_path if on_disk else None) as env:
        harness = Harness(env, transcript=transcript)
        assert read_corner(harness, 0) == {"A": "#000000"}
        harness.call("play", {"action": 0})
        harness.call("save_compact_checkpoint", {"guide": "old", "working_memory": "old"})
        harness.begin_handoff()
        env.reset()
        if reader != "live":
            harness = Harness(env if reader == "later" else VisualMemory(env.env), transcript=transcript)
        assert not harness.handoff_pending
        assert json.loads(harness.observe().text) == {"turn": 0, "frames": 1}
        assert read_corner(harness, 0) == {"A": "#050505"}
        assert (tmp_path / "GUIDE.md").read_text() == Notes(transcript).guide == ""
        harness.call("write_guide", {"content": "new"})
        assert Harness(harness.env, transcript=transcript).notes.guide == "new"


def test_a_harness_plays_again_after_its_episode_ended():
    harness = Harness(gym.wrappers.TimeLimit(VisualMemory(slide()), 1))
    harness.call("play", {"action": "ACTION1"})
    assert harness.done
    harness.env.reset()
    assert not harness.done
    assert not harness.call("play", {"action": "ACTION1"}).is_error


def test_a_transcript_without_episode_marks_gives_its_notes_until_the_next_reset(tmp_path):
    transcript, env = Transcript(tmp_path / "transcript.jsonl"), VisualMemory(slide())
    transcript.write("notes", 0, guide="old")
    env.reset()
    assert [Harness(env, transcript=transcript).notes.guide for _ in range(2)] == ["old", "old"]
    env.reset()
    assert Harness(env, transcript=transcript).notes.guide == ""
