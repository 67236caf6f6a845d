"""Importing an official recording as a run."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, dropwhile, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from vista_agents.base import BaseAgent
from vista_agents.protocols import Context
from vista_gym.arc.controls import ACTION_NAMES
from vista_gym.arc.engine import CLICK, RESET
from vista_gym.arc.env import ArcEnv
from vista_gym.arc.files import Folder, find_game, split_game_id, version_argument
from vista_gym.outputs.recordings.lines import Line, read_lines
from vista_gym.outputs.run import Run
from vista_gym.outputs.viewer import formats
from vista_gym.runs.folder import RESULT
from vista_gym.runs.runner import run

MAX_ACTIONS = 1_000_000


class Step(NamedTuple):
    """A line's place in the recording."""

    line: Line
    play: int
    """Which play it belongs to, from 1."""
    opens: bool
    """Whether it is the RESET that opens that play, and so costs nothing."""
    seed: int
    """The user's, or else the latest that the recording has given, or else 0."""


def import_recording(
    path: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    game: str | None = None,
    renderer: Any = None,
    games_dir: Folder | None = None,
    seed: int | None = None,
    play: int | None = None,
) -> Run:
    """Play a recording's actions on the game, checking each turn's last frame, and keep the result as a new run.

    So the score is the game's own, and a recording without frames gets them. The run ends at the win: its result's
    `detail` says what was left out after that. A recording that is refused leaves nothing behind.

    The opening RESET costs nothing, like actions that the game ignored. The animations are the local game's.

    Args:
        game: The game, such as `ls20`, if the recording names none. `ls20-9607627b` also overrides its version.
        games_dir: The folder of game files; else `ENVIRONMENTS_DIR`, else the user's cache.
        seed: The game's seed, which arc-agi does not record. By default it is the recording's, or else 0.
        play: Which play to import, counted from 1, if the recording holds several.
    """
    path, folder = Path(path).expanduser(), Path(folder).expanduser()
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Import into a new folder.")
    arguments_for = cache(lambda game_id: _game_arguments(path, game_id, game, games_dir))
    steps = _number_plays(path, play or 0, arguments_for, seed)
    steps = dropwhile(lambda step: play is not None and step.play < play, steps)
    steps = takewhile(lambda step: play in (None, step.play), steps)
    if (first := next(steps, None)) is None:
        problem = "no action, so it is not an ARC-AGI-3 recording" if play is None else f"no play {play}"
        raise ValueError(f"{path} holds {problem}.")
    env_args = arguments_for(first.line.game_id)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".import-") as scratch:
        result = run(
            "vista/arc3-v0",
            agent := Recorded(path, chain([first], steps)),
            Path(scratch, "run"),
            renderer=renderer,
            seed=first.seed,
            env_args=env_args,
            max_actions=MAX_ACTIONS,
        )
        if not result.final:
            raise ValueError(f"{path} could not be played: {result.detail}")
        if agent.left_out:
            result.ended(result.end_reason, agent.left_out, final=True).write(Path(scratch, "run", RESULT))
        if folder.exists():
            folder.rmdir()
        Path(scratch, "run").rename(folder)
    return Run.open(folder)


def _number_plays(
    path: Path, wanted: int, arguments_for: Callable[[str | None], dict[str, Any]], given_seed: int | None
) -> Iterator[Step]:
    """Each line with its play. A new one begins at a full reset, at another `guid`, and at a RESET after a win.

    Where the lines do not give the game's state, the plays up to the `wanted` one are played to find their wins.
    """
    play, started, won, guid, game, seed = 1, False, False, None, None, given_seed or 0
    with contextlib.ExitStack() as games:
        for i, line in enumerate(read_lines(path)):
            is_reset = line.action[0] == RESET
            new_game = line.full_reset or bool(guid and line.guid and line.guid != guid) or (won and is_reset)
            if started and new_game:
                play, started, won, game = play + 1, False, False, None
            # A play opens with a RESET. Some clients send it twice, and the game flags the second as a full reset too.
            opens = not started and is_reset and (i == 0 or new_game)
            started, guid, won = started or not opens, line.guid or guid, won or line.state == "WIN"
            if given_seed is None and line.seed is not None:
                seed = line.seed
            if play <= wanted and line.state is None and not won:
                if game is None:
                    game = games.enter_context(ArcEnv(**arguments_for(line.game_id), renderer="grid"))
                    game.reset(seed=seed)
                won = not opens and game.step(line.action)[4]["state"] == "WIN"
            yield Step(line, play, opens, seed)


def _game_arguments(path: Path, recorded: str | None, given: str | None, games_dir: Folder | None) -> dict[str, Any]:
    """The env's arguments for the game and version that were recorded, unless the user has given others."""
    if not (game_id := given or recorded):
        raise ValueError(f"{path} does not name its game. Pass one, as in --game ls20.")
    name, version = split_game_id(game_id)
    recorded_name, recorded_version = split_game_id(recorded or name)
    same_game = name.lower() == recorded_name.lower()
    if same_game and not (given and version is not None):
        version = version_argument(name, recorded_version or "")
    try:
        task = find_game(name, version, games_dir).task
    except (ValueError, OSError) as error:
        # The env's advice names its own arguments, which `import` spells differently.
        advice = re.sub(r"version='(.*?)'", lambda found: f"--game {name}-{found[1]}", str(error))
        raise type(error)(f"{path} can't be played. {advice.replace('games_dir=', '--games-dir')}") from error
    if not same_game or recorded_version not in (None, task.version):
        message = "%s was recorded on %s, but is played and scored on %s-%s."
        logging.getLogger(__name__).warning(message, path, recorded, task.name, task.version)
    arguments = {"game": task.name, "version": version, "games_dir": games_dir}
    return {key: value for key, value in arguments.items() if value is not None}


class Recorded(BaseAgent):
    """The agent that takes a recording's actions, and raises where the game disagrees with the recording."""

    short_name = "recording"

    def __init__(self, path: Path, steps: Iterator[Step]) -> None:
        self.settings = {"path": path}
        self.left_out = ""
        """A sentence on the actions that follow the win, if there are any."""
        self._path, self._steps = path, steps

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        own_play = None
        for line, play, opens, _ in self._steps:
            state, is_reset, own_play = context.info["state"], line.action[0] == RESET, own_play or play
            if play != own_play:
                if opens:
                    continue
                problem = "this is a second play, and a run holds one. Choose one, as in --play 1"
                raise _line_error(self._path, line, problem)
            if not opens:
                env.step(line.action)
            if state == "GAME_OVER" and not is_reset and line.last_frame is None:
                continue  # arcengine ignores this action, and answers with no frame and no levels completed.
            if line.last_frame is not None and not np.array_equal(line.last_frame, context.info["frames"][-1]):
                raise _line_error(self._path, line, _explain(env, line))
            if line.levels_completed not in (None, done := context.info["levels_completed"]):
                problem = f"it says {line.levels_completed} levels are completed, but the game says {done}"
                raise _line_error(self._path, line, problem)
            if context.info["state"] == "WIN":
                self._leave_out_the_rest(line, play, context)
                return
            if line.state == "WIN":
                problem = "it says that the game is won, but it is not. It may be from another version or --seed"
                raise _line_error(self._path, line, problem)

    def _leave_out_the_rest(self, win: Line, own_play: int, context: Context) -> None:
        """Count the actions after the win. Until the game is started again, none may have changed the frame."""
        count, restarted, has_next_play = 0, False, False
        for line, play, *_ in self._steps:
            is_reset, frame = line.action[0] == RESET, line.last_frame
            count, restarted = count + 1, restarted or is_reset or play != own_play
            has_next_play |= restarted and not is_reset
            if not (restarted or frame is None or np.array_equal(frame, context.info["frames"][-1])):
                raise _line_error(self._path, line, "the game has been won already. Cut the file before this line")
        if count:
            self.left_out = f"Left out: {formats.count(count, 'action')} after the win on line {win.number:,}."
            if has_next_play:
                self.left_out += f" To import the play that follows, pass --play {own_play + 1}."
            context.log(self.left_out)


def _line_error(path: Path, line: Line, problem: str) -> ValueError:
    return ValueError(f"{path}, line {line.number}: {problem}.")


def _explain(env: gym.Env[Any, Any], line: Line) -> str:
    """Say why a line's frame is not the game's. Some recorders log every action as RESET."""
    logged, game = ACTION_NAMES[line.action[0]], env.unwrapped
    assert isinstance(game, ArcEnv)
    assert line.last_frame is not None
    memory = env.get_wrapper_attr("memory")
    game.reset(seed=memory.history(0, 1)[0].info["seed"])
    for turn in memory.history(1, -1):
        game.step(turn.game_action)
    before = game.clone_state()
    for action in game.game_actions:
        game.restore_state(before)
        if action != CLICK and np.array_equal(game.step((action, 0, 0))[4]["frames"][-1], line.last_frame):
            return (
                f"the action is logged as {logged}, but the frame is that of {ACTION_NAMES[action]}. The recorder "
                "logged the wrong actions, so the play cannot be known for certain"
            )
    return f"{logged} gives another frame than the recorded one. It may be from another version or --seed"
