"""The report as tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from vista_gym.reports import words
from vista_gym.reports.figures import Section
from vista_gym.reports.rows import Row

MAX_PAIRS = 10
MAX_TROUBLE = 10


def tables(sections: Sequence[Section], rows: Sequence[Row], notices: Sequence[str]) -> Group:
    parts = [part for section in sections for part in _section(section)]
    trouble = [row for row in rows if not row.entry.settled]
    for row in trouble[:MAX_TROUBLE]:
        parts.append(_text(f"{row.entry.status}: {row.name}. {row.entry.detail:.200}".rstrip(), "red"))
    if len(trouble) > MAX_TROUBLE:
        parts.append(_text(f"The page and results.csv list {len(trouble) - MAX_TROUBLE:,} more.", "red"))
    return Group(*parts, *(_text(notice, "yellow") for notice in notices))


def _section(section: Section) -> Iterator[RenderableType]:
    yield _text(f"{section.pool.title}: {words.count(len(section.games), 'game')}", "bold")
    metric, won = section.metric.label, words.won_title(section)
    yield _table(
        ["condition", metric, "95% interval", "games", "runs", won, "actions", "tokens", "cost"],
        (
            [
                summary.label,
                words.figure(summary.score and summary.score.value) + words.MARK * summary.provisional,
                words.interval(summary.score),
                str(len(summary.runs)),
                str(len(summary.rows)),
                words.won(section, summary),
                f"{summary.actions:,.0f}",
                words.amount(summary.tokens),
                words.dollars(summary.cost),
            ]
            for summary in section.summaries.values()
        ),
    )
    pairs = section.pairs
    if len(pairs) > MAX_PAIRS:
        pairs = [pair for pair in pairs if pair.first is pairs[0].first]
    if pairs:
        yield _table(
            ["paired by game", "against", "difference", "95% interval", "games"],
            (
                [
                    pair.second.label,
                    pair.first.label,
                    words.figure(pair.difference and pair.difference.value, "+")
                    + words.MARK * (pair.first.provisional or pair.second.provisional),
                    words.interval(pair.difference, "+"),
                    str(pair.difference.games if pair.difference else 0),
                ]
                for pair in pairs
            ),
            labels=2,
        )
    yield from (_text(caution, "yellow") for caution in words.cautions(section))
    yield Text()


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> Table:
    # A narrow terminal folds the labels first, and never cuts a figure short.
    columns = [Column(title, overflow="fold", min_width=8) for title in titles[:labels]]
    columns += [Column(title, justify="right", no_wrap=True) for title in titles[labels:]]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _text(text: str, style: str = "") -> Text:
    """Text from a run folder, with no markup and no control code that a terminal would obey."""
    return Text("".join(character if character.isprintable() else " " for character in text), style)
