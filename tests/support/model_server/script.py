"""What a script is given, and what it may answer, whatever the protocol."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

PICTURES_OF = re.compile(r"Pictures from \S+ \(call (\S+)\):")


class ToolSpec(NamedTuple):
    description: str
    schema: dict


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: dict


@dataclass
class Message:
    """`role` is user, assistant or tool. `texts` are its text blocks: for a tool, the result and then the labels."""

    role: str
    texts: list[str] = field(default_factory=list)
    encoded_images: list[str] = field(default_factory=list, repr=False)
    calls: list[ToolCall] = field(default_factory=list)
    reasoning: str = ""
    call_id: str | None = None

    @property
    def text(self):
        return "\n".join(self.texts)

    @cached_property
    def images(self):
        return [base64.b64decode(image.rpartition(",")[2], altchars=b"-_") for image in self.encoded_images]


@dataclass
class Request:
    """A request in neutral form. `raw` is the body as sent, `body` its JSON; header names are in lower case."""

    protocol: str
    path: str
    headers: dict[str, str] = field(repr=False)
    raw: bytes = field(repr=False)
    body: dict = field(repr=False)
    model: str = ""
    system: str = ""
    tools: dict[str, ToolSpec] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    base_model: str = ""
    """The model behind `model`, which may be a deployment's name."""

    @property
    def picture_sizes(self):
        heads = (image.rpartition(",")[2][:32] for message in self.messages for image in message.encoded_images)
        return [struct.unpack_from(">II", base64.b64decode(head, altchars=b"-_"), 16) for head in heads]

    @property
    def size(self):
        return len(self.raw)

    @cached_property
    def pictures(self):
        return sum(len(message.encoded_images) for message in self.messages)

    @cached_property
    def tokens(self):
        """The server's count: four characters a token, and 350 a picture."""
        characters = len(self.system) + len(str(self.tools))
        for message in self.messages:
            characters += 16 + sum(map(len, message.texts)) + len(message.reasoning) + 40 * len(message.calls)
        return characters // 4 + 350 * self.pictures


@dataclass(frozen=True)
class Limits:
    """What the server refuses to go past. `None` is the provider's real limit, or for tokens no limit."""

    pictures: int | None = None
    bytes: int | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class Say:
    """A whole reply. Each call is `(name, arguments)`; arguments given as a string are sent as they are.

    `input_tokens` includes the cached ones, and defaults to `request.tokens`. On Chat Completions, a count above 1,024
    that does not grow with the conversation looks like silent truncation. `usage=False` reports no count at all.
    `finish` replaces the finish reason, in the protocol's own words. Only Chat Completions has `reasoning_tokens`,
    which are counted outside `output_tokens`.
    """

    text: str = ""
    calls: Sequence[tuple[str, dict | str]] = ()
    reasoning: str = "Let me think."
    input_tokens: int | None = None
    output_tokens: int = 20
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    usage: bool = True
    filtered: bool = False
    finish: str | None = None
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Status:
    """An HTTP error. `body` is a message to put in the provider's shape, or a dict or bytes to send as they are."""

    code: int
    retry_after: float | str | None = None
    body: str | dict | bytes | None = None


@dataclass(frozen=True)
class StreamError:
    """The error of this HTTP status, inside a stream that has begun and has no content yet."""

    code: int


@dataclass(frozen=True)
class EmptyStream:
    """A 200 with no events."""


@dataclass(frozen=True)
class Events:
    """A stream of exactly these events."""

    events: Sequence[dict]


@dataclass(frozen=True)
class Drop:
    """The connection closes without an answer."""


@dataclass(frozen=True)
class Hang:
    """Silence, and then the connection closes."""

    seconds: float


@dataclass(frozen=True)
class Cut:
    """The stream ends after the tool call, before the terminal event: as valid HTTP, or `abruptly`."""

    say: Say
    abruptly: bool = False


@dataclass(frozen=True)
class Truncated:
    """The reply runs into the output limit."""

    say: Say


@dataclass(frozen=True)
class Overflow:
    """The provider's refusal of too many `tokens`, `pictures` or `bytes`."""

    of: str = "tokens"


def in_order(*answers):
    """A script that gives these answers, and then the last one for ever."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


class Rejected(Exception):
    """The real API would answer this request with a 400."""


def require(condition, message):
    if not condition:
        raise Rejected(message)


def read_parts(parts, message, earlier):
    """Read `(text, image)` pairs. Pictures that were moved out of a result go back to it, as on the other protocols."""
    parts = [part for part in parts if part[0] not in ("<tool_response>", "</tool_response>")]
    owner = message
    for (text, image), (_, next_image) in zip(parts, [*parts[1:], (None, None)], strict=False):
        if image:
            owner.encoded_images.append(image)
        elif heading := PICTURES_OF.fullmatch(text):
            owner = {result.call_id: result for result in earlier}[heading[1]]
        else:
            owner = owner if next_image else message
            owner.texts.append(text)


def arguments_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def seal(reasoning):
    """Reasoning as an opaque token, so that the server can tell whether it came back intact."""
    return base64.b64encode(zlib.compress(reasoning.encode())).decode()


def unseal(token):
    try:
        return zlib.decompress(base64.b64decode(token, altchars=b"-_")).decode()
    except (ValueError, zlib.error):
        raise Rejected("Invalid signature on earlier reasoning") from None
