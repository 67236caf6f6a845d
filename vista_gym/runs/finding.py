"""Finding runs: every run folder under some paths, and every run that a sweep has planned there."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from vista_gym.memory.store import FILE as MEMORY
from vista_gym.memory.store import MANIFEST
from vista_gym.runs.comparison import compare
from vista_gym.runs.folder import RESULT, TRANSCRIPT, Manifest, RunFolder
from vista_gym.runs.migration import upgrade_plan
from vista_gym.runs.records import FORMAT, UNFINISHED, Record, Result
from vista_gym.runs.spec import Budgets, StoredSpec
from vista_gym.suites.registry import find_suite

PLAN = "plan.json"

type Status = Literal["finished", "budget", "unfinished", "failed", "not started", "unreadable"]
type Source = str | os.PathLike[str] | RunFolder


class PlannedRun(Record):
    """A run that a sweep means to play, as the latest command that named it gave it."""

    folder: str
    game: str
    suite: str
    seed: int
    condition: str = ""
    error: str | None = None
    spec: StoredSpec | None = None
    """A plan of the first release has none."""
    search: tuple[str, float] | None = None
    """The name of the search that chose this run, if one did, and the value that it chose."""


class PlanFile(Record):
    """`plan.json`: every run that has been planned in a folder, so that a report knows of those that never started."""

    format: int = FORMAT
    runs: list[PlannedRun]

    @classmethod
    def _upgrade(cls, fields: Any, folder: Path) -> Any:
        return upgrade_plan(fields)


@dataclass(frozen=True)
class Entry:
    """A run, or the place where one should be."""

    folder: Path
    status: Status
    detail: str = ""
    manifest: Manifest | None = None
    result: Result | None = None
    planned: PlannedRun | None = None

    @property
    def settled(self) -> bool:
        """Whether the run went as far as its settings and budgets let it."""
        return self.status in ("finished", "budget")

    @property
    def played(self) -> bool:
        """Whether the run says anything about its agent: it has settled, or taken an action."""
        return self.settled or bool(self.result and self.result.actions)

    @property
    def ran(self) -> bool:
        """Whether the run was played, or began and failed. A condition with no such run has no score."""
        return self.played or (self.status == "failed" and self.result is not None)

    @property
    def is_warm_up(self) -> bool:
        return self.spec is not None and self.spec.settings.warm_up is not None

    @property
    def seed(self) -> int | None:
        known = self.manifest.settings if self.manifest else self.planned
        return known.seed if known else None

    @property
    def game(self) -> tuple[str, str]:
        """The suite's name and the game's; empty if they are unknown."""
        if self.manifest:
            return self.manifest.task.suite, self.manifest.task.name
        return (self.planned.suite, self.planned.game) if self.planned else ("", "")

    @property
    def game_name(self) -> str:
        """The name under which the run counts as a game. It has the seed in it, if the seed draws the game."""
        suite, name = self.game
        return find_suite(suite).game_name(name, self.spec.settings.env_args if self.spec else {}, self.seed or 0)

    @cached_property
    def spec(self) -> StoredSpec | None:
        """The run's spec as its sweep last planned it, unless the folder holds another run than that."""
        stored, planned = self.manifest, self.planned.spec if self.planned else None
        if not (stored and planned):
            return stored or planned
        if self.result and planned.budgets.exceeded_by(self.result, stored.budgets):
            return stored
        gained = {f"agent.{name}": value for name, value in planned.compared["agent"].items()}
        if stored.unrecorded is None and compare(stored, planned.with_fields(defaults=gained)).settings:
            return stored
        return planned.with_fields(fingerprints=stored.fingerprints, undeclared=stored.undeclared)

    def as_planned(self, planned: PlannedRun) -> Entry:
        """This entry as part of a sweep. A run that its budget stopped is unfinished again once that is raised."""
        entry = replace(self, planned=planned, detail=self.detail or planned.error or "")
        if entry.status == "budget" and entry.result and entry.manifest and entry.spec:
            budget = entry.result.end_reason
            if entry.spec.budgets.limit(budget) > entry.manifest.budgets.limit(budget):
                entry = replace(entry, status="unfinished", detail=planned.error or entry.detail)
        return (
            replace(entry, status="failed")
            if planned.error and entry.status in ("not started", "unfinished")
            else entry
        )


def as_paths(sources: Source | Iterable[Source]) -> list[Path]:
    """The folders of a path, of a `Run`, or of several of them."""
    listed = [sources] if isinstance(sources, str | os.PathLike | RunFolder) else sources
    return [source.folder if isinstance(source, RunFolder) else Path(source).expanduser() for source in listed]


def find_runs(sources: Source | Iterable[Source]) -> list[Path]:
    """The folder of each run that was begun in or under `sources`. Raises if there is none, or one cannot be read."""
    paths = as_paths(sources)
    entries, faults = find_entries(paths)
    faults += [f"{entry.folder} cannot be read: {entry.detail}" for entry in entries if entry.status == "unreadable"]
    folders = [entry.folder for entry in entries if entry.result]
    if faults or not folders:
        raise ValueError(" ".join(faults) or f"There is no run in {', '.join(map(str, paths)) or 'an empty list'}.")
    return folders


def find_entries(paths: Iterable[Path]) -> tuple[list[Entry], list[str]]:
    """The runs under `paths`, each once, planned ones first; and what kept any from being found."""
    found: dict[Path, None] = {}
    plans: dict[Path, PlannedRun] = {}
    faults: list[str] = []
    seen: set[Path] = set()
    for path in paths:
        if not path.is_dir():
            raise FileNotFoundError(f"{path} is not a folder. Give run folders, or folders that hold them.")
        for folder, files in _walk(path, seen, faults):
            if _holds_a_run(files):
                found[folder] = None
            elif PLAN in files:
                try:
                    plans |= {(folder / run.folder).resolve(): run for run in PlanFile.read(folder / PLAN).runs}
                except (OSError, ValueError) as error:
                    faults.append(f"{error} Runs that it plans, and that have no folder, are missing from this report.")
    entries = [read_entry(folder).as_planned(planned) for folder, planned in plans.items()]
    return entries + [read_entry(folder) for folder in found if folder not in plans], faults


def read_entry(folder: Path) -> Entry:
    """Where the run in a folder stands. A result that the memory contradicts makes it unreadable."""
    if not (folder.is_dir() and _holds_a_run([path.name for path in folder.iterdir()])):
        return Entry(folder, "not started")
    manifest = problem = None
    try:
        with RunFolder(folder) as run:
            manifest, result = run.manifest, run.result
            with contextlib.suppress(OSError, ValueError):  # Without a memory, the result is all that there is.
                problem = run.result_disagreement()
        if result.score is not None and not math.isfinite(result.score):
            problem = f"Its score is {result.score}."
    except (OSError, ValueError, LookupError, TypeError) as error:
        return Entry(folder, "unreadable", str(error), manifest)
    if problem:
        return Entry(folder, "unreadable", problem, manifest)
    return Entry(folder, _status(result), result.detail, manifest, result)


def _holds_a_run(files: list[str]) -> bool:
    return MANIFEST in files or (MEMORY in files and (RESULT in files or TRANSCRIPT in files))


def _walk(root: Path, seen: set[Path], faults: list[str]) -> Iterator[tuple[Path, list[str]]]:
    def note(error: OSError) -> None:
        faults.append(f"{error.filename} cannot be searched for runs: {error.strerror}.")

    for place, folders, files in os.walk(root, onerror=note, followlinks=True):
        folder = Path(place).resolve()
        folders[:] = [] if folder in seen else sorted(name for name in folders if not name.startswith("."))
        if folder not in seen:
            seen.add(folder)
            yield folder, files


def _status(result: Result) -> Status:
    if result.final:
        return "finished"
    if result.end_reason in Budgets.model_fields:
        return "budget"
    return "unfinished" if result.end_reason in (UNFINISHED, "interrupted", "closed", "disconnected") else "failed"
