"""The wrapper that shows an env's own pictures through a view."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, SupportsFloat

import gymnasium as gym

from vista_agents.messages import Tool
from vista_agents.protocols import Controls, brief_of, points_of
from vista_agents.tools.stack import find_controls, owner_of
from vista_gym.views import as_rgb, is_picture, size_of
from vista_gym.wrappers.observations import FrameSource
from vista_gym.wrappers.stack import view_of
from vista_renderers import RendererLike
from vista_renderers.grid import Picture
from vista_renderers.pictures import PictureView


class RenderPicture(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Observe an env's pictures through `degrade`, `clutter` or `resize`.

    The pictures are those that `VisualMemory` would keep of the env. They go to `info["frames"]` undamaged, so that a
    memory around this wrapper keeps them, and shows them through the view. The env is reset once to learn their size.

    >>> import gymnasium as gym, vista_gym
    >>> env = vista_gym.RenderPicture(gym.make("CartPole-v1", render_mode="rgb_array"), {"name": "resize", "size": 84})
    >>> env.reset(seed=0)[0].shape
    (56, 84, 3)
    """

    def __init__(self, env: gym.Env[Any, Any], view: RendererLike) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, view=view)
        gym.Wrapper.__init__(self, env)
        if view_of(env) is not None:
            raise ValueError(f"{env.unwrapped} has a view already. Nest the two in that one's spec.")
        self._source = FrameSource(env)
        self._latest: Picture | None = None
        if not is_picture(first := self._source.frames_of(*env.reset())[-1]):
            raise ValueError(
                f"{env.unwrapped} has no pictures for a view. If it can draw, pass render_mode='rgb_array'."
            )
        self.renderer = PictureView(view, size_of(first))
        self.observation_space = self.renderer.space

    @cached_property
    def controls(self) -> ViewControls:
        if owner_of(self.env, "controls", having="encode") is None:
            raise AttributeError("controls")
        return ViewControls(find_controls(self.env), self.renderer)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._draw(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation, info = self._draw(observation, info)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode == "rgb_array" and self._latest is not None:
            return self.renderer.render(self._latest)
        return self.env.render()

    def _draw(self, observation: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        frames: Any = tuple(self._source.frames_of(observation, info))
        self._latest = as_rgb(frames[-1])
        return self.renderer.render(self._latest), self._source.with_words(observation, info) | {"frames": frames}


class ViewControls:
    """An env's own controls, with their points in the view's picture."""

    def __init__(self, inner: Controls, view: PictureView) -> None:
        self._inner, self._view = inner, view
        self.brief, self.point_arguments = brief_of(inner), points_of(inner)

    def in_thousandths(self) -> ViewControls:
        reword = getattr(self._inner, "in_thousandths", None)
        return ViewControls(reword(), self._view) if reword else self

    @property
    def tool(self) -> Tool:
        return self._inner.tool

    def encode(self, arguments: Mapping[str, Any]) -> Any:
        return self._inner.encode(self._with_points(arguments, self._pick))

    def describe(self, action: Any) -> dict[str, Any]:
        describe = getattr(self._inner, "describe", None)
        return self._with_points(describe(action), self._view.locate) if describe else {"action": action}

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return self._inner.status(info)

    def _pick(self, x: int, y: int) -> tuple[int, int]:
        # Some models write 0 in a field that they do not use, and the env's own controls ignore those.
        if (pixel := self._view.pick(x, y) or (None if x or y else (0, 0))) is None:
            raise ValueError("That point is beside the game. Point at the game itself, not at any backdrop around it.")
        return pixel

    def _with_points(self, call: Mapping[str, Any], move: Callable[[int, int], tuple[int, int]]) -> dict[str, Any]:
        moved = dict(call)
        for x, y in self.point_arguments:
            if all(isinstance(call.get(name), int | float) for name in (x, y)):
                moved[x], moved[y] = move(call[x], call[y])
        return moved
