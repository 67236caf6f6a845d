"""The suite of the built-in games."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from vista_gym import games
from vista_gym.arc.catalog import BUILT_IN_GAMES, FIXED_RULE_GAMES
from vista_gym.suites.arc3.suite import arc_env
from vista_gym.suites.record import EnvArgs, Game, Suite

RULES = "gen-rules"
DEFAULT_COUNT, MAX_COUNT = 30, 10_000


def _rule_games(split: str, env_args: EnvArgs) -> list[Game]:
    """The first `count` seeds of a split of gen-rules, each as a game."""
    arguments = dict(env_args)
    if type(count := arguments.pop("count", DEFAULT_COUNT)) is not int or not 1 <= count <= MAX_COUNT:
        raise ValueError(f"The `count` of rules-{split} must be from 1 to {MAX_COUNT:,}, not {count!r}.")
    return [Game(f"vista/{RULES}-v0", arguments | {"game_seed": n}, RULES) for n in games.rule_seeds(split, count)]


def _true_rules(game: str, turns: Sequence[Any]) -> str | None:
    return games.describe("rules", turns[0].info["seed"]).replace("\n", "\n\n") if game == RULES else None


SUITE = Suite(
    "gen",
    "Built-in games",
    "RHAE",
    envs=[arc_env(game, game=game) for game in BUILT_IN_GAMES],
    sets={
        "built-in": lambda env_args: [Game(f"vista/{game}-v0", env_args) for game in FIXED_RULE_GAMES],
        "rules-train": partial(_rule_games, "train"),
        "rules-test": partial(_rule_games, "test"),
    },
    seeded_games=[RULES],
    typical_actions=lambda game, env_args: [len(level) for level in games.solve(game.removeprefix("gen-"), 0)],
    true_rules=_true_rules,
    score_range=(0, 100),
    baseline="solver",
    takes_renderer=True,
    arc_rules=True,
)
