"""The VISTA tools over standard input and output, for any MCP client."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from queue import Empty, SimpleQueue
from typing import Any, Protocol, Self

import gymnasium as gym

from vista_agents.clis.mcp_link import PendingCall, serve
from vista_agents.messages import Reply, Tool
from vista_agents.protocols import Context, Controls, MemoryReader, SetupError, Stop, require_extra
from vista_agents.storage.transcript import Transcript
from vista_agents.tool_agent import ToolAgent
from vista_agents.tools.catalog import load_tools, offered_tools
from vista_agents.tools.definition import ToolContext
from vista_agents.tools.results import ToolResult, scale_pictures, scaled_sizes
from vista_agents.tools.spelling import as_object
from vista_agents.tools.stack import find_controls

OBSERVE = Tool(
    "observe",
    "See the current frame, the status and your saved notes. It is free. Call it first, and whenever you have lost "
    "track of the game.",
    {"type": "object", "properties": {}},
)
SETTLE_SECONDS = 0.02
"""An action's result is delayed this long, so that any calls sent along with the action arrive before the result."""


class StoredRun(Protocol):
    """A run that has been opened for reading, as by `vista_gym.Run.open`."""

    @property
    def memory(self) -> MemoryReader: ...
    @property
    def transcript(self) -> Transcript: ...


class McpAgent(ToolAgent):
    """Lets the MCP client on standard input and output play. The client has the model, and keeps its context.

    Inside `with agent:`, whatever else is printed goes to standard error.

    Args:
        reply_gap: Claude Code and Codex send the calls of one reply one after another. A call of theirs that comes
            within this many seconds of a result is too quick for a model that has seen it.
        **settings: Those of `ToolAgent`.
    """

    metered = priced = False

    def __init__(self, *, reply_gap: float = 0.3, **settings: Any) -> None:
        if not (isinstance(reply_gap, int | float) and 0 <= reply_gap < math.inf):
            raise SetupError(f"reply_gap is {reply_gap!r}; it must be a number of seconds, 0 or more.")
        super().__init__(**settings)
        self.tools = load_tools(self.tools, reserved=[OBSERVE.name])
        self.reply_gap = reply_gap
        self._client: _Client | None = None

    def __enter__(self) -> Self:
        self._client = _Client()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._client is not None:
            self._client.restore_stdout()
        self._client = None

    def check(self) -> None:
        if self.switches.context == "window":
            raise SetupError(
                "An MCP client keeps its own context, so it cannot be held to a sliding window (the stages official, "
                "images and limits). Choose a later stage, or `vista-gym run --agent vista`."
            )
        require_extra("mcp", "mcp")

    def system_prompt(self, controls: Controls) -> str:
        return f"{super().system_prompt(controls)}\n\nStart by calling `{OBSERVE.name}`."

    def interface(self, env: gym.Env[Any, Any]) -> dict[str, Any]:
        interface = super().interface(env)
        if self._client is not None:  # A run asks a copy of this agent, and does so even if the run is already final.
            self._client.played = self, find_controls(env)
        return interface | {"tools": (*interface["tools"], asdict(OBSERVE))}

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        if self._client is None:
            with self:
                self.play(env, context)
                self.say_ended("game over")  # Otherwise the process might exit before its last result is sent.
            return
        harness = self.open_harness(env, context)
        replied, same_reply = -math.inf, False
        for call in self._client.calls([*harness.tools, OBSERVE], self.system_prompt(harness.controls)):
            same_reply &= call.arrived < replied + (self.reply_gap if call.call_id else 0)
            try:
                context.wait(0)
                if call.name == OBSERVE.name:
                    reply = harness.observe()
                else:
                    reply, same_reply = harness.call(call.name, call.arguments, same_reply=same_reply), True
            except Stop as stop:
                call.reply(_ended(stop.reason, is_error=True))
                raise
            if call.name == harness.tools[0].name:
                time.sleep(SETTLE_SECONDS)
            replied = time.monotonic()
            call.reply(reply)
            if harness.done:
                return
        raise Stop("disconnected", "The client left before the game ended.")

    def say_ended(self, reason: str, tools: Sequence[Tool] = (OBSERVE,), run: StoredRun | None = None) -> None:
        """Answer each call with why the run has ended, until the client leaves. Call it inside `with agent:`.

        With `run`, the read-only tools go on answering from it. Those calls are not recorded.
        """
        if self._client is None:
            raise RuntimeError("There is no client: call say_ended inside `with agent:`.")
        readers = {}
        if run is not None and self._client.played is not None:
            agent, controls = self._client.played
            readers = {d.name: d for d in offered_tools(controls, agent.switches, agent.tools) if d.read_only}
            transcript = _ReadOnlyTranscript(run.transcript.path)
            sizes = scaled_sizes(transcript)
            context = ToolContext(
                run.memory, controls, transcript, {}, agent.switches, agent.coordinates, agent.picture_limit
            )
        for call in self._client.calls(tools, _ended(reason).text):
            if call.name not in readers:
                call.reply(_ended(reason, is_error=call.name != OBSERVE.name))
                continue
            try:
                reply = readers[call.name].run(context, as_object(call.arguments)).reply()
                reply = scale_pictures(reply, sizes)
            except (ValueError, IndexError) as error:
                reply = ToolResult({"error": str(error)}).reply(is_error=True)
            call.reply(reply)


class _ReadOnlyTranscript(Transcript):
    """The transcript of a run that has ended, whose folder this process no longer holds."""

    def write(self, kind: str, turn: int, /, *, sync: bool = False, **fields: Any) -> None:
        """Drop the event."""


def _ended(reason: str, *, is_error: bool = False) -> Reply:
    facts = {"ended": True, "note": f"This run has ended ({reason}), and takes no more actions."}
    return Reply(json.dumps(facts), is_error=is_error)


class _Client:
    """The connection to the client. It takes over the standard file descriptors, since native code prints too."""

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(2, 1)
        self._inbox: SimpleQueue[PendingCall | None] = SimpleQueue()
        self._started = self._left = False
        self.played: tuple[McpAgent, Controls] | None = None
        """The agent at the run's stage, and the game's controls."""

    def calls(self, tools: Sequence[Tool], instructions: str) -> Iterator[PendingCall]:
        """The client's calls, until it leaves. The first use decides what the client is offered."""
        if not self._started:
            self._started = True
            threading.Thread(target=self._serve, args=(tools, instructions), name="vista-mcp", daemon=True).start()
        while not self._left:
            try:  # The wait is short, so that an exception raised in this thread from outside is delivered.
                call = self._inbox.get(timeout=1)
            except Empty:
                continue
            self._left = call is None
            if call is not None and call.future.set_running_or_notify_cancel():
                yield call

    def restore_stdout(self) -> None:
        sys.stdout.flush()
        os.dup2(self._output, 1)

    def _serve(self, tools: Sequence[Tool], instructions: str) -> None:
        try:
            with (
                contextlib.suppress(BrokenPipeError),
                os.fdopen(self._input, encoding="utf-8", errors="replace") as reader,
                os.fdopen(self._output, "w", encoding="utf-8", newline="\n", closefd=False) as writer,
            ):
                serve(reader, writer, tools, self._inbox.put, instructions)
        finally:
            self._inbox.put(None)
