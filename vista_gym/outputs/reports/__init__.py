"""Reports over run folders: a terminal table, `report.html`, and tables and figures as files."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from rich.console import Group

from vista_agents.storage.files import write_file
from vista_gym.names import unknown
from vista_gym.outputs.cache import Cache
from vista_gym.outputs.reports import latex, plots, words
from vista_gym.outputs.reports.breaking import BreakingRow
from vista_gym.outputs.reports.csv_tables import write_tables
from vista_gym.outputs.reports.curves import MAX_CURVES, Curve, compare_seeing_with_playing, find_curves
from vista_gym.outputs.reports.drawings import name_drawings, write_drawings
from vista_gym.outputs.reports.figures import GROUPINGS, Section, make_sections
from vista_gym.outputs.reports.replays import Links, build_pages
from vista_gym.outputs.reports.rows import Row, make_rows
from vista_gym.outputs.reports.terminal import tables
from vista_gym.outputs.reports.usage import Breakdowns, ConditionUsage, read_breakdowns
from vista_gym.outputs.viewer import formats
from vista_gym.outputs.viewer.pages import fill_page, framed, page_text, write_page
from vista_gym.runs.finding import Source, as_paths, find_entries

__all__ = ["Report", "report", "report_html"]

CHOICES = ("some", "all", "none")
STACK_BELOW = 1100
"""The width in pixels at which the tables' rows become blocks."""


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` made: its files, and the figures in them."""

    path: Path
    """`report.html`."""
    sections: list[Section]
    """The figures, for each set of runs that may share a mean."""
    rows: list[Row]
    notices: list[str]
    breaking_points: list[BreakingRow]
    """The rows of `breaking_points.csv`."""
    _curves: dict[Section, list[Curve]]
    _breakdowns: Breakdowns

    @property
    def csv_path(self) -> Path:
        return self.path.with_name("results.csv")

    @property
    def figures(self) -> list[Path]:
        """The SVG file of each curve. A PDF file of the same name is beside it."""
        stems = name_drawings(self._curves)
        return [self.path.parent / f"{stem}.svg" for subject, stem in stems.items() if isinstance(subject, Curve)]

    def table(self) -> Group:
        """The figures and their cautions, for `rich.print`."""
        return tables(self.sections, self.breaking_points, self.rows, self.notices)

    def __repr__(self) -> str:
        return f"<Report of {formats.count(len(self.rows), 'run')} at {self.path}>"

    def _repr_html_(self) -> str:
        return framed(report_html(self), "The report")


def report(
    folders: Source | Iterable[Source],
    out: str | os.PathLike[str] | None = None,
    *,
    replays: str = "some",
    usage: str = "some",
) -> Report:
    """Report on every run in or under `folders`. The same runs give the same report, on any machine.

    Args:
        folders: Run folders or `Run`s, or folders that hold runs.
        out: The folder for `report.html`, the tables, `figures/` and `replays/`. By default the one given, or with
            several, `report` in the current folder.
        replays: Which replays and comparisons to link to: `all`, `none`, or `some`, which is as many as hold
            20,000 turns.
        usage: Which runs to read in full, for their usage by level and by tool: `all`, `none`, or `some`, which is
            one game and seed after another until 50,000 actions are read.
    """
    _check_choice("replays", replays)
    _check_choice("usage", usage)
    paths = as_paths(folders)
    rows, notices = _find_rows(paths)
    target = _default_folder(paths) if out is None else Path(out).expanduser()
    if target.is_file() or target.suffix in (".html", ".csv"):
        raise ValueError(f"{target} names a file. Give the folder in which to write report.html and results.csv.")

    with contextlib.closing(Cache(target)) as cache:
        links, faults = build_pages(rows, target, replays, cache)
        made = _make_report(target, rows, notices + faults, read_breakdowns(rows, usage, cache))
        write_drawings(name_drawings(made._curves), target, cache)
    write_file(target / latex.FILE, latex.latex_tables(made.sections))
    files = [*write_tables(target, rows, links.replays, made._breakdowns, made.breaking_points), latex.FILE]
    write_page(made.path, _page(made, links, files))
    return made


def report_html(source: Report | Source | Iterable[Source], *, usage: str = "some") -> str:
    """A report's page as one string, which also works as the `srcdoc` of a sandboxed frame.

    No file is written, and the page links to none.

    Args:
        source: A `Report`, or the folders to report on.
        usage: As for `report`. A `Report` keeps what it has read.
    """
    _check_choice("usage", usage)
    if not isinstance(source, Report):
        rows, notices = _find_rows(paths := as_paths(source))
        source = _make_report(_default_folder(paths), rows, notices, read_breakdowns(rows, usage, Cache(None)))
    return page_text(_page(source, None))


def _make_report(folder: Path, rows: list[Row], notices: list[str], breakdowns: Breakdowns) -> Report:
    sections = make_sections(rows)
    found = [curve for section in sections for curve in find_curves(section)]
    points = [
        BreakingRow(
            " / ".join(filter(None, (line.agent, curve.context))), curve.section.suite.name, curve.name, line.breaks
        )
        for curve in found
        for line in curve.lines
        if line.breaks
    ]
    drawn = [*compare_seeing_with_playing(found), *found]
    curves = {section: [curve for curve in drawn if curve.section is section][:MAX_CURVES] for section in sections}
    return Report(folder / "report.html", sections, rows, notices, points, curves, breakdowns)


def _check_choice(name: str, choice: str) -> None:
    if choice not in CHOICES:
        raise unknown(f"choice of {name}", choice, CHOICES)


def _default_folder(paths: list[Path]) -> Path:
    return paths[0] if len({path.resolve() for path in paths}) == 1 else Path("report")


def _find_rows(paths: list[Path]) -> tuple[list[Row], list[str]]:
    """A row for each run, and what a reader must know of those that could not be found or placed."""
    entries, notices = find_entries(paths)
    if not entries:
        places = ", ".join(map(str, paths)) or "an empty list"
        raise ValueError(" ".join([f"There is no run in {places}: a run folder holds run.json.", *notices]))
    rows = make_rows(entries)
    if strays := sum(row.pool is None for row in rows):
        notices.append(f"In no mean, as the game and condition are unknown: {formats.count(strays, 'unreadable run')}.")
    return rows, notices


def _page(made: Report, links: Links | None, files: Sequence[str] = ()) -> Iterator[str]:
    """The page's parts. Without `links`, it stands alone and refers to no other file."""
    rows = made.rows
    results = [row.entry.result for row in rows if row.entry.result]
    conditions = dict.fromkeys(row.condition for row in rows if row.condition)
    return fill_page(
        "report.html",
        ["browser.js", "report.js"],
        title=made.path.parent.resolve().name,
        sections=made.sections,
        rows=sorted(rows, key=lambda row: row.entry.settled),
        notices=made.notices,
        curves=made._curves,
        drawings=name_drawings(made._curves) if links else {},
        files=files,
        groupings=GROUPINGS,
        links=links or Links(),
        numbers={condition: number for number, condition in enumerate(conditions)},
        tokens=sum(result.tokens or 0 for result in results),
        uncounted=sum(result.tokens is None for result in results),
        cost=sum(result.cost or 0 for result in results),
        unpriced=sum(result.cost is None for result in results),
        usage_of=lambda summary: ConditionUsage(summary, made._breakdowns),
        search_words=_search_words,
        stack_below=STACK_BELOW,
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
