"""A person at the keyboard, as an agent."""

from collections.abc import Mapping
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym

from vista_agents.base import BaseAgent
from vista_agents.protocols import Context, Controls, SetupError, Stop
from vista_agents.tools.stack import find_controls, find_memory
from vista_gym.arc.controls import legal_actions
from vista_gym.arc.window import Click, Window, import_pygame
from vista_gym.runs.records import Result
from vista_gym.runs.runner import run
from vista_gym.suites.registration import resolve_game
from vista_gym.suites.registry import suite_of
from vista_gym.wrappers.stack import task_of
from vista_renderers import RendererLike, make_renderer
from vista_renderers.composite import draws_pictures

KEYS = {
    "up": "ACTION1", "w": "ACTION1", "down": "ACTION2", "s": "ACTION2", "left": "ACTION3", "a": "ACTION3",
    "right": "ACTION4", "d": "ACTION4", "space": "ACTION5", "z": "ACTION7", "r": "RESET",
}  # fmt: skip
HINTS = {
    "ACTION1": "↑", "ACTION2": "↓", "ACTION3": "←", "ACTION4": "→", "ACTION5": "space", "ACTION6": "click",
    "ACTION7": "Z", "RESET": "R",
}  # fmt: skip
REPLAY, QUIT = "tab", "escape"


class HumanAgent(BaseAgent):
    """Shows an ARC game in a window, and plays its keys and clicks.

    An action that is not legal now, or a click off the board, is ignored and costs nothing, as it does for a model.
    Closing the window stops the run so that it can be resumed.
    """

    short_name = "human"
    free = True

    def __init__(self) -> None:
        self.settings = {}

    def check(self) -> None:
        try:
            import_pygame()
        except (ImportError, RuntimeError) as error:
            raise SetupError(str(error)) from error

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        controls, memory, task = find_controls(env), find_memory(env), task_of(env, "game")
        info, done = context.info, False
        with closing(Window(task.name, task.fps)) as window:
            while True:
                window.title = f"{task.name} | {_caption(info)}"
                window.show([memory.inspect(-1, frame) for frame in range(len(memory.frames(-1)))])
                if done:
                    return
                if (call := _next_call(window, controls, context)) is not None:
                    memory.announce(call)
                    _, _, terminated, truncated, info = env.step(controls.encode(call))
                    done = terminated or truncated


def play(game: str, folder: Path, *, renderer: RendererLike = "image", **settings: Any) -> Result:
    """Play an ARC game by hand, as a run in `folder`. `settings` go to `vista_gym.run`."""
    if not suite_of(resolve_game(game).id).arc_rules:
        raise SetupError(f"Only ARC-AGI-3 games can be played by hand, such as ls20 or gen-slide, not {game!r}.")
    if not draws_pictures(make_renderer(renderer)):
        raise SetupError(
            f"Playing by hand needs a renderer that draws a picture, such as image or 3d, not {renderer!r}."
        )
    return run(game, HumanAgent(), folder, renderer=renderer, **settings)


def new_folder(game: str) -> Path:
    """`runs/play-<game>-<n>`, with the first n that is free."""
    found = resolve_game(game)
    name = str(found.env_args.get("game") or found.id.rpartition("/")[2])
    folders = (Path("runs", f"play-{name.removeprefix('arc3-').removesuffix('-v0')}-{n}") for n in count(1))
    return next(folder for folder in folders if not folder.exists())


def _next_call(window: Window, controls: Controls, context: Context) -> dict[str, Any] | None:
    """Wait for a legal action; `None` if the player asks to see the last animation again."""
    while True:
        event = window.wait(0.25)
        if window.closed or event == QUIT:
            raise Stop("closed", "The window was closed.")
        context.wait(0)
        if event == REPLAY:
            return None
        if isinstance(event, Click):
            call: dict[str, Any] = {"action": "ACTION6", "x": event.x, "y": event.y}
        elif event in KEYS:
            call = {"action": KEYS[event]}
        else:
            continue
        try:
            controls.encode(call)
        except ValueError:
            continue
        return call


def _caption(info: Mapping[str, Any]) -> str:
    level = f"level {min(info['levels_completed'] + 1, info['levels'])} of {info['levels']}"
    legal = legal_actions(info)
    keys = " ".join(hint for action, hint in HINTS.items() if action in legal)
    prompt = {"WIN": "You won", "GAME_OVER": "Game over: press R"}.get(info["state"], keys)
    return f"{level} | actions {sum(info['level_actions'])} | score {info['score']:.1f} | {prompt}"
