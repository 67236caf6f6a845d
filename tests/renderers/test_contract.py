"""What holds for every renderer."""

import pickle
import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from vista_renderers import (
    PALETTE,
    Image2D,
    Recolor,
    Reorient,
    TextGrid,
    check_renderer,
    make_renderer,
    renderer_names,
    to_png,
)

LOSSLESS = {
    **{name: make_renderer(name) for name in renderer_names() if name not in ("3d-lit", "image8x", "resize")},
    "hex": TextGrid("hex"),
    "odd-scale": Image2D(3),
    "3d-1024": make_renderer({"name": "3d", "size": 1024}),
    "stacked": Recolor(Reorient("3d", 3, mirror=True), 7),
}
every_lossless = pytest.mark.parametrize("renderer", LOSSLESS.values(), ids=LOSSLESS)

noise_grids = st.integers(0, 2**32).map(lambda seed: np.random.default_rng(seed).integers(16, size=(64, 64)))
grids = noise_grids | arrays(np.uint8, (64, 64), elements=st.integers(0, 15))
cells = st.tuples(st.integers(0, 63), st.integers(0, 63))


@every_lossless
@settings(max_examples=15)
@given(grid=grids, cell=cells)
def test_nothing_is_lost(renderer, grid, cell):
    decoded = renderer.decode(renderer.render(grid))
    assert decoded.dtype == np.uint8
    assert np.array_equal(decoded, grid)
    assert renderer.pick(grid, *renderer.locate(grid, *cell)) == cell


@every_lossless
def test_conforms(renderer):
    check_renderer(renderer)


@every_lossless
def test_pickles_small_and_equal_after_use(renderer, noise):
    assert renderer.render(noise) in renderer.space
    assert len(pickle.dumps(renderer)) < 500
    assert pickle.loads(pickle.dumps(renderer)) == renderer


@every_lossless
def test_points_may_be_fractions_but_cells_may_not(renderer, noise):
    x, y = renderer.locate(noise, np.int64(9), np.uint8(63))
    assert renderer.pick(noise, x + 0.9, y + 0.9) == (9, 63)
    assert [renderer.pick(noise, value, y) for value in (-0.5, float("nan"), float("inf"), 10**30)] == [None] * 4
    for bad in (-1, 64, 1.5):
        with pytest.raises(ValueError, match="from 0 to 63"):
            renderer.locate(noise, bad, 0)


@pytest.mark.parametrize("name", renderer_names())
@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (np.zeros((1, 64, 64), np.uint8), r"not \(1, 64, 64\)"),
        (np.eye(64, k=2, dtype=np.uint8) * 16, "x=2, y=0 is 16"),
        (np.full((64, 64), 256), "is 256"),
        (np.full((64, 64), -1, np.int8), "is -1"),
        (np.full((64, 64), 1.5), "not float64"),
    ],
)
def test_a_bad_grid_is_refused_never_wrapped(name, grid, message):
    with pytest.raises(ValueError, match=message):
        make_renderer(name).render(grid)


@pytest.mark.parametrize("name", ["image", "3d"])
def test_an_altered_picture_is_not_decoded(name, noise):
    renderer = make_renderer(name)
    with pytest.raises(ValueError, match="not in the palette"):
        renderer.decode(renderer.render(noise) ^ 1)
    with pytest.raises(ValueError, match=r"\(512, 512, 3\)"):
        renderer.decode(renderer.render(noise)[1:])


def test_pictures_spaces_share_their_bounds_but_not_their_generator():
    one, other = Image2D(1).space, Image2D(1).space
    one.seed(0)
    other.seed(0)
    assert one.low is other.low and not one.low.flags.writeable
    assert np.array_equal(one.sample(), other.sample())


def test_the_image_is_the_papers(noise):
    plain = PALETTE[noise].repeat(8, axis=0).repeat(8, axis=1)
    y, x = np.indices((512, 512))
    lined = np.where(((x % 8 == 0) | (y % 8 == 0))[..., None], 3 * plain.astype(int) // 4, plain)
    assert np.array_equal(Image2D().render(noise), lined)
    assert np.array_equal(Image2D().render_plain(noise), plain)
    assert Image2D().pick(noise, 103, 256) == (12, 32)
    assert [PALETTE[color].tobytes().hex() for color in (0, 6, 15)] == ["ffffff", "e53aa3", "a356d6"]


@pytest.mark.parametrize(("name", "scale"), [("image1x", 1), ("image2x", 2)])
def test_small_images_have_no_lines(name, scale, noise):
    assert np.array_equal(make_renderer(name).render(noise), PALETTE[noise].repeat(scale, 0).repeat(scale, 1))


def test_text_is_a_line_a_row():
    grid = np.zeros((64, 64), np.uint8)
    grid[1, :3] = 15, 2, 10
    assert TextGrid().render(grid).split("\n")[1] == "15 2 10" + " 0" * 61
    assert TextGrid("hex").render(grid).split("\n")[1] == "f2a" + "0" * 61


@pytest.mark.parametrize("style", ["decimal", "hex"])
def test_text_decodes_as_an_editor_saves_it(style, noise):
    renderer = TextGrid(style)
    text = renderer.render(noise)
    assert np.array_equal(renderer.decode("\ufeff" + text.upper().replace("\n", " \r\n") + "\r\n"), noise)
    with pytest.raises(ValueError, match="not 63 lines"):
        renderer.decode(text.split("\n", 1)[1])
    with pytest.raises(ValueError, match="not 'x'"):
        renderer.decode(text.replace(" 3 ", " x ") if style == "decimal" else text.replace("3", "x"))


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 3, 16, 17, 255, 256, 257, 1000]), st.booleans())
def test_png_is_lossless(height, width, colors, strided):
    random = np.random.default_rng(colors)
    picture = random.integers(256, size=(colors, 3), dtype=np.uint8)[random.integers(colors, size=(height, width))]
    picture = picture.repeat(2, axis=0)[:, ::-1, ::-1] if strided else picture
    image = Image.open(BytesIO(to_png(picture)))
    assert np.array_equal(image.convert("RGB"), picture)
    assert (image.mode == "P") == (len(np.unique(picture.reshape(-1, 3), axis=0)) <= 256)


def test_png_takes_grids_and_names_what_it_cannot_take(noise):
    assert np.array_equal(Image.open(BytesIO(to_png(noise[:5]))).convert("RGB"), PALETTE[noise[:5]])
    assert Image.open(BytesIO(Recolor("text").to_png(TextGrid().render(noise)))).size == (1024, 1024)
    for bad in ("0 1", noise + 16, np.zeros((4, 4, 3)), np.zeros((4, 4, 4), np.uint8), np.zeros((0, 4, 3), np.uint8)):
        with pytest.raises(ValueError, match="A PNG is made from"):
            to_png(bad)


def test_import_is_light_and_the_default_3d_view_needs_no_gl():
    code = """
import subprocess, sys, numpy, vista_renderers
assert "PIL" not in sys.modules
del subprocess.Popen
for size in (512, 1024):
    vista_renderers.Relief3D(size).render(numpy.zeros((64, 64), int))
assert not {"trimesh", "pyrender", "OpenGL", "vista_gym"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
