"""One step of a conversation, and its form as pydantic-ai messages."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vista_agents.messages import Call, Reply
from vista_agents.models.providers import ANTHROPIC, CHAT, Provider
from vista_agents.models.sizes import Size

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelRequestPart, ModelResponse, UserContent

NOTHING = "(empty)"
"""Stands in for an empty message, which providers refuse."""


@dataclass
class Exchange:
    """What the model was shown, as results of its calls or as user messages, and what it then said."""

    shown: list[tuple[Call | None, Reply]] = field(default_factory=list)
    said: ModelResponse | None = None
    size: Size = field(default_factory=Size)

    def messages(self, provider: Provider) -> list[ModelMessage]:
        """Every provider wants the results first, straight after their calls."""
        from pydantic_ai.messages import ModelRequest, ToolReturnPart, UserPromptPart

        parts: list[ModelRequestPart] = []
        user: list[UserContent] = []
        for call, reply in self.shown:
            if call is None:
                continue
            text, pictures = reply.text or NOTHING, _pictures(reply)
            if pictures and provider is CHAT:
                # A Chat Completions tool message holds only text. Left to pydantic-ai, the pictures would move to a
                # user message without their labels.
                user += [f"Pictures from {call.name} (call {call.id}):", *pictures]
                pictures = []
            result = ToolReturnPart(call.name, [text, *pictures] if pictures else text, call.id)
            if reply.is_error and provider is ANTHROPIC:  # The others have no flag; their text would be wrapped.
                result.outcome = "failed"
            parts.append(result)
        for call, reply in self.shown:
            if call is None:
                pictures = _pictures(reply)
                user += [reply.text, *pictures] if reply.text.strip() else pictures or [NOTHING]
        if user:  # As one message: some chat templates refuse two in a row from the user.
            parts.append(UserPromptPart(user))
        return [ModelRequest(parts), *([self.said] if self.said else [])]


def _pictures(reply: Reply) -> list[UserContent]:
    from pydantic_ai.messages import BinaryImage

    content: list[UserContent] = []
    for picture in reply.pictures:
        content += [picture.label] if picture.label.strip() else []
        content.append(BinaryImage(picture.png, media_type="image/png"))
    return content
