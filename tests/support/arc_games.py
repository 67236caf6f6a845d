"""A small game in the official layout, and ways to play games beside arc-agi."""

import json
import random
from contextlib import closing

import numpy as np

from vista_gym.arc.files import find_game
from vista_gym.arc.official import OfficialGame

WALK = '''
import numpy as np
from arcengine import ARCBaseGame, Camera, GameAction, Level, Sprite

levels = [Level([Sprite([[8 + n]], name="hero")], grid_size=(8, 8)) for n in range(3)]


class Walk(ARCBaseGame):
    """ACTION4 twice finishes a level, ACTION1 loses, ACTION2 goes down, and a click moves the hero there."""

    def __init__(self):
        super().__init__("walk", levels, Camera(), available_actions=[1, 2, 4, 6])

    def step(self):
        [hero] = self.current_level.get_sprites()
        match self.action.id:
            case GameAction.ACTION1:
                self.lose()
            case GameAction.ACTION2:
                hero.move(0, 1)
            case GameAction.ACTION4:
                hero.move(1, 0)
                if hero.x == 2:
                    self.next_level()
            case GameAction.ACTION6:
                hero.set_position(*self.camera.display_to_grid(self.action.data["x"], self.action.data["y"]))
            case GameAction.ACTION5:
                pass  # FIVE
        self.complete_action()
'''
RESET, LOSE, DOWN, UNAVAILABLE, RIGHT, FIVE = ((action, 0, 0) for action in range(6))


def write_game(root, five="pass", *, source=WALK, game="walk", version="v1", **metadata):
    """Save the game `walk`, whose ACTION5 runs the statement `five`. Returns its folder."""
    folder = root / game / version
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "walk.py").write_text(source.replace("pass  # FIVE", five))
    metadata = {"game_id": f"{game}-{version}", "class_name": "Walk", "baseline_actions": [2, 2, 2], **metadata}
    (folder / "metadata.json").write_text(json.dumps(metadata))
    return folder


def official_game(game, games_dir=None):
    return closing(OfficialGame(find_game(game, games_dir=games_dir)))


def random_action(draw: random.Random, actions, grid):
    """Clicks favour rare colours, which are where a game's controls are."""
    kind = draw.choice(actions)
    if kind != 6:
        return kind, 0, 0
    cells = np.flatnonzero(grid == draw.choice(np.flatnonzero(np.bincount(grid.ravel()))))
    y, x = divmod(int(draw.choice(cells)), 64)
    return 6, x, y


def play_randomly(env, info, steps, seed=0):
    """Yield (action, info) for random play with an occasional RESET, up to a win."""
    draw = random.Random(seed)
    for _ in range(steps):
        if info["state"] == "WIN":
            return
        if info["state"] == "GAME_OVER" or draw.random() < 0.005:
            action = RESET
        else:
            action = random_action(draw, env.unwrapped.game_actions, info["frames"][-1])
        info = env.step(action)[4]
        yield action, info


def facts(info):
    """`info` in a form that `==` compares."""
    return {
        key: np.asarray(value).tobytes() if key in ("frames", "available_actions") else value
        for key, value in info.items()
    }
