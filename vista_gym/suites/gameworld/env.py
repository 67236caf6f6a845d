"""One GameWorld task as an environment."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vista_gym.suites.browser import TICKS_PER_SECOND, BrowserEnv, Outcome, Page, PageError, Picture, Site
from vista_gym.suites.gameworld.catalog import Catalog, Game, Goal, read
from vista_gym.suites.gameworld.controls import Act, GameWorldControls
from vista_gym.suites.gameworld.inputs import perform
from vista_gym.suites.gameworld.scoring import State, make_scorer, value_at
from vista_gym.task import Task

READY_SECONDS = 60
POLL_TICKS = 6
STARTED_BY_RESET = ("15_google-snake", "18_minecraft-clone-glm")
"""These games stay on their menu after `init`, so upstream calls `reset` to start them."""

# Some games live in an iframe. `init` and `reset` may wait for timers, so they are started here and awaited in ticks.
_WINDOW = "__vista.windows().find((frame) => frame.gameAPI?.getState)"
_POLL = f"""async () => {{
    const frame = {_WINDOW};
    const state = (await frame?.gameAPI.getState()) ?? null;
    return {{ call: frame?.__call ?? null, state: JSON.parse(JSON.stringify(state)) }};
}}"""
_CALL = f"""([method, seed]) => {{
    const frame = {_WINDOW};
    if (!frame) return;
    frame.focus();
    frame.document.querySelector("canvas")?.focus();
    frame.__call = "pending";
    (async () => frame.gameAPI[method]?.({{ seed }}))().then(
        () => {{ frame.__call = "done"; }},
        (error) => {{ frame.__call = `gameAPI.${{method}}() threw ${{error}}`; }},
    );
}}"""


class GameWorldEnv(BrowserEnv):
    """A task such as `29_01`. `info["score"]` is its progress from 0 to 100, and a success ends the episode.

    `games_dir` is a clone of `gameworld-project/GameWorld` with the games in it.

    A task whose name several games use is `<game>.<task>`. `controls.encode(call)` makes an action. An input lasts its
    `duration`, else the longest of its keys' `key_durations`, else the role's `hold_duration`; the game then runs
    0.05 s more. The memory keeps a frame for every 0.2 s.
    """

    def __init__(
        self, task: str | None = None, games_dir: str | Path | None = None, render_mode: str | None = None
    ) -> None:
        catalog = Catalog(games_dir)
        if task is None:
            raise ValueError(f"Choose a task with task=, such as --env-arg task={next(iter(catalog.tasks))}.")
        self._task_file = catalog.task_file(str(task))
        self._goal = read(Goal, self._task_file)
        if ignored := self._goal.evaluator_config.unknown_fields:
            logging.getLogger(__name__).warning(
                "%s: unknown fields of `evaluator_config` are ignored, so the score may not be upstream's: %s",
                self._task_file,
                ", ".join(ignored),
            )
        game_file = catalog.game_file(str(task), self._goal.game_id)
        self._game = read(Game, game_file)
        folder = catalog.page_folder(self._game.game_name or game_file.stem)
        suffix = self._goal.game_url_suffix.strip()
        suffix = suffix if suffix[:1] in "?#" else f"?{suffix.removeprefix('&')}"
        site = Site(folder, suffix, viewport=(self._game.width, self._game.height))
        self.task = Task(suite="gameworld", name=str(task), sha256=site.sha256(self._task_file, game_file), fps=5)
        self.controls = GameWorldControls(self._game, self._goal)
        self.action_space = self.controls.space
        self._scorer = make_scorer(self._goal)
        super().__init__(site, self._goal.max_steps, render_mode)

    def begin(self, page: Page) -> Outcome:
        if self.site.folder.name in STARTED_BY_RESET:
            _call_game_api(page, "init", until_ready=False)
            state = _call_game_api(page, "reset")
        else:
            state = _call_game_api(page, "init")
        self._scorer = make_scorer(self._goal)
        try:
            self._scorer.check(state)
        except ValueError as error:
            raise ValueError(f"{self._task_file} {error}") from None
        return self._outcome([page.picture()], state)  # As upstream, only what follows an action is scored.

    def play(self, page: Page, action: Mapping[str, Any]) -> Outcome:
        frames = perform(page, Act.parse(self.controls.describe(action)), self._game.speed_multiplier)
        poll = page.evaluate(_POLL)
        if poll["call"] is None:  # the game reloaded its own page
            poll["state"] = _call_game_api(page, "init")
            frames.append(page.picture())
        next_step = self._scorer.update(poll["state"])
        if next_step == "restart":
            state = _call_game_api(page, "reset")
            return self._outcome([*frames, page.picture()], state, restarted=True)
        return self._outcome(frames, poll["state"], terminated=next_step == "stop")

    def _outcome(
        self, frames: list[Picture], state: State, *, terminated: bool = False, restarted: bool = False
    ) -> Outcome:
        info = {"success": self._scorer.success, "status": str(value_at(state, "status") or ""), "restarted": restarted}
        return Outcome(frames, 100 * self._scorer.progress, info, terminated)


def _call_game_api(page: Page, method: str, *, until_ready: bool = True) -> State:
    """Call the game's `init` or `reset`, advance the clock until it takes input, and return its state."""
    poll: dict[str, Any] = {"call": None, "state": None}
    for _ in range(READY_SECONDS * TICKS_PER_SECOND // POLL_TICKS):
        if poll["call"] is None:  # there was no gameAPI yet, or the call reloaded the page
            page.evaluate(_CALL, [method, page.seed])
            method = "init"
        page.advance(POLL_TICKS)
        poll = page.evaluate(_POLL)
        if poll["call"] not in (None, "pending", "done"):
            raise PageError(f"The page crashed: {poll['call']}")
        if poll["call"] == "done" and (_is_ready(poll["state"]) or not until_ready):
            return dict(poll["state"] or {})
    if poll["call"] is None:
        raise page.missing_error("window.gameAPI with getState()")
    raise PageError(f"The game was not ready after {READY_SECONDS} s. Its state is {poll['state']!s:.400}")


def _is_ready(state: State) -> bool:
    takes_input = value_at(state, "is_actionable") is True or value_at(state, "status") in ("ready", "playing")
    return takes_input and not value_at(state, "terminal.isTerminal")
