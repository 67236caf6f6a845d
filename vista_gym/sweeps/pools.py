"""Where workers come from: this machine, or a Ray cluster."""

from __future__ import annotations

import contextlib
import math
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from vista_agents.loading import module_name
from vista_agents.models.providers import CHAT, PREFIXES
from vista_agents.storage.secrets import variables_read
from vista_gym.runs.fingerprints import Fingerprinter, source_files
from vista_gym.sweeps.file import SweepFile
from vista_gym.sweeps.host import Host, Worker, WorkerLost
from vista_gym.sweeps.jobs import Job
from vista_gym.sweeps.modules import Sources, gather
from vista_gym.sweeps.protocol import Died, Ended, Proceed, Setup, Update
from vista_gym.sweeps.snapshots import Files

_PROVIDERS = (*PREFIXES.values(), CHAT)
_KEY_VARIABLES = (
    "ARC_API_KEY",
    "ARC_SCORECARD_ID",
    *(name for provider in _PROVIDERS for name in provider.key_variables),
)
_PLACE_VARIABLES = (
    "ARC_BASE_URL",
    "VISTA_ARC_RATE",
    "ENVIRONMENTS_DIR",
    *(p.url_variable for p in _PROVIDERS if p.url_variable),
)


@dataclass(frozen=True)
class Pool:
    size: int
    start_worker: Callable[[Callable[[], bool]], Worker | None]
    """A new worker; or `None` if, while waiting for room, the argument says that none is wanted any more."""


@contextlib.contextmanager
def local_pool(setup: Setup, size: int | None) -> Iterator[Pool]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    yield Pool(size or cores or 1, lambda wanted: Host(setup))


@contextlib.contextmanager
def ray_pool(
    address: str, file: SweepFile, fingerprinter: Fingerprinter, setup: Setup, size: int | None
) -> Iterator[Pool]:
    _check_address(address)
    # Under `uv run`, Ray would copy the whole current folder, `.env` too, to every node's disk.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise ImportError("A sweep on Ray needs the `ray` extra: uv sync --extra ray, or pip install ray.") from None

    sources = gather(
        [*fingerprinter.sources, *(found for name in file.imports for found in source_files(module_name(name)))]
    )
    variables = variables_for_ray([*file.pass_env, *variables_read])
    with contextlib.ExitStack() as cleanup:
        if not ray.is_initialized():
            try:
                ray.init(address=address, logging_level="warning")
            except ConnectionError as error:
                raise ConnectionError(f"The Ray cluster at {address} cannot be joined: {error}") from None
            cleanup.callback(ray.shutdown)
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        size = size or cores
        # A run mostly waits for its model, so more jobs than cores share them.
        share = math.floor(1e4 / math.ceil(size / cores)) / 1e4
        options = {"num_cpus": share, "scheduling_strategy": "SPREAD", **file.ray_options, "max_concurrency": 3}
        actor = ray.remote(_Actor).options(**options)

        def start_worker(wanted: Callable[[], bool]) -> Worker | None:
            handle: Any = actor.remote()
            worker = RayWorker(handle)
            # Keys are a call's small argument, which Ray holds in memory only. It stores a runtime_env and an
            # actor's own arguments, and may spill a large argument to disk.
            opened = handle.open.remote(setup, variables, sources)
            while not ray.wait([opened], timeout=0.5)[0]:
                if not wanted():
                    ray.kill(handle)
                    return None
            worker.wait(opened)
            return worker

        yield Pool(size, start_worker)


def variables_for_ray(pass_env: Sequence[str] = ()) -> dict[str, str]:
    """Return the environment variables that a Ray worker is given. A local worker inherits all of them."""
    return {name: os.environ[name] for name in (*_KEY_VARIABLES, *_PLACE_VARIABLES, *pass_env) if name in os.environ}


def _check_address(address: str) -> None:
    """Refuse an address at which nothing listens. Ray would go on trying it for many minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.hostname and place.port:
        try:
            socket.create_connection((place.hostname, place.port), timeout=15).close()
        except OSError as error:
            raise ConnectionError(
                f"No Ray cluster answers at {address}: {error}. Start one with `ray start`."
            ) from None


class _Actor:
    """A `Host` on a node of the cluster."""

    def open(self, setup: Setup, variables: dict[str, str], sources: Sources) -> None:
        if not Path(variables.get("ENVIRONMENTS_DIR", ".")).is_dir():
            del variables["ENVIRONMENTS_DIR"]  # This node keeps its games elsewhere.
        self._host = Host(setup, variables, sources)

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._host, method)(*arguments)


class RayWorker:
    """A `Worker` on a node of the cluster."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def start(self, job: Job, files: Files, agent_files: Files) -> Update | Ended | Died:
        reply: Update | Ended | Died = self.wait(self._actor.call.remote("start", job, files, agent_files))
        return reply

    def proceed(self, message: Proceed) -> Update | Ended | Died:
        reply: Update | Ended | Died = self.wait(self._actor.call.remote("proceed", message))
        return reply

    def collect(self) -> Files:
        return dict(self.wait(self._actor.call.remote("collect")))

    def quit(self) -> None:
        self._actor.call.remote("quit")

    def close(self, keep: bool = False) -> str:
        import ray

        try:
            return f"{self.wait(self._actor.call.remote('close', keep))} on its node"
        except WorkerLost:
            return "a node that is out of reach"
        finally:
            ray.kill(self._actor)

    def wait(self, reference: Any) -> Any:
        import ray

        try:
            return ray.get(reference)
        except ray.exceptions.RayError as error:
            lines = str(error).strip().splitlines()
            raise WorkerLost(lines[-1] if "Traceback" in str(error) or "ray::" in str(error) else lines[0]) from None
