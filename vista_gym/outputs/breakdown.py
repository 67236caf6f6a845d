"""Where a run's actions, tokens, cost and time went. The replay page shows one breakdown, and a report sums them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

from vista_gym.memory.turn import Turn
from vista_gym.outputs.repeats import Repeats, find_repeats
from vista_gym.outputs.usage import UsageRow, UsageTable
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.records import Record, Result
from vista_gym.suites.registry import find_suite

CONTEXT_POINTS = 100


class ContextSize(NamedTuple):
    """The tokens of one request's context, and how many of them were read from the cache."""

    turn: int
    sent: int
    cached: int


class LevelUsage(Record):
    """What one level took. What was not measured is `None`."""

    level: int | None
    """From 1; `None` for the whole of a game that has no levels."""
    won: bool
    actions: int
    baseline: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None


class Breakdown(Record):
    """A run's usage by level and by tool, and how often it went in circles."""

    levels: tuple[LevelUsage, ...]
    """The levels that the run reached."""
    requests: int
    """Those whose tokens were reported."""
    context: tuple[ContextSize, ...]
    """The largest request in each of at most `CONTEXT_POINTS` stretches of turns."""
    calls: dict[str, int]
    """By tool, the most called first."""
    refused: dict[str, int]
    repeats: Repeats | None
    """`None` in a suite of questions, where an action is not meant to change the frame."""

    @property
    def largest_context(self) -> int | None:
        return max((size.sent for size in self.context), default=None)

    @classmethod
    def of(cls, run: RunFolder, turns: Sequence[Turn], usage: UsageTable) -> Self:
        """Work out the breakdown of these turns, which reads all of their frames."""
        return cls(
            levels=_levels(run.result, turns, usage.rows),
            requests=sum(bool(row.tokens) for row in usage.rows),
            context=context_sizes(usage.rows, len(turns) // CONTEXT_POINTS + 1),
            calls=dict(Counter(tool for row in usage.rows for tool in row.tools).most_common()),
            refused=+usage.refused,
            repeats=None if find_suite(run.task.suite).questions else find_repeats(run.memory, turns),
        )


def context_sizes(rows: Sequence[UsageRow], turns_each: int = 1) -> tuple[ContextSize, ...]:
    """The largest request of every `turns_each` turns, among those whose size is known."""
    sizes = [ContextSize(row.turn, row.input_tokens, row.cache_read_tokens or 0) for row in rows if row.input_tokens]
    largest = {size.turn // turns_each: size for size in sorted(sizes, key=lambda size: size.sent)}
    return tuple(sorted(largest.values()))


def unreadable_answers(turns: Sequence[Turn]) -> int | None:
    """How many answers could not be read, in a suite of questions that counts them."""
    count = turns[-1].info.get("unreadable") if turns else None
    return count if isinstance(count, int) else None


def _levels(result: Result, turns: Sequence[Turn], rows: Sequence[UsageRow]) -> tuple[LevelUsage, ...]:
    by_level: dict[int | None, list[UsageRow]] = defaultdict(list)
    for row in rows:
        by_level[row.level].append(row)
    # A game's own count is the one that it scores. It leaves out the steps that it ignores after GAME_OVER.
    counted = dict[int | None, int](enumerate(result.level_actions, 1)) or Counter(turn.level for turn in turns[:-1])
    baselines = dict[int | None, int](enumerate(result.baseline_actions, 1))
    levels = list(dict.fromkeys(turn.level for turn in turns))

    def level_usage(level: int | None) -> LevelUsage:
        own = by_level[level]
        seconds = round(sum(row.seconds for row in own), 3) if rows else None  # Only requests and calls are timed.
        return LevelUsage(
            level=level,
            won=result.won or (level is not None and level <= result.levels_completed),
            actions=counted.get(level, 0),
            baseline=baselines.get(level),
            tokens=sum_of_part([row.tokens for row in own], result.tokens),
            cost=sum_of_part([row.cost for row in own], result.cost),
            seconds=(result.seconds or None) if len(levels) == 1 else seconds,
        )

    return tuple(map(level_usage, levels))


def sum_of_part[T: (int, float)](amounts: Sequence[T | None], whole: T | None) -> T | None:
    """The sum of some rows' amounts. It is known if the whole run's is, or if each of its own is."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if whole is not None or (known and len(known) == len(amounts)) else None
