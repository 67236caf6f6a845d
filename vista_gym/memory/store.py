"""Where turns are kept: the current episode in RAM, or every episode in SQLite."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import filelock

from vista_agents.storage.files import room_for_files
from vista_gym.memory import codec
from vista_gym.memory.turn import Frames, to_json, without_secrets

FILE = "memory.sqlite"
MANIFEST = "run.json"
"""The file that makes a folder a run's, whose memory only that run may write."""
FORMAT = 1
OPEN_FILES = 4
"""A writer keeps its lock, the database, its log and the log's index open."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE episodes (id INTEGER PRIMARY KEY, settings TEXT NOT NULL, opening BLOB NOT NULL);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY,  -- episode * 2**32 + turn
    record BLOB NOT NULL,    -- JSON, deflated with the episode's opening record as the dictionary
    layout TEXT,             -- the frames' type and shape where a chain starts, else NULL
    frames BLOB NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_SPAN = 1 << 32


class Store(Protocol):
    """Episodes and their turns, each counted from 0. Any thread may read while another writes."""

    def begin(self, settings: Mapping[str, Any], record: bytes, frames: Frames) -> None:
        """Add an episode with its turn 0."""

    def append(self, record: bytes, frames: Frames) -> None:
        """Add a turn to the latest episode."""

    def episodes(self) -> range: ...
    def settings(self, episode: int) -> dict[str, Any]: ...
    def length(self, episode: int) -> int: ...
    def records(self, episode: int, start: int, end: int) -> list[bytes]: ...
    def frames(self, episode: int, turn: int) -> Frames: ...
    def close(self) -> None: ...


class _Tail(NamedTuple):
    """The end of the episode that is being written. Nearly every read is of it, so it is kept unpacked."""

    episode: int
    length: int = 0
    turns: tuple[tuple[bytes, Frames], ...] = ()
    """The record and frames of the last two turns, or of as many of those as this writer has added."""

    def pack(self, frames: Frames) -> codec.Packed:
        return codec.pack_turn(self.length, frames, self.turns[-1][1] if self.turns else None)

    def extended(self, record: bytes, frames: Frames) -> _Tail:
        return _Tail(self.episode, self.length + 1, (*self.turns[-1:], (record, frames)))

    def since(self, episode: int, turn: int) -> tuple[tuple[bytes, Frames], ...]:
        """This turn and the later ones, or nothing if it is not among `turns`."""
        back = self.length - turn
        return self.turns[-back:] if episode == self.episode and 0 < back <= len(self.turns) else ()


class _RamEpisode(NamedTuple):
    tail: _Tail
    settings: dict[str, Any]
    records: list[bytes]
    packed: list[codec.Packed]
    unpacked: dict[int, Frames]
    """By turn, the frames that no layout describes: arrays that are empty or have named fields."""


class RamStore:
    """Keeps the current episode only, compressed as on disk, so that training never fills the machine.

    A turn appears in one assignment, once it is whole, so readers need no lock and the store can be pickled.
    """

    def __init__(self) -> None:
        self._current = _RamEpisode(_Tail(-1), {}, [], [], {})

    def begin(self, settings: Mapping[str, Any], record: bytes, frames: Frames) -> None:
        self._add(_RamEpisode(_Tail(self._current.tail.episode + 1), dict(settings), [], [], {}), record, frames)

    def append(self, record: bytes, frames: Frames) -> None:
        self._add(self._current, record, frames)

    def episodes(self) -> range:
        episode = self._current.tail.episode
        return range(max(episode, 0), episode + 1)

    def settings(self, episode: int) -> dict[str, Any]:
        return self._of(episode).settings

    def length(self, episode: int) -> int:
        return self._of(episode).tail.length

    def records(self, episode: int, start: int, end: int) -> list[bytes]:
        return self._of(episode).records[start:end]

    def frames(self, episode: int, turn: int) -> Frames:
        stored = self._of(episode)
        if recent := stored.tail.since(episode, turn):
            return recent[0][1]
        if turn in stored.unpacked:
            return stored.unpacked[turn]
        return codec.unpack_turn(stored.packed[turn - turn % codec.CHAIN : turn + 1])

    def close(self) -> None:
        pass

    def _add(self, stored: _RamEpisode, record: bytes, frames: Frames) -> None:
        tail, settings, records, packed, unpacked = stored
        if isinstance(frames, list) or (frames.size and not frames.dtype.names):
            packed[tail.length :] = [tail.pack(frames)]
        else:
            packed[tail.length :], unpacked[tail.length] = [(None, b"")], frames
        records[tail.length :] = [record]  # Not `append`: an interrupt may have left half a turn here.
        self._current = _RamEpisode(tail.extended(record, frames), settings, records, packed, unpacked)

    def _of(self, episode: int) -> _RamEpisode:
        stored = self._current
        if episode != stored.tail.episode:
            raise LookupError("That episode is gone: in RAM only the current one is kept. Give VisualMemory a path.")
        return stored


class SqliteStore:
    """`memory.sqlite` in a folder: any number of readers, and one writer.

    A written turn survives the death of the process; with `sync`, also a power cut.
    """

    def __init__(self, folder: Path, *, write: bool = False, sync: bool = False) -> None:
        self.path = folder / FILE
        self._lock: filelock.BaseFileLock | None = None
        self._connection_lock = threading.RLock()
        self._tail: _Tail | None = None
        """`None` whenever only the file can tell: in a reader, after `close`, and from a write until it succeeds."""
        self._opening = b""
        if write:
            if room_for_files(OPEN_FILES) < OPEN_FILES:
                raise OSError(
                    f"A memory keeps {OPEN_FILES} files open, and this process is too near its limit to record in "
                    f"{folder}. Close other memories, use more processes, or raise the hard limit (`ulimit -Hn`)."
                )
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = filelock.FileLock(folder / ".lock", timeout=0, thread_local=False)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise RuntimeError(f"{folder} is in use: something else is recording there.") from None
        elif not self.path.is_file():
            raise FileNotFoundError(f"There is no {FILE} in {folder}.")
        try:
            with self._naming_damage():
                self._connect("rwc" if write else "ro")
                if write:
                    self._prepare_to_write(sync)
        except BaseException:
            if self._lock is not None:
                self._lock.release()
            raise

    def begin(self, settings: Mapping[str, Any], record: bytes, frames: Frames) -> None:
        with self._connection_lock:
            episode, self._tail = len(self.episodes()), None
            with self._db:
                self._db.execute("BEGIN")
                self._db.execute("INSERT INTO episodes VALUES (?, ?, ?)", (episode, to_json(settings).decode(), record))
                tail = self._insert(_Tail(episode), record, record, frames)
            self._opening, self._tail = record, tail

    def append(self, record: bytes, frames: Frames) -> None:
        with self._connection_lock:
            tail, self._tail = self._tail, None
            if tail is None:
                episode = self.episodes()[-1]
                tail, self._opening = _Tail(episode, self.length(episode)), self._opening_of(episode)
            self._tail = self._insert(tail, self._opening, *without_secrets(record, frames))

    def episodes(self) -> range:
        if tail := self._tail:
            return range(tail.episode + 1)
        return range(self._query("SELECT coalesce(max(id) + 1, 0) FROM episodes")[0][0])

    def settings(self, episode: int) -> dict[str, Any]:
        return dict(json.loads(self._query("SELECT settings FROM episodes WHERE id = ?", episode)[0][0]))

    def length(self, episode: int) -> int:
        if (tail := self._tail) and tail.episode == episode:
            return tail.length
        return int(self._query("SELECT max(id) FROM turns WHERE id < ?", (episode + 1) * _SPAN)[0][0]) % _SPAN + 1

    def records(self, episode: int, start: int, end: int) -> list[bytes]:
        if (tail := self._tail) and (recent := tail.since(episode, start)):
            return [record for record, _ in recent[: end - start]]
        opening, first = self._opening_of(episode), episode * _SPAN
        rows = self._query("SELECT record FROM turns WHERE id >= ? AND id < ? ORDER BY id", first + start, first + end)
        with self._naming_damage():
            if len(rows) != end - start:
                raise sqlite3.DatabaseError(f"some of turns {start} to {end - 1} are missing")
            return [codec.inflate(record, opening) for (record,) in rows]

    def frames(self, episode: int, turn: int) -> Frames:
        if (tail := self._tail) and (recent := tail.since(episode, turn)):
            return recent[0][1]
        key, back = episode * _SPAN + turn, turn % codec.CHAIN
        rows = self._query("SELECT layout, frames FROM turns WHERE id BETWEEN ? AND ? ORDER BY id", key - back, key)
        with self._naming_damage():
            if len(rows) != back + 1:
                raise sqlite3.DatabaseError(f"some of turns {turn - back} to {turn} are missing")
            return codec.unpack_turn(rows)

    def close(self) -> None:
        """Stop writing and let go of the file. Reading afterwards opens it again."""
        with self._connection_lock:
            self._tail = None
            if self._lock is not None:
                # Leave one self-contained file that opens on any file system. A reader prevents only the last step.
                with contextlib.suppress(sqlite3.OperationalError):
                    self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                    self._db.execute("PRAGMA busy_timeout = 0")
                    self._db.execute("PRAGMA journal_mode = DELETE")
            self._db.close()
            self._open = False
            if self._lock is not None:
                self._lock.release()
                self._lock = None

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def _connect(self, mode: str) -> None:
        uri = f"{self.path.resolve().as_uri()}?mode={mode}"
        self._db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        self._open = True
        self._db.execute("PRAGMA trusted_schema = OFF")
        (self._format,) = self._db.execute("PRAGMA user_version").fetchone()
        if self._format > FORMAT:
            raise ValueError(f"{self.path} has format {self._format}, and this vista-gym reads {FORMAT}: upgrade it.")

    def _prepare_to_write(self, sync: bool) -> None:
        self._db.execute("PRAGMA page_size = 2048")  # Each commit writes whole pages, and a turn is far smaller.
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA cache_size = -256")  # In KiB. A trainer may hold hundreds of memories open.
        self._db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
        if self._format == 0:
            self._db.executescript(_SCHEMA)
            self._format = FORMAT

    def _insert(self, tail: _Tail, opening: bytes, record: bytes, frames: Frames) -> _Tail:
        row = tail.episode * _SPAN + tail.length, codec.deflate(record, opening), *tail.pack(frames)
        self._db.execute("INSERT INTO turns VALUES (?, ?, ?, ?)", row)
        return tail.extended(record, frames)

    def _opening_of(self, episode: int) -> bytes:
        return bytes(self._query("SELECT opening FROM episodes WHERE id = ?", episode)[0][0])

    def _query(self, sql: str, *parameters: int) -> list[Any]:
        with self._connection_lock, self._naming_damage():
            if not self._open or self._format == 0:
                self._db.close()
                self._connect("ro")
            # A writer that was killed before it made the tables recorded no episode.
            return self._db.execute(sql, parameters).fetchall() if self._format else [(0,)]

    @contextlib.contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise ValueError(f"{self.path} cannot be read as a visual memory: {error}.") from error
