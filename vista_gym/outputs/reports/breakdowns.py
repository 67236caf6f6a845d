"""Reading each run's breakdown for a report. That takes all of its frames, so it is kept for the next report."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

from vista_agents.storage.files import write_file
from vista_gym.outputs.breakdown import Breakdown
from vista_gym.outputs.reports.rows import Row, natural
from vista_gym.outputs.usage import usage_of
from vista_gym.outputs.viewer.stamps import stamp_of
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.records import Record

CACHE = ".usage.json"
START_SECONDS = 2.0
"""`some` starts no run after this much CPU time."""
RUN_SECONDS = 5.0
"""`some` gives up a run that takes more CPU time."""


class _Cache(Record):
    runs: dict[str, tuple[str, Breakdown]]
    """For each run's `key`, its stamp and its breakdown."""


def read_breakdowns(rows: Sequence[Row], out: Path | None, which: str) -> tuple[dict[Path, Breakdown], int]:
    """The breakdowns by run folder, and how many runs there was no time for. `out` is where they are kept."""
    kept: dict[str, tuple[str, Breakdown]] = {}
    with contextlib.suppress(OSError, ValueError):
        kept = _Cache.read(out / CACHE).runs if out else {}
    current, unread = {}, 0
    stop = time.process_time() + {"some": START_SECONDS, "all": math.inf, "none": -math.inf}[which]
    # One game and seed after another, so that the conditions are measured on the same ones.
    played = sorted((row for row in rows if row.entry.result), key=lambda row: (row.entry.seed, natural(row.game)))
    for row in played:
        stamp = stamp_of(row.entry.folder)
        if row.key in kept and kept[row.key][0] == stamp:
            current[row.key] = kept[row.key]
        elif time.process_time() >= stop:
            unread += 1
        else:
            deadline = time.process_time() + RUN_SECONDS if which == "some" else math.inf
            try:
                with RunFolder(row.entry.folder) as run:
                    turns = run.turns
                    current[row.key] = stamp, Breakdown.of(run, turns, usage_of(run, turns), deadline)
            except TimeoutError:
                unread += 1
            except (OSError, ValueError, LookupError, TypeError):  # It is damaged, and counts among those not read.
                pass
    if out and current and current != kept:
        write_file(out / CACHE, _Cache(runs=current).model_dump_json().encode(errors="replace"))
    return {row.entry.folder: current[row.key][1] for row in played if row.key in current}, unread
