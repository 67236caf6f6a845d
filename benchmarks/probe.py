"""What the probe costs and how it grades: `python benchmarks/probe.py [QUESTIONS]`.

The VISTA agent asks a scripted model, behind an HTTP server in another process, so that the CPU time is all this one's.
The share of the requests, which is mostly the provider's SDK, is given apart from that of the questions, the pictures
and the memory. Then `reader` answers under rising noise and blur, and the best constant answers are found.
"""

import multiprocessing
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

import vista_gym
from vista_agents.models.conversation import Conversation
from vista_gym.suites.probe.item import DIFFICULTIES, POINT
from vista_gym.suites.probe.questions import Slot
from vista_renderers import make_renderer

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.support.model_server import ModelServer, Say

VIEWS = ["image", "3d", "skin", "clutter", {"name": "degrade", "blur": 2}, {"name": "degrade", "noise": 40}]
DAMAGE = {"noise": [0, 60, 90, 120, 150, 180, 255, 400], "blur": [1, 2, 4, 8, 16, 32]}


def time_requests():
    """Returns a list that gets the CPU time of each request from now on."""
    ask, times = Conversation.ask, []

    def timed_ask(self):
        start = time.process_time()
        response = ask(self)
        times.append(time.process_time() - start)
        return response

    Conversation.ask = timed_ask
    return times


def best_constant_answers(difficulty):
    """The per cent that the best fixed point and the best fixed count score, each chosen with hindsight."""
    hits = np.zeros((64, 64))
    for kind in ("point", "odd", "change", "copy"):
        for number in range(250):
            hits[Slot("generated", kind, difficulty, 0, number).draw().key.cells] += 1
    counts = np.bincount([Slot("generated", "count", difficulty, 0, number).draw().key for number in range(2000)])
    return hits.max() / 10, counts.max() / 20


def jittered_scores(name, pixels=15):
    """The per cent of points at the right tile that hit it under Gaussian jitter, and that hit or nearly miss it."""
    view, random, scores = make_renderer(name), np.random.default_rng(0), []
    for kind, difficulty, number in product(("point", "odd", "change", "copy"), DIFFICULTIES, range(5)):
        item = Slot("generated", kind, difficulty, 0, number).draw()
        for point in view.locate(item.frames[-1], *item.key.middle) + random.normal(0, pixels, (10, 2)):
            cell = view.pick(item.frames[-1], *map(round, point))
            answer = (POINT, *cell) if cell else (0, 0, 0)
            scores.append((item.verdict(answer) == "right", item.is_near_miss(answer)))
    return 100 * np.mean(scores, axis=0).cumsum()


def serve(pipe):
    with ModelServer(lambda request: Say(calls=[("answer", {"x": 300, "y": 300, "count": 9})]), keep=False) as server:
        pipe.send(server.model_args("anthropic"))
        pipe.recv()


def timed(agent, renderer, questions):
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        result = vista_gym.run("probe", agent, folder, renderer=renderer, env_args={"questions": questions})
        assert result.actions == questions, result
        return result, time.process_time() - start


def main(questions=100):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    agent, total = ours.recv(), 0.0
    print(f"Imports and a first question: {timed(agent, 'image', 1)[1]:.1f} s")
    requests = time_requests()
    for view in VIEWS:
        _, seconds = timed(agent, view, questions)
        total += seconds
        print(f"{view}: {seconds:.1f} s")
    print(
        f"{questions} questions under {len(VIEWS)} views: {total:.1f} s of CPU time, {sum(requests):.1f} s in requests"
    )
    ours.send("stop")
    for name, values in DAMAGE.items():
        for value in values:
            result, seconds = timed("reader", {"name": "degrade", name: value}, questions)
            print(f"reader, {name} {value}: {result.score:.0f}% in {seconds:.1f} s")
    for name in ("image", "3d"):
        print("{}, 15 px of jitter: {:.0f}%, or {:.0f}% with near misses".format(name, *jittered_scores(name)))
    for difficulty in DIFFICULTIES:
        point, count = best_constant_answers(difficulty)
        print(f"difficulty {difficulty}: best point {point:.1f}%, best count {count:.1f}%")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
