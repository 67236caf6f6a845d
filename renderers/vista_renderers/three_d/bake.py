"""Draws a camera's tables with pyrender. `python -m vista_renderers.three_d.bake` regenerates the shipped ones."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers.grid import CELLS, COLORS, SIDE
from vista_renderers.three_d.camera import FLOOR, HALF, LEVELS, SHIPPED_CAMERA, Camera, Floats
from vista_renderers.three_d.gl import BACK, FRONT, LEFT, NOTHING, RIGHT, TOP, draw_ids
from vista_renderers.three_d.tables import DARKNESS, FIRST_STAGE_TONE, SHIPPED, STAGE_TONES, Tables, file_name

SHIPPED_SIZES = (512, 1024)

SEAM = 0.14
SHADOW = 0.3
SHADOW_LENGTH = 0.27
"""In cells, for each level that the neighbour is taller."""
WALL_DARKNESS = {LEFT: 0.26, RIGHT: 0.56, FRONT: 0.47, BACK: 0.47}
PLINTH_LIGHT = {TOP: 0.47, LEFT: 0.3, RIGHT: 0.08, FRONT: 0.15, BACK: 0.15}

CASES = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0))
"""Every level that a block can have, with every number of levels by which its left neighbour can be taller."""
MISSED = 15
"""Stands for a ray that misses the block, in place of an index into `DARKNESS`. Either fits in four bits."""


def bake(camera: Camera) -> Tables:
    """The tables of a camera within the bound, or a `ValueError` if the picture is too small to show every cell."""
    passes = [_draw_class(camera, row, column) for row in (0, 1) for column in (0, 1)]
    cells, shades = (np.stack(arrays) for arrays in zip(*passes, strict=True))

    # A ray moves away from the camera along both axes, so it reaches cells in the order of this distance.
    rows, columns = np.divmod(np.arange(CELLS), SIDE)
    x, y, _ = camera.position
    away = np.abs(columns - np.floor(x + HALF)) + np.abs(rows - np.floor(HALF - y))
    order = np.append(away, np.inf)[cells].argsort(axis=0, kind="stable")
    cells = np.take_along_axis(cells, order, axis=0)
    shades = np.take_along_axis(shades, order[..., None], axis=0)

    anchors = _choose_anchors(camera, cells[0], shades[0])
    shades[0, anchors] = 0

    # A block's code is its shades, four bits each; the stage's is its tone, negated.
    codes = sum(shades[..., case].astype(np.int32) << 4 * case for case in range(len(CASES)))
    reach = sum(shades[..., CASES.index((level, 0))] == MISSED for level in range(3))
    cells, codes, reach = (np.pad(array, ((0, 1), (0, 0)), constant_values=CELLS) for array in (cells, codes, reach))
    codes = np.where(cells < CELLS, codes, -_stage_tones(camera))
    reach = np.where(cells < CELLS, reach, 0).astype(np.uint8)

    # Nothing shows behind a layer that even the lowest block fills.
    last = (reach == 0).argmax(axis=0)
    behind = np.arange(len(cells))[:, None] > last
    cells[behind], codes[behind], reach[behind] = CELLS, 0, 0
    cells, codes, reach = (array[: last.max() + 1] for array in (cells, codes, reach))

    patch_pixels, patches = _group(cells * 4 + reach)
    pattern_pixels, patterns = _group(codes)
    return Tables(
        patches=patches.reshape(camera.size, -1),
        patterns=patterns.reshape(camera.size, -1),
        cells=np.ascontiguousarray(cells[:, patch_pixels]),
        reach=np.ascontiguousarray(reach[:, patch_pixels]),
        tones=np.ascontiguousarray(_tones(codes[:, pattern_pixels].T)),
        anchors=anchors.reshape(SIDE, SIDE),
    )


def _group(layers: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
    """Group the pixels that agree in every layer: one pixel of each group, and each pixel's group."""
    order = np.lexsort(layers[::-1])
    starts = np.r_[True, np.diff(layers[:, order]).any(axis=0)]
    groups = np.empty(len(order), np.uint32)
    groups[order] = starts.cumsum() - 1
    return order[starts], groups


def _draw_class(camera: Camera, row: int, column: int) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """Each pixel's cell among every other row and column, and its shade in each of the `CASES`.

    Within the bound a ray is stopped before it gets to a second such cell, so only the first matters.
    """
    shades = np.empty((camera.size**2, len(CASES)), np.uint8)
    for level, height in reversed(list(enumerate(np.linspace(FLOOR, camera.top, 3)))):
        heights = np.zeros((SIDE, SIDE))
        heights[row::2, column::2] = height
        ids, faces = (array.ravel() for array in draw_ids(camera, heights))
        if level == 2:
            cell, hit = np.minimum(ids, CELLS), np.flatnonzero(ids < CELLS)
        hit = hit[ids[hit] == cell[hit]]
        walls = np.array([WALL_DARKNESS.get(face, 0) for face in range(5)])[faces[hit]]
        for drop, top in enumerate(_top_darkness(camera, height, hit, ids[hit])[: 3 - level]):
            darkness = np.where(faces[hit] == TOP, top, walls)
            case = CASES.index((level, drop))
            shades[:, case] = MISSED
            shades[hit, case] = np.digitize(darkness, (DARKNESS[1:] + DARKNESS[:-1]) / 2)
    return cell, shades


def _top_darkness(camera: Camera, height: float, pixels: NDArray[np.intp], cells: NDArray[np.uint16]) -> list[Floats]:
    """The seams and the shadow on the tops, beside a left neighbour that is 0, 1 or 2 levels taller.

    A seam is a tent two pixels wide, whose samples add up to the same wherever it falls between pixel centres. A hard
    line would be hit in some cells and missed in others, which is moiré.
    """
    points = camera.trace(height)
    pixel_size = np.hypot(*np.gradient(points, axis=(1, 2))).reshape(2, -1)[:, pixels]
    rows, columns = np.divmod(cells.astype(int), SIDE)
    inside = points.reshape(2, -1)[:, pixels] - [columns - HALF, HALF - 1 - rows]  # from the front left corner
    seams = np.maximum(1 - np.abs(inside / pixel_size - 1), 0)
    light = (1 - SEAM * seams).prod(axis=0)
    shadows = [np.clip((drop * SHADOW_LENGTH - inside[0]) / pixel_size[0] + 0.5, 0, min(drop, 1)) for drop in range(3)]
    return [1 - light * (1 - SHADOW * shadow) for shadow in shadows]


def _choose_anchors(camera: Camera, cells: NDArray[np.uint16], shades: NDArray[np.uint8]) -> NDArray[np.int32]:
    """For each cell, of the pixels that show it in every case, the least shaded and then the most central."""
    sure = np.flatnonzero((cells < CELLS) & (shades != MISSED).all(axis=-1))
    owners = cells[sure]
    counts = np.bincount(owners, minlength=CELLS)
    if not counts.all():
        raise ValueError(
            f"At {camera.size} px this camera could leave {np.sum(counts == 0)} cells without a single pixel. "
            "Raise size, or lower tilt or height."
        )
    off_centre = sum(
        (axis * counts[owners] - np.bincount(owners, axis)[owners]) ** 2 for axis in np.divmod(sure, camera.size)
    )
    ranked = sure[np.lexsort(np.array([off_centre, shades[sure].max(axis=-1), owners]))]
    return np.asarray(ranked[counts.cumsum() - counts], np.int32)


def _stage_tones(camera: Camera) -> NDArray[np.int32]:
    """The bare plinth on the ground, averaged over eight samples a pixel to smooth its edges."""
    ground, total = camera.ground_light(), np.zeros((camera.size, camera.size))
    plinth = np.array([PLINTH_LIGHT[face] for face in range(5)])
    for sample in range(8):
        shift = ((sample - 3.5) / 8, (3 * sample % 8 - 3.5) / 8)
        ids, faces = draw_ids(camera, np.zeros((SIDE, SIDE)), shift)
        total += np.where(ids == NOTHING, ground, plinth[faces])
    return np.asarray(FIRST_STAGE_TONE + np.rint(total.ravel() / 8 * (STAGE_TONES - 1) + 1e-6), np.int32)


def _tones(codes: NDArray[np.int32]) -> NDArray[np.uint8]:
    """For each code, the tone of each state."""
    cases = [CASES.index((level, min(drop, 2 - level))) for drop in range(3) for level in LEVELS.tolist()]
    shades = codes[..., None] >> 4 * np.array(cases, np.int32) & 15
    blocks = np.where(shades == MISSED, 0, shades * COLORS + np.tile(np.arange(COLORS, dtype=np.int32), 3))
    return np.where(codes[..., None] < 0, -codes[..., None], blocks).astype(np.uint8)


if __name__ == "__main__":
    for size in SHIPPED_SIZES:
        default = replace(SHIPPED_CAMERA, size=size)
        bake(default).write(SHIPPED / file_name(default))
        print(SHIPPED / file_name(default))
