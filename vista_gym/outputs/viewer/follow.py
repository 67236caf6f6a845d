"""Serving a run's replay, and each newer one, while the run is being played.

The run's own files are only ever copied: a reader of its SQLite file would take locks in it. The page asks for its next
version with a request that is held until there is one, so nothing is built while nobody is looking.
"""

from __future__ import annotations

import contextlib
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from vista_gym.memory.store import MANIFEST
from vista_gym.outputs.cache import stamp_of
from vista_gym.outputs.viewer.frames import StillCache
from vista_gym.outputs.viewer.packing import replay_page
from vista_gym.outputs.viewer.pages import page_text
from vista_gym.outputs.viewer.questions import has_questions, questions_page
from vista_gym.runs.folder import RECORD_FILES, RESULT, WAL, RunFolder

POLL_SECONDS = 0.25
REST_FACTOR = 4
"""After building a page, the server rests for this many times as long, which leaves the processor to the run."""
START_SECONDS = 30.0
"""How long a run may take to record its first frame."""
SILENT_SECONDS = 1800.0
"""Where the system does not show who holds a run, one that writes nothing for this long is taken to be killed."""
HOLD_SECONDS = 25.0
"""How long a request waits for a newer page."""
LAST_CALL_SECONDS = 3.0
"""How long open pages have to fetch the last version."""
LOCKS = Path("/proc/locks")
WAL_HEADER_BYTES = 32


class _Page(NamedTuple):
    version: str
    """Empty for the last one."""
    body: bytes


class LiveReplay:
    """A server on 127.0.0.1 that has one page, at an address that cannot be guessed. `serve` runs it.

    It must not be in the run's own process: closing any handle of a file ends all of a process's locks on that file.
    """

    def __init__(self, folder: Path, renderer: Any = None) -> None:
        self._folder, self._renderer = folder, renderer
        self._changed = threading.Condition()
        self._waiting = 0
        self._was_held = False
        self._stamp, self._stamped_at = "", time.monotonic()
        self._stills = StillCache()
        self._page = self._first_page()
        self._path = f"/{secrets.token_urlsafe(16)}"
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}{self._path}"

    def serve(self) -> None:
        """Keep the page up to date until the run stops, and let open pages fetch its last version."""
        threading.Thread(target=self._server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        try:
            rested_at = 0.0
            while not self._has_stopped():
                is_stale = self._stills.is_behind or self._stamp != self._page.version.partition("+")[0]
                if self._waiting and is_stale and time.monotonic() >= rested_at:
                    began = time.process_time()
                    with contextlib.suppress(_Moved):
                        self._publish(self._build(f"{self._stamp}+{time.monotonic_ns()}"))
                    rested_at = time.monotonic() + REST_FACTOR * (time.process_time() - began)
                time.sleep(POLL_SECONDS)
            self._publish(self._settled_page(""))
            time.sleep(LAST_CALL_SECONDS)
        finally:
            self._server.shutdown()
            self._server.server_close()

    def page_for(self, path: str, known: str | None) -> _Page | None:
        """The page at `path`, if it is ours. If the caller has the `known` version, this waits a while for the next."""
        if path != self._path:
            return None
        with self._changed:
            self._waiting += 1
            self._changed.wait_for(lambda: self._page.version != known, HOLD_SECONDS)
            self._waiting -= 1
            return self._page

    def _publish(self, page: _Page) -> None:
        with self._changed:
            self._page = page
            self._changed.notify_all()

    def _has_stopped(self) -> bool:
        if (stamp := stamp_of(self._folder)) != self._stamp:
            self._stamp, self._stamped_at = stamp, time.monotonic()
        if has_result(self._folder):
            return True
        if _is_held(self._folder):
            self._was_held = True
            return False
        # The list of locks can miss one while it changes, so a lock that seems to be gone is looked for again.
        is_released = self._was_held and not _is_held(self._folder)
        return is_released or (not self._was_held and time.monotonic() - self._stamped_at > SILENT_SECONDS)

    def _first_page(self) -> _Page:
        give_up = time.monotonic() + START_SECONDS
        while not (self._folder / MANIFEST).is_file() and time.monotonic() < give_up:
            time.sleep(POLL_SECONDS)
        RunFolder(self._folder)  # This says what is wrong with a folder that is no run.
        while True:
            self._was_held |= _is_held(self._folder)
            with contextlib.suppress(_Moved), _copy_of(self._folder) as run:
                if len(run.memory):
                    break
            if has_result(self._folder) or time.monotonic() > give_up:
                raise ValueError(f"{self._folder} has no frame yet, so there is nothing to follow.")
            time.sleep(POLL_SECONDS)
        return self._settled_page(stamp_of(self._folder))

    def _settled_page(self, version: str) -> _Page:
        while True:
            with contextlib.suppress(_Moved):
                return self._build(version)
            time.sleep(POLL_SECONDS)

    def _build(self, version: str) -> _Page:
        with _copy_of(self._folder) as run:
            if has_questions(run):
                parts = questions_page([run], self._renderer, live=version, cache=self._stills)
            else:
                parts = replay_page(run, self._renderer, live=version, cache=self._stills)
            return _Page(version, page_text(parts).encode())


def has_result(folder: Path) -> bool:
    """Whether the run has stopped in good order. A resume takes its result away again."""
    return (folder / RESULT).is_file()


class _Moved(Exception):
    """SQLite began its log afresh while the run was being copied, so the copy may be inconsistent."""


@contextlib.contextmanager
def _copy_of(folder: Path) -> Iterator[RunFolder]:
    """The run as it stands, in a temporary folder.

    While the log keeps its header, SQLite moves into the main file only pages that the log still has. So a copy of the
    main file, and then of the log, is whole.
    """

    def log_header() -> bytes:
        with contextlib.suppress(FileNotFoundError), (folder / WAL).open("rb") as log:
            return log.read(WAL_HEADER_BYTES)
        return b""

    with tempfile.TemporaryDirectory(prefix="vista-follow-") as scratch:
        header = log_header()
        for name in RECORD_FILES:
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(folder / name, Path(scratch, name))
        if log_header() != header:
            raise _Moved
        with RunFolder(Path(scratch)) as run:
            yield run


def _is_held(folder: Path) -> bool:
    """Whether Linux lists a lock on the run. Trying the lock itself could make a resume fail."""
    try:
        return f":{(folder / '.lock').stat().st_ino} " in LOCKS.read_text()
    except OSError:
        return False


class _Server(ThreadingHTTPServer):
    def __init__(self, replay: LiveReplay) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replay = replay


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        known = self.headers.get("If-None-Match", "").strip('"') or None
        page = self.server.replay.page_for(self.path, known)
        with contextlib.suppress(ConnectionError):  # The tab was closed while it waited.
            if page is None:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            body = b"" if known == page.version else page.body
            self.send_response(HTTPStatus.OK if body else HTTPStatus.NOT_MODIFIED)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Keep the terminal quiet."""
