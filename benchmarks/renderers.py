"""Times every view on a frame of a built-in game: `python benchmarks/renderers.py`. Exits 1 if a target is missed.

Each figure is the best of repeated calls, in CPU time. `render` alternates between the frames before and after a move,
since `3d` redraws only what changed. `3d-lit` draws in another process, on several threads, so its figure is the lesser
of that process's CPU time and the wall clock: a busy machine cannot flatter the comparison.
"""

import os
import platform
import sys
import time
import timeit
from functools import partial
from itertools import cycle

import gymnasium as gym
import numpy as np

from vista_gym.games import solve
from vista_renderers import Degrade, make_renderer, to_png
from vista_renderers.three_d import gl

VIEWS = {name: name for name in ("grid", "text", "image", "image16x", "3d", "3d-lit", "skin", "clutter")}
VIEWS |= {"degrade noise": Degrade(noise=40), "degrade blur": Degrade(blur=2), "degrade jpeg": Degrade(jpeg=10)}
DAMAGE = {
    "noise": (40, 80, 120, 160, 255, 400, 1000),
    "blur": (1, 2, 3, 4, 6, 8, 16),
    "contrast": (0.9, 0.8, 0.6, 0.4, 0.2, 0.1, 0),
    "jpeg": (50, 20, 10, 5, 3, 2, 1),
}


def milliseconds(call, rounds=200, timer=time.process_time):
    call()
    return min(timeit.repeat(call, number=1, repeat=rounds, timer=timer)) * 1000


def lit_milliseconds(call, rounds=20):
    def session(frames):
        before = os.times()
        wall = milliseconds(call, frames, time.perf_counter)
        gl._worker.stop()  # a child's CPU time is known once it has ended
        return wall, 1000 * (sum(os.times()[:4]) - sum(before[:4]))

    session(1)  # fills the driver's shader cache
    (_, start_up), (wall, total) = session(1), session(1 + rounds)
    return min(wall, (total - start_up) / rounds)


def alternating(renderer, *grids):
    grids = cycle(grids)
    return lambda: renderer.render(next(grids))


def main():
    env = gym.make("vista_gym:vista/gen-slide-v0", renderer="grid")
    grid, _ = env.reset(seed=0)
    moved, *_ = env.step(solve("slide", 0)[0][0])
    print(f"{platform.platform()}, Python {platform.python_version()}\n")
    print(f"{'view':16} {'render ms':>10} {'PNG ms':>8} {'PNG KB':>8} {'read ms':>8}")
    times = {}
    for name, view in VIEWS.items():
        renderer, graded = make_renderer(view), name.startswith(("skin", "clutter", "degrade"))
        more = [15 - grid] * (name == "degrade blur")  # The last two blurred pictures are cached.
        render, seen = alternating(renderer, grid, moved, *more), renderer.render(grid)
        times[name] = lit_milliseconds(render) if name == "3d-lit" else milliseconds(render, 20 if graded else 200)
        row = f"{name:16} {times[name]:10.3f}"
        if name not in ("grid", "text"):
            row += f" {milliseconds(partial(to_png, seen), 20):8.1f} {len(to_png(seen)) / 1000:8.0f}"
        if graded:
            row += f" {milliseconds(partial(renderer.read, seen), 20):8.1f}"
        print(row)
    whole = milliseconds(alternating(make_renderer("3d"), grid, 15 - grid))
    print(f"The move changes {(grid != moved).sum()} cells. When all of them change, 3d takes {whole:.1f} ms.")

    board = np.random.default_rng(0).integers(16, size=(64, 64))
    print("\nPer cent of a random board's cells that `read` gets right, under `degrade` around `image`:")
    for setting, values in DAMAGE.items():
        views = {value: Degrade(**{setting: value}) for value in values}
        scores = {value: 100 * (view.read(view.render(board)) == board).mean() for value, view in views.items()}
        print(f"{setting:9}", ", ".join(f"{value}: {score:.0f}" for value, score in scores.items()))

    copies = times["image"] / milliseconds(make_renderer("image").render(grid).copy)
    speedup = times["3d-lit"] / times["3d"]
    targets = {
        f"image takes {copies:.1f}x the time of copying it (3x at most)": copies <= 3,
        f"3d is {speedup:.0f}x as fast as 3d-lit (50x at least)": speedup >= 50,
    }
    print()
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
