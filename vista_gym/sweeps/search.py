"""`{ search = [lo, hi] }`: choosing each next value of a view's number from the results so far."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import cycle, islice

from vista_gym.outputs.conditions import shared_settings
from vista_gym.outputs.reports.breaking import ScoreFit, chance_in
from vista_gym.outputs.reports.figures import Summary, make_sections
from vista_gym.outputs.reports.rows import make_rows
from vista_gym.runs.comparison import compare
from vista_gym.runs.finding import Entry
from vista_gym.runs.identity import canonical
from vista_gym.runs.spec import StoredSpec
from vista_gym.suites.registry import find_suite
from vista_gym.sweeps.plan import Planned
from vista_gym.sweeps.searched_view import SearchedView

UNDAMAGED_SHARE = 1 / 5
"""Of a search's runs. They measure the score from which the agent falls."""
ROUND = 4
"""How many runs are chosen at once. It is fixed, so that the choices do not depend on the number of workers."""


class Search:
    """One agent's search on the games of one suite.

    Args:
        name: Tells its runs in `plan.json` from those of other searches with the same settings.
        games: A run in the undamaged view for each game and seed, or for each batch of questions.
    """

    def __init__(self, name: str, view: SearchedView, games: Sequence[Planned]) -> None:
        self.name, self.view = name, view
        size = len(games) if find_suite(games[0].suite).batches else view.runs_for(len(games))
        self.games = games[:size]
        self.undamaged = self.games[: math.ceil(size * UNDAMAGED_SHARE)]
        self._size = size - len(self.undamaged)
        self.trials: list[Planned] = []
        """The runs that have been chosen."""

    @property
    def left(self) -> int:
        """How many runs are yet to be chosen."""
        return max(self._size - len(self.trials), 0)

    def ends(self) -> list[Planned]:
        """A run at each end of the range."""
        return [self._at(self.games[0], value) for value in self.view.span]

    def take_up(self, entries: Iterable[Entry], stored: Callable[[Planned], StoredSpec]) -> None:
        """Take the runs that an earlier command chose for this search, whatever would be chosen now."""
        games = {(game.game_name, game.spec.seed): game for game in self.games}
        for entry in entries:
            if (planned := entry.planned) and planned.search and planned.spec:
                (name, value), game = planned.search, games.get((entry.game_name, planned.seed))
                if game and name == self.name and self.view.span[0] <= value <= self.view.span[1]:
                    trial = self._at(game, int(value) if self.view.is_whole else value)
                    self.trials += [] if compare(planned.spec, stored(trial)).settings else [trial]

    def next_round(self, entry_of: Callable[[Planned], Entry | None]) -> list[Planned]:
        """The next runs, once all before them have settled. `entry_of` gives `None` for a fork that has no start."""
        warm_ups = [game.warm_up for game in self.games if game.warm_up]
        entries = filter(None, map(entry_of, (*warm_ups, *self.undamaged, *self.trials)))
        if not (self.left and all(entry.settled for entry in entries)):
            return []
        playable = [game for game in self.games if not game.warm_up or _has_won(entry_of(game.warm_up))]
        start, choices = len(self.undamaged) + len(self.trials), list[tuple[Planned, list[float]]]()
        for game in islice(cycle(playable), start, start + min(ROUND, self.left, len(playable))):
            played = {trial.search for trial in self.trials if trial.plays(game)}
            choices += (
                [(game, values)] if (values := [v for v in self.view.values if (self.name, v) not in played]) else []
            )
        if not choices:
            self._size = 0
            return []
        values = self._fit(entry_of).best_doses([values for _, values in choices])
        chosen = [self._at(game, value) for (game, _), value in zip(choices, values, strict=True)]
        self.trials += chosen
        return chosen

    def _fit(self, entry_of: Callable[[Planned], Entry | None]) -> ScoreFit:
        """The fit to the runs so far."""
        runs: dict[float | None, list[Entry]] = defaultdict(list)
        for run in (*self.undamaged, *self.trials):
            runs[run.search[1] if run.search else None] += filter(None, [entry_of(run)])
        summaries: list[tuple[float | None, Summary]] = [
            (value, summary)
            for value, entries in runs.items()
            for section in (make_sections(make_rows(entries)) if entries else ())
            for summary in section.scored
        ]
        suite = find_suite(self.games[0].suite)
        chance = chance_in(suite, [summary for _, summary in summaries])
        return ScoreFit(summaries, suite, chance and chance[1], self.view.span, self.view.setting)

    def _at(self, game: Planned, value: float) -> Planned:
        spec = game.spec.model_copy(update={"renderer": self.view.at(value)})
        return replace(game, spec=spec, search=(self.name, value))


def find_searches(runs: Iterable[Planned], stored: Callable[[Planned], StoredSpec]) -> list[Search]:
    """A search for each set of these runs that have the same searched view and differ only in game and seed."""
    groups: dict[Hashable, dict[Hashable, dict[Hashable, Planned]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        if run.searched:
            spec = stored(run)
            settings = run.searched.key, run.suite, canonical(shared_settings(spec, run.suite, run.game))
            groups[settings][spec.budgets, canonical(spec.places)].setdefault((run.game_name, run.spec.seed), run)
    return [
        Search(f"{first.searched.setting} {number}", first.searched, list(games.values()))
        for alike in groups.values()
        for number, games in enumerate(alike.values(), 1)
        if (first := next(iter(games.values()))).searched
    ]


def _has_won(entry: Entry | None) -> bool:
    return bool(entry and entry.result and entry.result.won_played_levels)
