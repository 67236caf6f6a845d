"""The board as blocks in a parallel projection, seen from a corner."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from vista_renderers.base import validate_numbers
from vista_renderers.grid import CELLS, COLORS, SIDE
from vista_renderers.three_d.camera import LEVELS
from vista_renderers.three_d.relief import TableView
from vista_renderers.three_d.tables import Tables

TOP, SEAM, LEFT_WALL, RIGHT_WALL, STAGE = 0, 5, 7, 10, 15
"""Places in `DARKNESS`, and then a mark for the backdrop."""
BACKDROP_TONE = 255
LAYERS, HEIGHTS = 3, 3


@dataclass(frozen=True)
class Isometric(TableView):
    """Each cell as a block, at one of three heights by colour, with every cell visible in every grid.

    The cell (0, 0) is the top corner. x runs down to the right and y down to the left; the keys do not turn with them.

    Args:
        scale: A cell's top is a diamond of 4 by 2 times this many pixels. It is even, from 2 to 8.
    """

    scale: int = 4

    def __post_init__(self) -> None:
        validate_numbers(self, int, scale=(2, 8))
        if self.scale % 2:
            raise ValueError(f"Isometric's scale must be 2, 4, 6 or 8, not {self.scale}.")

    @cached_property
    def tables(self) -> Tables:
        return _tables(self.scale)


@lru_cache(maxsize=4)
def _tables(scale: int) -> Tables:
    """Follow each pixel's ray down, a pixel of height at a time, from the tallest blocks' tops to the board's base."""
    step, base, margin = scale // 2, 2 * scale, 2 * scale
    rise, width = (HEIGHTS - 1) * step, 4 * scale * SIDE + 2 * margin
    height = 2 * scale * SIDE + rise + base + 2 * margin
    # The plane of the lowest tops, with enough rows above and below the picture for every ray.
    across = (np.arange(width) + 0.5 - width / 2) / (4 * scale)
    down = (np.arange(-base, height + rise)[:, None] + 0.5 - margin - rise) / (2 * scale)
    (x, within_x), (y, within_y) = np.divmod(down + across, 1), np.divmod(down - across, 1)
    ground = np.where((np.minimum(x, y) >= 0) & (np.maximum(x, y) < SIDE), y * SIDE + x, CELLS).astype(np.int16)
    tops = np.where((np.maximum(within_x, within_y) > 1 - 1 / (2 * scale)) & (scale > 2), SEAM, TOP).astype(np.uint8)
    walls = np.where(within_x > within_y, RIGHT_WALL, LEFT_WALL).astype(np.uint8)

    cells, reach = np.full((LAYERS, height, width), CELLS, np.int16), np.zeros((LAYERS, height, width), np.uint8)
    shades = np.full((LAYERS, HEIGHTS, height, width), STAGE, np.uint8)
    layer, last = np.full((height, width), -1, np.int8), np.full((height, width), CELLS, np.int16)
    has_ended = np.zeros((height, width), bool)
    for z in range(rise, -base - 1, -1):
        rows = slice(base + z, base + z + height)
        is_over = (ground[rows] != CELLS) & ~has_ended
        enters = is_over & (ground[rows] != last)
        layer, last, has_ended = layer + enters, ground[rows], has_ended | (is_over & (z <= 0))
        for number in range(LAYERS):
            here = is_over & (layer == number)
            np.copyto(cells[number], last, where=here)
            np.copyto(reach[number], max(-(-z // step), 0), where=here)
            np.copyto(shades[number], walls[rows], where=here & enters)
            if z >= 0 and z % step == 0:
                np.copyto(shades[number, z // step], tops[rows], where=here)

    patches, (cells, reach) = _distinct(cells, reach)
    patterns, (shades,) = _distinct(shades.reshape(-1, height, width))
    by_colour = shades.T.reshape(-1, LAYERS, HEIGHTS)[:, :, LEVELS]
    tones = np.where(by_colour == STAGE, BACKDROP_TONE, by_colour * COLORS + np.arange(COLORS)).astype(np.uint8)
    # Just below a lowest top's far corner, every height of that block shows its top, and no other block reaches.
    row, column = np.indices((SIDE, SIDE))
    anchor_rows = margin + rise + scale * (row + column) + step - scale // 6
    anchors = anchor_rows * width + width // 2 + 2 * scale * (column - row)
    return Tables(patches, patterns, cells.astype(np.uint16), reach, np.tile(tones, 3), anchors.astype(np.int32))


def _distinct(*stacks: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Number the pixels by their values in these stacks of pictures. Also returns each stack's values by number."""
    keys = np.zeros(stacks[0].shape[1:], np.int64)
    for plane in (plane for stack in stacks for plane in stack):
        keys = keys * (int(plane.max()) + 1) + plane
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return numbers.astype(np.uint32), [stack.reshape(len(stack), -1)[:, firsts] for stack in stacks]
