"""Processes that cannot outlive the run; and one process of a CLI, with the socket by which it reaches the tools."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Self

from vista_agents.clis.mcp_link import PendingCall, serve
from vista_agents.messages import Tool

WATCHDOG = 'read _; rm -rf "$1"; kill -s KILL 0'
"""This script leads a process group, and kills it when its input closes, which happens however a run dies."""

type Json = dict[str, Any]


@dataclass(frozen=True)
class Exited:
    """The CLI has closed its output."""


class ProcessGroup(contextlib.ExitStack[None]):
    """A process group that is killed with the block, or with this process. `folder` is removed then too."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self.folder = Path(tempfile.mkdtemp(prefix="vista-"))
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            watchdog = subprocess.Popen(
                ["/bin/sh", "-c", WATCHDOG, "vista-watchdog", self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                process_group=0,
            )
            self.id = cleanup.enter_context(watchdog).pid
            cleanup.callback(self.kill)
            self.push(cleanup.pop_all())
        return self

    def kill(self) -> None:
        """Kill the process group at once. After SIGTERM, Claude Code would send one more paid request."""
        # The watchdog is reaped last, so its id is not yet anyone else's. macOS refuses a group that has only zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.id, signal.SIGKILL)

    def start_tree(self, command: Sequence[str], cwd: Path, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """Start a program whose descendants may leave the group, under `reaper.py`. `stdout` has its errors too."""
        return subprocess.Popen(
            [*_script("reaper.py"), str(self.id), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=environment,
            process_group=0,  # The reaper must outlive both this group and ours.
        )

    def end_tree(self, process: subprocess.Popen[bytes]) -> None:
        """Kill what `start_tree` started, and wait until all of it is gone."""
        _pipe(process.stdin).close()
        self.kill()
        process.wait()


class CliProcess(contextlib.ExitStack[None]):
    """`inbox` gets the CLI's lines of JSON and its calls of the tools. Only this user can enter `folder`."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        super().__init__()
        self.inbox: SimpleQueue[Json | PendingCall | Exited] = SimpleQueue()
        self._tools = tools
        self._servers: list[threading.Thread] = []

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._group = cleanup.enter_context(ProcessGroup())
            self.folder = self._group.folder
            address = str(self.folder / "mcp")
            self.relay = [*_script("relay.py"), address]
            listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            Path(address).chmod(0o600)
            listener.listen()
            cleanup.callback(_stop_listening, listener)
            _in_background(self._accept, listener)
            self.push(cleanup.pop_all())
        return self

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start the CLI in an empty folder, where it finds no project's files."""
        (empty := self.folder / "game").mkdir()
        with (self.folder / "stderr").open("wb") as stderr:
            self._cli = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=empty,
                env=environment,
                process_group=self._group.id,
            )
        self.callback(self._stop)
        _in_background(self._read, self._cli.stdout)

    def write(self, message: Json) -> None:
        with contextlib.suppress(BrokenPipeError):  # `Exited` is on its way.
            _pipe(self._cli.stdin).write(json.dumps(message).encode() + b"\n")
            _pipe(self._cli.stdin).flush()

    def describe_exit(self) -> str:
        """How the CLI ended, and its last errors. These may still hold a secret."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._cli.wait(2)
        self._stop()
        lines = (self.folder / "stderr").read_text("utf-8", "replace").strip().splitlines()
        return f"It exited with status {self._cli.returncode}. {' '.join(lines[-3:])}"

    def _stop(self) -> None:
        self._group.kill()
        with contextlib.suppress(BrokenPipeError):
            _pipe(self._cli.stdin).close()
        self._cli.wait()
        for server in self._servers:  # Codex starts the relay outside the group, so it ends a moment after the CLI.
            server.join(timeout=1)

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                with contextlib.suppress(ValueError):
                    if isinstance(event := json.loads(line), dict):
                        self.inbox.put(event)
        self.inbox.put(Exited())

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._servers.append(_in_background(self._serve, listener.accept()[0]))

    def _serve(self, connection: socket.socket) -> None:
        with (
            contextlib.suppress(OSError),
            connection,
            connection.makefile("r", encoding="utf-8") as reader,
            connection.makefile("w", encoding="utf-8") as writer,
        ):
            serve(reader, writer, self._tools, self.inbox.put)


def _script(name: str) -> list[str]:
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(name))]


def _pipe(stream: IO[bytes] | None) -> IO[bytes]:
    assert stream is not None
    return stream


def _stop_listening(listener: socket.socket) -> None:
    """On Linux, closing a socket does not wake the thread that waits on it."""
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


def _in_background(target: Callable[[Any], None], argument: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=(argument,), name="vista-cli", daemon=True)
    thread.start()
    return thread
