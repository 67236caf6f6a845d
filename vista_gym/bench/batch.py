"""The batched env of gen-rules beside envpool's Procgen, in steps for each second of CPU time."""

import importlib
import time
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from statistics import geometric_mean
from typing import Any

import gymnasium as gym
import numpy as np

from vista_gym.arc.engine import SIDE
from vista_gym.bench.results import Figure, Figures

RULES = {f"rules={rules}": rules for rules in range(100, 105)}
GAME_SEEDS = range(200)
STEPS = 130
"""Of each env. That is two lost episodes, with their resets."""
MOST_SECONDS = 2.0
"""A slower case is timed on fewer steps."""

_SKINS = {"name": "skin", "scale": 1, "seed": {"draw": [0, 199]}}
CASES: dict[str, tuple[int, str, Any]] = {
    "256 envs, `image1x`": (256, "v0", "image1x"),
    "256 envs, 200 skins": (256, "v0", _SKINS),
    "256 envs, `image1x`, v1": (256, "v1", "image1x"),
    "8 envs": (8, "v0", "image1x"),
    "4,096 envs": (4096, "v0", "image1x"),
    "256 envs, 84 px": (256, "v0", {"name": "resize", "renderer": "image1x", "size": 84}),
    "64 envs, `3d` at 64 px": (64, "v0", {"name": "resize", "renderer": "3d", "size": 64}),
}


def time_batch(rules: int) -> Figures:
    """Each case's speed and, where envpool is installed, its multiple of Procgen's with 256 envs."""
    rates = {name: _our_rate(rules, *case) for name, case in CASES.items()}
    figures = {name: Figure(rate, "steps/s", f"The batch, for a CPU: {name}") for name, rate in rates.items()}
    if find_spec("envpool"):
        theirs = _procgen_rate()
        figures["Procgen"] = Figure(theirs, "steps/s", "Procgen, for a CPU: 256 envs")
        for name, rate in rates.items():
            figures[f"{name}, multiple"] = Figure(rate / theirs, "x", f"The batch against Procgen: {name}")
    return figures


def _our_rate(rules: int, count: int, version: str, view: Any) -> float:
    game: dict[str, Any] = {"rules": rules, "game_seeds": GAME_SEEDS, "levels": [1, 2], "terminate_on_game_over": True}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Gymnasium's, about v0.
        envs = gym.make_vec(f"vista/gen-rules-{version}", count, renderer=view, reward="progress", **game)
    for seed in range(0, 1024, count):  # Each level is read, and each skin is made, once for a whole training.
        info = envs.reset(seed=seed)[1]
    rng, kinds = np.random.default_rng(0), np.flatnonzero(info["available_actions"][0])[1:]
    return _rate(envs, count, lambda: np.column_stack([rng.choice(kinds, count), rng.integers(SIDE, size=(count, 2))]))


@cache
def _procgen_rate(count: int = 256) -> float:
    """The geometric mean over its games, in easy mode."""
    envpool, rng, rates = importlib.import_module("envpool"), np.random.default_rng(0), []
    for game in (name for name in envpool.list_all_envs() if name.endswith("Easy-v0")):
        envs = envpool.make_gymnasium(game, num_envs=count, num_threads=1)
        envs.reset()
        rates.append(_rate(envs, count, lambda: rng.integers(15, size=count)))
    return geometric_mean(rates)


def _rate(envs: Any, count: int, draw_actions: Callable[[], Any]) -> float:
    """The time of all this process's threads counts."""
    script, steps = [draw_actions() for _ in range(STEPS)], 0
    start = time.process_time()
    while steps < STEPS and time.process_time() < start + MOST_SECONDS:
        envs.step(script[steps])
        steps += 1
    spent = time.process_time() - start
    envs.close()
    return steps * count / spent
