"""Small envs and agents whose every frame and action a test knows."""

import gymnasium as gym
import numpy as np


class Projector(gym.Env):
    """Shows the given turns of frames, one turn a step, from a buffer that it then overwrites."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Discrete(1000)

    def __init__(self, turns):
        self.turns = turns

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turn, self.shown = 0, ()
        return 0, self.info()

    def step(self, action):
        self.turn += 1
        return self.turn, 0.5, self.turn == len(self.turns) - 1, False, self.info()

    def info(self):
        for frame in self.shown:
            frame[...] = 0
        self.shown = tuple(frame.copy() for frame in self.turns[self.turn])
        return {"frames": self.shown}


class Follower:
    """Takes `actions` from wherever the run stands, and reports a request for each."""

    def __init__(self, actions, tokens=0, cost=0.0):
        self.actions, self.tokens, self.cost = actions, tokens, cost
        self.settings = {"actions": actions, "tokens": tokens, "cost": cost}

    def play(self, env, context):
        for action in self.actions[len(env.get_wrapper_attr("memory")) - 1 :]:
            if self.tokens:
                context.record_usage(input_tokens=self.tokens, cost=self.cost)
            if any(env.step(action)[2:4]):
                return


def same_frames(one, other):
    return len(one) == len(other) and all(
        np.array_equal(one.frames(turn), other.frames(turn)) for turn in range(len(one))
    )
