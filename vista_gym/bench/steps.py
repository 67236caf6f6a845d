"""Our `env.step` under each renderer, and with each kind of memory, beside arc-agi's."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from vista_gym.arc.env import ArcEnv
from vista_gym.arc.files import find_game
from vista_gym.arc.official import OfficialGame
from vista_gym.bench.measuring import Action, play, seconds
from vista_gym.bench.results import Figure, Figures
from vista_gym.suites.arc3.suite import ANY_GAME
from vista_gym.wrappers.visual_memory import VisualMemory

BLOCK = 25
"""Steps timed together. Each block counts at its best over the repeats, so a busy moment spoils only one reading."""


def time_steps(game: str, actions: list[Action], renderers: Sequence[str], repeats: int) -> Figures:
    """Our step under each renderer as a multiple of arc-agi's speed, the time of a reset, and the size of a frame."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, official = Path(name), stack.enter_context(closing(OfficialGame(find_game(game))))
        frames = _record(game, actions, official, folder / "size")
        size = sum(file.stat().st_size for file in (folder / "size").iterdir())

        make = partial(gym.make, ANY_GAME, game=game, max_episode_steps=len(actions) + 1)
        players: dict[str, Any] = {"arc-agi": official}
        with_memory = "image" if "image" in renderers else renderers[0]  # A memory stores grids under any of them.
        for renderer in dict.fromkeys(renderers):
            players[f"`{renderer}`"] = stack.enter_context(make(renderer=renderer))
            if renderer == with_memory:
                for place, path in ("in RAM", None), ("on disk", folder / "timed"):
                    env = VisualMemory(make(renderer=renderer), path)
                    players[f"`{renderer}` and the memory {place}"] = stack.enter_context(env)

        resets: dict[str, list[float]] = {key: [] for key in players}
        blocks: dict[str, list[list[float]]] = {key: [] for key in players}
        for _ in range(repeats):
            for key, player in players.items():
                resets[key].append(seconds(player.reset, seed=0))
                blocks[key].append([seconds(play, player, block) for block in batched(actions, BLOCK)])
    totals = {key: float(np.min(times, axis=0).sum()) for key, times in blocks.items()}
    theirs = totals.pop("arc-agi")
    return {
        "arc-agi": Figure(len(actions) / theirs, "steps/s"),
        **{key: Figure(theirs / t, "x", f"`env.step` with {key}, against arc-agi's") for key, t in totals.items()},
        "reset": Figure(min(resets[f"`{renderers[0]}`"]), "seconds", "A new game: our `reset`"),
        "arc-agi's make": Figure(min(resets["arc-agi"]), "seconds", "A new game: arc-agi's `make`"),
        "frame": Figure(size / frames, "bytes", "The memory on disk, a frame", count=frames),
    }


def _record(game: str, actions: list[Action], official: OfficialGame, folder: Path) -> int:
    """Store the play in `folder` and count its frames. A ratio means nothing unless both sides do the same work."""
    with VisualMemory(ArcEnv(game, renderer="grid"), folder) as env:
        frames = len(env.reset(seed=0)[1]["frames"])
        official.reset(0)
        for turn, action in enumerate(actions, 1):
            ours, theirs = env.step(action)[4]["frames"], official.step(action)
            if theirs is None or not np.array_equal(ours, theirs.frame):
                raise RuntimeError(
                    f"{game} differs from arc-agi at action {turn}, {action}. A trace to be timed may have no RESET "
                    "on an untouched level, and only RESET after GAME_OVER."
                )
            frames += len(ours)
    return frames
