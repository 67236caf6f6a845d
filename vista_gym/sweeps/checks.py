"""Checking each of a sweep's models before it plays. A worker does it, since only a node may reach the model."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from vista_agents.model_check import SIDE, CheckResult, Finding
from vista_agents.protocols import SetupError
from vista_agents.storage.secrets import blank
from vista_gym.runs.records import Record
from vista_gym.sweeps.agenda import Agenda
from vista_gym.sweeps.host import WorkerLost
from vista_gym.sweeps.jobs import Job
from vista_gym.sweeps.pools import Pool
from vista_gym.sweeps.protocol import Died, Ended
from vista_gym.sweeps.scheduler import agent_files
from vista_gym.views import is_picture, size_of
from vista_renderers import make_renderer, views_of
from vista_renderers.grid import uniform
from vista_renderers.members import picture_part

CHECKS = "checks.json"


class StoredCheck(Record):
    """One check. `setup` is a digest of the model's settings, and `side` that of the larger picture, or 0."""

    model: str
    setup: str
    side: int
    result: CheckResult


class ChecksFile(Record):
    """`checks.json`: every check that has been paid for in a sweep's folder."""

    checks: tuple[StoredCheck, ...] = ()

    @classmethod
    def of(cls, out: Path) -> ChecksFile:
        return cls.read(out / CHECKS) if (out / CHECKS).exists() else cls()

    @property
    def cost(self) -> float:
        """The dollars that are known to be spent. An unknown cost would bar a cap even once the user gives prices."""
        return sum(check.result.usage.cost or 0 for check in self.checks)


def check_models(agenda: Agenda, pool: Pool, out: Path, announce: Callable[[str], None]) -> None:
    """Check each set-up that has runs to play and has not passed. Warn of a failure, or raise `SetupError` if fatal."""
    file = ChecksFile.of(out)
    for setup, (model, jobs) in _by_setup(agenda.unplayed).items():
        sides = [picture_side(job.spec.renderer) for job in jobs]
        side, has_pictures = max(SIDE if each is None else each for each in sides), any(sides)
        earlier = (check.result for check in file.checks if check.setup == setup and check.side >= side)
        if agenda.cap_reached() or any(each.complete and not _fatal(each, has_pictures) for each in earlier):
            continue
        announce(model)
        if isinstance(result := _check_on_worker(replace(jobs[0], check_side=side), pool), str):
            warnings.warn(f"{model} could not be checked: {result}", stacklevel=3)
            continue
        file = ChecksFile(checks=(*file.checks, StoredCheck(model=model, setup=setup, side=side, result=result)))
        file.write(out / CHECKS)
        agenda.check_cost = file.cost
        fatal = _fatal(result, has_pictures)
        for finding in (finding for finding in result.findings if finding.failed and finding not in fatal):
            warnings.warn(f"{model}, {finding.topic}: {finding.text}", stacklevel=3)
        if fatal:
            lines = "".join(f"\n  {finding.topic}: {finding.text}" for finding in fatal)
            raise SetupError(
                f"{model} failed its check, so no run was started.{lines}\nIn a sweep file, an --agent-arg goes in "
                "`agent_args`. To play anyway, pass --no-check, or check=False in Python."
            )


def _by_setup(jobs: Iterable[Job]) -> dict[str, tuple[str, list[Job]]]:
    """Return the name of each set-up's model, and a job for each of its views, by the set-up's digest."""
    groups: dict[str, tuple[str, list[Job]]] = {}
    for job in {(id(j.spec.agent), j.spec.stage, json.dumps(j.stored.settings.renderer)): j for j in jobs}.values():
        if check := job.spec.make_agent().model_check():
            text = json.dumps(blank(check.setup), sort_keys=True, default=lambda value: type(value).__name__)
            groups.setdefault(hashlib.sha256(text.encode()).hexdigest()[:16], (check.model.name, []))[1].append(job)
    return groups


def picture_side(renderer: Any) -> int | None:
    """Return the longest side of a renderer's pictures: 0 for text, and `None` for a game that has no renderer."""
    if renderer is None:
        return None
    frames = (picture_part(view.render(uniform(0))) for view in views_of(make_renderer(renderer)))
    return max(max(size_of(frame)) if is_picture(frame) else 0 for frame in frames)


def _fatal(result: CheckResult, has_pictures: bool) -> list[Finding]:
    spared = () if has_pictures else ("pictures", "coordinates")
    return [finding for finding in result.findings if finding.status == "fatal" and finding.topic not in spared]


def _check_on_worker(job: Job, pool: Pool) -> CheckResult | str:
    """Return the result of the job's check, or why there is none."""
    try:
        worker = pool.start_worker(lambda: True)
        assert worker is not None
        try:
            ending = worker.start(job, {}, agent_files(job))
        finally:
            worker.close()
    except WorkerLost as error:
        return str(error)
    assert isinstance(ending, Ended | Died)
    return ending.cause if isinstance(ending, Died) else ending.checked or str(ending.error)
