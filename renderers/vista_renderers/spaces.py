"""Observation spaces for text, and for views that change their form, which also work in vector envs."""

import multiprocessing
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory


class SharedText(gym.spaces.Text):
    """A `Text` space that gives true values in `AsyncVectorEnv`.

    That class reads its shared memory once, before any worker has written, and takes the result for a live view. For
    arrays it is one; for Gymnasium's own `Text` it is a tuple of strings that never changes.
    """


@dataclass(frozen=True)
class _LiveBatch(Sequence[Any]):
    """Each env's latest observation, read from shared memory whenever it is asked for."""

    size: int
    read: Callable[[int], Any]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self.size)[index]
        return tuple(map(self.read, chosen)) if isinstance(chosen, range) else self.read(chosen)

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[Any, ...]:
        return deepcopy(tuple(self))


@read_from_shared_memory.register(SharedText)
def _read_live_texts(space: SharedText, shared_memory: Any, n: int = 1) -> Sequence[str]:
    codes = np.frombuffer(shared_memory.get_obj(), np.int32).reshape(n, -1)
    return _LiveBatch(n, lambda index: gym.spaces.unflatten(space, codes[index]))


class AnyOf(gym.Space[Any]):
    """The union of several spaces. A member is a member of one of them as it is, without `OneOf`'s index.

    A vector env gives a tuple with one observation for each env.
    """

    def __init__(self, spaces: Sequence[gym.Space[Any]], seed: int | None = None) -> None:
        self.spaces = tuple(spaces)
        super().__init__(None, None, seed)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        return self.index_of(x) is not None

    def index_of(self, x: Any) -> int | None:
        """The number of the first space that holds `x`."""
        for index, space in enumerate(self.spaces):
            # A Box warns about, and tries to convert, anything but an array.
            if (isinstance(x, np.ndarray) or not isinstance(space, gym.spaces.Box)) and x in space:
                return index
        return None

    def sample(self, mask: None = None, probability: None = None) -> Any:
        space = deepcopy(self.spaces[self.np_random.integers(len(self.spaces))])
        space.seed(int(self.np_random.integers(2**31)))
        return space.sample()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyOf) and self.spaces == other.spaces

    def __repr__(self) -> str:
        return f"AnyOf({', '.join(map(repr, self.spaces))})"


def union(spaces: Sequence[gym.Space[Any]]) -> gym.Space[Any]:
    """The one space that all of these are, or else their `AnyOf`."""
    distinct = [space for index, space in enumerate(spaces) if space not in spaces[:index]]
    return distinct[0] if len(distinct) == 1 else AnyOf(distinct)


def _item(batch: Any, index: int) -> Any:
    return {key: _item(part, index) for key, part in batch.items()} if isinstance(batch, dict) else batch[index]


@create_shared_memory.register(AnyOf)
def _create_memories(space: AnyOf, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return ctx.Array("i", n), [create_shared_memory(inner, n=n, ctx=ctx) for inner in space.spaces]


@write_to_shared_memory.register(AnyOf)
def _write_member(space: AnyOf, index: int, value: Any, shared_memory: Any) -> None:
    indices, memories = shared_memory
    if (chosen := space.index_of(value)) is None:
        raise ValueError(f"This {type(value).__name__} is in none of the spaces of {space}.")
    indices[index] = chosen
    write_to_shared_memory(space.spaces[chosen], index, value, memories[chosen])


@read_from_shared_memory.register(AnyOf)
def _read_live_members(space: AnyOf, shared_memory: Any, n: int = 1) -> Sequence[Any]:
    indices, memories = shared_memory
    batches = [read_from_shared_memory(*pair, n=n) for pair in zip(space.spaces, memories, strict=True)]
    return _LiveBatch(n, lambda index: _item(batches[indices[index]], index))
