"""The built-in games' names and versions, and which seed an env plays."""

from collections.abc import Mapping
from typing import Any

NAMES = ("slide", "flip", "echo", "recall", "rules")

VERSION = "1"
"""The first version of every game. A seed's frames and baselines never change within a version."""


def versions(name: str) -> tuple[str, ...]:
    """A game's versions, as its `Task` names them. They are those of the ids -v0, -v1 and so on."""
    return (VERSION, "2") if name == "rules" else (VERSION,)


def game_seed_of(env_args: Mapping[str, Any], seed: int) -> int:
    """The seed of the game that an env with these arguments plays after `reset(seed=seed)`."""
    seeds, fixed = env_args.get("game_seeds"), env_args.get("game_seed")
    return int(seeds[seed % len(seeds)] if seeds else seed if fixed is None else fixed)
