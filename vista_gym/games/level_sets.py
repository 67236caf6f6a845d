"""The levels that a built-in game has for each seed, and the cache on disk that holds them once they are generated.

Run as a module, it is a worker that generates the seeds on its standard input.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import os
import pickle
import sqlite3
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from vista_gym.games import catalog
from vista_gym.games.drawn_rules import generator
from vista_gym.games.drawn_rules.level import Level
from vista_gym.games.rules import Puzzle
from vista_gym.names import unknown, whole_number

LEVELS_IN_MEMORY = 4096
FEWEST_FOR_WORKERS = 32
"""Fewer seeds than this are generated in the process that asks."""
COMMIT_SECONDS = 0.5
BUSY_SECONDS = 600


@dataclass(frozen=True)
class LevelSet:
    """A built-in game. Its levels hold no state of play, so any number of envs may share them.

    Args:
        version: All versions have the same levels and solutions, and differ in what they draw.
        rules: For gen-rules, the seed of the rules, goal and look. A game's own seed then draws only its layouts.
        last: The game ends after this level.
        cached: Whether `prepare` has put every seed that will be asked for on disk.
    """

    name: str
    version: str = catalog.VERSION
    rules: int | None = None
    last: int | None = None
    cached: bool = False

    def __post_init__(self) -> None:
        if self.name not in catalog.NAMES:
            raise unknown("built-in game", self.name, catalog.NAMES)
        if self.version not in catalog.versions(self.name):
            raise unknown(f"version of gen-{self.name}", self.version, catalog.versions(self.name))
        if self.rules is not None:
            if self.name != "rules":
                raise ValueError(f"Only gen-rules takes `rules`. The rules of gen-{self.name} never change.")
            object.__setattr__(self, "rules", whole_number("rules", self.rules, least=0))

    @property
    def count(self) -> int:
        """The number of levels in a game."""
        return self.last or (
            len(generator.PLANS) if self.name == "rules" else len(_generated(self.name, 0, None, None))
        )

    def levels(self, seed: int) -> tuple[Puzzle[Any], ...]:
        if self.cached:
            return tuple(self.level(seed, index) for index in range(self.count))
        return _in_memory(self, whole_number("A game's seed", seed, least=0))

    def level(self, seed: int, index: int) -> Puzzle[Any]:
        """One level, counted from 0. From the cache, no other is read."""
        return _from_disk(self, seed, index) if self.cached else self.levels(seed)[index]

    def prepare(self, seeds: Sequence[int]) -> LevelSet:
        """Generate the seeds that the cache lacks, on all cores, and return the set that reads them there."""
        path = self._path()
        path.parent.mkdir(parents=True, exist_ok=True)
        # Of several processes that start together, one generates and the others wait for it.
        with filelock.FileLock(path.with_suffix(".lock")), _opened(path) as database:
            database.execute("CREATE TABLE IF NOT EXISTS levels (seed TEXT, level, data, PRIMARY KEY (seed, level))")
            known = _seeds_in(database)
            if len(missing := [seed for seed in dict.fromkeys(seeds) if str(seed) not in known]) < FEWEST_FOR_WORKERS:
                self._store(missing)
            else:
                self._store_on_all_cores(missing, database, len(known))
        return replace(self, cached=True)

    def _path(self) -> Path:
        name = f"{self.name}-{'any' if self.rules is None else self.rules}-to{self.count}.sqlite"
        return platformdirs.user_cache_path("vista-gym") / "levels" / _source_digest() / name

    def _in_version(self, level: Puzzle[Any]) -> Puzzle[Any]:
        return level.with_signals() if isinstance(level, Level) and self.version != catalog.VERSION else level

    def _store(self, seeds: Sequence[int], parent: int | None = None) -> None:
        """Each game is written whole or not at all. A worker stops once its `parent` process is gone."""
        rows, due = list[tuple[str, int, bytes]](), time.monotonic() + COMMIT_SECONDS
        with _opened(self._path()) as database:
            for seed in seeds:
                for index, level in enumerate(_generated.__wrapped__(self.name, seed, self.rules, self.last)):
                    level.precompute()
                    rows.append((str(seed), index, zlib.compress(pickle.dumps(level, pickle.HIGHEST_PROTOCOL), 1)))
                if seed == seeds[-1] or time.monotonic() > due:
                    with database:
                        database.executemany("INSERT OR IGNORE INTO levels VALUES (?, ?, ?)", rows)
                    rows, due = [], time.monotonic() + COMMIT_SECONDS
                    if parent not in (None, os.getppid()):
                        return

    def _store_on_all_cores(self, seeds: Sequence[int], database: sqlite3.Connection, before: int) -> None:
        # Not `multiprocessing`: it would run the user's script again, or fork a process that has threads.
        from rich.console import Console
        from rich.progress import Progress

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with contextlib.ExitStack() as stack:
            workers, shares = [], min(cores, len(seeds) // 8)
            for _ in range(shares):
                worker = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, env=environment))
                stack.callback(worker.kill)
                workers.append(worker)
            for number, worker in enumerate(workers):
                assert worker.stdin
                with worker.stdin:
                    pickle.dump((vars(self), seeds[number::shares], os.getpid()), worker.stdin)
            progress = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            task = progress.add_task(f"Generating {len(seeds):,} games", total=len(seeds))
            for worker in workers:
                while worker.poll() is None:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        worker.wait(COMMIT_SECONDS)
                    progress.update(task, completed=len(_seeds_in(database)) - before)
                if worker.returncode:
                    raise RuntimeError(f"A process that generates levels ended with status {worker.returncode}.")


@lru_cache(maxsize=32)
def _generated(name: str, seed: int, rules: int | None, last: int | None) -> tuple[Puzzle[Any], ...]:
    if rules is not None:
        return tuple(generator.layouts(rules, seed, last))
    module = generator if name == "rules" else importlib.import_module(f"{__package__}.{name}")
    return tuple(module.levels(seed))[:last]


@lru_cache(maxsize=32)
def _in_memory(source: LevelSet, seed: int) -> tuple[Puzzle[Any], ...]:
    return tuple(map(source._in_version, _generated(source.name, seed, source.rules, source.last)))


@lru_cache(maxsize=LEVELS_IN_MEMORY)
def _from_disk(source: LevelSet, seed: int, index: int) -> Puzzle[Any]:
    query = "SELECT data FROM levels WHERE seed = ? AND level = ?"
    row = _reader(source, os.getpid()).execute(query, (str(seed), index)).fetchone()
    if row is None:  # A copy of an env may be on another machine, or restore another env's state.
        return replace(source, cached=False).level(seed, index)
    return source._in_version(pickle.loads(zlib.decompress(row[0])))


@lru_cache(maxsize=16)
def _reader(source: LevelSet, process: int) -> sqlite3.Connection:
    """A connection for all of a process's threads. A forked process must not use its parent's."""
    return sqlite3.connect(source.prepare(())._path(), BUSY_SECONDS, check_same_thread=False, cached_statements=0)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(path, BUSY_SECONDS)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        raise OSError(f"The cache of levels, {path}, cannot be used: {error}. It is safe to delete.") from error


def _seeds_in(database: sqlite3.Connection) -> set[str]:
    return {seed for (seed,) in database.execute("SELECT seed FROM levels WHERE level = 0")}


@cache
def _source_digest() -> str:
    """The cache holds the games' own objects, so each edit of their code gets another folder."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


if __name__ == "__main__":
    fields, given, parent_id = pickle.load(sys.stdin.buffer)
    with contextlib.suppress(KeyboardInterrupt):
        LevelSet(**fields)._store(given, parent_id)
