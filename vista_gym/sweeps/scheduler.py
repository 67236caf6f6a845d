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
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import filelock

from vista_agents.protocols import BudgetSpent, InfrastructureFailure, Stop
from vista_agents.storage.secrets import blank_message
from vista_agents.storage.transcript import Transcript
from vista_gym.memory.store import MANIFEST
from vista_gym.runs.finding import Entry, read_entry
from vista_gym.runs.folder import TRANSCRIPT, RunFolder, remove_run
from vista_gym.runs.identity import AnchoredPath
from vista_gym.runs.meter import SILENT_ACTIONS, Spending
from vista_gym.runs.records import Result
from vista_gym.runs.signals import grace_seconds
from vista_gym.runs.spec import RunSpec
from vista_gym.sweeps.estimates import Estimate, Estimator
from vista_gym.sweeps.host import Worker, WorkerLost
from vista_gym.sweeps.jobs import Job
from vista_gym.sweeps.pools import Pool
from vista_gym.sweeps.protocol import Died, Ended, Proceed, Update
from vista_gym.sweeps.snapshots import Files, pack, publish, recover

MAX_CRASHES = 3
"""A run fails once this many workers in a row have died on it at the same point."""
MAX_ERROR_CHARACTERS = 400
TICK_SECONDS = 0.2
START_SECONDS = 600.0
"""What a worker may take, beyond the run's own time, to make the agent and replay the stored turns."""
MAX_AGENT_FILE_BYTES = 1 << 20

type Status = Literal["new", "unfinished", "running", "done", "failed"]


@dataclass(frozen=True)
class RunState:
    """One run of a sweep. It is `done` once its result is final or its own budget is spent; all else is resumed."""

    spec: RunSpec
    folder: Path
    game: str
    seed: int
    condition: str
    """Its label, as in the report."""
    status: Status
    result: Result | None = field(repr=False)
    """The latest result, final or not; `None` if the run has none yet."""
    error: str | None
    counted_game: str
    """The name under which it counts as a game, which has the seed in it if each seed is a game."""


class Scheduler:
    """Plays `jobs`. `entries` are all the runs in the output folder, whose costs count towards the `cap`."""

    def __init__(
        self, jobs: Mapping[Path, Job], entries: Sequence[Entry], cap: float | None, check_cost: float
    ) -> None:
        self.entries = {entry.folder: entry for entry in entries}
        self.jobs, self._cap, self.check_cost = jobs, cap, check_cost
        self._costs = {entry.folder: _cost(entry) for entry in entries}
        self._estimator = Estimator(jobs, entries)
        self._comparisons: dict[Hashable, list[Path]] = defaultdict(list)
        """The runs of each game and seed."""
        for folder in jobs:
            self._comparisons[self._comparison(folder)].append(folder)
        self._begun = {self._comparison(folder) for folder in jobs if self.entries[folder].played}
        waiting = [folder for folder in jobs if not self.entries[folder].settled]
        self._waiting = deque(sorted(waiting, key=lambda folder: self._comparison(folder) not in self._begun))
        self._taken: set[Path] = set()
        self._running: set[Path] = set()
        self._crashes: dict[Path, tuple[int, int]] = {}
        self._deadlines: dict[Worker, float] = {}
        """Each worker, and when it is ended if it has not been heard from."""
        self._overdue: set[Worker] = set()
        self._lock = threading.RLock()
        self._stopping = False
        self._fault: BaseException | None = None

    @property
    def states(self) -> list[RunState]:
        """The jobs as they stand, in the order in which they are started."""
        with self._lock:
            return [self._state(folder) for folder in self.jobs]

    @property
    def cost(self) -> float | None:
        with self._lock:
            known = [cost for cost in self._costs.values() if cost is not None]
            return sum(known) + self.check_cost if len(known) == len(self._costs) else None

    def estimate(self) -> Estimate:
        """What the jobs have yet to spend."""
        with self._lock:
            entries = [self.entries[folder] for folder in self.jobs]
            return replace(self._estimator.remaining(entries), worst_cost=self._estimator.worst_cost(entries))

    def cap_reached(self) -> Stop | None:
        """Why no more may be spent."""
        if self._cap is None:
            return None
        if (cost := self.cost) is None:
            return InfrastructureFailure("cost_unknown", "A run's cost is unknown, so the sweep's cap cannot be kept.")
        # Not `max_cost`: that is a run's own budget, and a report would take the run for one that went its full length.
        return BudgetSpent("interrupted", f"The sweep's cap of ${self._cap:g} is spent.") if cost >= self._cap else None

    def has_work(self) -> bool:
        with self._lock:
            if self._waiting and not self.jobs[self._waiting[0]].free and self.cap_reached():
                self._waiting = deque(folder for folder in self._waiting if self.jobs[folder].free)
            return bool(self._waiting) and not self._stopping

    def work(self, pool: Pool, tick: Callable[[], None]) -> None:
        """Play every job that can be played. However this ends, each run is published and each worker is gone."""
        ends = [threading.Event() for _ in range(min(pool.size, len(self._waiting)))]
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
            with self._lock:
                self._stopping = True
                for worker in self._deadlines:
                    worker.quit()
            for end in started:
                end.wait()
        if self._fault is not None and self._waiting:
            raise RuntimeError(f"No worker could be kept running: {self._fault}") from self._fault

    def _keep_busy(self, pool: Pool, end: threading.Event) -> None:
        """Keep one worker playing, and start another whenever that one is lost."""
        try:
            refusals = 0
            while refusals < MAX_CRASHES and self.has_work():
                try:
                    worker = pool.start_worker(self.has_work)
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
            while worker not in self._overdue and (folder := self._take()) is not None:
                try:
                    if not self._attempt(folder, worker):
                        break
                except _NotSaved as error:
                    unsaved = folder, error
                    break
                except Exception as error:
                    expected = isinstance(error, OSError | ValueError | sqlite3.Error)
                    self._settle(folder, str(error) if expected else repr(error))
                    break
        finally:
            with self._lock:
                del self._deadlines[worker]
            place = worker.close(keep=unsaved is not None)
        if unsaved:
            self._settle(unsaved[0], f"The run could not be saved, and is kept in {place}: {unsaved[1]}")

    def _take(self) -> Path | None:
        """The next job. It waits while starting that one would take money from the comparisons under way."""
        while True:
            with self._lock:
                if not self.has_work():
                    return None
                if not self._taken or self._can_afford(self._waiting[0]):
                    self._taken.add(folder := self._waiting.popleft())
                    self._begun.add(self._comparison(folder))
                    return folder
            time.sleep(TICK_SECONDS)

    def _can_afford(self, folder: Path) -> bool:
        """Whether the cap is likely to cover this run's comparison, beside those that are under way."""
        if self._cap is None or self._comparison(folder) in self._begun:
            return True
        comparisons = {self._comparison(other) for other in (folder, *self._taken)}
        needed = self._estimator.remaining(self.entries[f] for key in comparisons for f in self._comparisons[key])
        if needed.cost is None or "unknown" in dict(needed.bases):
            return False
        return not needed.cost or needed.cost + (self.cost or 0) <= self._cap

    def _comparison(self, folder: Path) -> Hashable:
        return self.entries[folder].game_name, self.entries[folder].seed

    def _attempt(self, folder: Path, worker: Worker) -> bool:
        """Let the worker play one run. False if the worker is of no more use."""
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(folder / ".lock", timeout=0).acquire()  # The one that a run's memory takes.
        except filelock.Timeout:
            self._settle(folder, f"{folder} is in use: something else is recording there.")
            return True
        with lock:
            recover(folder)
            if self.entries[folder].status == "unreadable" or (folder / MANIFEST).exists():
                with RunFolder(folder) as run:
                    run.check()
            self._running.add(folder)
            ending: Ended | Died
            try:
                ending = self._follow(folder, worker)
                with _saving():
                    if files := worker.collect():
                        publish(files, folder)
                    elif isinstance(ending, Ended):  # The run refused its settings, and took its files back.
                        remove_run(folder)
            except WorkerLost as error:
                ending = Died(str(error))
            self._deadlines[worker] = math.inf
            if worker in self._overdue and (folder / MANIFEST).exists():  # The next attempt finds its time spent.
                seconds = self.jobs[folder].spec.budgets.limit("max_hours") * 3600
                Transcript(folder / TRANSCRIPT).write("clock", 0, sync=True, seconds=seconds)
        if isinstance(ending, Ended):
            self._settle(folder, ending.error)
        else:
            self._after_crash(folder, ending.cause)
        return isinstance(ending, Ended)

    def _follow(self, folder: Path, worker: Worker) -> Ended | Died:
        job, turn = self.jobs[folder], 0
        hours = job.spec.budgets.limit("max_hours")
        self._deadlines[worker] = time.monotonic() + hours * 3600 + START_SECONDS
        message = worker.start(job, pack(folder), agent_files(job))
        while isinstance(message, Update):
            left = max(hours * 3600 - message.result.seconds, 0)
            with self._lock:
                self._deadlines[worker] = time.monotonic() + left + 2 * grace_seconds(hours)
                self.entries[folder] = replace(self.entries[folder], status="unfinished", result=message.result)
                self._costs[folder] = _cost(self.entries[folder])
            with _saving():
                if message.files:
                    publish(message.files, folder)
                    turn = message.result.actions
                # Turns since the snapshot can be lost with a machine, but what they cost is spent all the same.
                for event in message.usage:
                    spent = {key: event[key] for key in ("usage", "seconds")}
                    Transcript(folder / TRANSCRIPT).write("usage", min(turn, event["turn"]), sync=True, **spent)
            message = worker.proceed(Proceed(None if job.free else self.cap_reached()))
        return message

    def _after_crash(self, folder: Path, cause: str) -> None:
        result = self.entries[folder].result
        reached = result.actions if result else 0
        furthest, count = self._crashes.get(folder, (-1, 0))
        count = 1 if reached > furthest else count + 1
        self._crashes[folder] = max(reached, furthest), count
        self._settle(folder, f"Its worker died {count} times in a row ({cause})." if count >= MAX_CRASHES else None)
        if count < MAX_CRASHES and not self.entries[folder].settled:
            with self._lock:
                self._waiting.appendleft(folder)

    def _settle(self, folder: Path, error: str | None) -> None:
        """Take the run's state from its folder."""
        entry, planned = read_entry(folder), self.entries[folder].planned
        assert planned is not None
        if not error and entry.status in ("failed", "unreadable"):
            error = entry.detail or (entry.result.end_reason if entry.result else None)
        planned = planned.model_copy(update={"error": error and blank_message(error)[:MAX_ERROR_CHARACTERS]})
        with self._lock:
            self.entries[folder] = entry = entry.as_planned(planned)
            self._running.discard(folder)
            self._taken.discard(folder)
            self._estimator.learn(entry)
            stored, told = _cost(entry), self._costs[folder]  # They differ if the run could not be saved.
            self._costs[folder] = stored if stored is None or told is None else max(stored, told)

    def _state(self, folder: Path) -> RunState:
        entry, spec = self.entries[folder], self.jobs[folder].spec
        planned = entry.planned
        assert planned is not None
        error = planned.error or (entry.detail if entry.status == "unreadable" else None)
        status: Status = "done" if entry.settled else "new" if entry.status == "not started" else "unfinished"
        status = "running" if folder in self._running else "failed" if error else status
        return RunState(
            spec, folder, planned.game, spec.seed, planned.condition, status, entry.result, error, entry.game_name
        )


def _cost(entry: Entry) -> float | None:
    """What a run counts for under the cap. One that has reported nothing yet may still do so, until it has settled."""
    if (result := entry.result) is None:
        return Spending.read(Transcript(entry.folder / TRANSCRIPT), metered=True).usage.cost
    silent = result.cost is None and result.tokens is None
    return 0.0 if silent and not entry.settled and result.actions < SILENT_ACTIONS else result.cost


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
