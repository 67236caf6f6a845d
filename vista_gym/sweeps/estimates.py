"""What a sweep's runs are likely to cost, from the runs that have settled or else from stated assumptions."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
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
PROMPT_TOKENS, STATUS_TOKENS, OUTPUT_TOKENS = 2000, 100, 500
QUESTION_TOKENS = 300
"""The prompt of a question, which has a short objective and one tool."""
PICTURE_TOKENS = 1000
"""For a game that is not drawn by a renderer."""

BASES = {
    "free": "nothing is spent",
    "measured": "the mean of the same condition's settled runs",
    "assumed": (
        f"one request for each question, or for each of the baseline's actions ({ACTIONS} without one), with "
        f"{OUTPUT_TOKENS} output tokens and earlier turns cached. Long reasoning, or a stuck model, costs several "
        "times that"
    ),
    "unknown": "left out, as nothing is known of what the agent spends",
}


@dataclass(frozen=True)
class Estimate:
    """What some runs are likely to spend yet. It is a guide to the order of magnitude."""

    tokens: float = 0.0
    cost: float | None = 0.0
    """US dollars; `None` if the price of a model is unknown."""
    bases: tuple[tuple[str, int], ...] = ()
    """How many of the runs were estimated in each of the ways in `BASES`."""

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each way in which runs were estimated."""
        return [f"{count:,} run{'s' * (count != 1)}: {BASES[basis]}." for basis, count in self.bases]


class Estimator:
    """Estimates each job's whole run, and learns from every run that settles."""

    def __init__(self, jobs: Mapping[Path, Job], entries: Iterable[Entry]) -> None:
        self._jobs = jobs
        self._measured: dict[Hashable, dict[Path, tuple[int, float | None]]] = defaultdict(dict)
        self._assumed: dict[Hashable, tuple[float, float | None]] = {}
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
            basis, whole_tokens, whole_cost = self._whole_run(entry)
            budgets, result = self._jobs[entry.folder].spec.budgets, entry.result
            share = min(
                1, budgets.limit("max_tokens") / (whole_tokens or 1), budgets.limit("max_cost") / (whole_cost or 1e-9)
            )
            tokens += max(share * whole_tokens - ((result and result.tokens) or 0), 0)
            costs.append(None if whole_cost is None else max(share * whole_cost - ((result and result.cost) or 0), 0))
            bases[basis] += 1
        return Estimate(tokens, None if None in costs else sum(filter(None, costs)), tuple(bases.items()))

    def _whole_run(self, entry: Entry) -> tuple[str, float, float | None]:
        job = self._jobs[entry.folder]
        if job.free:
            return "free", 0, 0
        for key in _keys(entry):
            if runs := list(self._measured[key].values()):
                costs = [cost for _, cost in runs if cost is not None]
                return "measured", fmean(tokens for tokens, _ in runs), fmean(costs) if costs else None
        price = job.spec.make_agent().cost_of
        try:
            price(Usage())
        except NotImplementedError:
            return "unknown", 0, 0
        suite, spec, settings = find_suite(entry.game[0]), job.spec, job.stored.settings.agent
        levels = suite.typical_actions(entry.game[1], spec.env_args) if suite.typical_actions else ()
        actions = int(min(sum(levels[: spec.max_levels]) or ACTIONS, spec.budgets.limit("max_actions")))
        window = 0 if suite.questions else settings.get("context_tokens", 200_000)
        shape = (
            actions,
            _frame_tokens(json.dumps(job.stored.settings.renderer)),
            window,
            settings.get("context") != "window",
        )
        if (key := (id(spec.agent), *shape)) not in self._assumed:
            requests = _requests(*shape)
            prices = [price(request) for request in requests]
            self._assumed[key] = sum(r.tokens for r in requests), None if None in prices else sum(filter(None, prices))
        return "assumed", *self._assumed[key]


def _keys(entry: Entry) -> list[Hashable]:
    """The runs that say most about this one: those of its condition in its game, and then in its suite."""
    condition = entry.planned.condition if entry.planned else None
    return [(condition, entry.game), (condition, entry.game[0])]


def _requests(actions: int, frame_tokens: int, window: int, cached: bool) -> list[Usage]:
    """A run's requests. Its context grows by a turn at a time up to `window`, and then starts afresh or slides."""
    if not window:  # Each question has a fresh context, and shows one frame or two.
        return [Usage(QUESTION_TOKENS + STATUS_TOKENS + frame_tokens * 3 // 2, OUTPUT_TOKENS)] * actions
    requests, held = [], 0
    for _ in range(actions):
        sliding = not cached and held >= window
        held = window if sliding else held if held < window else 0
        new = frame_tokens + STATUS_TOKENS + (OUTPUT_TOKENS if held else PROMPT_TOKENS)
        requests.append(Usage(held + new, OUTPUT_TOKENS, 0 if sliding else held, 0 if sliding else new))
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
