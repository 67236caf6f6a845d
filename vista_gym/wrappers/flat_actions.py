"""The wrapper that numbers a game's actions."""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_gym.arc.engine import CLICK, RESET, SIDE
from vista_gym.names import whole_number


class FlatActions(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """One `Discrete` over the actions that the game has: RESET, then its keys, then its clicks, row by row.

    `action_table[i]` is the `(action, x, y)` of index `i`. `action_masks()` and `info["action_mask"]` say which are
    available now.

    A masked index is passed to the game like any unavailable action. Around `vista/multi-game-v0`, the default space
    covers the actions of all its games.

    Args:
        click_grid: Offer this many clicks along each side, at the centres of equal squares. 64 is every cell.
        include_reset: Leave RESET out with `False`, which needs an env with `terminate_on_game_over=True`.
        all_actions: Number all seven actions, whichever this game has, so that every game has the same space.

    >>> import gymnasium as gym, vista_gym
    >>> vista_gym.FlatActions(gym.make("vista/gen-flip-v0"), click_grid=8).action_space
    Discrete(65)
    """

    def __init__(
        self, env: gym.Env[Any, Any], click_grid: int = SIDE, include_reset: bool = True, all_actions: bool = False
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, click_grid=click_grid, include_reset=include_reset, all_actions=all_actions
        )
        gym.Wrapper.__init__(self, env)
        if env.action_space != gym.spaces.MultiDiscrete([8, SIDE, SIDE]):
            raise ValueError(f"FlatActions needs an ARC game's (action, x, y) in cells, not {env.action_space}.")
        click_grid = whole_number("click_grid", click_grid, most=SIDE)
        if not include_reset and not env.get_wrapper_attr("terminate_on_game_over"):
            raise ValueError(
                "Without RESET, nothing could follow GAME_OVER. Make the env with terminate_on_game_over=True."
            )
        kinds = range(1, 8) if all_actions else env.get_wrapper_attr("game_actions")
        table = [(RESET, 0, 0)] if include_reset else []
        table += [(kind, 0, 0) for kind in sorted(kinds) if kind != CLICK]
        if CLICK in kinds:
            centres = [(2 * i + 1) * SIDE // (2 * click_grid) for i in range(click_grid)]
            table += [(CLICK, x, y) for y in centres for x in centres]
        self.action_table: np.ndarray[Any, Any] = np.array(table)
        self.action_space = gym.spaces.Discrete(len(table))
        self._available: NDArray[np.int8] | None = None

    def action_masks(self) -> NDArray[np.bool_]:
        """Which indices are available now, as sb3-contrib's `MaskablePPO` asks for them."""
        if self._available is None:
            raise gym.error.ResetNeeded("There is no action mask before reset().")
        return np.asarray(self._available.take(self.action_table[:, 0]), bool)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_mask(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if action not in self.action_space:
            raise ValueError(f"An action is an integer from 0 to {len(self.action_table) - 1}, not {action!r}.")
        observation, reward, terminated, truncated, info = self.env.step(self.action_table[int(action)])
        return observation, reward, terminated, truncated, self._with_mask(info)

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        self._available = info["available_actions"].copy()
        return {**info, "action_mask": self.action_masks().view(np.int8)}
