"""Fitting a psychometric curve to conditions' scores, in their suite's own units."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from vista_gym.outputs.psychometric import BreakingPoint, Fit, Trials
from vista_gym.outputs.reports.figures import Summary
from vista_gym.suites.record import Suite
from vista_gym.views import LOWER_IS_HARDER


class BreakingRow(NamedTuple):
    """Where one agent breaks under one setting of a view."""

    condition: str
    suite: str
    setting: str
    point: BreakingPoint


class ScoreFit(Fit):
    """A fit to conditions, each with its dose or `None` in the undamaged view. Each question or game is a trial.

    A full score is 100 for questions, and for games the best that any of these games got. Without a `chance`, the worst
    stands in for it, which is enough to choose doses by.
    """

    def __init__(
        self,
        points: Sequence[tuple[float | None, Summary]],
        suite: Suite,
        chance: float | None,
        span: tuple[float, float],
        setting: str,
    ) -> None:
        scores = [score for _, summary in points for score in summary.game_scores.values()]
        chance = min(scores, default=0) if chance is None else chance
        self._least, most = (0, 100) if suite.is_quiz else (min([chance, *scores]), max([chance, *scores]))
        self._range = (most - self._least) or 1
        trials = (Trials(dose, len(s.game_scores), self._share(fmean(s.game_scores.values()))) for dose, s in points)
        super().__init__(trials, self._share(chance), span, lower_is_harder=setting.endswith(LOWER_IS_HARDER))

    def in_units(self, doses: Sequence[float]) -> list[float]:
        """The fitted score at each dose, in the suite's units."""
        return [self._least + self._range * float(share) for share in self.scores(doses)]

    def _share(self, score: float) -> float:
        return (score - self._least) / self._range


def chance_in(suite: Suite, summaries: Iterable[Summary], others: Iterable[Summary] = ()) -> tuple[str, float] | None:
    """What stands for chance, and its score: guessing, or the agent `random` among `others`, or finishing no level."""
    if chances := [q.chance for summary in summaries for q in summary.questions if q.chance is not None]:
        return "chance (guessing)", fmean(chances)
    if scores := [s.score.value for s in others if s.score and ("agent.name", '"random"') in s.condition.settings]:
        return "chance (random agent)", fmean(scores)
    return ("chance (no level finished)", 0.0) if suite.arc_rules else None
