"""Views on envs that have pictures and no grid."""

import json

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest
import yaml
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import vista_gym
from tests.gym.suites.fixtures import GAME, TASK
from tests.support.players import pixels
from vista_agents import Harness
from vista_gym.suites.gameworld.catalog import Game, Goal
from vista_gym.suites.gameworld.controls import GameWorldControls
from vista_gym.wrappers.render_picture import ViewControls
from vista_renderers.pictures import PictureView

ROOM = "MiniGrid-Empty-5x5-v0"
NOISE = {"name": "degrade", "noise": 80}
BUSY = {"name": "resize", "size": 300, "renderer": {"name": "clutter", "renderer": NOISE}}


def test_the_memory_keeps_clean_frames_and_every_tool_shows_the_view():
    with gym.make(ROOM, render_mode="rgb_array") as plain:
        plain.reset(seed=0)
        clean = plain.render()
    with vista_gym.VisualMemory(vista_gym.RenderPicture(gym.make(ROOM, render_mode="rgb_array"), BUSY)) as env:
        seen, _ = env.reset(seed=0)
        harness = Harness(env)
        assert np.array_equal(env.memory.frames(0)[0], clean)
        assert "green goal" in harness.observe().text
        turned = harness.call("play", {"action": "left"})
        assert pixels(turned.pictures[0].png).shape == seen.shape == (300, 300, 3)
        looked = harness.call("inspect", {"question": "?", "views": [{"turn": 0}]})
        assert np.array_equal(pixels(looked.pictures[0].png), seen)
        assert np.array_equal(env.memory.read_pixels(0), seen)


def test_the_wrapper_passes_gymnasiums_checks():
    check_env(vista_gym.RenderPicture(gym.make(ROOM, render_mode="rgb_array"), NOISE), skip_render_check=True)


@pytest.mark.parametrize("game", [ROOM, "ale_py:ALE/Breakout-v5"])
def test_a_run_in_a_view_resumes_verifies_and_can_be_shown_clean(tmp_path, game):
    for budget in (2, 4):
        assert vista_gym.run(game, "random", tmp_path, renderer=NOISE, max_actions=budget).actions == budget
    assert vista_gym.verify(tmp_path)
    with vista_gym.Run.open(tmp_path) as run, vista_gym.Run.open(tmp_path, "image") as clean:
        assert np.array_equal(clean.memory.inspect(3), run.memory.frames(3)[-1])
        assert 40 < np.std(run.memory.inspect(3).astype(int) - clean.memory.inspect(3)) < 80
    assert vista_gym.view(tmp_path).exists()


def test_a_view_goes_around_what_the_runs_wrappers_leave(tmp_path):
    wrappers = ["minigrid.wrappers:RGBImgPartialObsWrapper"]
    vista_gym.run(ROOM, "random", tmp_path, renderer=NOISE, wrappers=wrappers, max_actions=1)
    assert vista_gym.Run.open(tmp_path).memory.frames(1)[0].shape == (56, 56, 3)


def test_a_sweep_gives_a_game_of_pictures_the_views_that_fit_it_and_a_curve(tmp_path):
    views = ["image", "3d", {"name": "degrade", "blur": {"sweep": [2, 4]}}]
    done = vista_gym.sweep({"games": "CartPole", "agents": "random", "renderers": views}, tmp_path, jobs=1)
    assert [run.spec.renderer and run.spec.renderer["blur"] for run in done.runs] == [None, 2, 4]
    assert [(row.setting, row.point.is_known) for row in done.report.breaking_points] == [("blur", False)]


@pytest.mark.parametrize("view", ["3d", "skin", {"name": "degrade", "renderer": "image2x"}], ids=json.dumps)
def test_a_view_that_needs_a_grid_is_refused(tmp_path, view):
    with pytest.raises(ValueError, match="takes degrade, clutter and resize"):
        vista_gym.run(ROOM, "random", tmp_path, renderer=view)


def test_an_env_without_pictures_is_refused():
    with pytest.raises(ValueError, match="render_mode='rgb_array'"):
        vista_gym.RenderPicture(gym.make("CartPole-v1"), NOISE)


@given(st.integers(0, 159), st.integers(0, 119))
def test_a_click_lands_on_the_pixel_that_is_seen_there(x, y):
    view = PictureView({"name": "resize", "size": 700, "renderer": "clutter"}, (160, 120))
    picture = np.zeros((120, 160, 3), np.uint8)
    picture[y, x] = 1, 2, 3
    controls = ViewControls(
        GameWorldControls(Game.parse(yaml.safe_load(GAME), ""), Goal.parse(yaml.safe_load(TASK), "")), view
    )
    across, down = view.locate(x, y)
    assert view.render(picture)[down, across].tolist() == [1, 2, 3]
    action = controls.encode({"role": "red", "action": "click", "x": across, "y": down})
    assert action["points"][:2].tolist() == [x, y]
    assert (controls.describe(action)["x"], controls.describe(action)["y"]) == (across, down)
    with pytest.raises(ValueError, match="beside the game"):
        controls.encode({"role": "red", "action": "click", "x": 1, "y": 1})
