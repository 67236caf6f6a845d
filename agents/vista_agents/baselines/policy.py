"""Agents that need no model: a user's own policy, and chance."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from vista_agents.base import NO_SETTINGS, BaseAgent, Named
from vista_agents.loading import qualified_name
from vista_agents.protocols import Context
from vista_agents.tools.stack import owner_of

type Policy = Callable[[Any, dict[str, Any]], Any]


class PolicyAgent(BaseAgent):
    """Plays `policy(observation, info) -> action` on any Gymnasium env.

    After GAME_OVER an ARC game ignores all but RESET, so the agent then sends that, whatever the policy answers.

    Args:
        policy: The function.
        name: What reports call it, in place of the function's name.
        settings: JSON values that say which policy this is, such as `{"checkpoint": "ppo.zip"}`. Without them, here
            or as the function's own `settings`, a stored run cannot be resumed.
    """

    def __init__(self, policy: Policy, name: str | None = None, settings: Mapping[str, Any] | None = None) -> None:
        if not callable(policy):
            raise ValueError(f"A policy is a function (observation, info) -> action, not {policy!r}.")
        self.policy = policy
        self.sources = (qualified_name(getattr(policy, "func", policy)),)
        declared = getattr(policy, "settings", None) if settings is None else settings
        if declared is not None:
            self.settings = {"policy": name or qualified_name(policy), **declared}
        else:
            self.settings = {"policy": policy if name is None else Named(name, policy)}

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        observation, info, done = context.observation, context.info, False
        while not done:
            action, restart = self.policy(observation, info), _restart(env, info)
            observation, _, terminated, truncated, info = env.step(action if restart is None else restart)
            done = terminated or truncated


class RandomAgent(BaseAgent):
    """Chooses uniformly among the available actions; in an ARC game, it uses RESET only after GAME_OVER.

    Each choice depends on the seed and the turn alone, so a resumed run goes on as an unbroken one would.
    """

    free = True
    settings = NO_SETTINGS

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        space = copy.deepcopy(env.action_space)
        recorder = owner_of(env, "memory", having="inspect")
        table, turn = _flat_table(env), 0

        def choose(observation: Any, info: dict[str, Any]) -> Any:
            nonlocal turn
            turn = turn + 1 if recorder is None else len(recorder.get_wrapper_attr("memory"))
            rng = np.random.default_rng([context.seed, turn])
            space.seed(int(rng.integers(2**63)))
            if isinstance(space, gym.spaces.Discrete) and "action_mask" in info:
                mask = np.array(info["action_mask"], np.int8)
                if table is not None:
                    mask[table[:, 0] == 0] = 0
                return space.sample(mask)
            action = space.sample()
            if _takes_triples(space, info):
                kinds = np.flatnonzero(info["available_actions"][1:]) + 1
                action[0] = rng.choice(kinds) if len(kinds) else 0
            return action

        PolicyAgent(choose).play(env, context)


def _takes_triples(space: gym.Space[Any], info: dict[str, Any]) -> bool:
    """Whether this is an ARC game whose actions are `(action, x, y)`."""
    return "available_actions" in info and isinstance(space, gym.spaces.MultiDiscrete) and space.shape == (3,)


def _flat_table(env: gym.Env[Any, Any]) -> Any:
    """Under `FlatActions`, the `(action, x, y)` of each index; else `None`."""
    table = getattr(owner_of(env, "action_table", having="shape"), "action_table", None)
    return table if table is not None and env.action_space == gym.spaces.Discrete(len(table)) else None


def _restart(env: gym.Env[Any, Any], info: dict[str, Any]) -> Any:
    """RESET, in the form that `env` takes, if an ARC game is waiting for it; else `None`."""
    if not (isinstance(state := info.get("state"), str) and state == "GAME_OVER"):
        return None
    if _takes_triples(env.action_space, info):
        return 0, 0, 0
    return None if _flat_table(env) is None else 0
