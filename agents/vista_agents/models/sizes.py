"""Estimates of what text and pictures add to a request. They err on the large side."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass

from vista_agents.messages import Reply
from vista_agents.models.providers import Provider

WORD = re.compile(r" [A-Za-z][a-z]{1,11}\b")
PATCH = 28
"""The side in pixels of the smallest square that a model spends a token on."""


@dataclass(frozen=True)
class Size:
    """How much of each of a request's limits something takes."""

    tokens: int = 0
    pictures: int = 0
    request_bytes: int = 0

    def __add__(self, other: Size) -> Size:
        return Size(
            self.tokens + other.tokens, self.pictures + other.pictures, self.request_bytes + other.request_bytes
        )

    def __sub__(self, other: Size) -> Size:
        return self + Size(-other.tokens, -other.pictures, -other.request_bytes)


FRAMING = Size(tokens=12, request_bytes=300)
"""The roles, ids and brackets around a message, a picture or a tool."""


def text_size(text: str) -> Size:
    """Words take a token for three characters; grids, numbers and JSON take one for each."""
    in_words = sum(map(len, WORD.findall(text)))
    return Size(len(text) - 2 * in_words // 3, 0, len(json.dumps(text))) + FRAMING


def reply_size(reply: Reply, provider: Provider) -> Size:
    size = text_size(reply.text)
    for picture in reply.pictures:
        width, height = picture.size
        tokens = max(provider.picture_tokens, math.ceil(width / PATCH) * math.ceil(height / PATCH))
        size += text_size(picture.label) + Size(tokens, 1, 4 * math.ceil(len(picture.png) / 3))
    return size


def fewest_tokens(reply: Reply) -> int:
    """A lower bound on a reply's tokens, which holds for any tokeniser, even on a blank grid."""
    return 2 + len(reply.text) // 16 + 32 * len(reply.pictures)


class TokenLowerBound:
    """The fewest tokens that a server can count in the next request, if it reads all of it.

    A count may fall for a good reason: many chat templates leave out the reasoning before the last user message.
    """

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens
        self._model_tokens = 0
        """The model's own tokens that the server may still be reading, and so may yet leave out."""
        self._if_kept = 0
        """The next count is above this if the last reply is kept in it."""

    def learn(self, counted: int, replied: int) -> None:
        """Take in the server's count of a request, and the size of its reply."""
        if 0 < counted < self._if_kept:
            self._model_tokens = 0
        self.tokens = max(self.tokens, counted - self._model_tokens)
        self._model_tokens += replied + FRAMING.tokens
        self._if_kept = counted + replied // 2

    def forget(self) -> None:
        """The history was shortened, so earlier counts say nothing of the next."""
        self.tokens = self._if_kept = 0
