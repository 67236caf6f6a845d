"""One context: a history that only grows, and the requests that carry it."""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Protocol

from vista_agents.messages import Call, Reply, Response, Tool, Usage
from vista_agents.models.billing import CacheWatch, billed_usage, output_tokens, response_size
from vista_agents.models.clients import innermost, is_a
from vista_agents.models.connection import Attempt, Connection
from vista_agents.models.endpoint import Endpoint
from vista_agents.models.faults import ACCOUNT, ROLE_ORDER, Backoff, Fault, diagnose, diagnose_reply, is_cut, summarise
from vista_agents.models.history import (
    NOTHING,
    Exchange,
    Layout,
    StoredExchange,
    dump_response,
    load_response,
    mend_text,
)
from vista_agents.models.providers import ANTHROPIC, GOOGLE, OPENAI, VERTEX, Limits
from vista_agents.models.sizes import FRAMING, Size, TokenLowerBound, fewest_tokens, reply_size, text_size
from vista_agents.protocols import Context, Stop
from vista_agents.storage.secrets import blank

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart

SMALLEST_WINDOW = 1024
"""A server that counts fewer tokens than it was sent, and no more than this, is miscounting and not truncating."""
SILENT_SECONDS = 300.0
"""A request whose reply has not begun after this long is shown as an outage, until the reply does come."""


class _Model(Protocol):
    """The part of `Model` that a conversation uses."""

    name: str
    endpoint: Endpoint
    detail: str | None
    backoff: float
    patience: float
    cache_watch: CacheWatch

    @property
    def limits(self) -> Limits: ...
    def connect(self) -> Connection: ...
    def cost(self, usage: Usage, *, hour_writes: int = 0, reported: float | None = None) -> float | None: ...


class Conversation:
    """A history with one model. Give each call its result before the next `ask`."""

    def __init__(self, model: _Model, system: str, tools: Sequence[Tool], context: Context) -> None:
        self._model = model
        self._provider = model.endpoint.provider
        self._system = mend_text(system)
        self._tools = tuple(tools)
        self._context = context
        self._past: list[Exchange] = []
        self._past_messages: list[ModelMessage] = []
        self._layout: Layout | None = None
        """The layout that `_past_messages` are in; `None` if they must be made again."""
        self._next = Exchange()
        texts = [system, *(f"{tool.name} {tool.description} {json.dumps(tool.schema)}" for tool in tools)]
        self._digest = hashlib.sha256(json.dumps([model.name, *texts]).encode()).hexdigest()[:16]
        """Responses are restored only under the model, prompt and tools with which they were given."""
        self.may_be_one_request = False
        """Whether the first request is likely to be the last, so that it is not worth caching."""
        self._slides = False
        self._is_on_trial = False
        """Whether the history was restored, and the provider has yet to take it."""
        self.size = sum(map(text_size, texts), FRAMING + FRAMING)
        """The size of the next request. Its tokens are the server's last count plus an estimate of what came since."""
        self._lower_bound = TokenLowerBound(fewest_tokens(Reply(system)))

    @property
    def limits(self) -> Limits:
        """The most that one request may hold."""
        return self._model.limits

    @property
    def layout(self) -> Layout:
        """How the server takes the results of calls."""
        return self._model.connect().layout

    def size_of(self, reply: Reply) -> Size:
        """What adding `reply` would add to the next request."""
        return reply_size(reply, self._provider)

    def add(self, reply: Reply) -> None:
        """Add a user message: its text, then each picture after its label."""
        self._show(None, reply)

    def add_result(self, call: Call, reply: Reply) -> None:
        """Add the result of a call, with its pictures."""
        self._show(call, reply)

    def ask(self) -> Response:
        """Send the history, and add the model's reply to it. If this raises, the history is as it was.

        Raises `ContextOverflow` if the history is too large, `ContextRejected` if only a fresh one may get a reply,
        `InfrastructureFailure` if the model cannot be had, and whatever `Stop` the context raises. A response that
        spends a budget is paid for, so it is returned, and the next request or step raises the `Stop`.
        """
        backoff, connection = Backoff(self._model.backoff, self._model.patience), self._model.connect()
        while True:
            self._context.wait(0)
            outcome = self._attempt(connection)
            if isinstance(outcome, Response):
                self._is_on_trial = False
                return outcome
            detail, layout = self._describe(outcome.detail), connection.layout
            if layout.chat and not layout.mistral and ROLE_ORDER.search(outcome.detail):
                connection.layout = replace(layout, mistral=True)
                self._context.log(f"{detail}. From now on, messages are sent in Mistral's order of roles.")
                continue
            if self._is_on_trial and outcome.kind == "refused" and not ACCOUNT.search(outcome.detail):
                outcome = replace(outcome, kind="rejected")  # Another key or server may not take its signatures.
            seconds = backoff.after(replace(outcome, detail=detail), answered=connection.answered)
            self._context.log(f"{detail}. Trying again in {seconds:.1f} s.")
            self._context.wait(seconds)

    def restore(self, past: Sequence[StoredExchange], unsent: StoredExchange, layout: Layout) -> bool:
        """Take up the history of a run that was stopped. False, with nothing added, if it cannot be sent again."""
        stored = [exchange.response.received or {} for exchange in past]
        if any(each.get("digest") != self._digest for each in stored):
            return False
        try:
            responses = [load_response(each["response"]) for each in stored]
        except ValueError:
            return False
        connection = self._model.connect()
        connection.layout = replace(connection.layout, mistral=connection.layout.mistral or layout.mistral)
        # Going through each step again gives the sizes that decide when to hand off, or what to drop.
        for exchange, received in zip([*past, unsent], [*responses, None], strict=True):
            for call, reply in exchange.shown:
                self._show(call, reply)
            for _ in range(exchange.drops):
                self.drop_oldest()
            if received:
                self._append_response(received, connection.layout)
        self._is_on_trial = bool(past)
        return True

    def drop_oldest(self) -> bool:
        """Forget the oldest exchange, for a sliding window. False if only what the model has yet to see is left.

        No cache is written from here on. Models that sign their reasoning against all before it lose that reasoning.
        """
        if not self._past or not (self._past[1:] or self._next.shown):
            return False
        freed = self._past.pop(0).size
        # The first exchange also took the correction of the prompt's estimate, which may outweigh it, and must stay.
        self.size -= replace(freed, tokens=max(freed.tokens, 0))
        # The calls that these results answered are gone, so they stay as user messages.
        first = (self._past or [self._next])[0]
        first.shown = [(None, reply) for _, reply in first.shown]
        if self._model.connect().profile.get("anthropic_binds_thinking_blocks"):
            for received in filter(None, (exchange.received for exchange in self._past)):
                received.parts = [part for part in received.parts if part.part_kind != "thinking"]
        self._layout, self._slides = None, True
        self._lower_bound.forget()
        return True

    def withdraw(self, stand_in: Reply) -> bool:
        """Take back all that was added since the last reply, leaving `stand_in` as each call's result.

        The model has seen none of it, so the history that it has seen stays as it is. False if there was no result to
        replace, or they have been replaced already.
        """
        results = [(call, reply) for call, reply in self._next.shown if call is not None]
        if all(reply == stand_in for _, reply in results):
            return False
        self.size -= self._next.size
        self._lower_bound.tokens -= sum(fewest_tokens(reply) for _, reply in self._next.shown)
        self._next = Exchange()
        for call, _ in results:
            self._show(call, stand_in)
        return True

    def _show(self, call: Call | None, reply: Reply) -> None:
        self._next.shown.append((call, reply))
        self._grow(self.size_of(reply))
        self._lower_bound.tokens += fewest_tokens(reply)

    def _grow(self, size: Size) -> None:
        self._next.size += size
        self.size += size

    def _describe(self, problem: str) -> str:
        url = self._model.endpoint.url
        return f"{blank(f'{self._model.name} at {url}' if url else self._model.name)}: {summarise(mend_text(problem))}"

    def _attempt(self, connection: Connection) -> Response | Fault:
        from pydantic_ai.messages import ModelRequest

        detail = self._model.detail
        if (layout := connection.layout) != self._layout:
            self._layout = layout
            self._past_messages = [each for exchange in self._past for each in exchange.messages(layout, detail)]
        messages = [*self._past_messages, *self._next.messages(layout, detail)]
        if isinstance(messages[-1], ModelRequest):
            messages[-1].instructions = self._system or None
        if uncached := self._slides or (self.may_be_one_request and not self._past):
            self._model.cache_watch.reset()
        started, attempt = time.monotonic(), connection.send(messages, self._tools, writes_cache=not uncached)
        self._wait_for(attempt, started)
        received = attempt.response()
        whole = attempt.error is None and received is not None and received.state == "complete"
        if received and is_a(connection.client, "BedrockConverseModel"):  # Its cut streams pass for complete ones.
            whole &= bool(received.finish_reason or (received.provider_details or {}).get("finish_reason"))
        usage = self._bill(received, attempt.error, whole=whole)
        if attempt.error:
            fault: Fault | None = diagnose(attempt.error)
        elif received is None or not whole:
            fault = Fault("transient", "the reply was cut off")
        else:
            fault = diagnose_reply(received, billed=usage is not None) or self._truncation(received, layout)
        with nullcontext() if fault else suppress(Stop):  # The caller must get a usable response, to record it.
            try:
                if fault is None or fault.kind in ("overflow", "rejected"):
                    self._context.report_outage(None, time.monotonic() - started)
                elif fault.kind != "refused":  # Before the bill, which checks the run's time.
                    self._context.report_outage(self._describe(fault.detail), time.monotonic() - started)
            finally:
                self._record(usage)
        if fault:
            return fault
        assert received is not None
        stored = {"digest": self._digest, "response": dump_response(received)}
        return replace(self._append_response(received, layout), received=stored)

    def _wait_for(self, attempt: Attempt, started: float) -> None:
        silent = begun = False
        try:
            while not wait([attempt.done], timeout=1).done:
                seconds = time.monotonic() - started
                if attempt.stream is not None and not begun:
                    begun = True
                    self._context.report_outage(None, seconds)
                elif not (begun or silent) and seconds > SILENT_SECONDS:
                    silent = True
                    self._context.report_outage(self._describe("the reply has not begun"), seconds)
                self._context.wait(0)  # A reply that trickles on for ever must not outlast the run's time.
        except BaseException:
            attempt.done.cancel()
            with suppress(Stop):
                self._record(self._bill(attempt.response(), None, whole=False))
            raise

    def _truncation(self, received: ModelResponse, layout: Layout) -> Fault | None:
        if not (layout.chat and SMALLEST_WINDOW < received.usage.input_tokens < self._lower_bound.tokens):
            return None
        return Fault(
            "overflow",
            f"the server read only {received.usage.input_tokens} tokens of a longer conversation. "
            "Raise its context length, or hand off below that size",
        )

    def _bill(self, received: ModelResponse | None, error: Exception | None, *, whole: bool) -> Usage | None:
        """A request's tokens and cost, or `None` if it is not billed."""
        if received is None or not (usage := billed_usage(received, error, whole=whole, sent_tokens=self.size.tokens)):
            return None
        counted, asked_for_an_hour = received.usage, self._model.connect().settings.get("cache") == "1h"
        hour_writes = counted.cache_write_1h_tokens or asked_for_an_hour * counted.cache_write_tokens
        reported = None if counted.cost is None else float(counted.cost)
        return replace(usage, cost=self._model.cost(usage, hour_writes=hour_writes, reported=reported))

    def _record(self, usage: Usage | None) -> None:
        if usage is None:
            return
        self._context.record_usage(**asdict(usage))
        if warning := self._model.cache_watch.warning(usage):
            self._context.log(warning)
            logging.getLogger(__name__).warning("%s: %s", self._model.name, warning)

    def _has_output_cap(self) -> bool:
        """Whether replies end at a length that the user or a server chose, and not at the model's own limit."""
        connection = self._model.connect()
        own = innermost(connection.client).settings or {}
        makers = self._provider in (ANTHROPIC, OPENAI, GOOGLE, VERTEX) and not connection.layout.chat
        return "max_tokens" in connection.settings or "max_tokens" in own or not makers

    def _append_response(self, received: ModelResponse, layout: Layout) -> Response:
        from pydantic_ai.messages import TextPart

        cut = is_cut(received)
        calls = () if cut else tuple(map(_call, received.tool_calls))
        response = Response(received.text or "", received.thinking or "", calls, cut, cut and self._has_output_cap())
        size, counted = response_size(received), received.usage
        if not cut and (calls or response.text.strip()):
            received.parts = [
                p for p in received.parts if p.part_kind != "text" or p.content.strip() or p.provider_details
            ]
            size = replace(size, tokens=output_tokens(received) or size.tokens)
        else:
            # Half a call, or reasoning that led to nothing, would be refused when sent back.
            parts = [TextPart(response.text.strip() or NOTHING)]
            received = replace(received, parts=parts, finish_reason="stop", provider_details=None)
            size = response_size(received)
        if counted.input_tokens >= self._lower_bound.tokens:
            self._grow(Size(tokens=counted.input_tokens - self.size.tokens))
        self._grow(size)
        self._lower_bound.learn(counted.input_tokens, size.tokens)
        self._next.received = received
        self._past.append(self._next)
        self._past_messages += self._next.messages(layout, self._model.detail)
        self._next = Exchange()
        return response


def _call(part: ToolCallPart) -> Call:
    try:
        return Call(part.tool_call_id, part.tool_name, dict(part.args_as_dict(raise_if_invalid=True)))
    except (ValueError, AssertionError):  # pydantic-ai's way to say that the JSON is no object.
        return Call(part.tool_call_id, part.tool_name, str(part.args))
