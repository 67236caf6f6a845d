"""The examples, as a user runs them. `.ci/rl` builds the environment that these tests need."""

import csv
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import minari
from stable_baselines3 import PPO

import vista_gym

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


def run_example(name, *arguments):
    subprocess.run([sys.executable, EXAMPLES / name, *map(str, arguments)], check=True)


def test_ppo_learns_from_pixels_and_is_tested_on_layouts_and_skins_that_it_never_saw(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    run_example("train_ppo.py", "--out", tmp_path, "--steps", 100_000, "--skins", 1, "--seeds", 1, "--layouts", 20)
    (section,) = vista_gym.report(tmp_path / "test").sections
    trained, on_new_skins, random, _ = section.summaries
    assert section.compare(random, trained).difference.interval[0] > 0
    assert section.compare(trained, on_new_skins).difference.value < 0
    with (tmp_path / "test" / "results.csv").open(encoding="utf-8-sig") as file:
        assert min(int(row["game_seed"]) for row in csv.DictReader(file)) >= 3000


def test_stable_baselines3_trains_on_flat_actions():
    env = gym.make("vista/gen-slide-v0", renderer="image1x", reward="progress", max_episode_steps=16)
    model = PPO("CnnPolicy", vista_gym.FlatActions(env), n_steps=64, n_epochs=1, seed=0).learn(64)
    assert [episode["l"] for episode in model.ep_info_buffer] == [16] * 4


def test_the_minari_example_exports_its_three_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    run_example("export_minari.py", "--out", tmp_path / "runs")
    dataset = minari.load_dataset("vista/slide-explorer-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (3, 300)
    for seed, episode in enumerate(dataset):
        assert episode.rewards.sum() == vista_gym.Run.open(tmp_path / "runs" / str(seed)).result.levels_completed > 0
