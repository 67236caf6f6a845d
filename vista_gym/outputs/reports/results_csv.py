"""`results.csv`: a row for each run."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vista_agents.storage.files import write_file
from vista_gym.outputs.reports.rows import OUTCOMES, Row, count_outcomes
from vista_gym.runs.records import Result
from vista_gym.runs.spec import Budgets

COLUMNS = (
    "run", "suite", "game", "seed", "condition", "status", "metric", "counted_score", *Result.model_fields, "tokens",
    "version", "sha256", "baseline", "agent", "model", "renderer", "stage", *Budgets.model_fields, "settings",
    "folder", "replay", *OUTCOMES,
)  # fmt: skip


def write_csv(path: Path, rows: Sequence[Row], replays: Mapping[Path, str]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    played = {(row.pool, row.condition) for row in rows if row.entry.ran}
    for row in rows:
        fields = _fields(row, (row.pool, row.condition) in played) | {"replay": replays.get(row.entry.folder)}
        writer.writerow({name: _cell(value) for name, value in fields.items()})
    write_file(path, text.getvalue())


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
            "stage": settings.stage,
            "settings": settings.model_dump(),
        }
    return fields | {
        "run": row.name,
        "seed": entry.seed,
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
