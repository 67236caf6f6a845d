"""Making the game of a run, before its wrappers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from vista_agents.loading import load, load_module
from vista_agents.protocols import SetupError
from vista_agents.tools.stack import layers
from vista_gym.runs.agents import defaults_of
from vista_gym.runs.identity import Describer
from vista_gym.suites.registry import suite_of
from vista_gym.wrappers.render_grid import RenderGrid
from vista_gym.wrappers.render_picture import RenderPicture
from vista_gym.wrappers.stack import renderer_of
from vista_renderers import make_renderer

type Env = gym.Env[Any, Any]


def game_function(name: str) -> Any:
    """The function of `module:function`. It is `None` for any other name, such as `module:Id`."""
    _, colon, rest = name.strip().partition(":")
    if colon and rest.isidentifier() and hasattr(load_module(name), rest):
        return None if any(spec.name == rest for spec in gym.registry.values()) else load(name)
    return None


def make_game(
    game: str | Callable[..., Env], env_args: Mapping[str, Any], frame_skip: int | None
) -> tuple[Env, int | None]:
    """The env of a full id or of a function, and how many times each action is still to be repeated around it."""
    if not isinstance(game, str):
        return _without_our_step_limit(game(**env_args)), frame_skip
    arguments = _picture_mode(game) | dict(env_args)
    own_skip = arguments.get("frameskip", gym.spec(game.rpartition(":")[2]).kwargs.get("frameskip"))
    if isinstance(own_skip, int) and (frame_skip or own_skip) > 1:
        # Atari skips frames inside the emulator, where the memory cannot see them.
        arguments["frameskip"], frame_skip = 1, frame_skip or own_skip
    try:
        return _without_our_step_limit(gym.make(game, **arguments)), frame_skip
    except TypeError as error:  # Gymnasium appends the arguments' values, which may hold a secret.
        raise SetupError(f"{game}: {str(error).partition(' was raised from')[0]}.") from None


def env_defaults(game: str | Callable[..., Env]) -> dict[str, Any]:
    """The stored form of what each env argument is when a run leaves it out."""
    return _id_defaults(game) if isinstance(game, str) else dict(Describer().describe("", defaults_of(game)))


def shows_grids(env: Env) -> bool:
    """Whether a renderer draws this env's observations, or could."""
    return renderer_of(env) is not None or env.observation_space.shape == (64, 64)


def with_renderer(env: Env, renderer: Any) -> Env:
    """An env of grids that takes no `renderer` argument, shown through this one."""
    return env if renderer_of(env) == make_renderer(renderer) else RenderGrid(env, renderer)


def with_picture_view(env: Env, view: Any) -> Env:
    """An env that has no grids, with its pictures shown through this view."""
    try:
        return RenderPicture(env, view)
    except ValueError as error:
        raise SetupError(f"{error} Or leave `renderer` out.") from None


def env_creator(env_id: str) -> Any:
    """The class or function that is registered under this id."""
    entry_point = gym.spec(env_id.rpartition(":")[2]).entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _picture_mode(env_id: str) -> dict[str, Any]:
    """An env with no renderer is asked for its picture, which is what the memory then keeps."""
    modes = getattr(env_creator(env_id), "metadata", {}).get("render_modes", ())
    return {"render_mode": "rgb_array"} if "rgb_array" in modes and not suite_of(env_id).takes_renderer else {}


@cache
def _id_defaults(env_id: str) -> dict[str, Any]:
    registered = gym.spec(env_id.rpartition(":")[2]).kwargs | _picture_mode(env_id)
    return dict(Describer().describe("", defaults_of(env_creator(env_id)) | registered))


def _without_our_step_limit(env: Env) -> Env:
    """Lift the step limit that our ids are registered with: budgets replace it, and can be raised.

    Another env's limit, such as CartPole's, is part of its task, and stays.
    """
    spec = env.unwrapped.spec
    if spec is None or spec.namespace != "vista" or spec.id not in gym.registry:
        return env
    outer: Any = None
    for layer in layers(env):
        limit = layer.spec.max_episode_steps if isinstance(layer, gym.wrappers.TimeLimit) and layer.spec else None
        if isinstance(layer, gym.Wrapper) and limit is not None and limit == gym.spec(spec.id).max_episode_steps:
            if outer is None:
                return layer.env
            outer.env = layer.env
            break
        outer = layer
    return env
