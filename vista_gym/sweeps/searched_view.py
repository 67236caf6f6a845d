"""A renderer's table in which one number is `{ search = [lo, hi] }`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from vista_gym.names import whole_number
from vista_gym.outputs.psychometric import doses_between
from vista_gym.runs.identity import canonical
from vista_gym.views import is_dose, is_reference, reference_views
from vista_renderers import renderer_spec

GAMES = 40
"""How many games a search plays, unless the sweep has more or the table says."""
MAX_GAMES = 2000

type Path = tuple[str | int, ...]


class SearchedView:
    """The views that a search chooses among. Raises a `ValueError` unless the table has one sound search."""

    def __init__(self, table: Any) -> None:
        (self._path, search), *others = searches_in(table)
        if not self._path:
            raise ValueError("A search stands for one number of a view, such as `noise` in the table of `degrade`.")
        self._table, self.key = table, canonical(table)
        self.setting = ".".join(map(str, ("renderer", *self._path)))
        name, span = self.setting.removeprefix("renderer."), search["search"]
        if others:
            raise ValueError("A view can have one search. For another number, list the view again or use { sweep }.")
        is_pair = isinstance(span, list) and len(span) == 2
        if not (is_pair and all(type(end) in (int, float) and math.isfinite(end) for end in span)):
            raise ValueError(f"A search over {name} is {{ search = [lo, hi] }} with two numbers, not {span!r}.")
        if span[0] >= span[1]:
            raise ValueError(f"The search over {name} has an empty or reversed range, {span}. The lower end is first.")
        for key in search.keys() - {"search", "games"}:
            raise ValueError(f"Beside `search`, a table may only say how many `games` it plays; not `{key}`.")
        self._games = whole_number("games", search["games"], 4, MAX_GAMES) if "games" in search else None
        self.span: tuple[float, float] = span[0], span[1]
        self.description = f"{name} from {span[0]:g} to {span[1]:g}"
        try:
            ends = [self.at(end) for end in span]
        except (ValueError, TypeError) as error:
            raise ValueError(f"{name} cannot be searched from {span[0]} to {span[1]}: {error}") from None
        kept = [_at(end, self._path) for end in ends] if is_dose(self.setting) else []
        if kept != span or any(isinstance(end, bool) for end in kept):
            raise ValueError(f"{name} is no number whose size matters, so it cannot be searched.")
        if not (references := reference_views(ends, self.setting)):
            raise ValueError(f"A search over {name} needs a default for each setting, to compare with that view.")
        self.undamaged = references[0]
        self.is_whole = all(isinstance(end, int) for end in kept)
        doses = doses_between(*span, whole=self.is_whole)
        self.values = [dose for dose in doses if not is_reference(self.at(dose), self.undamaged)]

    def at(self, value: float) -> dict[str, Any]:
        """The spec of the view with this value."""
        return renderer_spec(_with(self._table, self._path, value))

    def runs_for(self, games: int) -> int:
        """How many runs a search has, in a sweep with so many games and seeds."""
        return self._games or max(games, GAMES)


def searches_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each table at any depth that has the key `search`, with the keys that lead to it."""
    if isinstance(value, dict) and "search" in value and "name" not in value:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from searches_in(item, (*path, key))


def _at(table: Any, path: Path) -> Any:
    return _at(table[path[0]], path[1:]) if path else table


def _with(table: Any, path: Path, value: float) -> Any:
    if not path:
        return value
    changed = table.copy()
    changed[path[0]] = _with(table[path[0]], path[1:], value)
    return changed
