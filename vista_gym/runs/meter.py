"""What a run has spent, across resumes, and whether that is within its budgets."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from vista_agents.messages import Usage
from vista_agents.protocols import BudgetSpent, InfrastructureFailure, Stop
from vista_agents.storage.transcript import Transcript
from vista_gym.runs.spec import Budgets

CLOCK_SECONDS = 60.0
"""How often a run that reports no usage notes its time, which is the most that a killed run is not charged for."""
SILENT_ACTIONS = 100
"""How many actions an agent may take under a cap on tokens or cost before it has reported any."""


def charged_events(transcript: Transcript) -> Iterator[tuple[dict[str, Any], float]]:
    """Each event, with the seconds that the run had been charged for by then. Outages and pauses are left out."""
    seconds, before, in_outage = 0.0, 0.0, False
    for event in transcript.events():
        kind, now = event.get("kind"), event.get("time", before)
        if kind in ("usage", "clock", "end") and "seconds" in event:
            # A sweep charges a worker that it had to end for all its time, in an event that is not the run's own.
            if not (in_outage and kind == "clock" and "outage" not in event):
                seconds = event["seconds"]
        elif kind not in ("start", "end") and before and not in_outage:  # A killed run is charged up to its last event.
            seconds += max(now - before, 0)
        in_outage, before = event.get("outage", in_outage) and kind not in ("start", "end"), now
        yield event, seconds


def usage_in(event: Mapping[str, Any]) -> Usage:
    """The tokens and cost of a `usage` event, without any field that this release does not know."""
    return Usage(**{name: value for name, value in event["usage"].items() if name in Usage.__dataclass_fields__})


def count_context_ends(transcript: Transcript) -> dict[str, int]:
    """How many contexts each cause ended. The last context is not counted, nor is that of an answered question."""
    ends, reason, opened_at = Counter[str](), None, None
    for event in transcript.events("start", "context_end", "context", "request", "model"):
        if event["kind"] == "context":
            is_next_question = event.get("reason") == "question" and event.get("turn") != opened_at
            if opened_at is not None and not is_next_question:
                ends[reason or "unrecorded"] += 1
            reason, opened_at = None, event.get("turn")
        elif reason in (None, "resume"):  # A request or a response after a start shows that the context went on.
            reason = "resume" if event["kind"] == "start" else event.get("reason")
    return dict(ends)


@dataclass(frozen=True)
class Spending:
    """What a transcript records of a run's requests and time. `metered` says that the agent reports every request."""

    metered: bool
    usage: Usage = Usage()  # noqa: RUF009
    requests: int = 0
    seconds: float = 0.0
    starts: int = 0
    last_turn: int = 0

    @classmethod
    def read(cls, transcript: Transcript, *, metered: bool) -> Spending:
        usage, requests, seconds, starts, last_turn = Usage(), 0, 0.0, 0, 0
        for event, charged in charged_events(transcript):
            kind = event.get("kind")
            if kind == "usage":
                usage, requests = usage + usage_in(event), requests + 1
            seconds, starts, last_turn = charged, starts + (kind == "start"), max(last_turn, event.get("turn", 0))
        return cls(metered, usage, requests, seconds, starts, last_turn)

    def result_fields(self) -> dict[str, Any]:
        """The tokens, cost and seconds of a `Result`. What was never reported is left unknown."""
        tokens = asdict(self.usage) if self.metered or self.usage.tokens else {}
        cost = self.usage.cost if self.metered or self.requests else None
        return tokens | {"cost": cost, "seconds": round(self.seconds, 3)}


class Meter:
    """Counts a run's requests and time as it is played, and writes them to the transcript.

    The actions up to `first_turn` are another run's.
    """

    def __init__(self, transcript: Transcript, budgets: Budgets, earlier: Spending, first_turn: int = 0) -> None:
        self.budgets, self._first_turn = budgets, first_turn
        self._transcript, self._spent = transcript, earlier
        self._start = time.monotonic() - earlier.seconds
        self._noted = earlier.seconds
        self._lock = threading.Lock()
        self.outage: str | None = None
        """Why the model cannot be had at present."""
        self._outage_began = self._last_outage_ended = time.monotonic()

    @property
    def seconds(self) -> float:
        """The time that the run is charged for, which stands still during an outage."""
        return (time.monotonic() if self.outage is None else self._outage_began) - self._start

    @property
    def seconds_left(self) -> float:
        """The time until the run must stop. It runs down during an outage too, and is given back when that ends."""
        return self.budgets.limit("max_hours") * 3600 - (time.monotonic() - self._start)

    def note_outage(self, turn: int, cause: str | None, seconds_ago: float) -> None:
        """Begin or continue an outage, or end it if `cause` is `None`."""
        with self._lock:
            moment = time.monotonic() - seconds_ago
            if self.outage is None:
                self._outage_began = max(moment, self._last_outage_ended)
            elif cause is None:
                self._last_outage_ended = max(moment, self._outage_began)
                self._start += self._last_outage_ended - self._outage_began
            self.outage = cause
            self._noted = self.seconds
            self._transcript.write("clock", turn, seconds=round(self._noted, 3), outage=cause is not None)

    def out_of_time(self, remark: str = "") -> Stop:
        """The stop for a run that has no `seconds_left`."""
        if self.outage is not None:
            detail = f"{self.outage}. The wait outlasted the run's remaining time, and is not charged to it."
            return InfrastructureFailure("model_unreachable", detail)
        return BudgetSpent("max_hours", f"The budget of {self.budgets.max_hours:g} hours is spent. {remark}".strip())

    def result_fields(self) -> dict[str, Any]:
        return replace(self._spent, seconds=self.seconds).result_fields()

    def add(self, turn: int, usage: Usage) -> None:
        with self._lock:
            self._noted, spent = self.seconds, self._spent
            self._transcript.write("usage", turn, sync=True, usage=asdict(usage), seconds=round(self._noted, 3))
            self._spent = replace(spent, usage=spent.usage + usage, requests=spent.requests + 1)

    def note_time(self, turn: int) -> None:
        if self.seconds - self._noted >= CLOCK_SECONDS:
            self._noted = self.seconds
            self._transcript.write("clock", turn, seconds=round(self._noted, 3))

    def out_of_actions(self, turn: int) -> bool:
        return turn - self._first_turn >= self.budgets.limit("max_actions")

    def unreported_cap(self) -> Stop | None:
        """The stop for a cap on something that the agent has not reported at all, if there is such a cap."""
        spent = self._spent
        for what, reported in (("cost", spent.requests), ("tokens", spent.usage.tokens)):
            if getattr(self.budgets, f"max_{what}") is not None and not (spent.metered or reported):
                detail = f"The agent has reported no {what} through context.record_usage, so max_{what} is not kept."
                return InfrastructureFailure(f"{what}_unknown", detail)
        return None

    def check(self, turn: int) -> None:
        """Raise `Stop` if the run may not go on."""
        budgets, usage = self.budgets, self._spent.usage
        if self.out_of_actions(turn):
            raise BudgetSpent("max_actions", f"The budget of {budgets.max_actions:,} actions is spent.")
        if self.seconds_left <= 0:
            raise self.out_of_time()
        if usage.tokens >= budgets.limit("max_tokens"):
            raise BudgetSpent("max_tokens", f"The budget of {budgets.max_tokens:,} tokens is spent.")
        if budgets.max_cost is not None:
            if usage.cost is None:
                raise InfrastructureFailure("cost_unknown", "A request's cost is unknown, so max_cost cannot be kept.")
            if usage.cost >= budgets.max_cost:
                raise BudgetSpent("max_cost", f"The budget of ${budgets.max_cost:g} is spent.")
        if turn - self._first_turn >= SILENT_ACTIONS and (stop := self.unreported_cap()):
            raise stop
