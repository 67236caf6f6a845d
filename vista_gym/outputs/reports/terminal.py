"""The report as tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.constrain import Constrain
from rich.table import Table
from rich.text import Text

from vista_gym.outputs.reports import words
from vista_gym.outputs.reports.breaking import BreakingRow
from vista_gym.outputs.reports.figures import GROUPINGS, Section, Summary
from vista_gym.outputs.reports.rows import Row
from vista_gym.outputs.viewer import formats

GAP = 2
WIDTH = 80
MAX_TROUBLE = 10


def tables(
    sections: Sequence[Section], points: Sequence[BreakingRow], rows: Sequence[Row], notices: Sequence[str]
) -> Group:
    """The figures take `WIDTH` columns at most. The lines below them name paths, and so may use the whole terminal."""
    parts: list[RenderableType] = [Constrain(Group(*(p for section in sections for p in _section(section))), WIDTH)]
    parts += [breaking_points(points)] if points else []
    trouble = [row for row in rows if not row.entry.settled]
    for row in trouble[:MAX_TROUBLE]:
        parts.append(_text(f"{row.entry.status}: {row.name}. {row.entry.detail:.200}".rstrip(), "red"))
    if len(trouble) > MAX_TROUBLE:
        parts.append(_text(f"The page and results.csv list {len(trouble) - MAX_TROUBLE:,} more.", "red"))
    return Group(*parts, *(_text(notice, "yellow") for notice in notices))


def breaking_points(points: Sequence[BreakingRow]) -> Group:
    cells = ([each.condition, each.suite, each.setting, str(each.point), str(each.point.trials)] for each in points)
    table = _Table(["condition", "suite", "setting", "value (95% interval)", "trials"], cells)
    return Group(_text("Breaking points: half-way from the undamaged score to chance", "bold"), Constrain(table, WIDTH))


def _section(section: Section) -> Iterator[RenderableType]:
    yield _text(f"{section.pool.title}: {formats.count(section.size, section.unit)}", "bold")
    metric, won = section.metric, [section.suite.won_title] * words.has_wins(section)
    yield _Table(
        ["condition", metric, "95% interval", f"{section.unit}s", "runs", *won, "actions", "tokens", "cost"],
        (
            [
                summary.label,
                formats.figure(summary.score.value if summary.score else None) + words.MARK * summary.provisional,
                words.interval(summary.score),
                str(words.size(section, summary)),
                str(len(summary.rows)),
                *(words.won(section, summary) for _ in won),
                f"{summary.actions:,.0f}",
                formats.amount(summary.tokens),
                formats.dollars(summary.cost),
            ]
            for summary in section.summaries.values()
        ),
        break_at="actions",
    )
    for field, title in GROUPINGS.items():
        if values := section.values_of(field):
            rows = ([summary.label, *_scores_by(summary, field, values)] for summary in section.compared)
            yield _Table([f"by {title}", *map(str, values)], rows)
    for tally in words.tallies(section):
        yield _Table([tally.title, *tally.columns], ([s.label, *cells] for s, cells in tally.rows), "unreadable")
    if pairs := [pair for pair in section.pairs if pair.first is section.pairs[0].first]:
        yield _text(f"Each minus {pairs[0].first.label}, paired by {section.unit}", "bold")
        yield _Table(
            ["condition", "difference", "95% interval", f"{section.unit}s", "p"],
            (
                [
                    pair.second.label,
                    formats.figure(pair.difference.value if pair.difference else None, "+")
                    + words.MARK * pair.provisional,
                    words.interval(pair.difference, "+"),
                    str(pair.difference.games if pair.difference else 0),
                    words.p_value(pair),
                ]
                for pair in pairs
            ),
        )
    if any(summary.score and summary.score.interval for summary in section.scored):
        yield _text(words.method(section), "dim")
    yield from (_text(caution, "yellow") for caution in words.cautions(section))
    yield Text()


def _scores_by(summary: Summary, field: str, values: Sequence[object]) -> list[str]:
    scores, mark = summary.scores_by(field), words.MARK * summary.provisional
    return [f"{scores[value][0]:.0f}{mark}" if value in scores else "" for value in values]


class _Table:
    """A label, then figures. Those that do not fit go on in a second table, from `break_at`; none is ever cut short."""

    def __init__(self, titles: Sequence[str], rows: Iterable[Sequence[str]], break_at: str = "") -> None:
        self.titles, self.rows, self.break_at = titles, list(rows), break_at

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        widths = [max(map(cell_len, column)) for column in zip(self.titles, *self.rows, strict=True)]
        widths[0] = min(widths[0], max(options.max_width // 2 - 4, 1))

        def fit(columns: Iterable[int]) -> bool:
            return widths[0] + sum(GAP + widths[i] for i in columns) <= options.max_width

        figures = range(1, len(widths))
        parts: list[list[int]] = [[]]
        for i in figures:
            is_break = self.titles[i] == self.break_at and not fit(figures) and len(parts) == 1
            if parts[-1] and (is_break or not fit([*parts[-1], i])):
                parts.append([])
            parts[-1].append(i)
        for part in parts:
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0))
            for i in (0, *part):
                table.add_column(
                    _text(self.titles[i]), width=widths[i], justify="right" if i else "left", overflow="fold"
                )
            for row in self.rows:
                table.add_row(*(_text(row[i]) for i in (0, *part)))
            yield from (table, Text())


def _text(text: str, style: str = "") -> Text:
    """Text from a run folder, with no markup and no control code that a terminal would obey."""
    return Text(formats.printable(text), style)
