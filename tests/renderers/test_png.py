"""PNG files of pictures that have too many colours for a palette."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from vista_renderers import Degrade, to_png

GRID = np.random.RandomState(0).randint(16, size=(16, 16)).astype(np.uint8).repeat(4, 0).repeat(4, 1)


@pytest.mark.parametrize("damage", [{"noise": 2}, {"noise": 40}, {"blur": 2}, {"blur": 8}, {"jpeg": 20}], ids=str)
def test_a_png_has_the_same_pixels_and_is_about_as_small_as_pillows(damage):
    whole = Degrade(**damage).render(GRID)
    for picture in (whole[:1], whole[:, :1], whole[::-1, 5:300], np.asfortranarray(whole), whole):
        assert np.array_equal(Image.open(BytesIO(png := to_png(picture))).convert("RGB"), picture)
    Image.fromarray(whole).save(file := BytesIO(), "PNG", compress_level=3)
    assert len(png) < 1.25 * file.tell()


def test_changing_a_blurred_picture_does_not_change_the_next():
    picture = Degrade(blur=2).render(GRID)
    kept, picture[:] = picture.copy(), 0
    assert np.array_equal(Degrade(blur=2).render(GRID), kept)
