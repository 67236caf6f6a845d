"""Managing the model's context: when it is full, and when the model stops playing in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from vista_agents.harness import Harness
from vista_agents.messages import Call, Reply, Response
from vista_agents.models import ContextOverflow, ContextRejected, Limits, Size
from vista_agents.models.history import Layout, StoredExchange
from vista_agents.protocols import InfrastructureFailure, ModelFailure

LEFT_OUT = '{"note": "This call was run, but its result did not fit in your context. Later, ask for less at once."}'
SET_TOOL_PARSER = (
    "Check its chat template and tool parser: --jinja for llama.cpp, --enable-auto-tool-choice and the model's "
    "--tool-call-parser for vLLM."
)
NO_TOOL_CALLS = (
    "The model has not called a single tool, so the server most likely dropped the tools or cannot parse the calls. "
    + SET_TOOL_PARSER
)
EXCUSES = {
    "output_capped": "Replies were cut off before a call, by max_output_tokens or by the server's or CLI's own limit. "
    "Raise that limit, or lower the effort. A changed setting needs another folder.",
    "no_usable_reply": "Replies came with neither text nor a call. The server may be failing to parse the calls.",
    "no_tool_calls": f"The model wrote calls, and the server returned them as text. {SET_TOOL_PARSER}",
}
"""The stops for responses without calls that a limit or the server spoiled, and not the model."""

MAX_RESERVE = 24_000
"""The most tokens that are kept free for the handoff: enough to write both notes at their longest."""
MAX_REJECTED = 4
"""The run stops when the provider has rejected this many contexts with no action between them."""
MAX_ERRORS = 8
"""A model is nudged after this many responses in a row whose calls all failed."""
MAX_WITHOUT_ACTION = 40
"""A model is nudged after this many responses in a row that took no action."""


def is_unparsed_call(text: str, tool_names: Iterable[str]) -> bool:
    """Whether a reply's text holds a call of one of these tools in a chat template's form, which a server should parse.

    >>> is_unparsed_call('[TOOL_CALLS]play[ARGS]{"x": 1}', ["play"]), is_unparsed_call("I will play.", ["play"])
    (True, False)
    """
    name = f"(?:{'|'.join(map(re.escape, tool_names))})"
    forms = (
        rf"""(?:name|tool)["']?\s?[:=]\s?["']{name}["']""",  # JSON, as of Hermes, Qwen and Llama, or an XML attribute.
        rf"(?:\[TOOL_CALLS\]|<function=|functions\.|call:|>>>|<[^<>\s]{{0,9}}tool[^<>\s]{{0,30}}>)\s?{name}\b",
        rf"""\[{name}\((?:\w+=|\))|\[\{{"{name}":""",  # A list of calls, in Python or keyed by name.
        rf"""\b{name}\{{["}}]|\b{name}\s?<arg_key>""",  # The server has removed the special tokens around the name.
    )
    return re.search("|".join(forms), text) is not None


class Conversation(Protocol):
    """One context with a model, behind its API or a CLI. `models.Conversation` documents the members."""

    size: Size

    @property
    def limits(self) -> Limits: ...
    @property
    def layout(self) -> Layout: ...
    def size_of(self, reply: Reply) -> Size: ...
    def add(self, reply: Reply) -> None: ...
    def add_result(self, call: Call, reply: Reply) -> None: ...
    def ask(self) -> Response: ...
    def withdraw(self, stand_in: Reply) -> bool: ...
    def drop_oldest(self) -> bool: ...
    def restore(self, past: Sequence[StoredExchange], unsent: StoredExchange, layout: Layout) -> bool: ...


type NewConversation = Callable[[], AbstractContextManager[Conversation]]


class FreshContext(Exception):
    """Abandons the current context without a handoff. The loop starts another from `Harness.observe()`."""

    def __init__(self, reason: str = "restart") -> None:
        super().__init__(reason)
        self.reason = reason


class ContextBudget:
    """Keeps each conversation within the user's `context_tokens` and the provider's limits, with room for a handoff.

    The limits are on tokens, pictures and request bytes. One budget serves a whole run, so that what it learns from an
    overflow also holds in later contexts.
    """

    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._sliding = harness.switches.context == "window"
        self.tokens = harness.switches.context_tokens
        self.hands_off = harness.can_save
        """Whether the model is asked to save its state before a full context is given up."""
        self._rejected_at: list[int] = []

    def watch(self, conversation: Conversation) -> None:
        """Apply the budget to a fresh conversation."""
        self._conversation, self._limits = conversation, conversation.limits
        self.tokens = min(self.tokens, self._limits.context_tokens or self.tokens)
        self.has_responded = False
        self.left_out_for: str | None = None
        """The limit for which a result was left out of this context, if one was."""

    def make_room(self) -> None:
        """Have a sliding window drop as many old turns as it must."""
        while self._sliding and self._limit_passed(self._conversation.size) and self._drop_oldest():
            pass

    def try_to_ask(self) -> Response | None:
        """Get the model's next response; or `None`, if the request was too large and has been made smaller."""
        try:
            response = self._conversation.ask()
        except ContextOverflow as overflow:
            self._recover(overflow)
            return None
        except ContextRejected as rejection:
            self._rejected_at.append(turn := self._harness.turn)
            if self._rejected_at.count(turn) >= MAX_REJECTED:
                raise
            self._harness.transcript.write("log", turn, text=f"{rejection} Going on in a fresh context.")
            raise FreshContext("rejection") from None
        self.has_responded = True
        return response

    def fit(self, reply: Reply) -> Reply:
        """Return a tool's result, or a short note in its place if it would leave no room to ask for a checkpoint."""
        size = self._conversation.size_of(reply)
        if self._sliding:  # Old turns will be dropped to make room.
            limit = self._limit_passed(size)
        else:
            tiny = not reply.pictures and len(reply.text) <= len(LEFT_OUT)
            reserve = min(self.tokens // 16, MAX_RESERVE // 2)
            limit = None if tiny else self._limit_passed(self._conversation.size + size, reserve)
        if not limit:
            return reply
        self.left_out_for = limit
        self._record("left_out", text=LEFT_OUT, limit=limit)
        return Reply(LEFT_OUT, is_error=reply.is_error)

    def is_nearly_full(self) -> bool:
        """Whether it is time to hand off. A sliding window never hands off."""
        return not self._sliding and self._limit_neared() is not None

    def begin_handoff(self, reason: str | None = None) -> None:
        """Ask the model to save its state, or start a fresh context if it cannot. The default reason is the limit."""
        reason = reason or self._limit_neared() or "tokens"
        if not self.hands_off:
            raise FreshContext(reason)
        self.record_end(reason)
        self._conversation.add(self._harness.begin_handoff())

    def record_end(self, reason: str) -> None:
        """Log why the current context is given up. If a handoff then fails, the first reason stands."""
        self._harness.transcript.write("context_end", self._harness.turn, reason=reason)

    def _drop_oldest(self) -> bool:
        if dropped := self._conversation.drop_oldest():
            self._record("dropped")
        return dropped

    def _record(self, change: str, **fields: Any) -> None:
        """Note how the model's context now differs from the transcript's calls and results."""
        self._harness.transcript.write("trim", self._harness.turn, change=change, **fields)

    def _limit_neared(self) -> str | None:
        """The limit that leaves no room for another turn and a handoff, if any does."""
        with_more = self._conversation.size + Size(tokens=1, pictures=1)
        return self.left_out_for or self._limit_passed(with_more, min(self.tokens // 8, MAX_RESERVE), byte_share=0.9)

    def _limit_passed(self, size: Size, reserve: int = 0, byte_share: float = 0.95) -> str | None:
        """The limit that keeps a request of this size from being sent with `reserve` tokens to spare, if any does."""
        if size.tokens + reserve > self.tokens:
            return "tokens"
        if size.pictures > self._limits.pictures:
            return "pictures"
        return "bytes" if size.request_bytes > self._limits.request_bytes * byte_share else None

    def _recover(self, overflow: ContextOverflow) -> None:
        """Make room after the server refused a request as too large, and stay below that size from now on."""
        self._harness.transcript.write("log", self._harness.turn, text=f"The context overflowed. {overflow}")
        if not self.has_responded:
            raise InfrastructureFailure("context_too_small", f"Not even a fresh context fits. {overflow}")
        self.tokens = min(self.tokens, self._conversation.size.tokens * 9 // 10)
        if self._sliding and self._drop_oldest():
            return
        if self._sliding or not self._conversation.withdraw(Reply(LEFT_OUT)):
            raise FreshContext("overflow")
        self._record("withdrawn", text=LEFT_OUT)
        self.begin_handoff("overflow")


@dataclass
class Stalls:
    """What a `StallGuard` has counted."""

    turn: int
    has_called: bool
    errors: int = 0
    without_action: int = 0
    since_action: int = 0
    refusals_since_save: int = 0
    excuses: dict[str, str] = field(default_factory=dict)
    """Why the present series of faults in `play`, or in a `handoff`, is not all the model's doing: one of `EXCUSES`."""


class StallGuard:
    """Deals with a model that does not play on: it gets a nudge, then a fresh context, and then the run ends."""

    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        # With a `reply_argument`, a reply in words is a call too.
        self.stalls = Stalls(harness.turn, has_called=bool(harness.brief.reply_argument))

    def review(self, response: Response, replies: Sequence[Reply]) -> Reply | None:
        """Return the nudge, if any, that a response needs once its calls have had these replies.

        The second fault in a row raises `FreshContext` instead, and the third `ModelFailure`; or
        `InfrastructureFailure`, if the model is not to blame for all three.
        """
        stalls = self.stalls
        stalls.has_called |= bool(response.calls)
        if response.capped or not (response.calls or response.cut or response.text.strip()):
            stalls.excuses[self._phase] = "output_capped" if response.capped else "no_usable_reply"
        elif self.is_unparsed(response):
            stalls.excuses[self._phase] = "no_tool_calls"
        ended_warm_up = self._harness.episode.is_warmed_up and self._harness.turn > stalls.turn
        if self._harness.handoff_pending and not ended_warm_up:
            stalls.refusals_since_save += 1
            return self._escalate(stalls.refusals_since_save, "model_did_not_save", self._harness.handoff_request)
        if not response.calls:
            cut = "Your reply was too long and was cut off, so nothing was done."
            return self._stalled("model_stopped", cut if response.cut else "The task is not finished.")
        if self._harness.turn != stalls.turn:
            stalls.turn = self._harness.turn
            stalls.errors = stalls.without_action = stalls.since_action = 0
            stalls.excuses.pop("play", None)
            return None
        stalls.errors = stalls.errors + 1 if all(reply.is_error for reply in replies) else 0
        stalls.without_action += 1
        if stalls.errors >= MAX_ERRORS:
            return self._stalled("model_looped", f"Your last {MAX_ERRORS} calls failed. Each error says what is valid.")
        if stalls.without_action >= MAX_WITHOUT_ACTION:
            return self._stalled("model_stalled", f"You have taken no action in {MAX_WITHOUT_ACTION} replies.")
        return None

    def is_unparsed(self, response: Response) -> bool:
        """Whether the model finished writing a call, and the server returned it as text."""
        names = (tool.name for tool in self._harness.tools)
        return not (response.calls or response.cut) and is_unparsed_call(response.text, names)

    def note_saved(self) -> None:
        """Reset the count of refused handoffs, since the model has completed one."""
        self.stalls.refusals_since_save = 0
        self.stalls.excuses.pop("handoff", None)

    @property
    def _phase(self) -> str:
        return "handoff" if self._harness.handoff_pending else "play"

    def _stalled(self, reason: str, what: str) -> Reply:
        self.stalls.since_action += 1
        self.stalls.errors = self.stalls.without_action = 0
        return self._escalate(self.stalls.since_action, reason, f"{what} Go on: call {self._harness.tools[0].name}.")

    def _escalate(self, faults: int, reason: str, nudge: str) -> Reply:
        if faults > 2:
            if excuse := self.stalls.excuses.get(self._phase):
                raise InfrastructureFailure(excuse, EXCUSES[excuse])
            if not self.stalls.has_called:
                raise InfrastructureFailure("no_tool_calls", NO_TOOL_CALLS)
            raise ModelFailure(reason, f"A nudge and a fresh context did not help. The last fault: {nudge}")
        self._harness.transcript.write("nudge", self._harness.turn, reason=reason, text=nudge, fresh=faults == 2)
        if faults == 2:
            raise FreshContext("stall")
        return Reply(nudge)
