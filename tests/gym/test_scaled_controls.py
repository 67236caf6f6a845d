"""The controls tell a model the coordinates of the picture that it gets."""

import gymnasium as gym
import pytest

import vista_gym
from vista_agents import Harness


@pytest.mark.parametrize(
    ("game", "wrap"),
    [("gen-flip", gym.Wrapper), ("gen-flip", vista_gym.PixelActions), ("probe", gym.Wrapper)],
)
def test_the_action_tool_gives_the_scaled_size(game, wrap):
    env = wrap(gym.make(f"vista/{game}-v0", renderer={"name": "image", "scale": 16}))
    assert "x 0 to 767 and y 0 to 767" in Harness(vista_gym.VisualMemory(env), model="gpt-5").tools[0].description


def test_the_solver_points_in_the_scaled_picture(tmp_path):
    agent = {"name": "solver", "picture_limit": 300}
    assert vista_gym.run("gen-flip", agent, tmp_path / "run", max_actions=5).end_reason == "max_actions"
