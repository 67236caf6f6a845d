"""A block of envs that one worker steps, and the memory through which it hands arrays to the parent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from multiprocessing.heap import Arena
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray

from vista_gym.arc.engine import Grid
from vista_gym.arc.vector.infos import Columns, Info, share_frames, to_columns

type EnvFn = Callable[[], gym.Env[Any, Any]]

FRAMES_PER_ENV = 32
"""A block has shared room for this many frames an env. Any more go through the pipe."""


class SharedArray:
    """An array in shared memory, which can be passed to a process as it starts.

    The memory has no name in any file system, so it goes with the last process that maps it, however that one ends.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._arena = Arena(max(1, int(np.prod(shape)) * self._dtype.itemsize))
        # An arena goes to /dev/shm only if that has room. Taking the room now keeps the next one's check true.
        self.view().fill(0)

    def view(self) -> NDArray[Any]:
        return np.ndarray(self._shape, self._dtype, self._arena.buffer)


class Reply(NamedTuple):
    """What a block returns for a reset or a step."""

    observations: Any
    """`None` if they are in shared memory."""
    infos: Columns
    shared_frames: dict[int, slice]
    outcomes: tuple[list[Any], ...]
    """A step's rewards, terminations and truncations."""


class Block(SyncVectorEnv):
    """A `SyncVectorEnv` that writes its arrays to shared memory, and leaves its infos for the parent to batch.

    Args:
        first: The index of its first env among all the envs.
        observations, frames: Its part of the shared memory, or `None` to leave these in the reply.
    """

    def __init__(
        self,
        env_fns: Sequence[EnvFn],
        autoreset_mode: AutoresetMode,
        first: int,
        observations: NDArray[Any] | None,
        frames: Grid | None,
    ) -> None:
        super().__init__(env_fns, copy=False, autoreset_mode=autoreset_mode)
        self._first, self._shared_observations, self._shared_frames = first, observations, frames
        self._infos: list[tuple[int, Info]] = []
        if observations is not None:
            self._observations = observations  # `SyncVectorEnv` then stacks them there, which saves a copy.

    def reset_block(self, seeds: list[int | None], options: dict[str, Any] | None) -> Reply:
        self._infos = []
        return self._reply(self.reset(seed=seeds, options=options)[0])

    def step_block(self, actions: Any) -> Reply:
        self._infos = []
        observations, rewards, terminations, truncations, _ = self.step(actions)
        return self._reply(observations, rewards.tolist(), terminations.tolist(), truncations.tolist())

    def close_extras(self, **kwargs: Any) -> None:
        self._observations = self._shared_observations = self._shared_frames = None  # A traceback may keep `self`.
        super().close_extras(**kwargs)

    def _add_info(self, vector_infos: Info, env_info: Info, env_num: int) -> Info:
        # The reset that follows a final step may write on that step's `info`.
        self._infos.append((self._first + env_num, deepcopy(env_info) if "final_info" in env_info else env_info))
        return vector_infos

    def _reply(self, observations: Any, *outcomes: list[Any]) -> Reply:
        if self._shared_observations is not None:
            if observations is not self._shared_observations:
                self._shared_observations[:] = observations
            observations = None
        infos = to_columns(self._infos)
        frames = {} if self._shared_frames is None else share_frames(infos, self._shared_frames)
        return Reply(observations, infos, frames, outcomes)
