"""Where a run's actions, tokens, cost and time went. The replay page shows one breakdown, and a report sums them."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from vista_agents.baselines.board import BLANK, StepCounters
from vista_gym.memory.codec import deflate, inflate
from vista_gym.memory.reader import Memory
from vista_gym.memory.turn import Turn, to_json
from vista_gym.outputs.usage import UsageRow, UsageTable
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.records import Record, Result
from vista_gym.suites.registry import find_suite

CONTEXT_POINTS = 100
STUCK_ACTIONS = 10
"""An agent is stuck while at least this many actions in a row lead only to states that it has seen."""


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


class Repeats(Record):
    """Counts of actions. A state is a level and a turn's last frame, less any step counter on a grid."""

    actions: int
    unchanged: int
    """Those whose every frame was the same as the one before the action."""
    seen_before: int
    """Those that ended in a state that the run had been in. The unchanged ones are among them."""
    stuck: tuple[tuple[int, int], ...]
    """The first and last turn of each stretch."""

    @property
    def stuck_actions(self) -> int:
        return sum(last - first + 1 for first, last in self.stuck)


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
        """Work out the breakdown of these turns, less those that a fork took over. It reads all of their frames."""
        turns = [turn for turn in turns if (turn.level or 1) >= run.settings.first_level] or turns[-1:]
        return cls(
            levels=_levels(run.result, turns, usage.rows),
            requests=sum(bool(row.tokens) for row in usage.rows),
            context=context_sizes(usage.rows, len(turns) // CONTEXT_POINTS + 1),
            calls=dict(Counter(tool for row in usage.rows for tool in row.tools).most_common()),
            refused=+usage.refused,
            repeats=None if find_suite(run.task.suite).questions else _find_repeats(run.memory, turns),
        )


def context_sizes(rows: Sequence[UsageRow], turns_each: int = 1) -> tuple[ContextSize, ...]:
    """The largest request of every `turns_each` turns, among those whose size is known."""
    sizes = [ContextSize(row.turn, row.input_tokens, row.cache_read_tokens or 0) for row in rows if row.input_tokens]
    largest = {size.turn // turns_each: size for size in sorted(sizes, key=lambda size: size.sent)}
    return tuple(sorted(largest.values()))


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


def _find_repeats(memory: Memory, turns: Sequence[Turn]) -> Repeats:
    """Read every frame of these turns, and count the actions that led nowhere."""
    episodes = memory.episodes  # The memory itself would look up its latest episode again for each turn.
    films = (episodes[-1].frames(turn.turn) for turn in turns)
    has_grids = bool(turns) and memory.settings["renderer"] is not None
    states = _grid_states(turns, films) if has_grids else _exact_states(films)
    seen: set[tuple[int | None, bytes]] = set()
    is_repeat, unchanged = [], 0
    for turn, (state, has_changed) in zip(turns, states, strict=True):
        is_repeat.append((turn.level, state) in seen and turn.reward <= 0)  # A reward is progress, however it looks.
        unchanged += is_repeat[-1] and not has_changed
        seen.add((turn.level, state))
    streaks = (list(streak) for repeats, streak in groupby(range(len(turns)), is_repeat.__getitem__) if repeats)
    stuck = tuple((turns[streak[0]].turn, turns[streak[-1]].turn) for streak in streaks if len(streak) >= STUCK_ACTIONS)
    return Repeats(actions=max(len(turns) - 1, 0), unchanged=unchanged, seen_before=sum(is_repeat), stuck=stuck)


def _grid_states(turns: Sequence[Turn], films: Iterator[tuple[Any, ...]]) -> Iterator[tuple[bytes, bool]]:
    """Each turn's digest, and whether any of its frames changed. Step counters would make every state look new."""
    counters, before, kept = StepCounters(), None, []
    for turn, frames in zip(turns, films, strict=True):
        changed = np.zeros(BLANK.shape, np.uint8)
        for frame in frames:
            changed |= frame != (frames[-1] if before is None else before)
        grid = np.asarray(frames[-1], np.uint8)
        if before is not None and 1 in counters.hide(changed).tobytes():
            counters.learn(before, to_json(turn.game_action), grid)
        before = grid
        kept.append(deflate(grid.tobytes() + changed.tobytes()))
    for packed in kept:  # Only now are all the counters known.
        grid, changed = counters.hide(np.frombuffer(inflate(packed), np.uint8).reshape(2, *BLANK.shape))
        yield _digest(grid), 1 in changed.tobytes()


def _exact_states(films: Iterator[tuple[Any, ...]]) -> Iterator[tuple[bytes, bool]]:
    before = None
    for frames in films:
        digests = [_digest(frame) for frame in frames]
        yield digests[-1], set(digests) != {before}
        before = digests[-1]


def _digest(frame: Any) -> bytes:
    return hashlib.sha256(frame.tobytes() if isinstance(frame, np.ndarray) else to_json(frame)).digest()
