"""The wrapper that limits each level's actions."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, SupportsFloat

import gymnasium as gym


class LevelActionLimit(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Truncate the episode once a level has taken `factor` times its baseline's actions, RESETs included.

    A level that is completed by its last allowed action counts, and the episode goes on.

    >>> import gymnasium as gym, vista_gym
    >>> env = vista_gym.LevelActionLimit(gym.make("vista/gen-flip-v0"), factor=1)
    >>> env.reset(seed=0)[1]["baseline_actions"][0]
    3
    >>> [env.step((6, 0, 0))[3] for _ in range(3)]
    [False, False, True]
    """

    def __init__(self, env: gym.Env[Any, Any], factor: float = 5) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, factor=factor)
        gym.Wrapper.__init__(self, env)
        if not isinstance(factor, Real) or not 0 < factor < math.inf:
            raise ValueError(f"factor must be a number above 0, not {factor!r}.")
        self.factor: float = factor

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if not info.get("baseline_actions"):
            raise ValueError("LevelActionLimit needs a game with baseline_actions, and this one has none.")
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not terminated:
            level = min(info["levels_completed"], info["levels"] - 1)
            # A quotient, because 1.1 * 50 is a little over 55.
            truncated = truncated or bool(info["level_actions"][level] / info["baseline_actions"][level] >= self.factor)
        return observation, reward, terminated, truncated, info
