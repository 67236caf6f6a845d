"""`vista_gym.sweep`."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock

from vista_agents.protocols import SetupError
from vista_agents.storage.files import write_file
from vista_agents.storage.secrets import remember_secret
from vista_gym.outputs.reports import Report, report
from vista_gym.outputs.viewer import formats
from vista_gym.runs.comparison import GO_ON
from vista_gym.runs.finding import PLAN
from vista_gym.runs.fingerprints import Fingerprinter
from vista_gym.runs.runner import record_assumption
from vista_gym.sweeps.agenda import Agenda, RunState, Status, Unchosen
from vista_gym.sweeps.checks import ChecksFile, check_models
from vista_gym.sweeps.estimates import WORST_CASE, Estimate
from vista_gym.sweeps.file import Source, SweepFile, read_sweep
from vista_gym.sweeps.jobs import RUNS, Job, JobMaker, read_entries
from vista_gym.sweeps.plan import check_agents, fetch_games, plan_runs
from vista_gym.sweeps.pools import local_pool, ray_pool
from vista_gym.sweeps.power import Detectable, detectable_differences
from vista_gym.sweeps.protocol import Setup
from vista_gym.sweeps.scheduler import Scheduler
from vista_gym.sweeps.snapshots import recover

FILES = "files"
"""The folder that keeps each version of the sweep's file."""
PLAN_SECONDS = 5.0
"""The least time between two writes of `plan.json` while runs are failing."""


@dataclass(frozen=True)
class Sweep:
    """Where a sweep stands."""

    out: Path
    runs: tuple[RunState, ...]
    """The runs of this file. `out` may hold others too."""
    cost: float | None
    """US dollars, of every run and check in `out`; `None` if any run's cost is unknown."""
    max_cost: float | None
    estimate: Estimate
    """What the runs had yet to spend when this call began."""
    notice: str | None = None
    """Why runs were left waiting or, after a dry run, why they could not start."""
    report: Report | None = None
    """`None` in a dry run, and until the sweep has ended."""
    checking: str | None = None
    """For `on_progress`: the model whose check is starting."""
    detectable: tuple[Detectable, ...] = ()
    """After a dry run: for each suite, the smallest difference that the study can detect."""
    unchosen: tuple[Unchosen, ...] = ()
    """For each search that is not over, how many runs it has yet to choose. They are not among `runs`."""

    @property
    def size(self) -> int:
        """The number of runs, with those that searches have yet to choose."""
        return len(self.runs) + sum(search.runs for search in self.unchosen)

    def forecast(self) -> list[str]:
        """The estimate in sentences, with its assumptions, and whether the cap covers it. Empty if all is free."""
        estimate = self.estimate
        if {basis for basis, _ in estimate.bases} <= {"free"}:
            return []
        cost = "at an unknown price" if estimate.cost is None else f"for {formats.dollars(estimate.cost)}"
        lines = [f"Estimate: {formats.amount(estimate.tokens)} more tokens, {cost}."] * bool(
            estimate.tokens or estimate.cost
        )
        lines += [f"  {sentence}" for sentence in estimate.assumptions]
        if estimate.worst_cost and estimate.worst_cost != estimate.cost:
            lines.append(f"Worst case: {formats.dollars(estimate.worst_cost)}, if {WORST_CASE}.")
        left = None if self.max_cost is None else max(self.max_cost - (self.cost or 0), 0)
        if left is not None and estimate.cost and estimate.cost > left:
            lines.append(
                f"The cap leaves {formats.dollars(left)}, which covers about {left / estimate.cost:.0%} of that. Whole "
                "comparisons are played first. For a cheap pilot, set max_levels."
            )
        return lines

    def having(self, status: Status) -> list[RunState]:
        """The runs of one status."""
        return [run for run in self.runs if run.status == status]


def sweep(
    file: Source,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    ray: str | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
    assume_same: bool = False,
    check: bool = True,
    settings: Mapping[str, Any] | None = None,
    snapshot_seconds: float = 10.0,
    on_progress: Callable[[Sweep], None] | None = None,
) -> Sweep:
    """Play every run of a sweep file in `out`, and report on them. The same call skips what is done, and resumes.

    A bad file raises before anything is played or written. A run that fails is returned as `failed`.

    Args:
        file: A TOML file, or a mapping with the same keys. docs/sweeps.md lists them.
        out: The output folder.
        jobs: How many runs are played at once. By default one a core, of this machine or of the cluster.
        ray: The address of a Ray cluster to play on.
        max_cost: A cap in US dollars on all the runs in `out`, earlier ones included. It replaces the file's.
        dry_run: Check the file and return the plan, but play and write nothing.
        assume_same: Go on with stored runs even if a file has changed, or an object has no `settings`.
        check: First test each model's set-up, as `vista-gym check` does, and raise if it would spoil the runs.
        settings: Keys that replace the file's, such as `{"model": "anthropic:claude-opus-5"}`.
        snapshot_seconds: How often a run under way is copied to `out`.
        on_progress: Called a few times a second, in the caller's thread.
    """
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise ValueError(f"jobs is a whole number of 1 or more, not {jobs!r}.")
    out = Path(out).expanduser()
    axes = read_sweep(file, dict(settings or {}) | ({} if max_cost is None else {"max_cost": max_cost}))
    fingerprinter, setup = Fingerprinter(), Setup(axes.imports, axes.pass_env, snapshot_seconds)
    stored = read_entries(out)
    runs = plan_runs(axes, [entry.spec.settings.game for entry in stored if entry.spec])
    maker = JobMaker(stored, fingerprinter)

    def read_agenda() -> Agenda:
        return Agenda(runs, maker, out, axes.max_cost, ChecksFile.of(out).cost)

    def standing() -> Sweep:
        now = Sweep(out, tuple(agenda.states), agenda.cost, axes.max_cost, estimate)
        return replace(now, detectable=detectable, unchosen=tuple(agenda.unchosen))

    agenda = read_agenda()
    estimate = agenda.estimate()
    compares = dry_run and not any(run.searched for run in runs)
    detectable = tuple(detectable_differences(agenda.jobs, agenda.entries.values())) if compares else ()
    unplayed = [job.spec for job in agenda.unplayed]
    try:
        if not assume_same:
            _refuse_doubts(agenda.jobs)
        if unplayed:
            _check_ready(axes, agenda.cost)
        check_agents(unplayed, axes.max_cost)
    except SetupError as error:
        if not dry_run:
            raise
        return replace(standing(), notice=str(error))
    if dry_run:
        return standing()

    fetch_games(unplayed)
    pool = ray_pool(ray, axes, fingerprinter, setup, jobs) if ray is not None and unplayed else local_pool(setup, jobs)
    with pool as workers, _alone_in(out):
        for folder in (out / RUNS).glob("*/"):
            recover(folder)
        # Until the lock was taken, another sweep may have been at work.
        agenda = read_agenda()
        if not assume_same:
            _refuse_doubts(agenda.jobs)
        elif doubtful := {folder: job for folder, job in agenda.jobs.items() if job.doubts}:
            for folder, job in doubtful.items():
                record_assumption(folder, job.stored)
            agenda = read_agenda()
        if check:
            show = on_progress or (lambda sweep: None)
            check_models(agenda, workers, out, lambda model: show(replace(standing(), checking=model)))
        write_file(out / FILES / axes.kept_name, axes.kept_text)
        agenda.write_plan()
        failed, written = 0, time.monotonic()

        def tick() -> None:
            nonlocal failed, written
            now = standing()
            if len(now.having("failed")) != failed and time.monotonic() - written > PLAN_SECONDS:
                failed, written = len(now.having("failed")), time.monotonic()
                agenda.write_plan()
            if on_progress is not None:
                on_progress(now)

        try:
            tick()
            Scheduler(agenda).work(workers, tick)
        finally:
            try:
                agenda.write_plan()
            except OSError as error:  # A full disk. The runs' own errors say where those that it refused are kept.
                failures = "".join(f"\n  {run.folder.name}: {run.error}" for run in standing().having("failed"))
                raise OSError(f"{out / PLAN} cannot be written: {error}{failures}") from error
        tick()
        ended, stop = standing(), agenda.cap_reached()
        if stop and (ended.cost is None or ended.having("new") or ended.having("unfinished")):
            ended = replace(ended, notice=str(stop))
        return replace(ended, report=report([out], out=out))


def _refuse_doubts(jobs: Mapping[Path, Job]) -> None:
    if doubtful := [(folder, job) for folder, job in jobs.items() if job.doubts]:
        causes = "; ".join(list(dict.fromkeys(doubt for _, job in doubtful for doubt in job.doubts))[:5])
        others = f" and {len(doubtful) - 1:,} more" * (len(doubtful) > 1)
        raise SetupError(f"{doubtful[0][0]}{others} may hold a different run: {causes}. {GO_ON}")


def _check_ready(file: SweepFile, cost: float | None) -> None:
    for name in file.pass_env:
        if name not in os.environ:
            raise SetupError(f"`pass_env` names {name}, which is not set.")
        remember_secret(os.environ[name])
    if file.max_cost is not None and cost is None:
        raise SetupError("What this sweep has cost so far is unknown, so a cap cannot be kept. Set max_tokens instead.")


@contextlib.contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / ".sweep.lock", timeout=0).acquire()
    except filelock.Timeout:
        raise RuntimeError(f"{out} is in use: another sweep is working there.") from None
    with lock:
        yield
