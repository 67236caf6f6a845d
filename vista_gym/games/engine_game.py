"""The built-in games as an arcengine game.

The env loads this file from source, on either copy of the engine, so its imports are absolute.
"""

from typing import Any

import numpy as np
from arcengine import ARCBaseGame, Camera, Level, RenderableUserDisplay

from vista_gym.games.drawing import Grid, bars, blank
from vista_gym.games.level_sets import LevelSet


class Screen(RenderableUserDisplay):
    """Shows a picture in place of any sprites."""

    def __init__(self) -> None:
        self.picture: Grid = blank(0)

    def render_interface(self, frame: np.ndarray) -> np.ndarray:
        frame[:] = self.picture
        return frame


class GeneratedGame(ARCBaseGame):
    """Plays the levels that `seed` draws for a `LevelSet` with these fields."""

    def __init__(self, seed: int = 0, **level_set: Any) -> None:
        self.puzzles = LevelSet(**level_set).levels(seed)
        self.baseline_actions = tuple(puzzle.baseline for puzzle in self.puzzles)
        self.screen = Screen()
        super().__init__(
            game_id=f"gen-{level_set['name']}",
            levels=[Level() for _ in self.puzzles],
            camera=Camera(interfaces=[self.screen]),
            available_actions=list(self.puzzles[0].actions),
            seed=seed,
        )

    def on_set_level(self, level: Level) -> None:
        self.puzzle = self.puzzles[self.level_index]
        self.actions_left = self.puzzle.budget
        self.animation: list[object] = []
        self._show(self.puzzle.start)

    def step(self) -> None:
        if not self.animation:
            action = (self.action.id.value, self.action.data.get("x", 0), self.action.data.get("y", 0))
            if action[0] not in self.puzzle.actions:
                self.complete_action()
                return
            self.actions_left -= 1
            self.animation = list(self.puzzle.act(self.position, action))
        self._show(self.animation.pop(0))
        if self.animation:
            return
        if self.puzzle.won(self.position):
            self.next_level()
        elif self.puzzle.lost(self.position) or not self.actions_left:
            self.lose()
        self.complete_action()

    def progress(self) -> float:
        """How far the level under way has come. It is 0 once the game is won, as at the start of a level."""
        return 0.0 if self.puzzle.won(self.position) else self.puzzle.progress(self.position)

    def _show(self, position: object) -> None:
        self.position = position
        self.screen.picture = self.puzzle.draw(position)
        self.screen.picture[-1] = bars(self.puzzle.budget)[self.actions_left]
