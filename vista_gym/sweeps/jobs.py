"""Giving each planned run its folder: the one that holds that run already, or a new one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vista_gym.outputs.conditions import assign_conditions
from vista_gym.runs.comparison import Comparison, compare, is_same_place
from vista_gym.runs.finding import PLAN, Entry, PlanFile, PlannedRun, read_entry
from vista_gym.runs.fingerprints import Fingerprinter
from vista_gym.runs.folder import keep_earlier_defaults
from vista_gym.runs.identity import canonical, digest, flatten, shorten
from vista_gym.runs.spec import DEFAULT_STAGE, Budgets, RunSpec, Settings, StoredSpec
from vista_gym.sweeps.plan import Planned

RUNS = "runs"


@dataclass(frozen=True)
class Job:
    """What a worker needs in order to play one run."""

    spec: RunSpec
    stored: StoredSpec = field(repr=False)
    free: bool
    """Whether the agent is known to spend nothing."""
    key: str = field(default="", repr=False)
    """The same for runs that only spell each other differently."""
    doubts: tuple[str, ...] = ()
    """Why the run that its folder holds may not be this one."""
    check_side: int | None = None
    """If set, the worker plays nothing, and checks the agent's model with pictures of this side."""


def read_entries(out: Path) -> list[Entry]:
    """Every run that has been planned or played in a sweep's folder."""
    try:
        planned = PlanFile.read(out / PLAN).runs if (out / PLAN).exists() else []
    except ValueError as error:
        raise ValueError(f"{error} A sweep would overwrite it: choose another folder, or remove it.") from None
    if strays := [run.folder for run in planned if not re.fullmatch(rf"{RUNS}/\w[\w.-]*", run.folder)]:
        raise ValueError(f"{out / PLAN} names {strays[0]!r}, which is no folder in {RUNS}/.")
    entries = {out / run.folder: read_entry(out / run.folder).as_planned(run) for run in planned}
    others = (read_entry(folder) for folder in sorted(out.glob(f"{RUNS}/*/")) if folder not in entries)
    return [*entries.values(), *(entry for entry in others if entry.status != "not started")]


def write_plan(out: Path, entries: Sequence[Entry]) -> None:
    """Write `plan.json`. Reports keep its order, in which the runs that searches chose come last, by their values."""
    runs = [entry.planned for entry in entries if entry.planned]
    PlanFile(runs=sorted(runs, key=lambda run: run.search or ())).write(out / PLAN)


class JobMaker:
    """Makes the jobs of a folder that holds these entries."""

    def __init__(self, entries: Iterable[Entry], fingerprinter: Fingerprinter) -> None:
        self._fingerprinter = fingerprinter
        begun = [(entry.manifest, entry.result) for entry in entries if entry.manifest and entry.result]
        self._manifests = [manifest for manifest, _ in begun]
        # A path that held nothing when a run began may be the agent's to write, so no run of this folder hashes it.
        self._outputs = {
            (name, value)
            for manifest, result in begun
            for name, value in flatten(manifest.compared)
            if isinstance(value, str) and not (name in manifest.fingerprints or manifest.unrecorded or result.is_empty)
        }
        self._jobs: dict[Planned, Job] = {}
        self._spellings: dict[str, RunSpec] = {}

    def job_for(self, run: Planned) -> Job:
        if run not in self._jobs:
            self._jobs[run] = self._make(run.spec)
        return self._jobs[run]

    def _make(self, spec: RunSpec) -> Job:
        # Those that have yet to start keep the earlier defaults too, so that all of a model's runs are played alike.
        spec = keep_earlier_defaults(spec, self._manifests)
        stored = spec.stored(self._fingerprinter)
        if written := [k for k, v in flatten(stored.compared) if k in stored.locations and (k, v) in self._outputs]:
            stored = stored.with_fields(fingerprints={k: v for k, v in stored.fingerprints.items() if k not in written})
        key = canonical([stored.compared, stored.budgets.model_dump(), stored.fingerprints, stored.places])
        twins = self._spellings.setdefault(key, spec), spec
        first, second = (dict(flatten({"agent": s.agent.arguments, "env_args": s.env_args})) for s in twins)
        for name in (name for name in first.keys() & second.keys() if first[name] != second[name]):
            raise ValueError(
                f"Two runs differ only in {name}, which makes no other run. Keep one, or give each a label."
            )
        return Job(spec, stored, spec.agent.instance.free, key)


def assign_folders(
    runs: Sequence[tuple[Planned, Job]], out: Path, known: Mapping[Path, Entry], taken: Container[Path]
) -> tuple[dict[Path, Job], dict[Path, Entry]]:
    """The jobs by folder, in order; and all the entries, as they stand with those planned. `taken` is other jobs'."""
    entries = dict(known)
    unclaimed: dict[tuple[str, int | None], list[Entry]] = defaultdict(list)
    for entry in (entry for entry in entries.values() if entry.folder not in taken):
        unclaimed[entry.game_name, entry.seed].append(entry)
    alike: dict[tuple[str, int, str], list[Job]] = defaultdict(list)
    for run, job in runs:
        alike[run.game_name, run.spec.seed, canonical(job.stored.compared)].append(job)
    spelled = {
        folder: canonical(entry.spec and entry.spec.compared)
        for folder, entry in entries.items()
        if folder not in taken
    }
    found: dict[int, tuple[Entry, Comparison]] = {}
    for exactly in (True, False):  # No job may take the run of one whose settings are spelled just like it.
        for (game, seed, settings), group in alike.items():
            candidates = [e for e in unclaimed[game, seed] if spelled[e.folder] == settings or not exactly]
            for job, entry, comparison in _match([job for job in group if id(job) not in found], candidates):
                found[id(job)] = entry, comparison
                unclaimed[game, seed].remove(entry)

    jobs: dict[Path, Job] = {}
    for run, job in runs:
        if id(job) in found:
            entry, comparison = found[id(job)]
            job = replace(job, doubts=tuple(comparison.doubts)) if entry.result and not entry.result.is_empty else job
            folder = entry.folder
        else:  # A run that was planned without a spec and never started can't be matched, and is this one.
            folder = _new_folder(run, job, out, entries.__contains__)
            for old in (e for e in unclaimed[run.game_name, run.spec.seed] if not (e.spec or e.folder.exists())):
                entries.pop(old.folder, None)
        short = job.stored.with_fields(settings=Settings(**shorten(job.stored.settings.model_dump())))
        planned = PlannedRun(
            folder=f"{RUNS}/{folder.name}",
            game=run.game,
            suite=run.suite,
            seed=run.spec.seed,
            spec=short,
            search=run.search,
        )
        entries.pop(folder, None)
        jobs[folder], entries[folder] = job, read_entry(folder).as_planned(planned)
    return jobs, {entry.folder: entry for entry in _labelled(list(entries.values()))}


def _labelled(entries: list[Entry]) -> list[Entry]:
    return [
        replace(entry, planned=entry.planned.model_copy(update={"condition": condition.label}))
        if entry.planned and entry.planned.spec and condition
        else entry
        for entry, condition in zip(entries, assign_conditions(entries), strict=True)
    ]


def _match(jobs: list[Job], entries: list[Entry]) -> Iterator[tuple[Job, Entry, Comparison]]:
    """Pair jobs of equal settings with the entries that may be the same runs, the closest first.

    A budget may have been raised. A place may have changed, unless places are what tells the runs apart.
    """
    pairs = [(job, e, compare(spec, job.stored)) for job in jobs for e in entries if (spec := e.manifest or e.spec)]
    pairs = [pair for pair in pairs if not pair[2].settings]
    places = {canonical(job.stored.places) for job in jobs}, {canonical(e.spec and e.spec.places) for _, e, _ in pairs}

    def distance(pair: tuple[Job, Entry, Comparison]) -> tuple[bool, bool, bool, int]:
        job, entry, comparison = pair
        has_budgets = bool(entry.spec and entry.spec.budgets == job.stored.budgets)
        actions = entry.result.actions if entry.result else -1
        return bool(comparison.changed), not _has_places(entry, job), not has_budgets, -actions

    taken: set[int] = set()
    for job, entry, comparison in sorted(pairs, key=distance):
        is_past = (
            entry.manifest and entry.result and job.stored.budgets.exceeded_by(entry.result, entry.manifest.budgets)
        )
        may_be_here = _has_places(entry, job) or len(places[0]) == len(places[1]) == 1
        if may_be_here and not is_past and taken.isdisjoint((id(job), id(entry))):
            taken |= {id(job), id(entry)}
            yield job, entry, comparison


def _has_places(entry: Entry, job: Job) -> bool:
    """Whether the entry was started at, or last planned for, the job's servers and folders."""

    def agrees(old: StoredSpec, new: StoredSpec) -> bool:
        return all(
            is_same_place(old.locations[name], new.locations[name])
            if name in old.locations and name in new.locations
            else old.unrecorded is not None and "#" in new.locations.get(name, "")
            for name in old.places | new.places
        )

    return any(agrees(spec, job.stored) for spec in (entry.spec, entry.manifest) if spec)


def _new_folder(run: Planned, job: Job, out: Path, taken: Callable[[Path], bool]) -> Path:
    """A name that says what is run, and ends in a digest that tells it from every other."""
    settings, budgets = job.stored.settings, job.stored.budgets
    agent, stage = settings.agent, None if settings.stage == DEFAULT_STAGE else settings.stage
    view = "warm-up" if settings.warm_up else (settings.renderer or {}).get("name")
    words = agent["name"].rpartition(":")[2], agent.get("model"), stage, view
    condition = "_".join(_slug(word) for word in ([settings.label] if settings.label else words) if word)[:80]
    stem, code = (
        f"{_slug(run.game_name)[:40] or 'game'}_{condition}_seed{str(settings.seed)[:20]}",
        digest(job.stored.compared),
    )
    while taken(folder := out / RUNS / f"{stem}_{code[:8]}"):
        code = digest([code, job.stored.locations, [budgets.limit(name) for name in Budgets.model_fields]])
    return folder


def _slug(word: object) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", str(word).lower()).strip("-.")
