"""From a game's name, in any form, to its Gymnasium id and arguments."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from vista_agents.loading import load_module
from vista_gym.names import unknown
from vista_gym.suites.record import EnvArgs, Game
from vista_gym.suites.registry import all_suites, suite_of

type GameNames = str | EnvArgs | Sequence[str | EnvArgs]
"""A game or a set of games, a table with such a `name` and its own arguments, or a list of those."""


def resolve_game(name: str, env_args: EnvArgs | None = None) -> Game:
    """A game in the one form that it has however it was named, so that equal runs are seen to be equal.

    >>> [resolve_game(name).id for name in ("LS20", "gen-slide", "CartPole")]
    ['vista/arc3-ls20-v0', 'vista/gen-slide-v0', 'CartPole-v1']
    >>> resolve_game("vista/arc3-v0", {"game": "ls20"}) == resolve_game("ls20")
    True
    """
    suites, env_args = all_suites(), dict(env_args or {})
    module, _, given = name.strip().rpartition(":")
    if module:
        module = load_module(module).__name__  # It may have been spelled as a path, which Gymnasium cannot import.
    env_id = _registered_id(given) or _registered_id(f"vista/{given.lower()}")
    for suite in [suite_of(env_id)] if env_id else suites:
        if suite.find_game and (game := suite.find_game(env_id or given, env_args)):
            return game
    if env_id:  # A worker process needs the module too, to register the id for itself.
        return Game(f"{module}:{env_id}" if module and module != "vista_gym" else env_id, env_args)
    short_names = [env.kwargs.get("game", env.name) for suite in suites for env in suite.envs]
    raise unknown("game", given, get_close_matches(given, gym.registry, cutoff=0.6) or short_names)


def resolve_games(name: str, env_args: EnvArgs) -> Sequence[Game]:
    """The games of the set of that name, or else that one game.

    >>> len(resolve_games("rules-test", {"count": 3})), len(resolve_games("ls20", {}))
    (3, 1)
    """
    sets = {set_name: games for suite in all_suites() for set_name, games in suite.sets.items()}
    if (list_games := sets.get(name.strip().lower())) is None:
        try:
            return [resolve_game(name, env_args)]
        except ValueError as error:
            raise ValueError(f"{error} The sets of games are {', '.join(sets)}.") from None
    games = list_games(env_args)
    for key in (key for game in games for key, value in env_args.items() if game.env_args.get(key, value) != value):
        raise ValueError(f"The set {name!r} chooses `{key}` itself. Leave `{key}` out, or name one of its games.")
    return games


def at_stored_version(game: Game, name: str, stored_ids: Collection[object]) -> Game:
    """The game that `name` gave, at the version of these stored runs, unless the user has named a version.

    >>> at_stored_version(resolve_game("gen-rules"), "gen-rules", ["vista/gen-rules-v0"]).id
    'vista/gen-rules-v0'
    """
    stem, _, version = game.id.rpartition("-v")
    is_named = name.strip().endswith(f"-v{version}") or "version" in game.env_args
    if is_named or game.id in stored_ids or not version.isdigit():
        return game
    earlier = (f"{stem}-v{number}" for number in reversed(range(int(version))))
    return replace(game, id=next((env_id for env_id in earlier if env_id in stored_ids), game.id))


def resolve_arc_games(names: GameNames, env_args: EnvArgs) -> list[Game]:
    """All the games that `names` stand for, in order. Raises a `ValueError` unless each is an `ArcEnv`."""
    games: list[Game] = []
    for entry in names if isinstance(names, list | tuple) and names else [names]:
        arguments = {**env_args, **(entry if isinstance(entry, Mapping) else {"name": entry})}
        if not isinstance(name := arguments.pop("name", None), str):
            raise ValueError(
                "Name a game such as 'ls20' or a set such as 'public', or give a table with a `name`, or a list of "
                f"those; not {entry!r}."
            )
        games += resolve_games(name, arguments)
    for game in games:
        arc_arguments(game)
    return games


def arc_arguments(game: Game) -> dict[str, Any]:
    """The arguments with which `ArcEnv` plays this game. Raises a `ValueError` for any other kind of env."""
    arguments = {**gym.spec(game.id).kwargs, **game.env_args} if suite_of(game.id).arc_rules else {}
    if "game" not in arguments:
        raise ValueError(f"{game.id} is not a public, built-in or custom ARC game.")
    return arguments


def _registered_id(name: str) -> str | None:
    """The id of this name, at its highest version if it gives none."""
    try:
        namespace, name, version = parse_env_id(name)
    except gym.error.Error:
        return None
    env_id = get_env_id(namespace, name, find_highest_version(namespace, name) if version is None else version)
    return env_id if env_id in gym.registry else None
