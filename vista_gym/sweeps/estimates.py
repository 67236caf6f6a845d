"""What a sweep's runs are likely to cost, from the runs that have settled or else from stated assumptions."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from vista_agents.messages import Usage
from vista_agents.models.sizes import PATCH, text_size
from vista_gym import games
from vista_gym.runs.finding import Entry
from vista_gym.suites.registry import find_suite
from vista_gym.sweeps.jobs import Job
from vista_renderers import make_renderer, views_of

ACTIONS = 100
"""For a game whose suite does not say how long it is."""
MAX_ACTIONS = 100_000
"""For a run that has no budget of actions."""
PROMPT_TOKENS, STATUS_TOKENS, OUTPUT_TOKENS = 2000, 100, 500
QUESTION_TOKENS = 300
"""The prompt of a question, which has a short objective and one tool."""
PICTURE_TOKENS = 1000
"""For a game that is not drawn by a renderer."""
LONG_OUTPUT_TOKENS = 8000
"""What each answer takes in the worst case, where the number of requests is fixed."""
WORST_CASE = (
    f"each run uses every action of its budget or, in a task of fixed length, {LONG_OUTPUT_TOKENS:,} output tokens for "
    "each answer. Long reasoning in a game costs more still"
)

BASES = {
    "free": "nothing is spent",
    "measured": "the mean of the same condition's settled runs",
    "assumed": (
        f"one request for each question, or for each of the baseline's actions ({ACTIONS} without one), with "
        f"{OUTPUT_TOKENS} output tokens and earlier turns cached"
    ),
    "unknown": "left out, as nothing is known of what the agent spends",
}

type Spend = tuple[float, float | None]
"""Tokens, and US dollars if the price is known."""


@dataclass(frozen=True)
class Estimate:
    """What some runs are likely to spend yet. It is a guide to the order of magnitude."""

    tokens: float = 0.0
    cost: float | None = 0.0
    """US dollars; `None` if the price of a model is unknown."""
    bases: tuple[tuple[str, int], ...] = ()
    """How many of the runs were estimated in each of the ways in `BASES`."""
    worst_cost: float | None = 0.0
    """The cost in the `WORST_CASE`, within each run's own budgets."""

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each way in which runs were estimated."""
        return [f"{count:,} run{'s' * (count != 1)}: {BASES[basis]}." for basis, count in self.bases]


class Estimator:
    """Estimates each job's whole run, and learns from every run that settles."""

    def __init__(self, jobs: Mapping[Path, Job]) -> None:
        self._jobs = jobs
        self._measured: dict[Hashable, dict[Path, tuple[int, float | None]]] = defaultdict(dict)
        self._assumed: dict[Hashable, Spend] = {}

    def learn_afresh(self, entries: Iterable[Entry]) -> None:
        """Learn from these runs alone, since new runs may have changed their conditions' labels."""
        self._measured.clear()
        for entry in entries:
            self.learn(entry)

    def learn(self, entry: Entry) -> None:
        if entry.settled and entry.planned and entry.result and (entry.result.tokens or entry.result.cost):
            for key in _keys(entry):
                self._measured[key][entry.folder] = entry.result.tokens or 0, entry.result.cost

    def remaining(self, entries: Iterable[Entry]) -> Estimate:
        """What these jobs' runs have yet to spend."""
        tokens, costs, bases = 0.0, list[float | None](), Counter[str]()
        for entry in (entry for entry in entries if not entry.settled):
            basis, whole = self._typical_run(entry)
            own_tokens, cost = self._left_of(entry, *whole)
            tokens += own_tokens
            costs.append(cost)
            bases[basis] += 1
        return Estimate(tokens, _total(costs), tuple(bases.items()))

    def worst_cost(self, entries: Iterable[Entry]) -> float | None:
        """What these jobs' runs have yet to spend in the `WORST_CASE`. No run counts for less than its estimate."""
        costs = []
        for entry in (entry for entry in entries if not entry.settled):
            typical = self._left_of(entry, *self._typical_run(entry)[1])[1]
            worst = self._left_of(entry, *self._assumed_run(entry, worst=True))[1] if self._can_price(entry) else 0
            costs.append(None if typical is None else max(worst or 0, typical))
        return _total(costs)

    def _left_of(self, entry: Entry, tokens: float, cost: float | None) -> Spend:
        """What is left of a whole run that would spend this much without its budgets."""
        budgets, result = self._jobs[entry.folder].spec.budgets, entry.result
        share = min(1, budgets.limit("max_tokens") / (tokens or 1), budgets.limit("max_cost") / (cost or 1e-9))
        left = None if cost is None else max(share * cost - ((result and result.cost) or 0), 0)
        return max(share * tokens - ((result and result.tokens) or 0), 0), left

    def _typical_run(self, entry: Entry) -> tuple[str, Spend]:
        if self._jobs[entry.folder].free:
            return "free", (0, 0)
        for key in _keys(entry):
            if runs := list(self._measured[key].values()):
                costs = [cost for _, cost in runs if cost is not None]
                return "measured", (fmean(tokens for tokens, _ in runs), fmean(costs) if costs else None)
        return ("assumed", self._assumed_run(entry, worst=False)) if self._can_price(entry) else ("unknown", (0, 0))

    def _can_price(self, entry: Entry) -> bool:
        if (job := self._jobs[entry.folder]).free:
            return False
        try:
            job.spec.make_agent().cost_of(Usage())
        except NotImplementedError:
            return False
        return True

    def _assumed_run(self, entry: Entry, *, worst: bool) -> Spend:
        job, suite = self._jobs[entry.folder], find_suite(entry.game[0])
        spec, settings = job.spec, job.stored.settings.agent
        levels = suite.typical_actions(entry.game[1], spec.env_args) if suite.typical_actions else ()
        actions, output = sum(levels[spec.first_level - 1 : spec.level_range[1]]) or ACTIONS, OUTPUT_TOKENS
        if worst and levels and not suite.arc_rules:
            output = LONG_OUTPUT_TOKENS
        elif worst:
            factor = spec.level_action_factor if levels else None
            actions = math.ceil(factor * actions) if factor else MAX_ACTIONS
        shape = (
            int(min(actions, spec.budgets.limit("max_actions"))),
            _frame_tokens(json.dumps(job.stored.settings.renderer)),
            output,
            0 if suite.questions else settings.get("context_tokens", 200_000),
            settings.get("context") != "window",
        )
        if (key := (id(spec.agent), *shape)) not in self._assumed:
            requests, price = _requests(*shape), cache(spec.make_agent().cost_of)
            self._assumed[key] = sum(request.tokens for request in requests), _total(list(map(price, requests)))
        return self._assumed[key]


def _total(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs))


def _keys(entry: Entry) -> list[Hashable]:
    """The runs that say most about this one: those of its condition in its game, and then in its suite."""
    condition = entry.planned.condition if entry.planned else None
    return [(condition, entry.game), (condition, entry.game[0])]


def _requests(actions: int, frame_tokens: int, output: int, window: int, cached: bool) -> list[Usage]:
    """A run's requests. Its context grows by a turn at a time up to `window`, and then starts afresh or slides."""
    if not window:  # Each question has a fresh context, and shows one frame or two.
        return [Usage(QUESTION_TOKENS + STATUS_TOKENS + frame_tokens * 3 // 2, output)] * actions
    requests, held = [], 0
    for _ in range(actions):
        sliding = not cached and held >= window
        held = window if sliding else held if held < window else 0
        new = frame_tokens + STATUS_TOKENS + (output if held else PROMPT_TOKENS)
        requests.append(Usage(held + new, output, 0 if sliding else held, 0 if sliding else new))
        held += new
    return requests


@cache
def _frame_tokens(renderer: str) -> int:
    """The tokens of one frame under a stored renderer."""

    def tokens(observation: object) -> int:
        if isinstance(observation, Mapping | tuple):
            return sum(map(tokens, observation.values() if isinstance(observation, Mapping) else observation))
        if isinstance(observation, np.ndarray) and observation.ndim == 3:
            return math.prod(math.ceil(side / PATCH) for side in observation.shape[:2])
        return 2 * observation.size if isinstance(observation, np.ndarray) else text_size(str(observation)).tokens

    if not (spec := json.loads(renderer)):
        return PICTURE_TOKENS
    level = games.generate("slide", 0)[0]
    grid = level.draw(level.start).astype(np.uint8)
    return round(fmean(tokens(view.render(grid)) for view in views_of(make_renderer(spec))))
