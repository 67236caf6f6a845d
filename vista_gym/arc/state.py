"""An episode of an ARC game as values: its score so far, and a point that can be restored."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vista_gym.arc.engine import SIDE, Outcome
from vista_gym.arc.local import Position
from vista_gym.scoring import rhae
from vista_gym.task import Task


class Scoring(NamedTuple):
    """An episode's score and what it is computed from. It changes only when `levels_completed` does."""

    baseline_actions: tuple[int, ...]
    scored: bool
    score: float = 0.0
    finished: tuple[int, ...] = ()
    """The actions taken for each change of `levels_completed`."""

    def after_level(self, total_actions: int) -> Scoring:
        """Score as arc-agi does: an action that gains two levels finishes one, and each needs a baseline."""
        finished = (*self.finished, total_actions - sum(self.finished))
        scored = self.scored and len(finished) <= len(self.baseline_actions)
        score = rhae(finished, self.baseline_actions, len(finished)) if scored else 0.0
        return Scoring(self.baseline_actions, scored, score, finished)


@dataclass(frozen=True, slots=True)
class EnvState:
    """A point in an episode. It is picklable, and any number of envs may restore it any number of times.

    It holds the seed and the actions, and no object of the game's, so later play can't change it.
    """

    task: Task
    position: Position
    outcome: Outcome
    grid: bytes = field(repr=False)
    scoring: Scoring
    level_actions: tuple[int, ...]
    generator: dict[str, Any] = field(repr=False, hash=False)
    generator_seed: int | None
    view: dict[str, Any] | None = field(default=None, repr=False, hash=False)

    def last_outcome(self) -> Outcome:
        return self.outcome._replace(frames=(np.frombuffer(self.grid, np.uint8).reshape(SIDE, SIDE).copy(),))

    def generator_like(self, current: np.random.Generator | None) -> np.random.Generator:
        """A generator in this state: `current` if it already is, as it is throughout a search, or else a new one."""
        if current and type(bits := current.bit_generator) is np.random.PCG64 and bits.state == self.generator:
            return current
        new = getattr(np.random, self.generator["bit_generator"])(0)
        new.state = self.generator
        return np.random.Generator(new)
