"""The replays and comparisons that a report links to."""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vista_gym.outputs.cache import Cache, stamp_of
from vista_gym.outputs.reports.rows import Row
from vista_gym.outputs.viewer import run_page
from vista_gym.outputs.viewer.frames import Painter
from vista_gym.outputs.viewer.pages import write_page
from vista_gym.runs.folder import RunFolder
from vista_renderers.registry import factories_in

MAX_TURNS = {"some": 20_000, "all": math.inf, "none": 0}
"""For each choice of `replays`, how many turns its pages hold together."""
PAGE_TURNS = 50
"""However short a run is, packing it takes as long as this many more turns would."""
LOSSY_TURNS = 100
"""A frame of a lossy view takes as long as this many turns, since noise is slow to draw and to compress."""
BYTES_PER_TURN = 30_000
"""Any other frame that the page cannot draw takes five turns, and one more for each this many of its bytes."""
QUESTION_BYTES, QUESTION_TURNS = 8_000_000, 600
"""Under `some`, the most that a run of questions spends on pictures, and what that counts as. So each point of a noisy
curve gets its page, with ten or so pictures of missed questions."""
MAX_FAULTS = 3

type Page = tuple[Row, ...]
"""The run of a replay, or the two of a comparison."""


@dataclass(frozen=True)
class Links:
    """The pages that were built, by run folder, as paths from the report."""

    replays: dict[Path, str] = field(default_factory=dict)
    comparisons: dict[Path, tuple[Row, str]] = field(default_factory=dict)
    """Each with the run beside which it shows this one."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many pages of each kind, `replay` or `comparison`, were not chosen."""


def build_pages(rows: Sequence[Row], out: Path, which: str, cache: Cache) -> tuple[Links, list[str]]:
    """The links, and why any replay could not be built."""
    pages = _by_interest([row for row in rows if row.entry.result])
    links, faults = Links(left_out=Counter(map(_kind, pages))), []
    for page in _within(pages, MAX_TURNS[which]):
        links.left_out[_kind(page)] -= 1
        try:
            link = _build(page, out, cache, QUESTION_BYTES if which == "some" else None)
        except Exception as error:  # Whatever a damaged run or a missing renderer raises, the figures stand.
            faults += [f"{page[0].name} has no replay: {error}"] * (len(page) == 1)
            continue
        if len(page) == 1:
            links.replays[page[0].entry.folder] = link
        else:
            links.comparisons[page[1].entry.folder] = page[0], link
    if len(faults) > MAX_FAULTS:
        faults[MAX_FAULTS:] = [f"{len(faults) - MAX_FAULTS:,} more replays could not be built."]
    return links, faults


def _pair_runs(rows: Iterable[Row]) -> Iterator[tuple[Row, Row]]:
    """Each run that has a record, after the first one of its game and seed, if that is of another condition."""
    firsts: dict[object, Row] = {}
    for row in (row for row in rows if row.entry.result):
        first = firsts.setdefault((row.pool, row.game, row.entry.seed), row)
        if first.condition != row.condition:
            yield first, row


def _kind(page: Page) -> str:
    return "replay" if len(page) == 1 else "comparison"


def _within(pages: Iterable[Page], most: float) -> Iterator[Page]:
    """The first pages that hold `most` turns together. One that has more by itself is passed over."""
    left = most
    for page in pages if most else ():
        turns = sum(map(_turns_of, page)) if most < math.inf else 0
        if turns <= left:
            left -= turns
            yield page
        elif turns <= most:
            return


def _turns_of(row: Row) -> int:
    """How much work it is to pack a run, counted in turns."""
    turns = PAGE_TURNS + (row.entry.result.actions if row.entry.result else 0)
    with contextlib.suppress(Exception), RunFolder(row.entry.folder) as run:  # Building its page says what is wrong.
        if not Painter(run.memory, history := run.turns).in_page:
            is_lossy = not run.memory.is_lossless
            each = LOSSY_TURNS if is_lossy else 5 + np.asarray(run.memory.frames(0)[-1]).nbytes // BYTES_PER_TURN
            stills = each * sum(turn.frame_count for turn in history)
            turns += min(stills, QUESTION_TURNS) if row.questions else stills
    return turns


def _build(page: Page, out: Path, cache: Cache, still_bytes: int | None) -> str:
    """Write a page, unless the very same is there already, and return its path from the report."""
    folders = [row.entry.folder for row in page]
    slug = re.sub(r"[^A-Za-z0-9]+", "-", folders[-1].name)[:60]
    link = f"{_kind(page)}s/{slug}-{'-'.join(row.key for row in page)}.html"
    path, stamp = out / link, stamp_of(*folders)  # Before reading, since a live run moves on.
    stamp += repr([still_bytes, *map(_renderer_here, folders)])
    back = f"../report.html#run-{page[-1].key}"
    cache.keep_files([link], stamp, lambda: write_page(path, run_page(*folders, report=back, still_bytes=still_bytes)))
    return link


def _renderer_here(folder: Path) -> tuple[int, str | None]:
    """What a page depends on besides its run: how much of the run's renderer is installed, and any edit of it."""
    with RunFolder(folder) as run:
        return len(list(factories_in(run.memory.settings["renderer"]))), run.view_change()


def _by_interest(rows: Sequence[Row]) -> list[Page]:
    """The conditions in turn, models first: runs that broke, then low scores; and the pairs with the widest gaps."""
    replays: list[Page] = [(row,) for row in sorted(rows, key=lambda row: (row.entry.settled, row.score or 0))]
    pairs = sorted(_pair_runs(rows), key=lambda pair: -abs((pair[0].score or 0) - (pair[1].score or 0)))
    places, taken = [], Counter[object]()
    for page in (*replays, *pairs):
        queue = page[-1].pool, page[-1].condition, len(page)
        is_paid = bool((result := page[-1].entry.result) and result.tokens != 0)
        places.append(((taken[queue], not is_paid), page))
        taken[queue] += len(page) ** 2  # A comparison takes twice as long, and gets half the turns that replays do.
    return [page for _, page in sorted(places, key=lambda place: place[0])]
