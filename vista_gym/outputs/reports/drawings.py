"""The files in `figures/`: each curve, and each section's scores, as SVG and as PDF for a paper."""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vista_agents.storage.files import write_file
from vista_gym.outputs.cache import Cache, stamp_of
from vista_gym.outputs.reports import plots
from vista_gym.outputs.reports.curves import Curve
from vista_gym.outputs.reports.figures import Section, Summary
from vista_gym.outputs.viewer.axes import tick
from vista_gym.outputs.viewer.formats import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FOLDER = "figures"
FORMATS = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""Each with the metadata that keeps a file the same from one day to the next."""
WIDTH = 5.5
"""In inches: a paper's usual width of text."""
MAX_CONDITIONS = 60
STYLE = {
    "font.size": 8, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False, "pdf.fonttype": 42,
    "svg.fonttype": "none", "svg.hashsalt": "0", "text.parse_math": False, "figure.constrained_layout.use": True,
}  # fmt: skip

type Subject = Curve | Section


def name_drawings(curves: Mapping[Section, Sequence[Curve]]) -> dict[Subject, str]:
    """What is drawn, each with its path from the report, without a suffix."""
    stems: dict[Subject, str] = {}
    for section, own in curves.items():
        names: dict[Subject, str] = {c: f"{'seeing and playing' * c.compares} {c.name} {c.context}" for c in own}
        has_intervals = any(summary.score and summary.score.interval for summary in section.scored)
        names |= (
            {section: "scores"}
            if has_intervals and len(section.compared) > 1 and len(section.scored) <= MAX_CONDITIONS
            else {}
        )
        for subject, name in names.items():
            stem = f"{FOLDER}/{re.sub(r'[^a-z0-9]+', '-', f'{section.suite.name} {name}'.lower()).strip('-')[:80]}"
            choices = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            stems[subject] = next(choice for choice in choices if choice not in stems.values())
    return stems


def write_drawings(stems: Mapping[Subject, str], out: Path, cache: Cache) -> None:
    stamps: dict[Section, str] = {}
    for subject, stem in stems.items():
        if (section := subject.section if isinstance(subject, Curve) else subject) not in stamps:
            figures = [(each.condition, each.score, each.provisional) for each in section.scored]
            stamps[section] = stamp_of(*(row.entry.folder for row in section.rows)) + repr(figures)
        stamp = stamps[section]
        if isinstance(subject, Curve):
            stamp += repr([list(subject.thumbnails), [(line.breaks, subject.path(line)) for line in subject.lines]])
        cache.keep_files([f"{stem}.{suffix}" for suffix in FORMATS], stamp, partial(_write, subject, out / stem))


def _write(subject: Subject, stem: Path) -> None:
    from matplotlib import style

    # The font lacks some scripts. An SVG file's reader has fonts of its own.
    with style.context(["default", STYLE]), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = _draw_curve(subject) if isinstance(subject, Curve) else _draw_scores(subject)
        for suffix, metadata in FORMATS.items():
            figure.savefig(file := io.BytesIO(), format=suffix, metadata=metadata)
            write_file(stem.with_suffix(f".{suffix}"), file.getvalue())


def _draw_curve(curve: Curve) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    strip = min(0.9, WIDTH / len(curve.thumbnails)) if curve.thumbnails else 0
    figure = Figure((WIDTH, 2.7 + 0.17 * len(curve.lines) + strip))
    heights = [2, strip] if strip else [2]
    grid = figure.add_gridspec(len(heights), max(len(curve.thumbnails), 1), height_ratios=heights)
    axes, legend = figure.add_subplot(grid[0, :]), list[tuple[Any, str]]()
    for number, line in enumerate(curve.lines):
        # Lines are moved a little apart, so that equal scores do not hide each other.
        places = [curve.at(value) + number - (len(curve.lines) - 1) / 2 for value, _ in line.points]
        summaries = [summary for _, summary in line.points]
        axes.plot(places, _scores(summaries), "o", color=line.colour, ms=4)
        _mark_intervals(axes, places, summaries, line.colour, upright=True)
        style: Any = "-" if curve.is_dose else "none"
        axes.plot(*zip(*curve.path(line), strict=True), linestyle=style, color=line.colour)
        label = ": ".join(map(str, filter(None, (line.agent, line.breaks))))
        handle = Line2D([], [], linestyle=style, marker="o", ms=4, color=line.colour)
        legend.append((handle, label + " (hollow: provisional)" * any(each.provisional for each in summaries)))
        if band := curve.band(line):
            axes.axvline(band[0], color=line.colour, linewidth=1)
            axes.axvspan(*band[1:], color=line.colour, alpha=0.12, linewidth=0)
        for score in _scores([line.undamaged] if line.undamaged else []):
            reference = axes.axhline(score, color=line.colour, linestyle="--", linewidth=0.9)
            legend.append((reference, f"{line.agent}, undamaged view" if curve.lines[1:] else "undamaged view"))
    for name, score in curve.chances.items():
        legend.append((axes.axhline(score, color="0.3", linestyle=":", linewidth=1.1), name))
    axes.set_xticks(list(curve.ticks), curve.ticks.values())
    axes.set_yticks(curve.y.ticks)
    axes.set(xlabel=_short(curve.name + " (log scale)" * curve.x.log), ylabel=_short(curve.metric))
    subject = "Seeing and playing" if curve.compares else curve.section.suite.title
    axes.set_title(_short(f"{subject} {curve.context}: 95% intervals".replace(" :", ":")), fontsize=8)
    handles, labels = zip(*legend, strict=True)
    columns = 3 if max(map(len, labels)) < 28 else 2 if max(map(len, labels)) < 44 else 1
    figure.legend(handles, list(map(_short, labels)), loc="outside upper center", ncols=columns)
    for column, (value, picture) in enumerate(curve.thumbnails.items()):
        thumbnail = figure.add_subplot(grid[1, column], xticks=[], yticks=[], xlabel=tick(value), frame_on=False)
        thumbnail.imshow(picture, interpolation="none")
    return figure


def _draw_scores(section: Section) -> Figure:
    from matplotlib.figure import Figure

    figure, summaries = Figure((WIDTH, 0.8 + 0.2 * len(section.scored))), section.scored
    axes, places = figure.add_subplot(), range(len(summaries))
    axes.plot(_scores(summaries), places, "o", color=plots.colour(0), ms=4)
    _mark_intervals(axes, places, summaries, plots.colour(0), upright=False)
    axes.set_yticks(places, [textwrap.fill(_short(summary.label), 50) for summary in summaries])
    axes.set_xticks(plots.axis_of(summary.score for summary in summaries).ticks)
    hollow = "; hollow: provisional" * any(summary.provisional for summary in summaries)
    axes.set(ylim=(len(summaries) - 0.5, -0.5), xlabel=_short(f"{section.metric} (95% intervals{hollow})"))
    axes.set_title(_short(section.suite.title), fontsize=8)
    axes.grid(axis="x", color="0.9")
    return figure


def _mark_intervals(
    axes: Axes, places: Iterable[float], summaries: Iterable[Summary], colour: str, *, upright: bool
) -> None:
    """Draw each score's interval, and hollow the points that are provisional."""
    for place, summary in zip(places, summaries, strict=True):
        if (score := summary.score) and score.interval:
            axes.plot(*([place] * 2, score.interval)[:: 1 if upright else -1], color=colour, alpha=0.3, linewidth=1.5)
        if score and summary.provisional:
            axes.plot(*(place, score.value)[:: 1 if upright else -1], "o", color=colour, mfc="white", ms=4)


def _scores(summaries: Iterable[Summary]) -> list[float]:
    return [summary.score.value for summary in summaries if summary.score]


def _short(text: str) -> str:
    return printable(text if len(text) <= 90 else text[:89] + "…")
