"""What a harness keeps for one episode, and how it takes actions and tells their results: in a game, or in a quiz."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from vista_agents.protocols import Quiz, brief_of
from vista_agents.tools.action_tool import ActionTool, Encoded
from vista_agents.tools.changes import describe_changes, last_frame_changed, view_changed
from vista_agents.tools.definition import ToolContext
from vista_agents.tools.history import History, without_unchanged
from vista_agents.tools.notes import notes_of
from vista_agents.tools.results import ToolResult, spread

ATTEMPTS_HANDED_OVER = 16
UNREADABLE = "unreadable"
"""In a quiz, the stored call of a turn that had no readable answer has the reason under this key."""
CAPPED, REFUSED, STALLED = SKIPS = ("capped", "refused", "stalled")
"""The keys for the reason if the question was skipped: at the output limit, by the provider, or in a stall."""
ONCE_MORE = "Answer once more, or it counts as wrong."


@dataclass
class Episode:
    """An episode of a game. It is all that the harness forgets when the env is reset."""

    number: int
    context: ToolContext
    action_tool: ActionTool
    step: Callable[[Encoded], None]
    has_working_notes: bool
    ended: bool = False
    """Whether a step has ended it, which a wrapper outside the memory may do without the memory's knowing."""
    heeds_outer_end: bool = True
    """Whether such an end counts. In a run it is only the budget of actions, which may yet be raised."""
    handoff_pending: bool = False
    response_has_acted: bool = False
    view_mismatch: str | None = None
    warm_up: int | None = None
    """After this many levels the episode ends. The next one is never shown: forks see it first, each in its view."""
    closing_request: str | None = None
    """What the model is then asked, until it has saved its notes."""

    def __post_init__(self) -> None:
        self.history, self.brief = History(self.context), brief_of(self.context.controls)

    @property
    def done(self) -> bool:
        if self.is_warmed_up:
            return self.closing_request is None
        return not self.context.memory.live or (self.ended and self.heeds_outer_end)

    @property
    def is_warmed_up(self) -> bool:
        return self.warm_up is not None and self.history.level(self.context.turn) >= self.warm_up

    def open_context(self) -> ToolResult:
        """Log and return the current view and, later in a game, the notes, the last action and the level's attempts."""
        result, turn, notes = self._current_view(), self.context.turn, notes_of(self.context)
        if turn:
            result.facts["last_action"] = self.history.action(self.history.record(turn))
        if turn and self.context.switches.context == "handoff":
            result.facts["attempts"] = self.history.attempts()[-ATTEMPTS_HANDED_OVER:]
        kept = {"summary": notes.summary, "GUIDE.md": notes.guide, "WORKING.md": notes.working}
        result.facts |= {name: text for name, text in kept.items() if text}
        if (turn or any(kept.values())) and not self.is_warmed_up:
            result.facts["note"] = "You are going on with a game in progress, in a fresh context."
        self.context.transcript.write("context", turn, **result.record(self.context.transcript))
        return result

    def arguments_in(self, text: str) -> Mapping[str, Any] | None:
        """The action tool's arguments for a response that called no tool, if the task takes its answer that way."""
        return {self.brief.reply_argument: text} if self.brief.reply_argument else None

    def replace_action(self, refusal: ToolResult) -> Encoded | None:
        """The action to take for one that could not be read, or `None` if the model gets this refusal."""
        return None

    def act(self, start: int, first: Encoded | None, sequence: list[Any] | None) -> ToolResult:
        """Take the actions of a call that was made at turn `start`, and return the one result of them all.

        `first` is `None` if the call had begun before the run was stopped: the turns since `start` are its own.
        """
        if first and not sequence:
            self.step(first)
        told = self._take_sequence(start, first, sequence) if sequence else self._changes(self.context.turn)
        result, history = self._current_view(), self.history
        is_animated = result.facts["frames"] > 1
        if self.context.switches.shortens_status:
            result.facts = without_unchanged(result.facts, history.outcome(history.record(start)))
        result.facts |= told
        if history.level(self.context.turn) > history.level(start) and not (self.done or self.is_warmed_up):
            self.clear_stale_working_notes()
            note = "Level complete. The last frame shows the new level"
            note += "; this turn's earlier frames show the solved one." if is_animated else "."
            result.facts["note"] = note + " WORKING.md was cleared." * self.has_working_notes
        return result

    def describe_turn(self, turn: int) -> dict[str, Any]:
        """One action of a sequence, with its reward if the model is told rewards."""
        record = self.history.record(turn)
        return {
            "turn": turn,
            **self.history.action(record),
            **({"reward": record.reward} if self.brief.rewards else {}),
        }

    def clear_stale_working_notes(self) -> None:
        notes, turn = notes_of(self.context), self.context.turn
        if notes.working and self.history.level(min(notes.working_turn, turn)) < self.history.level(turn):
            notes.save(turn, working="")

    def _take_sequence(self, start: int, encoded: Encoded | None, sequence: list[Any]) -> dict[str, Any]:
        """Take actions until one gives a reason to stop. Returns those that were taken and, if any is left, why."""
        context, reason = self.context, None
        taken = [self.describe_turn(turn) | self._changes(turn) for turn in range(start + 1, context.turn + 1)]
        while len(taken) < len(sequence) and not (reason := self._reason_to_stop() if taken else None):
            try:
                action = encoded or self.action_tool.encode(sequence[len(taken)], context.coordinates())
            except (ValueError, IndexError) as error:
                reason = f"Action {len(taken) + 1} was refused, at no cost: {error}"
                break
            if (context.turn, number := len(taken) + 1, len(sequence)) not in self._logged_before_stop:
                # This keeps the transcript within one turn of the memory, wherever the process is killed.
                context.transcript.write("sequence", context.turn, sync=True, number=number, length=len(sequence))
            self.step(action)
            taken.append(self.describe_turn(context.turn) | self._changes(context.turn))
            encoded = None
        stopped = {"stopped": f"Took {len(taken)} of {len(sequence)} actions. {reason}"} if reason else {}
        return {"taken": taken, **stopped}

    @cached_property
    def _logged_before_stop(self) -> set[tuple[int, int, int]]:
        """The actions of sequences that the transcript has already. A stop may have come before the last was taken."""
        return {(e["turn"], e["number"], e["length"]) for e in self.context.transcript.episode_events("sequence")}

    def _reason_to_stop(self) -> str | None:
        """Why the model should see the latest turn before it acts again, if it should."""
        history, memory, turn = self.history, self.context.memory, self.context.turn
        if self.done:
            return "The game has ended."
        if history.level(turn) != history.level(turn - 1):
            return "The level changed."
        if history.outcome(history.record(turn)).get("state") == "GAME_OVER":
            return "The state is GAME_OVER."
        if view_changed(memory, turn):
            return "The view changed."
        return None if last_frame_changed(memory, turn) else "The last of them did not change the frame."

    def _changes(self, turn: int) -> dict[str, str]:
        return describe_changes(self.context, turn) if self.context.switches.changes and not self.is_warmed_up else {}

    def _current_view(self) -> ToolResult:
        record = self.history.record(self.context.turn)
        result = ToolResult({"turn": record.turn, **self.history.outcome(record)})
        if self.done:
            result.facts["ended"] = True
        if self.is_warmed_up:  # The turn's last frame shows the next level, and those before it the solved one.
            result.facts["note"] = self.closing_request or "The warm-up is over."
        for frame in spread(
            range(record.frame_count - self.is_warmed_up), max(self.context.switches.frames, self.brief.frames)
        ):
            result.show(self.context.memory, record.turn, frame)
        return result


class QuizEpisode(Episode):
    """An episode in which each action answers a question of its own. No result says whether an answer was right."""

    shows_next_question = True
    """Whether an answer's result has the next question. If not, a fresh context alone shows it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        assert self.brief.quiz
        self._quiz: Quiz = self.brief.quiz
        calls = self.context.transcript.episode_events("tool")
        self._asked_again = {call["turn"] for call in calls if call["result"].get("note") == ONCE_MORE}
        """The turns on which an answer could not be read."""

    def open_context(self) -> ToolResult:
        result, transcript = self._current_view(), self.context.transcript
        transcript.write("context", self.context.turn, **result.record(transcript), reason="question")
        return result

    def arguments_in(self, text: str) -> Mapping[str, Any] | None:
        if self.brief.reply_argument or not text.strip():  # An empty reply may be the server's fault, so it is no try.
            return super().arguments_in(text)
        return self._quiz.read_reply(text)

    def replace_action(self, refusal: ToolResult) -> Encoded | None:
        if self.context.turn in self._asked_again:
            return self._quiz.no_answer, {UNREADABLE: refusal.facts["error"]}
        self._asked_again.add(self.context.turn)
        refusal.facts["note"] = ONCE_MORE
        return None

    def act(self, start: int, first: Encoded | None, sequence: list[Any] | None) -> ToolResult:
        if first:
            self.step(first)
        turn = self.context.turn
        result = self._current_view() if self.shows_next_question and not self.done else ToolResult({"turn": turn})
        if self.done:
            result.facts["ended"] = True
        if reason := (self.history.record(turn).call or {}).get(UNREADABLE):
            result.facts["note"] = f"That answer could not be read either, and counts as wrong. {reason}"
        return result

    def skip(self, cause: str, detail: str) -> None:
        """Go on to the next question without an answer, for one of `SKIPS`."""
        self.context.transcript.write("log", self.context.turn, text=f"The question is recorded as {cause}. {detail}")
        self.step((self._quiz.no_answer, {cause: detail}))

    def skipped_in_a_row(self) -> int:
        """How many questions have been skipped since the last one that the model answered."""
        records = reversed(self.context.memory.history(1))
        return len(list(takewhile(lambda record: set(record.call or ()) & set(SKIPS), records)))


def episode_class(context: ToolContext) -> type[Episode]:
    """The kind of episode that the task's brief asks for."""
    return QuizEpisode if brief_of(context.controls).quiz else Episode
