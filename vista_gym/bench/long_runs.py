"""What the harness and the memory cost over a long run. Each is measured in a process of its own."""

import mmap
import pickle
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median
from typing import Any

import gymnasium as gym

from vista_agents.base import BaseAgent
from vista_agents.harness import Harness
from vista_agents.protocols import Context
from vista_gym.bench.measuring import Unavailable, seconds
from vista_gym.bench.results import Figure, Figures
from vista_gym.memory.reader import Memory
from vista_gym.runs.runner import run
from vista_gym.wrappers.visual_memory import VisualMemory
from vista_renderers.png import to_png

READINGS, PONG_STEPS = 200, 5000
STATM = Path("/proc/self/statm")


def time_harness(turns: int) -> Figures:
    """A run with no model, and with the game's own time taken off. Sizes are left out on a system with no /proc."""
    script = "import gymnasium, time; t = time.perf_counter(); import vista_gym; print(time.perf_counter() - t)"
    importing = min(float(subprocess.check_output([sys.executable, "-P", "-c", script])) for _ in range(3))
    figures = _in_new_process(_play_and_look_back, turns)
    return figures | {"import": Figure(importing, "seconds", "`import vista_gym`, after Gymnasium")}


def measure_pong() -> Figures:
    """By how much a process grows while the visual memory holds an env whose frames are pictures."""
    if find_spec("ale_py") is None:
        raise Unavailable("Pong needs ale-py: pip install ale-py")
    if not STATM.exists():
        raise Unavailable("memory use is read from /proc, which this system lacks")
    return _in_new_process(_play_pong, PONG_STEPS)


def _in_new_process(measure: Callable[[int], Figures], steps: int) -> Figures:
    """Measure in a process whose memory no earlier measurement has used."""
    call = f"from {__name__} import {measure.__name__} as f; import pickle; print(pickle.dumps(f({steps})).hex())"
    done = subprocess.run([sys.executable, "-P", "-c", call], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"The measurement {measure.__name__} in {__name__} failed:\n{done.stderr}")
    return dict(pickle.loads(bytes.fromhex(done.stdout.splitlines()[-1])))


def _resident_megabytes() -> float:
    """This process's memory in RAM, or 0 on a system with no /proc."""
    return int(STATM.read_text().split()[1]) * mmap.PAGESIZE / 1e6 if STATM.exists() else 0


class _Stopwatch(gym.Wrapper[Any, Any, Any, Any]):
    total = 0.0

    def step(self, action: Any) -> Any:
        start = time.perf_counter()
        result = self.env.step(action)
        _Stopwatch.total += time.perf_counter() - start
        return result


class _StandIn(BaseAgent):
    """Does to the harness what a model's turn does: reports its usage and its words, and calls `play`."""

    def __init__(self, turns: int) -> None:
        self._early_turn = max(turns // 10, 1)
        self.times: list[float] = []
        self.early_size = 0.0

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        harness, draw = Harness(env, transcript=context.transcript), random.Random(0)
        while not harness.done:
            # Starting again often means that the game is never won.
            restart = context.info["state"] == "GAME_OVER" or harness.turn % 3 == 0
            call = {"action": "RESET" if restart else f"ACTION{draw.randint(1, 4)}"}
            start, game = time.perf_counter(), _Stopwatch.total
            context.record_usage(input_tokens=1000, output_tokens=100, cost=0.01)
            context.transcript.write("model", harness.turn, text="I expect a move.", reasoning="Because. " * 100)
            if harness.call("play", call).is_error:
                raise RuntimeError(f"The harness refused {call} on turn {harness.turn}.")
            self.times.append(time.perf_counter() - start - (_Stopwatch.total - game))
            if harness.turn == self._early_turn:
                self.early_size = _resident_megabytes()


def _play_and_look_back(turns: int) -> Figures:
    agent, draw = _StandIn(turns), random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        result = run("gen-slide", agent, folder, wrappers=[_Stopwatch], max_actions=turns)
        if result.actions != turns:
            raise RuntimeError(f"The run ended after {result.actions} of {turns} turns: {result.end_reason}.")
        final_size = _resident_megabytes()
        with Memory.open(folder) as memory:
            chosen = [draw.randrange(len(memory)) for _ in range(min(turns, READINGS))]
            inspect = median(seconds(memory.inspect, turn, region=(64, 64, 128, 128)) for turn in chosen)
            png = median(seconds(to_png, memory.inspect(turn)) for turn in chosen)
    figures = {
        "turn": Figure(mean(agent.times), "seconds", f"The harness's time a turn, over {turns:,} turns"),
        "png": Figure(png, "seconds", "Encoding one such turn's picture as a PNG"),
        "inspect": Figure(inspect, "seconds", "`inspect` of a random turn"),
    }
    if final_size:
        figures["early size"] = Figure(agent.early_size, "MB", "That run's process, after a tenth of it")
        figures["final size"] = Figure(final_size, "MB", "That run's process, at its end")
    return figures


class _Endless(gym.Wrapper[Any, Any, Any, Any]):
    """Goes on to a new game within the episode, since the memory in RAM keeps the current episode only."""

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation, info = self.env.reset()
        return observation, reward, False, False, info


def _play_pong(steps: int) -> Figures:
    with VisualMemory(_Endless(gym.make("ale_py:ALE/Pong-v5"))) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        before = _resident_megabytes()
        for _ in range(steps):
            env.step(env.action_space.sample())
        growth = _resident_megabytes() - before
    return {"pong": Figure(growth, "MB", f"The memory in RAM, for {steps:,} steps of Pong")}
