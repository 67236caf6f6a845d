"""Playing a game in this process. arcengine's types stay inside this module."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import arcengine
import numpy as np

from vista_gym.arc.engine import CLICK, RESET, SIDE, GameError, Turn
from vista_gym.arc.files import GameSource
from vista_gym.arc.loader import GameModule


class LocalGame:
    """An `Engine` for a game's source."""

    def __init__(self, source: GameSource, engine: str = "fast") -> None:
        self.task = source.task
        self.baseline_actions = source.task.baseline_actions
        self._source = source
        self._engine: Any = arcengine
        self._action_ids = tuple(self._engine.GameAction)
        self._game: Any = None

    @cached_property
    def game_actions(self) -> tuple[int, ...]:
        if self._source.actions:
            return self._source.actions
        return tuple(sorted(set(self._guarded("while loading", lambda: self._build(0)._available_actions)) - {RESET}))

    def start(self, seed: int, level: int = 1) -> Turn:
        game = self._guarded("while loading", lambda: self._build(seed))
        if not 1 <= level <= len(game._levels):
            raise ValueError(f"{self.task.name} has levels 1 to {len(game._levels)}, not {level}.")
        if self.task.suite == "gen":
            self.baseline_actions = tuple(game.baseline_actions)
        # The engine's own handle_reset asks ONLY_RESET_LEVELS what to do.
        restart = (
            game.full_reset if type(game).handle_reset is self._engine.ARCBaseGame.handle_reset else game.handle_reset
        )

        def open_game() -> None:
            del game.handle_reset
            restart()
            if level > 1:
                game._score = level - 1
                game.set_level(level - 1)

        game.handle_reset = open_game
        self._game = game
        return self._perform(RESET, 0, 0)

    def act(self, action: int, x: int, y: int) -> Turn:
        if action == RESET and self._turn.untouched:
            return self._turn  # The engine would wipe the whole game.
        return self._perform(action, x, y)

    def close(self) -> None:
        pass

    def _build(self, seed: int) -> Any:
        module = GameModule(self._source, self._engine)
        module.seed(seed)
        cls = module.names[self._source.class_name]
        if self.task.suite == "gen":
            return cls(name=self.task.name.removeprefix("gen-"), seed=seed)
        return cls(seed=seed) if "seed" in inspect.signature(cls).parameters else cls()

    def _perform(self, action: int, x: int, y: int) -> Turn:
        game = self._game
        request = self._engine.ActionInput(
            id=self._action_ids[action], data={"x": x, "y": y} if action == CLICK else {}
        )
        reply = self._guarded(f"on action {(action, x, y)}", lambda: game.perform_action(request, raw=True))
        # A copy: bp35 and lf52 overwrite buffers that they have returned.
        frames = np.array(reply.frame).astype(np.uint8)
        assert frames.shape[1:] == (SIDE, SIDE)
        self._turn = Turn(
            tuple(frames),
            game._state.value,
            game._score,
            game._win_score,
            tuple(game._available_actions),
            game._action_count == 0,
        )
        return self._turn

    def _guarded[T](self, when: str, call: Callable[[], T]) -> T:
        try:
            return call()
        except Exception as error:
            raise GameError(f"The game {self.task.name} raised {type(error).__name__} {when}: {error}") from error
