"""What the harness and the memory cost over a long run: `python benchmarks/harness.py [TURNS]`.

A stand-in for a model plays gen-slide at random through `vista_gym.run`, with every turn synced to the disk. The game's
own time is measured and taken off. Linux only, since memory use is read from /proc.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym

import vista_gym
from vista_agents import Harness


class Stopwatch(gym.Wrapper):
    seconds = 0.0

    def step(self, action):
        start = time.perf_counter()
        result = self.env.step(action)
        Stopwatch.seconds += time.perf_counter() - start
        return result


class StandIn:
    """Does to the harness what a model's turn does: reports its usage and its words, and calls `play`."""

    def __init__(self):
        self.times, self.megabytes = [], []

    def play(self, env, context):
        harness, choices = Harness(env, transcript=context.transcript), random.Random(0)
        while not harness.done:
            # Starting again often means that the game is never won.
            restart = context.info["state"] == "GAME_OVER" or harness.turn % 3 == 0
            call = {"action": "RESET" if restart else f"ACTION{choices.randint(1, 4)}"}
            start, game = time.perf_counter(), Stopwatch.seconds
            context.record_usage(input_tokens=1000, output_tokens=100, cost=0.01)
            context.transcript.write("model", harness.turn, text="I expect a move.", reasoning="Because. " * 100)
            assert not harness.call("play", call).is_error
            self.times.append(time.perf_counter() - start - (Stopwatch.seconds - game))
            if harness.turn % 100 == 0:
                self.megabytes.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6)


def inspect_milliseconds(folder):
    with vista_gym.Memory.open(folder) as memory:
        times, choices = [], random.Random(0)
        for _ in range(1000):
            turn, start = choices.randrange(len(memory)), time.perf_counter()
            memory.inspect(turn, region=(64, 64, 128, 128))
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def import_seconds():
    script = "import gymnasium, time; t = time.perf_counter(); import vista_gym; print(time.perf_counter() - t)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


def main(turns):
    with tempfile.TemporaryDirectory() as scratch:
        for count in (200, turns):
            agent, folder = StandIn(), Path(scratch, str(count))
            result = vista_gym.run("gen-slide", agent, folder, wrappers=[Stopwatch], max_actions=count)
            assert result.actions == count
            print(
                f"{count:,} turns: {1000 * statistics.mean(agent.times):.1f} ms a turn, "
                f"inspect {inspect_milliseconds(folder):.2f} ms, "
                f"memory {agent.megabytes[len(agent.megabytes) // 10]:.0f} MB after a tenth, "
                f"{agent.megabytes[-1]:.0f} MB at the end"
            )
    print(f"import vista_gym: {import_seconds():.3f} s on top of Gymnasium")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
