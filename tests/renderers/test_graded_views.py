"""`degrade`, `skin` and `clutter`, and reading cells off them."""

import subprocess
import sys
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pytest

from vista_renderers import PALETTE, Clutter, Degrade, Image2D, Recolor, Scene3D, Skin, check_renderer, make_renderer


def accuracy(view, grid):
    return (view.read(view.render(grid)) == grid).mean()


@pytest.mark.parametrize(
    ("view", "lossless"),
    [
        (Degrade("image4x", noise=40, blur=2, jpeg=10, contrast=0.5), False),
        (Degrade("image2x", contrast=0), False),
        (Clutter(Degrade("image2x", noise=9), strength=1), False),
        (Recolor(Degrade(Clutter("image1x"), blur=1)), False),
        (Clutter(Skin(3, 0.7), seed=2), True),
    ],
    ids=str,
)
def test_nested_views_conform_and_say_whether_they_are_lossless(view, lossless):
    assert view.lossless == hasattr(view, "decode") == lossless
    check_renderer(view)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("strength", [0, 0.01, 0.5, 0.75, 1])
def test_skin_and_clutter_lose_nothing_at_any_strength(seed, strength, noise):
    view = Clutter(Skin(seed, strength), seed, strength)
    assert np.array_equal(view.decode(view.render(noise)), noise)


def test_strength_grades_skin_and_clutter_from_the_plain_picture(noise):
    plain = PALETTE[noise].repeat(8, axis=0).repeat(8, axis=1)
    distances = [np.abs(Skin(0, step / 4).render(noise).astype(int) - plain).mean() for step in range(5)]
    assert distances[0] == 0
    assert all(less < more for less, more in pairwise(distances))
    assert np.array_equal(Clutter(strength=0).render(noise), Image2D().render(noise))
    assert [Clutter(strength=strength).space.shape[0] for strength in (0.5, 1)] == [704, 896]


@pytest.mark.parametrize("seed", range(4))
def test_clutter_is_off_centre_and_its_backdrop_takes_no_click(seed, noise):
    view = Clutter(seed=seed)
    assert all(abs(value - 356) >= 32 for value in view.locate(noise, 32, 32))
    assert view.pick(noise, 3, 3) is view.pick(noise, 700, 700) is None


def test_noise_has_its_deviation_and_depends_on_the_seed_and_the_grid():
    grey, view = np.full((64, 64), 2, np.uint8), Degrade(Image2D(gridlines=False), noise=20)
    other = grey.copy()
    other[63, 63] = 3
    picture = view.render(grey)
    assert (picture.mean(), picture.std()) == pytest.approx((0x99, 20), abs=0.2)
    for unrelated in (view.render(other), Degrade(view.renderer, noise=20, seed=1).render(grey)):
        assert abs(np.corrcoef(picture.ravel(), unrelated.ravel())[0, 1]) < 0.01
    assert Degrade(view, noise=20).render(grey).std() == pytest.approx(20 * 2**0.5, abs=0.3)


def test_every_process_draws_the_same_picture():
    spec = {"name": "degrade", "noise": 30, "renderer": {"name": "clutter", "renderer": "skin"}}
    code = f"""
import hashlib, numpy, vista_renderers
print(hashlib.sha256(vista_renderers.make_renderer({spec}).render(numpy.eye(64, dtype=int))).hexdigest())
"""
    printed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert printed.strip() == sha256(make_renderer(spec).render(np.eye(64, dtype=int))).hexdigest()


def test_a_seed_keeps_its_skin_and_backdrop_so_that_stored_runs_look_the_same():
    picture = Clutter(Skin(seed=1), seed=2, strength=1).render(np.arange(64 * 64).reshape(64, 64) // 5 % 16)
    assert sha256(picture).hexdigest()[:16] == "d9c2e8c224fb913d"


@pytest.mark.parametrize("inner", ["image", "3d", "skin"])
@pytest.mark.parametrize(
    ("setting", "values"),
    [("noise", (5, 120, 255, 1000)), ("blur", (0.3, 3, 6, 64)), ("contrast", (0.98, 0.5, 0.3, 0))],
)
def test_reading_falls_steadily_to_chance(inner, setting, values, noise):
    inner = make_renderer(inner)
    scores = [accuracy(Degrade(inner, **{setting: value}), noise) for value in values]
    assert scores[0] > 0.99
    assert all(more >= less - 0.005 for more, less in pairwise(scores))
    assert scores[-1] < 0.1


def test_reading_falls_with_the_jpeg_quality(noise):
    scores = [accuracy(Degrade("image2x", jpeg=quality), noise) for quality in (100, 30, 10, 1)]
    assert all(more > less for more, less in pairwise(scores))


def test_reading_does_not_know_the_noise(noise):
    picture = Degrade(noise=200, seed=1).render(noise)
    assert np.array_equal(Degrade(noise=200, seed=1).read(picture), Image2D().read(picture))


@pytest.mark.usefixtures("gl")
def test_the_lit_scene_is_read_where_it_is_not_hidden(noise):
    scene, board = Scene3D(size=256), noise[:8, :8].repeat(8, axis=0).repeat(8, axis=1)
    assert not scene.lossless
    assert (scene.read(scene.render(board)) == board)[~scene.hidden(board)].mean() > 0.85


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "degrade", "noise": -1}, "from 0 to 5000"),
        ({"name": "degrade", "blur": float("inf")}, "from 0 to 512"),
        ({"name": "degrade", "jpeg": 0}, "from 1 to 100"),
        ({"name": "degrade", "contrast": 2}, "from 0 to 1,"),
        ({"name": "skin", "strength": 1.5}, "from 0 to 1,"),
        ({"name": "clutter", "seed": -1}, "from 0 to"),
        ({"name": "clutter", "renderer": Clutter(Image2D(32), strength=1)}, "4096 pixels wide at most"),
        ({"name": "degrade", "renderer": "text", "noise": 5}, "must draw only pictures"),
        ({"name": "degrade", "renderer": "both"}, "wrap the picture itself"),
        ({"name": "clutter", "renderer": "grid"}, "must draw only pictures"),
        ({"name": "clutter", "renderer": {"name": "schedule", "renderers": ["3d", "text"]}}, "only pictures"),
        ({"name": "both", "picture": "text"}, "must draw only pictures"),
        ({"name": "both", "text": "3d"}, "must write only text"),
        ({"name": "schedule", "renderers": []}, "a list of 1 to 64"),
        ({"name": "schedule", "renderers": "image"}, "a list of 1 to 64"),
        ({"name": "schedule", "every": 0}, "'level' or a number of turns from 1"),
        ({"name": "schedule", "every": "turn"}, "'level' or a number of turns from 1"),
        ({"name": "text", "ruler": "yes"}, "true or false"),
    ],
)
def test_a_bad_view_is_refused_when_it_is_made(spec, message):
    with pytest.raises(ValueError, match=message):
        make_renderer(spec)
