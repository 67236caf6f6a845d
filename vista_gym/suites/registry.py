"""The suites by name: ours, those registered in this process, and those of installed packages."""

from __future__ import annotations

import importlib
import warnings
from functools import cache
from pathlib import Path

import gymnasium as gym

from vista_gym.suites.record import Suite

ENTRY_POINT_GROUP = "vista_gym.suites"
PLAIN_ENVS = Suite("gymnasium", "Gymnasium", "return", folder_args=(), sums_rewards=True)
"""The suite of every env that belongs to no other."""

_suites: dict[str, Suite] = {PLAIN_ENVS.name: PLAIN_ENVS}


def register_suite(suite: Suite) -> None:
    """Make a suite and its Gymnasium ids known in this process. A later one of the same name replaces it."""
    if not isinstance(suite, Suite):
        raise ValueError(f"Register a vista_gym.Suite, not {suite!r}.")
    for other in _suites.values():
        if other.name != suite.name and (taken := other.sets.keys() & suite.sets.keys()):
            raise ValueError(f"The suite {other.name} already has a set called {min(taken)!r}. Choose another name.")
    _suites[suite.name] = suite
    for env in suite.envs:
        gym.registry[env.id] = env


@cache
def register_our_suites() -> None:
    """Register the record in each suite's folder."""
    for path in sorted(Path(__file__).parent.glob("*/suite.py")):
        register_suite(importlib.import_module(f"{__package__}.{path.parent.name}.suite").SUITE)


def all_suites() -> list[Suite]:
    """Every suite, with those of installed packages."""
    _register_installed_suites()
    return list(_suites.values())


def find_suite(name: str) -> Suite:
    """The suite of that name. A stored run may name one that is not here, and gets a stand-in that says so."""
    _register_installed_suites()
    note = f"The suite {name} is not installed here, so this is the plain mean of its raw scores, not its own metric."
    return _suites.get(name) or Suite(name, name, "raw score", note=note)


def suite_of(env_id: str | None) -> Suite:
    """The suite that has this Gymnasium id, or else the suite of all other envs."""
    bare = (env_id or "").rpartition(":")[2]
    return next((suite for suite in all_suites() for env in suite.envs if env.id == bare), PLAIN_ENVS)


@cache
def _register_installed_suites() -> None:
    from importlib.metadata import entry_points  # It takes longer to import than all of vista_gym.

    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            register_suite(point.load())
        except Exception as error:  # One broken package must not stop the runs that do not use it.
            warnings.warn(f"The installed suite {point.value} fails to load: {error}", stacklevel=2)
