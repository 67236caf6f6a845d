"""A run's requests, read from its transcript. `run.usage`, the replay page and the report all rest on these rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from vista_agents.messages import Usage
from vista_agents.storage.transcript import Transcript
from vista_gym.memory.turn import Turn
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.meter import charged_events, usage_in


@dataclass(frozen=True)
class UsageRow:
    """One model request, and the calls in its reply. What was not reported is `None`.

    An agent that reports no requests, such as an MCP client, has a row for each tool call.
    """

    turn: int
    """The turn that the model was looking at."""
    level: int | None
    context: int | None
    """Which context the request was made in, from 1. A handoff starts another, and so may a resume."""
    tools: tuple[str, ...]
    """The tools that the reply called, in order, refused ones too."""
    tokens: int | None
    """Input and output tokens together."""
    input_tokens: int | None
    """The size of the context, cached tokens included."""
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cost: float | None
    """US dollars."""
    seconds: float
    """The run's time from the previous row's reply to this one's. The last row has the time to the end too."""


class UsageTable(NamedTuple):
    """A run's rows, and how many calls of each tool were refused."""

    rows: list[UsageRow]
    refused: Counter[str]


@dataclass
class _Request:
    """The events of one request, as far as they have been read."""

    turn: int
    context: int
    charged: float
    usage: Usage | None = None
    has_reply: bool = False
    tools: list[str] = field(default_factory=list)

    def takes(self, kind: str, turn: int) -> bool:
        """Whether an event of this kind belongs to this request. Its usage and its reply may come in either order."""
        if kind == "tool":
            is_reported = self.has_reply or bool(self.usage and (self.usage.tokens or self.usage.cost))
            return is_reported or not self.tools
        is_lacking = self.usage is None if kind == "usage" else not self.has_reply
        return is_lacking and turn == self.turn and not self.tools


def usage_of(run: RunFolder, turns: Sequence[Turn]) -> UsageTable:
    """A run's requests and refused calls, for a caller that has read its turns."""
    seconds = result.seconds if (result := run.stored_result()) else None
    try:
        return read_usage(run.transcript, turns, metered=run.manifest.metered, total_seconds=seconds)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"{run.transcript.path} has a damaged record of usage or time: {error!r}.") from None


def read_usage(
    transcript: Transcript, turns: Sequence[Turn], *, metered: bool, total_seconds: float | None = None
) -> UsageTable:
    """The rows of a transcript.

    Args:
        metered: Whether the agent reports all that it spends.
        total_seconds: The result's, if there is one. In format 1, the clock was read once more after it was taken.
    """
    requests: list[_Request] = []
    refused = Counter[str]()
    current, contexts, charged = None, 0, 0.0
    for event, charged in charged_events(transcript):
        kind, turn = event.get("kind"), event.get("turn")
        if kind == "context":  # Not at a `start`: a resume may run the calls of the request before it.
            current, contexts = None, contexts + 1
        if kind not in ("usage", "model", "tool") or not isinstance(turn, int):
            continue
        if current is None or not current.takes(kind, turn):
            requests.append(current := _Request(turn, contexts, charged))
        if kind == "usage":
            current.usage = usage_in(event)
        elif kind == "model":
            current.has_reply = True
        else:
            current.tools.append(name := str(event.get("name", "")))
            refused[name] += bool(event.get("is_error"))
    # In format 1, an agent that cannot know its usage said so in an empty report, which stands for no request.
    requests = [each for each in requests if metered or each.has_reply or each.tools or each.usage != Usage(cost=None)]
    # An outage is noted after it began, which takes back time that earlier events seemed to have been charged.
    end = charged if total_seconds is None else total_seconds
    backwards = accumulate([end, *(request.charged for request in reversed(requests[:-1]))], min)
    ends = [0.0, *(round(moment, 3) for moment in reversed(list(backwards)))]
    seconds = (round(later - earlier, 3) for earlier, later in pairwise(ends))
    return UsageTable([_row(request, turns, next(seconds), metered) for request in requests], refused)


def _row(request: _Request, turns: Sequence[Turn], seconds: float, metered: bool) -> UsageRow:
    usage = request.usage or Usage(cost=0.0 if metered else None)

    def known(count: int) -> int | None:
        return count if metered or usage.tokens else None

    return UsageRow(
        turn=request.turn,
        level=turns[min(request.turn, len(turns) - 1)].level if turns else None,  # A live run may have moved on.
        context=request.context or None,
        tools=tuple(request.tools),
        tokens=known(usage.tokens),
        input_tokens=known(usage.input_tokens),
        output_tokens=known(usage.output_tokens),
        cache_read_tokens=known(usage.cache_read_tokens),
        cache_write_tokens=known(usage.cache_write_tokens),
        cost=usage.cost,
        seconds=seconds,
    )
