"""The process of the `command` agent's program: its environment, and its output."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from dotenv import dotenv_values

from vista_agents.clis.process import ProcessGroup
from vista_agents.protocols import SetupError
from vista_agents.storage.secrets import blank_message, notice
from vista_gym.serving.server import ANY_KEY, LOOPBACK, client_variables

LOG = "output.log"
MAX_LOG_BYTES = 16 << 20
"""Once the log is this long, each start of the program adds only the end of its output."""
CHUNK_BYTES = 1 << 16
TRACEBACK = "Traceback (most recent call last):"

SERVER_VARIABLES = tuple(client_variables(""))
_NOT_INHERITED = (
    "VIRTUAL_ENV", "PYTHONHOME", "PYTHONPATH", "UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON", "ARC_SCORECARD_ID",
    "OFFLINE_ONLY", "ONLINE_ONLY",
)  # fmt: skip


def own_environment(folder: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Our variables without our Python environment, then the `.venv` in the program's folder, then those `given`."""
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    ours = Path(sys.prefix, "bin") if sys.prefix != sys.base_prefix else None
    path = [place for place in os.get_exec_path() if Path(place) != ours]
    if (venv := folder / ".venv").is_dir():
        variables["VIRTUAL_ENV"], path = str(venv), [str(venv / "bin"), *path]
    # A killed program would lose the output that it had buffered.
    return variables | {"PATH": os.pathsep.join(path), "PYTHONUNBUFFERED": "1"} | dict(given)


def check_dotenv(folder: Path) -> None:
    """Refuse a `.env` that names another server, and blank its secrets from now on.

    ARC-AGI-3-Agents lets that file override its environment, so it would pay for a whole game that no run records.
    """
    path = folder / ".env"
    try:
        values = dotenv_values(path, interpolate=False) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise SetupError(f"{path} cannot be read, and may name another server: {type(error).__name__}.") from None
    for name, value in values.items():
        notice(name, value)
    if (values.get("OPERATION_MODE") or "").lower() in ("online", "competition"):
        del values["OPERATION_MODE"]
    if names := [name for name in SERVER_VARIABLES if name in values]:
        raise SetupError(
            f"{path} sets {', '.join(names)}, which could send the program to another server than the run's. "
            "Remove those lines, and keep the others."
        )


class Program:
    """A running program, whose output is copied to a log with its secrets blanked."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        assert process.stdout is not None
        self._process, self._output, self._log = process, process.stdout.fileno(), log
        os.set_blocking(self._output, False)
        self._part_of_line, self._tail, self._left_out = b"", "", False
        self.printed_traceback = False
        """Whether its output has had a Python traceback since this was last set to false."""

    def poll(self) -> int | None:
        """Copy the new output, and return the exit status if the program has ended."""
        status = self._process.poll()
        with contextlib.suppress(BlockingIOError):
            for _ in range(32):  # A program that never stops printing must not hold up its own game.
                if not (chunk := os.read(self._output, CHUNK_BYTES)):
                    break
                # Whole lines are copied, so that a secret is never blanked by halves.
                text = self._part_of_line + chunk
                end = len(text) if len(text) > 16 * CHUNK_BYTES else max(map(text.rfind, (b"\n", b"\r"))) + 1
                self._copy(text[:end])
                self._part_of_line = text[end:]
        if status is not None:
            self._copy(self._part_of_line + b"\n" * bool(self._part_of_line))
            self._part_of_line = b""
        return status

    def last_error(self) -> str:
        """The error that ends its traceback, or else the end of its output, on one line."""
        errors = re.findall(rf"{re.escape(TRACEBACK)}\n(?: .*\n)+(\S.*)", self._tail) if self.printed_traceback else []
        lines = errors[-1:] or self._tail.strip().splitlines()[-3:]
        return " ".join(line.strip() for line in lines)[:400]

    def finish_log(self) -> None:
        """Copy the last output of a program that has ended."""
        self.poll()
        if self._left_out:
            self._append(f"[The log is full, so output was left out here. The end follows.]\n{self._tail}")

    def _copy(self, output: bytes) -> None:
        if not output:
            return
        text = blank_message(output.decode(errors="replace"))
        self.printed_traceback |= TRACEBACK in text
        self._tail = (self._tail + text)[-CHUNK_BYTES:]
        self._left_out = self._left_out or (self._log.exists() and self._log.stat().st_size >= MAX_LOG_BYTES)
        if not self._left_out:
            self._append(text)

    def _append(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8", newline="") as file:
            file.write(text)


@contextlib.contextmanager
def running(command: Sequence[str], folder: Path, given: Mapping[str, str], url: str, log: Path) -> Iterator[Program]:
    """Start a program against the server at `url`. It and all its descendants end with the block, or with us."""
    variables = own_environment(folder, given)
    direct = ",".join(filter(None, (variables.get("no_proxy") or variables.get("NO_PROXY"), LOOPBACK)))
    with ProcessGroup() as group:
        # arc-agi would add the games in its ENVIRONMENTS_DIR to the server's, so it is given an empty one.
        variables |= {"ARC_API_KEY": ANY_KEY, "ENVIRONMENTS_DIR": str(group.folder), **client_variables(url)}
        variables |= {"no_proxy": direct, "NO_PROXY": direct}
        with group.start_tree(command, folder, variables) as process:
            program = Program(process, log)
            try:
                yield program
            finally:
                group.end_tree(process)
                program.finish_log()
