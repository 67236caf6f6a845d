"""What a sweep and its workers say to each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vista_agents.model_check import CheckResult
from vista_agents.protocols import Stop
from vista_gym.runs.records import Result
from vista_gym.sweeps.jobs import Job
from vista_gym.sweeps.snapshots import Files


@dataclass(frozen=True)
class Setup:
    """What is the same for every job of a sweep."""

    imports: Sequence[str]
    secret_variables: Sequence[str]
    snapshot_seconds: float


@dataclass(frozen=True)
class Order:
    """To a worker: play this job in this folder."""

    job: Job
    folder: Path
    setup: Setup
    agent_files: Files = field(repr=False)
    """By argument, the small files that the agent names, for a machine that does not have them."""


@dataclass(frozen=True)
class Proceed:
    """To a worker, for each `Update`: go on, unless there is a `stop` for the run."""

    stop: Stop | None = None


@dataclass(frozen=True)
class Quit:
    """To a worker: save the run, as for Ctrl-C, and exit."""


@dataclass(frozen=True)
class Update:
    """From a worker, which waits for the answer: a snapshot, or else the transcript's new `usage` events."""

    result: Result
    files: Files = field(default_factory=dict, repr=False)
    usage: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Ended:
    """From a worker: `vista_gym.run` has returned, or raised `error`; or the model has been `checked`."""

    error: str | None = None
    checked: CheckResult | None = None


@dataclass(frozen=True)
class Died:
    """In a worker's place: it is gone."""

    cause: str
