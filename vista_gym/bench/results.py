"""The figures of one run of the benchmark, and their Markdown tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median
from typing import Literal

type Unit = Literal["x", "seconds", "steps/s", "bytes", "MB"]
type Figures = dict[str, Figure]
"""What one part measures of one game, by short names."""


@dataclass(frozen=True)
class Figure:
    """One measurement of one game. A multiple, in the unit `x`, is above 1 if ours is the faster."""

    value: float
    unit: Unit
    measure: str = ""
    """Its row in the main table. Without one, it shows only among its game's figures."""
    count: int = 1
    """For a mean size in `bytes`, how many things it is the mean of."""


@dataclass(frozen=True)
class Benchmark:
    """What was measured, and how. `figures["steps"]["ls20"]["reset"].value` is the time of one reset."""

    method: str
    figures: Mapping[str, Mapping[str, Figures]]
    """By part, then by game. A part that does not depend on the games has the one key `""`."""
    skipped: Mapping[str, str]
    """For each part that was asked for and could not be measured, the reason."""

    def markdown(self, by_game: bool = False) -> str:
        """The method and one table of all the figures, multiples first; with `by_game`, also each game's figures."""
        rows = [
            _summary({game: figures[name] for game, figures in games.items()})
            for games in self.figures.values()
            for name, figure in next(iter(games.values())).items()
            if figure.measure
        ]
        rows.sort(key=lambda row: not row[1].endswith("x"))
        blocks = [self.method]
        if rows:
            blocks.append(_table(["Measure", "Result", "Slowest game"], rows))
        blocks += [f"Skipped {part}: {reason}." for part, reason in self.skipped.items()]
        for part, games in self.figures.items():
            if by_game and "" not in games:
                rows = [[game, *(_text(f.value, f.unit) for f in figures.values())] for game, figures in games.items()]
                blocks += [f"Each game's {part}:", _table(["Game", *next(iter(games.values()))], rows)]
        return "\n\n".join(blocks)


def _summary(by_game: Mapping[str, Figure]) -> list[str]:
    """One measure over the games: the geometric mean of speeds, the mean of sizes, and otherwise the median."""
    figures, values = list(by_game.values()), [figure.value for figure in by_game.values()]
    measure, unit = figures[0].measure, figures[0].unit
    if unit == "bytes":
        return [measure, _text(fmean(values, [figure.count for figure in figures]), unit), ""]
    result, worst = (geometric_mean(values), min(values)) if unit in ("x", "steps/s") else (median(values), max(values))
    slowest = list(by_game)[values.index(worst)] if len(by_game) == 1 or len(set(values)) > 1 else ""
    return [measure, _text(result, unit), slowest and f"{_text(worst, unit)}, {slowest}"]


def _text(value: float, unit: Unit) -> str:
    if unit == "seconds":
        return f"{1000 * value:,.{2 if value < 0.01 else 0}f} ms"
    return f"{value:.2f}x" if unit == "x" else f"{value:,.0f} {unit}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |"
        for row in (header, rule, *rows)
    )
