"""Which of a sweep's runs is played next, where each stands, and what they have cost."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from vista_agents.protocols import BudgetSpent, InfrastructureFailure, Stop
from vista_agents.storage.secrets import blank_message
from vista_agents.storage.transcript import Transcript
from vista_gym.runs.finding import Entry, read_entry
from vista_gym.runs.folder import TRANSCRIPT, RunFolder
from vista_gym.runs.forking import read_origin
from vista_gym.runs.meter import SILENT_ACTIONS, Spending
from vista_gym.runs.records import Result
from vista_gym.runs.spec import RunSpec
from vista_gym.sweeps.estimates import Estimate, Estimator
from vista_gym.sweeps.jobs import Job, JobMaker, assign_folders, read_entries, write_plan
from vista_gym.sweeps.plan import Planned
from vista_gym.sweeps.search import find_searches

MAX_ERROR_CHARACTERS = 400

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


class Unchosen(NamedTuple):
    """The runs that a search has yet to choose."""

    description: str
    runs: int


class Agenda:
    """The `jobs` of these runs, and the `entries` of all runs in `out`, whose costs count towards the `cap`.

    A fork waits for its warm-up, and is dropped if that ends short of its levels. A search adds jobs as others settle.
    """

    def __init__(self, runs: Sequence[Planned], maker: JobMaker, out: Path, cap: float | None, spent: float) -> None:
        self._maker, self._out, self._cap = maker, out, cap
        self.check_cost = spent
        """What the checks of the models have cost."""
        self.entries = {entry.folder: entry for entry in read_entries(out)}
        self.jobs: dict[Path, Job] = {}
        self._folders: dict[str, Path] = {}
        """By each job's key."""
        self._costs: dict[Path, float | None] = {}
        self._estimator = Estimator(self.jobs)
        self._comparisons: dict[Hashable, list[Path]] = defaultdict(list)
        """The runs of each game and seed."""
        self._begun: set[Hashable] = set()
        self._waiting: deque[Path] = deque()
        self._forks: dict[Path, list[Path]] = defaultdict(list)
        """Those that wait, by their warm-up."""
        self._warm_ups: dict[Path, Path] = {}
        self._taken: set[Path] = set()
        self._running: set[Path] = set()
        self._lock = threading.Condition()
        self._stopping = False

        self._searches = find_searches(runs, lambda run: maker.job_for(run).stored)
        for search in self._searches:
            search.take_up(self.entries.values(), lambda run: maker.job_for(run).stored)
        searched = {id(run) for search in self._searches for run in search.games}
        undamaged = {id(run) for search in self._searches for run in search.undamaged}
        listed = (run for run in runs if not run.searched or id(run) in searched)
        first = (run if not run.searched or id(run) in undamaged else run.warm_up for run in listed)
        self._add([*filter(None, first), *(trial for search in self._searches for trial in search.trials)])
        while self._extend_searches():
            pass

    @property
    def states(self) -> list[RunState]:
        """The jobs as they stand, in the order in which they are started."""
        with self._lock:
            return [self._state(folder) for folder in self.jobs]

    @property
    def unchosen(self) -> list[Unchosen]:
        with self._lock:
            return [Unchosen(f"{s.games[0].game}, {s.view.description}", s.left) for s in self._searches if s.left]

    @property
    def unplayed(self) -> list[Job]:
        """The jobs that have not settled, and those at both ends of each search that has runs to choose."""
        with self._lock:
            ends = (self._maker.job_for(run) for search in self._searches if search.left for run in search.ends())
            return [*(job for folder, job in self.jobs.items() if not self.entries[folder].settled), *ends]

    @property
    def most_at_once(self) -> int:
        """How many workers could ever be busy."""
        return len(self._waiting) + sum(map(len, self._forks.values())) + sum(search.left for search in self._searches)

    @property
    def cost(self) -> float | None:
        with self._lock:
            known = [cost for cost in self._costs.values() if cost is not None]
            return sum(known) + self.check_cost if len(known) == len(self._costs) else None

    def estimate(self) -> Estimate:
        """What the jobs, and the runs that searches will choose, have yet to spend."""
        with self._lock:
            entries = [*(self.entries[folder] for folder in self.jobs), *self._stand_ins()]
            return replace(self._estimator.remaining(entries), worst_cost=self._estimator.worst_cost(entries))

    def cap_reached(self) -> Stop | None:
        """Why no more may be spent."""
        if self._cap is None:
            return None
        if (cost := self.cost) is None:
            return InfrastructureFailure("cost_unknown", "A run's cost is unknown, so the sweep's cap cannot be kept.")
        # Not `max_cost`: that is a run's own budget, and a report would take the run for one that went its full length.
        return BudgetSpent("interrupted", f"The sweep's cap of ${self._cap:g} is spent.") if cost >= self._cap else None

    def write_plan(self) -> None:
        with self._lock:
            write_plan(self._out, list(self.entries.values()))

    def has_work(self) -> bool:
        """Whether a job is waiting, or may be once one that is under way has settled."""
        with self._lock:
            if self._waiting and not self.jobs[self._waiting[0]].free and self.cap_reached():
                self._waiting = deque(folder for folder in self._waiting if self.jobs[folder].free)
            return bool(self._waiting or (self._taken and self.most_at_once)) and not self._stopping

    @property
    def is_left_undone(self) -> bool:
        return bool(self._waiting)

    def stop(self) -> None:
        """Hand out no more jobs."""
        with self._lock:
            self._stopping = True
            self._lock.notify_all()

    def take(self) -> Path | None:
        """The next job. It waits while starting that one would take money from the comparisons under way."""
        with self._lock:
            while self.has_work():
                if self._waiting and (not self._taken or self._can_afford(self._waiting[0])):
                    self._taken.add(folder := self._waiting.popleft())
                    self._begun.add(self._comparison(folder))
                    return folder
                self._lock.wait()
            return None

    def start(self, folder: Path) -> Job:
        """Note that a job is running, and return it. A fork gets what it takes over from its warm-up."""
        self._running.add(folder)
        job = self.jobs[folder]
        if folder not in self._warm_ups:
            return job
        with RunFolder(self._warm_ups[folder]) as warm_up:
            origin = read_origin(warm_up, job.spec.first_level)
        stored = job.stored.with_fields(fingerprints=job.stored.fingerprints | origin.fingerprints)
        return replace(job, spec=job.spec.model_copy(update={"origin": origin}), stored=stored)

    def note_progress(self, folder: Path, result: Result) -> None:
        with self._lock:
            self.entries[folder] = replace(self.entries[folder], status="unfinished", result=result)
            self._costs[folder] = _cost(self.entries[folder])
            self._lock.notify_all()

    def settle(self, folder: Path, error: str | None, *, retry: bool = False) -> None:
        """Take a run's state from its folder, and go on to what waited for it. With `retry`, it is played again."""
        entry = read_entry(folder)
        if not error and entry.status in ("failed", "unreadable"):
            error = entry.detail or (entry.result.end_reason if entry.result else None)
        with self._lock:
            planned = self.entries[folder].planned
            assert planned is not None
            planned = planned.model_copy(update={"error": error and blank_message(error)[:MAX_ERROR_CHARACTERS]})
            self.entries[folder] = entry = entry.as_planned(planned)
            self._running.discard(folder)
            self._taken.discard(folder)
            self._estimator.learn(entry)
            stored, told = _cost(entry), self._costs[folder]  # They differ if the run could not be saved.
            self._costs[folder] = stored if stored is None or told is None else max(stored, told)
            self._lock.notify_all()
            if retry and not entry.settled:
                self._waiting.appendleft(folder)
            self._release_forks(folder)
            while not self._stopping and self._extend_searches():
                self.write_plan()  # Before any of the new runs starts, so that a later command takes them up.

    def _add(self, runs: Iterable[Planned]) -> None:
        """Give each of these runs, and its warm-up, a job and a folder, unless another spelling of it has them."""
        new: dict[str, tuple[Planned, Job]] = {}
        for run in (each for given in runs for each in (given.warm_up, given) if each):
            job = self._maker.job_for(run)
            if job.key not in self._folders:
                new.setdefault(job.key, (run, job))
            if run.search and job.key in new:
                new[job.key] = run, job
        jobs, self.entries = assign_folders(list(new.values()), self._out, self.entries, taken=self.jobs.keys())
        self.jobs.update(jobs)
        self._folders |= zip(new, jobs, strict=True)
        self._costs = {f: self._costs[f] if f in self._costs else _cost(entry) for f, entry in self.entries.items()}
        self._estimator.learn_afresh(self.entries.values())
        self._begun |= {self._comparison(folder) for folder in jobs if self.entries[folder].played}
        waiting = []
        for folder, (run, _) in zip(jobs, new.values(), strict=True):
            self._comparisons[self._comparison(folder)].append(folder)
            if run.warm_up and not self.entries[folder].settled:
                self._warm_ups[folder] = warm_up = self._folders[self._maker.job_for(run.warm_up).key]
                self._forks[warm_up].append(folder)
            elif not self.entries[folder].settled:
                waiting.append(folder)
        self._waiting += sorted(waiting, key=lambda folder: self._comparison(folder) not in self._begun)
        for warm_up in reversed(list(self._forks)):
            self._release_forks(warm_up)

    def _release_forks(self, warm_up: Path) -> None:
        if not ((entry := self.entries[warm_up]).settled and entry.result):
            return
        for folder in reversed(self._forks.pop(warm_up, ())):
            if entry.result.won_played_levels:
                self._waiting.appendleft(folder)
                continue
            self._comparisons[self._comparison(folder)].remove(folder)
            del self.jobs[folder]
            if self.entries[folder].result is None:
                del self.entries[folder], self._costs[folder]

    def _extend_searches(self) -> bool:
        """Add the next round of each search that is ready for one, and return whether there was any."""
        if runs := [run for search in self._searches for run in search.next_round(self._entry_of)]:
            self._add(runs)
        return bool(runs)

    def _entry_of(self, run: Planned) -> Entry | None:
        folder = self._folders[self._maker.job_for(run).key]
        return self.entries[folder] if folder in self.jobs else None

    def _stand_ins(self) -> Iterator[Entry]:
        """For each run that a search has yet to choose, one of its planned runs as it was before it started."""
        for search in self._searches:
            for entry in list(filter(None, map(self._entry_of, (*search.undamaged, *search.trials))))[-1:]:
                yield from [Entry(entry.folder, "not started", planned=entry.planned)] * search.left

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
