"""The memory and the start of a batch over 10,000 cached games. Run it twice: the first time, it generates them."""

import resource
import time

start = time.perf_counter()

import gymnasium as gym  # noqa: E402
import numpy as np  # noqa: E402

import vista_gym  # noqa: E402, F401

ENVS = 256

game = {"rules": 7, "game_seeds": range(10_000), "levels": [1, 2], "reward": "progress", "max_episode_steps": 64}
envs = gym.make_vec("vista/gen-rules-v1", ENVS, renderer={"name": "skin", "scale": 1}, **game)
envs.reset(seed=0)
print(f"Start, with the imports: {time.perf_counter() - start:.1f} s")

rng = np.random.default_rng(0)
for level in (1, 2):
    for seed in range(0, 10_000, ENVS):
        envs.reset(seed=seed, options={"level": level})
        for _ in range(16):
            envs.step(rng.integers((6, 0, 0), (7, 64, 64), (ENVS, 3)))
print(f"Peak memory, after playing every level: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
