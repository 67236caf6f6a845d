"""Reports over run folders: a terminal table, `results.csv` and `report.html`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rich.console import Group

from vista_agents.storage.files import write_file
from vista_gym.names import unknown
from vista_gym.outputs.cache import Cache
from vista_gym.outputs.notebook import framed
from vista_gym.outputs.reports import words
from vista_gym.outputs.reports.curves import draw_figures
from vista_gym.outputs.reports.figures import Section, make_sections
from vista_gym.outputs.reports.page import Contents, report_page
from vista_gym.outputs.reports.replays import build_pages
from vista_gym.outputs.reports.results_csv import write_csv
from vista_gym.outputs.reports.rows import Row, make_rows
from vista_gym.outputs.reports.terminal import tables
from vista_gym.outputs.reports.usage import read_breakdowns
from vista_gym.outputs.viewer.pages import page_text, write_page
from vista_gym.runs.finding import Source, as_paths, find_entries

__all__ = ["Report", "report", "report_html"]

CHOICES = ("some", "all", "none")


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` made: its files, and the figures in them."""

    path: Path
    """`report.html`."""
    csv_path: Path
    sections: list[Section]
    """The figures, for each set of runs that may share a mean."""
    rows: list[Row]
    notices: list[str]
    figures: list[Path]
    """The SVG file of each curve."""
    _contents: Contents

    def table(self) -> Group:
        """The figures and their cautions, for `rich.print`."""
        return tables(self.sections, self.rows, self.notices)

    def __repr__(self) -> str:
        return f"<Report of {words.count(len(self.rows), 'run')} at {self.path}>"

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
        out: The folder for `report.html`, `results.csv` and `replays/`. By default the one given, or with several,
            `report` in the current folder.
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
        breakdowns = read_breakdowns(rows, usage, cache)
    sections, notices = make_sections(rows), notices + faults
    figures = draw_figures(sections)
    contents = Contents(target.resolve().name, sections, rows, notices, figures, breakdowns)
    files = {target / link: svg for drawn in figures.values() for link, svg in drawn}
    for path, svg in files.items():
        write_file(path, svg.encode(errors="replace"))  # Its settings were blanked when they were stored.
    made = Report(target / "report.html", target / "results.csv", sections, rows, notices, list(files), contents)
    write_csv(made.csv_path, rows, links.replays)
    write_page(made.path, report_page(contents, links))
    return made


def report_html(source: Report | Source | Iterable[Source], *, usage: str = "some") -> str:
    """A report's page as one string, which also works as the `srcdoc` of a sandboxed frame.

    No file is written, and the page links to none.

    Args:
        source: A `Report`, or the folders to report on.
        usage: As for `report`. A `Report` keeps what it has read.
    """
    _check_choice("usage", usage)
    if isinstance(source, Report):
        return page_text(report_page(source._contents, None))
    rows, notices = _find_rows(paths := as_paths(source))
    sections, title = make_sections(rows), _default_folder(paths).resolve().name
    contents = Contents(
        title, sections, rows, notices, draw_figures(sections), read_breakdowns(rows, usage, Cache(None))
    )
    return page_text(report_page(contents, None))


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
        notices.append(f"In no mean, as the game and condition are unknown: {words.count(strays, 'unreadable run')}.")
    return rows, notices
