"""Train PPO from pixels on one skin and on many, and test both on layouts and skins that neither has seen.

python docs/examples/train_ppo.py --out runs/ppo
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import vista_gym
from vista_agents import PolicyAgent

GAME = {"rules": 13, "levels": [1, 1], "terminate_on_game_over": True}
TRAIN_SEEDS, OTHER_SEEDS = range(3000), range(3000, 3500)
ENVS, ROLLOUT, EPOCHS, MINIBATCH, EPISODE_STEPS = 256, 8, 2, 256, 16
LEARNING_RATE, CLIP, ENTROPY = 1.5e-3, 0.2, 0.1
GAMMA, LAMBDA = 0.3, 0.5  # The progress reward judges each action at once, so a short horizon learns fastest.


def skins(first, last):
    return {"name": "skin", "scale": 1, "seed": {"draw": [first, last]}}


class Network(nn.Module):
    """From pictures to the logits of the four arrow keys, and a value."""

    def __init__(self):
        super().__init__()
        self.filters = nn.Parameter(torch.randn(64, 32) / 14)
        self.layers = nn.Sequential(
            *(nn.GroupNorm(1, 32), nn.ReLU(), nn.Conv2d(32, 48, 3), nn.ReLU(), nn.Conv2d(48, 64, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(1024, 256), nn.LayerNorm(256), nn.ReLU(), nn.Linear(256, 5)),
        ).to(memory_format=torch.channels_last)
        self.layers[-1].weight.data *= 0.01

    def forward(self, pictures):
        # The first layer is an 8 by 8 convolution that red, green and blue share, and that ignores a contrast's sign.
        patches = pictures.view(len(pictures), 8, 8, 8, 8, 3).permute(0, 5, 1, 3, 2, 4).flatten(4) / 64
        contrasts = (patches @ (self.filters - self.filters.mean(0))).abs().sum(1)
        out = self.layers(contrasts.permute(0, 3, 1, 2))
        return torch.distributions.Categorical(logits=out[:, :4], validate_args=False), out[:, 4]


class Checkpoint(PolicyAgent):
    """A trained network as an agent: `--agent train_ppo:Checkpoint`, with the argument `path`."""

    free = True

    def __init__(self, path):
        network = Network()
        network.load_state_dict(torch.load(path))

        @torch.no_grad()
        def act(picture, info):
            chances = network(torch.tensor(picture)[None])[0].probs[0].numpy()
            return 1 + np.random.choice(4, p=chances / chances.sum()), 0, 0  # A run seeds `np.random`.

        super().__init__(act, "ppo", {"checkpoint": path})


def train(path, skin_count, seed, steps):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    options = {"reward": "progress", "max_episode_steps": EPISODE_STEPS, "autoreset_mode": "SameStep", **GAME}
    envs = gym.make_vec(
        "vista/gen-rules-v1", ENVS, game_seeds=TRAIN_SEEDS, renderer=skins(0, skin_count - 1), **options
    )
    network, pictures = Network(), torch.from_numpy(envs.reset(seed=seed * ENVS)[0])
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    updates = steps // (ENVS * ROLLOUT)
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        batch, pictures = collect(envs, network, pictures)
        for _ in range(EPOCHS):
            for rows in torch.randperm(ENVS * ROLLOUT).split(MINIBATCH):
                optimizer.zero_grad()
                loss(network, *(column[rows] for column in batch)).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimizer.step()
    torch.save(network.state_dict(), path)
    print(f"Trained {path}", flush=True)


@torch.no_grad()
def collect(envs, network, pictures):
    """A rollout with its advantages and returns, and the pictures that follow it."""
    rollout, actions = [], np.zeros((ENVS, 3), int)
    for _ in range(ROLLOUT):
        policy, value = network(pictures)
        actions[:, 0] = 1 + (key := policy.sample()).numpy()
        following, reward, terminated, truncated, _ = envs.step(actions)
        outcome = torch.tensor(reward).float(), torch.tensor(~(terminated | truncated))
        rollout.append((pictures, key, policy.log_prob(key), value, *outcome))
        pictures = torch.from_numpy(following)
    seen, keys, log_chances, values, rewards, goes_on = map(torch.stack, zip(*rollout, strict=True))
    returns, ahead = torch.empty_like(values), network(pictures)[1]
    for step in reversed(range(ROLLOUT)):
        returns[step] = rewards[step] + GAMMA * goes_on[step] * ahead
        ahead = torch.lerp(values[step], returns[step], LAMBDA)
    advantages = (returns - values - (returns - values).mean()) / (returns - values).std()
    return [column.flatten(0, 1) for column in (seen, keys, log_chances, advantages, returns)], pictures


def loss(network, pictures, keys, log_chances, advantages, returns):
    policy, values = network(pictures)
    ratios = (policy.log_prob(keys) - log_chances).exp()
    gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
    return ((values - returns).square() - gains - ENTROPY * policy.entropy()).mean()


def held_out_seeds(count):
    """Seeds with new layouts. A small board has so few that two seeds may draw the same."""

    def layouts(seeds):
        envs = gym.make_vec("vista/gen-rules-v1", len(seeds), game_seeds=seeds, renderer="grid", **GAME)
        grids, info = envs.reset(seed=0)
        return {grid.tobytes(): int(seed) for grid, seed in zip(grids, info["seed"], strict=True)}

    seen = layouts(TRAIN_SEEDS)
    return [seed for layout, seed in layouts(OTHER_SEEDS).items() if layout not in seen][:count]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/ppo"))
    parser.add_argument("--steps", type=int, default=400_000, help="for each policy")
    parser.add_argument("--skins", type=int, nargs="+", default=[1, 200], help="how many to train on")
    parser.add_argument("--seeds", type=int, default=3, help="policies for each number of skins")
    parser.add_argument("--layouts", type=int, default=100, help="to test on")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    seeds = held_out_seeds(args.layouts)
    policies = {
        args.out.resolve() / f"skins{count}-seed{seed}.pt": (count, seed, args.steps)
        for seed in range(args.seeds)
        for count in args.skins
    }
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for training in [pool.submit(train, path, *rest) for path, rest in policies.items() if not path.exists()]:
            training.result()

    torch.set_num_threads(1)
    study = {
        "games": [{"name": "gen-rules", "seeds": seeds, **GAME}],
        "renderers": [{"name": "skin", "scale": 1, "seed": 0}, skins(10_000, 19_999)],
        "agents": [*({"name": "train_ppo:Checkpoint", "path": str(path)} for path in policies), "random"],
        "level_action_factor": 5,
    }
    vista_gym.sweep(study, args.out / "test")
    print(f"Report: {args.out / 'test' / 'report.html'}")


if __name__ == "__main__":
    main()
