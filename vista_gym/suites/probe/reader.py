"""`reader`, the probe's baseline: it reads each cell off the observation, and answers from what it read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vista_agents.base import NO_SETTINGS, BaseAgent
from vista_agents.baselines.policy import PolicyAgent
from vista_agents.protocols import Context, SetupError
from vista_agents.tools.stack import find_memory
from vista_gym import games
from vista_gym.suites.probe import rules_reader
from vista_gym.suites.probe.item import COUNT, MAX_COUNT, POINT, Answer, Square
from vista_gym.task import own_task
from vista_renderers import read_grid
from vista_renderers.grid import COLORS, PALETTE, SIDE, Grid

SIDES = range(4, 13)
"""The sides that a tile or a sample may have."""
FEWEST_TILES = 12
_DISTANCES = np.square(PALETTE.astype(int)[:, None] - PALETTE).sum(axis=2)


class ReaderAgent(BaseAgent):
    """Answers the probe with no model. It knows how the view draws when undamaged, and takes the nearest match.

    It also plays gen-rules from what it reads. It knows the rules and the empty room, so only its sight is tested.
    """

    free = True
    settings = NO_SETTINGS

    def check_env(self, env: gym.Env[Any, Any]) -> None:
        if (task := own_task(env)) is None or task.name not in ("probe", "gen-rules"):
            raise SetupError("The agent reader answers the probe's questions and plays gen-rules. Try explorer.")

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        memory = find_memory(env)
        if "levels" in context.info:
            _play_rules(env, context)
            return

        def policy(observation: Any, info: dict[str, Any]) -> Answer:
            earlier = [memory.inspect(-1, frame) for frame in range(memory.history(-1)[0].frame_count - 1)]
            grids = [read_grid(memory.renderer_at(-1), seen) for seen in (*earlier, observation)]
            if info["boards"] == "rules":
                return rules_reader.answer(info["kind"], *grids)
            return answer(info["kind"], info["question"], grids)

        PolicyAgent(policy).play(env, context)


def _play_rules(env: gym.Env[Any, Any], context: Context) -> None:
    """Play until the game ends, or until one level has taken a whole budget of actions."""
    memory, observation, info, done = find_memory(env), context.observation, context.info, False
    levels: Any = games.generate("rules", info["seed"], rules=info.get("rules"))
    while not done and (taken := info["level_actions"][info["levels_completed"]]) < levels[0].budget:
        grid = read_grid(memory.renderer_at(-1), observation)
        action = rules_reader.choose_action(levels[info["levels_completed"]], grid, taken)
        observation, _, terminated, truncated, info = env.step(action)
        done = terminated or truncated


def answer(kind: str, question: str, grids: Sequence[Grid]) -> Answer:
    """The best answer that these grids support, though any of their cells may have been misread."""
    has_tiles = "tile" in question
    grids = _in_three_colors(grids) if has_tiles else grids
    board = grids[-1]
    if kind == "copy":
        place = _best_match(grids[0][find_tiles(grids[0], 1)[0].cells], board)
    elif kind == "change" and not has_tiles:
        place = _peak(_box_sums(grids[0] != board, 3), 3)
    else:
        places = find_tiles(board, FEWEST_TILES)
        tiles = np.array([board[place.cells].ravel() for place in places])
        if kind == "change":
            misfits = np.array([_least_difference(board[place.cells], grids[0], place) for place in places])
        elif kind == "odd":
            differences = (tiles[:, None] != tiles).sum(axis=2)
            misfits = (differences + np.eye(len(tiles), dtype=int) * tiles.size).min(axis=1)
        else:
            dot_color = np.bincount(tiles.ravel(), minlength=COLORS).argsort(kind="stable")[-2]
            errors = np.abs((tiles == dot_color).sum(axis=1) - int(re.findall(r"\d+", question)[0]))
            if kind == "count":
                return COUNT, min(int((errors == 0).sum()), MAX_COUNT), 0
            misfits = -errors
        place = places[misfits.argmax()]
    return POINT, *place.middle


def find_tiles(grid: Grid, fewest: int) -> list[Square]:
    """The squares of one size that stand out most from the background: the best, and all that more than half do."""
    rim = np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])
    filled = grid != np.bincount(rim).argmax()
    padded = np.pad(filled, 1)

    def contrast(side: int) -> NDArray[np.float64]:
        inside = _box_sums(filled, side)
        around = _box_sums(padded, side + 2) - inside
        return np.asarray(inside / side**2 - around / (4 * side + 4))

    by_side = {side: contrast(side) for side in SIDES}
    side = max(SIDES, key=lambda side: np.sort(by_side[side], axis=None)[-fewest:].sum())
    scores, places = by_side[side], list[Square]()
    while not places or scores.max() > 0.5:
        places.append(place := _peak(scores, side))
        scores[max(place.y - side, 0) : place.y + side + 1, max(place.x - side, 0) : place.x + side + 1] = 0
    return sorted(places)


def _in_three_colors(grids: Sequence[Grid]) -> list[Grid]:
    """A board of tiles has three colours, so any others are misread: join the rarest and most alike, by Ward's rule."""
    cells, joined = np.bincount(np.ravel(grids), minlength=COLORS).tolist(), np.arange(COLORS, dtype=np.uint8)

    def cost(pair: tuple[int, int]) -> float:
        a, b = pair
        return float(_DISTANCES[a, b] * cells[a] * cells[b] / (cells[a] + cells[b]))

    while len(seen := [color for color in range(COLORS) if cells[color]]) > 3:
        rarer, commoner = sorted(min(combinations(seen, 2), key=cost), key=cells.__getitem__)
        joined[joined == rarer] = commoner
        cells[commoner], cells[rarer] = cells[commoner] + cells[rarer], 0
    return [joined[grid] for grid in grids]


def _box_sums(mask: NDArray[np.bool_], side: int) -> NDArray[np.int64]:
    """For each square of this side, by its first row and column, how many of its cells are set."""
    sums = np.zeros((len(mask) + 1,) * 2, np.int64)
    sums[1:, 1:] = mask.cumsum(axis=0).cumsum(axis=1)
    return sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]


def _peak(scores: NDArray[Any], side: int) -> Square:
    y, x = divmod(int(scores.argmax()), len(scores))
    return Square(x, y, side)


def _matches(tile: Grid, area: Grid) -> NDArray[np.int64]:
    return np.asarray((sliding_window_view(area, tile.shape) == tile).sum(axis=(2, 3)))


def _best_match(sample: Grid, board: Grid) -> Square:
    return _peak(_matches(sample, board), len(sample))


def _least_difference(tile: Grid, other: Grid, place: Square) -> int:
    """In how many cells a tile differs from its best match in another frame, within a cell of its place."""
    x, y, side = place
    near = other[max(y - 1, 0) : min(y + side + 1, SIDE), max(x - 1, 0) : min(x + side + 1, SIDE)]
    return int(tile.size - _matches(tile, near).max())
