"""The vector envs: one for a single process, and one whose workers each step a block of envs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from functools import partial
from itertools import chain, pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from vista_gym.arc.engine import SIDE
from vista_gym.arc.vector.block import FRAMES_PER_ENV, Block, EnvFn, Reply, SharedArray
from vista_gym.arc.vector.infos import Info, batch_columns, restore_frames
from vista_gym.arc.vector.pool import WorkerPool

type _Arguments = Mapping[int, tuple[Any, ...]]

_ARRAY_SPACES = (gym.spaces.Box, gym.spaces.Discrete, gym.spaces.MultiDiscrete, gym.spaces.MultiBinary)


class OneWorkerVectorEnv(SyncVectorEnv):
    """A `SyncVectorEnv` that leaves `reset_mask` in its caller's options.

    Gymnasium's own pops it. A wrapper such as `RecordEpisodeStatistics`, which looks for it afterwards, then forgets
    the episodes of all the envs, and not only of those that were reset.
    """

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        return super().reset(seed=seed, options=None if options is None else dict(options))


class BlockVectorEnv(VectorEnv[Any, Any, Any]):
    """Gives what `SyncVectorEnv` gives, from `workers` processes that each step a block of the envs.

    This process is the first worker. A step costs one message each way for each of the others, through which neither
    `info["frames"]` nor observations that are one array pass: those come back in shared memory.

    Args:
        env_fns: A function that makes each env. The first is called once more, for the spaces.
        workers: The number of processes, with this one. There are never more than there are envs.
        copy: With `False`, observations that are one array are a view, which the next step overwrites.
        context: `fork`, `spawn` or `forkserver`; by default the start method of `multiprocessing`.
    """

    def __init__(
        self,
        env_fns: Sequence[EnvFn],
        workers: int,
        *,
        copy: bool = True,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        context: str | None = None,
    ) -> None:
        self.num_envs, self.copy, self.autoreset_mode = len(env_fns), copy, AutoresetMode(autoreset_mode)
        with closing(env_fns[0]()) as env:
            self.metadata = {**env.metadata, "autoreset_mode": self.autoreset_mode}
            self.render_mode = env.render_mode
            self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        workers = min(workers, self.num_envs)
        self._blocks = [slice(*ends) for ends in pairwise(self.num_envs * n // workers for n in range(workers + 1))]
        space, observations = self.observation_space, None
        if isinstance(self.single_observation_space, _ARRAY_SPACES) and space.shape is not None:
            observations = SharedArray(space.shape, space.dtype)
        frames = SharedArray((self.num_envs * FRAMES_PER_ENV, SIDE, SIDE), np.uint8)
        self._shared_observations = None if observations is None else observations.view()
        self._shared_frames = [_frames_of(block, frames) for block in self._blocks]
        self._piped_observations: list[Any] = [None] * self.num_envs

        spaces = self.single_observation_space, self.single_action_space
        factories = [partial(_make_block, env_fns[block], block, spaces, self.autoreset_mode) for block in self._blocks]
        self._pool = WorkerPool(factories, (observations, frames), context)

    @property
    def worker_pids(self) -> tuple[int | None, ...]:
        """The ids of the running processes that this one started."""
        return self._pool.pids

    @property  # type: ignore[misc]
    def np_random(self) -> Any:
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> Any:
        return self.get_attr("np_random_seed")

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Reset the envs, or those in `options["reset_mask"]`. A seed of n gives them n, n + 1 and so on."""
        arguments = [(seeds, options) for seeds in self._split("seeds", seeds_for(seed, self.num_envs))]
        if options is None or (mask := reset_mask_in(options, self.num_envs)) is None:
            return self._gather(Block.reset_block, dict(enumerate(arguments)))[:2]
        masked = {
            number: (arguments[number][0], options | {"reset_mask": mask[block]})
            for number, block in enumerate(self._blocks)
            if mask[block].any()
        }
        return self._gather(Block.reset_block, masked)[:2]

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]:
        if isinstance(self.single_action_space, _ARRAY_SPACES):
            parts = self._split("actions", actions)
        else:
            each = list(iterate(self.action_space, actions))
            parts = [_batch(self.single_action_space, part) for part in self._split("actions", each)]
        observations, infos, replies = self._gather(Block.step_block, dict(enumerate((part,) for part in parts)))
        columns = zip(*(reply.outcomes for reply in replies.values()), strict=True)
        rewards, terminations, truncations = (np.array([*chain(*column)]) for column in columns)
        return observations, rewards, terminations, truncations, infos

    def render(self) -> tuple[Any, ...]:
        return self._from_each_env(Block.render)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute of that name or, if it is a method, its result for these arguments."""
        return self._from_each_env(partial(Block.call, **kwargs), name, *args)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each env, from a list or tuple with a value for each, or else to this one value."""
        parts = self._split("values", values if isinstance(values, list | tuple) else [values] * self.num_envs)
        self._call(Block.set_attr, {number: (name, part) for number, part in enumerate(parts)})

    def close_extras(self, **kwargs: Any) -> None:
        self._pool.close()
        self._shared_observations, self._shared_frames = None, []

    def _call(self, method: Callable[..., Any], arguments: _Arguments, **options: Any) -> dict[int, Any]:
        try:
            return self._pool.call(method, arguments, **options)
        finally:
            if self._pool.closed:
                self.close()

    def _from_each_env(self, method: Callable[..., Any], *args: Any) -> tuple[Any, ...]:
        return tuple(chain(*self._call(method, dict.fromkeys(range(len(self._blocks)), args)).values()))

    def _split(self, name: str, values: Any) -> list[Any]:
        if len(values) != self.num_envs:
            raise ValueError(f"{self.num_envs} envs need {self.num_envs} {name}, not {len(values)}.")
        return [values[block] for block in self._blocks]

    def _gather(self, method: Callable[..., Reply], arguments: _Arguments) -> tuple[Any, Info, dict[int, Reply]]:
        """Reset or step some blocks. Returns all the envs' observations, and those blocks' infos and replies."""
        infos: Info = {}

        def add_infos(reply: Reply) -> None:
            batch_columns(infos, reply.infos, self._add_info)

        replies = self._call(method, arguments, meanwhile=add_infos)
        for number, reply in replies.items():
            block = self._blocks[number]
            if number:
                restore_frames(reply.infos, self._shared_frames[number], reply.shared_frames)
                add_infos(reply)
            if self._shared_observations is None:
                space = batch_space(self.single_observation_space, block.stop - block.start)
                self._piped_observations[block] = iterate(space, reply.observations)
        observations = self._shared_observations
        if observations is None:
            observations = _batch(self.single_observation_space, self._piped_observations)
        return deepcopy(observations) if self.copy else observations, infos, replies


def seeds_for(seed: int | Sequence[int | None] | None, count: int) -> Sequence[int | None]:
    """Each env's seed. A seed of n gives them n, n + 1 and so on."""
    if seed is None or isinstance(seed, int):
        return [None if seed is None else seed + index for index in range(count)]
    if len(seed) != count:
        raise ValueError(f"{count} envs need {count} seeds, not {len(seed)}.")
    return seed


def reset_mask_in(options: Mapping[str, Any] | None, count: int) -> NDArray[np.bool_] | None:
    """Which envs a reset with these options is for; `None` for all."""
    if options is None or "reset_mask" not in options:
        return None
    mask = options["reset_mask"]
    if not isinstance(mask, np.ndarray) or mask.dtype != np.bool_:
        raise TypeError(f"options['reset_mask'] must be a NumPy array of booleans, not {mask!r}.")
    if mask.shape != (count,) or not mask.any():
        raise ValueError(f"options['reset_mask'] must have {count} values, some true, not {mask!r}.")
    return mask


def _make_block(
    env_fns: Sequence[EnvFn],
    block: slice,
    spaces: tuple[gym.Space[Any], gym.Space[Any]],
    autoreset_mode: AutoresetMode,
    observations: SharedArray | None,
    frames: SharedArray,
) -> Block:
    shared = None if observations is None else observations.view()[block]
    is_in_parent = block.start == 0
    envs = Block(env_fns, autoreset_mode, block.start, shared, None if is_in_parent else _frames_of(block, frames))
    if (found := (envs.single_observation_space, envs.single_action_space)) != spaces:
        envs.close()
        raise RuntimeError(f"All envs must have the same spaces, but env 0 has {spaces} and env {block.start} {found}.")
    return envs


def _frames_of(block: slice, frames: SharedArray) -> NDArray[np.uint8]:
    return frames.view()[block.start * FRAMES_PER_ENV : block.stop * FRAMES_PER_ENV]


def _batch(space: gym.Space[Any], items: Sequence[Any]) -> Any:
    out: Any = create_empty_array(space, len(items))
    return concatenate(space, items, out)
