"""The ARC-AGI-3 suite."""

from __future__ import annotations

from typing import Any

from gymnasium.envs.registration import EnvSpec, VectorizeMode

from vista_gym.arc.catalog import BUILT_IN_GAMES, PUBLIC_GAMES, built_in_id, built_in_versions
from vista_gym.suites.record import EnvArgs, Game, Suite

ANY_GAME, MULTI_GAME = "vista/arc3-v0", "vista/multi-game-v0"


class _SpecArguments(dict[str, Any]):
    """A spec's `kwargs`, through which `gym.make_vec`'s `wrappers` and `vector_kwargs` reach our vector entry points.

    `make_vec` refuses those two for an id that has such an entry point. But it first pops each from the spec's
    `kwargs`, with the caller's value as the default. So this keeps the value as an argument, and answers that there
    is none. Under `vectorization_mode="sync"` or `"async"`, which is popped before them, it is a plain dict.
    """

    _for_entry_point = False

    def pop(self, key: str, *default: Any) -> Any:
        value = super().pop(key, *default)
        if key == "vectorization_mode":
            self._for_entry_point = value in (None, "vector_entry_point", VectorizeMode.VECTOR_ENTRY_POINT)
        elif key in ("wrappers", "vector_kwargs") and value and self._for_entry_point:
            self[key] = value
            return {}
        return value

    def copy(self) -> _SpecArguments:
        return _SpecArguments(self)  # A vector env's own spec has a copy, and must make the same env again.


def arc_env(env_id: str, **kwargs: str) -> EnvSpec:
    """The registration of an id of `ArcEnv`."""
    return _spec(env_id, "vista_gym.arc.env:ArcEnv", "make_arc_envs", kwargs)


def _spec(env_id: str, entry_point: str, make_envs: str, kwargs: EnvArgs) -> EnvSpec:
    return EnvSpec(
        env_id,
        entry_point,
        max_episode_steps=2000,  # The paper's limit on actions.
        kwargs=_SpecArguments(kwargs),
        vector_entry_point=f"vista_gym.suites.arc3.vector:{make_envs}",
    )


def _public(name: str, env_args: EnvArgs) -> Game:
    return Game(f"vista/arc3-{name}-v0", env_args, name)


def built_in_game(name: str, env_args: EnvArgs) -> Game:
    """A built-in game, under the id of the version that the arguments name."""
    version = env_args.get("version")
    if version not in built_in_versions(name) or version == built_in_versions(name)[-1]:
        return Game(built_in_id(name), env_args)
    return Game(built_in_id(name, version), {key: value for key, value in env_args.items() if key != "version"})


def _folder(env_args: EnvArgs) -> list[Game]:
    """Every version of every game in a folder. One whose files are broken is listed too, and fails alone."""
    from vista_gym.arc.files import games_folder, scan_games, version_argument

    root, games = games_folder(env_args.get("games_dir")), []
    for name, versions in scan_games(root).items():
        for version in versions:
            chosen = version_argument(name, version) if name in PUBLIC_GAMES or len(versions) > 1 else None
            games.append(Game(ANY_GAME, {**env_args, "game": name} | ({"version": chosen} if chosen else {}), name))
    if not games:
        raise ValueError(f"{root} holds no game. Give the folder above the games' metadata.json files as `games_dir`.")
    return games


def _find_game(name: str, env_args: EnvArgs) -> Game | None:
    """A public or built-in game has an id of its own. Any other is `vista/arc3-v0` with `game=`."""
    from vista_gym.arc.files import games_on_disk, split_game_id

    arguments, named_by_argument = dict(env_args), name == ANY_GAME
    if name == MULTI_GAME or (named_by_argument and "game" not in arguments):
        return None
    name = str(arguments.pop("game")) if named_by_argument else name
    short = name.lower().removeprefix("vista/").removeprefix("arc3-").removesuffix("-v0")
    if short in PUBLIC_GAMES:
        return _public(short, arguments)
    if short in BUILT_IN_GAMES:
        return built_in_game(short, arguments)
    if arguments.get("online"):
        return Game(ANY_GAME, arguments | {"game": name}, split_game_id(short)[0])
    if named_by_argument or (arguments.get("games_dir") and "/" not in name):
        return Game(ANY_GAME, arguments | {"game": name})
    base, version = split_game_id(short)
    if (known := {game.lower(): game for game in (*PUBLIC_GAMES, *games_on_disk())}.get(base)) is None:
        return None
    return Game(ANY_GAME, arguments | {"game": known if version is None else f"{known}-{version}"})


SUITE = Suite(
    "arc3",
    "ARC-AGI-3",
    "RHAE",
    envs=[
        arc_env(ANY_GAME),
        *(arc_env(f"vista/arc3-{game}-v0", game=game) for game in PUBLIC_GAMES),
        _spec(MULTI_GAME, "vista_gym.suites.arc3.multi_game:MultiGameEnv", "make_multi_game_envs", {}),
    ],
    sets={"public": lambda env_args: [_public(game, env_args) for game in PUBLIC_GAMES], "folder": _folder},
    typical_actions=lambda game, env_args: PUBLIC_GAMES[game].baseline_actions if game in PUBLIC_GAMES else (),
    find_game=_find_game,
    score_range=(0, 100),
    baseline="human",
    takes_renderer=True,
    arc_rules=True,
    on_arc_server=True,
)
