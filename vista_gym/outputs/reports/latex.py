"""`results.tex`: each section's conditions as a table for a paper."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from vista_gym.outputs.reports import words
from vista_gym.outputs.reports.figures import Section
from vista_gym.outputs.statistics import Estimate
from vista_gym.outputs.viewer import formats

FILE = "results.tex"
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After the end of a row, these would be its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", words.MARK: r"\dag{}"}
)


def latex_tables(sections: Sequence[Section]) -> str:
    lines = [r"% Needs \usepackage{booktabs}.", *(line for each in sections if each.scored for line in _table(each))]
    return "\n".join(lines) + "\n"


def _table(section: Section) -> Iterator[str]:
    first, *others = section.scored
    titles = ["Condition", f"{section.unit.title()}s", f"{section.metric} [95% interval]"]
    titles += ["Difference [95% interval]", "p"] * bool(others)
    against = f" Differences are from {first.label}." * bool(others)
    caption = " ".join([f"{section.pool.title}.{against}", words.method(section), *words.cautions(section)])
    yield from (r"\begin{table}", r"\centering\small", rf"\caption{{{_text(caption)}}}", r"\smallskip")
    yield from (rf"\begin{{tabular}}{{l{'r' * (len(titles) - 1)}}}", r"\toprule", _row(map(_text, titles)), r"\midrule")
    for summary in section.scored:
        cells = [_text(summary.label), str(words.size(section, summary)), _figure(summary.score, summary.provisional)]
        if summary is not first:
            pair = section.compare(first.label, summary.label)
            cells += [_figure(pair.difference, pair.provisional, "+"), _text(words.p_value(pair))]
        yield _row(cells)
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}")


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _figure(estimate: Estimate | None, provisional: bool, sign: str = "") -> str:
    if estimate is None:
        return "n/a"
    value, *ends = (f"${each:{sign}z.1f}$" for each in (estimate.value, *(estimate.interval or ())))
    return value + _text(words.MARK * provisional) + (f" [{', '.join(ends)}]" if ends else "")


def _text(text: str) -> str:
    return formats.printable(text).translate(_ESCAPES)
