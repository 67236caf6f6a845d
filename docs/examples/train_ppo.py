"""Train Stable-Baselines3's PPO on one instance of gen-slide, and report it beside the random agent.

python docs/examples/train_ppo.py --out runs/ppo
"""

import argparse
import time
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


def shrink(grid):
    """How much of each colour lies in each of 10 by 10 blocks. The greys, 0 to 5, are scenery and are left out."""
    counts = np.bincount((16 * BLOCKS + grid[2:62, 2:62]).ravel(), minlength=1600).reshape(100, 16)
    return counts[:, 6:].ravel().astype(np.float32) / 9


def make_env(game_seed):
    env = gym.make("vista/gen-slide-v0", renderer="grid", game_seed=game_seed, terminate_on_game_over=True)
    env = vista_gym.FlatActions(env, include_reset=False)
    return gym.wrappers.TransformObservation(env, shrink, gym.spaces.Box(0, 4, (1000,), np.float32))


def train(game_seed, steps, out):
    envs = make_vec_env(partial(make_env, game_seed), n_envs=ENVS, seed=0)
    model = PPO(
        "MlpPolicy", envs, learning_rate=2e-3, n_steps=64, batch_size=256, n_epochs=5, gamma=0.9, ent_coef=0.02, seed=0
    )
    curve = []

    def note_progress(*_):
        if model.num_timesteps % 1024 == 0 and model.ep_info_buffer:
            curve.append((model.num_timesteps, np.mean([episode["r"] for episode in model.ep_info_buffer])))
        return True

    model.learn(steps, callback=note_progress)
    model.save(out / "policy.zip")
    envs.close()
    return model, curve


def plot(curve, out):
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*curve, strict=True))
    axes.set(xlabel="Steps", ylabel="Levels, mean of 100 episodes", ylim=(0, 6.2), title="PPO on gen-slide")
    axes.grid(alpha=0.3)
    figure.savefig(out / "curve.png", dpi=120)


def evaluate(model, game_seed, repeats, out):
    """Both agents play by the competition's rules, with five times the baseline's actions for each level."""
    table = make_env(game_seed).get_wrapper_attr("action_table")
    ppo = PolicyAgent(lambda grid, info: table[model.predict(shrink(grid))[0]], name="ppo")
    settings = {"renderer": "grid", "env_args": {"game_seed": game_seed}, "level_action_factor": 5}
    for name, agent in ("ppo", ppo), ("random", "random"):
        results = []
        for seed in range(repeats):
            torch.manual_seed(seed)
            results.append(vista_gym.run("gen-slide", agent, out / name / str(seed), seed=seed, **settings))
        score, levels = np.mean([(result.score, result.levels_completed) for result in results], axis=0)
        print(f"{name}: score {score:.1f}, levels {levels:.1f} (means of {repeats} runs)")
    vista_gym.report([out / "ppo", out / "random"], out=out)
    print(f"Report: {out / 'report.html'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/ppo"), help="a new folder")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--game-seed", type=int, default=0, help="the instance to train and test on")
    parser.add_argument("--repeats", type=int, default=10, help="test runs for each agent")
    args = parser.parse_args()
    if args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty, and its finished runs would be reported for the new policy")

    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # The network is so small that more threads only get in each other's way.
    model, curve = train(args.game_seed, args.steps, args.out)
    print(f"Trained for {model.num_timesteps:,} steps; {time.process_time():.0f} s of CPU time so far")
    plot(curve, args.out)
    evaluate(model, args.game_seed, args.repeats, args.out)


if __name__ == "__main__":
    main()
