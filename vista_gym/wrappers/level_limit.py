"""The wrapper that ends an episode after some levels."""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium as gym

from vista_gym.names import whole_number


class LevelLimit(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Truncate the episode once `levels` levels are completed. The score stays that of the whole game.

    If the game has more levels, `info["level_limit"]` is `levels`, and a model is told that the game has that many.

    >>> import gymnasium as gym, vista_gym
    >>> from vista_gym.games import solve
    >>> env = vista_gym.LevelLimit(gym.make("vista/gen-flip-v0"), levels=1)
    >>> _ = env.reset(seed=0)
    >>> [env.step(action)[3] for action in solve("flip", 0)[0]]
    [False, False, True]
    """

    def __init__(self, env: gym.Env[Any, Any], levels: int) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, levels=levels)
        gym.Wrapper.__init__(self, env)
        self.levels = whole_number("levels", levels)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if "levels_completed" not in info:
            raise ValueError("A limit on levels needs a game that has levels, and this one has none.")
        return observation, self._with_limit(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reached = not terminated and info["levels_completed"] >= self.levels
        return observation, reward, terminated, bool(truncated or reached), self._with_limit(info)

    def _with_limit(self, info: dict[str, Any]) -> dict[str, Any]:
        is_limit = self.levels < info.get("level_limit", info.get("levels", 0))
        return info | {"level_limit": self.levels} if is_limit else info
