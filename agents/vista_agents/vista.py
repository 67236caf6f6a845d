"""The VISTA agent, on a model behind an API."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any

import gymnasium as gym

from vista_agents.conduct import Conduct, FreshContext
from vista_agents.harness import Harness
from vista_agents.models import Model
from vista_agents.protocols import Context
from vista_agents.room import Room
from vista_agents.session import Session
from vista_agents.tool_agent import ToolAgent


class VistaAgent(ToolAgent):
    """A multimodal model that plays by looking, and can look back.

    Args:
        model: `anthropic:NAME`, `openai:NAME` or `google:NAME`; or a bare name, with `base_url`.
        **settings: Those of `Model` (`effort`, `base_url`, `api_key`, `prices`, ...), those of `ToolAgent` (`stage`,
            `prompt`, `objective`), and any of the `Switches` (`context_tokens`, `frames`, `inspect`, ...).
    """

    def __init__(self, model: str, **settings: Any) -> None:
        for_model = {key: settings.pop(key) for key in inspect.signature(Model).parameters if key in settings}
        self.model = Model(model, **for_model)
        super().__init__(**settings)

    @property
    def settings(self) -> dict[str, Any]:
        model = self.model
        own = {"model": model.name, "effort": model.effort, "max_output_tokens": model.max_output_tokens}
        return own | super().settings

    @property
    def priced(self) -> bool:
        return self.model.priced

    def check(self) -> None:
        self.model.check()

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        harness = Harness(env, self.switches, context.transcript)
        room, conduct = Room(harness.switches.context_tokens, self.model.limits), Conduct(harness)
        prompt = self.system_prompt(harness.controls)
        with contextlib.closing(self.model):
            while not harness.done:
                conversation = self.model.conversation(prompt, harness.tools, context)
                with contextlib.suppress(FreshContext):
                    Session(harness, conversation, room, conduct).play()
