"""The round trips on frames of real games."""

import gymnasium as gym
import numpy as np
import pytest

from tests.support.shared import GAMES, load_trace, needs_games, needs_shared
from vista_renderers import Recolor, Reorient, TextGrid, make_renderer, renderer_names

NAMED = dict.fromkeys(make_renderer(name) for name in renderer_names() if name not in ("3d-lit", "resize"))
RENDERERS = [*NAMED, TextGrid("hex"), Recolor(Reorient("3d", 3, mirror=True), 7)]


def assert_nothing_is_lost(game, actions):
    env = gym.make(f"vista_gym:vista/{game}-v0", renderer="grid")
    grids = [env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)]
    random = np.random.default_rng(0)
    for grid, (action, *clicked) in zip(grids, [*actions, (0, 0, 0)], strict=True):
        cell = tuple(clicked if action == 6 else random.integers(64, size=2))
        for renderer in RENDERERS:
            assert np.array_equal(renderer.decode(renderer.render(grid)), grid), renderer
            assert renderer.pick(grid, *renderer.locate(grid, *cell)) == cell, renderer


def test_frames_of_a_built_in_game():
    assert_nothing_is_lost("gen-slide", [(action, 0, 0) for action in (1, 2, 3, 4)])


@pytest.mark.slow
@needs_games
@needs_shared
@pytest.mark.parametrize("game", GAMES)
def test_every_turn_of_a_win(game):
    assert_nothing_is_lost(f"arc3-{game}", load_trace(game)["actions"])
