"""What each level of a game is about: which pieces it has, what is new in it, and the guess that it punishes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from vista_gym.games.drawn_rules.language import Rule
from vista_gym.games.rules import StableRandom

CONTROLS_ALLOWANCE, RULE_ALLOWANCE, EXCEPTION_ALLOWANCE = 4, 2, 1
"""The actions that the baseline allows for one try: of each key, of a new piece with a step to it, of an exception."""
MOST_SORTS = 4

type Rules = tuple[Rule, ...]


class Lesson(NamedTuple):
    cast: Rules
    """The rules whose pieces are on the board."""
    new: Rules
    """The new rule, or two rules of a new combination. The solution must fail without any one of them."""
    shaded: bool
    rules: Rules
    """The cast, and the rules of the pieces that it can make."""
    guesses: tuple[Rules, ...]
    """Obvious guesses at `rules`, of which the level punishes one: the first if it can. Level 1's guess is empty."""
    allowance: int


def draw_lessons(rng: StableRandom, rules: Rules, sorts: Sequence[int]) -> list[Lesson] | None:
    """One level for each rule, and then levels with new combinations. `sorts` has each level's ideal size of cast.

    `None` if these rules have too few combinations in which an exception can hold.
    """
    lessons: list[Lesson] = []
    met: set[Rule] = set()
    for index, size in enumerate(sorts):
        fresh = rules[index : index + 1]
        if (cast := _choose_cast(rng, rules[: index + 1], fresh, size, [lesson.cast for lesson in lessons])) is None:
            return None
        # Shade first shows after a rule's own level, so that the player has seen the rule work by then.
        shaded = index >= 2 and any(rule.minds_shade for rule in cast if rule not in fresh)
        exceptions = _possible_exceptions(cast, shaded) - met
        met |= exceptions
        active = tuple(rule for rule in rules if rule in cast or any(rule.piece == other.product for other in cast))
        guesses = _guesses(active, fresh, surprising=bool(exceptions - set(fresh))) if index else ((),)
        allowance = (
            (0 if index else CONTROLS_ALLOWANCE) + RULE_ALLOWANCE * len(fresh) + EXCEPTION_ALLOWANCE * len(exceptions)
        )
        lessons.append(Lesson(cast, fresh or _pair(cast, shaded), shaded, active, guesses, allowance))
    return lessons


def _choose_cast(rng: StableRandom, known: Rules, fresh: Rules, size: int, used: Sequence[Rules]) -> Rules | None:
    """A cast that no level has had, as near to `size` as can be, and made of the rules that have been seen least.

    A level with no fresh rule lives on its exceptions, so it prefers a cast in which two of them can hold.
    """
    casts = [
        cast
        for length in range(min(2, len(known)), MOST_SORTS + 1)
        for cast in combinations(known, length)
        if cast not in used
        and all(rule.partners <= {other.piece for other in cast} for rule in cast)
        and (fresh[0] in cast if fresh else _possible_exceptions(cast, shaded=True))
    ]

    def cost(cast: Rules) -> tuple[int, int, int]:
        exceptions = 0 if fresh else min(2, len(_possible_exceptions(cast, shaded=True)))
        return -exceptions, abs(len(cast) - size), sum(rule in earlier for rule in cast for earlier in used)

    return min(rng.shuffled(casts), key=cost, default=None)


def _guesses(rules: Rules, fresh: Rules, surprising: bool) -> tuple[Rules, ...]:
    """The close guess is that rules have no exceptions. The rough one also takes a new piece to be simply pushed or,
    in a level with none, takes pieces not to act on each other. `surprising` says that a known rule has an exception
    that the player has not met.
    """
    close = tuple(replace(rule, unless=None) for rule in rules)
    if not fresh:
        return close, tuple(replace(rule, effect=None) for rule in close if rule.trigger != "link")
    rough = (*close[:-1], Rule("push", fresh[0].piece, "touch"))
    return (close, rough) if surprising else (rough,)


def _pair(cast: Rules, shaded: bool) -> Rules:
    """The two rules that a new combination must use: those with exceptions, and otherwise the latest."""
    exceptions = _possible_exceptions(cast, shaded)
    return tuple(sorted(cast, key=exceptions.__contains__)[-2:])


def _possible_exceptions(cast: Rules, shaded: bool) -> set[Rule]:
    """The rules whose exception can hold in a level."""
    pieces = {rule.piece for rule in cast}
    return {
        rule
        for rule in cast
        if rule.unless
        and (shaded or not rule.minds_shade)
        and (rule.unless.kind != "beside" or rule.unless.value in pieces)
    }
