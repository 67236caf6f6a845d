"""When a context is full: by tokens, pictures or request bytes, whichever comes first."""

from __future__ import annotations

from vista_agents.models import Limits, Size

LEFT_OUT = '{"note": "This call was run, but its result did not fit in your context. Later, ask for less at once."}'

MAX_RESERVE = 24_000
"""Tokens kept free for the handoff: enough to write both notes at their longest."""


class Room:
    """The smaller of the user's `context_tokens` and the provider's limits, less what a handoff needs."""

    def __init__(self, context_tokens: int, limits: Limits) -> None:
        self.tokens = min(context_tokens, limits.context_tokens or context_tokens)
        self.pictures = limits.pictures
        self.request_bytes = limits.request_bytes

    def is_nearly_full(self, held: Size) -> bool:
        """Whether it is time to hand off."""
        return (
            held.tokens >= self.tokens - min(self.tokens // 8, MAX_RESERVE)
            or held.pictures >= self.pictures
            or held.request_bytes >= self.request_bytes * 0.9
        )

    def holds(self, held: Size, reserve: int = 0) -> bool:
        """Whether a request of this size can be sent, with `reserve` tokens to spare."""
        return (
            held.tokens + reserve <= self.tokens
            and held.pictures <= self.pictures
            and held.request_bytes <= self.request_bytes * 0.95
        )

    def has_space(self, held: Size, more: Size) -> bool:
        """Whether `more` can be added and still leave room to ask for a checkpoint."""
        return self.holds(held + more, min(self.tokens // 16, MAX_RESERVE // 2))

    def shrink_below(self, refused: Size) -> None:
        """The server refused a request of this size."""
        self.tokens = min(self.tokens, refused.tokens * 9 // 10)
