"""The wrapper that takes clicks in the observation's coordinates."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from vista_agents.messages import Tool
from vista_agents.protocols import Controls
from vista_agents.tools.stack import find_controls
from vista_gym.arc.controls import ACTION_NAMES, Fit, Play
from vista_gym.arc.engine import CLICK, SIDE
from vista_gym.views import view_for, view_size
from vista_gym.wrappers.stack import renderer_of
from vista_renderers.composite import is_scheduled, views_of

CELL_ACTIONS = gym.spaces.MultiDiscrete([8, SIDE, SIDE])


class PixelActions(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Take `(action, x, y)` with x and y in the observation, and click the cell that is seen there.

    Every member of the action space is one action of the game: a click beside a 3D board lands on the board's edge,
    on the way to its middle. Through `controls`, as a model plays, that click is refused and costs nothing.

    A point outside the picture is a `ValueError`. Under a schedule the space covers the largest view, and a point
    outside a smaller one counts as beside the board.

    >>> import gymnasium as gym, vista_gym
    >>> vista_gym.PixelActions(gym.make("vista/gen-flip-v0")).action_space
    MultiDiscrete([  8 512 512])
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        renderer = renderer_of(env)
        if renderer is None or env.action_space != CELL_ACTIONS:
            raise ValueError(f"PixelActions needs an env with a renderer and the actions {CELL_ACTIONS}, not {env}.")
        if env.observation_space != renderer.space:
            raise ValueError("A wrapper changes the renderer's observation. Put it outside PixelActions.")
        self._renderer = self._view = renderer
        self._scheduled = is_scheduled(renderer)
        self._size = tuple(map(max, zip(*map(view_size, views_of(renderer)), strict=True)))
        self.action_space = gym.spaces.MultiDiscrete([8, *self._size])
        self._grid: Any = None

    @property
    def controls(self) -> PixelControls:
        return PixelControls(find_controls(self.env))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._follow(info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._grid is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        if np.asarray(action) not in self.action_space:
            raise ValueError(
                f"An action is three integers (action, x, y), with action from 0 to 7, x from 0 to "
                f"{self._size[0] - 1} and y from 0 to {self._size[1] - 1}, not {action!r}."
            )
        kind, x, y = map(int, action)
        result = self.env.step((kind, *self._cell(x, y)) if kind == CLICK else (kind, 0, 0))
        self._follow(result[-1])
        return result

    def _follow(self, info: dict[str, Any]) -> None:
        self._grid = info["frames"][-1].copy()
        self._view = view_for(self._renderer, info) if self._scheduled else self._renderer

    def _cell(self, x: float, y: float) -> tuple[int, int]:
        """The cell at a point. For a point off the board, bisect towards the picture's middle to find the edge."""
        if cell := self._view.pick(self._grid, x, y):
            return cell
        outside, inside = np.array([x, y]), np.array(view_size(self._view) if self._scheduled else self._size) / 2
        while np.abs(outside - inside).max() > 1:
            middle = (outside + inside) / 2
            if self._view.pick(self._grid, *middle):
                inside = middle
            else:
                outside = middle
        if cell := self._view.pick(self._grid, *inside):
            return cell
        raise ValueError(f"({x}, {y}) is off the board, and so is the middle of the picture. Aim the camera at it.")


class PixelControls:
    """The game's own controls, except that a click, once checked, stays in the observation's coordinates."""

    point_arguments = (("x", "y"),)

    def __init__(self, inner: Controls) -> None:
        self._inner = inner

    @property
    def changes_view(self) -> bool:
        return bool(getattr(self._inner, "changes_view", False))

    def in_thousandths(self) -> PixelControls:
        reword = getattr(self._inner, "in_thousandths", None)
        return PixelControls(reword()) if reword else self

    def scaled_to(self, fit: Fit) -> PixelControls:
        reword = getattr(self._inner, "scaled_to", None)
        return PixelControls(reword(fit)) if reword else self

    @property
    def tool(self) -> Tool:
        return self._inner.tool

    def encode(self, arguments: Mapping[str, Any]) -> tuple[int, int, int]:
        kind, _, _ = self._inner.encode(arguments)
        call = Play.parse(arguments)
        return kind, call.x or 0, call.y or 0

    def describe(self, action: Any) -> dict[str, Any]:
        kind, x, y = map(int, action)
        return {"action": ACTION_NAMES[kind], **({"x": x, "y": y} if kind == CLICK else {})}

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return self._inner.status(info)
