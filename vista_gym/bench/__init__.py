"""Our speed beside arc-agi's, on the same actions in the same run. docs/performance.md has the method."""

import os
import platform
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from vista_gym.arc.catalog import FIXED_RULE_GAMES, PUBLIC_GAMES
from vista_gym.arc.files import games_on_disk
from vista_gym.bench.branches import time_branches
from vista_gym.bench.harness import time_harness
from vista_gym.bench.measuring import Unavailable, usable_cores
from vista_gym.bench.memory import measure_pong
from vista_gym.bench.plays import random_play, read_trace
from vista_gym.bench.results import Benchmark
from vista_gym.bench.steps import time_steps
from vista_gym.bench.vectors import time_vectors
from vista_gym.names import unknown
from vista_gym.suites.registration import arc_arguments, resolve_arc_games
from vista_renderers import make_renderer

PARTS = ("vectors", "branches", "steps", "harness", "memory")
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
    found = resolve_arc_games(list(games or _default_games()), {})
    names = list(dict.fromkeys(arc_arguments(game)["game"] for game in found))
    plays = {
        name: read_trace(Path(traces), name)[:steps] if traces else random_play(name, steps or RANDOM_STEPS)
        for name in (names if {"steps", "branches"} & set(only) else ())
    }

    def each_game(part: str, measure: Callable[[str], Any]) -> tuple[Any, ...]:
        results = []
        for name in names:
            progress(f"Timing {part}: {name}")
            results.append(measure(name))
        return tuple(results)

    def once(part: str, measure: Callable[[], Any]) -> Any:
        progress(f"Measuring the {part}")
        return measure()

    parts: dict[str, Callable[[], Any]] = {
        "vectors": lambda: each_game("vectors", lambda game: time_vectors(game, envs, workers, repeats)),
        "branches": lambda: each_game("branches", lambda game: time_branches(game, plays[game], repeats)),
        "steps": lambda: each_game("steps", lambda game: time_steps(game, plays[game], renderers, repeats)),
        "harness": lambda: once("harness", lambda: time_harness(turns)),
        "memory": lambda: once("memory", measure_pong),
    }
    measured, skipped = {}, {}
    for part in (part for part in PARTS if part in only):
        try:
            measured[part] = parts[part]()
        except Unavailable as reason:
            skipped[part] = str(reason)

    actions = f", {sum(map(len, plays.values())):,} {'recorded' if traces else 'random'} actions, best of {repeats}"
    method = (
        f"{len(names)} game{'s' * (len(names) > 1)}{actions if plays else ''}. {platform.system()} "
        f"{platform.machine()}, {usable_cores()} cores, Python {platform.python_version()}, numpy {np.__version__}, "
        f"arc-agi {version('arc-agi')}."
    )
    return Benchmark(
        method=method,
        games=measured.get("steps", ()),
        renderers=tuple(renderers),
        vectors=measured.get("vectors", ()),
        branches=measured.get("branches", ()),
        harness=measured.get("harness"),
        pong=measured.get("memory"),
        skipped=skipped,
    )


def _default_games() -> Sequence[str]:
    return [game for game in games_on_disk() if game in PUBLIC_GAMES] or FIXED_RULE_GAMES
