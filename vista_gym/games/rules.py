"""What the built-in games share: the form of a level, a search over its rules, and a portable random generator."""

import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence

from vista_gym.games.drawing import Cell, Grid

type Action = tuple[int, int, int]

CLICK = 6
ARROWS: dict[int, Cell] = {1: (0, -1), 2: (0, 1), 3: (-1, 0), 4: (1, 0)}
"""Up, down, left and right, as the official games assign them."""


class Puzzle[State: Hashable](ABC):
    """One level, as pure functions of an immutable state. The engine and the solver both play by `act`."""

    actions: tuple[int, ...]
    """The game's available actions, the same for every level. Only in gen-rules do they depend on the seed."""
    budget: int = 32
    """The level is lost after this many actions. The bar along the bottom edge shows how many are left."""
    allowance: int = 0
    """The actions that the baseline has on top of the solution, for trying what is new in this level."""
    start: State
    solution: tuple[Action, ...]

    @abstractmethod
    def act(self, state: State, action: Action) -> Sequence[State]:
        """A state for each frame of an available action's animation. The last one is its result."""

    @abstractmethod
    def draw(self, state: State) -> Grid:
        """A new picture of `state`."""

    @abstractmethod
    def won(self, state: State) -> bool: ...

    def lost(self, state: State) -> bool:
        return False

    def explore(self, start: State) -> Iterator[tuple[tuple[Action, ...], Sequence[State]]]:
        """Every arrow-key move that can be reached, nearest first: the path that ends with it, and its animation."""
        seen = {start}
        queue: deque[tuple[State, tuple[Action, ...]]] = deque([(start, ())])
        while queue:
            state, path = queue.popleft()
            for key in ARROWS:
                longer = (*path, (key, 0, 0))
                animation = self.act(state, longer[-1])
                yield longer, animation
                result = animation[-1]
                if result not in seen and not self.won(result) and not self.lost(result):
                    seen.add(result)
                    queue.append((result, longer))

    def shortest_path(self, start: State) -> tuple[Action, ...]:
        """The fewest arrow keys that win from `start`; empty if none do."""
        return next((path for path, animation in self.explore(start) if self.won(animation[-1])), ())


class StableRandom:
    """Seeded choices, built on `random.Random.random` alone: the one method that Python keeps the same for ever."""

    def __init__(self, name: str, seed: int) -> None:
        self._random = random.Random(f"{name}:{seed:x}").random

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def choice[T](self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled[T](self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())
