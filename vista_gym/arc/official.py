"""The official toolkit, arc-agi, against which our speed and frames are compared. Playing does not need it."""

import json
import logging
import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from arcengine import GameAction

from vista_gym.arc.engine import CLICK
from vista_gym.arc.files import Folder, GameSource

_ACTIONS = tuple(GameAction)
_NAMED_GAME = """
class Game(GeneratedGame):
    def __init__(self, seed=0):
        super().__init__(seed, **{fields!r})
"""


def offline_arcade(games_dir: Folder) -> Any:
    """An `arc_agi.Arcade` on a folder's games, which contacts no server and leaves this process as it was."""
    # Importing arc_agi loads .env, and its scorecards log to stdout.
    with mock.patch.dict(os.environ), mock.patch.object(logging.getLogger("arc_agi.scorecard"), "disabled", True):
        import arc_agi

        os.environ.pop("OPERATION_MODE", None)
        mode, logger = arc_agi.OperationMode.OFFLINE, logging.getLogger(__name__)
        return arc_agi.Arcade(operation_mode=mode, environments_dir=os.fspath(games_dir), logger=logger)


class OfficialGame:
    """Any of our games as arc-agi plays it. There, RESET on an untouched level wipes the game."""

    def __init__(self, source: GameSource) -> None:
        self._name = source.task.name
        self._folder = tempfile.TemporaryDirectory()
        text, class_name = source.text, source.class_name
        if source.level_set:
            text, class_name = text + _NAMED_GAME.format(fields=vars(source.level_set)), "Game"
        folder = Path(self._folder.name)
        (folder / f"{class_name.lower()}.py").write_text(text, encoding="utf-8")
        (folder / "metadata.json").write_text(json.dumps({"game_id": "game-0", "class_name": class_name}))
        self._arcade = offline_arcade(folder)

    def reset(self, seed: int, level: int = 1) -> Any:
        """Make a new game and return arc-agi's opening reply."""
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            self.env = self._arcade.make("game", seed=seed)
        finally:
            np.random.set_state(state)
        if self.env is None or self.env.observation_space is None:
            raise RuntimeError(f"arc-agi could not load {self._name}.")
        if level == 1:
            return self.env.observation_space
        # arc-agi has no start level: move its game there, and have it restart that level.
        game = self.env._game
        game._current_level_index, game._score, game._action_count = level - 1, level - 1, 1
        return self.env.reset()

    def step(self, action: tuple[int, int, int]) -> Any:
        kind, x, y = action
        return self.env.step(_ACTIONS[kind], {"x": x, "y": y} if kind == CLICK else None)

    def close(self) -> None:
        self._folder.cleanup()
