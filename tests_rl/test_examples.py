"""The examples, as a user runs them. `.ci/rl` builds the environment that these tests need."""

import csv
import subprocess
import sys
from pathlib import Path

import minari
import numpy as np

import vista_gym

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


def run_example(name, *arguments):
    subprocess.run([sys.executable, EXAMPLES / name, *map(str, arguments)], check=True)


def test_ppo_learns_and_is_reported_beside_random(tmp_path):
    run_example("train_ppo.py", "--out", tmp_path, "--steps", 8_000, "--repeats", 5)
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    ppo, random = ([float(row["score"]) for row in rows if row["agent"] == name] for name in ("policy", "random"))
    assert len(ppo) == len(random) == 5
    assert np.mean(ppo) > 2 * np.mean(random)
    assert "random" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_minari_example_exports_its_three_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    run_example("export_minari.py", "--out", tmp_path / "runs")
    dataset = minari.load_dataset("vista/slide-explorer-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (3, 300)
    for seed, episode in enumerate(dataset):
        assert episode.rewards.sum() == vista_gym.Run.open(tmp_path / "runs" / str(seed)).result.levels_completed > 0
