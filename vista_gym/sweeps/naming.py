"""Each job's folder and label.

A folder's name says what was run, and ends in a digest that tells it from every other. The output folder keeps an
index of the names that it has given, so a run is found again however the sweep file is respelled or extended.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from vista_gym.runs.records import Record
from vista_gym.sweeps.job import Job, digest, holds_secret, public

RUNS, INDEX = "runs", ".index.json"
_BARE = ("agent.name", "agent.model", "stage", "renderer.name")
"""Choices whose values speak for themselves."""


class Entry(Record):
    identity: str
    arguments: dict[str, str]
    """Digests of the arguments that may change on resume, as they were last given."""


class Index(Record):
    folders: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9._-]*$")], Entry] = Field(default_factory=dict)

    @classmethod
    def of(cls, out: Path) -> Index:
        return cls.read(out / INDEX) if (out / INDEX).exists() else cls()


def assign_folders(jobs: Iterable[Job], index: Index) -> tuple[dict[str, Job], Index]:
    """The jobs by folder name, each run once, and the index with them in it."""
    known: dict[str, dict[str, Entry]] = defaultdict(dict)
    for name, entry in index.folders.items():
        known[entry.identity][name] = entry
    jobs, alike = list(jobs), defaultdict(list)
    for job in jobs:
        alike[job.identity].append(job.arguments())
    varied = {identity: _varied(group) for identity, group in alike.items()}

    assigned: dict[str, Job] = {}
    folders, seen = dict(index.folders), dict[str, Job]()
    for job in jobs:
        arguments = {key: digest(value)[:8] for key, value in public(job.arguments()).items() if value is not None}
        # A budget or a path may change on resume, unless it is all that tells this run from another of the sweep.
        own = {key: arguments.get(key) for key in varied[job.identity] if not holds_secret(key)}
        code = digest([job.identity, own])
        if (twin := seen.setdefault(code, job)) is not job:
            if keys := _varied([twin.arguments(), job.arguments()]):
                raise ValueError(f"Two runs differ only in {keys[0]}, by what is taken for a credential. Keep one.")
            continue
        earlier = {
            name: len(entry.arguments.items() & arguments.items())
            for name, entry in known[job.identity].items()
            if all(entry.arguments.get(key) == value for key, value in own.items())
        }
        name = max(earlier, key=earlier.__getitem__, default=None) or f"{_stem(job)}_{code[:8]}"
        while not earlier and name in folders:
            code = digest(code)
            name = f"{_stem(job)}_{code[:8]}"
        assigned[name], folders[name] = job, Entry(identity=job.identity, arguments=arguments)
    return assigned, Index(folders=folders)


def labels(jobs: Sequence[Job]) -> list[str]:
    """Each job's condition: its agent and model, and the choices in which this sweep's conditions differ."""
    by_game: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for job in jobs:
        by_game[job.task].append(job.choices)
    shown = {"agent.name", "agent.model"}.union(*map(_varied, by_game.values()))
    return [
        " ".join(
            str(value) if key in _BARE else f"{key.rpartition('.')[2]}={_shorten(str(value))}"
            for key, value in job.choices.items()
            if key in shown and value is not None
        )
        for job in jobs
    ]


def _varied(tables: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = sorted({key for table in tables for key in table})
    return [key for key in keys if any(table.get(key) != tables[0].get(key) for table in tables)]


def _shorten(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:16]}…{text[-23:]}"


def _stem(job: Job) -> str:
    """Names and numbers only: any other text could be a secret."""
    choices = job.choices | {"renderer.name": job.choices.get("renderer.name") or (job.renderer or {}).get("name")}
    words = [
        str(choices[key]).rpartition(":")[2] if key == "agent.name" else choices[key]
        for key in _BARE
        if choices.get(key)
    ]
    words.append(job.agent_settings.get("effort") if "model" in job.agent_settings else None)
    words += [
        f"{key.rpartition('.')[2]}-{value}"
        for key, value in sorted(choices.items())
        if isinstance(value, int | float) and not key.startswith(("max_", "agent.prices."))
    ]
    condition = "_".join(_slug(word) for word in words if word)[:80]
    return f"{_slug(job.task)[:40] or 'game'}_{condition}_seed{str(job.seed)[:20]}"


def _slug(word: object) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", str(word).lower()).strip("-.")
