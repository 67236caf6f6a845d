"""The statistics: repeats are averaged within a game, and conditions are paired by game."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from vista_gym.names import unknown
from vista_gym.outputs.conditions import Condition
from vista_gym.outputs.reports.rows import Pool, Row, count_outcomes, natural
from vista_gym.outputs.statistics import MAX_PAIRED, Estimate, Scores, count_comparisons, sign_test
from vista_gym.suites.record import Question
from vista_gym.suites.registry import find_suite

GROUPINGS = {"kind": "kind of question", "difficulty": "difficulty"}
"""The fields of a question by which scores are broken down, each with its title."""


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

    @property
    def is_searched(self) -> bool:
        """Whether a search chose all its runs. They are a point of a curve, too few and too chosen to be compared."""
        return all(row.entry.planned and row.entry.planned.search for row in self.rows)

    def has_played(self, game: str) -> bool:
        """Whether the game's score rests on any play at all."""
        return game in self.game_scores and (game not in self.runs or any(row.entry.played for row in self.runs[game]))

    @cached_property
    def questions(self) -> list[Question]:
        return [question for row in self.rows for question in row.questions]

    @property
    def kind_scores(self) -> dict[str, tuple[float, int]]:
        """In a suite of questions: for each kind, the mean score and the number of questions."""
        return self.scores_by("kind")

    def scores_by(self, field: str) -> dict[Any, tuple[float, int]]:
        """For each value of one of `GROUPINGS`, the mean score and the number of questions."""
        groups: dict[Any, dict[str, float]] = defaultdict(dict)
        for question in self.questions:
            if question.name in self.game_scores and (value := getattr(question, field)) is not None:
                groups[value][question.name] = self.game_scores[question.name]
        return {value: (fmean(scores.values()), len(scores)) for value, scores in groups.items()}

    @cached_property
    def outcomes(self) -> dict[str, int | None]:
        """In a suite of questions: the near misses and the questions without an answer, in all runs."""
        return count_outcomes(self.questions)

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
    """`second` minus `first`, on the games that both have played. Its interval and `p` allow for all the pairs."""

    first: Summary
    second: Summary
    difference: Estimate | None
    better: int = 0
    worse: int = 0
    p: float | None = None
    """Of the exact sign test on `better` and `worse`."""

    @property
    def provisional(self) -> bool:
        return self.first.provisional or self.second.provisional

    @property
    def is_finding(self) -> bool:
        """Whether the interval leaves out 0, and rests on no provisional run."""
        interval = self.difference.interval if self.difference and not self.provisional else None
        return interval is not None and not interval[0] <= 0 <= interval[1]


class Section:
    """The figures of one pool."""

    def __init__(self, pool: Pool, rows: Sequence[Row]) -> None:
        self.pool, self.rows = pool, rows
        self.suite = find_suite(pool.suite)
        self.games = sorted({row.game for row in rows}, key=natural)
        self.is_partial = any(row.entry.result and row.entry.result.is_partial for row in rows)
        self.metric = f"played {pool.metric}" if self.is_partial and not pool.by_levels else pool.metric
        self.unit = "question" if self.suite.questions else "game"
        """What is averaged and paired."""
        runs: dict[Condition, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            if row.condition:
                runs[row.condition][row.game].append(row)
        self.summaries = {condition.label: self._summarise(condition, dict(runs[condition])) for condition in runs}
        self.scored = [summary for summary in self.summaries.values() if summary.score]
        self.compared = [summary for summary in self.scored if not summary.is_searched]
        """Those that are paired with each other."""
        self.comparisons = count_comparisons(len(self.compared))

    @property
    def game_scores(self) -> list[float]:
        return [score for summary in self.summaries.values() for score in summary.game_scores.values()]

    @property
    def kinds(self) -> list[str]:
        """The kinds of question, in a suite of questions."""
        return self.values_of("kind")

    def values_of(self, field: str) -> list[Any]:
        """The values that one of `GROUPINGS` takes: numbers in rising order, and names as they were asked."""
        values = dict.fromkeys(value for summary in self.scored for value in summary.scores_by(field))
        return sorted(values, key=lambda value: value if isinstance(value, int) else 0)

    @property
    def size(self) -> int:
        """The number of games, or of questions."""
        return len(
            {name for s in self.summaries.values() for name in s.game_scores} if self.suite.questions else self.games
        )

    @cached_property
    def pairs(self) -> list[Pair]:
        labels = [summary.label for summary in self.compared]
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
        difference = Scores(self.suite, new).minus(Scores(self.suite, old), self.comparisons)
        gains = np.subtract(new, old).round(9)
        better, worse = int((gains > 0).sum()), int((gains < 0).sum())
        return Pair(a, b, difference, better, worse, sign_test(better, worse, self.comparisons))

    def _summarise(self, condition: Condition, runs: Mapping[str, Sequence[Row]]) -> Summary:
        ran = any(row.entry.ran for rows in runs.values() for row in rows)
        game_scores = {} if not ran else _question_scores(runs) if self.suite.questions else self._game_scores(runs)
        score = Scores(self.suite, tuple(game_scores.values())).estimate() if game_scores else None
        results = [[row.entry.result for row in rows if row.entry.result] for rows in runs.values()]
        recorded = [[row for row in rows if row.entry.result] for rows in runs.values()]
        return Summary(
            condition,
            runs,
            game_scores,
            score,
            won=sum(fmean(row.has_won for row in rows) for rows in runs.values()),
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


def _one_pass[T](games: Iterable[Sequence[T]], amount: Callable[[T], float | None]) -> float | None:
    """The mean of each game's repeats, summed; `None` if any amount is unknown, or there is none."""
    amounts: list[list[Any]] = [list(map(amount, repeats)) for repeats in games if repeats]
    return sum(map(fmean, amounts)) if amounts and not any(None in repeats for repeats in amounts) else None
