"""Handing jobs to workers, and publishing what comes back.

Only this process writes to the output folder, and it listens to one worker a run. So a worker that was given up for
dead has no way to overwrite its successor, and the total cost is known in one place.
"""

from __future__ import annotations

import contextlib
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from vista_agents.storage.transcript import Transcript
from vista_gym.memory.store import MANIFEST
from vista_gym.runs.folder import TRANSCRIPT, RunFolder, remove_run
from vista_gym.runs.identity import AnchoredPath
from vista_gym.runs.signals import grace_seconds
from vista_gym.sweeps.agenda import Agenda
from vista_gym.sweeps.host import Worker, WorkerLost
from vista_gym.sweeps.jobs import Job
from vista_gym.sweeps.pools import Pool
from vista_gym.sweeps.protocol import Died, Ended, Proceed, Update
from vista_gym.sweeps.snapshots import Files, pack, publish, recover

MAX_CRASHES = 3
"""A run fails once this many workers in a row have died on it at the same point."""
TICK_SECONDS = 0.2
START_SECONDS = 600.0
"""What a worker may take, beyond the run's own time, to make the agent and replay the stored turns."""
MAX_AGENT_FILE_BYTES = 1 << 20


class Scheduler:
    """Plays an agenda's jobs on a pool's workers."""

    def __init__(self, agenda: Agenda) -> None:
        self._agenda = agenda
        self._crashes: dict[Path, tuple[int, int]] = {}
        self._deadlines: dict[Worker, float] = {}
        """Each worker, and when it is ended if it has not been heard from."""
        self._overdue: set[Worker] = set()
        self._lock = threading.Lock()
        self._fault: BaseException | None = None

    def work(self, pool: Pool, tick: Callable[[], None]) -> None:
        """Play every job that can be played. However this ends, each run is published and each worker is gone."""
        ends = [threading.Event() for _ in range(min(pool.size, self._agenda.most_at_once))]
        started = []
        try:
            for end in ends:
                threading.Thread(target=self._keep_busy, args=(pool, end), daemon=True).start()
                started.append(end)
            for end in ends:
                while not end.wait(TICK_SECONDS):
                    self._end_overdue_workers()
                    tick()
        finally:
            self._agenda.stop()
            with self._lock:
                for worker in self._deadlines:
                    worker.quit()
            for end in started:
                end.wait()
        if self._fault is not None and self._agenda.is_left_undone:
            raise RuntimeError(f"No worker could be kept running: {self._fault}") from self._fault

    def _keep_busy(self, pool: Pool, end: threading.Event) -> None:
        """Keep one worker playing, and start another whenever that one is lost."""
        try:
            refusals = 0
            while refusals < MAX_CRASHES and self._agenda.has_work():
                try:
                    worker = pool.start_worker(self._agenda.has_work)
                except WorkerLost as error:
                    self._fault, refusals = error, refusals + 1
                    continue
                if worker is not None:
                    refusals = 0
                    self._use(worker)
        except BaseException as error:
            self._fault = error
        finally:
            end.set()

    def _end_overdue_workers(self) -> None:
        """A run interrupts itself when its time is up. This ends one that is stuck where Python cannot."""
        with self._lock:
            for worker, deadline in self._deadlines.items():
                if time.monotonic() > deadline and worker not in self._overdue:
                    self._overdue.add(worker)
                    worker.quit()

    def _use(self, worker: Worker) -> None:
        """Give the worker one job after another, until there is none or it is of no more use."""
        with self._lock:
            self._deadlines[worker] = math.inf
        unsaved = None
        try:
            while worker not in self._overdue and (folder := self._agenda.take()) is not None:
                try:
                    if not self._attempt(folder, worker):
                        break
                except _NotSaved as error:
                    unsaved = folder, error
                    break
                except Exception as error:
                    expected = isinstance(error, OSError | ValueError | sqlite3.Error)
                    self._agenda.settle(folder, str(error) if expected else repr(error))
                    break
        finally:
            with self._lock:
                del self._deadlines[worker]
            place = worker.close(keep=unsaved is not None)
        if unsaved:
            self._agenda.settle(unsaved[0], f"The run could not be saved, and is kept in {place}: {unsaved[1]}")

    def _attempt(self, folder: Path, worker: Worker) -> bool:
        """Let the worker play one run. False if the worker is of no more use."""
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(folder / ".lock", timeout=0).acquire()  # The one that a run's memory takes.
        except filelock.Timeout:
            self._agenda.settle(folder, f"{folder} is in use: something else is recording there.")
            return True
        with lock:
            recover(folder)
            if self._agenda.entries[folder].status == "unreadable" or (folder / MANIFEST).exists():
                with RunFolder(folder) as run:
                    run.check()
            job = self._agenda.start(folder)
            ending: Ended | Died
            try:
                ending = self._follow(folder, job, worker)
                with _saving():
                    if files := worker.collect():
                        publish(files, folder)
                    elif isinstance(ending, Ended):  # The run refused its settings, and took its files back.
                        remove_run(folder)
            except WorkerLost as error:
                ending = Died(str(error))
            self._deadlines[worker] = math.inf
            if worker in self._overdue and (folder / MANIFEST).exists():  # The next attempt finds its time spent.
                seconds = job.spec.budgets.limit("max_hours") * 3600
                Transcript(folder / TRANSCRIPT).write("clock", 0, sync=True, seconds=seconds)
        if isinstance(ending, Ended):
            self._agenda.settle(folder, ending.error)
        else:
            self._after_crash(folder, ending.cause)
        return isinstance(ending, Ended)

    def _follow(self, folder: Path, job: Job, worker: Worker) -> Ended | Died:
        turn, hours = 0, job.spec.budgets.limit("max_hours")
        self._deadlines[worker] = time.monotonic() + hours * 3600 + START_SECONDS
        message = worker.start(job, pack(folder), agent_files(job))
        while isinstance(message, Update):
            left = max(hours * 3600 - message.result.seconds, 0)
            with self._lock:
                self._deadlines[worker] = time.monotonic() + left + 2 * grace_seconds(hours)
            self._agenda.note_progress(folder, message.result)
            with _saving():
                if message.files:
                    publish(message.files, folder)
                    turn = message.result.actions
                # Turns since the snapshot can be lost with a machine, but what they cost is spent all the same.
                for event in message.usage:
                    spent = {key: event[key] for key in ("usage", "seconds")}
                    Transcript(folder / TRANSCRIPT).write("usage", min(turn, event["turn"]), sync=True, **spent)
            message = worker.proceed(Proceed(None if job.free else self._agenda.cap_reached()))
        return message

    def _after_crash(self, folder: Path, cause: str) -> None:
        result = self._agenda.entries[folder].result
        reached = result.actions if result else 0
        furthest, count = self._crashes.get(folder, (-1, 0))
        count = 1 if reached > furthest else count + 1
        self._crashes[folder] = max(reached, furthest), count
        error = f"Its worker died {count} times in a row ({cause})." if count >= MAX_CRASHES else None
        self._agenda.settle(folder, error, retry=not error)


def agent_files(job: Job) -> Files:
    """The small files that the agent's arguments name, by argument."""
    agent = job.spec.agent
    inputs = (
        name
        for name in agent.arguments
        if f"agent.{name}" in job.stored.fingerprints or name in agent.instance.locations
    )
    paths = {name: Path(value) for name in inputs if isinstance(value := agent.arguments[name], AnchoredPath | Path)}
    return {
        k: path.read_bytes()
        for k, path in paths.items()
        if path.is_file() and path.stat().st_size <= MAX_AGENT_FILE_BYTES
    }


class _NotSaved(Exception):
    """The run did not reach the output folder, so the worker's copy is the best that there is."""


@contextlib.contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise _NotSaved(str(error)) from error
