"""The tables for analysis: a row for each run, each level played, each question and each breaking point."""

from __future__ import annotations

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from vista_agents.storage.files import write_file
from vista_gym.outputs.breakdown import Breakdown, sum_of_part
from vista_gym.outputs.reports.breaking import BreakingRow
from vista_gym.outputs.reports.rows import OUTCOMES, Row, count_outcomes
from vista_gym.outputs.reports.usage import Breakdowns
from vista_gym.outputs.usage import UsageRow, usage_of
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.records import Result
from vista_gym.runs.spec import Budgets
from vista_gym.scoring import level_score
from vista_gym.suites.registry import find_suite

RUN = ("run", "suite", "game", "seed", "condition", "status")
GAME = ("counted_game", "game_seed")
BREAKING_POINTS = "breaking_points.csv"
COLUMNS = {
    "results.csv": (
        *RUN, "metric", "counted_score", *Result.model_fields, "tokens", "version", "sha256", "baseline", "agent",
        "model", "renderer", "stage", *Budgets.model_fields, "settings", "folder", "replay", *OUTCOMES, "played_score",
        *GAME,
    ),
    "levels.csv": (
        *RUN, *GAME, "agent", "model", "view", "level", "completed", "actions", "baseline_actions", "level_score",
        "tokens", "cost", "seconds",
    ),
    "questions.csv": (
        *RUN, "agent", "model", "view", "number", "question", "kind", "difficulty", "answer", "right_answer", "outcome",
        "near_miss", "score", "chance", "tokens", "cost",
    ),
    BREAKING_POINTS: ("condition", "suite", "setting", "value", "low", "high", "trials"),
}  # fmt: skip

type Fields = dict[str, Any]


def write_tables(
    folder: Path,
    rows: Sequence[Row],
    replays: Mapping[Path, str],
    breakdowns: Breakdowns,
    points: Sequence[BreakingRow],
) -> list[str]:
    """Write each table that has any row, and return their files' names."""
    played = {(row.pool, row.condition) for row in rows if row.entry.ran}
    tables: dict[str, list[list[Any]]] = defaultdict(list)
    for row in rows:
        run = _fields(row, (row.pool, row.condition) in played) | {"replay": replays.get(row.entry.folder)}
        parts: list[Iterable[Fields]] = [[{}], _levels(row, breakdowns.get(row.entry.folder)), _questions(row)]
        for (name, columns), lines in zip(COLUMNS.items(), parts, strict=False):
            for line in lines:
                tables[name].append([_cell(line.get(column, run.get(column))) for column in columns])
    for each in points:
        tables[BREAKING_POINTS].append([_cell(value) for value in (*each[:3], *astuple(each.point))])
    for name, cells in tables.items():
        csv.writer(text := io.StringIO()).writerows([COLUMNS[name], *cells])
        write_file(folder / name, text.getvalue())
    return list(tables)


def _levels(row: Row, breakdown: Breakdown | None) -> Iterator[Fields]:
    """The levels that the run finished or acted in. What they cost is known only if its usage was read."""
    if (result := row.entry.result) is None:
        return
    usage, baselines = {each.level: each for each in breakdown.levels} if breakdown else {}, result.baseline_actions
    for level, actions in enumerate(result.level_actions, 1):
        if ((completed := level <= result.levels_completed) or actions) and level >= result.first_level:
            baseline = baselines[level - 1] if level <= len(baselines) else None
            score = None if baseline is None else level_score(actions, baseline) * completed
            spent = {name: getattr(usage.get(level), name, None) for name in ("tokens", "cost", "seconds")}
            counts = {"actions": actions, "baseline_actions": baseline, "level_score": score}
            yield {"level": level, "completed": completed} | counts | spent


def _questions(row: Row) -> Iterator[Fields]:
    if not (row.questions and row.pool and (result := row.entry.result)):
        return
    requests, totals = defaultdict[int, list[UsageRow]](list), {"tokens": result.tokens, "cost": result.cost}
    if any(totals.values()):
        try:
            with RunFolder(row.entry.folder) as run:
                for request in usage_of(run, ()).rows:
                    requests[request.turn + 1].append(request)
        except (OSError, ValueError):  # The transcript is damaged, and the report says so.
            totals = dict.fromkeys(totals)
    answer_key = find_suite(row.pool.suite).answer_key
    for number, question in enumerate(row.questions, 1):
        key = answer_key(question.name) if answer_key else None
        spent = {name: sum_of_part([getattr(r, name) for r in requests[number]], totals[name]) for name in totals}
        own = {"number": number, "question": question.name, "right_answer": key and key.text}
        yield own | question._asdict() | spent


def _fields(row: Row, counted: bool) -> dict[str, Any]:
    entry, fields = row.entry, dict[str, Any](count_outcomes(row.questions))
    if entry.result:
        fields |= entry.result.model_dump() | {"tokens": entry.result.tokens}
    if row.task and row.pool:
        fields |= {"suite": row.task.suite, "game": row.task.name, "metric": row.pool.metric}
        fields |= {"version": row.task.version, "sha256": row.task.sha256, "baseline": row.pool.baseline}
    if entry.manifest:
        settings = entry.manifest.settings
        fields |= entry.manifest.budgets.model_dump() | {
            "agent": settings.agent.get("name"),
            "model": settings.agent.get("model"),
            "renderer": (settings.renderer or {}).get("name"),
            "view": settings.renderer,
            "stage": settings.stage,
            "settings": settings.model_dump(),
        }
    return fields | {
        "run": row.name,
        "seed": entry.seed,
        "counted_game": row.game,
        "game_seed": row.game_seed,
        "condition": row.condition and row.condition.label,
        "status": entry.status,
        "detail": entry.detail,
        "counted_score": row.score if counted else None,
        "folder": str(entry.folder),
    }


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        return json.dumps(value)
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value
