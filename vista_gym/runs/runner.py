"""`vista_gym.run`: one agent, one game, one folder."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import os
import platform
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal

from vista_agents.base import BaseAgent
from vista_agents.protocols import Agent, BudgetSpent, SetupError, Stop
from vista_agents.storage.files import write_json
from vista_agents.storage.secrets import blank
from vista_agents.storage.transcript import Transcript
from vista_agents.tools.notes import Notes
from vista_gym.memory.reader import Memory
from vista_gym.memory.replay import restore_action
from vista_gym.memory.store import FILE as MEMORY
from vista_gym.memory.store import MANIFEST
from vista_gym.runs.comparison import GO_ON, compare, describe_difference, differences
from vista_gym.runs.envs import Env
from vista_gym.runs.fingerprints import Fingerprinter
from vista_gym.runs.folder import (
    RESULT,
    RUN_FILES,
    TRANSCRIPT,
    Interface,
    InterfaceChange,
    Manifest,
    RunFolder,
    keep_earlier_defaults,
    remove_run,
)
from vista_gym.runs.identity import Describer
from vista_gym.runs.meter import Meter, Spending
from vista_gym.runs.origin import Origin
from vista_gym.runs.records import Result
from vista_gym.runs.referee import Referee, RunContext, RunMemory, WarmedUp, game_error
from vista_gym.runs.signals import ending_on_time, watching_signals
from vista_gym.runs.spec import RunSpec, StoredSpec
from vista_gym.suites.record import Game
from vista_gym.suites.registration import at_stored_version
from vista_gym.task import Task
from vista_gym.wrappers.stack import describe_renderer, renderer_of, task_of
from vista_gym.wrappers.visual_memory import VisualMemory

PACKAGES = ("vista-gym", "gymnasium", "arc-agi", "arcengine", "numpy", "pydantic-ai-slim")

type OnProgress = Callable[[Result], None]
type Doubts = Literal["stop", "record", "settled"]
"""What to do if the stored run may not be the same one. A sweep has `settled` that before it hands a run out."""


def run(
    game: str | Callable[..., Env],
    agent: Agent | str | Mapping[str, Any],
    folder: str | os.PathLike[str],
    *,
    assume_same: bool = False,
    on_progress: OnProgress | None = None,
    **settings: Any,
) -> Result:
    """Let `agent` play one episode of `game`, recorded in `folder`. The same call on the same folder resumes it.

    A budget, a fault of the game or of a model's provider, and a model that fails all return a result that says so.
    Bad settings raise, and leave nothing recorded. An agent's own exception, and Ctrl-C, are raised again once the
    result is saved.

    Args:
        game: A name such as `ls20`, any Gymnasium id, or a function that makes an env, also as `module:function`.
        agent: An object with `play(env, context)`; or a name, `module:Class`, or `{"name": ..., **arguments}`.
        folder: Where the run is recorded.
        assume_same: Take the run in `folder` for this one even if a file has changed, or an object has no `settings`.
        on_progress: Called with the result so far, after each action and each model request. During an outage, the
            result's `detail` has the cause.
        **settings: The other fields of `RunSpec`, such as `renderer`, `seed`, `stage`, `label` and `max_cost`.
    """
    spec, folder = RunSpec.of(game=game, agent=agent, **settings), Path(folder).expanduser()
    manifests = [RunFolder(folder).manifest] if (folder / MANIFEST).exists() else []
    if isinstance(game, str) and isinstance(spec.game, str):
        kept = at_stored_version(Game(spec.game, spec.env_args), game, [each.settings.game for each in manifests])
        spec = spec.model_copy(update={"game": kept.id})
    spec = keep_earlier_defaults(spec, manifests)
    return run_spec(spec, spec.stored(), folder, on_progress, doubts="record" if assume_same else "stop")


def run_spec(
    spec: RunSpec, stored: StoredSpec, folder: Path, on_progress: OnProgress | None, *, doubts: Doubts
) -> Result:
    """Start or resume the run of `spec`, whose stored form is `stored`."""
    if spec.first_level > 1 and spec.origin is None:
        raise SetupError("A run begins at a later level only as the fork of another: call vista_gym.fork.")
    if not (earlier := _earlier_result(folder, spec, stored, doubts)) or not earlier.final:
        spec.check_agent()
    agent, env = spec.make_agent(), spec.make_env()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(lambda: _close(env, folder))
        task = task_of(env, str(stored.settings.game).removesuffix("()"))
        check_env(spec, env, task)
        interface = Interface(**blank(agent.interface(VisualMemory(env))))
        if spec.renderer is None:  # The game's function or a wrapper may have brought a renderer of the user's own.
            (describer := Describer(Fingerprinter(plays_here=True))).describe_renderer(
                describe_renderer(renderer_of(env))
            )
            stored = stored.with_fields(fingerprints=describer.fingerprints | stored.fingerprints)
        if earlier:
            _check_same_game(RunFolder(folder), task)
            if earlier.final:
                if doubts == "record":
                    record_assumption(folder, stored)
                return earlier
        made_folder = not folder.exists()
        env = memory = RunMemory(env, folder, sync=True)  # It holds the folder's lock from here on.
        if (earlier := _earlier_result(folder, spec, stored, doubts, locked=True)) and earlier.final:
            return earlier
        opening = memory.resume() if len(memory.memory) else None
        if earlier and doubts == "record":
            record_assumption(folder, stored)
        manifest = _manifest(folder, stored, task, agent, interface, turn=max(len(memory.memory) - 1, 0))
        try:
            return _play(folder, memory, agent, manifest, opening, spec.origin, on_progress)
        except _Refused as refusal:
            error = refusal.__cause__ or refusal
    if not earlier:
        remove_run(folder)
        (folder / ".lock").unlink(missing_ok=True)
        if made_folder and not any(folder.iterdir()):
            folder.rmdir()
    raise error


def check_env(spec: RunSpec, env: Env, task: Task) -> None:
    """Raise `SetupError` if the spec's limits or agent do not fit this env."""
    if spec.level_action_factor is not None and task.baseline is None:
        raise SetupError(
            f"A limit of {spec.level_action_factor:g} times a level's baseline, from `level_action_factor` or the "
            f"stage, does not fit {task.name}, which has no levels with baselines."
        )
    spec.make_agent().check_env(VisualMemory(env))


def record_assumption(folder: Path, stored: StoredSpec) -> None:
    """Make the run in `folder` that of `stored`, and record the doubts that this passes over, if there are any."""
    with RunFolder(folder) as run:
        if doubts := compare(run.manifest, stored).doubts:
            if result := run.stored_result():  # Both files go to today's format.
                result.write(folder / RESULT)
            run.manifest.taken_over_by(stored, max(len(run.memory) - 1, 0), doubts).write(folder / MANIFEST)


class _Refused(Exception):
    """The env or the agent refused the settings before anything was played or spent. `__cause__` says why."""


def _earlier_result(
    folder: Path, spec: RunSpec, stored: StoredSpec, doubts: Doubts, *, locked: bool = False
) -> Result | None:
    """The result so far of the run in `folder`, if there is one. Raises unless it is whole and is this same run."""
    if not (folder / MANIFEST).exists():
        # A process that is killed as it starts may leave an empty memory. Whether it is empty shows under the lock.
        if any((folder / name).exists() for name in RUN_FILES if name != MEMORY) or (locked and _has_turns(folder)):
            raise SetupError(f"{folder} is not a run, but holds files that a run would overwrite. Choose another one.")
        return None
    with RunFolder(folder) as run:
        if (found := compare(run.manifest, stored)).settings:
            raise _another_run(folder, found.settings)
        # A run that another process is playing is read only once, under the lock, which that process then refuses.
        if locked or (folder / RESULT).exists() or not (folder / MEMORY).exists():
            run.check()
        result = run.result
        if found.doubts and doubts == "stop" and not result.is_empty:
            raise SetupError(f"{folder} may hold a different run: {'; '.join(found.doubts)}. {GO_ON}")
        if exceeded := spec.budgets.exceeded_by(result, run.manifest.budgets):
            raise SetupError(f"{folder} is past that budget: {exceeded}. Choose another folder for a shorter run.")
        if spec.max_cost is not None and not result.final and run.spending().usage.cost is None:
            raise SetupError(
                "What this run has cost so far is unknown, so max_cost cannot be kept. Cap tokens instead."
            )
        return result


def _is_empty(folder: Path) -> bool:
    with RunFolder(folder) as run:
        return run.result.is_empty


def _has_turns(folder: Path) -> bool:
    with Memory.open(folder) as memory:
        return bool(len(memory))


def _check_same_game(run: RunFolder, task: Task) -> None:
    old, new = (side.model_dump(exclude={"fps"}) for side in (run.task, task))
    if found := [describe_difference(*difference) for difference in differences("game", old, new, {})]:
        raise _another_run(run.folder, found)


def _another_run(folder: Path, causes: list[str]) -> SetupError:
    return SetupError(
        f"{folder} holds a different run: {'; '.join(causes)}. Only budgets, secrets and where things are may "
        "change on resume. Choose another folder for a new run."
    )


def _manifest(
    folder: Path, stored: StoredSpec, task: Task, agent: BaseAgent, interface: Interface, turn: int
) -> Manifest:
    """The manifest of a new run; or that of the run in `folder`, with these budgets and any change of prompt."""
    fields: dict[str, Any] = {"budgets": stored.budgets, "metered": bool(agent.free or agent.metered)}
    if not (folder / MANIFEST).exists() or (not turn and _is_empty(folder)):
        fields |= {"packages": _package_versions(), "created": datetime.now(UTC).isoformat(timespec="seconds")}
        return Manifest(**dict(stored) | fields | dict(interface), task=task)
    old = RunFolder(folder).manifest
    latest: Interface = (old, *old.interface_changes)[-1]
    if (latest.prompt, latest.tools) != (interface.prompt, interface.tools):
        fields["interface_changes"] = (*old.interface_changes, InterfaceChange(**dict(interface), turn=turn))
    return old.taken_over_by(stored, turn).with_fields(**fields)


def _play(
    folder: Path,
    env: RunMemory,
    agent: BaseAgent,
    manifest: Manifest,
    opening: tuple[Any, dict[str, Any]] | None,
    origin: Origin | None,
    on_progress: OnProgress | None,
) -> Result:
    transcript, budgets, seed = Transcript(folder / TRANSCRIPT), manifest.budgets, manifest.settings.seed
    (folder / RESULT).unlink(missing_ok=True)
    manifest.write(folder / MANIFEST)
    Notes(transcript).copy_to_files()
    first_turn = len(origin.actions) if origin else 0
    meter = Meter(transcript, budgets, Spending.read(transcript, metered=manifest.metered), first_turn)
    context = RunContext(env, folder, manifest, transcript, meter, on_progress)
    transcript.write("start", context.turn, sync=True, budgets=budgets.model_dump(), packages=_package_versions())
    try:
        with watching_signals(context), ending_on_time(context):
            try:
                context.observation, context.info = opening or env.reset(seed=seed)
            except (ValueError, TypeError) as error:
                raise SetupError(f"{manifest.task.name} cannot start with these settings: {error}") from error
            except Exception as error:
                raise game_error(error) from error
            if context.warm_up and context.warm_up >= (levels := context.info.get("levels", 0)):
                raise SetupError(
                    f"A warm-up of {context.warm_up} leaves none of {manifest.task.name}'s {levels} levels."
                )
            if origin:
                _take_over(origin, env, context)
            context.report_progress()
            if env.memory.live:
                context.check()
                _wait_for(agent.play(Referee(env, context), context))
            if context.is_warmed_up:
                raise WarmedUp
            if meter.out_of_actions(context.turn):
                context.check()
    except Stop as stop:
        return _finish(context, env, stop)
    except BaseException as error:
        reason = "agent_error" if isinstance(error, Exception) else "interrupted"
        result = _finish(context, env, Stop(reason, f"{type(error).__name__}: {error}".removesuffix(": ")))
        if isinstance(error, SetupError) and not (context.turn > first_turn or result.tokens or result.cost):
            raise _Refused from error
        raise
    return _finish(context, env, None)


def _take_over(origin: Origin, env: RunMemory, context: RunContext) -> None:
    """Record as many of the forked run's turns, and its notes, as a stop has not left recorded already."""
    for action in origin.actions[context.turn :]:
        if env.memory.live:
            observation, reward, *_, info = env.step(restore_action(env.action_space, action))
            context.advance(observation, float(reward), info)
    origin.check(env.memory)
    if not any(context.transcript.events("notes")):
        Notes(context.transcript).save(context.turn, **origin.notes)


def _wait_for(returned: object) -> None:
    """Run the coroutine that an `async def play` returns. In a notebook, whose loop is busy, a thread does."""
    if not inspect.iscoroutine(returned):
        return
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(returned)
    else:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, returned).result()


def _finish(context: RunContext, env: VisualMemory, stop: Stop | None) -> Result:
    result, stop, last = context.result(), context.stop or stop, env.memory.history(-1)
    unreported = context.meter.unreported_cap() if result.actions else None
    if last and last[0].terminated:
        result = result.ended("win" if result.won else "terminated", final=True)
    elif last and last[0].truncated:
        result = result.ended("truncated", final=True)
    elif stop is None:
        result = result.ended("gave_up", final=True)
    else:
        stop = unreported if unreported and isinstance(stop, BudgetSpent) else stop
        result = result.ended(stop.reason, stop.detail, final=stop.final)
    if unreported and result.final:
        result = result.ended(result.end_reason, unreported.detail, final=True)
    ending = {"reason": result.end_reason, "detail": result.detail, "seconds": result.seconds}
    context.transcript.write("end", last[0].turn if last else 0, sync=True, **ending)
    result.write(context.folder / RESULT)
    if unreported and result.final:
        warnings.warn(unreported.detail, stacklevel=2)
    return result


def _close(env: Env, folder: Path) -> None:
    """Close the env and, if that closes a scorecard, keep the server's own account beside ours."""
    env.close()
    if summary := getattr(getattr(env.unwrapped, "scorecard", None), "summary", None):
        write_json(folder / "scorecard.json", summary)


@cache
def _package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in PACKAGES:
        with contextlib.suppress(PackageNotFoundError):  # It comes with an extra.
            versions[name] = version(name)
    return versions
