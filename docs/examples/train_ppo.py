"""Train Stable-Baselines3's PPO on a built-in game, and report it beside the random agent.

python docs/examples/train_ppo.py --out runs/ppo                        # one instance of gen-slide, learnt by heart
python docs/examples/train_ppo.py --out runs/rooms --game gen-recall    # many seeds, and tested on others
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from matplotlib.figure import Figure
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import vista_gym
from vista_agents import PolicyAgent

ENVS = 8
BLOCKS = np.arange(100).reshape(10, 10).repeat(6, axis=0).repeat(6, axis=1)


@dataclass(frozen=True)
class Experiment:
    game: str
    features: Callable  # From a grid to the network's input.
    levels: int  # A training episode ends after this many.
    steps: int
    train_seeds: list[int]
    tests: list[dict]  # Each test run's settings.


def count_colours(grid):
    """How much of each colour lies in each of 10 by 10 blocks. The greys, 0 to 5, are scenery and are left out."""
    counts = np.bincount((16 * BLOCKS + grid[2:62, 2:62]).ravel(), minlength=1600).reshape(100, 16)
    return counts[:, 6:].ravel().astype(np.float32) / 9


def look_around(grid):
    """Where a room's walls and socket are, seen from the walker. White is 0, and the walls' colours are 6 and up."""
    middles, edges = grid[17:50:6, 8:59:6], grid[17:50:6, 5:59:6]
    y, x = np.unravel_index(np.argmax(middles == 0), middles.shape)
    view = np.zeros((2, 11, 17), np.float32)
    view[:, 5 - y : 11 - y, 8 - x : 17 - x] = middles < 6, 4 * (edges == 0)
    return np.concatenate([view[0, 3:8, 6:11].ravel(), view[1].sum(axis=0), view[1].sum(axis=1)])


def one_instance(args):
    tests = [{"seed": seed, "env_args": {"game_seed": args.game_seed}} for seed in range(args.repeats or 10)]
    return Experiment("gen-slide", count_colours, 6, args.steps or 50_000, [args.game_seed], tests)


def many_seeds(args):
    """Only even seeds are used, because 2n and 2n + 1 have the same rooms. The locks after the rooms need a memory."""
    seeds = range(0, 2 * (args.train_seeds + (args.repeats or 100)), 2)
    tests = [{"seed": seed} for seed in seeds[args.train_seeds :]]
    return Experiment("gen-recall", look_around, 3, args.steps or 100_000, list(seeds[: args.train_seeds]), tests)


EXPERIMENTS = {"gen-slide": one_instance, "gen-recall": many_seeds}


def make_env(experiment):
    games = [{"name": experiment.game, "game_seed": seed} for seed in experiment.train_seeds]
    env = gym.make("vista/multi-game-v0", games=games, renderer="grid", terminate_on_game_over=True)
    env = vista_gym.FlatActions(vista_gym.LevelLimit(env, experiment.levels), click_grid=1, include_reset=False)
    shape = experiment.features(np.zeros((64, 64), np.uint8)).shape
    return gym.wrappers.TransformObservation(env, experiment.features, gym.spaces.Box(0, np.inf, shape, np.float32))


def train(experiment, out):
    envs = make_vec_env(partial(make_env, experiment), n_envs=ENVS, seed=0)
    model = PPO(
        "MlpPolicy", envs, learning_rate=2e-3, n_steps=64, batch_size=256, n_epochs=5, gamma=0.9, ent_coef=0.02, seed=0
    )
    curve = []

    def note_progress(*_):
        if model.num_timesteps % 1024 == 0 and model.ep_info_buffer:
            curve.append((model.num_timesteps, np.mean([episode["r"] for episode in model.ep_info_buffer])))
        return True

    model.learn(experiment.steps, callback=note_progress)
    model.save(out / "policy.zip")
    envs.close()
    return model, curve


def plot(experiment, curve, out):
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*curve, strict=True))
    axes.set(xlabel="Steps", ylabel="Levels, mean of 100 episodes", ylim=(0, experiment.levels + 0.2))
    axes.set_title(f"PPO on {experiment.game}")
    axes.grid(alpha=0.3)
    figure.savefig(out / "curve.png", dpi=120)


def evaluate(experiment, model, out):
    """Both agents play by the competition's rules, with five times the baseline's actions for each level."""
    table = make_env(experiment).get_wrapper_attr("action_table")
    settings = {"checkpoint": out / "policy.zip"}  # Its hash keeps these runs apart from those of any other policy.
    ppo = PolicyAgent(lambda grid, info: table[model.predict(experiment.features(grid))[0]], "ppo", settings)
    play = partial(vista_gym.run, experiment.game, renderer="grid", level_action_factor=5)
    for name, agent in ("ppo", ppo), ("random", "random"):
        results = []
        for test in experiment.tests:
            torch.manual_seed(test["seed"])
            results.append(play(agent, out / name / str(test["seed"]), **test))
        score, levels = np.mean([(result.score, result.levels_completed) for result in results], axis=0)
        print(f"{name}: score {score:.1f}, levels {levels:.1f} (means of {len(results)} runs)")
    vista_gym.report([out / "ppo", out / "random"], out=out)
    print(f"Report: {out / 'report.html'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/ppo"), help="a new folder")
    parser.add_argument("--game", choices=EXPERIMENTS, default="gen-slide")
    parser.add_argument("--steps", type=int, help="by default 50,000 for gen-slide and 100,000 for gen-recall")
    parser.add_argument("--repeats", type=int, help="test runs for each agent; by default 10 and 100")
    parser.add_argument("--game-seed", type=int, default=0, help="gen-slide: the instance to train and test on")
    parser.add_argument("--train-seeds", type=int, default=1000, help="gen-recall: how many instances to train on")
    args = parser.parse_args()
    if args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty, and its finished runs would be reported for the new policy")

    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # The network is so small that more threads only get in each other's way.
    experiment = EXPERIMENTS[args.game](args)
    model, curve = train(experiment, args.out)
    print(f"Trained for {model.num_timesteps:,} steps; {time.process_time():.0f} s of CPU time so far")
    plot(experiment, curve, args.out)
    evaluate(experiment, model, args.out)


if __name__ == "__main__":
    main()
