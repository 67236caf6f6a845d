"""Games, tasks and puzzles of our own, in each suite's upstream layout."""

import importlib.util
import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vista_gym.suites.browser.chromium import PROGRAMS

PAGES = Path(__file__).with_name("pages")

needs_browser = pytest.mark.skipif(
    not importlib.util.find_spec("playwright")
    or not any(map(shutil.which, [os.getenv("VISTA_CHROMIUM", ""), *PROGRAMS])),
    reason="needs the browser extra and Chromium",
)

GAME = """\
game_name: 01_walk
game_rules: |
  Coins lie to the right.
width: 160
height: 120
game_roles:
  - name: red
    prompt: {role_section: You are red., computer_use_controls_section: D collects.}
    computer_use_controls: {allowed_keys: [d, X, e, 1, " "], allow_clicks: true, hold_duration: 0.1}
    semantic_controls: [{id: right, binding: {action: press_key, key: d}}]
  - name: blue
    computer_use_controls: {allowed_keys: [ArrowRight], allow_clicks: false}
"""
TASK = """\
task_id: 01_01
task_prompt: Collect five coins.
game_url_suffix: "?coins=1"
evaluator_id: game_api_metric
evaluator_config:
  aggregate_score_fields: [game_state.coins.red, game_state.coins.blue]
  end_field: terminal.isTerminal
task_start_score_field: 1
task_target_score_field: 5
max_steps: 12
continue_on_fail: true
"""


def make_aigamestore(root):
    shutil.copytree(PAGES / "catch", root / "games" / "game6")
    return root


def make_gameworld(root, task=TASK, game=GAME):
    shutil.copytree(PAGES / "walk", root / "games" / "benchmark" / "01_walk")
    for name, text in (("games/01_walk", game), ("tasks/01_walk/01_01", task)):
        path = root / "catalog" / f"{name}.yaml"
        path.parent.mkdir(parents=True)
        path.write_text(text)
    return root


def draw_maze(seed, cells=9):
    """A maze with one way in at the top and three doors at the bottom, of which only one is reached; and that door."""
    rng, side = random.Random(seed), 2 * cells + 1
    free, path = np.zeros((side + 2, side), bool), [(1, 1)]
    free[0:2, 1] = True
    while path:
        y, x = path[-1]
        steps = [(y + dy, x + dx) for dy, dx in ((0, 2), (2, 0), (0, -2), (-2, 0))]
        if steps := [step for step in steps if min(step) > 0 and max(step) < side and not free[step]]:
            path.append(step := rng.choice(steps))
            free[step] = free[(y + step[0]) // 2, (x + step[1]) // 2] = True
        else:
            path.pop()
    doors, door = (1, cells, side - 2), rng.randrange(3)
    free[side:, doors] = free[side - 1, doors[door]] = True
    return Image.fromarray(free.repeat(8, 0).repeat(8, 1)), door


def make_babyvision(root, subtypes=("Maze", "Connect the lines", "Find the different")):
    """Even items are choices, odd ones blanks. Returns the lines as written."""
    (root / "images").mkdir(parents=True)
    items = []
    for number, subtype in enumerate(subtypes, 100):
        picture, door = draw_maze(number)
        picture.save(root / "images" / f"{number}.png")
        blank = number % 2
        items.append(
            {
                "taskId": number,
                "type": "Visual Tracking",
                "subtype": subtype,
                "image": f"images/{number}.png",
                "question": "Which door does the maze lead to?",
                "ansType": "blank" if blank else "choice",
                "options": [] if blank else ["left", "middle", "right"],
                "blankAns": f"Exit {7771 + door}" if blank else None,
                "choiceAns": None if blank else door,
                "coT": "Follow the zebra-striped wall.",
            }
        )
    write_items(root, items)
    return items


def write_items(root, items):
    (root / "meta_data.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
