"""A row for each run: its game, its condition, and the pool of runs with which it may be averaged."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from vista_gym.games.catalog import game_seed_of
from vista_gym.outputs.conditions import Condition, assign_conditions
from vista_gym.runs.finding import Entry
from vista_gym.runs.folder import Manifest, RunFolder, record_files
from vista_gym.suites.record import UNANSWERED, Question
from vista_gym.suites.registry import find_suite
from vista_gym.task import Task

OUTCOMES = ("near_misses", *UNANSWERED)


class Pool(NamedTuple):
    """Runs that may share a mean: one suite, one kind of baseline, and one version of each game."""

    suite: str
    baseline: str | None
    edition: int = 0
    """0 for the version of each game that has the most runs, 1 for the next, and so on."""
    is_warm_up: bool = False

    @property
    def by_levels(self) -> bool:
        """Whether these games lack the baselines that their suite scores by, and count by their levels finished."""
        return self.baseline is None and find_suite(self.suite).baseline is not None

    @property
    def metric(self) -> str:
        return "levels finished %" if self.by_levels else find_suite(self.suite).metric

    @property
    def title(self) -> str:
        edition = f", other game versions ({self.edition})" if self.edition else ""
        baseline = f", against the {self.baseline} baseline" if self.baseline else ""
        baseline = ", games without baselines" if self.by_levels else baseline
        return find_suite(self.suite).title + edition + baseline + ", warm-ups" * self.is_warm_up

    @property
    def order(self) -> tuple[bool, bool, str, str, int]:
        """A sort key that puts the ARC games first, and warm-ups last."""
        return self.is_warm_up, not find_suite(self.suite).arc_rules, self.suite, self.baseline or "~", self.edition


@dataclass(frozen=True)
class Row:
    name: str
    """The folder, from the one that holds all of the report's runs."""
    entry: Entry
    condition: Condition | None
    pool: Pool | None
    task: Task | None
    game: str
    """The name under which it counts as a game, with its version if the report has several."""

    @property
    def score(self) -> float | None:
        """The raw score with which this run counts; `None` if it cannot count."""
        if self.pool is None:
            return None
        suite = find_suite(self.pool.suite)
        if suite.questions:
            scores = [question.score for question in self.questions if question.score is not None]
            return fmean(scores) if scores else None
        result = self.entry.result
        if suite.failed_is_wrong and (result is None or (result.is_empty and result.end_reason != "agent_error")):
            return None  # Its one question was never asked.
        if self.entry.status == "failed" and suite.failed_is_wrong:
            return 0.0
        if result is not None and self.pool.by_levels:
            before = result.first_level - 1
            return 100 * min(max(result.levels_completed - before, 0) / max(result.played_levels - before, 1), 1)
        if result is not None:
            return result.played_score
        return None if suite.sums_rewards else 0.0  # No play earns 0, unless a score may be below that.

    @property
    def has_won(self) -> bool:
        return self.entry.result is not None and self.entry.result.won_played_levels

    @property
    def game_seed(self) -> int | None:
        """The seed that drew the game, where that was given apart or each seed is a game."""
        arguments, (suite, game) = self.entry.spec.settings.env_args if self.entry.spec else {}, self.entry.game
        if game in find_suite(suite).seeded_games and self.entry.seed is not None:
            return game_seed_of(arguments, self.entry.seed)
        return arguments.get("game_seed")

    @cached_property
    def key(self) -> str:
        """A short name that is the same wherever the report's runs are kept."""
        return sha256(os.fsencode(self.name)).hexdigest()[:10]

    @cached_property
    def storage(self) -> int:
        """The bytes of the run's records, without any page or video that was made from them."""
        return sum(stat.st_size for stat in record_files(self.entry.folder).values())

    @cached_property
    def questions(self) -> Sequence[Question]:
        """The run's questions, in a suite that counts those in place of games."""
        if not (self.pool and self.entry.result and (questions_of := find_suite(self.pool.suite).questions)):
            return ()
        try:
            with RunFolder(self.entry.folder) as run:
                return questions_of(run.turns)
        except (OSError, ValueError):  # Without its memory the run cannot count, and a caution says so.
            return ()

    @property
    def is_incomplete(self) -> bool:
        """Whether the run has a question that does not count."""
        is_unasked = self.pool and find_suite(self.pool.suite).failed_is_wrong and self.score is None
        return bool(is_unasked) or any(question.score is None for question in self.questions)


def count_outcomes(questions: Sequence[Question]) -> dict[str, int | None]:
    """How many questions had each of `OUTCOMES`; nothing if their suite does not tell. `None` is unknown."""
    counts, near = Counter(question.outcome for question in questions), [question.near_miss for question in questions]
    near_misses = None if None in near else near.count(True)
    return {"near_misses": near_misses} | {name: counts[name] for name in UNANSWERED} if any(counts) else {}


def make_rows(entries: Sequence[Entry]) -> list[Row]:
    tasks = {entry.folder: _task(entry.manifest) for entry in entries if entry.manifest}
    # A game with fewer baselines than levels would lose its score just as it is won, so all its runs count by levels.
    short = {tasks[e.folder] for e in entries if e.result and 0 < len(e.result.baseline_actions) < e.result.levels}
    tasks = {
        folder: task.model_copy(update={"baseline": None}) if task in short else task for folder, task in tasks.items()
    }
    versions: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task, _ in sorted(Counter(tasks.values()).items(), key=lambda item: (-item[1], repr(item[0]))):
        versions[task.suite, task.name].append(task)
    root = Path(os.path.commonpath([entry.folder.parent for entry in entries]))

    def row(entry: Entry, condition: Condition | None) -> Row:
        name, task = entry.folder.relative_to(root).as_posix(), tasks.get(entry.folder)
        if task is None and (planned := entry.planned):
            if not (known := versions.get((planned.suite, planned.game))):
                task = Task(suite=planned.suite, name=planned.game)
                pool = Pool(task.suite, find_suite(task.suite).baseline, is_warm_up=entry.is_warm_up)
                return Row(name, entry, condition, pool, task, entry.game_name)
            task = known[0]
        if task is None:
            return Row(name, entry, condition, None, None, "")
        rivals = versions[task.suite, task.name]
        edition = [rival for rival in rivals if rival.baseline == task.baseline].index(task)
        game = task.name if entry.game_name == entry.game[1] else entry.game_name
        game = f"{game} ({_version(task, rivals)})" if len(rivals) > 1 else game
        return Row(name, entry, condition, Pool(task.suite, task.baseline, edition, entry.is_warm_up), task, game)

    return [row(entry, condition) for entry, condition in zip(entries, assign_conditions(entries), strict=True)]


def natural(name: str) -> list[tuple[str, int]]:
    """A sort key that puts `game2` before `game10`."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d{0,18})", name)]


def _task(manifest: Manifest) -> Task:
    """What decides the game. An env with no `task` is named for its id, which leaves out the arguments that choose."""
    task, arguments, game = manifest.task, manifest.settings.env_args, str(manifest.settings.game)
    suite = find_suite(task.suite)
    named_for_id = task.name == game.rpartition(":")[2] or (game.endswith("()") and not suite.envs)
    items = [f"{name}={arguments[name]}" for name in suite.game_args if name in arguments and named_for_id]
    return task.model_copy(update={"name": " ".join([task.name, *items]), "fps": 0})


def _version(task: Task, rivals: Sequence[Task]) -> str:
    for marks in ([rival.version for rival in rivals], [rival.sha256[:8] for rival in rivals]):
        if (mark := marks[rivals.index(task)]) and marks.count(mark) == 1:
            return mark
    return f"{task.version} #{rivals.index(task) + 1}".strip()
