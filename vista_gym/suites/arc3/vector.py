"""The vector entry points of the ARC ids. docs/environments.md is the reference."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from vista_gym.arc.env import MAX_SEEDS, ArcEnv
from vista_gym.arc.vector.env import BlockVectorEnv, OneWorkerVectorEnv
from vista_gym.arc.vector.rules import RulesVectorEnv
from vista_gym.names import whole_number
from vista_gym.suites.arc3.suite import MULTI_GAME
from vista_gym.suites.record import Game
from vista_gym.suites.registration import GameNames, arc_arguments, resolve_arc_games
from vista_renderers import Draw
from vista_renderers.composite import is_scheduled

type Env = gym.Env[Any, Any]
type Wrappers = Sequence[Callable[[Env], Env]]

VECTOR_ARGS = ("workers", "frames", "wrappers", "vector_kwargs", "autoreset_mode", "copy", "context")
"""The arguments of `gym.make_vec` that are for the vector env. All others are for each env."""


def make_arc_envs(num_envs: int, game: GameNames | None = None, **arguments: Any) -> VectorEnv[Any, Any, Any]:
    """Envs that each play one game. The games, or those of a set, are dealt to them in turn.

    Frames and array observations come back through shared memory, and all else is pickled. The workers end with this
    process, even if it is killed.

    >>> import gymnasium as gym, vista_gym
    >>> gym.make_vec("vista/arc3-v0", 3, game=["gen-slide", "gen-flip"]).get_attr("game")
    ('gen-slide', 'gen-flip', 'gen-slide')
    """
    if game is None:
        raise ValueError("Say what to play with `game`, such as game='ls20' or game=['ls20', 'ft09'].")
    vector_args, env_args = _split(arguments)
    games = resolve_arc_games(game, env_args)
    if len(games) > whole_number("num_envs", num_envs):
        raise ValueError(
            f"num_envs={num_envs} would leave some of the {len(games)} games unplayed. Make at least {len(games)} "
            f"envs, or let each draw a game at every reset: gym.make_vec({MULTI_GAME!r}, {num_envs}, games=...)."
        )
    if len(games) == 1 and (batch := _batched(games[0], num_envs, vector_args)):
        return batch
    return _vectorize(list(islice(cycle(games), num_envs)), **vector_args)


def _batched(game: Game, num_envs: int, vector_args: Mapping[str, Any]) -> RulesVectorEnv | None:
    """The batched env of gen-rules with `game_seeds`, unless the arguments ask for what only separate envs have."""
    arguments = arc_arguments(game)
    limit = arguments.pop("max_episode_steps")
    if arguments["game"] != "gen-rules" or arguments.get("game_seeds") is None or arguments.get("render_mode"):
        return None
    if vector_args.get("wrappers") or vector_args.get("frames") or arguments.get("engine", "fast") != "fast":
        return None
    arguments.pop("disable_env_checker", None)
    env = ArcEnv(**arguments)
    views = env.renderer.parts if isinstance(env.renderer, Draw) else (env.renderer,)
    if env.observation_space.dtype != np.uint8 or any(map(is_scheduled, views)):
        return None
    options = {name: vector_args[name] for name in ("copy", "autoreset_mode") if name in vector_args}
    return RulesVectorEnv(env, num_envs, limit, **options)


def make_multi_game_envs(num_envs: int, **arguments: Any) -> VectorEnv[Any, Any, Any]:
    """Envs that each draw a game at every reset."""
    vector_args, env_args = _split(arguments)
    return _vectorize([Game(MULTI_GAME, env_args)] * whole_number("num_envs", num_envs), **vector_args)


def _split(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The vector env's arguments, and each env's."""
    env_args = {"max_episode_steps": -1, **arguments}  # Gymnasium passes the spec's limit, if it has one.
    if isinstance(seeds := env_args.get("game_seeds"), Iterator):  # Every env needs them all.
        env_args["game_seeds"] = list(islice(seeds, MAX_SEEDS + 1))
    vector_args = {name: env_args.pop(name) for name in VECTOR_ARGS if name in env_args}
    return {**vector_args.pop("vector_kwargs", {}), **vector_args}, env_args


def _vectorize(
    games: Sequence[Game],
    workers: int = 1,
    frames: bool = True,
    wrappers: Wrappers = (),
    context: str | None = None,
    **options: Any,
) -> VectorEnv[Any, Any, Any]:
    if frames not in (True, False):
        raise ValueError(f"frames must be True or False, not {frames!r}.")
    env_fns = [partial(_make_env, game, wrappers if frames else [*wrappers, _WithoutFrames]) for game in games]
    try:
        if whole_number("workers", workers) == 1:
            return OneWorkerVectorEnv(env_fns, **options)
        return BlockVectorEnv(env_fns, workers, context=context, **options)
    except RuntimeError as error:
        if "space" in str(error) and any(hasattr(getattr(wrap, "func", wrap), "action_masks") for wrap in wrappers):
            error.add_note("Give FlatActions all_actions=True, so that every game has the same space.")
        raise


def _make_env(game: Game, wrappers: Wrappers) -> Env:
    env = gym.make(game.id, **game.env_args)
    for wrap in wrappers:
        env = wrap(env)
    return env


class _WithoutFrames(gym.Wrapper[Any, Any, Any, Any]):
    """Leaves `frames` out of `info`. It goes outermost, since other wrappers read them."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, _without_frames(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, _without_frames(info)


def _without_frames(info: dict[str, Any]) -> dict[str, Any]:
    info = info.copy()
    info.pop("frames", None)
    return info
