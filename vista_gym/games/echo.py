"""gen-echo: the display plays a code, which shows only in the middle of its animation. Enter it on the pads.

Controls: ACTION6, on the display to play the code and on a pad to enter a symbol.
Later levels: the display shows a pad's colour, then its shape, then either, and the pads move after each press.
Lost by: a wrong code, or the action budget.
Baseline: one click to see the code, and one for each symbol.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vista_gym.games.drawing import BLACK, BRIGHT, GREYS, SILVER, WHITE, Grid, shape, stamp
from vista_gym.games.keypad import DISPLAY_SIZE, DISPLAY_X, DISPLAY_Y, GLYPHS, Keypad, State, Symbol, draw_code
from vista_gym.games.rules import CLICK, Action, StableRandom

type Cue = Literal["light", "colour", "shape"]

PLAY = shape("#.... ##... ###.. ####. ##### ####. ###.. ##... #....").repeat(2, 1)
FRAMES_PER_CUE = 3


class LevelPlan(NamedTuple):
    pads: int
    length: int
    cues: tuple[Cue, ...]
    moving: bool = False


PLANS = (
    LevelPlan(pads=5, length=4, cues=("light",)),
    LevelPlan(pads=6, length=5, cues=("light",)),
    LevelPlan(pads=6, length=5, cues=("colour",)),
    LevelPlan(pads=6, length=6, cues=("shape",)),
    LevelPlan(pads=6, length=6, cues=("light", "colour", "shape")),
    LevelPlan(pads=6, length=7, cues=("colour", "shape"), moving=True),
)


@dataclass(kw_only=True)
class Echo(Keypad):
    actions = (CLICK,)

    cues: Sequence[Cue]
    """How each symbol of the code is shown."""

    def act(self, state: State, action: Action) -> list[State]:
        _, x, y = action
        if not (0 <= x - DISPLAY_X < DISPLAY_SIZE and 0 <= y - DISPLAY_Y < DISPLAY_SIZE):
            return super().act(state, action)
        pause = state._replace(playing=True)
        show = [pause]
        for place, (pad, cue) in enumerate(zip(self.code, self.cues, strict=True)):
            frame = pause._replace(lit=pad) if cue == "light" else pause._replace(cue=place)
            show += [frame] * FRAMES_PER_CUE + [pause]
        return [*show, state]

    def draw(self, state: State) -> Grid:
        grid = super().draw(state)
        if not state.playing:
            stamp(grid, DISPLAY_X + 8, DISPLAY_Y + 8, PLAY, WHITE)
        elif state.cue is not None:
            pad = self.pads[self.code[state.cue]]
            half = Symbol(pad.colour) if self.cues[state.cue] == "colour" else Symbol(SILVER, pad.glyph)
            half.draw(grid, DISPLAY_X + 2, DISPLAY_Y + 2, self.ink, scale=3)
        return grid


def levels(seed: int) -> Iterator[Echo]:
    rng = StableRandom("echo", seed // 2)
    greys = rng.choice(GREYS)
    for plan in PLANS:
        pads = list(map(Symbol, rng.shuffled(BRIGHT), rng.shuffled(range(len(GLYPHS)))))[: plan.pads]
        level = Echo(
            greys=greys,
            pads=pads,
            code=draw_code(rng, seed, plan.pads, plan.length),
            ink=BLACK,
            shift=rng.choice((-1, 1)) if plan.moving else 0,
            cues=rng.shuffled((plan.cues * plan.length)[: plan.length]),
        )
        level.solution = ((CLICK, DISPLAY_X + DISPLAY_SIZE // 2, DISPLAY_Y + DISPLAY_SIZE // 2), *level.presses())
        yield level
