"""The Gymnasium environment for public, custom and built-in ARC-AGI-3 games."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from vista_gym.arc.engine import RESET, SIDE, Engine, GameError, Grid, Outcome, parse_action
from vista_gym.arc.files import Folder, GameSource, find_game
from vista_gym.arc.local import LocalGame
from vista_gym.arc.state import EnvState, Scoring
from vista_gym.games.catalog import game_seed_of
from vista_gym.games.level_sets import LevelSet
from vista_gym.names import unknown, whole_number
from vista_gym.task import Task
from vista_gym.views import drawn_view, picture_of, view_for
from vista_renderers import Draw, make_renderer
from vista_renderers.composite import is_scheduled

if TYPE_CHECKING:
    from vista_gym.arc.controls import ArcControls
    from vista_gym.arc.scorecard import Scorecard
    from vista_gym.arc.window import Window


ACTION_FORM = "An action is three integers (action, x, y), with action from 0 to 7 and x, y from 0 to 63"
MAX_SEEDS = 1_000_000


class ArcEnv(gym.Env[Any, Any]):
    """One game under the competition's rules. docs/environments.md is the reference.

    Args:
        game: A public game such as `ls20`, a built-in one such as `gen-slide`, or any game in `games_dir`.
        renderer: What the agent observes: a name, an instance or `{"name": ..., **settings}`.
        reward: `levels` gives 1 for each level completed; `rhae` gives the gain in score, and needs baselines;
            `progress`, in a built-in game, shares each level's 1 out over the actions that lead to it.
        terminate_on_game_over: End the episode on GAME_OVER, where the competition lets the agent RESET.
        game_seed: Play this instance of the game after every reset.
        game_seeds: Each reset draws its instance from these. A built-in game's levels are generated once, and cached.
        rules: For gen-rules, the seed of the rules, goal and look. The game's own seed then draws only the layouts.
        levels: The first and last level of an episode, counted from 1.
        version: Play this version's files as they are, on their own baselines.
        games_dir: The folder of game files; else `ENVIRONMENTS_DIR`, else the user's cache.
        engine: `fast`, or `official` for arcengine as it is. The frames are the same.
        online: Play on the server at `ARC_BASE_URL`, with no game files.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        game: str | None = None,
        *,
        renderer: Any = "image",
        reward: Literal["levels", "rhae", "progress"] = "levels",
        terminate_on_game_over: bool = False,
        game_seed: int | None = None,
        game_seeds: Iterable[int] | None = None,
        rules: int | None = None,
        levels: Sequence[int] | None = None,
        version: str | None = None,
        games_dir: Folder | None = None,
        engine: Literal["fast", "official"] = "fast",
        online: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(game, str):
            raise ValueError(
                f"game must be a game's name, such as game='ls20', not {game!r}. For several games, use "
                "gym.make_vec or vista/multi-game-v0."
            )
        for kind, value, valid in (
            ("reward", reward, ["levels", "rhae", "progress"]),
            ("engine", engine, ["fast", "official"]),
            ("render mode", render_mode or "human", self.metadata["render_modes"]),
        ):
            if value not in valid:
                raise unknown(kind, value, valid)
        for name, flag in (("terminate_on_game_over", terminate_on_game_over), ("online", online)):
            if flag not in (True, False):
                raise ValueError(f"{name} must be True or False, not {flag!r}.")
        self.renderer = make_renderer(renderer)
        self._scheduled = is_scheduled(self.renderer)
        self.draws_views = isinstance(self.renderer, Draw)
        self.observation_space = self.renderer.space
        self.action_space = gym.spaces.MultiDiscrete([8, SIDE, SIDE])
        self.render_mode = render_mode
        self.game, self._version, self.online, self.reward = game, version, online, reward
        self.terminate_on_game_over = terminate_on_game_over
        self.game_seed = None if game_seed is None else whole_number("game_seed", game_seed, least=0)
        self.game_seeds = None if game_seeds is None else _checked_seeds(game_seeds)
        if self.game_seeds and game_seed is not None:
            raise ValueError("Give one of game_seed and game_seeds.")
        self.first_level, self._last_level = _checked_levels(levels)
        self._facts: dict[str, Any] = {}
        """What `info` has only under some arguments."""
        self.level_set: LevelSet | None = None
        self.restores = 0
        """How often `restore_state` has been called, so that a recorder can tell that history changed beneath it."""
        self.last_action: tuple[int, int, int] | None = None
        """The latest action as it reached the game, whatever a wrapper took in."""
        self._outcome: Outcome | None = None
        self._window: Window | None = None
        self._window_failed = False
        source = None if online else find_game(game, version, games_dir)
        if (rules is not None or reward == "progress") and not (source and source.level_set):
            raise ValueError("Only a built-in game that is played locally takes `rules` or reward='progress'.")
        if source:
            self._engine = LocalGame(self._with_levels(source, rules), fast=engine == "fast")
            self.metadata = {**self.metadata, "render_fps": self.task.fps}
        elif levels is not None or self.game_seeds:
            raise ValueError("A game played online takes neither `levels` nor `game_seeds`: the server decides them.")
        self.level_in(None)

    def _with_levels(self, source: GameSource, rules: int | None) -> GameSource:
        """The game with the levels that the arguments ask for. Raises a `ValueError` if it lacks them."""
        if last := self._last_level:
            count = source.level_set.count if source.level_set else LocalGame(source).start(0).levels
            if last > count:
                raise ValueError(f"{self.game} has levels 1 to {count}, so `levels` cannot end at {last}.")
            self._facts |= {"first_level": self.first_level} if self.first_level > 1 else {}
            self._facts |= {"level_limit": last} if last < count and not source.level_set else {}
        if source.level_set is None:
            return source
        level_set = replace(source.level_set, rules=rules, last=last)
        self._facts |= {} if rules is None else {"rules": level_set.rules}
        self.level_set = level_set.prepare(self.game_seeds) if self.game_seeds else level_set
        return replace(source, level_set=self.level_set)

    @cached_property
    def _engine(self) -> Engine:
        from vista_gym.arc.online import RemoteGame

        return RemoteGame(self.game, self._version)

    @property
    def task(self) -> Task:
        return self._engine.task

    @property
    def game_actions(self) -> tuple[int, ...]:
        """The ids from 1 to 7 that the game has. RESET, which every game has, is not listed."""
        return self._engine.game_actions

    @property
    def scorecard(self) -> Scorecard | None:
        """The card under which an online game is played."""
        return getattr(vars(self).get("_engine"), "scorecard", None)

    @property
    def controls(self) -> ArcControls:
        from vista_gym.arc.controls import ArcControls

        return ArcControls(self.renderer, self.latest_info)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start a new game. `options={"level": n}` starts at level n, counted from 1."""
        level = self.level_in(options)
        super().reset(seed=seed)
        seed, view = self.draw_episode(seed, self.np_random)
        self._facts |= {} if view is None else {"view": view}
        self._outcome = self.last_action = None
        outcome = self._engine.start(seed) if level == 1 else self._require_local("start at a level").start(seed, level)
        baselines = self._engine.baseline_actions
        if self.reward == "rhae" and len(baselines) < outcome.levels:
            raise ValueError(
                f"{self.game} has {len(baselines) or 'no'} baseline_actions for its {outcome.levels} levels, so a win "
                "has no score. Use reward='levels'."
            )
        self._seed, self._scoring = seed, Scoring(baselines, scored=level == 1 and bool(baselines))
        self._level_actions = [0] * outcome.levels
        return self._observe(outcome)

    def level_in(self, options: Mapping[str, Any] | None) -> int:
        """The level at which a reset with these options starts."""
        for option in (options or {}).keys() - {"level"}:
            raise unknown("reset option", option, ["level"])
        most = self._last_level or (self.level_set.count if self.level_set and self.level_set.cached else None)
        level = whole_number("level", (options or {}).get("level", self.first_level), most=most)
        if self.reward == "rhae" and level > 1:
            raise ValueError(f"An episode that starts at level {level} has no score. Use reward='levels'.")
        return level

    def draw_episode(self, seed: int | None, generator: np.random.Generator) -> tuple[int, dict[str, Any] | None]:
        """The game seed of an episode that is reset with this seed, and its view if views are drawn."""
        if seed is None:
            seed = int(generator.integers(2**31)) if self.game_seed is None or self.draws_views else 0
        return game_seed_of(vars(self), seed), drawn_view(self.renderer, seed).get("view")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play `(action, x, y)`.

        A step that changes nothing, such as RESET on an untouched level, returns the last frame once.
        """
        before = self._outcome
        if before is None or self._ended(before):
            raise gym.error.ResetNeeded("No episode is under way. Call reset() to start a new game.")
        kind, x, y = self.last_action = parse_action(action, 8, ACTION_FORM)
        progress = self._progress()
        if before.state == "GAME_OVER" and kind != RESET:
            outcome = self._unchanged(before)
        else:
            try:
                outcome = self._engine.act(kind, x, y)
            except GameError:
                self._outcome = None
                raise
            if kind == RESET and before.untouched:
                outcome = self._unchanged(before)
            self._level_actions[min(before.levels_completed, before.levels - 1)] += 1

        reward = 0.0 if outcome.levels_completed == before.levels_completed else self._level_up(before, outcome)
        reward += self._progress() - progress
        observation, info = self._observe(outcome)
        return observation, reward, self._ended(outcome), False, info

    def render(self) -> Any:
        """The renderer's picture of the last frame, or the default picture if it makes none."""
        if self._outcome is None:
            raise gym.error.ResetNeeded("There is no game to render. Call reset() first.")
        return self._picture(self._grid) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None
        if "_engine" in vars(self):
            self._engine.close()

    def latest_info(self) -> dict[str, Any]:
        """The `info` of the latest step, reset or restore."""
        if self._outcome is None:
            raise gym.error.ResetNeeded("There is no game under way. Call reset() first.")
        return self._info(self._outcome)

    def clone_state(self) -> EnvState:
        """The game, score and random generator as they are now, for `restore_state`. No wrapper's state is in it."""
        game = self._require_local("be cloned")
        if self._outcome is None:
            raise gym.error.ResetNeeded("There is no game to clone. Call reset() first.")
        return EnvState(
            task=self.task,
            position=game.position,
            outcome=self._outcome._replace(frames=()),
            grid=self._grid.tobytes(),
            scoring=self._scoring,
            level_actions=tuple(self._level_actions),
            generator=dict(self.np_random.bit_generator.state),
            generator_seed=self._np_random_seed,
            view=self._facts.get("view"),
        )

    def restore_state(self, state: EnvState) -> tuple[Any, dict[str, Any]]:
        """Go to a state of this game, cloned by any env in any process. Returns the observation and `info` there."""
        game = self._require_local("be restored")
        if not isinstance(state, EnvState):
            raise TypeError(f"restore_state takes what clone_state returned, not {type(state).__name__}.")
        if state.task != self.task:
            theirs, ours = (f"{task.name} {task.version} {task.sha256[:8]}".strip() for task in (state.task, self.task))
            raise ValueError(f"That state is from another game or other baselines: {theirs}, not {ours}.")
        self.restores += 1
        self._outcome = None
        game.go_to(state.position, state.grid)
        self._seed, self._scoring = state.position.seed, state.scoring
        self._level_actions = list(state.level_actions)
        self._facts |= {"view": state.view} if self.draws_views and state.view else {}
        self._np_random, self._np_random_seed = state.generator_like(self._np_random), state.generator_seed
        return self._observe(state.last_outcome())

    def __getstate__(self) -> dict[str, Any]:
        if self.online and "_engine" in vars(self):
            self._require_local("be copied")
        state = None if self._outcome is None else self.clone_state()
        return {**vars(self), "_outcome": None, "_window": None, "_state": state}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, render_mode=None)  # A copy opens no window until it is played.
        if state := vars(self).pop("_state"):
            self.restore_state(state)
        self.render_mode, self.restores = attributes["render_mode"], attributes["restores"]

    def _ended(self, outcome: Outcome) -> bool:
        if outcome.state == "GAME_OVER":
            return self.terminate_on_game_over
        return outcome.state == "WIN" or (self._last_level is not None and outcome.levels_completed >= self._last_level)

    def _progress(self) -> float:
        return self._engine.progress if self.reward == "progress" and isinstance(self._engine, LocalGame) else 0.0

    def _require_local(self, purpose: str) -> LocalGame:
        if self.online or not isinstance(self._engine, LocalGame):
            raise RuntimeError(f"A game played online can't {purpose}: the server holds its state.")
        return self._engine

    def _unchanged(self, outcome: Outcome) -> Outcome:
        return outcome._replace(frames=(self._grid.copy(),))

    def _level_up(self, before: Outcome, outcome: Outcome) -> float:
        """Update the score, and return the reward."""
        old = self._scoring
        self._scoring = old.after_level(sum(self._level_actions))
        if self.reward == "rhae":
            return self._scoring.score - old.score if self._scoring.scored else 0.0
        return float(outcome.levels_completed - before.levels_completed)

    def _observe(self, outcome: Outcome) -> tuple[Any, dict[str, Any]]:
        self._outcome = outcome
        self._grid: Grid = outcome.frames[-1].copy()  # The caller may write on the frames in `info`.
        if self.render_mode == "human":
            self._show(outcome.frames)
        info = self._info(outcome)
        return (view_for(self.renderer, info) if self._scheduled else self.renderer).render(self._grid), info

    def _info(self, outcome: Outcome) -> dict[str, Any]:
        baseline_actions, scored, score, _ = self._scoring
        return {
            "state": outcome.state,
            "levels_completed": outcome.levels_completed,
            "levels": outcome.levels,
            "seed": self._seed,
            "score": score,
            "scored": scored,
            "level_actions": tuple(self._level_actions),
            "baseline_actions": baseline_actions,
            "available_actions": action_mask(
                outcome.available_actions if outcome.state == "NOT_FINISHED" else ()
            ).copy(),
            "frames": outcome.frames,
            **(deepcopy(self._facts) if self.draws_views else self._facts),
        }

    def _picture(self, grid: Grid) -> Any:
        return picture_of(view_for(self.renderer, self.latest_info()), grid)

    def _show(self, frames: tuple[Grid, ...]) -> None:
        """Play frames in the window. With no screen or no pygame, warn once and let the game go on unseen."""
        if self._window is None and not self._window_failed:
            from vista_gym.arc.window import Window

            try:
                self._window = Window(self.task.name, self.task.fps)
            except (ImportError, RuntimeError) as error:
                self._window_failed = True
                logging.getLogger(__name__).warning("render_mode='human' shows nothing. %s", error)
        if self._window is not None:
            self._window.show([self._picture(frame) for frame in frames])


def _checked_seeds(seeds: Iterable[int]) -> tuple[int, ...]:
    listed = tuple(islice(seeds, MAX_SEEDS + 1)) if isinstance(seeds, Iterable) else ()
    if not 1 <= len(listed) <= MAX_SEEDS:
        raise ValueError(f"game_seeds must be a list or range of 1 to {MAX_SEEDS:,} seeds, not {seeds!r:.60}.")
    return tuple(whole_number("Each of game_seeds", seed, 0, 2**63 - 1) for seed in listed)


def _checked_levels(levels: Sequence[int] | None) -> tuple[int, int | None]:
    if levels is None:
        return 1, None
    if not (isinstance(levels, list | tuple) and len(levels) == 2):
        raise ValueError(f"levels must be the first and the last level, such as [1, 2], not {levels!r}.")
    first = whole_number("The first of levels", levels[0])
    return first, whole_number("The last of levels", levels[1], least=first)


@lru_cache(maxsize=256)
def action_mask(actions: tuple[int, ...]) -> NDArray[np.int8]:
    """For each of the eight actions, whether it is RESET or one of these. Callers share the array."""
    return np.array([action == RESET or action in actions for action in range(8)], dtype=np.int8)
