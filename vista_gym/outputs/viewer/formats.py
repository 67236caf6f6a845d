"""Numbers as text, the same in the replay, the report and the terminal. `None` is what was not measured."""

from __future__ import annotations


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def printable(text: str) -> str:
    """Text from a run folder on one line, with no control code."""
    return "".join(character if character.isprintable() else " " for character in text)


def figure(value: float | None, sign: str = "") -> str:
    return "n/a" if value is None else f"{value:{sign}z,.2f}"


def amount(value: float | None) -> str:
    if value is None:
        return "unknown"
    if value >= 1e9:
        return f"{value / 1e9:,.2f}B"
    return f"{value / 1e6:,.1f}M" if value >= 1e6 else f"{value:,.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return "<$0.0001" if 0 < cost < 0.00005 else f"${cost:,.{4 if 0 < cost < 0.1 else 2}f}"


def share(part: float | None, whole: float | None) -> str:
    """A percentage, which is 0% or 100% only if it is exactly that."""
    if part is None or whole is None:
        return "unknown"
    if not whole:
        return "n/a"
    percent = 100 * part / whole
    return "<1%" if 0 < percent < 1 else ">99%" if 99 < percent < 100 else f"{percent:.0f}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 100:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def storage(size: float | None) -> str:
    if size is None:
        return "unknown"
    if size < 1e6:
        return f"{size / 1e3:.0f} kB"
    return f"{size / 1e6:.1f} MB" if size < 1e9 else f"{size / 1e9:,.2f} GB"
