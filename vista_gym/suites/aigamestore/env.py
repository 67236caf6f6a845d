"""One AI GameStore game as an environment."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from vista_agents.protocols import Brief, Region
from vista_gym.names import unknown
from vista_gym.suites.aigamestore.controls import HOLD, KEYS, SEGMENTS, TAP, AIGameStoreControls, action_space
from vista_gym.suites.aigamestore.libraries import copies_for
from vista_gym.suites.aigamestore.suite import HUMAN_MEDIANS
from vista_gym.suites.browser import TICKS_PER_SECOND, BrowserEnv, Outcome, Page, Site
from vista_gym.suites.data import data_folder
from vista_gym.task import Task

DECISIONS = 120
SEGMENT_TICKS = TICKS_PER_SECOND // SEGMENTS
VIEWPORT = (800, 900)  # room for the largest canvas under its instructions
RESTART: Sequence[Mapping[str, int]] = ({"KeyR": TAP}, {}, {"Enter": TAP}, {}, {})
OBJECTIVE = "Reach as high a score as you can. Your best score counts, so play again when a game ends."

_STATE = """() => {
    const state = window.getGameState?.();
    return state && { score: state.score, phase: state.gamePhase };
}"""
_CANVAS = """() => {
    const canvas = document.querySelector("#defaultCanvas0") ?? document.querySelector("canvas");
    const box = canvas?.getBoundingClientRect();
    return box?.width && [box.x, box.y, box.width, box.height].map(Math.round);
}"""
_INSTRUCTIONS = """() => ["gameDescription", "gameControls"].map((id) => document.getElementById(id)?.innerText)"""


class AIGameStoreEnv(BrowserEnv):
    """One of the ten games, played for 120 actions of one second. `info["score"]` is the best raw score so far.

    `games_dir` is a clone of `lance-ying/aigamestore_harness`, or its `games` folder.
    """

    def __init__(
        self,
        game: int | str | None = None,
        games_dir: str | Path | None = None,
        libraries_dir: str | Path | None = None,
        render_mode: str | None = None,
    ) -> None:
        if game is None:
            raise ValueError("Choose a game from 1 to 10 with game=, such as --env-arg game=1.")
        name = f"game{str(game).removeprefix('game')}"
        if name not in HUMAN_MEDIANS:
            raise unknown("AI GameStore game", game, (known.removeprefix("game") for known in HUMAN_MEDIANS))
        folder = find_game(name, games_dir)
        copies = copies_for((folder / "index.html").read_text(encoding="utf-8"), libraries_dir)
        site = Site(folder, copies=copies, viewport=VIEWPORT, skip_unseen_webgl=True)
        self.task = Task(suite="aigamestore", name=name, sha256=site.sha256(), baseline="human", fps=SEGMENTS)
        self.action_space = action_space()
        self._best = 0.0
        super().__init__(site, DECISIONS, render_mode)

        # Only the running page knows the size of its canvas and the text of its instructions.
        try:
            page = self.open(seed=0)
            self.observation_space = gym.spaces.Box(0, 255, self.begin(page).frames[-1].shape, np.uint8)
            instructions = [text.strip() for text in page.evaluate(_INSTRUCTIONS) if text]
        except BaseException:
            self.close()
            raise
        self.controls = AIGameStoreControls(Brief("\n\n".join([OBJECTIVE, *instructions]), frames=SEGMENTS))

    def begin(self, page: Page) -> Outcome:
        # Turn off p5's argument checks, which slow every drawing call and only print advice.
        page.evaluate("() => { if (window.p5) p5.disableFriendlyErrors = true; }")
        page.advance(SEGMENT_TICKS, shown=False)
        if not (canvas := page.evaluate(_CANVAS)):
            raise page.missing_error("canvas")
        self._canvas: Region = tuple(canvas)
        self._best = -math.inf
        return self._play_segments(page, [{"Enter": TAP}])

    def play(self, page: Page, action: Mapping[str, Any]) -> Outcome:
        segments = [dict(zip(KEYS.values(), row, strict=True)) for row in action["keys"]]
        return self._play_segments(page, RESTART if action["restart"] else segments)

    def _play_segments(self, page: Page, segments: Sequence[Mapping[str, int]]) -> Outcome:
        frames = []
        for segment in segments:
            _play_segment(page, segment)
            frames.append(page.picture(self._canvas))
            # Read the score after every segment: most games clear it a second after the player loses.
            state = page.evaluate(_STATE)
            if not state or not isinstance(state["score"], int | float) or not math.isfinite(state["score"]):
                raise page.missing_error("window.getGameState() with a number as its `score`")
            self._best = max(self._best, state["score"])
        return Outcome(frames, self._best, {"phase": str(state["phase"]), "current_score": float(state["score"])})


def _play_segment(page: Page, presses: Mapping[str, int]) -> None:
    for key, press in presses.items():
        if press:
            page.key(key, down=True)
    # A tap lasts one tick, or a game that polls its keys would never see it.
    for kind, ticks in ((TAP, 1), (HOLD, SEGMENT_TICKS - 1)):
        page.advance(ticks, shown=kind == HOLD)
        for key, press in presses.items():
            if press == kind:
                page.key(key, down=False)


def find_game(name: str, games_dir: str | Path | None) -> Path:
    root = data_folder("aigamestore", games_dir)
    for folder in (root / "games" / name, root / name):
        if (folder / "index.html").is_file():
            return folder
    raise FileNotFoundError(
        f"{root} has no games/{name}/index.html. "
        "Clone https://github.com/lance-ying/aigamestore_harness there, or set games_dir to your clone."
    )
