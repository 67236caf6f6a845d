"""What an environment is, for the record: reports compare runs only where this agrees."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
from pydantic import BaseModel, ConfigDict


class Task(BaseModel):
    """An env's `task` attribute: which game of which suite it is."""

    model_config = ConfigDict(frozen=True)

    suite: str
    """The name of its `Suite`."""
    name: str
    """The game or item within the suite, such as `ls20` or `gen-slide`."""
    version: str = ""
    sha256: str = ""
    """Of the game's source or the item's data, where there is one."""
    baseline: str | None = None
    """Whose play the score is measured against, such as `human` or `solver`."""
    baseline_actions: tuple[int, ...] = ()
    """That play's actions for each level, where they do not vary with the seed."""
    fps: float = 10
    """The rate at which a turn's frames are meant to be watched."""


def own_task(env: gym.Env[Any, Any]) -> Task | None:
    """The `task` of the outermost layer that has one. Other envs use that name for other things."""
    if isinstance(task := getattr(env, "task", None), Task):
        return task
    return own_task(env.env) if isinstance(env, gym.Wrapper) else None
