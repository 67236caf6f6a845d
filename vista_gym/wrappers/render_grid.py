"""The wrapper that draws a grid observation."""

from __future__ import annotations

import random
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from vista_agents.tools.stack import find_controls, owner_of
from vista_gym.arc.controls import ArcControls
from vista_gym.views import drawn_view, view_for
from vista_renderers import RendererLike, as_grid, make_renderer
from vista_renderers.composite import is_scheduled
from vista_renderers.members import picture_part


class RenderGrid(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """What `renderer=` does, for any env that observes a 64 by 64 grid of values from 0 to 15.

    An env that gives no `info["frames"]` gets its grid there, so that `VisualMemory` stores grids and not pictures.

    >>> import gymnasium as gym, vista_gym
    >>> env = vista_gym.RenderGrid(gym.make("vista/gen-slide-v0", renderer="grid"), "image4x")
    >>> env.reset(seed=0)[0].shape
    (256, 256, 3)
    """

    def __init__(self, env: gym.Env[Any, Any], renderer: RendererLike = "image") -> None:
        gym.utils.RecordConstructorArgs.__init__(self, renderer=renderer)
        gym.Wrapper.__init__(self, env)
        space = env.observation_space
        if space.shape != (64, 64) or not np.issubdtype(space.dtype, np.integer):
            raise ValueError(
                f"RenderGrid needs an env that observes 64 by 64 integers, not a {type(space).__name__} of shape "
                f"{space.shape} and type {space.dtype}. Make an ARC game with renderer='grid'."
            )
        self.renderer = make_renderer(renderer)
        self.observation_space = self.renderer.space
        self._grid: Any = None
        self._view, self._turn = self.renderer, 0
        self._seeds, self._drawn = random.Random(), dict[str, Any]()

    @property
    def controls(self) -> ArcControls:
        if owner_of(self.env, "controls", having="through") is not None:
            inner = find_controls(self.env)
            if isinstance(inner, ArcControls):
                return inner.through(self.renderer)
        raise AttributeError("controls")  # So that the search for them goes on down the stack.

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        grid, info = self.env.reset(seed=seed, options=options)
        self._seeds = self._seeds if seed is None else random.Random(seed)
        self._turn, self._drawn = 0, drawn_view(self.renderer, self._seeds.getrandbits(31) if seed is None else seed)
        return self._draw(grid, info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        grid, reward, terminated, truncated, info = self.env.step(action)
        self._turn += 1
        observation, info = self._draw(grid, info)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode == "rgb_array" and self._grid is not None:
            picture = picture_part(self._view.render(self._grid))
            if isinstance(picture, np.ndarray) and picture.ndim == 3:
                return picture
        return self.env.render()

    def _draw(self, grid: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        self._grid = as_grid(grid).copy()
        if "frames" not in info:
            info = {**info, "frames": (self._grid.copy(),)}
        elif not np.array_equal(info["frames"][-1], self._grid):
            raise ValueError(
                "The grid that RenderGrid was given is not the game's last frame, so clicks and the memory would not "
                "match the observation. Make the change in the renderer instead, as Recolor and Reorient do."
            )
        if is_scheduled(self.renderer):
            if "level_actions" not in info:  # The memory finds each turn's view from its `info` alone.
                info = {**info, "view_turn": self._turn}
            info = {**info, **deepcopy(self._drawn)}
            self._view = view_for(self.renderer, info)
        return self._view.render(self._grid), info
