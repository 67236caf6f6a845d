"""The VISTA method: observe, look back, act, hand off. Every stage, model API and coding CLI runs this one loop."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from typing import Any

import gymnasium as gym

from vista_agents.chat import record_response
from vista_agents.context import ContextBudget, Conversation, FreshContext, StallGuard
from vista_agents.harness import Harness
from vista_agents.messages import Reply, Usage
from vista_agents.models import Model
from vista_agents.models.clients import Client
from vista_agents.protocols import Context
from vista_agents.tool_agent import ToolAgent


def play_episode(harness: Harness, new_conversation: Callable[[], AbstractContextManager[Conversation]]) -> None:
    """Play until the episode ends, one context after another. A back end supplies only `new_conversation`."""
    budget, guard = ContextBudget(harness), StallGuard(harness)
    harness.shows_next_question = False
    while not harness.done:
        with new_conversation() as conversation, suppress(FreshContext):
            budget.watch(conversation)
            # Observe: a context starts from the current frame and the model's own notes.
            conversation.add(harness.observe())
            while not harness.done:
                response = budget.ask()
                record_response(harness.transcript, harness.turn, response, conversation.layout)
                handing_off, turn = harness.handoff_pending, harness.turn

                # Look back and act: the model may inspect any past frame for free, and take one action.
                replies: list[Reply] = []
                for call in response.calls:
                    replies.append(harness.call(call.name, call.arguments, same_reply=bool(replies)))
                    conversation.add_result(call, budget.fit(replies[-1]))
                if not response.calls and not response.cut:
                    harness.act_on_text(response.text)
                if harness.done:
                    return
                if harness.brief.quiz and harness.turn > turn:  # Each question has a context of its own.
                    guard = StallGuard(harness)
                    break

                # Hand off: when the context is nearly full, the model saves its notes, and goes on in a fresh one.
                if handing_off and not harness.handoff_pending:
                    guard.note_saved()
                    break
                if nudge := guard.review(response, replies):
                    conversation.add(nudge)
                if not handing_off and budget.is_nearly_full():
                    budget.begin_handoff()


class VistaAgent(ToolAgent):
    """A multimodal model that plays by looking, and can look back.

    Args:
        model: `PROVIDER:NAME`, such as `anthropic:claude-opus-5`; a pydantic-ai model; or a bare name, with `base_url`.
        **settings: Those of `Model` (`effort`, `base_url`, `api_key`, `prices`, ...), those of `ToolAgent` (`stage`,
            `prompt`, `objective`, `tools`), and any of the `Switches` (`context_tokens`, `frames`, `inspect`, ...).
    """

    metered = True

    def __init__(self, model: str | Client, **settings: Any) -> None:
        for_model = {key: settings.pop(key) for key in inspect.signature(Model).parameters if key in settings}
        self.model = Model(model, **for_model)
        super().__init__(**settings)

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        model = self.model
        own: dict[str, Any] = {
            "model": model.name,
            "effort": model.effort,
            "max_output_tokens": model.max_output_tokens,
        }
        return own | ({"built_with": model.built_with} if model.built_with else {}) | super().settings

    @property
    def locations(self) -> dict[str, str]:  # type: ignore[override]
        return self.model.endpoint.locations

    @property
    def priced(self) -> bool:  # type: ignore[override]
        return self.model.priced

    def cost_of(self, usage: Usage) -> float | None:
        return self.model.cost(usage, hour_writes=usage.cache_write_tokens * (self.model.cache_ttl == "1h"))

    def check(self) -> None:
        self.model.check()

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        harness = self.open_harness(env, context)
        prompt = self.system_prompt(harness.controls)
        with closing(self.model):
            play_episode(harness, lambda: nullcontext(self.model.conversation(prompt, harness.tools, context)))
