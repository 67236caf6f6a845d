"""What `ArcEnv` needs from whatever plays a game, here or on a server. It uses no type of arcengine."""

from operator import index
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vista_gym.task import Task

type Grid = NDArray[np.uint8]

SIDE = 64
RESET, CLICK = 0, 6


def parse_action(action: Any, kinds: int, form: str) -> tuple[int, int, int]:
    """An action's kind and cell as Python integers. Raises a `ValueError` that begins with `form` for anything else."""
    try:
        kind, x, y = action.tolist() if isinstance(action, np.ndarray) else action
        kind, x, y = index(kind), index(x), index(y)
        if 0 <= kind < kinds and 0 <= x < SIDE and 0 <= y < SIDE:
            return kind, x, y
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{form}, not {action!r}.")


class GameError(RuntimeError):
    """A game's own code failed. `__cause__` is what it raised."""


class Outcome(NamedTuple):
    """What a game returns for one action."""

    frames: tuple[Grid, ...]
    """One or more 64 by 64 grids, which the engine never touches again."""
    state: str
    """NOT_FINISHED, GAME_OVER or WIN."""
    levels_completed: int
    levels: int
    available_actions: tuple[int, ...]
    """The ids from 1 to 7 that the game offers now. RESET is not listed."""
    untouched: bool
    """No action has been taken since this level was entered or restarted."""


class Engine(Protocol):
    """One game. The env above it validates actions, counts them, scores, and holds the competition's rules."""

    @property
    def task(self) -> Task: ...

    @property
    def game_actions(self) -> tuple[int, ...]:
        """The ids from 1 to 7 that the game has. They are known before `start`."""

    @property
    def baseline_actions(self) -> tuple[int, ...]:
        """The baselines of the game last started, in level order. There may be more or fewer than levels."""

    def start(self, seed: int) -> Outcome:
        """Begin a new game and return its opening."""

    def act(self, action: int, x: int, y: int) -> Outcome:
        """Play one action. `x` and `y` matter for ACTION6 alone.

        Nothing is sent after WIN, and only RESET after GAME_OVER. RESET must never do more than restart the level. It
        is sent on an untouched level too, since a server counts it; the env then ignores the answer.
        """

    def close(self) -> None:
        """Release the game's resources. It may be called twice, or before `start`."""
