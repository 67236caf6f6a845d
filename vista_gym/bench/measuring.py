"""What the parts share: the clock, the cores, and the actions that both sides play."""

import json
import os
import random
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from vista_gym.arc.engine import CLICK, RESET, SIDE
from vista_gym.arc.env import ArcEnv

type Action = tuple[int, int, int]


class Unavailable(Exception):
    """This machine lacks something that a measurement needs. The message says what."""


def seconds(call: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    """How long a call takes, by the wall clock."""
    start = time.perf_counter()
    call(*args, **kwargs)
    return time.perf_counter() - start


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_trace(folder: Path, game: str) -> list[Action]:
    path = folder / f"{game}.json"
    try:
        actions: list[Any] = [(*action, 0, 0)[:3] for action in json.loads(path.read_bytes())["actions"]]
    except (ValueError, KeyError, TypeError):
        actions = []
    if not actions:
        raise ValueError(f'{path} is not a trace. It should be JSON like {{"actions": [[1], [6, 20, 31], [0]]}}.')
    return actions


def random_action(draw: random.Random, game_actions: Sequence[int], state: str) -> Action:
    """One of the game's actions, or RESET after GAME_OVER."""
    kind = RESET if state == "GAME_OVER" else draw.choice(game_actions)
    return (kind, draw.randrange(SIDE), draw.randrange(SIDE)) if kind == CLICK else (kind, 0, 0)


def random_play(game: str, steps: int) -> list[Action]:
    """Seeded random actions, up to a win."""
    env, draw = ArcEnv(game, renderer="grid"), random.Random(0)
    state, actions = env.reset(seed=0)[1]["state"], list[Action]()
    while len(actions) < steps and state != "WIN":
        actions.append(random_action(draw, env.game_actions, state))
        state = env.step(actions[-1])[4]["state"]
    return actions


def play(player: Any, actions: Iterable[Any]) -> None:
    for action in actions:
        player.step(action)
