"""What a failed request means, and how long to wait before the next."""

from __future__ import annotations

import math
import random
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from vista_agents.protocols import InfrastructureFailure, SetupError
from vista_agents.storage.secrets import blank

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

OVERFLOW = re.compile(
    r"""prompt\ is\ too\ long | input\ is\ too\ long | request_too_large | too\ much\ media | many-image\ requests
    | context[ _](length|size|window|limit) | maximum\ (model|prompt)\ length | input\ token\ count
    | too\ many\ (images|input\ tokens) | (maximum|number)\ of\ (\d+\ )?images | at\ most\ \d+\ image
    | \d+\ images\ but | images?\ (count|links) | total\ image\ size | payload\ size\ exceeds
    | exceeds\ the\ maximum\ allowed\ (input\ )?length | reduce\ the\ length\ of\ the\ messages""",
    re.IGNORECASE | re.VERBOSE,
)
"""Too many tokens, pictures or bytes, in the words of the providers, llama.cpp, vLLM, SGLang and LM Studio."""
OVER_THE_RATE = re.compile(r"request too large for", re.IGNORECASE)
"""OpenAI's 429 for one request that has more tokens than the account may send in a minute."""
HOPELESS = re.compile(
    r"""image\ input\ is\ not\ supported | missing\ data\ required\ for\ image | requires\ --jinja | jinja\ exception
    | credits\ are\ depleted | exceeded\ its\ (monthly\ )?spend(ing)?\ cap | credit\ balance\ is\ too\ low""",
    re.IGNORECASE | re.VERBOSE,
)
"""A server without vision or tools, a template's refusal and an empty account, which come as a 500 or a 429."""
ACCOUNT = re.compile(r"^HTTP 40[1-3]|credit|quota|spend|api.key", re.IGNORECASE)
"""A refusal of the key or the account, which says nothing against the conversation."""
ROLE_ORDER = re.compile(
    r"roles must alternate|unexpected role .user. after role .tool|expected last role user or tool"
    r"|user message may not .* after a tool|tool call ids? (was|should)",
    re.IGNORECASE,
)
"""A server that holds a conversation to Mistral's format."""
OUR_ERRORS = (TypeError, ValueError, LookupError, AttributeError, AssertionError, NotImplementedError, ImportError)
"""What writing a request or reading a reply raises. The network and the server raise none of these."""

STOPS = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_call", "tool_calls", "tool_use", "completed"}
CUTS = {"length", "max_tokens", "max_output_tokens", "model_length"}
"""The finish reasons, in any server's words, that report no trouble."""

DETAIL_CHARACTERS = 600
LONGEST_DELAY = 60.0
ATTEMPTS_UNUSABLE = 4
"""How many unusable replies to one request are paid for before its context is given up."""
ATTEMPTS_UNANSWERED = 4
"""A server that has never answered is more likely a wrong address than an outage."""


class ContextOverflow(Exception):
    """The conversation no longer fits in a request: it has too many tokens, pictures or bytes."""


class ContextRejected(InfrastructureFailure):
    """The provider gives no usable reply to this conversation, though it might to a fresh one."""


@dataclass(frozen=True)
class Fault:
    """Why an attempt gave no reply.

    A `transient` fault is waited out. An `unusable` reply is asked for again only a few times, since each is paid for.
    After a `rejected` one, an `overflow` or a request that was `refused`, the same request is not sent again.
    """

    kind: Literal["transient", "unusable", "rejected", "overflow", "refused"]
    detail: str
    retry_after: float | None = None


def diagnose(error: Exception) -> Fault:
    """Classify an error from pydantic-ai, or from an SDK under it. The detail may still hold a secret."""
    from pydantic_ai import exceptions as known

    if isinstance(error, ExceptionGroup):  # Every fallback failed. If one may recover, it is worth the wait.
        return min(map(diagnose, error.exceptions), key=lambda fault: fault.kind != "transient")
    status: int | None = getattr(error, "status_code", None)
    body = getattr(error, "body", None)
    if isinstance(sdk_body := getattr(error.__cause__, "body", None), dict) and not isinstance(body, dict):
        body = sdk_body  # It has OpenRouter's inner error, which pydantic-ai leaves out of an error in a stream.
    detail = f"HTTP {status}: {_message(body)}" if status else str(error) or type(error).__name__
    words = f"{error} {body}"
    # A rate limit may mention tokens too, but it is transient.
    worded = (OVER_THE_RATE if status == 429 else OVERFLOW).search(words)
    if isinstance(error, known.ModelContextWindowExceededError) or status == 413 or worded:
        return Fault("overflow", detail)
    if isinstance(error, known.ContentFilterError):
        return Fault("unusable", detail)
    rejected = status is not None and 300 <= status < 500 and status not in (408, 409, 424, 425, 429, 499)
    rejected |= isinstance(error, known.ModelQuotaExceededError | known.ModelRequestRejectedError | known.UserError)
    if rejected or HOPELESS.search(words) or ROLE_ORDER.search(words) or "Credentials" in type(error).__name__:
        return Fault("refused", detail)
    if isinstance(error, OUR_ERRORS) or isinstance(error.__cause__, UnicodeEncodeError):
        return Fault("unusable", f"{type(error).__name__}: {detail}")
    return Fault("transient", detail, getattr(error, "retry_after", None))


def diagnose_reply(received: ModelResponse, *, billed: bool) -> Fault | None:
    """The fault in a reply that arrived whole, or `None` if it is the model's own."""
    reason = _finish_reason(received)
    if reason == "model_context_window_exceeded":
        return Fault("overflow", "the reply ran into the end of the context window")
    if reason == "refusal":  # Anthropic goes on refusing until the context is reset.
        return Fault("rejected", "the provider ended the reply with `refusal`")
    if is_cut(received):
        return None
    kind: Literal["unusable", "transient"] = "unusable" if billed else "transient"
    unknown = received.finish_reason is None and reason and reason.lower() not in STOPS
    if unknown or received.finish_reason in ("error", "content_filter"):
        return Fault(kind, f"the provider ended the reply with `{reason}`")
    if not (received.tool_calls or (received.text or "").strip() or (received.thinking or "").strip()):
        return Fault(kind, "the reply was empty")
    return None


def is_cut(received: ModelResponse) -> bool:
    """Whether a reply ran into a limit on its length."""
    return received.finish_reason == "length" or _finish_reason(received).lower() in CUTS


def _finish_reason(received: ModelResponse) -> str:
    return str((received.provider_details or {}).get("finish_reason") or received.finish_reason or "")


def summarise(problem: str) -> str:
    """What a server or a CLI reported, as one short line with its secrets blanked, for a log or an error."""
    return " ".join(blank(problem).split())[:DETAIL_CHARACTERS].rstrip(".")


def _message(body: object) -> str:
    upstream = None
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("Error")):
        if isinstance(metadata := body.get("metadata"), dict):  # OpenRouter's own message is only "Provider error".
            upstream = metadata.get("raw")
        body = inner
    if isinstance(body, dict):
        body = body.get("Message", body)
    return str(body or "no explanation") + (f": {upstream}" if upstream else "")


def check_seconds(**settings: object) -> None:
    """Raise `SetupError` unless each of these settings is a time above 0."""
    for setting, seconds in settings.items():
        if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise SetupError(f"{setting} is {seconds!r}; it must be a number of seconds above 0.")


class Backoff:
    """The waits between the attempts at one request: doubling, with jitter, until patience runs out."""

    def __init__(self, first: float, patience: float) -> None:
        self._delay = first
        self._patience = patience
        self._since: float | None = None
        self._waited = 0.0
        self._failures = self._unusable = 0

    def after(self, fault: Fault, *, answered: bool) -> float:
        """Seconds to wait after this fault. Raises `ContextOverflow` or a `Stop` if a retry is no use."""
        self._unusable += fault.kind == "unusable"
        if fault.kind == "overflow":
            raise ContextOverflow(fault.detail)
        if fault.kind == "refused":
            raise InfrastructureFailure("model_refused", f"{fault.detail}.")
        if fault.kind == "rejected" or self._unusable >= ATTEMPTS_UNUSABLE:
            raise ContextRejected("no_usable_reply", f"{fault.detail}.")
        self._since = self._since or time.monotonic()
        self._failures += 1
        left = self._patience - max(self._waited, time.monotonic() - self._since)
        asked = fault.retry_after or 0.0
        if left <= asked or (not answered and self._failures >= ATTEMPTS_UNANSWERED):
            wish = f" The server asks for a wait of {asked:.0f} s." if asked else ""
            raise InfrastructureFailure("model_unreachable", f"{fault.detail} (attempt {self._failures}).{wish}")
        # The system's generator leaves a seeded global one alone.
        seconds = max(asked, min(left, self._delay * random.SystemRandom().uniform(0.75, 1.0)))
        self._delay = min(2 * self._delay, LONGEST_DELAY)
        self._waited += seconds
        return seconds
