"""A view that changes as the game goes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from vista_renderers.base import validate_numbers
from vista_renderers.composite import MAX_VIEWS, Alternatives, view_number, views_of
from vista_renderers.registry import RendererLike, built_in, make_renderer

MAX_TURNS = 1_000_000


@built_in("schedule")
@dataclass(frozen=True)
class Schedule(Alternatives):
    """Goes round `renderers`, to the next one with each level or after `every` turns.

    `view_at(schedule, turn, level)` gives a turn's view. The schedule's own methods are those of its first view.
    """

    renderers: Sequence[RendererLike] = ("image", "3d")
    every: Literal["level"] | int = "level"

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def view_number(self, turn: int, level: int) -> int:
        index = (level - 1 if self.every == "level" else turn // self.every) % len(self.parts)
        return sum(len(views_of(part)) for part in self.parts[:index]) + view_number(self.parts[index], turn, level)
