"""The worker process. It plays one job after another on its own disk, and never touches the output folder.

Orders come on standard input and updates leave on standard output, as pickles.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import pickle
import queue
import random
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vista_agents.model_check import CheckResult
from vista_agents.protocols import SetupError, Stop
from vista_agents.storage.files import write_file
from vista_agents.storage.secrets import blank_message, remember_secret
from vista_gym.runs.comparison import compare
from vista_gym.runs.folder import TRANSCRIPT
from vista_gym.runs.identity import AnchoredPath
from vista_gym.runs.records import Result
from vista_gym.runs.runner import run_spec
from vista_gym.sweeps.modules import import_from
from vista_gym.sweeps.protocol import Ended, Order, Proceed, Quit, Update
from vista_gym.sweeps.snapshots import pack

GRACE_SECONDS = 5.0
"""How long an interrupted run has to save its result."""
QUICK_SECONDS, SNAPSHOT_SHARE = 0.25, 0.05
"""Once a snapshot takes longer than so many seconds, a run spends only this share of its time on them."""


class Reporter:
    """A run's `on_progress`. It sends a snapshot after each paid request, and otherwise when one is due."""

    def __init__(self, order: Order, tell: Callable[[Update], Proceed]) -> None:
        self._order, self._tell = order, tell
        self.stop: Stop | None = None
        self._lock = threading.Lock()
        self._sent, self._pause, self._has_unsaved_request = -math.inf, 0.0, False
        self._spent: object = None
        self._reported = 0
        """The length of the transcript at the last report, up to which the sweep knows of every request."""

    def __call__(self, result: Result) -> None:
        with self._lock:
            before, self._spent = self._spent, (result.tokens, result.cost)
            is_paid, start = before is not None and before != self._spent, time.monotonic()
            self._has_unsaved_request |= is_paid
            interval = 0 if self._has_unsaved_request else self._order.setup.snapshot_seconds
            if start >= self._sent + max(interval, self._pause):
                files = pack(self._order.folder)
                self._reported = files[TRANSCRIPT].rfind(b"\n") + 1
                self.stop = self._tell(Update(result, files)).stop or self.stop
                # A request is reported before its response is recorded, so the next snapshot is due at once too.
                self._sent, self._has_unsaved_request, taken = start, is_paid, time.monotonic() - start
                self._pause = taken / SNAPSHOT_SHARE if taken > QUICK_SECONDS else 0
            elif is_paid:
                self.stop = self._tell(Update(result, usage=self._new_usage())).stop or self.stop
            if self.stop is not None:
                raise self.stop

    def _new_usage(self) -> tuple[dict[str, Any], ...]:
        with (self._order.folder / TRANSCRIPT).open("rb") as file:
            file.seek(self._reported)
            lines = [line for line in file if line.endswith(b"\n")]
        self._reported += sum(map(len, lines))
        return tuple(event for event in map(json.loads, lines) if event["kind"] == "usage")


def play(order: Order, tell: Callable[[Update], Proceed]) -> CheckResult | None:
    job = order.job
    import_from(Path.cwd(), order.setup.imports)
    for name in order.setup.secret_variables:
        remember_secret(os.environ.get(name))
    arguments = job.spec.agent.arguments
    for name, content in order.agent_files.items():
        if not (path := Path(arguments[name])).is_file():
            write_file(copy := order.folder.with_name("files") / name / path.name, content)
            arguments[name] = copy if isinstance(old := arguments[name], Path) else AnchoredPath.at(copy, old.typed)
    if job.check_side is not None and (check := job.spec.make_agent().model_check()):
        return check.run(job.check_side)
    # An agent that draws from the global generators plays the same, whichever runs came before it in this process.
    random.seed(job.spec.seed)
    np.random.seed(job.spec.seed % 2**32)
    found = compare(job.stored, job.spec.stored())
    if changes := found.settings + found.changed:
        raise SetupError(f"The worker finds another run than the one that was planned: {'; '.join(changes)}.")
    run_spec(job.spec, job.stored, order.folder, Reporter(order, tell), doubts="settled")
    return None


class Pipes:
    """The worker's end of the pipes. It takes them over, so that an agent may print."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._orphaned = scratch, False
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._closing = False

    def open(self) -> None:
        """From now on, being told to quit or losing the sweep raises `KeyboardInterrupt`, once."""
        signal.signal(signal.SIGINT, self._interrupt)
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: Update | Ended) -> None:
        if not self._closing:
            with contextlib.suppress(BrokenPipeError):  # The listener learns of it too.
                pickle.dump(message, self._out)
                self._out.flush()

    def receive(self) -> Any:
        if self._closing or (message := self._inbox.get()) is None:
            raise KeyboardInterrupt
        return message

    def tell(self, update: Update) -> Proceed:
        self.send(update)
        answer: Proceed = self.receive()
        return answer

    def exit(self) -> None:
        if self._orphaned:
            shutil.rmtree(self._scratch, ignore_errors=True)
            if sys.platform != "win32":
                os.killpg(0, signal.SIGKILL)  # This process leads its own group: all in it are its offspring.
        os._exit(0)

    def _interrupt(self, *signal_and_frame: object) -> None:
        if not self._closing:
            self._closing = True
            raise KeyboardInterrupt

    def _listen(self) -> None:
        try:
            while not isinstance(message := pickle.load(self._in), Quit):
                self._inbox.put(message)
        except (EOFError, pickle.UnpicklingError):
            self._orphaned = True
        finally:
            if sys.platform == "win32":
                signal.raise_signal(signal.SIGINT)
            else:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            self._inbox.put(None)
            time.sleep(GRACE_SECONDS)
            self.exit()


def main() -> None:
    pipes = Pipes(Path(sys.argv[1]))
    try:
        pipes.open()
        while True:
            order = pipes.receive()
            try:
                ended = Ended(checked=play(order, pipes.tell))
            except (Exception, SystemExit) as error:
                ended = Ended(blank_message(_describe(error)))
            sys.stdout.flush()
            pipes.send(ended)
    finally:
        pipes.exit()


def _describe(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, SetupError):
        return str(error)
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


if __name__ == "__main__":
    main()
