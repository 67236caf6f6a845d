"""Our speed beside arc-agi's and Procgen's, in the same run. docs/performance.md has the method."""

import os
import platform
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from vista_gym.arc.catalog import FIXED_RULE_GAMES, PUBLIC_GAMES
from vista_gym.arc.files import games_on_disk
from vista_gym.bench import batch
from vista_gym.bench.branches import time_branches
from vista_gym.bench.long_runs import measure_pong, time_harness
from vista_gym.bench.measuring import Unavailable, random_play, read_trace, usable_cores
from vista_gym.bench.results import Benchmark, Figures
from vista_gym.bench.steps import time_steps
from vista_gym.bench.vectors import time_vectors
from vista_gym.names import unknown
from vista_gym.suites.registration import arc_arguments, resolve_arc_games
from vista_renderers import make_renderer

PARTS = ("batch", "vectors", "branches", "steps", "harness", "memory")
RENDERERS = ("grid", "image", "3d")
RANDOM_STEPS = 300


def bench(
    games: Sequence[str] = (),
    *,
    only: Sequence[str] = PARTS,
    renderers: Sequence[str] = RENDERERS,
    traces: str | os.PathLike[str] | None = None,
    steps: int | None = None,
    repeats: int = 3,
    envs: int = 64,
    workers: int = 2,
    turns: int = 2000,
    progress: Callable[[str], object] = lambda message: None,
) -> Benchmark:
    """Time `games`: by default the public ones on disk, or the built-in ones if there are none.

    A part that lacks something, such as a second core or ale-py, is left out, and `skipped` says why.

    Args:
        only: Which of `PARTS` to measure.
        traces: A folder with a `<game>.json` for each game, whose `actions` are played. Without it, actions are random.
        steps: The most actions to play in each game: by default a whole trace, or 300 random ones.
        repeats: How many readings to take of each time. Vector envs play that many times as long.
        envs: The number of envs in a vector env.
        workers: The number of its workers, and of the cores that it and arc-agi may use.
        turns: The length of the harness's run.
    """
    for name, count in {"steps": steps, "repeats": repeats, "envs": envs, "turns": turns}.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be 1 or more, not {count}.")
    if not 2 <= workers <= envs:
        raise ValueError(f"workers is compared with one worker, so it must be from 2 to envs={envs}, not {workers}.")
    if not renderers or not only:
        raise ValueError(f"Name at least one renderer and one part, not {renderers} and {only}.")
    for part in set(only) - set(PARTS):
        raise unknown("part", part, PARTS)
    for renderer in renderers:
        make_renderer(renderer)
    games = games or [game for game in games_on_disk() if game in PUBLIC_GAMES] or FIXED_RULE_GAMES
    names = list(dict.fromkeys(arc_arguments(game)["game"] for game in resolve_arc_games(list(games), {})))
    plays = {
        name: read_trace(Path(traces), name)[:steps] if traces else random_play(name, steps or RANDOM_STEPS)
        for name in (names if {"steps", "branches"} & set(only) else ())
    }

    parts: dict[str, Callable[[str], Figures]] = {
        "batch": lambda name: batch.time_batch(batch.RULES[name]),
        "vectors": lambda game: time_vectors(game, envs, workers, repeats),
        "branches": lambda game: time_branches(game, plays[game], repeats),
        "steps": lambda game: time_steps(game, plays[game], renderers, repeats),
        "harness": lambda _: time_harness(turns),
        "memory": lambda _: measure_pong(),
    }
    measured: dict[str, dict[str, Figures]] = {}
    skipped = {}
    for part in (part for part in PARTS if part in only):
        try:
            for name in {"batch": [*batch.RULES], "harness": [""], "memory": [""]}.get(part, names):
                progress(f"Timing {part}: {name}" if name else f"Measuring the {part}")
                figures = parts[part](name)
                measured.setdefault(part, {})[name] = figures
        except Unavailable as reason:
            skipped[part] = str(reason)

    actions = f", {sum(map(len, plays.values())):,} {'recorded' if traces else 'random'} actions, best of {repeats}"
    method = (
        f"{len(names)} game{'s' * (len(names) > 1)}{actions if plays else ''}. {platform.system()} "
        f"{platform.machine()}, {usable_cores()} cores, Python {platform.python_version()}, numpy {np.__version__}, "
        f"arc-agi {version('arc-agi')}."
    )
    return Benchmark(method, measured, skipped)
