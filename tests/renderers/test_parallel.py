"""Vector envs, threads, forks and long runs."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from vista_renderers import Recolor, Relief3D, Scene3D, TextGrid, make_renderer, renderer_names
from vista_renderers.three_d import gl as gl_client

SMALL_LIT = Scene3D(size=64)
needs_gl = pytest.mark.usefixtures("gl")
slow = pytest.mark.slow


def board(seed):
    return np.random.default_rng(seed).integers(16, size=(8, 8), dtype=np.uint8).repeat(8, 0).repeat(8, 1)


class Slides(gym.Env):
    """Shows `board(seed)`, then `board(action)`."""

    def __init__(self, renderer):
        self.renderer, self.observation_space, self.action_space = renderer, renderer.space, gym.spaces.Discrete(9)

    def reset(self, *, seed=None, options=None):
        return self.renderer.render(board(seed)), {}

    def step(self, action):
        return self.renderer.render(board(action)), 0.0, False, False, {}


def each_of(batch):
    if not isinstance(batch, dict):
        return list(batch)
    return [dict(zip(batch, parts, strict=True)) for parts in zip(*batch.values(), strict=True)]


def assert_true_values(renderer, vectorise):
    expected = [renderer.render(board(seed)) for seed in range(4)]  # the parent draws before it forks
    envs = vectorise([partial(Slides, renderer)] * 2)
    try:
        first, second = envs.reset(seed=0)[0], envs.step(np.array([2, 3]))[0]
        assert first in envs.observation_space
    finally:
        envs.close()
    seen = [*each_of(first), *each_of(second)]
    assert all(data_equivalence(*pair, exact=True) for pair in zip(seen, expected, strict=True))
    assert data_equivalence(renderer.render(board(0)), expected[0], exact=True)


@pytest.mark.parametrize("vectorise", [gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv])
@pytest.mark.parametrize(
    "renderer", [*(name for name in renderer_names() if name != "3d-lit"), Recolor(TextGrid("hex"))], ids=str
)
def test_vector_envs_give_true_values(renderer, vectorise):
    assert_true_values(make_renderer(renderer), vectorise)


def test_text_is_live_in_an_async_env_that_does_not_copy():
    envs = gym.vector.AsyncVectorEnv([partial(Slides, TextGrid())] * 2, copy=False)
    try:
        assert list(envs.reset(seed=5)[0]) == [TextGrid().render(board(seed)) for seed in (5, 6)]
    finally:
        envs.close()


@slow
@pytest.mark.parametrize("renderer", ["text", "3d"])
def test_spawned_workers_give_true_values(renderer):
    assert_true_values(make_renderer(renderer), partial(gym.vector.AsyncVectorEnv, context="spawn"))


@needs_gl
@pytest.mark.parametrize("context", ["fork", pytest.param("spawn", marks=slow)])
def test_the_lit_view_works_in_workers_after_the_parent_has_drawn(context):
    assert_true_values(SMALL_LIT, partial(gym.vector.AsyncVectorEnv, context=context))


@needs_gl
def test_several_renderers_draw_from_several_threads():
    renderers = (SMALL_LIT, Scene3D(size=96, yaw=-40), Relief3D(), Relief3D(1024))
    jobs = [partial(renderer.render, board(seed)) for seed in range(2) for renderer in renderers]
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(job) for job in jobs]
    assert all(np.array_equal(future.result(), job()) for future, job in zip(futures, jobs, strict=True))


@needs_gl
@slow
def test_drawing_goes_on_after_an_interrupt_or_a_dead_worker(monkeypatch):
    expected = SMALL_LIT.render(board(0))

    def interrupt(file):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gl_client.pickle, "load", interrupt)
        SMALL_LIT.render(board(1))
    assert np.array_equal(SMALL_LIT.render(board(0)), expected)
    gl_client._worker.process.kill()
    gl_client._worker.process.wait()
    assert np.array_equal(SMALL_LIT.render(board(0)), expected)


def megabytes():
    """Resident memory of this process and of the one that draws."""
    worker = gl_client._worker.process
    pids = ["self", *([worker.pid] if worker else [])]
    return sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids) * 4096 / 1e6


@needs_gl
@slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("renderer", [Relief3D(), SMALL_LIT], ids=["3d", "3d-lit"])
def test_memory_is_flat_over_1000_frames(renderer):
    readings = []
    for frame in range(1000):
        renderer.render(board(frame))
        if frame % 10 == 0:
            renderer.pick(board(frame), 32, 32)
            readings.append(megabytes())
    assert np.median(readings[-20:]) - np.median(readings[10:30]) < 20
