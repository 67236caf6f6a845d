"""Many episodes of gen-rules in one process, stepped without the engine and drawn together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from vista_gym.arc.engine import RESET, SIDE
from vista_gym.arc.env import ACTION_FORM, ArcEnv, action_mask
from vista_gym.arc.state import Scoring
from vista_gym.arc.vector.env import reset_mask_in, seeds_for
from vista_gym.arc.vector.infos import Info
from vista_gym.games.drawing import bars
from vista_gym.games.drawn_rules.interpreter import Frame
from vista_gym.games.drawn_rules.level import Level
from vista_gym.games.drawn_rules.picture import paint
from vista_renderers.batch import BatchCanvas
from vista_renderers.composite import view_at
from vista_renderers.draw import view_of_spec
from vista_renderers.grid import CELLS

_BARS = bars(Level.budget).astype(np.uint8)


class _Episode:
    """What `ArcEnv` and its engine hold of one episode."""

    __slots__ = ("actions", "frame", "left", "level", "number", "progress", "scoring", "seed", "steps")

    level: Level
    frame: Frame
    number: int
    """Of the level, from 0."""
    left: int
    """The actions until the level is lost."""
    progress: float

    def __init__(self, seed: int, scoring: Scoring) -> None:
        self.seed, self.scoring, self.steps, self.actions = seed, scoring, 0, 0


class RulesVectorEnv(VectorEnv[Any, Any, Any]):
    """Gives the observations, rewards and ends that a `SyncVectorEnv` of copies of `env` gives.

    Its `info` has `state`, `levels_completed`, `levels`, `seed`, `score` and `available_actions`, and under a draw
    `view`, as an array of specs. It has no `frames`, since no animation is drawn.

    Args:
        env: An env of gen-rules with `game_seeds`, whose view is one array and no schedule. It is never played.
        max_episode_steps: As for `gym.make`; -1 is no limit.
        copy: With `False`, the observations are a view, which the next step overwrites.
    """

    def __init__(
        self,
        env: ArcEnv,
        num_envs: int,
        max_episode_steps: int = -1,
        *,
        copy: bool = True,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        assert env.level_set
        self._env, self._levels, self._step_limit = env, env.level_set, max_episode_steps
        self.num_envs, self.copy, self.autoreset_mode = num_envs, copy, AutoresetMode(autoreset_mode)
        self.metadata = {**env.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.action_space = batch_space(env.action_space, num_envs)
        self._canvas = BatchCanvas(env.renderer, num_envs)
        self.observation_space = _batched_box(env.observation_space, num_envs)
        self._generators: list[Any] = [None] * num_envs
        self._episodes: list[Any] = [None] * num_envs
        self._ended = np.zeros(num_envs, bool)
        self._grids = np.zeros((num_envs, CELLS), np.uint8)
        self._backdrops = np.zeros_like(self._grids)
        self._info: Info = {
            "state": np.full(num_envs, "NOT_FINISHED", object),
            "levels_completed": np.zeros(num_envs, np.int64),
            "levels": np.full(num_envs, self._levels.count),
            "seed": np.zeros(num_envs, np.int64),
            "score": np.zeros(num_envs),
            "available_actions": np.zeros((num_envs, 8), np.int8),
        } | ({"view": np.full(num_envs, None, object)} if env.draws_views else {})

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Reset the envs, or those in `options["reset_mask"]`. A seed of n gives them n, n + 1 and so on."""
        seeds, mask = seeds_for(seed, self.num_envs), reset_mask_in(options, self.num_envs)
        level = self._env.level_in({name: value for name, value in (options or {}).items() if name != "reset_mask"})
        if mask is not None and None in self._episodes:
            raise gym.error.ResetNeeded("Reset all the envs before any is reset alone.")
        for env in range(self.num_envs) if mask is None else np.flatnonzero(mask).tolist():
            self._begin(env, seeds[env], level)
        return self._observe(), self._infos(mask)

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]:
        given = np.asarray(actions)
        if given.shape != (self.num_envs, 3) or given.dtype.kind not in "iu":
            raise ValueError(f"{ACTION_FORM}. {self.num_envs} envs need as many, not {given.shape} {given.dtype}.")
        if (wrong := (given < 0) | (given >= (8, SIDE, SIDE))).any():
            raise ValueError(f"{ACTION_FORM}, not {given[wrong.any(axis=1)][0].tolist()}.")
        if None in self._episodes or (self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any()):
            raise gym.error.ResetNeeded("Some envs have no episode under way. Call reset() for them first.")
        rewards, terminations = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        truncations, restarting = np.zeros(self.num_envs, bool), self._ended.tolist()
        for env, (episode, action) in enumerate(zip(self._episodes, given.tolist(), strict=True)):
            if restarting[env]:
                self._begin(env)
                continue
            if reward := self._act(env, episode, action):
                rewards[env] = reward
            if episode.frame.won or (not episode.left and self._env.terminate_on_game_over):
                terminations[env] = True
            episode.steps += 1
            if episode.steps == self._step_limit:
                truncations[env] = True
        self._ended, final = terminations | truncations, {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._ended.any():
            final = self._restart_at_once(self._ended.copy())
        return self._observe(), rewards, terminations, truncations, self._infos() | final

    def _act(self, env: int, episode: _Episode, action: list[int]) -> float:
        """Play one action as `ArcEnv` and the engine do, and return its reward."""
        level, before = episode.level, episode.progress
        episode.actions += bool(episode.left or action[0] == RESET)
        if action[0] == RESET:
            self._enter(env, episode, episode.number)
        elif episode.left and action[0] in level.actions:
            was_stuck, episode.left = episode.frame.stuck, episode.left - 1
            frame = episode.frame = level.result(episode.frame, action)
            if frame.won:
                return self._finish_level(env, episode, before)
            if frame.stuck != was_stuck:
                self._backdrops[env] = level.backdrop(frame).ravel()
            if not episode.left:
                self._set_state(env, "GAME_OVER")
            if self._env.reward == "progress":
                episode.progress = level.progress(frame)
        return episode.progress - before

    def _finish_level(self, env: int, episode: _Episode, progress: float) -> float:
        old = episode.scoring
        if old.scored:  # A level's baseline is read when it is needed, so that later levels stay on disk.
            baselines = list(old.baseline_actions)
            baselines[episode.number] = episode.level.baseline
            episode.scoring = old._replace(baseline_actions=tuple(baselines)).after_level(episode.actions)
        self._info["score"][env] = episode.scoring.score
        if episode.number + 1 < self._levels.count:
            self._enter(env, episode, episode.number + 1)
        else:
            self._info["levels_completed"][env] += 1
            self._set_state(env, "WIN")
        return episode.scoring.score - old.score if self._env.reward == "rhae" else 1 - progress

    def _begin(self, env: int, seed: int | None = None, level: int | None = None) -> None:
        if seed is not None or self._generators[env] is None:
            self._generators[env] = np_random(seed)[0]
        game_seed, view = self._env.draw_episode(seed, self._generators[env])
        level = level or self._env.first_level
        episode = self._episodes[env] = _Episode(game_seed, Scoring((0,) * self._levels.count, scored=level == 1))
        self._canvas.set_view(env, self._env.renderer if view is None else view_at(view_of_spec(view)))
        self._info["seed"][env], self._info["score"][env], self._ended[env] = game_seed, 0, False
        if view is not None:
            self._info["view"][env] = view
        self._enter(env, episode, level - 1)

    def _enter(self, env: int, episode: _Episode, number: int) -> None:
        """Start a level afresh."""
        level: Any = self._levels.level(episode.seed, number)
        episode.level, episode.number, episode.frame = level, number, level.start
        episode.left, episode.progress = level.budget, 0.0
        self._backdrops[env] = level.backdrop(level.start).ravel()
        self._info["levels_completed"][env] = number
        self._set_state(env, "NOT_FINISHED", level.actions)

    def _set_state(self, env: int, state: str, actions: tuple[int, ...] = ()) -> None:
        self._info["state"][env], self._info["available_actions"][env] = state, action_mask(actions)

    def _restart_at_once(self, ended: NDArray[np.bool_]) -> Info:
        """Reset the envs that have just ended, and return what `info` keeps of their last step."""
        envs, last = np.flatnonzero(ended).tolist(), np.full(self.num_envs, None, object)
        self._draw()
        final = {"final_obs": last, "_final_obs": ended, "final_info": self._infos(ended), "_final_info": ended.copy()}
        for env in envs:
            last[env] = self._canvas.observations[env].copy()
            self._begin(env)
        return final

    def _draw(self) -> None:
        stamps, counts, grids = list[int](), list[int](), self._grids
        for episode in self._episodes:
            stamps += (own := episode.level.stamps(episode.frame))
            counts.append(len(own))
        grids[:] = self._backdrops
        paint(grids, stamps, np.arange(self.num_envs).repeat(counts))
        grids[:, -SIDE:] = _BARS.take([episode.left for episode in self._episodes], axis=0)
        self._canvas.draw(grids)

    def _observe(self) -> NDArray[np.uint8]:
        self._draw()
        return self._canvas.observations.copy() if self.copy else self._canvas.observations

    def _infos(self, mask: NDArray[np.bool_] | None = None) -> Info:
        mask = np.ones(self.num_envs, bool) if mask is None else mask
        return {name: values.copy() for name, values in self._info.items()} | {f"_{n}": mask.copy() for n in self._info}


def _batched_box(space: Any, count: int) -> gym.spaces.Box:
    """What `batch_space` gives, without its four arrays of bounds, each as large as all the observations."""
    box = gym.spaces.Box(space.low, space.high, dtype=space.dtype)
    box._shape = (count, *space.shape)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, name, np.broadcast_to(getattr(space, name), box.shape))
    return box
