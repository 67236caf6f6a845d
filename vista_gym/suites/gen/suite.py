"""The suite of the built-in games."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gymnasium.envs.registration import EnvSpec

from vista_gym import games
from vista_gym.arc.catalog import BUILT_IN_GAMES, FIXED_RULE_GAMES, built_in_id, built_in_versions
from vista_gym.suites.arc3.suite import arc_env, built_in_game
from vista_gym.suites.record import EnvArgs, Game, Suite

RULES = "gen-rules"
DEFAULT_COUNT, MAX_COUNT = 30, 10_000


def _rule_games(split: str, env_args: EnvArgs) -> list[Game]:
    """The first `count` seeds of a split of gen-rules, each as a game."""
    arguments = dict(env_args)
    if type(count := arguments.pop("count", DEFAULT_COUNT)) is not int or not 1 <= count <= MAX_COUNT:
        raise ValueError(f"The `count` of rules-{split} must be from 1 to {MAX_COUNT:,}, not {count!r}.")
    game = built_in_game(RULES, arguments)
    return [Game(game.id, {**game.env_args, "game_seed": n}, RULES) for n in games.rule_seeds(split, count)]


def _registrations(game: str) -> list[EnvSpec]:
    *earlier, _ = built_in_versions(game)
    pinned = [arc_env(built_in_id(game, version), game=game, version=version) for version in earlier]
    return [*pinned, arc_env(built_in_id(game), game=game)]


def _true_rules(game: str, turns: Sequence[Any]) -> str | None:
    info = turns[0].info
    return (
        games.describe("rules", info["seed"], rules=info.get("rules")).replace("\n", "\n\n") if game == RULES else None
    )


SUITE = Suite(
    "gen",
    "Built-in games",
    "RHAE",
    envs=[spec for game in BUILT_IN_GAMES for spec in _registrations(game)],
    sets={
        "built-in": lambda env_args: [Game(f"vista/{game}-v0", env_args) for game in FIXED_RULE_GAMES],
        "rules-train": partial(_rule_games, "train"),
        "rules-test": partial(_rule_games, "test"),
    },
    find_game=lambda name, env_args: built_in_game(RULES, env_args) if name == built_in_id(RULES) else None,
    seeded_games=[RULES],
    typical_actions=lambda game, env_args: [len(level) for level in games.solve(game.removeprefix("gen-"), 0)],
    true_rules=_true_rules,
    score_range=(0, 100),
    baseline="solver",
    takes_renderer=True,
    arc_rules=True,
)
