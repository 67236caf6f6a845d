"""What the model sent is what is executed, and its secrets are blanked only in files."""

import string

import gymnasium as gym

import vista_gym
from vista_agents import Harness
from vista_agents.storage.secrets import remember_secret


class Typewriter(gym.Env):
    """Shows what was last typed."""

    observation_space = action_space = gym.spaces.Text(99, min_length=0, charset=string.printable)

    def reset(self, *, seed=None, options=None):
        self.typed = []
        return "", {}

    def step(self, action):
        self.typed.append(action)
        return action, 0.0, False, False, {"echo": action}


def test_a_secret_in_an_action_reaches_the_env_and_no_file(tmp_path):
    remember_secret(secret := "planted-in-an-action-4711")
    with vista_gym.VisualMemory(Typewriter(), tmp_path) as env:
        assert not Harness(env).call("play", {"action": f"use {secret}"}).is_error
        assert env.unwrapped.typed == [f"use {secret}"]
    with vista_gym.VisualMemory(Typewriter(), tmp_path) as env:
        (turn,) = env.memory.history(1)
        assert (turn.action, turn.call, turn.info) == ("use ***", {"action": "use ***"}, {"echo": "use ***"})
        assert list(env.memory.frames(1)) == [env.resume()[0]] == ["use ***"]


def test_a_variable_in_the_shell_does_not_change_a_call(tmp_path, monkeypatch):
    monkeypatch.setenv("UP_KEY", "ACTION1")
    with vista_gym.VisualMemory(gym.make("vista/gen-slide-v0"), tmp_path) as env:
        assert not Harness(env).call("play", {"action": "ACTION1"}).is_error
        assert env.memory.history(1)[0].game_action == [1, 0, 0]
