"""Pixel art for `skin` and `clutter`: grounds and things, each drawn from a seed as a sheet that tiles.

A sheet holds tones, which are indices into its material's five colours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

type Tones = NDArray[np.uint8]

TILE, PERIOD = 8, 16
"""A cell's side in pixels, and a sheet's side in cells."""
SHEET = TILE * PERIOD
DARK, SHADE, BASE, LIGHT, ACCENT = range(5)
TONES = 5


@dataclass(frozen=True)
class Material:
    hex_colors: str
    draw: Callable[[RandomState], Tones]

    @property
    def colors(self) -> NDArray[np.uint8]:
        return np.frombuffer(bytes.fromhex(self.hex_colors), np.uint8).reshape(TONES, 3)


def smooth_noise(random: RandomState, size: int, step: int) -> NDArray[np.float64]:
    """A square of values from 0 to 1 that vary over about `step` places. It tiles if `step` divides `size`."""
    count = -(-size // step)
    index, offset = np.divmod(np.arange(size), step)
    share = offset / step
    share = share * share * (3 - 2 * share)
    field = random.rand(count, count)
    for _ in range(2):
        field = (field[index] * (1 - share[:, None]) + field[(index + 1) % count] * share[:, None]).T
    return field


def _art(rows: str) -> NDArray[np.intp]:
    """Tones from rows of digits, with -1 for a dot, which lets the ground show."""
    return np.array([[-1 if mark == "." else int(mark) for mark in row] for row in rows.split()])


def _scatter(sheet: Tones, random: RandomState, counts: dict[str, int]) -> Tones:
    """Stamp each drawing on the sheet, at that many random places."""
    for drawing, count in counts.items():
        art = _art(drawing)
        down, across = np.nonzero(art >= 0)
        y, x = random.randint(SHEET, size=(2, count, 1))
        sheet[(y + down) % SHEET, (x + across) % SHEET] = art[down, across]
    return sheet


def _patches(random: RandomState, share: float) -> Tones:
    """The base tone with dithered patches of shade."""
    field = smooth_noise(random, SHEET, 32) + 0.3 * smooth_noise(random, SHEET, 8) + 0.12 * random.rand(SHEET, SHEET)
    return np.where(field < np.quantile(field, share), SHADE, BASE).astype(np.uint8)


def _cracks(random: RandomState, step: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Irregular plates about `step` pixels wide: each pixel's distance from a crack, and its plate."""
    count = SHEET // step
    centres = (np.indices((count, count)) + 0.15 + 0.7 * random.rand(2, count, count)) * step
    y, x = np.indices((SHEET, SHEET))
    distances, plates = [], []
    for down, across in np.ndindex(3, 3):
        row, column = (y // step + down - 1) % count, (x // step + across - 1) % count
        offsets = (centres[:, row, column] - (y, x) + SHEET / 2) % SHEET - SHEET / 2
        distances.append(np.sqrt(np.square(offsets).sum(axis=0)))
        plates.append(row * count + column)
    nearest, second = np.sort(distances, axis=0)[:2]
    return second - nearest, np.array(plates)[np.argmin(distances, axis=0), y, x]


def _grass(random: RandomState) -> Tones:
    return _scatter(_patches(random, 0.35), random, {"0.0 .0.": 70, "3.. 3.3 .3.": 90, ".4. 434 .4.": 9})


def _water(random: RandomState) -> Tones:
    return _scatter(_patches(random, 0.4), random, {"00...0 ..000.": 45, ".33... 3..333": 60, "44": 16})


def _sand(random: RandomState) -> Tones:
    ripple = (np.indices((SHEET, SHEET))[0] + 14 * smooth_noise(random, SHEET, 32)).astype(int) % 8
    sheet = np.array([LIGHT, SHADE, *[BASE] * 6], np.uint8)[ripple]
    sheet[smooth_noise(random, SHEET, 16) < 0.4] = BASE
    return _scatter(sheet, random, {"1": 110, "44. 000": 14})


def _courses(random: RandomState, height: int, length: int, stagger: bool) -> Tones:
    """Rows of bricks or planks, each with a joint at its bottom and right, and a lit top."""
    y, x = np.indices((SHEET, SHEET))
    course = y // height
    shifts = course % 2 * (length // 2) if stagger else random.randint(length, size=SHEET)[course]
    piece, along = np.divmod((x + shifts) % SHEET, length)
    sheet = np.where(random.rand(SHEET, SHEET)[course, piece] < 0.3, SHADE, BASE).astype(np.uint8)
    sheet[(y % height == 0) & (random.rand(SHEET, SHEET) < 0.8)] = LIGHT
    sheet[(y % height == height // 2 - 1) & (along == 2) & (length > 2 * TILE)] = ACCENT
    sheet[(y % height == height - 1) | (along == length - 1)] = DARK
    return sheet


def _planks(random: RandomState) -> Tones:
    return _scatter(_courses(random, 8, 32, stagger=False), random, {"11111": 90})


def _cobbles(random: RandomState) -> Tones:
    gap, plate = _cracks(random, 8)
    sheet = np.where(random.rand(SHEET * SHEET)[plate] < 0.35, SHADE, BASE).astype(np.uint8)
    sheet[np.roll(gap < 0.9, 1, axis=0)] = LIGHT
    sheet[gap < 0.9] = DARK
    return _scatter(sheet, random, {"44 .4": 14})


def _night(random: RandomState) -> Tones:
    return _scatter(_patches(random, 0.45), random, {"0": 60, "3": 70, "4": 14, ".3. 343 .3.": 5})


def _lava(random: RandomState) -> Tones:
    gap, _ = _cracks(random, 8)
    return np.array([ACCENT, LIGHT, BASE, SHADE, DARK], np.uint8)[np.digitize(gap, [0.5, 1.4, 3.8, 6])]


def _ice(random: RandomState) -> Tones:
    gap, plate = _cracks(random, 16)
    sheet = np.array([SHADE, BASE, BASE, LIGHT], np.uint8)[random.randint(4, size=SHEET)[plate]]
    sheet[gap < 0.8] = DARK
    return _scatter(sheet, random, {"..4 .4. 4..": 80})


def _repeat(tile: NDArray[np.intp], random: RandomState) -> Tones:
    """A sheet with this tile in each cell, facing either way."""
    tiles = np.array([tile, np.fliplr(tile)], np.uint8)[(random.rand(PERIOD, PERIOD) < 0.25).astype(int)]
    return np.asarray(tiles.swapaxes(1, 2).reshape(SHEET, SHEET))


def _creatures(random: RandomState) -> Tones:
    """A symmetric creature with two eyes, whose horns, arms and legs the seed chooses."""
    half = np.where(random.rand(TILE, TILE // 2) < 0.55, BASE, DARK)
    half[2:6, 1:], half[2, 1:], half[3, 2], half[5, 3], half[7], half[:2, 0] = BASE, LIGHT, ACCENT, SHADE, DARK, DARK
    return _repeat(np.hstack([half, np.fliplr(half)]), random)


def _sprite(hex_colors: str, *drawings: str) -> Material:
    """A material whose sprite the seed chooses among these drawings."""
    tiles = [np.maximum(_art(drawing), DARK) for drawing in drawings]
    return Material(hex_colors, lambda random: _repeat(tiles[random.randint(len(tiles))], random))


GROUNDS = {
    "grass": Material("3E8A3A 56A544 62B34B 86CC5E F4F0B0", _grass),
    "water": Material("235CA8 2B6CC0 3379CE 64A8E8 D8F0FF", _water),
    "sand": Material("A8844E D6B878 E4CA8C F0DCA6 FAF2DC", _sand),
    "planks": Material("4A2C1A 7A4C2A 8A5832 A06C40 2E1C12", _planks),
    "cobbles": Material("4E525E 747A88 848A98 9EA4B0 5E8058", _cobbles),
    "night": Material("0A0A1C 12122C 191938 4A4E8C E8E8FF", _night),
}
THINGS = {
    "bricks": Material("5A1E1E A02E28 BC3C30 D8604A E8A088", partial(_courses, height=4, length=8, stagger=True)),
    "trees": _sprite(
        "0C2C1C 14502C 1E7038 3C9848 6A4424",
        "...32... ..3321.. ..3221.. .332211. .322211. 33222111 ...44... ...44...",
        "..3332.. .333222. 33322221 32222211 .222111. ..1441.. ...44... ..4444..",
    ),
    "lava": Material("8C2408 D8480C F87414 FFA428 FFE870", _lava),
    "ice": Material("6CB4D4 9CDCEC B4ECF4 CCF6FA FFFFFF", _ice),
    "creatures": Material("2C1450 5830A0 8850E0 B088F8 FFFFFF", _creatures),
    "treasure": _sprite(
        "7A5208 C89410 F4C81C FFE860 FFFCD8",
        "..3333.. .342221. 34231221 32231221 32231221 32231221 .222211. ..1111..",
        "...33... ...43... 33343322 .333222. ..3222.. .322221. .22..21. .1....1.",
    ),
    "gems": _sprite(
        "580C44 A81C7C E030A4 F878CC FFE0F8",
        "........ .343322. 34333221 33333221 .222211. ..2211.. ...21... ........",
        ".33..22. 34332222 33222221 32222221 .222221. ..2221.. ...21... ........",
    ),
    "skulls": _sprite(
        "58505C B8B0A8 ECE6DA FFFFFF 201820",
        ".333332. 33222221 34422441 24422441 22244221 .222221. .2.22.1. ........",
        "..3333.. .333222. 33432421 32422421 32222221 22222221 22222211 2.22.1.1",
    ),
    "crates": _sprite(
        "0C4448 148080 20A8A0 58D4C4 E0FFF0",
        "33333331 34222241 32211221 32100321 32100321 32233221 34222241 11111111",
        "33333331 31222211 32122121 32244221 32244221 32122121 31222211 11111111",
    ),
    "plants": _sprite(
        "9C5060 E08890 F8A8A8 FFD0C4 FFF8E8",
        "..3333.. .342243. 32222421 24222221 11111111 ...44... ...44... ..4444..",
        "..3..3.. .333332. 33244221 .344441. .344441. 32244211 .221121. ..1..1..",
    ),
}
