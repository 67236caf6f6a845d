"""Errors for a name or a number that is not one of the valid ones."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


def unknown(kind: str, name: object, valid: Iterable[str]) -> ValueError:
    """The error for an unknown name, with the nearest valid ones.

    >>> unknown("game", "ls2O", ["ls20", "ft09"])
    ValueError("Unknown game 'ls2O'. Did you mean ls20?")
    """
    names = list(valid)
    near = get_close_matches(str(name).lower(), names, n=3, cutoff=0.5)
    hint = f"Did you mean {' or '.join(near)}?" if near else f"Choose from {', '.join(names)}."
    return ValueError(f"Unknown {kind} {name!r}. {hint}")


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """An argument as an `int`. Raises a `ValueError` unless it is an integer from `least` to `most`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= (most or int(value)):
        return int(value)
    span = f"of {least} or more" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be an integer {span}, not {value!r}.")
