"""A history as the messages of a request: where pictures go, and what a server must not be sent."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from vista_agents.messages import Call, Reply, Response
from vista_agents.models.clients import Client, innermost, is_a
from vista_agents.models.sizes import Size
from vista_agents.storage.secrets import blank

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelRequestPart, ModelResponse

NOTHING = "(empty)"
"""Stands in for an empty message, which providers refuse."""
BRIDGE = "I will read what follows before my next call."
"""The assistant's message between a result and a user's message, for servers that insist on one."""
LONGEST_REPETITION = 2000
"""llama.cpp makes a grammar of the tools' schemas, and fails to if a length in one reaches this."""
OPAQUE = ("signature", "thought_signature", "data")
"""The fields in which providers put signed or encrypted reasoning."""
MISTRAL = re.compile(r"(mis|minis|magis|devs|codes|pix|mix)tral", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How a server takes the results of calls."""

    pictures_in_results: bool = False
    """Otherwise they follow in a user's message, where each can still come straight after its label."""
    flags_errors: bool = False
    """The other protocols have no flag, and pydantic-ai would wrap the result's text."""
    chat: bool = False
    """Whether the protocol is Chat Completions, behind which a chat template may rewrite the history."""
    mistral: bool = False
    """Mistral's format has no user's message straight after a result, and its calls have ids of nine characters."""

    @classmethod
    def of(cls, client: Client, base_model: str | None = None) -> Layout:
        name = base_model or innermost(client).model_name
        claude = is_a(client, "AnthropicModel") or (is_a(client, "BedrockConverseModel") and "claude" in name)
        chat = is_a(client, "OpenAIChatModel")
        return cls(claude or is_a(client, "OpenAIResponsesModel"), claude, chat, chat and bool(MISTRAL.search(name)))

    def schema(self, schema: Any) -> Any:
        """A tool's schema as it is sent. A length that a server could not enforce is given in words instead."""
        if not (self.chat and isinstance(schema, dict | list)):
            return schema
        if isinstance(schema, list):
            return list(map(self.schema, schema))
        sent = {name: self.schema(value) for name, value in schema.items()}
        if isinstance(length := sent.get("maxLength"), int) and length >= LONGEST_REPETITION:
            del sent["maxLength"]
            sent["description"] = f"{sent.get('description', '')} At most {length} characters.".strip()
        return sent

    def call_id(self, given: str) -> str:
        if not self.mistral or re.fullmatch(r"[A-Za-z0-9]{9}", given):
            return given
        return hashlib.sha256(given.encode()).hexdigest()[:9]

    def arrange(self, shown: Iterable[tuple[Call | None, Reply]]) -> list[Message]:
        """The messages that carry results and user's messages. Results come first, straight after their calls."""
        results: list[Message] = []
        moved: list[str | bytes] = []
        said: list[str | bytes] = []
        for call, reply in shown:
            text, *pictures = (mend_text(part) if isinstance(part, str) else part for part in reply.parts)
            if call is None:
                said += [text, *pictures] if text.strip() else pictures or [NOTHING]
                continue
            call = replace(call, id=self.call_id(call.id))
            if pictures and not self.pictures_in_results:  # Left to pydantic-ai, they would lose their labels.
                moved += [f"Pictures from {call.name} (call {call.id}):", *pictures]
                pictures = []
            results.append(Message("tool", [text or NOTHING, *pictures], call, reply.is_error))
        if moved and self.chat and not self.mistral:
            # Qwen's templates drop all reasoning before the last user's message, unless that is inside these tags.
            moved = ["<tool_response>", *moved, "</tool_response>"]
        # As one message: some chat templates refuse two in a row from the user.
        user = [Message("user", [*moved, *said])] if moved or said else []
        bridge = [Message("assistant", [BRIDGE])] if results and user and self.mistral else []
        return [*results, *bridge, *user]


class Message(NamedTuple):
    """A message that the harness sends: texts and PNGs. A tool's has the `call` that it answers."""

    role: str
    parts: Sequence[str | bytes]
    call: Call | None = None
    is_error: bool = False


@dataclass
class Exchange:
    """What the model was shown, as results of its calls or as user messages, and what it then answered."""

    shown: list[tuple[Call | None, Reply]] = field(default_factory=list)
    received: ModelResponse | None = None
    size: Size = field(default_factory=Size)

    def messages(self, layout: Layout, detail: str | None = None) -> list[ModelMessage]:
        """This exchange as pydantic-ai messages, with its pictures at this `detail`."""
        from pydantic_ai.messages import (
            BinaryImage,
            ModelRequest,
            ModelResponse,
            TextPart,
            ToolReturnPart,
            UserPromptPart,
        )

        picture = partial(BinaryImage, media_type="image/png", vendor_metadata={"detail": detail} if detail else None)
        messages: list[ModelMessage] = []
        request: list[ModelRequestPart] = []
        for role, sent, call, is_error in layout.arrange(self.shown):
            content = [part if isinstance(part, str) else picture(part) for part in sent]
            if call:
                request.append(result := ToolReturnPart(call.name, content if sent[1:] else sent[0], call.id))
                if is_error and layout.flags_errors:
                    result.outcome = "failed"
            elif role == "user":
                request.append(UserPromptPart(content))
            else:
                messages += [ModelRequest(request), ModelResponse([TextPart(BRIDGE)])]
                request = []
        messages.append(ModelRequest(request))
        if self.received:
            parts = [
                replace(part, tool_call_id=layout.call_id(part.tool_call_id)) if part.part_kind == "tool-call" else part
                for part in self.received.parts
            ]
            messages.append(replace(self.received, parts=parts))
        return messages


@dataclass
class StoredExchange:
    """An exchange as a transcript records it. Its `response` is an empty one until the model has given it."""

    shown: list[tuple[Call | None, Reply]] = field(default_factory=list)
    drops: int = 0
    """How many old exchanges a sliding window dropped to make room for this one."""
    response: Response = field(default_factory=Response)
    turn: int = 0


def dump_response(received: ModelResponse) -> Any:
    """A response as JSON values, without where and when it was served; `None` if it has no such form."""
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    left_out = {"provider_url", "timestamp", "request_timestamp", "duration", "failed_attempts"}
    with suppress(ValueError, RuntimeError):  # A model that the user built may put anything in its details.
        (dumped,) = ModelMessagesTypeAdapter.dump_python(
            [received], mode="json", exclude={0: left_out}, exclude_none=True
        )
        return _shield(dumped)
    return None


def load_response(dumped: Any) -> ModelResponse:
    """The response that `dump_response` was given. Raises a `ValueError` if pydantic-ai no longer reads it."""
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    text = json.dumps([json.loads(json.dumps(dumped), object_hook=_unshield)])
    return cast("ModelResponse", ModelMessagesTypeAdapter.validate_json(text)[0])


def _shield(value: Any, name: str = "") -> Any:
    """Write in hex any signature that happens to hold the form of a key, since blanking that would void it."""
    if isinstance(value, dict) and name != "args":
        return {key: _shield(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shield, value))
    is_at_risk = name in OPAQUE and isinstance(value, str) and blank(value) != value
    return {"$hex": value.encode().hex()} if is_at_risk else value


def _unshield(value: dict[str, Any]) -> Any:
    return bytes.fromhex(str(value["$hex"])).decode() if value.keys() == {"$hex"} else value


def mend_text(text: str) -> str:
    """Join the halves of a character that came apart, and replace any lone half, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mend_response(received: ModelResponse) -> ModelResponse:
    """Apply `mend_text` to all that the model wrote, since it is sent back with every later request."""
    for part in received.parts:
        if part.part_kind == "text" or part.part_kind == "thinking":
            part.content = mend_text(part.content)
        elif part.part_kind == "tool-call":
            part.tool_name, part.args = mend_text(part.tool_name), _mend(part.args)
            if isinstance(part.args, str) and "\\ud" in part.args.lower():
                with suppress(ValueError, RecursionError):
                    if (mended := _mend(parsed := json.loads(part.args))) != parsed:
                        part.args = json.dumps(mended)
    received.provider_details = _mend(received.provider_details)
    return received


def _mend(value: Any) -> Any:
    if isinstance(value, dict):
        return {_mend(key): _mend(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_mend, value))
    return mend_text(value) if isinstance(value, str) else value
