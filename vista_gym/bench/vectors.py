"""Our vector env with one worker and with several, beside arc-agi under Gymnasium's two vector envs."""

import copy
import gc
import multiprocessing
import os
import random
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from vista_gym.arc.engine import SIDE
from vista_gym.arc.files import find_game
from vista_gym.arc.official import OfficialGame
from vista_gym.bench.measuring import Unavailable, random_action, usable_cores
from vista_gym.bench.results import Figure, Figures
from vista_gym.suites.arc3.suite import ANY_GAME

WARM_UP_STEPS, ROUND_STEPS = 15, 15
"""The first steps after a fork are slow on both sides, as each page that is written is copied."""


class _OfficialEnv(gym.Env[Any, Any]):
    """arc-agi as a Gymnasium env that does the least it can: it has no reward, and no `info` to batch or send."""

    def __init__(self, game: OfficialGame) -> None:
        self.observation_space = gym.spaces.Box(0, 15, (SIDE, SIDE), np.uint8)
        self.action_space = gym.spaces.MultiDiscrete([8, SIDE, SIDE])
        self._game = copy.copy(game)  # The copies share one `Arcade`, and each makes a game of its own.

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return np.asarray(self._game.reset(0).frame[-1], np.uint8), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reply = self._game.step(action.tolist())
        return np.asarray(reply.frame[-1], np.uint8), 0.0, reply.state.name == "WIN", False, {}


def time_vectors(game: str, envs: int, workers: int, rounds: int) -> Figures:
    """The four vector envs take turns to play the same few steps, in which each env has random actions of its own."""
    if usable_cores() < workers:
        raise Unavailable(f"{workers} workers need {workers} cores, and this process has {usable_cores()}")
    if "fork" not in multiprocessing.get_all_start_methods():
        raise Unavailable("arc-agi's async envs are started by fork, which this system lacks")
    with ExitStack() as stack:
        if hasattr(os, "sched_setaffinity"):  # This process and its children are kept on as many cores as workers.
            cores = os.sched_getaffinity(0)
            stack.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, sorted(cores)[:workers])
        official_game = stack.enter_context(closing(OfficialGame(find_game(game))))
        official_game.reset(0)  # arc-agi now has the game's class, so that no forked process has to compile it.
        official = [partial(_OfficialEnv, official_game)] * envs
        ours = partial(gym.make_vec, ANY_GAME, envs, game=game, renderer="grid", game_seed=0, max_episode_steps=-1)
        gc.collect()
        gc.freeze()  # The forked processes are spared from collecting this one's objects, as our workers are spared.
        try:
            players: dict[str, Any] = {
                "one_worker": stack.enter_context(closing(ours())),
                "all_workers": stack.enter_context(closing(ours(workers=workers))),
                "official_sync": stack.enter_context(closing(SyncVectorEnv(official))),
                "official_async": stack.enter_context(closing(AsyncVectorEnv(official, context="fork"))),
            }
        finally:
            gc.unfreeze()
        states, *_ = [player.reset(seed=0)[1].get("state") for player in players.values()]
        choose = partial(random_action, random.Random(0), players["one_worker"].get_attr("game_actions")[0])
        gc.collect()
        totals = dict.fromkeys(players, 0.0)
        for number, steps in enumerate([WARM_UP_STEPS] + [ROUND_STEPS] * rounds):
            script: list[tuple[Any, Any]] = []  # The first player's actions and observations, for the others.
            for name, player in players.items():
                for step in range(steps):
                    actions = script[step][0] if step < len(script) else np.array([choose(s) for s in states])
                    start = time.perf_counter()
                    observations, *_, infos = player.step(actions)
                    totals[name] += time.perf_counter() - start if number else 0.0
                    if step == len(script):
                        script.append((actions, observations))
                        states = infos["state"]
                    elif not np.array_equal(observations, script[step][1]):
                        raise RuntimeError(f"{game} under {name} differs from our own play, so no ratio would hold.")
    return _figures(envs, workers, {name: envs * rounds * ROUND_STEPS / total for name, total in totals.items()})


def _figures(envs: int, workers: int, rates: dict[str, float]) -> Figures:
    """Each vector env's steps a second over all its envs, and ours as multiples."""
    ours, theirs = rates["all_workers"], max(rates["official_sync"], rates["official_async"])
    against = f"{envs} envs with `grid`, {workers} workers, against"
    return {
        **{name.replace("_", " "): Figure(rate, "steps/s") for name, rate in rates.items()},
        "scaling": Figure(ours / rates["one_worker"], "x", f"{against} one worker"),
        "speedup": Figure(ours / theirs, "x", f"{against} arc-agi's best of sync and async"),
    }
