"""Checking a stored run against the game itself."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from vista_gym.arc.env import ArcEnv
from vista_gym.arc.files import Folder, version_argument
from vista_gym.memory.replay import ReplayMismatch, replay
from vista_gym.memory.store import MANIFEST
from vista_gym.runs.envs import Env
from vista_gym.runs.finding import find_runs
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.spec import RunSpec
from vista_gym.suites.registry import find_suite
from vista_gym.wrappers.frame_skip import FrameSkip
from vista_gym.wrappers.visual_memory import VisualMemory


@dataclass(frozen=True)
class Verification:
    """`problem` is `None` if all is well. `turn` and `frame` say where the replay first differed, if it did."""

    turns: int
    problem: str | None = None
    turn: int | None = None
    frame: int | None = None
    runs: int = 1

    def __bool__(self) -> bool:
        return self.problem is None


def verify(
    folder: str | os.PathLike[str],
    *,
    game: str | Callable[..., Env] | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Verification:
    """Replay a run on the game, comparing every frame and count, and check that the folder's files agree.

    Any other folder, such as a sweep's, stands for all the runs in it. The problem then names each that has one.

    Nothing that the folder names is imported or loaded: ARC games come from your own games folder, and any other env
    must be registered already, or given as `game`. `env_args` adds paths, such as `games_dir`.
    """
    if (Path(folder).expanduser() / MANIFEST).exists():
        return _verify_run(Path(folder).expanduser(), game, env_args)
    verdicts = {}
    for run in find_runs(folder):
        try:
            verdicts[run] = _verify_run(run, game, env_args)
        except ValueError as error:
            verdicts[run] = Verification(0, str(error))
    problems = "\n".join(f"{run}: {verdict.problem}" for run, verdict in verdicts.items() if not verdict)
    return Verification(sum(verdict.turns for verdict in verdicts.values()), problems or None, runs=len(verdicts))


def _verify_run(
    folder: Path, game: str | Callable[..., Env] | None, env_args: Mapping[str, Any] | None
) -> Verification:
    with RunFolder(folder) as run:
        memory, is_arc = run.memory, game is None and find_suite(run.task.suite).arc_rules
        if not len(memory):
            return Verification(0, run.disagreement() or f"{folder} holds no turn to verify.")
        with _arc_env(run, (env_args or {}).get("games_dir")) if is_arc else _other_env(run, game, env_args) as env:
            try:
                online = bool(run.settings.env_args.get("online"))
                replay(env, memory, VisualMemory(env).frames_of, bare_game=is_arc, elsewhere=online)
            except ReplayMismatch as mismatch:
                return Verification(len(memory), str(mismatch), mismatch.turn, mismatch.frame)
        return Verification(len(memory), run.disagreement() or run.view_change())


def _arc_env(run: RunFolder, games_dir: Folder | None) -> Env:
    """The bare game, which gets the actions that reached it, so that the run's wrappers are not needed."""
    task = run.task
    version = task.version if run.settings.env_args.get("version") else version_argument(task.name, task.version)
    own = {name: value for name, value in run.settings.env_args.items() if name in ("rules", "levels")}
    env = ArcEnv(task.name, renderer="grid", version=version, games_dir=games_dir, **own)
    if task.sha256 and (env.task.sha256, env.task.baseline_actions) != (task.sha256, task.baseline_actions):
        raise ValueError(f"The run was played on another source or other baselines of {task.name} than are on disk.")
    return FrameSkip(env, run.settings.frame_skip) if run.settings.frame_skip else env


def _other_env(run: RunFolder, game: str | Callable[..., Env] | None, env_args: Mapping[str, Any] | None) -> Env:
    game, env_args = stored_game(run, game, env_args)
    return RunSpec.of(game=game, agent="random", env_args=env_args, frame_skip=run.settings.frame_skip).make_env()


def stored_game(
    run: RunFolder, game: str | Callable[..., Env] | None, env_args: Mapping[str, Any] | None
) -> tuple[str | Callable[..., Env], dict[str, Any]]:
    """A run's game and its arguments, with those that the caller gives. Nothing that the folder names is imported."""
    settings, given = run.settings, dict(env_args or {})
    # What names a server or a file, or was not stored, is for the caller to give.
    left_out = {
        name.split(".")[1] for name in run.manifest.locations | run.manifest.fingerprints if "env_args." in name
    }
    stored = {name: value for name, value in settings.env_args.items() if name not in left_out}
    for name in find_suite(run.task.suite).paid_args:
        if stored.get(name) and name not in given:
            raise ValueError(f"Replaying this run may cost money. To pay, pass --env-arg {name}={stored[name]}.")
    if game is None:
        if not isinstance(settings.game, str) or settings.game.endswith("()") or settings.wrappers:
            raise ValueError(
                "This run's env was built in Python. Pass `game=` (--game module:function) to build it again."
            )
        if (game := settings.game.rpartition(":")[2]) not in gym.registry:
            raise ValueError(f"{game} is not registered. If you trust the module, pass --game {settings.game}.")
    return game, stored | given
