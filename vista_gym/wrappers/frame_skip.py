"""Repeat an action, and keep the frames in between."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from vista_gym.names import whole_number
from vista_gym.wrappers.observations import ObservationWatch, observed_frames


class FrameSkip(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Take each action `skip` times and sum the rewards. The skipped frames are the animation, `info["frames"]`.

    >>> import gymnasium as gym
    >>> env = FrameSkip(gym.make("CartPole-v1"), skip=3)
    >>> _ = env.reset(seed=0)
    >>> _, reward, _, _, info = env.step(0)
    >>> reward, len(info["frames"])
    (3.0, 3)
    """

    def __init__(self, env: gym.Env[Any, Any], skip: int = 4) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, skip=skip)
        gym.Wrapper.__init__(self, env)
        self.skip = whole_number("The frame skip", skip)
        self._watch = ObservationWatch(env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {**info, "frames": self._frames(observation, info)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total = 0.0
        frames: tuple[Any, ...] = ()
        for _ in range(self.skip):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            frames += self._frames(observation, info)
            if terminated or truncated:
                break
        if self._watch.changed(observation):  # The first frames may be from before the change, and of another shape.
            frames = deepcopy(tuple(observed_frames(observation, {"frames": frames})))
        return observation, total, terminated, truncated, {**info, "frames": frames}

    def _frames(self, observation: Any, info: dict[str, Any]) -> tuple[Any, ...]:
        if self._watch.changed(observation):
            return deepcopy(tuple(observed_frames(observation, info)))
        if "frames" in info:
            return tuple(info["frames"])
        frame = self.env.render() if self.render_mode in ("rgb_array", "ansi") else observation
        return (frame.copy() if isinstance(frame, np.ndarray) else frame,)  # An env may reuse its buffer.
