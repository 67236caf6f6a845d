"""What the built-in games share: the form of a level, a search over its rules, and a portable random generator."""

import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from vista_gym.games.drawing import Cell, Grid

type Action = tuple[int, int, int]

CLICK = 6
ARROWS: dict[int, Cell] = {1: (0, -1), 2: (0, 1), 3: (-1, 0), 4: (1, 0)}
"""Up, down, left and right, as the official games assign them."""
EXPLORED_STATES = 4000
"""The most states of a level whose distance to a win is worked out."""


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

    @property
    def baseline(self) -> int:
        return len(self.solution) + self.allowance

    def distance(self, state: State) -> int | None:
        """The fewest actions that are known to win from `state`; `None` if none are."""
        return self._distances.get(state)

    def progress(self, state: State) -> float:
        """The share of the start's distance that `state` has made up: 0 at the start, 1 when won, and -1 at worst.

        It is a multiple of 1/1024, so that differences along any cycle of states add up to exactly 0.
        """
        whole, distance = self._whole_distance, self.distance(state)
        return -1.0 if distance is None or distance >= 2 * whole else 1024 * (whole - distance) // whole / 1024

    def precompute(self) -> None:
        """Do the work that is otherwise done on first use, before the level is stored."""
        self.progress(self.start)

    @cached_property
    def _whole_distance(self) -> int:
        return self.distance(self.start) or 1

    @cached_property
    def _distances(self) -> dict[State, int]:
        def result(state: State, action: Action) -> State:
            return self.act(state, action)[-1]

        moves = dict.fromkeys([*((key, 0, 0) for key in ARROWS if key in self.actions), *self.solution])
        return distances_to_win(
            accumulate(self.solution, result, initial=self.start),
            lambda state: [] if self.lost(state) else [result(state, move) for move in moves],
            self.won,
        )[0]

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


def distances_to_win[State: Hashable](
    solution: Iterable[State], results_of: Callable[[State], Iterable[State]], is_won: Callable[[State], bool]
) -> tuple[dict[State, int], bool]:
    """The distance to a win of each state near a solution's that has one, and whether no other state can be reached."""
    sources: dict[State, list[State]] = {state: [] for state in solution}
    queue, distances, is_whole = list(sources), dict[State, int](), True
    for state in queue:
        if is_won(state):
            distances[state] = 0
            continue
        for result in results_of(state):
            if result in sources:
                sources[result].append(state)
            elif len(queue) < EXPLORED_STATES:
                sources[result] = [state]
                queue.append(result)
            else:
                is_whole = False
    for state in (nearest_first := list(distances)):
        for source in sources[state]:
            if source not in distances:
                distances[source] = distances[state] + 1
                nearest_first.append(source)
    return distances, is_whole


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
