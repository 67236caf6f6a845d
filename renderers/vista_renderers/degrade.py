"""Graded damage to any picture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from io import BytesIO
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers.base import SEEDS, validate_numbers
from vista_renderers.composite import Wrapper, require_pictures
from vista_renderers.grid import Grid, Picture
from vista_renderers.members import decoder_of, plain_observation
from vista_renderers.registry import built_in


@built_in("degrade")
@dataclass(frozen=True)
class Degrade(Wrapper):
    """Damages a picture: first `contrast`, then `blur`, `noise` and `jpeg`. Each is off unless given.

    `read` gives each cell the undamaged view's nearest colour, and uses none of these settings.

    Args:
        noise: The standard deviation of Gaussian noise on each channel, where white is 255.
        blur: The radius, or standard deviation, of a Gaussian blur, in pixels.
        jpeg: The quality of a JPEG round trip, from 1, the worst, to 100. Its blocks straddle the cells.
        contrast: The share of each value's distance from middle grey that is kept.
        seed: With the grid, it decides the noise: equal grids look the same, and any others have unrelated noise.
    """

    noise: float = 0.0
    blur: float = 0.0
    jpeg: int | None = None
    contrast: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_pictures(self, "renderer")
        validate_numbers(self, float, noise=(0, 5000), blur=(0, 512), contrast=(0, 1))
        validate_numbers(self, int, seed=SEEDS)
        if self.jpeg is not None:
            validate_numbers(self, int, jpeg=(1, 100))

    def render(self, grid: Grid) -> Picture:
        picture: Picture = self._inner.render(grid)
        if self.contrast < 1:
            picture = np.rint(128 + self.contrast * (np.arange(256) - 128)).astype(np.uint8).take(picture)
        if self.blur:
            picture = _blur(picture.tobytes(), picture.shape, self.blur).copy()
        if self.noise:
            picture = self._add_noise(picture, grid)
        return picture if self.jpeg is None else _through_jpeg(picture, self.jpeg)

    def render_plain(self, grid: Grid) -> Any:
        return self.render(grid) if self._damages else plain_observation(self._inner, grid)

    @property
    def decode(self) -> Callable[[Any], Grid]:
        """`decode(observation)`, if every kind of damage is off and the wrapped view is lossless."""
        if self._damages:
            raise AttributeError("A damaged picture is not lossless, so it has no decode. Use read.")
        return decoder_of(self._inner)

    @property
    def _damages(self) -> bool:
        return bool(self.noise or self.blur or self.jpeg is not None or self.contrast < 1)

    def _add_noise(self, picture: Picture, grid: Grid) -> Picture:
        # Raw bits, unlike NumPy's distributions, stay the same in every version, and a table is several times faster.
        key = sha256(f"{self.seed} {self._depth} ".encode() + np.asarray(grid, np.uint8).tobytes()).digest()
        bits = np.random.PCG64(int.from_bytes(key)).random_raw(picture.size // 4 + 1)
        noisy = self._offsets.take(bits.view(np.uint16)[: picture.size]).reshape(picture.shape)
        noisy += picture
        return np.asarray(noisy.clip(0, 255, out=noisy), np.uint8)

    @cached_property
    def _offsets(self) -> NDArray[np.int16]:
        return np.asarray(np.rint(self.noise * _normal_quantiles()), np.int16)

    @cached_property
    def _depth(self) -> int:
        """How many `Degrade`s this one wraps, so that two layers of noise with one seed are independent."""
        depth, inner = 0, self._inner
        while isinstance(inner, Wrapper):
            depth, inner = depth + isinstance(inner, Degrade), inner._inner
        return depth


@lru_cache(maxsize=1)
def _normal_quantiles() -> NDArray[np.float64]:
    return np.array(list(map(NormalDist().inv_cdf, ((np.arange(2**16) + 0.5) / 2**16).tolist())))


@lru_cache(maxsize=2)  # A frame is drawn for the env's observation, and then again for the model.
def _blur(pixels: bytes, shape: tuple[int, ...], radius: float) -> Picture:
    from PIL import Image, ImageFilter

    picture = np.frombuffer(pixels, np.uint8).reshape(shape)
    return np.array(Image.fromarray(picture).filter(ImageFilter.GaussianBlur(radius)))


def _through_jpeg(picture: Picture, quality: int) -> Picture:
    from PIL import Image

    # JPEG's blocks of 8 pixels would each hold one cell of the standard picture, and do it almost no harm.
    shifted = np.pad(picture, ((4, 0), (4, 0), (0, 0)), mode="edge")
    file = BytesIO()
    Image.fromarray(shifted).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))[4:, 4:].copy()
