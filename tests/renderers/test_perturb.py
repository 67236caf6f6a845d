from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vista_renderers import PALETTE, Image2D, Recolor, Reorient, Scene3D


@given(st.integers(0, 2**64 - 1))
def test_recolor_moves_every_colour(seed):
    colors = Recolor("grid", seed).colors
    assert sorted(colors) == list(range(16))
    assert all(shown != color for color, shown in enumerate(colors))


def test_a_seed_keeps_its_colours_so_that_stored_runs_look_the_same():
    assert Recolor("grid", 1).colors == (15, 2, 10, 13, 7, 3, 11, 12, 14, 4, 8, 1, 0, 6, 9, 5)
    assert Recolor("grid", 2).colors != Recolor("grid", 1).colors


@pytest.mark.parametrize(
    ("settings", "corner"),
    [({}, (0, 63)), ({"turns": 2}, (63, 63)), ({"turns": -1}, (63, 0)), ({"mirror": True}, (63, 0))],
)
def test_reorient_turns_anticlockwise_and_mirrors_left_to_right(settings, corner, noise):
    assert Reorient("grid", **settings).locate(noise, 0, 0) == corner


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_click_lands_on_the_cell_that_is_shown(turns, mirror, noise):
    renderer = Recolor(Reorient("image", turns, mirror), seed=5)
    plain = renderer.render_plain(noise)
    for x, y in np.random.default_rng(0).integers(512, size=(50, 2)):
        column, row = renderer.pick(noise, x, y)
        assert np.array_equal(plain[y, x], PALETTE[renderer.colors[noise[row, column]]])
    assert np.array_equal(renderer.decode(renderer.render(noise)), noise)


def test_a_wrapper_needs_and_claims_no_more_than_its_renderer_has(noise):
    image = Image2D()
    bare = Reorient(SimpleNamespace(space=image.space, render=image.render, pick=image.pick, locate=image.locate))
    assert np.array_equal(bare.render_plain(noise), bare.render(noise))
    assert bare.to_png(bare.render(noise)).startswith(b"\x89PNG")
    assert not hasattr(bare, "decode")
    assert not hasattr(Recolor("3d-lit"), "decode")


@pytest.mark.usefixtures("gl")
def test_hidden_cells_are_the_games_own(noise):
    scene = Scene3D(size=128)
    assert np.array_equal(np.rot90(Reorient(scene).hidden(noise)), scene.hidden(np.rot90(noise)))
