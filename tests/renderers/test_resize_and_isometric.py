import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vista_renderers import PALETTE, Isometric, Resize, check_renderer, make_renderer


@pytest.mark.parametrize(
    "view", [Resize("3d"), Resize("image2x", 300), Resize("isometric", [300, 200]), Isometric(2), Isometric(6)], ids=str
)
def test_keeps_the_contract(view):
    check_renderer(view)


def test_only_an_enlarged_picture_is_lossless_and_a_size_keeps_the_proportions():
    assert [Resize("image2x", size).lossless for size in (127, 128, 129)] == [False, True, True]
    assert Resize("isometric", 520).space.shape == (270, 520, 3)


@pytest.mark.parametrize("spec", [{"size": 0}, {"size": 8.5}, {"size": [8]}, {"size": True}, {"renderer": "text"}])
def test_bad_settings_of_resize_are_named(spec):
    with pytest.raises(ValueError, match=f"Resize's {next(iter(spec))}"):
        make_renderer({"name": "resize", **spec})


@given(st.integers(0, 2**32 - 1))
def test_every_isometric_pixel_picks_the_cell_whose_colour_it_has(seed):
    rng, view = np.random.default_rng(seed), Isometric()
    grid = rng.integers(16, size=(64, 64), dtype=np.uint8)
    plain = view.render_plain(grid)
    assert np.array_equal(view.decode(view.render(grid)), grid)
    for x, y in rng.integers((1040, 540), size=(50, 2)):
        cell = view.pick(grid, x, y)
        assert (PALETTE[grid[cell[::-1]]] == plain[y, x]).all() if cell else (plain[y, x] == plain[0, 0]).all()


def test_the_isometric_projection_is_parallel():
    locate = Isometric().locate
    for x, y in ((0, 0), (62, 0), (30, 62)):
        origin = np.array(locate(None, x, y))
        assert ((locate(None, x + 1, y) - origin).tolist(), (locate(None, x, y + 1) - origin).tolist()) == (
            [8, 4],
            [-8, 4],
        )
