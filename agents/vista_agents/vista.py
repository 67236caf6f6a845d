"""The VISTA agent: observe, look back, act, hand off."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any

import gymnasium as gym

from vista_agents.conduct import Conduct, FreshContext
from vista_agents.errors import InfrastructureFailure
from vista_agents.harness import Harness
from vista_agents.messages import Reply
from vista_agents.models import ContextOverflow, Conversation, Model, Response
from vista_agents.protocols import Context
from vista_agents.room import LEFT_OUT, Room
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
                    _Session(harness, conversation, room, conduct).play()


class _Session:
    """One context, from its opening view to the end of the game or a handoff."""

    def __init__(self, harness: Harness, conversation: Conversation, room: Room, conduct: Conduct) -> None:
        self.harness, self.conversation, self.room, self.conduct = harness, conversation, room, conduct
        self.sliding = harness.switches.context == "window"
        self.answered = False
        self.overfull = False

    def play(self) -> None:
        self.conversation.add(self.harness.observe())
        while not self.harness.done:
            response = self.ask()
            handing_off = self.harness.handoff_pending
            all_failed = self.run_tools(response)
            if self.harness.done:
                return
            if handing_off and not self.harness.handoff_pending:
                self.conduct.saved()
                return
            if handing_off:
                self.conversation.add(self.conduct.did_not_save())
                continue
            if not response.calls:
                self.conversation.add(self.conduct.stopped(cut=response.cut))
            elif nudge := self.conduct.called_tools(all_failed=all_failed):
                self.conversation.add(nudge)
            if not self.sliding and (self.overfull or self.room.is_nearly_full(self.conversation)):
                self.begin_handoff()

    def ask(self) -> Response:
        while True:
            while self.sliding and not self.room.fits(self.conversation) and self.conversation.drop_oldest():
                pass
            try:
                response = self.conversation.ask()
            except ContextOverflow as overflow:
                self.recover(overflow)
                continue
            self.answered = True
            self.harness.transcript.write("model", self.harness.turn, text=response.text, reasoning=response.reasoning)
            return response

    def run_tools(self, response: Response) -> bool:
        """Run the reply's calls and add their results. True if every one failed."""
        errors = []
        for i, call in enumerate(response.calls):
            reply = self.harness.call(call.name, call.arguments, same_reply=i > 0)
            errors.append(reply.is_error)
            if not self.room.fits(self.conversation, reply, sliding=self.sliding):
                reply, self.overfull = Reply(LEFT_OUT, is_error=reply.is_error), True
            self.conversation.add_result(call, reply)
        if not response.calls and not response.cut and (argument := self.harness.brief.reply_argument):
            self.harness.call(self.harness.tools[0].name, {argument: response.text})
        return all(errors)

    def begin_handoff(self) -> None:
        if not self.harness.can_save:
            raise FreshContext
        self.conversation.add(self.harness.begin_handoff())

    def recover(self, overflow: ContextOverflow) -> None:
        """The server holds less than we thought. Make room, and from now on hand off sooner."""
        self.harness.transcript.write("log", self.harness.turn, text=f"The context overflowed. {overflow}")
        if not self.answered:
            raise InfrastructureFailure("context_too_small", f"Not even a fresh context fits. {overflow}")
        self.room.shrink_below(self.conversation)
        if self.sliding and self.conversation.drop_oldest():
            return
        if self.sliding or not self.conversation.withdraw(Reply(LEFT_OUT)):
            raise FreshContext
        self.begin_handoff()
