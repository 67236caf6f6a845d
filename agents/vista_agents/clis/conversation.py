"""One context in a CLI, driven like a conversation with a model's API.

A CLI runs its own loop, but it cannot send its next request until its calls have results. So each call is held until
the reply that made it is whole and paid for. The harness then runs the reply's calls in the model's order, which is
not always the order in which the CLI passes them on.
"""

from __future__ import annotations

import contextlib
import json
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, replace
from queue import Empty
from typing import ClassVar, NoReturn, Protocol

from vista_agents.clis.adapter import (
    CliAdapter,
    CliError,
    Event,
    Idle,
    Offered,
    Ready,
    Responded,
    Retrying,
    UnusableCli,
)
from vista_agents.clis.mcp_link import PendingCall
from vista_agents.clis.process import Exited
from vista_agents.context import FreshContext
from vista_agents.messages import Call, Reply, Response, Tool, Usage
from vista_agents.models import ContextRejected, Size
from vista_agents.models.faults import Backoff, Fault, diagnose
from vista_agents.models.history import Layout, StoredExchange
from vista_agents.models.providers import Provider
from vista_agents.models.sizes import reply_size, text_size
from vista_agents.protocols import Context, InfrastructureFailure, Stop

GO_ON = Reply("Go on.")
NOT_RUN = Reply(
    json.dumps({"error": "Your reply was cut off, so none of its calls was run. Make this call again, by itself."}),
    is_error=True,
)


class _Agent(Protocol):
    """The part of `CliAgent` that a conversation uses."""

    provider: ClassVar[Provider]
    timeout: float
    hold: float
    patience: float
    backoff: float

    def cost(self, model: str, usage: Usage, hour_writes: int = 0) -> float | None: ...
    def describe(self, problem: str) -> str: ...


class CliConversation:
    """A `context.Conversation`. `reached` says that the model has answered earlier in this run."""

    layout = Layout(pictures_in_results=True)

    def __init__(
        self, agent: _Agent, adapter: CliAdapter, tools: Sequence[Tool], context: Context, *, reached: bool
    ) -> None:
        self.reached = reached
        self._agent, self._adapter, self._tools, self._context = agent, adapter, tools, context
        self._events: deque[Event] = deque()
        self._held: dict[str | None, PendingCall] = {}
        self._results: dict[str | None, Reply] = {}
        self._messages: list[Reply] = []
        self._offered: frozenset[str] = frozenset()
        self.size = Size()
        self._idle = True
        self._sent = time.monotonic()
        self._answered = False
        self._hold_expired = False
        """Whether a call of the current response was refused after `hold` seconds. Then none of its calls is run."""
        self._expects_idle = False
        """Whether the last response made no call, so that the CLI is expected to go idle next."""

    def size_of(self, reply: Reply) -> Size:
        return reply_size(reply, self._agent.provider)

    def open(self, prompt: str, model: str | None) -> str:
        """Start the CLI, and return the name of its model. Nothing is sent to the model yet."""
        self.size = text_size(prompt + json.dumps([asdict(tool) for tool in self._tools]))
        self._adapter.start(prompt, model)
        while not isinstance(event := self._next(), Ready):
            pass
        self._model, self.limits = event.model, event.limits
        return event.model

    def add(self, reply: Reply) -> None:
        """Add a user's message. While the CLI is busy, it travels with the next result."""
        self._messages.append(reply)
        self.size += self.size_of(reply)

    def add_result(self, call: Call, reply: Reply) -> None:
        self._results[call.id] = reply
        self.size += self.size_of(reply)

    def withdraw(self, stand_in: Reply) -> bool:
        """Return false, since a CLI cannot take back a result that it has been given."""
        return False

    def restore(self, past: Sequence[StoredExchange], unsent: StoredExchange, layout: Layout) -> bool:
        """Return false, since a CLI cannot be given a history."""
        return False

    def drop_oldest(self) -> bool:
        """Return false, since a CLI cannot drop turns from its history."""
        return False

    def ask(self) -> Response:
        """Let the CLI go on, and return the model's next reply."""
        backoff = Backoff(self._agent.backoff, self._agent.patience)
        self._sent = time.monotonic()
        while True:
            self._context.wait(0)
            self._deliver()
            match self._next():
                case Offered(tools):
                    self._offered |= tools
                    self._check_tools()
                case Responded() as event:
                    if response := self._accept(event):
                        return response
                case Retrying(error):
                    fault = self._diagnose(error)
                    self._context.log(f"{fault.detail}. It is trying again.")
                    self._report_outage(fault.detail)
                    if not self.reached:  # Otherwise a wrong key or address would take many minutes to show.
                        backoff.after(fault, answered=False)
                case Idle(error):
                    self._idle, expected, self._expects_idle = True, self._expects_idle, False
                    if error is None and not expected:
                        return Response()
                    if error is not None and not expected:
                        fault = self._diagnose(error)
                        seconds = backoff.after(fault, answered=self.reached)
                        self._context.log(f"{fault.detail}. Trying again in {seconds:.1f} s.")
                        self._report_outage(fault.detail)
                        self._context.wait(seconds)
                        self._sent = time.monotonic()

    def _report_outage(self, cause: str | None) -> None:
        """Report how the latest request went. A CLI does not say when it retries, so that is taken to be at once."""
        sent, self._sent = self._sent, time.monotonic()
        self._context.report_outage(cause, self._sent - sent)

    def _accept(self, event: Responded) -> Response | None:
        """Record a response's usage, and return the response unless it broke off."""
        response, usage = event.response, event.usage
        hold_expired, self._hold_expired = self._hold_expired, False
        size = text_size(response.text + response.reasoning + "".join(str(call.arguments) for call in response.calls))
        usage = replace(
            usage, input_tokens=usage.input_tokens or self.size.tokens, output_tokens=usage.output_tokens or size.tokens
        )
        # A whole response is paid for, so its notes are still saved. The next request or step raises the stop.
        with contextlib.suppress(Stop) if event.whole else contextlib.nullcontext():
            try:
                if event.whole or response.cut:
                    self._report_outage(None)
            finally:
                # An error inside a stream has none of these, and is free.
                if event.whole or response != Response() or event.usage.output_tokens:
                    cost = self._agent.cost(self._model, usage, event.hour_writes)
                    self._context.record_usage(**asdict(replace(usage, cost=cost)))
        self._check_tools()
        if event.rejection:
            problem = f"the provider ended the reply with `{event.rejection}`"
            raise ContextRejected("no_usable_reply", f"{self._agent.describe(problem)}.")
        self.reached = self._answered = True
        # Signed or encrypted reasoning travels with every later request, and is not reported.
        weight = max(size.request_bytes, 6 * usage.output_tokens)
        self.size = Size(usage.tokens, self.size.pictures, self.size.request_bytes + weight)
        if any(not result.is_error for result in self._results.values()):
            self._restart("It kept a result from the model, which might now take the same action twice.")
        self._results.clear()
        if hold_expired or not event.whole:
            self._results = dict.fromkeys((call.id for call in response.calls), NOT_RUN)
            cut = response.cut or event.whole
            response = replace(response, calls=(), cut=cut, capped=cut)
        if not (event.whole or response.cut):
            return None
        self._expects_idle = not response.calls
        return response

    def _check_tools(self) -> None:
        ours = {tool.name for tool in self._tools}
        if others := self._offered - ours:
            raise UnusableCli(f"it gives the model other tools than ours: {', '.join(sorted(others))}.")
        if missing := ours - self._offered:
            raise UnusableCli(f"it does not show that the model has these tools: {', '.join(sorted(missing))}.")

    def _deliver(self) -> None:
        """Send the results that held calls are waiting for, and give an idle CLI its next message."""
        for call_id in [call_id for call_id in self._held if call_id in self._results]:
            self._held.pop(call_id).reply(self._results.pop(call_id), *self._messages)
            self._messages = []
        if self._idle:
            self._adapter.send(self._messages or [GO_ON])
            self._idle, self._messages = False, []

    def _next(self) -> Event:
        """Wait for the CLI's next event. Calls that arrive meanwhile are held."""
        agent, process, heard = self._agent, self._adapter.process, time.monotonic()
        while not self._events:
            item = None
            with contextlib.suppress(Empty):
                item, heard = process.inbox.get(timeout=min(1, agent.hold)), time.monotonic()
            match item:
                case dict():
                    self._events.extend(self._adapter.read(item))
                case PendingCall(call_id=None):
                    raise UnusableCli("it does not say which of the model's calls it passes on.")
                case PendingCall():
                    self._held[item.call_id] = item
                    self._deliver()
                case Exited():
                    self._restart(process.describe_exit())
                case None if self._held and time.monotonic() - heard > agent.hold:
                    # Codex reports that a reply broke off only once its calls have results.
                    self._results |= dict.fromkeys(self._held, NOT_RUN)
                    self._hold_expired = True
                    self._deliver()
                case None if time.monotonic() - heard > agent.timeout:
                    self._report_outage(agent.describe("it is silent"))
                    self._restart(f"It was silent for {agent.timeout:g} s.")
            if not self._events:  # A reply that has come must be paid for before a budget may end the run.
                self._context.wait(0)
        return self._events.popleft()

    def _restart(self, why: str) -> NoReturn:
        detail = self._agent.describe(why)
        if not self._answered:
            raise InfrastructureFailure("cli_failed", f"{detail}.")
        self._context.log(f"{detail}. Starting it again.")
        raise FreshContext

    def _diagnose(self, error: CliError) -> Fault:
        fault = diagnose(error)
        self.reached |= fault.kind == "transient" and error.status_code is not None
        return replace(fault, detail=self._agent.describe(fault.detail))
