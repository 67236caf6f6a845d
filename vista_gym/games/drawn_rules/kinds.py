"""The kinds of rule, and how a seed draws a rule set from them."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from vista_gym.games.drawn_rules.language import (
    DIRECTIONS,
    FAR,
    FIRST_PIECE,
    Condition,
    Controls,
    GoalKind,
    Motion,
    Rule,
    RuleSet,
    Turn,
)
from vista_gym.games.rules import StableRandom

OPENING = ("push", "veer", "pull", "swap", "hop", "follow", "flee", "mirror")
"""The kinds that are plain enough for the first level."""
INDEPENDENT = (*OPENING, "orbit", "count", "fall", "split", "spread", "toggle")
INTERACTING = ("link", "merge", "transform", "signal", "radiate")
"""The kinds that need the pieces of earlier rules."""
KINDS = (*INDEPENDENT, *INTERACTING)
CONTROLS: tuple[Controls, ...] = ("walk", "select", "click")
GOALS: tuple[GoalKind, ...] = ("match", "cover", "align", "dock", "pen", "clear")
EXCEPTIONS = 4
"""How many of a game's rules have an exception."""
TEST_SHARE = 4
"""One combination of kinds in this many belongs to the test split."""

_SIDEWAYS: tuple[Turn, ...] = ("left", "right")
_ALONG: tuple[Turn, ...] = ("same", "back")
_CHANGED: tuple[Turn, ...] = ("back", "left", "right", "flip_x", "flip_y")
_CARRYING: tuple[Motion, ...] = ("go", "swap", "hop")


def draw_kinds(seed: int) -> tuple[str, ...]:
    """A seed's kinds of rule, sorted. They include two independent kinds and at least one that interacts."""
    rng = StableRandom("rules:kinds", seed)
    kinds = [rng.choice(OPENING), rng.choice(INTERACTING)]
    kinds.append(rng.choice([kind for kind in INDEPENDENT if kind not in kinds]))
    kinds += rng.shuffled(kind for kind in KINDS if kind not in kinds)[: 1 + rng.below(3)]
    return tuple(sorted(kinds))


def split_of(kinds: Sequence[str]) -> str:
    """The split, `train` or `test`, that a sorted combination of kinds belongs to."""
    return "train" if zlib.crc32(" ".join(kinds).encode()) % TEST_SHARE else "test"


def draw_rule_set(rng: StableRandom, kinds: Sequence[str]) -> RuleSet:
    """Draw the controls, the goal, the order of the kinds and each rule's details."""
    first = rng.choice([kind for kind in kinds if kind in OPENING])
    second = rng.choice([kind for kind in kinds if kind in INDEPENDENT and kind != first])
    rules: list[Rule] = []
    for kind in first, second, *rng.shuffled(kind for kind in kinds if kind not in (first, second)):
        rules.append(_draw_rule(rng, kind, rules))
    for index in rng.shuffled(range(len(rules)))[:EXCEPTIONS]:
        rules[index] = replace(rules[index], unless=_draw_condition(rng, rules[index], rules))
    # A piece that only grows can never help to empty any tile.
    goals = [goal for goal in GOALS if "spread" not in kinds or goal not in ("pen", "clear")]
    return RuleSet(rng.choice(CONTROLS), rng.choice(goals), tuple(rules))


def _draw_rule(rng: StableRandom, kind: str, earlier: Sequence[Rule]) -> Rule:
    rule = partial(Rule, kind, FIRST_PIECE + len(earlier))
    others = rng.shuffled(other for other in earlier if other.kind in INDEPENDENT)

    match kind:
        case "push":  # One tile at a touch is what every player expects, so a later push goes further.
            return rule(rng.choice(("touch", "face")), distance=rng.choice((2, FAR) if earlier else (1, 2)))
        case "veer":
            return rule("touch", turn=rng.choice(_SIDEWAYS), distance=rng.choice((1, 1, FAR)))
        case "pull":
            return rule(rng.choice(("leave", "leave_line")))
        case "swap":
            return rule(rng.choice(("touch", "face")), "swap")
        case "hop":
            return rule("touch", "hop")
        case "orbit":
            return rule("touch", "orbit", rng.choice(_SIDEWAYS))
        case "follow":
            return rule("sight", turn="back", distance=rng.choice((1, FAR)))
        case "flee":
            return rule(rng.choice(("near", "near", "sight")), distance=rng.choice((1, 2)))
        case "mirror":
            return rule("step", turn=rng.choice(_CHANGED))
        case "count":
            return rule("count", turn=rng.choice(_ALONG), period=rng.choice((2, 3)))
        case "fall":
            return rule("touch", rng.choice(_CARRYING[:2]), effect="fall", gravity=rng.choice(DIRECTIONS))
        case "split":
            return rule("touch", "split")
        case "spread":
            return rule(rng.choice(("touch", "face")), "spread")
        case "toggle":
            return rule("touch", rng.choice(_CARRYING), effect="toggle")
        case "link":
            leader = next(other for other in others if other.motion in _CARRYING)
            return rule("link", turn=rng.choice(("same", *_CHANGED)), target=leader.piece)
        case "merge":
            return rule("touch", effect="merge", target=others[0].piece, product=others[1].piece)
        case "transform":
            motion = rng.choice(_CARRYING)
            return rule("touch", motion, effect="transform", target=others[0].piece, product=others[1].piece)
        case "signal":
            turn = rng.choice((*_ALONG, *_SIDEWAYS))
            return rule("touch", rng.choice(_CARRYING), effect="signal", effect_turn=turn, target=others[0].piece)
        case "radiate":
            return rule("touch", rng.choice(_CARRYING), effect="radiate", effect_turn=rng.choice(_ALONG))
    raise ValueError(f"There is no kind of rule called {kind!r}.")


def _draw_condition(rng: StableRandom, rule: Rule, rules: Sequence[Rule]) -> Condition:
    conditions = [Condition("walker_on_shade"), Condition("piece_on_shade")]
    if others := [other.piece for other in rules if other is not rule and other.piece != rule.target]:
        conditions.append(Condition("beside", rng.choice(others)))
    if rule is not rules[0] and rule.trigger not in ("near", "sight", "link"):
        conditions.append(Condition("heading", rng.choice(DIRECTIONS)))
    return rng.choice(conditions)
