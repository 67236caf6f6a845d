"""A view that each episode draws at random."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import repeat
from typing import Any

from vista_renderers.base import Renderer
from vista_renderers.composite import Alternatives
from vista_renderers.registry import built_in, has_draw, make_renderer, renderer_spec

type Spec = dict[str, Any]


@built_in("draw")
@dataclass(frozen=True, eq=False)
class Draw(Alternatives):
    """One of `renderers` for each episode, in which each `{"draw": [low, high]}` is a number from that range.

    The number is whole, with both ends included, unless either end is real. An env gives the spec that it drew as
    `info["view"]`. The draw's own methods are those of its first view, at the low ends.
    """

    renderers: Sequence[Any] = ("image", "skin")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "renderers", tuple(map(_spelled_out, self.renderers)))
        for other in (part for part in self.parts if part.space != self.parts[0].space):
            raise ValueError(
                f"The views of a draw must have one shape, but {self.parts[0]} gives {self.parts[0].space} and {other} "
                f"gives {other.space}. Wrap them in `resize`."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Draw) and self.renderers == other.renderers

    def __hash__(self) -> int:
        return hash(json.dumps(self.renderers))

    def spec_for(self, seed: int) -> Spec:
        """The spec of the view that an episode with this seed has."""
        number = _uniforms(seed).__next__
        return _filled({"name": "draw", "renderers": self.renderers}, number)  # type: ignore[no-any-return]

    @cached_property
    def count(self) -> float:
        """How many views can be drawn. It is infinite if any number is real."""
        return sum(map(_count, self.renderers))

    @cached_property
    def parts(self) -> tuple[Renderer, ...]:
        """Each of the views, at the low ends and at the high ends."""
        ends = (_filled(spec, repeat(end).__next__) for spec in self.renderers for end in (0, _TOP))
        return tuple(dict.fromkeys(map(view_of_spec, ends)))

    def view_number(self, turn: int, level: int) -> int:
        return 0


_TOP = math.nextafter(1, 0)


def view_of_spec(spec: Mapping[str, Any]) -> Renderer:
    """The renderer of a spec that was drawn. Episodes that draw the same one share it."""
    return _view_of_text(json.dumps(spec))


@lru_cache(maxsize=1024)
def _view_of_text(spec: str) -> Renderer:
    return make_renderer(json.loads(spec))


def _uniforms(seed: int) -> Iterator[float]:
    """Numbers from 0 up to 1 that are the same in every version, and unrelated to whatever else the seed draws."""
    state = f"view {seed}".encode()
    while True:
        state = blake2b(state, digest_size=8).digest()
        yield (int.from_bytes(state) >> 11) / 2**53


def _range(value: Any) -> tuple[Any, Any] | None:
    """The ends of `{"draw": [low, high]}`; `None` for any other value."""
    if not (isinstance(value, Mapping) and "draw" in value and "name" not in value):
        return None
    ends = value["draw"]
    is_pair = len(value) == 1 and isinstance(ends, list | tuple) and len(ends) == 2
    if not (is_pair and all(type(end) in (int, float) and math.isfinite(end) for end in ends) and ends[0] <= ends[1]):
        raise ValueError(f'A drawn number is {{"draw": [low, high]}}, with the lower end first; not {dict(value)!r}.')
    return ends[0], ends[1]


def _is_choice(value: Any) -> bool:
    return isinstance(value, Mapping) and value.get("name") == "draw"


def _filled(value: Any, number: Callable[[], float]) -> Any:
    """A spec with every draw in it made."""
    if isinstance(value, list | tuple):
        return [_filled(item, number) for item in value]
    if not isinstance(value, Mapping):
        return value
    if ends := _range(value):
        low, high = ends
        return (
            low + int(number() * (high - low + 1)) if type(low) is type(high) is int else low + number() * (high - low)
        )
    if _is_choice(value):
        return _filled(value["renderers"][int(number() * len(value["renderers"]))], number)
    return {name: _filled(item, number) for name, item in value.items()}


def _count(value: Any) -> float:
    if ends := _range(value):
        return ends[1] - ends[0] + 1 if type(ends[0]) is type(ends[1]) is int else math.inf
    if _is_choice(value):
        return sum(map(_count, value["renderers"]))
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return math.prod(map(_count, items))


def _spelled_out(given: Any) -> Any:
    """A view's spec with every setting that it leaves out, and with its draws as they are."""
    if not has_draw(given):
        return renderer_spec(given)
    if _is_choice(given):
        return renderer_spec(Draw(**{name: value for name, value in given.items() if name != "name"}))

    def keep(value: Any, spelled: Any) -> Any:
        if ends := _range(value):
            return {"draw": list(ends)}
        return list(map(keep, value, spelled)) if isinstance(value, list | tuple) else _spelled_out(value)

    def at_low_ends(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(at_low_ends, value))
        return _filled(value if _range(value) or not has_draw(value) else _spelled_out(value), lambda: 0)

    spec = renderer_spec({name: at_low_ends(value) for name, value in given.items()})
    return spec | {name: keep(value, spec[name]) for name, value in given.items() if has_draw(value)}
