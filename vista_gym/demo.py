"""The demo: a small sweep that needs no key, network or download."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import vista_gym
from vista_gym.sweeps import RunState, Sweep, sweep

SWEEP = {
    "games": ["gen-slide", "gen-flip"],
    "renderers": ["text", "image", "3d"],
    "agents": ["explorer"],
    "max_actions": 100,
}


@dataclass(frozen=True)
class Demo:
    sweep: Sweep
    best: RunState | None
    """The best run in 3D, which `animation` shows; `None` if none of them ended."""
    animation: Path


def demo(out: str | os.PathLike[str] = "runs/demo", on_progress: Callable[[Sweep], None] | None = None) -> Demo:
    """Let the explorer play two built-in games as text, in 2D and in 3D. Leave the report and an animation in `out`."""
    done = sweep(SWEEP, out, jobs=2, on_progress=on_progress)
    in_3d = [run for run in done.having("done") if run.job.renderer["name"] == "3d"]
    best = max(in_3d, key=lambda run: (run.result and run.result.score) or 0, default=None)
    animation = done.out / "demo.gif"
    if best is not None:
        vista_gym.export(best.folder, animation)
    return Demo(done, best, animation)
