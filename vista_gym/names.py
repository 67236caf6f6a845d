"""Messages for a name that is not one of the valid ones."""

from collections.abc import Iterable
from difflib import get_close_matches


def unknown(kind: str, name: object, valid: Iterable[str]) -> ValueError:
    """The error for an unknown name, with the nearest valid ones.

    >>> unknown("game", "ls2O", ["ls20", "ft09"])
    ValueError("Unknown game 'ls2O'. Did you mean ls20?")
    """
    names = list(valid)
    near = get_close_matches(str(name).lower(), names, n=3, cutoff=0.5)
    hint = f"Did you mean {' or '.join(near)}?" if near else f"Choose from {', '.join(names)}."
    return ValueError(f"Unknown {kind} {name!r}. {hint}")
