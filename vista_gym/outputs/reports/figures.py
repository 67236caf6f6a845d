"""The statistics: repeats are averaged within a game, and games are resampled and paired."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_gym.names import unknown
from vista_gym.outputs.conditions import Condition
from vista_gym.outputs.reports.rows import Pool, Row, count_outcomes, natural
from vista_gym.suites.registry import find_suite

RESAMPLES = 10_000
MAX_PAIRED = 16
"""With more conditions than this, each is compared with the first only."""


@dataclass(frozen=True)
class Estimate:
    """A figure over games, with its 95% percentile bootstrap interval. One game gives no interval."""

    value: float
    interval: tuple[float, float] | None
    games: int


@dataclass(frozen=True)
class Summary:
    """One condition. `won` and the amounts after it are means over a game's repeats, summed over games."""

    condition: Condition
    runs: Mapping[str, Sequence[Row]]
    """By game."""
    game_scores: Mapping[str, float]
    """By game or, in a suite of questions, by question."""
    score: Estimate | None
    """`None` if no run has been played, or none has a score."""
    won: float
    actions: float
    tokens: float | None
    cost: float | None
    """`tokens` and `cost` are `None` if those of any run are unknown, or if none has started."""
    seconds: float | None
    storage: float | None
    """The bytes of the runs' records."""

    @property
    def label(self) -> str:
        return self.condition.label

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.runs.values() for row in rows]

    def has_played(self, game: str) -> bool:
        """Whether the game's score rests on any play at all."""
        return game in self.game_scores and (game not in self.runs or any(row.entry.played for row in self.runs[game]))

    @cached_property
    def kind_scores(self) -> dict[str, tuple[float, int]]:
        """In a suite of questions: for each kind, the mean score and the number of questions."""
        kinds: dict[str, set[str]] = defaultdict(set)
        for question in (question for row in self.rows for question in row.questions):
            kinds[question.kind] |= {question.name} & self.game_scores.keys()
        return {
            kind: (fmean(map(self.game_scores.__getitem__, names)), len(names))
            for kind, names in kinds.items()
            if names
        }

    @cached_property
    def outcomes(self) -> dict[str, int | None]:
        """In a suite of questions: the near misses and the questions without an answer, in all runs."""
        return count_outcomes([question for row in self.rows for question in row.questions])

    @cached_property
    def score_with_near_misses(self) -> float | None:
        """In a suite of questions: the score if near misses were right. `None` if they were not measured."""
        scores = _question_scores(self.runs, near_miss_is_right=True)
        return fmean(scores.values()) if scores and self.outcomes.get("near_misses") is not None else None

    @cached_property
    def context_ends(self) -> Counter[str] | None:
        """How many contexts each cause ended, in all runs. `None` if a run did not record that."""
        ends = [row.entry.result.context_ends for row in self.rows if row.entry.result]
        return None if None in ends else sum((Counter(each) for each in ends), Counter[str]())

    @cached_property
    def provisional(self) -> bool:
        """Whether any run is unfinished, failed, unreadable or not started, or has a question that does not count."""
        return any(not row.entry.settled or row.is_incomplete for row in self.rows)


@dataclass(frozen=True)
class Pair:
    """`second` minus `first`, on the games that both have played."""

    first: Summary
    second: Summary
    difference: Estimate | None
    better: int = 0
    worse: int = 0


class Section:
    """The figures of one pool."""

    def __init__(self, pool: Pool, rows: Sequence[Row]) -> None:
        self.pool, self.rows = pool, rows
        self.suite = find_suite(pool.suite)
        self.games = sorted({row.game for row in rows}, key=natural)
        self.metric = pool.metric
        self.unit = "question" if self.suite.questions else "game"
        """What is averaged, resampled and paired."""
        self._resampled: dict[tuple[float, ...], NDArray[np.float64]] = {}
        runs: dict[Condition, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            if row.condition:
                runs[row.condition][row.game].append(row)
        self.summaries = {condition.label: self._summarise(condition, dict(runs[condition])) for condition in runs}

    @property
    def game_scores(self) -> list[float]:
        return [score for summary in self.summaries.values() for score in summary.game_scores.values()]

    @property
    def kinds(self) -> list[str]:
        """The kinds of question, in a suite of questions."""
        return list(dict.fromkeys(kind for summary in self.summaries.values() for kind in summary.kind_scores))

    @property
    def size(self) -> int:
        """The number of games, or of questions."""
        return len(
            {name for s in self.summaries.values() for name in s.game_scores} if self.suite.questions else self.games
        )

    @cached_property
    def pairs(self) -> list[Pair]:
        labels = [label for label, summary in self.summaries.items() if summary.score]
        if len(labels) > MAX_PAIRED:
            return [self.compare(labels[0], label) for label in labels[1:]]
        return [self.compare(*pair) for pair in combinations(labels, 2)]

    def compare(self, first: str, second: str) -> Pair:
        """The paired difference between two conditions, by their labels."""
        for label in (first, second):
            if label not in self.summaries:
                raise unknown("condition", label, self.summaries)
        a, b = self.summaries[first], self.summaries[second]
        if not (games := [game for game in a.game_scores if a.has_played(game) and b.has_played(game)]):
            return Pair(a, b, None)
        old, new = (tuple(side.game_scores[game] for game in games) for side in (a, b))
        value = float(self.suite.aggregate(new) - self.suite.aggregate(old))
        difference = _estimate(value, self._resample(new) - self._resample(old), len(games))
        gains = np.subtract(new, old).round(9)
        return Pair(a, b, difference, int((gains > 0).sum()), int((gains < 0).sum()))

    def _summarise(self, condition: Condition, runs: Mapping[str, Sequence[Row]]) -> Summary:
        ran = any(row.entry.ran for rows in runs.values() for row in rows)
        game_scores = {} if not ran else _question_scores(runs) if self.suite.questions else self._game_scores(runs)
        scores, score = tuple(game_scores.values()), None
        if scores:
            score = _estimate(float(self.suite.aggregate(scores)), self._resample(scores), len(scores))
        results = [[row.entry.result for row in rows if row.entry.result] for rows in runs.values()]
        recorded = [[row for row in rows if row.entry.result] for rows in runs.values()]
        return Summary(
            condition,
            runs,
            game_scores,
            score,
            won=sum(fmean(bool(row.entry.result and row.entry.result.won) for row in rows) for rows in runs.values()),
            actions=_one_pass(results, lambda result: result.actions) or 0,
            tokens=_one_pass(results, lambda result: result.tokens),
            cost=_one_pass(results, lambda result: result.cost),
            seconds=_one_pass(results, lambda result: result.seconds),
            storage=_one_pass(recorded, lambda row: row.storage),
        )

    def _game_scores(self, runs: Mapping[str, Sequence[Row]]) -> dict[str, float]:
        scores = {}
        for game in sorted(runs, key=natural):
            task, raw = runs[game][0].task, [row.score for row in runs[game] if row.score is not None]
            with contextlib.suppress(ValueError):  # The suite has no reference score for this game: a note says so.
                if raw and task:
                    scores[game] = self.suite.game_score(task.name, raw)
        return scores

    def _resample(self, scores: tuple[float, ...]) -> NDArray[np.float64]:
        if scores not in self._resampled:
            blocks = [self.suite.aggregate(np.take(scores, draws)) for draws in _draws(len(scores))]
            self._resampled[scores] = np.concatenate(blocks)
        return self._resampled[scores]


def make_sections(rows: Iterable[Row]) -> list[Section]:
    pools: dict[Pool, list[Row]] = defaultdict(list)
    for row in rows:
        if row.pool:
            pools[row.pool].append(row)
    return [Section(pool, pools[pool]) for pool in sorted(pools, key=lambda pool: pool.order)]


def _question_scores(runs: Mapping[str, Sequence[Row]], *, near_miss_is_right: bool = False) -> dict[str, float]:
    repeats: dict[str, list[float]] = defaultdict(list)
    for question in (question for rows in runs.values() for row in rows for question in row.questions):
        if question.score is not None:
            repeats[question.name].append(100.0 if near_miss_is_right and question.near_miss else question.score)
    return {name: fmean(repeats[name]) for name in sorted(repeats)}


def _draws(games: int) -> Iterator[NDArray[np.int64]]:
    """The same draws for every condition with this many games, which is what pairs them. They come in blocks."""
    generator = np.random.default_rng(0)
    return (generator.integers(games, size=(RESAMPLES // 10, games)) for _ in range(10))


def _estimate(value: float, resampled: NDArray[np.float64], games: int) -> Estimate:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(value, (float(low), float(high)) if games > 1 else None, games)


def _one_pass[T](games: Iterable[Sequence[T]], amount: Callable[[T], float | None]) -> float | None:
    """The mean of each game's repeats, summed; `None` if any amount is unknown, or there is none."""
    amounts: list[list[Any]] = [list(map(amount, repeats)) for repeats in games if repeats]
    return sum(map(fmean, amounts)) if amounts and not any(None in repeats for repeats in amounts) else None
