"""Views that each episode draws, skins at every scale, and drawing many grids at once."""

import gymnasium as gym
import numpy as np
import pytest

import vista_gym
from vista_renderers import Draw, Skin, check_renderer, make_renderer, renderer_spec
from vista_renderers.batch import BatchCanvas

SKINS = {"name": "skin", "scale": 1, "seed": {"draw": [3, 6]}}


@pytest.mark.parametrize("scale", [1, 2, 3, 5, 16])
def test_a_skin_is_lossless_at_any_scale(scale, noise):
    for seed in range(12):
        skin = Skin(seed, strength=seed % 3 / 2, scale=scale)
        assert skin.render(noise).shape == (64 * scale, 64 * scale, 3)
        assert np.array_equal(skin.decode(skin.render(noise)), noise)
    check_renderer(skin)


def test_whole_ends_give_every_whole_number_and_real_ends_any_between():
    view = {"name": "degrade", "renderer": SKINS, "noise": {"draw": [0, 2.0]}}
    specs = list(map(make_renderer(view).spec_for, range(200)))
    assert {spec["renderer"]["seed"] for spec in specs} == {3, 4, 5, 6}
    assert len(noises := {spec["noise"] for spec in specs}) == 200
    assert 0 <= min(noises) < 0.1 < 1.9 < max(noises) <= 2


@pytest.mark.parametrize("spec", [SKINS, {"name": "draw", "renderers": ["image1x", SKINS]}, {"name": "draw"}])
def test_a_draw_comes_back_from_its_spec(spec):
    draw = make_renderer(spec)
    assert isinstance(draw, Draw)
    assert make_renderer(renderer_spec(draw)) == draw


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_episode_keeps_its_view_and_the_memory_shows_it(tmp_path, wrapped):
    env = gym.make("vista/gen-slide-v0", renderer="grid" if wrapped else SKINS, game_seed=0)
    with vista_gym.VisualMemory(vista_gym.RenderGrid(env, SKINS) if wrapped else env, tmp_path) as env:
        views = []
        for seed in [7, *[None] * 8, 7]:
            views.append(env.reset(seed=seed)[1]["view"])
            picture, *_, info = env.step((1, 0, 0))
            assert info["view"] == views[-1]
            assert np.array_equal(picture, make_renderer(info["view"]).render(info["frames"][-1]))
    assert views[0] == views[-1]
    assert len({view["seed"] for view in views}) > 2
    assert np.array_equal(vista_gym.Memory.open(tmp_path).inspect(1), picture)


def test_a_state_that_was_pickled_without_a_view_restores():
    env = gym.make("vista/gen-slide-v0", renderer="grid").unwrapped
    grid, _ = env.reset(seed=0)
    object.__delattr__(state := env.clone_state(), "view")
    env.reset(seed=1)
    assert np.array_equal(env.restore_state(state)[0], grid)


def test_a_restored_state_has_its_view():
    env = gym.make("vista/gen-slide-v0", renderer=SKINS, game_seed=0).unwrapped
    picture, info = env.reset(seed=0)
    state = env.clone_state()
    while env.reset()[1]["view"] == info["view"]:
        pass
    assert np.array_equal(env.restore_state(state)[0], picture)


@pytest.mark.parametrize(
    "spec",
    [
        "grid",
        "image",
        {"name": "skin", "scale": 2},
        {"name": "skin", "scale": 3},
        {"name": "recolor", "renderer": "image1x"},
        {"name": "resize", "renderer": "image1x", "size": [84, 100]},
        {"name": "resize", "renderer": "image", "size": 84},
        {"name": "resize", "renderer": "3d", "size": 64},
        {"name": "resize", "renderer": "3d", "size": 84},
        {"name": "resize", "renderer": "isometric", "size": 96},
        {"name": "degrade", "renderer": "image1x", "noise": 9},
    ],
    ids=str,
)
def test_a_batch_draws_what_its_view_draws(spec):
    rng, view = np.random.default_rng(0), make_renderer(spec)
    canvas, grids = BatchCanvas(view, 3), np.zeros((3, 4096), np.uint8)
    for env in range(3):
        canvas.set_view(env, view)
    for share in (0, 0.002, 1, 0, 0.05, 0.002):
        grids = np.where(rng.random(grids.shape) < share, rng.integers(16, size=grids.shape, dtype=np.uint8), grids)
        canvas.draw(grids)
        assert np.array_equal(canvas.observations, [make_renderer(spec).render(g.reshape(64, 64)) for g in grids])
