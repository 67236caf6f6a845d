"""Two runs of one game on one page, lined up by level."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from vista_gym.memory.turn import Turn
from vista_gym.outputs.conditions import assign_conditions
from vista_gym.outputs.viewer.packing import SCRIPTS, game_name, pack_run
from vista_gym.outputs.viewer.pages import fill_page
from vista_gym.outputs.viewer.turns import game_move
from vista_gym.runs.finding import Entry
from vista_gym.runs.folder import RunFolder


class SharedLevel(NamedTuple):
    """One level in both runs. A step is a number of actions into the level, so step 0 is its opening view."""

    level: int | None
    spans: tuple[tuple[int, int] | None, ...]
    """For each run, the turn that opens the level and the one that wins it or is its last; `None` if it never came."""
    start: int
    """Where the level begins on the page's timeline."""
    differs_at: int | None
    """The first step that the runs reached by different actions."""

    @property
    def steps(self) -> int:
        return max(last - first for first, last in filter(None, self.spans)) + 1


def line_up(*runs: Sequence[Turn]) -> list[SharedLevel]:
    """The levels that either run reached, in order."""
    spans = [_level_spans(turns) for turns in runs]
    levels: list[SharedLevel] = []
    for level in sorted({level for own in spans for level in own}, key=lambda level: level or 0):
        own = tuple(side.get(level) for side in spans)
        actions = [turns[span[0] + 1 : span[1] + 1] if span else () for turns, span in zip(runs, own, strict=True)]
        start = levels[-1].start + levels[-1].steps if levels else 0
        levels.append(SharedLevel(level, own, start, first_difference(*actions)))
    return levels


def first_difference(one: Sequence[Turn], other: Sequence[Turn]) -> int | None:
    """The number, from 1, of the first of these turns whose actions differ. A run that just stops does not differ."""
    pairs = enumerate(zip(one, other, strict=False), 1)
    return next((number for number, (ours, theirs) in pairs if game_move(ours) != game_move(theirs)), None)


def comparison_page(
    first: RunFolder, second: RunFolder, renderer: Any = None, *, report: str | None = None
) -> Iterator[str]:
    """The page's parts. `report` is as for `replay_page`."""
    runs = first, second
    if len({(run.task.suite, game_name(run)) for run in runs}) > 1:
        raise ValueError(
            f"Only runs of one game can be lined up, but {first.folder} is of {game_name(first)} and {second.folder} "
            f"of {game_name(second)}."
        )
    sides = [pack_run(run, renderer, runs_on_page=2) for run in runs]
    ours, theirs = (side.turns for side in sides)
    levels = line_up(ours, theirs)
    shared_turns = min(len(ours), len(theirs))
    return fill_page(
        "comparison.html",
        (*SCRIPTS, "comparison.js"),
        sides=sides,
        names=run_names(first, second),
        levels=levels,
        step_of=partial(_step_of, levels),
        shared_actions=shared_turns - 1,
        actions_differ=first_difference(ours[1:], theirs[1:]),
        frames_differ=_first_different_frame(first, second, shared_turns),
        same_version=(first.task.version, first.task.sha256) == (second.task.version, second.task.sha256),
        report=report,
    )


def _level_spans(turns: Sequence[Turn]) -> dict[int | None, tuple[int, int]]:
    spans: dict[int | None, tuple[int, int]] = {}
    for level, group in groupby(turns, lambda turn: turn.level):
        numbers = [turn.turn for turn in group]
        spans[level] = spans.get(level, numbers)[0], min(numbers[-1] + 1, turns[-1].turn)
    return spans


def _step_of(levels: Sequence[SharedLevel], turn: int) -> int:
    """Where on the timeline the first run takes the action that makes this turn."""
    spans = ((level.start, span) for level in levels if (span := level.spans[0]))
    return next((start + turn - first for start, (first, last) in spans if first < turn <= last), 0)


def _first_different_frame(first: RunFolder, second: RunFolder, turns: int) -> int | None:
    """The first turn that ends differently. Two clicks on one button are different actions with the same outcome."""

    def differs(turn: int) -> bool:
        return not np.array_equal(first.memory.frames(turn)[-1], second.memory.frames(turn)[-1])

    return next(filter(differs, range(turns)), None)


def run_names(*runs: RunFolder) -> list[str]:
    """What tells the runs apart: their conditions' labels, else their seeds, else their folders."""
    conditions = assign_conditions([Entry(run.folder, "unfinished", manifest=run.manifest) for run in runs])
    labels = [condition.label if condition else "" for condition in conditions]
    folders = [run.folder.resolve() for run in runs]
    paths = ["/".join(folder.parts[-2:]) for folder in folders]
    choices = labels, [f"seed {run.settings.seed}" for run in runs], [folder.name for folder in folders], paths
    return next((names for names in choices if len(set(names)) == len(runs)), list(map(str, folders)))
