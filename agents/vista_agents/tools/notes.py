"""What the model writes down: the guide, the working notes and, under the `summary` policy, its summary."""

from __future__ import annotations

from collections.abc import Iterable

from pydantic import Field

from vista_agents.storage.files import write_file
from vista_agents.storage.transcript import Transcript
from vista_agents.tools.arguments import Arguments
from vista_agents.tools.definition import ToolContext, ToolDefinition

GUIDE_LIMIT = 65_536
WORKING_LIMIT = 16_384
FILES = {"guide": "GUIDE.md", "working": "WORKING.md"}


class ReadGuide(Arguments):
    """Read GUIDE.md, your lasting knowledge of this game."""


class WriteGuide(Arguments):
    """Replace all of GUIDE.md. It lasts the whole game: keep in it what will still be true on later levels."""

    content: str = Field(max_length=GUIDE_LIMIT, description="The whole new text of GUIDE.md.")


class ReadWorking(Arguments):
    """Read WORKING.md, your scratch notes."""


class WriteWorking(Arguments):
    """Replace all of WORKING.md, your scratch notes. It survives RESET, and is cleared when the level advances."""

    content: str = Field(max_length=WORKING_LIMIT, description="The whole new text of WORKING.md.")


class SaveCheckpoint(Arguments):
    """Save GUIDE.md and WORKING.md at once. When your context is nearly full you will be asked for this, and then go
    on in a fresh context that has only these two."""

    guide: str | None = Field(None, max_length=GUIDE_LIMIT, description="The new GUIDE.md; leave out to keep it.")
    working_memory: str = Field(
        max_length=WORKING_LIMIT, description="The new WORKING.md: where you are, and the plan."
    )


class SaveSummary(Arguments):
    """Summarise the conversation so far. Call this only when asked: the summary then replaces the conversation."""

    summary: str = Field(min_length=1, max_length=GUIDE_LIMIT, description="All that you need in order to go on.")


class Notes:
    """The latest episode's notes as they stand, or as they stood at the end of turn `until`.

    The transcript is their record, so that two notes saved together are saved in one write. GUIDE.md and WORKING.md
    beside it are copies for people to read.
    """

    def __init__(self, transcript: Transcript, until: int | None = None) -> None:
        self._transcript = transcript
        self.guide = self.working = self.summary = ""
        self.working_turn = 0
        """When the working notes were last written."""
        for event in transcript.episode_events("notes"):
            if until is None or event["turn"] <= until:
                self._take(event["turn"], {k: event[k] for k in ("guide", "working", "summary") if k in event})

    def save(self, turn: int, **notes: str) -> None:
        """Replace any of `guide`, `working` and `summary`."""
        self._transcript.write("notes", turn, sync=True, **notes)
        changed = [note for note, text in notes.items() if note in FILES and text != getattr(self, note)]
        self._take(turn, notes)
        self.copy_to_files(changed)

    def copy_to_files(self, notes: Iterable[str] = FILES) -> None:
        """Make GUIDE.md and WORKING.md, or the files of just these notes, agree with the transcript."""
        if self._transcript.path is not None:
            for note in notes:
                write_file(self._transcript.path.with_name(FILES[note]), getattr(self, note))

    def _take(self, turn: int, notes: dict[str, str]) -> None:
        for note, text in notes.items():
            setattr(self, note, text)
        if "working" in notes:
            self.working_turn = turn


def notes_of(context: ToolContext) -> Notes:
    """The episode's notes, which are read from the transcript on first use."""
    if Notes not in context.state:
        context.state[Notes] = Notes(context.transcript)
    notes: Notes = context.state[Notes]
    return notes


def _save(context: ToolContext, **texts: str | None) -> dict[str, list[str]]:
    saved = {note: text for note, text in texts.items() if text is not None}
    notes_of(context).save(context.turn, **saved)
    return {"saved": [FILES.get(note, note) for note in saved]}


TOOLS = [
    ToolDefinition(
        "read_guide", ReadGuide, lambda context, _: {"content": notes_of(context).guide}, "notes", read_only=True
    ),
    ToolDefinition("write_guide", WriteGuide, lambda context, call: _save(context, guide=call.content), "notes"),
    ToolDefinition(
        "read_working", ReadWorking, lambda context, _: {"content": notes_of(context).working}, "notes", read_only=True
    ),
    ToolDefinition("write_working", WriteWorking, lambda context, call: _save(context, working=call.content), "notes"),
    ToolDefinition(
        "save_compact_checkpoint",
        SaveCheckpoint,
        lambda context, call: _save(context, guide=call.guide or None, working=call.working_memory),
        ("context", "handoff"),
    ),
    ToolDefinition(
        "save_summary", SaveSummary, lambda context, call: _save(context, summary=call.summary), ("context", "summary")
    ),
]
