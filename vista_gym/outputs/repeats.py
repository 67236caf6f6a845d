"""Which of a run's actions changed nothing or led to a state seen before, and the stretches in which it was stuck."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from vista_agents.baselines.board import BLANK, StepCounters
from vista_gym.memory.codec import deflate, inflate
from vista_gym.memory.reader import Memory
from vista_gym.memory.turn import Turn, to_json
from vista_gym.runs.records import Record

STUCK_ACTIONS = 10
"""An agent is stuck while at least this many actions in a row lead only to states that it has seen."""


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


def find_repeats(memory: Memory, turns: Sequence[Turn]) -> Repeats:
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
    stuck = tuple((streak[0], streak[-1]) for streak in streaks if len(streak) >= STUCK_ACTIONS)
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
