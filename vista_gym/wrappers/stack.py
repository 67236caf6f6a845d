"""Finding our attributes in a stack of wrappers that may also hold other people's."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from vista_agents.loading import qualified_name
from vista_agents.tools.stack import owner_of
from vista_gym.memory.turn import plain
from vista_gym.suites.registry import suite_of
from vista_gym.task import Task, own_task
from vista_renderers import Renderer, renderer_spec
from vista_renderers.pictures import PictureView


def view_of(env: gym.Env[Any, Any]) -> Renderer | PictureView | None:
    """What draws this env's observations from its frames, if anything does."""
    return getattr(owner_of(env, "renderer", having="pick"), "renderer", None)


def renderer_of(env: gym.Env[Any, Any]) -> Renderer | None:
    """What draws this env's grids, if it has any."""
    return None if isinstance(view := view_of(env), PictureView) else view


def task_of(env: gym.Env[Any, Any], name: str) -> Task:
    """The env's own `task`, or else one that is named for its id, or for `name` if it has no id."""
    spec = env.unwrapped.spec
    return own_task(env) or Task(
        suite=suite_of(spec.id if spec else None).name,
        name=spec.id if spec else name,
        fps=env.metadata.get("render_fps") or 10,
    )


def describe_renderer(renderer: Renderer | None) -> dict[str, Any] | None:
    """A renderer's spec. One with no registered name cannot be rebuilt, but is told apart by its class and fields."""
    if renderer is None:
        return None
    try:
        return renderer_spec(renderer)
    except ValueError:
        fields = {k: v for k, v in getattr(renderer, "__dict__", {}).items() if isinstance(v, str | int | float)}
        return {"class": qualified_name(renderer), "fields": plain({k: fields[k] for k in fields if k[0] != "_"})}
