"""The real coding CLIs, shut in a network namespace whose only server is a scripted model.

They are found through VISTA_TEST_CLIS, which `.ci/clis` prints, and never on PATH, where somebody's own may be.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from tests.support.model_server import KEY, ModelServer, Say
from vista_gym.games import solve

BIN = os.environ.get("VISTA_TEST_CLIS")
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
needs_clis = pytest.mark.skipif(
    not BIN or sys.platform != "linux", reason="needs Linux and the coding CLIs: set VISTA_TEST_CLIS=$(.ci/clis)"
)

HOLD_NAMESPACE = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"!"], [listener.fileno()])
parent.recv(1)
"""


@dataclass(frozen=True)
class Cli:
    agent: str
    program: str
    model: str
    prefix: str
    base: str
    key_variable: str


CLAUDE_CODE = Cli("claude-code", "claude", "claude-opus-5", "mcp__vista__", "", "ANTHROPIC_API_KEY")
CODEX = Cli("codex", "codex", "gpt-5.6-sol", "mcp__vista.", "/v1", "OPENAI_API_KEY")


class Sandbox(ModelServer):
    """A model server that listens inside the namespace, and a program that starts the CLI in there."""

    def __init__(self, cli, folder, script, listener, holder, **options):
        super().__init__(script, **options)
        self.socket.close()
        self.socket, self.url = listener, f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.cli, self.home, self.temporary, self.program = cli, folder / "home", folder / "tmp", folder / "cli"
        self.home.mkdir(exist_ok=True)
        self.temporary.mkdir(exist_ok=True)
        self._enter = ["nsenter", "--target", str(holder), "--user", "--net", "--preserve-credentials"]
        self.write_program()

    def write_program(self, before=""):
        """`before` is shell code that runs first, and may change the arguments."""
        command = shlex.join([*self._enter, str(Path(BIN, self.cli.program))])
        self.program.write_text(f'#!/bin/sh\n{before}\nexec {command} "$@"\n')
        self.program.chmod(0o755)

    @property
    def environment(self):
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "PATH": f"{BIN}:{PATH}",
            "LANG": "C.UTF-8",
            "ARC_BASE_URL": "http://127.0.0.1:9",
            "DISABLE_TELEMETRY": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            self.cli.key_variable: KEY,
        }

    def agent(self, **settings):
        place = {"base_url": self.url + self.cli.base, "cli_path": str(self.program)}
        return {"name": self.cli.agent, "model": self.cli.model, "backoff": 0.01, **place, **settings}

    def processes(self):
        """The command lines of the processes that work in this sandbox's temporary folder, or name it."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command = (process / "cmdline").read_bytes()
                inside = (process / "cwd").readlink().is_relative_to(self.temporary)
                if inside or bytes(self.temporary) in command:
                    found.append(command.replace(b"\0", b" ").decode())
        return found


@contextmanager
def sandbox(cli, folder, script, **options):
    """Inside, this process has a clean environment too, since a CLI inherits it."""
    ours, theirs = socket.socketpair()
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-I", "-S", "-c", HOLD_NAMESPACE]
    with subprocess.Popen(command, stdin=theirs, env={"PATH": PATH}) as holder, ours:
        theirs.close()
        (descriptor,) = socket.recv_fds(ours, 1, 1)[1]
        with (
            Sandbox(cli, folder, script, socket.socket(fileno=descriptor), holder.pid, **options) as box,
            mock.patch.dict(os.environ, box.environment, clear=True),
            mock.patch("tempfile.tempdir", str(box.temporary)),
        ):
            yield box


def winning_calls(game, scale=8):
    """The arguments of `play` that win a built-in game at seed 0."""
    return [
        {"action": f"ACTION{action}"} | ({"x": x * scale, "y": y * scale} if action == 6 else {})
        for level in solve(game.removeprefix("gen-"), 0)
        for action, x, y in level
    ]


def said_last(request):
    """All the text that the model has not yet replied to."""
    roles = [message.role for message in request.messages]
    start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
    return "\n".join(message.text for message in request.messages[start:])


def turn_seen(request):
    text = "\n".join(message.text for message in request.messages if message.role != "assistant")
    return max(map(int, re.findall(r'"turn": (\d+)', text)))


def player(cli, game, *, guide="The guide.", **usage):
    """A script that wins from what it is shown alone, and saves when it is asked to."""
    calls = winning_calls(game)

    def script(request):
        if "other tools are" not in said_last(request):
            return Say("Next.", [(cli.prefix + "play", calls[turn_seen(request)])], **usage)
        if cli.prefix + "save_summary" in request.tools:
            return Say(calls=[(cli.prefix + "save_summary", {"summary": guide})], **usage)
        checkpoint = json.dumps({"guide": guide, "working_memory": "The scratch."})
        return Say(calls=[(cli.prefix + "save_compact_checkpoint", checkpoint)], **usage)

    return script


def after(answers, script):
    """A script that gives these answers first. Each may be a script itself, or `None` for `script`."""
    left = list(answers)

    def answer(request):
        given = (left.pop(0) if left else None) or script
        return given(request) if callable(given) else given

    return answer
