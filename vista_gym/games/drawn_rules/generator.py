"""Makes a seed's levels. It scatters a layout, searches forward from it, and takes the goal from a distant board.

All work is bounded by counts, and every choice comes from the seed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice
from typing import NamedTuple

from vista_gym.games.drawn_rules.goals import Goal, goal_met_by
from vista_gym.games.drawn_rules.interpreter import Interpreter
from vista_gym.games.drawn_rules.kinds import draw_kinds, draw_rule_set
from vista_gym.games.drawn_rules.language import (
    CELLS,
    DIRECTIONS,
    EMPTY,
    GATE,
    IDLE_WALKER,
    WALKER,
    WALL,
    Board,
    Rule,
    RuleSet,
    Terrain,
    cell_at,
)
from vista_gym.games.drawn_rules.lessons import Lesson, Rules, draw_lessons
from vista_gym.games.drawn_rules.level import Level, Problem
from vista_gym.games.drawn_rules.picture import Style, draw_style
from vista_gym.games.drawn_rules.solver import Move, Search, wins
from vista_gym.games.rules import StableRandom


class LevelPlan(NamedTuple):
    width: int
    height: int
    walls: int
    sorts: int
    """How many sorts of piece the level should have."""
    pieces: int
    search: int
    """How many moves the search of one layout may try."""
    shortest: int
    """A layout is good enough once its solution has this many moves. Clicks count one and a half."""
    longest: int = 24


PLANS = (
    LevelPlan(4, 4, walls=1, sorts=1, pieces=1, search=400, shortest=4, longest=5),
    LevelPlan(5, 5, walls=4, sorts=2, pieces=2, search=1500, shortest=7, longest=10),
    LevelPlan(6, 5, walls=7, sorts=2, pieces=3, search=3500, shortest=10, longest=16),
    LevelPlan(6, 5, walls=7, sorts=3, pieces=3, search=5000, shortest=12),
    LevelPlan(6, 6, walls=10, sorts=3, pieces=4, search=6000, shortest=12),
    LevelPlan(7, 6, walls=12, sorts=4, pieces=4, search=7000, shortest=13),
)
FEWEST_MOVES = 3
GOALS_A_LAYOUT, PROBLEMS_A_LAYOUT = 24, 6
SEARCHES_A_LEVEL, MOST_SEARCHES = 3, 10
"""After the work of this many full searches, a level settles for its best layout. With none, it turns to its rougher
guess, and after the second number of searches it gives up."""
LAYOUTS_A_LEVEL = 60
"""It also gives up after this many layouts. The seed then draws its rules again."""


class _Design(NamedTuple):
    """All of a seed's game. Other seeds can lay its lessons out anew."""

    lessons: list[Lesson]
    levels: list[Level]


def levels(seed: int) -> list[Level]:
    """A seed's levels. If its rules give none, all but their kinds and the look is drawn again."""
    return _design(seed).levels


def layouts(rules: int, seed: int, last: int | None) -> Iterator[Level]:
    """The first levels of the seed `rules`, each in a layout that `seed` draws, whatever the other levels have."""
    for number, (plan, lesson, model) in enumerate(zip(PLANS[:last], *_kept_design(rules), strict=False)):
        rngs = (StableRandom(f"layouts:{rules:x}:{number}:{attempt}", seed) for attempt in count())
        problem = next(filter(None, (_make_problem(rng, model.rule_set, plan, lesson) for rng in rngs)))
        yield Level(model.rule_set, model.style, problem, model.allowance)


def _design(seed: int) -> _Design:
    kinds, style = draw_kinds(seed), draw_style(StableRandom("rules:style", seed))
    attempts = (_try_levels(StableRandom(f"rules:{attempt}", seed), kinds, style) for attempt in count())
    return next(filter(None, attempts))


_kept_design = lru_cache(maxsize=16)(_design)


def _try_levels(rng: StableRandom, kinds: Sequence[str], style: Style) -> _Design | None:
    rule_set = draw_rule_set(rng, kinds)
    if (lessons := draw_lessons(rng, rule_set.rules, [plan.sorts for plan in PLANS])) is None:
        return None
    made = []
    for plan, lesson in zip(PLANS, lessons, strict=True):
        if (problem := _make_problem(rng, rule_set, plan, lesson)) is None:
            return None
        made.append(Level(rule_set, style, problem, lesson.allowance))
    return _Design(lessons, made)


def _make_problem(rng: StableRandom, rule_set: RuleSet, plan: LevelPlan, lesson: Lesson) -> Problem | None:
    """The first layout that is good enough, or else the best one. `None` if no layout gives a level at all."""
    weight = 1.5 if rule_set.controls == "click" else 1
    best: Problem | None = None
    tried = 0
    for layout in range(LAYOUTS_A_LEVEL):
        board, terrain = _scatter(rng, rule_set, plan, lesson)
        game = Interpreter(lesson.rules, terrain)
        start = game.settle(board)
        search = Search(game, rule_set.controls, start, plan.search, int(plan.longest / weight))
        rough = tried >= SEARCHES_A_LEVEL * plan.search or layout >= LAYOUTS_A_LEVEL // 2
        problems = _problems(rule_set, lesson, game, start, search, len(best.moves) + 1 if best else FEWEST_MOVES)
        best = next(_misleading(rule_set, plan, problems, lesson.guesses[-1 if rough else 0]), best)
        tried += search.tried
        if tried >= (SEARCHES_A_LEVEL if best else MOST_SEARCHES) * plan.search:
            break
        if best and len(best.moves) * weight >= plan.shortest:
            break
    return best


def _problems(
    rule_set: RuleSet, lesson: Lesson, game: Interpreter, start: Board, search: Search, fewest: int
) -> list[Problem]:
    """The goals of the most distant boards that need the lesson's new rules. The longest and richest come first."""

    def matters(rule: Rule, changed: Rule | None, moves: Sequence[Move], goal: Goal) -> bool:
        rules = [kept for other in game.rules if (kept := changed if other is rule else other)]
        return not wins(Interpreter(rules, game.terrain), start, moves, goal)

    goals = (goal_met_by(rule_set.goal, board, start) for board in reversed(search.arrangements.values()))
    solved = [(goal, search.solve(goal) or ()) for goal in dict.fromkeys(islice(filter(None, goals), GOALS_A_LAYOUT))]
    ranked: list[tuple[int, Problem]] = []
    for goal, moves in sorted(solved, key=lambda pair: -len(pair[1])):
        if len(ranked) == PROBLEMS_A_LAYOUT:
            break
        if len(moves) < fewest or not all(matters(rule, None, moves, goal) for rule in lesson.new):
            continue
        # A rule that is taught must be needed for its effect, and not only because its piece can be moved.
        taught = lesson.new[0]
        if len(lesson.new) == 1 and taught.effect and not matters(taught, replace(taught, effect=None), moves, goal):
            continue
        merit = len(moves) + 2 * sum(matters(rule, None, moves, goal) for rule in lesson.cast if rule not in lesson.new)
        merit += 2 * sum(matters(rule, replace(rule, unless=None), moves, goal) for rule in lesson.cast if rule.unless)
        ranked.append((merit, Problem(game, start, goal, moves, lesson.new)))
    return [problem for _, problem in sorted(ranked, key=lambda pair: -pair[0])]


def _misleading(rule_set: RuleSet, plan: LevelPlan, problems: Sequence[Problem], guess: Rules) -> Iterator[Problem]:
    """The problems of one layout in which the obvious guess goes wrong."""
    if not problems or not guess:
        yield from problems
        return
    game, start = problems[0].game, problems[0].start
    guessed = Interpreter(guess, game.terrain)
    search = Search(guessed, rule_set.controls, start, plan.search, max(len(problem.moves) for problem in problems))
    for problem in problems:
        moves = search.solve(problem.goal)
        # The guess's own plan must fail. If it has none, it must predict that the solution fails.
        rules, tried = (guessed, problem.moves) if moves is None else (game, moves)
        if not wins(rules, start, tried, problem.goal):
            yield problem._replace(guess=guess)


def _scatter(rng: StableRandom, rule_set: RuleSet, plan: LevelPlan, lesson: Lesson) -> tuple[Board, Terrain]:
    floor = _floor(rng, plan)
    cells = bytearray([WALL] * CELLS + [0])
    for cell in floor:
        cells[cell] = EMPTY
    pieces = [rule.piece for rule in lesson.cast]
    pieces += [rng.choice(pieces) for _ in range(plan.pieces - len(pieces))]
    # Most pieces cannot be got out of a corner, so they start on the most open tiles.
    free = sorted(rng.shuffled(floor), key=lambda cell: sum(cell + way in floor for way in DIRECTIONS) < 3)
    for piece in pieces:
        cells[free.pop(0)] = piece
    free = rng.shuffled(free)
    for walker in (WALKER, IDLE_WALKER) if rule_set.controls == "select" else (WALKER,):
        cells[free.pop()] = walker
    gates = tuple(free.pop() for _ in range(3 * any(rule.effect == "toggle" for rule in lesson.cast)))
    for gate in gates[1:]:
        cells[gate] = GATE
    if not lesson.shaded:
        return bytes(cells), Terrain(gates=gates)
    affected = rng.choice([rule.piece for rule in lesson.cast if rule.minds_shade])
    return bytes(cells), Terrain(_patch(rng, free, len(floor) // 5, beside=cells.index(affected)), gates)


def _floor(rng: StableRandom, plan: LevelPlan) -> list[int]:
    """A room of the plan's size, less its walls. It stays in one piece."""
    floor = [cell_at(column + 1, row + 1) for row in range(plan.height) for column in range(plan.width)]
    size = len(floor) - plan.walls
    for cell in rng.shuffled(floor):
        rest = [other for other in floor if other != cell]
        if len(floor) > size and _is_connected(rest):
            floor = rest
    return floor


def _is_connected(floor: Sequence[int]) -> bool:
    left, reached = set(floor[1:]), [floor[0]]
    for cell in reached:
        for way in DIRECTIONS:
            if cell + way in left:
                left.remove(cell + way)
                reached.append(cell + way)
    return not left


def _patch(rng: StableRandom, free: Sequence[int], size: int, beside: int) -> frozenset[int]:
    """Free tiles that grow outwards from the cell `beside`, so that they are in the way of the piece there."""
    patch = [beside]
    for _ in range(size):
        rest = [cell for cell in free if cell not in patch]
        patch.append(rng.choice([cell for cell in rest if any(cell + way in patch for way in DIRECTIONS)] or rest))
    return frozenset(patch[1:])
