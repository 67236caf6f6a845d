"""`report.html`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from vista_gym.outputs.reports import plots, words
from vista_gym.outputs.reports.curves import Figures
from vista_gym.outputs.reports.figures import RESAMPLES, Section
from vista_gym.outputs.reports.replays import Links
from vista_gym.outputs.reports.rows import Row
from vista_gym.outputs.reports.usage import Breakdowns, ConditionUsage
from vista_gym.outputs.viewer.pages import fill_page

STACK_BELOW = 1100
"""The width in pixels at which the tables' rows become blocks."""


@dataclass(frozen=True)
class Contents:
    """All that the page shows, apart from its links to other files."""

    title: str
    sections: Sequence[Section]
    rows: Sequence[Row]
    notices: Sequence[str]
    figures: Figures
    breakdowns: Breakdowns


def report_page(contents: Contents, links: Links | None) -> Iterator[str]:
    """The page's parts. Without `links`, it stands alone and refers to no other file."""
    rows = contents.rows
    results = [row.entry.result for row in rows if row.entry.result]
    conditions = dict.fromkeys(row.condition for row in rows if row.condition)
    return fill_page(
        "report.html",
        ["browser.js", "report.js"],
        **vars(contents) | {"rows": sorted(rows, key=lambda row: row.entry.settled)},
        has_files=links is not None,
        links=links or Links(),
        numbers={condition: number for number, condition in enumerate(conditions)},
        tokens=sum(result.tokens or 0 for result in results),
        uncounted=sum(result.tokens is None for result in results),
        cost=sum(result.cost or 0 for result in results),
        unpriced=sum(result.cost is None for result in results),
        usage_of=lambda summary: ConditionUsage(summary, contents.breakdowns),
        search_words=_search_words,
        stack_below=STACK_BELOW,
        resamples=RESAMPLES,
        version=version("vista-gym"),
        words=words,
        plots=plots,
    )


def _search_words(row: Row) -> str:
    """What the filter finds a run by: also its agent and view, which its label leaves out if no other run differs."""
    entry, settings = row.entry, row.entry.spec and row.entry.spec.settings
    names = [row.game, row.condition and row.condition.label, entry.status, entry.result and entry.result.end_reason]
    if settings:
        names += [settings.agent.get("name"), settings.agent.get("model"), (settings.renderer or {}).get("name")]
    return " ".join(dict.fromkeys(re.findall(r"[^\s/]+", " ".join(map(str, filter(None, names))).lower())))
