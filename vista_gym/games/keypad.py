"""The code lock of gen-echo and gen-recall: a display, a row of slots and a row of pads.

A code is judged only when it is whole, so a wrong one tells nothing of the right one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vista_gym.games.drawing import GREEN, RED, SIDE, SLATE, WHITE, Greys, Grid, blank, fill, panel, shape, stamp
from vista_gym.games.rules import CLICK, Action, Puzzle, StableRandom

GLYPHS = (
    shape("..#.. ..#.. ##### ..#.. ..#.."),
    shape("#...# .#.#. ..#.. .#.#. #...#"),
    shape("##### #...# #...# #...# #####"),
    shape("..#.. .#.#. #...# .#.#. ..#.."),
    shape("#.... ##... ###.. ####. #####"),
    shape("##.## ##.## ..... ##.## ##.##"),
    shape("##### .###. ..#.. .###. #####"),
    shape("##### ..... ##### ..... #####"),
)
TILE, PITCH, SLOT_PITCH = 7, 10, 8
DISPLAY_X, DISPLAY_Y, DISPLAY_SIZE = 19, 4, 25
SLOTS_Y, PADS_Y = 35, 50


class Symbol(NamedTuple):
    """A square of colour, with or without one of `GLYPHS`."""

    colour: int = SLATE
    glyph: int | None = None

    def draw(self, grid: Grid, x: int, y: int, ink: int = WHITE, scale: int = 1) -> None:
        fill(grid, x, y, TILE * scale, TILE * scale, self.colour)
        if self.glyph is not None:
            stamp(grid, x + scale, y + scale, GLYPHS[self.glyph].repeat(scale, 0).repeat(scale, 1), ink)


def row(count: int, pitch: int = PITCH) -> range:
    """The left edges of a centred row of tiles."""
    left = (SIDE - TILE - pitch * (count - 1)) // 2
    return range(left, left + pitch * count, pitch)


def draw_code(rng: StableRandom, seed: int, symbols: int, length: int) -> tuple[int, ...]:
    """One of two different codes, by the seed's parity. `rng` is left the same either way.

    So seeds 2n and 2n + 1, which share their generator, are twins: they differ in nothing but their codes.
    """
    while True:
        codes = [tuple(rng.below(symbols) for _ in range(length)) for _ in range(2)]
        if codes[0] != codes[1] and all(len(set(code)) > 2 for code in codes):
            return codes[seed % 2]


class State(NamedTuple):
    entered: tuple[int, ...] = ()
    lit: int | None = None
    """The pad that is lit up."""
    playing: bool = False
    cue: int | None = None
    """The place in the code that the display gives away."""


@dataclass(kw_only=True)
class Keypad(Puzzle[State]):
    greys: Greys
    pads: Sequence[Symbol]
    code: tuple[int, ...]
    ink: int = WHITE
    shift: int = 0
    """How many places the pads move along after each press."""
    start: State = State()  # noqa: RUF009 (a named tuple is immutable)

    def act(self, state: State, action: Action) -> list[State]:
        kind, x, y = action
        if kind == CLICK and PADS_Y - 1 <= y <= PADS_Y + TILE:
            for pad, left in enumerate(self._places(len(state.entered))):
                if left - 1 <= x <= left + TILE:
                    return [State(state.entered, lit=pad), State((*state.entered, pad))]
        return [state]

    def won(self, state: State) -> bool:
        return state.entered == self.code

    def lost(self, state: State) -> bool:
        return len(state.entered) == len(self.code) and not self.won(state)

    def draw(self, state: State) -> Grid:
        greys = self.greys
        grid = blank(greys.background)
        panel(grid, DISPLAY_X, DISPLAY_Y, DISPLAY_SIZE, DISPLAY_SIZE, greys.floor, greys.wall)
        edge = GREEN if self.won(state) else RED if self.lost(state) else greys.wall
        slots = row(len(self.code), SLOT_PITCH)
        for x in slots:
            panel(grid, x, SLOTS_Y, TILE, TILE, greys.floor, edge)
        for x, pad in zip(slots, state.entered, strict=False):
            self.pads[pad].draw(grid, x, SLOTS_Y, self.ink)
        places = self._places(len(state.entered))
        panel(grid, min(places), PADS_Y, max(places) + TILE - min(places), TILE, greys.floor, greys.floor, thickness=2)
        for pad, x in enumerate(places):
            if pad == state.lit:
                panel(grid, x, PADS_Y, TILE, TILE, WHITE, WHITE, thickness=2)
            self.pads[pad].draw(grid, x, PADS_Y, self.ink)
        return grid

    def presses(self) -> tuple[Action, ...]:
        """The clicks that enter the code."""
        middle = TILE // 2
        return tuple((CLICK, self._places(n)[pad] + middle, PADS_Y + middle) for n, pad in enumerate(self.code))

    def _places(self, presses: int) -> list[int]:
        """Each pad's left edge after this many presses."""
        places = row(len(self.pads))
        return [places[(pad + presses * self.shift) % len(places)] for pad in range(len(places))]
