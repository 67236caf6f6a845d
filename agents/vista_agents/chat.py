"""What a model saw and said, rebuilt from a transcript and a memory: to export it, or to go on after a stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from vista_agents.messages import Call, Reply, Response
from vista_agents.models.history import NOTHING, Layout, StoredExchange
from vista_agents.protocols import MemoryReader
from vista_agents.storage.secrets import blank
from vista_agents.storage.transcript import Transcript
from vista_agents.tools.results import ScaledSizes, ToolResult, is_shown_alone, scale_pictures, scaled_sizes

MISSING = {
    "prompt": "The prompt and tools were not recorded.",
    "opening": "The text of the opening message, with the status and the notes, was not recorded.",
    "words": "The model's text and reasoning, and all else that its client showed it, were not recorded.",
    "calls": "The calls' ids and their grouping into replies were not recorded: the ids are made up.",
    "trims": "Any result or old turn that was left out to fit the context was not recorded, and is shown in full.",
    "handoff": "The text of the request to save was not recorded.",
    "attached": "A picture that a tool made, such as a filmstrip, was not kept.",
    "cli": "What the coding CLI added to the prompt, the tools' names and the messages is not known.",
}

NOT_CONTINUED = ("no_usable_reply", "output_capped", "no_tool_calls", "context_too_small", "agent_error", "game_error")
"""The stops that the same context would only run into again."""
KINDS = ("start", "end", "context", "cli", "request", "model", "tool", "nudge", "handoff", "trim")

type Event = Mapping[str, Any]
type Interface = tuple[str | None, Sequence[Mapping[str, Any]]]
"""A prompt, and its tools as `Tool`'s fields."""


@dataclass(frozen=True)
class Chat:
    """One context, from its prompt to the model's last reply, in the form that Hugging Face chat templates take.

    Attributes:
        messages: Each has `role` and `content`. An assistant's may have `reasoning_content` and `tool_calls`, and a
            tool's has `tool_call_id` and `name`. In a context with pictures, every `content` is a list of
            `{"type": "text", "text": ...}` and `{"type": "image"}`; in one without, it is a string.
        images: A PNG for each `{"type": "image"}`, in order.
        tools: Each is `{"type": "function", "function": {"name", "description", "parameters"}}`.
        turn: The turn at which the model gave its first new reply.
        carried: How many of the first messages a sliding window kept from the context before. Otherwise 0.
        missing: A sentence for each thing that the run did not record.
    """

    messages: list[dict[str, Any]]
    images: list[bytes] = field(repr=False)
    tools: list[dict[str, Any]] = field(repr=False)
    turn: int
    carried: int
    missing: list[str]


def record_response(transcript: Transcript, turn: int, response: Response, layout: Layout) -> None:
    """Log what the model said, and how the request that it answered was laid out."""
    said: dict[str, Any] = {
        "text": response.text,
        "reasoning": response.reasoning,
        "calls": list(map(asdict, response.calls)),
    }
    flags = [name for name, on in asdict(layout).items() if on]
    if response.received:
        to_run = said["calls"] or response.text
        said |= {"received": response.received, "capped": response.capped, "blanked": blank(to_run) != to_run}
    transcript.write("model", turn, sync=bool(response.received), **said, cut=response.cut, layout=flags)


def read_chats(
    transcript: Transcript, memory: MemoryReader, interface_at: Callable[[int], Interface], layout: Layout | None = None
) -> Iterator[Chat]:
    """Each context in which the model replied. Without `layout`, messages are laid out as they were sent.

    `interface_at(turn)` is what the model got once the run had been started or resumed at that turn.
    """
    context: StoredContext | None = None
    interface, missing, sizes = interface_at(0), set[str](), scaled_sizes(transcript)
    for event in transcript.events(*KINDS):
        kind = event["kind"]
        # Only the agent's own loop, which logs its requests, goes on with a context after a resume.
        ends = kind == "context" or (kind == "start" and not (context and context.request))
        if context and context.has_new_reply and (ends or event.get("change") == "dropped"):
            yield context.chat(layout)
        if kind == "start":
            context, interface = None if ends else context, interface_at(event["turn"])
        elif kind == "cli":
            missing.add("cli")
        elif kind == "context":
            context = StoredContext(event, interface, memory, transcript, sizes)
            context.missing |= missing
        elif context:
            context.follow(event)
    if context and context.has_new_reply:
        yield context.chat(layout)


def stopped_context(transcript: Transcript, memory: MemoryReader) -> StoredContext | None:
    """The context in which the run was stopped, if all that is needed to go on with it was recorded."""
    events: list[Event] = []
    for each in transcript.events(*KINDS):
        if each["kind"] == "context":
            events.clear()
        events.append(each)
    steps = [event for event in events if event["kind"] in ("request", "model")]
    if not steps or any(event["kind"] == "end" and event["reason"] in NOT_CONTINUED for event in events):
        return None
    if events[0]["kind"] != "context" or any(step["kind"] == "model" and "received" not in step for step in steps):
        return None
    if steps[-1]["kind"] == "request" and steps[-1]["turn"] != len(memory) - 1:  # The transcript has lost its end.
        return None
    if steps[-1].get("blanked"):  # What would be run is not what the model sent.
        return None
    context = StoredContext(events[0], (None, ()), memory, transcript, scaled_sizes(transcript))
    for event in events[1:]:
        context.follow(event)
    return None if context.missing - {"prompt"} else context


class StoredContext:
    """A context's history, as it grows and is trimmed event by event."""

    def __init__(
        self, opening: Event, interface: Interface, memory: MemoryReader, transcript: Transcript, sizes: ScaledSizes
    ) -> None:
        self._interface, self._memory, self._transcript, self._sizes = interface, memory, transcript, sizes
        self.missing: set[str] = set() if interface[0] else {"prompt"}
        self.missing |= set() if "result" in opening else {"opening", "trims"}
        self.layout = Layout(pictures_in_results=True)
        self.past: list[StoredExchange] = []
        """Every exchange, also those that a sliding window has dropped."""
        self.unsent = StoredExchange([(None, self._reply(opening))])
        self.request: Event = {}
        """The latest `request` event, which has the state of the agent's loop."""
        self.is_answered = False
        """Whether that request has its response."""
        self._dropped = self._exported = self._made_up_ids = 0
        self._unanswered: list[Call] | None = None
        """The calls of the latest reply that have no result yet; `None` if its calls were not recorded."""
        self._has_words = False

    @property
    def has_new_reply(self) -> bool:
        return len(self.past) > self._exported

    def follow(self, event: Event) -> None:
        shown = self.unsent.shown
        match event:
            case {"kind": "request"}:
                self.request, self.is_answered = event, False
            case {"kind": "model"}:
                self._add_response(event)
            case {"kind": "tool"} if not (self.request and event.get("interrupted")):
                self._add_result(event)
            case {"kind": "nudge" | "handoff", "text": text}:
                shown.append((None, Reply(text)))
            case {"kind": "handoff"}:
                self.missing.add("handoff")
            case {"change": "left_out", "text": text}:
                shown[-1] = shown[-1][0], Reply(text, is_error=shown[-1][1].is_error)
            case {"change": "withdrawn", "text": text}:
                shown[:] = [(call, Reply(text)) for call, _ in shown if call]
            case {"change": "dropped"}:
                self.unsent.drops += 1
                self._dropped, self._exported = self._dropped + 1, len(self.past)

    def _add_response(self, event: Event) -> None:
        calls = tuple(Call(**call) for call in event.get("calls", ()))
        said = {name: event[name] for name in ("text", "reasoning", "cut", "capped", "received") if name in event}
        self._end_exchange(Response(calls=calls, **said), event["turn"])
        self._unanswered = list(calls) if "calls" in event else None
        self._has_words = self.is_answered = True
        if "layout" in event:
            self.layout = Layout(**dict.fromkeys(event["layout"], True))

    def _end_exchange(self, response: Response, turn: int) -> None:
        self.past.append(replace(self.unsent, response=response, turn=turn))
        self.unsent = StoredExchange()

    def _add_result(self, event: Event) -> None:
        if self._unanswered is not None:
            if self._unanswered:  # Otherwise the reply's text was tried as an action, whose result is never shown.
                self.unsent.shown.append((self._unanswered.pop(0), self._reply(event)))
            return
        if not self._has_words:
            self._end_exchange(Response(), event["turn"])
            self.missing.add("words")
        self.missing.add("calls")
        self._made_up_ids += 1
        call, last = Call(f"call{self._made_up_ids:05}", event["name"], event["arguments"] or {}), self.past[-1]
        last.response = replace(last.response, calls=(*last.response.calls, call))
        self.unsent.shown.append((call, self._reply(event)))

    def _reply(self, event: Event) -> Reply:
        result, attached = ToolResult.recorded(event, self._memory, self._transcript), event.get("attached", ())
        has_tiles = not all(map(is_shown_alone, event["pictures"]))
        if sum(not picture.source for picture in result.pictures) < (len(attached) or has_tiles):
            self.missing.add("attached")
        reply = scale_pictures(result.reply(is_error=event.get("is_error", False)), self._sizes)
        return reply if result.facts or result.texts or "result" in event else replace(reply, text="")

    def chat(self, layout: Layout | None) -> Chat:
        layout, (prompt, tools) = layout or self.layout, self._interface
        messages: list[dict[str, Any]] = [{"role": "system", "content": [prompt]}] if prompt else []
        carried = 0
        for number, exchange in enumerate(self.past[self._dropped :], self._dropped):
            # The calls that the first results answered may have been dropped, so those are user messages.
            shown = [(call if number > self._dropped else None, reply) for call, reply in exchange.shown]
            for role, parts, call, _ in layout.arrange(shown):
                answers = {"tool_call_id": call.id, "name": call.name} if call else {}
                messages.append({"role": role, "content": parts, **answers})
            messages.append(_assistant_message(exchange.response, layout))
            carried = len(messages) if number < self._exported else carried
        images = [part for message in messages for part in message["content"] if isinstance(part, bytes)]
        for message in messages:
            message["content"] = list(map(_part, message["content"])) if images else "\n".join(message["content"])
        missing = [sentence for name, sentence in MISSING.items() if name in self.missing]
        turn = self.past[self._exported].turn
        return Chat(messages, images, [_function(tool, layout) for tool in tools], turn, carried, missing)


def _assistant_message(response: Response, layout: Layout) -> dict[str, Any]:
    """A reply as later requests carry it. Of one that was cut off or empty, that is only its text."""
    has_text = bool(response.text.strip())
    if response.cut or not (response.calls or has_text):
        return {"role": "assistant", "content": [response.text.strip() or NOTHING]}
    calls = [
        {"id": layout.call_id(c.id), "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in response.calls
    ]
    optional = {"reasoning_content": response.reasoning, "tool_calls": calls}
    return {"role": "assistant", "content": [response.text] * has_text} | {k: v for k, v in optional.items() if v}


def _part(part: str | bytes) -> dict[str, str]:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}


def _function(tool: Mapping[str, Any], layout: Layout) -> dict[str, Any]:
    function = {"name": tool["name"], "description": tool["description"], "parameters": layout.schema(tool["schema"])}
    return {"type": "function", "function": function}
