"""The screen of a busy game, for `clutter` to put a board on: a landscape, panels and decoy pieces."""

from functools import lru_cache

import numpy as np
from numpy.random import RandomState

from vista_renderers.grid import COLORS, PALETTE, SIDE, Picture, Point, seeded
from vista_renderers.materials import GROUNDS, THINGS, TILE, smooth_noise
from vista_renderers.skin import cut_tiles, paint, with_edges

LANDSCAPE = ("water", "sand", "grass", "cobbles", "planks", "night")
MATERIALS = (*(GROUNDS[name] for name in LANDSCAPE), *THINGS.values())
WATER, SAND, GRASS, COBBLES, PLANKS, NIGHT, BRICKS, TREES, LAVA, ICE, FIRST_SPRITE = range(11)
"""Places in `MATERIALS`. The landscape rises from water through sand to grass."""
INK, PANEL, RIM, GOLD = (14, 12, 24), (38, 36, 60), (112, 116, 156), (222, 178, 84)
DIGITS = (0x7B6F, 0x2C97, 0x73E7, 0x73CF, 0x5BC9, 0x79CF, 0x79EF, 0x7249, 0x7BEF, 0x7BCF)
"""Each digit as 5 rows of 3 bits. A font would tie the picture to a version of Pillow."""


@lru_cache(maxsize=16)
def draw_backdrop(shape: tuple[int, int, int], side: int, corner: Point, seed: int, strength: float) -> Picture:
    """A picture of `side` by `side` cells, stretched to `shape`, with a frame round the board that starts at `corner`.

    `strength` is how much is strewn over it. Callers share the result, so they must not change it.
    """
    random = seeded("backdrop", seed)
    tiles = cut_tiles([material.draw(random) for material in MATERIALS])
    palette = with_edges(np.array([material.colors for material in MATERIALS]))
    picture = paint(_landscape(random, side, strength), tiles, palette)
    sprites = palette[tiles[FIRST_SPRITE:, 0, 0]]
    free = np.ones((side, side), bool)
    x, y = corner
    _around(free, x, y, SIDE, SIDE, 1)[:] = False
    spare = int(free.sum())
    panels = [(_gauges, 14, 7), (_inventory, 13, 7), (_minimap, 11, 11), (_counter, 10, 4)]
    for index in range(round(spare * (0.5 + strength) / 750)):
        fill, across, down = panels[index % len(panels)]
        if (area := _claim(picture, free, random, across, down)) is not None:
            fill(_framed(area, RIM), random, sprites)
    for _ in range(round(spare * strength / 130)):
        size = random.randint(3, 7)
        if (area := _claim(picture, free, random, size, size)) is not None:
            _decoy(area, random)
    _framed(_around(picture, x * TILE, y * TILE, SIDE * TILE, SIDE * TILE, 6), GOLD)
    rows, columns = (np.arange(length) * side * TILE // length for length in shape[:2])
    return picture.take(rows, axis=0).take(columns, axis=1)


def _around(array: np.ndarray, x: int, y: int, width: int, height: int, border: int) -> np.ndarray:
    """A box of an array, and as much of a border round it as there is room for."""
    return array[max(y - border, 0) : y + height + border, max(x - border, 0) : x + width + border]


def _landscape(random: RandomState, side: int, strength: float) -> Picture:
    """A map of materials: lakes with beaches, woods, roads, houses and things lying about."""
    height = smooth_noise(random, side, 14) + 0.35 * smooth_noise(random, side, 5)
    cells = np.digitize(height, np.quantile(height, [0.2, 0.32])).astype(np.uint8)
    cells[(cells == GRASS) & (smooth_noise(random, side, 6) + 0.3 * random.rand(side, side) > 0.8)] = TREES
    for lines in (cells, cells.T):
        for start in range(0, side - 24, 24):
            row = start + random.randint(22)
            road = lines[row : row + 2]
            road[:] = np.where(road == WATER, PLANKS, COBBLES)
    for _ in range(round(side * side * strength / 420)):
        (y, x), (down, across) = random.randint(side - 9, size=2), random.randint(5, 10, size=2)
        house = cells[y : y + down, x : x + across]
        house[:] = BRICKS
        house[1:-1, 1:-1] = house[-1, across // 2] = PLANKS
    strewn = (random.rand(side, side) < 0.04 * strength) & (cells != WATER) & (cells < len(GROUNDS))
    cells[strewn] = random.randint(FIRST_SPRITE, len(MATERIALS), size=strewn.sum())
    return cells


def _claim(picture: Picture, free: np.ndarray, random: RandomState, width: int, height: int) -> Picture | None:
    """The pixels of a free box of that many cells, which is then taken; `None` if none is found."""
    for _ in range(200):
        x, y = random.randint(len(free) - width + 1), random.randint(len(free) - height + 1)
        if free[y : y + height, x : x + width].all():
            _around(free, x, y, width, height, 1)[:] = False
            return picture[y * TILE : (y + height) * TILE, x * TILE : (x + width) * TILE]
    return None


def _framed(area: Picture, rim: tuple[int, int, int]) -> Picture:
    """Draw a panel over an area, and return its inside."""
    area[:] = INK
    area[1:-1, 1:-1] = np.array(rim) * 0.6
    area[1:-3, 1:-3] = rim
    area[4:-4, 4:-4] = INK
    area[5:-5, 5:-5] = PANEL
    return area[TILE:-TILE, TILE:-TILE]


def _enlarged(array: np.ndarray, times: int) -> np.ndarray:
    return array.repeat(times, axis=0).repeat(times, axis=1)


def _gauges(area: Picture, random: RandomState, sprites: Picture) -> None:
    for top in range(2, len(area) - TILE, 14):
        area[top : top + TILE, :TILE] = sprites[random.randint(len(sprites))]
        bar = area[top : top + TILE, 12:]
        bar[:] = INK
        color, length = PALETTE[random.randint(6, COLORS)], random.randint(12, bar.shape[1])
        bar[1:-1, 1:length] = color
        bar[-3:-1, 1:length] = color * 0.7
        bar[:, ::12] = INK


def _inventory(area: Picture, random: RandomState, sprites: Picture) -> None:
    for top in (0, 21):
        for left in range(1, area.shape[1] - 19, 22):
            slot = area[top : top + 19, left : left + 20]
            slot[:] = GOLD if random.rand() < 0.12 else INK
            if random.rand() < 0.8:
                slot[2:18, 2:18] = _enlarged(sprites[random.randint(len(sprites))], 2)


def _minimap(area: Picture, random: RandomState, sprites: Picture) -> None:
    """A small board in the game's own colours, which has nothing to do with the real one."""
    side = len(area) // 4
    cells = np.full((side, side), random.randint(2, 6))
    for size in (10, 9, 8, 4, 4, 3, 3, 2, 2):
        (y, x), (down, across) = random.randint(side - 2, size=2), random.randint(size // 2, size + 1, size=2)
        cells[y : y + down, x : x + across] = random.randint(6) if size > 4 else random.randint(6, COLORS)
    area[:] = _enlarged(PALETTE[cells], 4)


def _counter(area: Picture, random: RandomState, sprites: Picture) -> None:
    area[:, :16] = _enlarged(sprites[random.randint(len(sprites))], 2)
    for left in range(22, area.shape[1] - 6, 8):
        bits = (DIGITS[random.randint(10)] >> np.arange(14, -1, -1)) & 1
        area[3:13, left : left + 6][_enlarged(bits.reshape(5, 3), 2) == 1] = PALETTE[0]


def _decoy(area: Picture, random: RandomState) -> None:
    """A symmetric piece in the game's own colours and at its scale, drawn as `image` draws cells."""
    size = len(area) // TILE
    mirrored = np.minimum(np.arange(size), np.arange(size)[::-1])
    parts = random.choice(3, size=(size, size), p=(0.3, 0.5, 0.2))[:, mirrored]
    parts[size // 2] = np.maximum(parts[size // 2], 1)
    parts = _enlarged(parts, TILE)
    piece = PALETTE[[0, random.randint(6, COLORS), random.randint(COLORS)]][parts]
    on_line = (np.indices(parts.shape) % TILE == 0).any(axis=0)
    piece[on_line] = piece[on_line] * 0.75
    area[parts > 0] = piece[parts > 0]
