"""The VISTA method: observe, look back, act, hand off. Every stage, model API and coding CLI runs this loop."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from contextlib import closing, nullcontext
from typing import Any, Self

import gymnasium as gym

from vista_agents.base import FIRST_DEFAULTS
from vista_agents.client import ModelClient
from vista_agents.context import NewConversation
from vista_agents.episodes import QuizEpisode
from vista_agents.harness import Harness
from vista_agents.messages import Usage
from vista_agents.model_check import ModelCheck
from vista_agents.models import Conversation, Model
from vista_agents.models.clients import Client
from vista_agents.protocols import Context
from vista_agents.quiz import answer_quiz
from vista_agents.tool_agent import ToolAgent


def play_episode(harness: Harness, new_conversation: NewConversation) -> None:
    """Play until the episode ends, one context after another. A back end supplies only `new_conversation`."""
    client = ModelClient(harness, new_conversation)
    if isinstance(harness.episode, QuizEpisode):
        answer_quiz(client, harness.episode)
    else:
        play_game(client)


def play_game(client: ModelClient) -> None:
    """Play a game, in contexts that each hand on to the next."""
    harness = client.harness
    # The next request or step stops a run that has spent its actions, so no result says that the game has ended.
    harness.episode.heeds_outer_end = False
    while not harness.done:
        # Observe: a context starts from the current frame and the model's own notes.
        with client.context():
            while True:
                # Look back and act: the model may inspect any past frame for free, and take one action.
                played = client.play_round()
                if harness.done:
                    return

                # Hand off: when the context is nearly full, the model saves its notes, and goes on in a fresh one.
                if played.handing_off and not harness.handoff_pending:
                    client.guard.note_saved()
                    break
                client.nudge_if_stalled(played)
                if not played.handing_off and client.budget.is_nearly_full():
                    client.budget.begin_handoff()


class VistaAgent(ToolAgent):
    """A multimodal model that plays by looking, and can look back.

    Args:
        model: `PROVIDER:NAME`, such as `anthropic:claude-opus-5`; a pydantic-ai model; or a bare name, with `base_url`.
            A pydantic-ai model keeps its own settings, unless `effort` or `max_output_tokens` is given too.
        **settings: Those of `Model` (`effort`, `base_url`, `api_key`, `prices`, ...), those of `ToolAgent` (`stage`,
            `prompt`, `objective`, `tools`), and any of the `Switches` (`context_tokens`, `frames`, `inspect`, ...).
    """

    metered = True

    def __init__(self, model: str | Client, **settings: Any) -> None:
        for_model = {key: settings.pop(key) for key in inspect.signature(Model).parameters if key in settings}
        self.model = Model(model, **for_model)
        self._has_default_effort = for_model.get("effort") is None
        super().__init__(**settings)
        self.model.detail = self.picture_limit.detail

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        model = self.model
        own: dict[str, Any] = {
            "model": model.name,
            "effort": model.effort,
            "max_output_tokens": model.max_output_tokens,
        }
        optional = {"built_with": model.built_with, "base_model": model.base_model, **model.sampling}
        return own | {name: value for name, value in optional.items() if value is not None} | super().settings

    @property
    def default_settings(self) -> dict[str, Any]:
        return super().default_settings | ({"effort": self.model.effort} if self._has_default_effort else {})

    def with_earlier_defaults(self, defaults: Mapping[str, Any] = FIRST_DEFAULTS) -> Self:
        agent = super().with_earlier_defaults(defaults)
        agent.model = copy.copy(self.model)
        agent.model.effort = agent._earlier_defaults.get("effort", self.model.effort)
        agent.model.detail = agent.picture_limit.detail
        return agent

    @property
    def locations(self) -> dict[str, Any]:  # type: ignore[override]
        return self.model.endpoint.locations | super().locations

    @property
    def priced(self) -> bool:  # type: ignore[override]
        return self.model.priced

    def cost_of(self, usage: Usage) -> float | None:
        return self.model.cost(usage, hour_writes=usage.cache_write_tokens * (self.model.cache_ttl == "1h"))

    def check(self) -> None:
        self.model.check()

    def model_check(self) -> ModelCheck:
        of_the_harness = super().settings.keys() - {"coordinates", "picture_limit"}
        setup = {name: value for name, value in self.settings.items() if name not in of_the_harness}
        return ModelCheck(self.model, self.coordinates, self.picture_limit, setup | self.model.endpoint.locations)

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        harness = self.open_harness(env, context)
        prompt = self.system_prompt(harness.controls)

        def new_conversation() -> nullcontext[Conversation]:
            conversation = self.model.conversation(prompt, harness.tools, context)
            conversation.may_be_one_request = bool(harness.brief.quiz)
            return nullcontext(conversation)

        with closing(self.model):
            play_episode(harness, new_conversation)
