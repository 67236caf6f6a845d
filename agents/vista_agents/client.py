"""A model at a harness: its rounds of asking and calling, and taking them up again after a stop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from vista_agents.chat import StoredContext, record_response, stopped_context
from vista_agents.context import LEFT_OUT, ContextBudget, FreshContext, NewConversation, StallGuard, Stalls
from vista_agents.harness import Harness
from vista_agents.messages import Reply, Response


@dataclass
class Round:
    """A response, the replies to its calls, and how things stood when the model gave it."""

    response: Response
    turn: int
    handing_off: bool
    replies: list[Reply] = field(default_factory=list)


class ModelClient:
    """A model at a harness, in one context after another. A back end supplies only `new_conversation`.

    The first context is the one in which the run was stopped, if the back end can take that up.
    """

    def __init__(self, harness: Harness, new_conversation: NewConversation) -> None:
        self.harness, self._new_conversation = harness, new_conversation
        self.budget, self.guard = ContextBudget(harness), StallGuard(harness)
        self._stopped = stopped_context(harness.transcript, harness.memory)
        self._unfinished: Round | None = None

    @contextmanager
    def context(self) -> Iterator[None]:
        """Open a context, which starts from `Harness.observe()`. `FreshContext` ends the block."""
        with self._new_conversation() as self._conversation:
            self.budget.watch(self._conversation)
            stopped, self._stopped = self._stopped, None
            if stopped and self._conversation.restore(stopped.past, stopped.unsent, stopped.layout):
                self._take_up(stopped)
            else:
                self._conversation.add(self.harness.observe())
            try:
                yield
            except FreshContext as fresh:
                self.budget.record_end(fresh.reason)

    def play_round(self) -> Round:
        """Get the model's next response, and run its calls. A round that a stop cut short is finished instead."""
        harness, current, self._unfinished = self.harness, self._unfinished or self._ask(), None
        response, replies = current.response, current.replies
        for call in response.calls[len(replies) :]:
            if call.name == harness.tools[0].name and harness.turn > current.turn and not self._has_acted(current):
                reply = harness.finish_action(call.arguments, current.turn)
            else:
                reply = harness.call(call.name, call.arguments, same_reply=bool(replies))
            replies.append(reply)
            self._conversation.add_result(call, self.budget.fit(reply))
        if not (response.calls or response.cut or harness.turn > current.turn or self.guard.is_unparsed(response)):
            harness.act_on_text(response.text)
        return current

    def nudge_if_stalled(self, played: Round) -> None:
        """Pass a round to the `StallGuard`, and any nudge to the model."""
        if nudge := self.guard.review(played.response, played.replies):
            self._conversation.add(nudge)

    def _ask(self) -> Round:
        harness, response = self.harness, None
        while response is None:
            self.budget.make_room()
            # All else that a resume needs can be rebuilt from the other events.
            state = {"handoff": harness.handoff_pending, "tokens": self.budget.tokens}
            harness.transcript.write("request", harness.turn, state=state, stalls=asdict(self.guard.stalls))
            response = self.budget.try_to_ask()
        record_response(harness.transcript, harness.turn, response, self._conversation.layout)
        return Round(response, harness.turn, harness.handoff_pending)

    def _take_up(self, stopped: StoredContext) -> None:
        """Put the budget, the guard and the harness back as they were at the stop."""
        episode, state = self.harness.episode, stopped.request["state"]
        self.guard.stalls, episode.handoff_pending = Stalls(**stopped.request["stalls"]), state["handoff"]
        self.budget.tokens, self.budget.has_responded = min(self.budget.tokens, state["tokens"]), bool(stopped.past)
        if stopped.is_answered:
            last, replies = stopped.past[-1], [reply for call, reply in stopped.unsent.shown if call]
            self._unfinished = Round(last.response, last.turn, state["handoff"], replies)
            if any(reply.text == LEFT_OUT for reply in replies):
                self.budget.left_out_for = self.harness.transcript.episode_events("trim")[-1].get("limit", "tokens")
            episode.handoff_pending &= all(reply.is_error for reply in replies)  # Only saving can succeed in one.
            episode.response_has_acted = self._has_acted(self._unfinished) and not state["handoff"]

    def _has_acted(self, current: Round) -> bool:
        return any(call.name == self.harness.tools[0].name for call in current.response.calls[: len(current.replies)])
