"""Giving each planned run its folder: the one that holds that run already, or a new one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vista_gym.outputs.conditions import assign_conditions
from vista_gym.runs import format1
from vista_gym.runs.finding import PLAN, Entry, PlanFile, PlannedRun, read_entry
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
    outputs: frozenset[tuple[str, str]] = field(repr=False)
    """What `stored` was made with, so that a worker can check that it finds the same run."""
    free: bool
    """Whether the agent is known to spend nothing."""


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
    """Write `plan.json`."""
    PlanFile(runs=[entry.planned for entry in entries if entry.planned]).write(out / PLAN)


def assign_folders(runs: Sequence[Planned], out: Path) -> tuple[dict[Path, Job], list[Entry]]:
    """The file's runs by folder, each once; and all of the folder's entries, as they stand with those planned."""
    known = read_entries(out)
    # A run that failed before it did anything may have lacked a file, which is then an input and no output.
    worked = [e for e in known if e.played or e.status != "failed" or (e.result and e.result.tokens)]
    outputs = frozenset().union(*(e.manifest.outputs for e in worked if e.manifest and e.manifest.format > 1))
    by_play: dict[tuple[str, int | None], list[Entry]] = defaultdict(list)
    for entry in known:
        by_play[entry.game_name, entry.seed].append(entry)

    # The runs that have yet to start keep the earlier defaults too, so that all of a model's runs are played alike.
    begun = [entry.manifest for entry in known if entry.manifest]
    distinct = _distinct([replace(run, spec=keep_earlier_defaults(run.spec, begun)) for run in runs], outputs)
    alike: dict[str, list[tuple[Planned, Job]]] = defaultdict(list)
    for run, job in distinct:
        alike[canonical(job.stored.compared)].append((run, job))
    found: dict[int, Entry] = {}
    for group in alike.values():
        candidates = by_play[group[0][0].game_name, group[0][0].spec.seed]
        for job, entry in _match([job for _, job in group], list(candidates)):
            found[id(job)] = entry
            candidates.remove(entry)

    jobs: dict[Path, Job] = {}
    entries = {entry.folder: entry for entry in known}
    for run, job in distinct:
        entry = found.get(id(job)) or Entry(_new_folder(run, job, out, entries.__contains__), "not started")
        if id(job) not in found:  # A run that format 1 planned and never started can't be matched, and is this one.
            for old in (
                e for e in by_play[run.game_name, run.spec.seed] if e.planned and not (e.spec or e.folder.exists())
            ):
                entries.pop(old.folder, None)
        short = job.stored.model_copy(update={"settings": Settings(**shorten(job.stored.settings.model_dump()))})
        folder = f"{RUNS}/{entry.folder.name}"
        planned = PlannedRun(folder=folder, game=run.game, suite=run.suite, seed=run.spec.seed, spec=short)
        entries.pop(entry.folder, None)
        jobs[entry.folder], entries[entry.folder] = job, read_entry(entry.folder).as_planned(planned)
    return jobs, _labelled(list(entries.values()))


def _labelled(entries: list[Entry]) -> list[Entry]:
    return [
        replace(entry, planned=entry.planned.model_copy(update={"condition": condition.label}))
        if entry.planned and entry.planned.spec and condition
        else entry
        for entry, condition in zip(entries, assign_conditions(entries), strict=True)
    ]


def _distinct(runs: Sequence[Planned], outputs: frozenset[tuple[str, str]]) -> list[tuple[Planned, Job]]:
    """The runs with their jobs, less those that only spell another one differently."""
    distinct: dict[str, tuple[Planned, Job]] = {}
    for run in runs:
        job = Job(run.spec, run.spec.stored(outputs), outputs, bool(getattr(run.spec.agent.instance, "free", False)))
        key = canonical([job.stored.compared, job.stored.budgets.model_dump(), job.stored.places])
        first, second = (
            dict(flatten({"agent": spec.agent.arguments, "env_args": spec.env_args}))
            for spec in (distinct.setdefault(key, (run, job))[0].spec, run.spec)
        )
        for name in (name for name in first.keys() & second.keys() if first[name] != second[name]):
            raise ValueError(
                f"Two runs differ only in {name}, which makes no other run. Keep one, or give each a label."
            )
    return list(distinct.values())


def _match(jobs: list[Job], candidates: list[Entry]) -> Iterator[tuple[Job, Entry]]:
    """Pair jobs of equal settings with the entries that are the same runs, the closest first.

    A budget may have been raised. A place may have changed, unless places are what tells the runs apart.
    """
    candidates = [entry for entry in candidates if _has_settings(entry, jobs[0])]
    places = {canonical(job.stored.places) for job in jobs}, {canonical(e.spec and e.spec.places) for e in candidates}
    tests: list[Callable[[Job, Entry], bool]] = [
        lambda job, entry: _has_places(entry, job) and bool(entry.spec and entry.spec.budgets == job.stored.budgets),
        lambda job, entry: _has_places(entry, job),
        lambda job, entry: len(places[0]) == len(places[1]) == 1,
    ]
    candidates.sort(key=lambda entry: -(entry.result.actions if entry.result else -1))
    for test in tests:
        for job in list(jobs):
            if entry := next((e for e in candidates if test(job, e) and _may_go_on(e, job)), None):
                jobs = [other for other in jobs if other is not job]
                candidates.remove(entry)
                yield job, entry


def _has_settings(entry: Entry, job: Job) -> bool:
    if entry.manifest and entry.manifest.format == 1:
        if format1.differences(entry.manifest, job.spec, job.stored):
            return False
        if not (entry.planned and entry.planned.spec):
            return True
    # Format 1 stored too little, so such a run is also held to the spec that a sweep has since matched it with.
    stored = entry.manifest if entry.manifest and entry.manifest.format > 1 else entry.spec
    return bool(stored and stored.has_the_settings_of(job.stored, job.spec.agent.stored_defaults))


def _has_places(entry: Entry, job: Job) -> bool:
    """Whether the entry was started at, or last planned for, the job's servers and its folders or copies of them."""
    if entry.manifest and entry.manifest.format == 1 and not (entry.planned and entry.planned.spec):
        return format1.had_the_same_servers(entry.folder, job.stored)

    def agrees(spec: StoredSpec) -> bool:
        old, new = spec.locations, job.stored.locations
        return spec.places.keys() == job.stored.places.keys() and all(
            old[name].place == new[name].place or (old[name].content and old[name].content == new[name].content)
            for name in spec.places
        )

    return any(agrees(spec) for spec in (entry.spec, entry.manifest) if spec)


def _may_go_on(entry: Entry, job: Job) -> bool:
    """Whether `vista_gym.run` would take the entry's folder for this job's."""
    if entry.manifest is None:
        return True
    exceeded = entry.result and job.stored.budgets.exceeded_by(entry.result, entry.manifest.budgets)
    return not (exceeded or entry.manifest.differences_from(job.spec, job.stored))


def _new_folder(run: Planned, job: Job, out: Path, taken: Callable[[Path], bool]) -> Path:
    """A name that says what is run, and ends in a digest that tells it from every other."""
    settings, budgets = job.stored.settings, job.stored.budgets
    agent, stage = settings.agent, None if settings.stage == DEFAULT_STAGE else settings.stage
    words = agent["name"].rpartition(":")[2], agent.get("model"), stage, (settings.renderer or {}).get("name")
    condition = "_".join(_slug(word) for word in ([settings.label] if settings.label else words) if word)[:80]
    stem, code = (
        f"{_slug(run.game_name)[:40] or 'game'}_{condition}_seed{str(settings.seed)[:20]}",
        digest(job.stored.compared),
    )
    while taken(folder := out / RUNS / f"{stem}_{code[:8]}"):
        code = digest([code, job.stored.places, [budgets.limit(name) for name in Budgets.model_fields]])
    return folder


def _slug(word: object) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", str(word).lower()).strip("-.")
