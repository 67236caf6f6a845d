"""Questions on the opening frames of the public games' levels. The games are pinned, so every machine has the same."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vista_gym.arc.catalog import PUBLIC_GAMES
from vista_gym.arc.env import ArcEnv
from vista_gym.arc.files import find_game, games_folder, pinned_source, scan_games
from vista_gym.suites.probe.item import Item, Random, Square, sample_frame
from vista_renderers.grid import COLORS, SIDE, Grid

CHANGED_SIDES = {1: 5, 2: 3, 3: 2, 4: 1, 5: 1}
SAMPLE_SIDES = {1: 12, 2: 10, 3: 8, 4: 6, 5: 4}
SLACK = 2
"""By how many cells a point may miss a change, which may be a single cell."""


def require_games() -> None:
    """Raise unless every public game is on disk or can be downloaded. With fewer, a seed would ask other questions."""
    for game in PUBLIC_GAMES:
        find_game(game)


def has_games() -> bool:
    """Whether every public game is on disk."""
    return _has_games(games_folder(None))


@cache
def _has_games(root: Path) -> bool:
    found = scan_games(root)
    return all(pinned_source(game, root, found) for game in PUBLIC_GAMES.values())


def change(random: Random, difficulty: int) -> Item:
    side = CHANGED_SIDES[difficulty]
    while True:
        before = _draw_frame(random)
        for x, y in random.randint(SLACK, SIDE - SLACK - side + 1, size=(50, 2)).tolist():
            place, near = Square(x, y, side), Square(x - 1, y - 1, side + 2)
            # The hardest change takes a neighbour's colour, so that it only moves an edge.
            if len(colors := np.setdiff1d(before[near.cells] if difficulty == 5 else before, before[place.cells])):
                after = before.copy()
                after[place.cells] = random.choice(colors)
                text = "Frame 1 differs from frame 0 in one place. Point at that place in frame 1."
                return Item(text, (before, after), Square(x - SLACK, y - SLACK, side + 2 * SLACK))


def copy(random: Random, difficulty: int) -> Item:
    side = SAMPLE_SIDES[difficulty]
    while True:
        board = _draw_frame(random)
        windows = sliding_window_view(board, (side, side))
        for x, y in random.randint(len(windows), size=(50, 2)).tolist():
            sample = windows[y, x]
            unused = np.setdiff1d(np.arange(COLORS), sample)
            if 0 < len(unused) < COLORS - 1 and (windows == sample).all(axis=(2, 3)).sum() == 1:
                text = "Frame 0 shows a square that was copied from frame 1. Point at the middle of it in frame 1."
                return Item(text, (sample_frame(sample, random.choice(unused)), board), Square(x, y, side))


KINDS: dict[str, Callable[[Random, int], Item]] = {"change": change, "copy": copy}


def chance(kind: str, difficulty: int) -> float:
    """The per cent that guessing a cell gets right."""
    side = CHANGED_SIDES[difficulty] + 2 * SLACK if kind == "change" else SAMPLE_SIDES[difficulty]
    return 100 * (side / SIDE) ** 2


def _draw_frame(random: Random) -> Grid:
    game = PUBLIC_GAMES[sorted(PUBLIC_GAMES)[random.randint(len(PUBLIC_GAMES))]]
    return _opening_frame(game.name, 1 + random.randint(len(game.baseline_actions))).copy()


@cache
def _opening_frame(game: str, level: int) -> Grid:
    with ArcEnv(game, renderer="grid") as env:
        grid: Grid = env.reset(seed=0, options={"level": level})[0]
    return grid
