"""Train a vision-language model on a game with TRL's GRPO: python trl_grpo.py Qwen/Qwen3-VL-2B-Instruct"""

import io
import sys
from functools import partial

import gymnasium as gym
from datasets import Dataset
from PIL import Image
from trl import GRPOConfig, GRPOTrainer

import vista_gym
from vista_agents import Harness, Switches

PLAY_ONLY = Switches(notes=False, inspect=False, read_pixels=False, history=False, context="window")


def content(reply):
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "image": Image.open(io.BytesIO(part)).convert("RGB")}
        for part in reply.parts
    ]


class Game:
    """TRL makes one of these for each rollout of a batch, and offers its other public methods as the tools."""

    def __init__(self, model):
        self.harness = Harness(vista_gym.VisualMemory(gym.make("vista/gen-flip-v0")), PLAY_ONLY, model=model)

    def reset(self, seed, **row):
        return content(self.harness.reset(seed=seed))

    def get_reward(self):
        return self.harness.score / 100

    def play(self, action: str, x: int | None = None, y: int | None = None) -> list:
        """Take one action in the game and see the result.

        Args:
            action: One of the legal actions. ACTION6 clicks, and RESET restarts the level.
            x: For ACTION6 only: how far from the left.
            y: For ACTION6 only: how far from the top.
        """
        return content(self.harness.call("play", {"action": action, "x": x, "y": y}))


def make_trainer(model, config, **options):
    # The model's family decides the scale of x and y, which the harness's own description of `play` gives.
    new_game = partial(Game, model if isinstance(model, str) else model.config.model_type)
    harness = new_game().harness
    system = f"{harness.prompt}\n\nplay: {harness.tools[0].description}"
    prompt = [{"role": "system", "content": system}, {"role": "user", "content": "Begin. "}]
    seeds = Dataset.from_list([{"prompt": prompt, "seed": seed} for seed in range(1000)])
    return GRPOTrainer(model, args=config, train_dataset=seeds, environment_factory=new_game, **options)


if __name__ == "__main__":
    make_trainer(sys.argv[1], GRPOConfig("runs/grpo", max_completion_length=16_000)).train()
