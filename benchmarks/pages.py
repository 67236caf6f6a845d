"""How long a report over 1,000 runs takes, and how soon a 2,000-turn 3D replay shows its first frame.

Run `python benchmarks/pages.py [FOLDER]`. It needs the `browser` extra and `chromium` on PATH. A FOLDER keeps the runs
and the pages, and saves playing them again.
"""

import itertools
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import vista_gym
from vista_agents import Harness
from vista_gym.outputs import cache
from vista_gym.suites.browser.chromium import FLAGS

WORDS = ["the", "pad", "lights", "after", "blue", "flash", "so", "order", "matters", "next", "press", "left", "again"]


class Talker:
    """Plays gen-echo's animation on every turn, with a model's worth of text, looks and notes around it."""

    def play(self, env: Any, context: Any) -> None:
        harness, dice = Harness(env, transcript=context.transcript), random.Random(0)

        def prose(words: int) -> str:
            return " ".join(dice.choices(WORDS, k=words))

        while not harness.done:
            size = 2000 + harness.turn % 150 * 1200
            context.record_usage(input_tokens=size, cache_read_tokens=size - 1200, output_tokens=900, cost=0.01)
            context.transcript.write("model", harness.turn, text=prose(60), reasoning=prose(600))
            if harness.turn % 10 == 0:
                harness.call("inspect", {"question": prose(8), "views": [{"turn": harness.turn, "frame": 0}]})
                harness.call("write_guide", {"content": "\n".join(prose(12) for _ in range(100))})
            x, y = env.get_wrapper_attr("renderer").locate(harness.memory.frames(-1)[-1], 31, 16)
            if harness.call("play", {"action": "ACTION6", "x": x, "y": y}).is_error:  # The level has run out of moves.
                harness.call("play", {"action": "RESET"})


def make_study(root: Path) -> None:
    """25 games, 8 conditions and 5 seeds: copies of five real runs, under other names."""
    for seed in range(5):
        vista_gym.run("gen-slide", "random", root / f".model{seed}", renderer="image", seed=seed, max_actions=300)
    for game, agent, seed in itertools.product(range(25), range(8), range(5)):
        model = vista_gym.Run.open(root / f".model{(game * agent + seed) % 5}")
        folder = shutil.copytree(model.folder, root / f"game{game}" / f"agent{agent}-{seed}")
        settings = model.settings.model_copy(update={"agent": {"name": f"agent{agent}"}, "seed": seed})
        task = model.task.model_copy(update={"name": f"game{game}"})
        (folder / "run.json").write_text(
            model.manifest.model_copy(update={"settings": settings, "task": task}).model_dump_json()
        )


def timed(label: str, work: Callable[[], Any]) -> Any:
    wall, cpu = time.perf_counter(), time.process_time()
    value = work()
    print(f"{label}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")
    return value


def time_opening(path: Path, ready: str) -> None:
    """The median of five loads, each in a new tab: the time until `ready` matches, and the page's CPU time."""
    walls, cpus = [], []
    with sync_playwright() as playwright:
        flags = [*FLAGS, "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for _ in range(5):
            page = browser.new_page()
            meter = page.context.new_cdp_session(page)
            meter.send("Performance.enable")
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector(ready, state="attached")
            walls.append(time.perf_counter() - start)
            cpus += [m["value"] for m in meter.send("Performance.getMetrics")["metrics"] if m["name"] == "ProcessTime"]
            page.close()
        browser.close()
    wall, cpu, size = statistics.median(walls), statistics.median(cpus), path.stat().st_size / 1e6
    print(f"  opening its {size:.1f} MB: {wall:.2f} s, {cpu:.2f} s of the page's CPU")


def main(root: Path) -> None:
    report, view, study, long = vista_gym.report, vista_gym.view, root / "study", root / "long"
    if not study.exists():
        make_study(study)
    for made_earlier in ("replays", "comparisons"):
        shutil.rmtree(study / made_earlier, ignore_errors=True)
    (study / cache.FILE).unlink(missing_ok=True)
    timed("Report over 1,000 runs, no replays or usage", lambda: report(study, replays="none", usage="none"))
    made = timed("Report over 1,000 runs, by default", lambda: report(study))
    timed("The same again", lambda: report(study))
    print(f"  replays and comparisons built: {len(list(study.glob('*s/*.html')))}")
    timed("Report over 1,000 runs, all usage", lambda: report(study, replays="none", usage="all"))
    timed("The same again", lambda: report(study, replays="none", usage="all"))
    time_opening(made.path, "footer")

    vista_gym.run("gen-echo", Talker(), long, renderer="3d")
    with vista_gym.Run.open(long) as run:
        turns, frames = len(run.turns) - 1, sum(turn.frame_count for turn in run.turns)
    size = (long / "transcript.jsonl").stat().st_size / 1e6
    page = timed(f"3D replay of {turns:,} turns, {frames:,} frames and a {size:.0f} MB transcript", lambda: view(long))
    time_opening(page, "body[data-at]")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
