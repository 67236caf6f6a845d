"""What the model said and did on each turn, as cards of plain text, with the marks and notes that come of it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from vista_agents.storage.secrets import blank
from vista_agents.storage.transcript import Transcript
from vista_gym.outputs.viewer.blobs import Blobs

TURNS_PER_BLOB = 50
"""Turns whose cards are packed, and unpacked, together."""
MAX_TRANSCRIPT_BYTES = 1_000_000_000
KINDS = ("start", "context", "context_end", "model", "tool", "sequence", "notes", "handoff", "nudge", "log", "end")
NOTES = ("guide", "working", "summary")


class _View(BaseModel):
    turn: int
    frame: int
    region: tuple[int, int, int, int] | None = None
    label: str = ""


class _Event(BaseModel):
    """The fields that the page shows, of every kind of event."""

    kind: str
    turn: int
    text: str | None = None
    reasoning: str | None = None
    name: str = ""
    arguments: Any = None
    is_error: bool = False
    result: dict[str, Any] = {}
    pictures: list[_View] = []
    sampled: list[_View] = []
    number: int = 0
    length: int = 0
    reason: str = ""
    detail: str = ""
    guide: str | None = None
    working: str | None = None
    summary: str | None = None


class Cards:
    """A transcript's events as the page shows them. `chapters` are the blobs that hold them."""

    def __init__(self, transcript: Transcript, last_turn: int, blobs: Blobs) -> None:
        if (path := transcript.path) and path.is_file() and path.stat().st_size > MAX_TRANSCRIPT_BYTES:
            raise ValueError(f"{path} is over a replay's limit of {MAX_TRANSCRIPT_BYTES:,} bytes.")
        self.marks: dict[str, set[int]] = defaultdict(set)
        self.notes: list[tuple[int, str, int]] = []
        """Each note as it was saved: the turn, which note, and its blob."""
        self.resumes: list[int] = []
        """The turn of each resume. One turn may have several."""
        self.shown: set[tuple[int, int]] = set()
        self.skipped = 0
        """Events that are not in the transcript's form."""
        self._cards: dict[int, list[dict[str, Any]]] = defaultdict(list)
        self._blobs, self._starts = blobs, 0
        self._has_context = False
        """Whether a model has had a context since the run last started. If not, a new one is no handoff."""
        for fields in transcript.events(*KINDS):
            try:
                event = _Event.model_validate(blank(fields))
            except ValidationError:
                self.skipped += 1
                continue
            if 0 <= event.turn <= last_turn and (card := self._take(event)):  # A live run may have moved on.
                self._cards[event.turn].append(card)
        self.chapters = [
            blobs.json([self._cards.get(turn, []) for turn in range(start, start + TURNS_PER_BLOB)])
            for start in range(0, last_turn + 1, TURNS_PER_BLOB)
        ]

    def _take(self, event: _Event) -> dict[str, Any] | None:
        self.shown |= {(view.turn, view.frame) for view in event.pictures}
        self._starts += event.kind == "start"
        if event.kind in ("start", "model", "handoff"):
            self._has_context = event.kind != "start"
        if event.kind in ("model", "context"):
            self._take_back_expectation(event.turn)
        match event.kind:
            case "model" if event.text or event.reasoning:
                words = {"text": event.text, "reasoning": event.reasoning, "expects": bool(event.text)}
                return {"kind": "model", "title": "Model", **words}
            case "tool":
                card = self._tool(event)
                if card["kind"] not in ("play", "notes"):
                    self._take_back_expectation(event.turn)
                return card
            case "sequence" if event.number > 1:  # The first action's turn has the call itself.
                text = f"Action {event.number} of {event.length}. The model was not shown this frame before it."
                return {"kind": "note", "title": "Sequence", "text": text}
            case "notes":
                for note in NOTES:
                    if (text := getattr(event, note)) is not None:
                        self.notes.append((event.turn, note, self._blobs.json(text)))
                        self.marks["notes"] |= {event.turn} if text else set()
            case "handoff":
                return self._marked("handoff", event, "Handoff", "The context is nearly full: the model must save.")
            case "context" if self._has_context and event.reason != "question":  # Questions hand nothing on.
                return self._marked("handoff", event, "Fresh context", "The model goes on from what was saved.")
            case "context_end":
                return {"kind": "note", "title": f"Context ends: {event.reason}"}
            case "nudge":
                return self._marked("fault", event, f"Nudge: {event.reason}", event.text)
            case "start" if self._starts > 1:
                self.resumes.append(event.turn)
                return {"kind": "resume", "title": "Run resumed"}
            case "log":
                return {"kind": "note", "title": "Log", "text": event.text}
            case "end":
                return {"kind": "note", "title": f"Run ended: {event.reason}", "text": event.detail}
        return None

    def _take_back_expectation(self, turn: int) -> None:
        """Words say what the model expects of an action only if nothing but notes came between them and it."""
        for card in self._cards.get(turn, ()):
            card.pop("expects", None)

    def _tool(self, event: _Event) -> dict[str, Any]:
        arguments = event.arguments if isinstance(event.arguments, Mapping) else {}
        card = {"kind": "tool", "title": event.name, "call": _pretty(event.arguments), "result": _pretty(event.result)}
        if event.is_error:
            return card | self._marked("fault", event, f"{event.name} refused", str(event.result.get("error", "")))
        if isinstance(actions := arguments.get("actions"), list) and "taken" in event.result:
            listed = ", ".join(
                describe_call(each if isinstance(each, Mapping) else {"action": each}) for each in actions
            )
            return card | {"kind": "play", "text": f"{listed}\n{event.result.get('stopped', '')}".strip()}
        if event.result.get("turn") == event.turn + 1:
            return card | {"kind": "play", "text": describe_call(arguments)}
        if "saved" in event.result:  # The notes themselves are kept once, as notes.
            return {"kind": "notes", "title": event.name}
        views = [view.model_dump() for view in event.pictures or event.sampled or _sampled(event.result)]
        if not views:
            return card
        self.shown |= {(view["turn"], view["frame"]) for view in views}
        return card | self._marked("look", event, event.name, str(arguments.get("question", ""))) | {"views": views}

    def _marked(self, kind: str, event: _Event, title: str, text: str | None) -> dict[str, Any]:
        self.marks[kind].add(event.turn)
        return {"kind": kind, "title": title, "text": text}


def describe_call(call: Mapping[str, Any]) -> str:
    """A call of the action tool in short, such as `ACTION6 x=100 y=260`."""
    texts = {name: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for name, v in call.items()}
    return " ".join([texts.pop("action", ""), *(f"{name}={text}" for name, text in texts.items())]).strip()


def _sampled(result: Mapping[str, Any]) -> list[_View]:
    """The regions that `read_pixels` read, from an event that was written before events had `sampled`."""
    try:
        return [_View.model_validate(view | {"region": tuple(view["region"].values())}) for view in result["views"]]
    except (LookupError, TypeError, AttributeError, ValidationError):
        return []


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)
