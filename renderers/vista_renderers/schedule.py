"""A view that changes as the game goes on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from vista_renderers.base import Renderer, validate_numbers
from vista_renderers.composite import MAX_VIEWS, Composite, view_number, views_of
from vista_renderers.grid import Grid
from vista_renderers.members import decoder_of
from vista_renderers.registry import RendererLike, built_in, make_renderer

MAX_TURNS = 1_000_000


@built_in("schedule")
@dataclass(frozen=True)
class Schedule(Composite):
    """Goes round `renderers`, to the next one with each level or after `every` turns.

    `view_at(schedule, turn, level)` gives a turn's view. The schedule's own methods are those of its first view.
    """

    renderers: Sequence[RendererLike] = ("image", "3d")
    every: Literal["level"] | int = "level"

    def __post_init__(self) -> None:
        if not isinstance(self.renderers, list | tuple) or not 1 <= len(self.renderers) <= MAX_VIEWS:
            raise ValueError(f"Schedule's renderers must be a list of 1 to {MAX_VIEWS} views, not {self.renderers!r}.")
        object.__setattr__(self, "renderers", tuple(map(make_renderer, self.renderers)))
        self._refuse_draws()
        if len(self.views) > MAX_VIEWS:
            raise ValueError(f"A renderer may change among {MAX_VIEWS} views at most, not {len(self.views)}.")
        if self.every != "level":
            try:
                validate_numbers(self, int, every=(1, MAX_TURNS))
            except ValueError:
                rule = f"'level' or a number of turns from 1 to {MAX_TURNS}"
                raise ValueError(f"Schedule's every must be {rule}, not {self.every!r}.") from None

    @cached_property
    def parts(self) -> tuple[Any, ...]:
        return tuple(self.renderers)

    @cached_property
    def views(self) -> tuple[Renderer, ...]:
        return tuple(view for part in self.parts for view in views_of(part))

    def view_number(self, turn: int, level: int) -> int:
        index = (level - 1 if self.every == "level" else turn // self.every) % len(self.parts)
        return sum(len(views_of(part)) for part in self.parts[:index]) + view_number(self.parts[index], turn, level)

    @property
    def decode(self) -> Callable[[Any], Grid]:
        """`decode(observation)` of the first view, if every view is lossless."""
        first, *_ = map(decoder_of, self.views)
        return first

    @cached_property
    def _inner(self) -> Renderer:
        return self.views[0]
