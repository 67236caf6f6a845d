"""One level as the engine plays it: actions become moves, and moves become frames."""

from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from vista_gym.games.drawing import Grid
from vista_gym.games.drawn_rules.dead_ends import DeadEnds
from vista_gym.games.drawn_rules.goals import Goal
from vista_gym.games.drawn_rules.interpreter import Frame, Interpreter
from vista_gym.games.drawn_rules.language import DIRECTIONS, Board, Controls, Rule, RuleSet
from vista_gym.games.drawn_rules.picture import Picture, Style
from vista_gym.games.drawn_rules.solver import Move, play, successors_in
from vista_gym.games.rules import ARROWS, CLICK, Action, Puzzle

ACTIONS: dict[Controls, tuple[int, ...]] = {"walk": tuple(ARROWS), "select": (*ARROWS, CLICK), "click": (CLICK,)}
KEYS = dict(zip(ARROWS, DIRECTIONS, strict=True))


class Problem(NamedTuple):
    game: Interpreter
    start: Board
    goal: Goal
    moves: tuple[Move, ...]
    """A shortest solution."""
    new_rules: tuple[Rule, ...]
    """The solution fails without any one of these."""
    guess: tuple[Rule, ...] = ()
    """The rules that a player is likely to assume. The shortest plan by them fails or, if the search for that plan
    finds none, they predict that the solution fails."""


class Level(Puzzle[Frame]):
    budget = 64

    def __init__(self, rule_set: RuleSet, style: Style, problem: Problem, allowance: int) -> None:
        self.rule_set, self.style, self.problem, self.allowance = rule_set, style, problem, allowance
        self.actions = ACTIONS[rule_set.controls]
        self.start = Frame(problem.start)
        self.solution = tuple(map(self.action_of, problem.moves))

    @cached_property
    def picture(self) -> Picture:
        return Picture(self.style, self.problem.game, self.problem.start, self.problem.goal)

    def act(self, state: Frame, action: Action) -> list[Frame]:
        key, x, y = action
        move = Move(click=self.picture.cell_under(x, y)) if key == CLICK else Move(KEYS[key])
        frames: list[Frame] = []
        result = Frame(play(self.problem.game, state.board, move, frames))
        if frames[-1:] != [result]:
            frames.append(result)
        return [*frames, result._replace(won=True)] if self.won(result) else frames

    def draw(self, state: Frame) -> Grid:
        return self.picture.draw(state)

    def won(self, state: Frame) -> bool:
        return self.problem.goal.is_met(state.board)

    def action_of(self, move: Move) -> Action:
        if move.click:
            return (CLICK, *self.picture.centre(move.click))
        return next(key for key, way in KEYS.items() if way == move.direction), 0, 0


class SignalledLevel(Level):
    """A level as gen-rules-v1 shows it: with the exceptions that hold at present, and with its dead ends."""

    @cached_property
    def dead_ends(self) -> DeadEnds:
        game, start, goal, moves, *_ = self.problem
        solution = accumulate(moves, partial(play, game), initial=start)
        return DeadEnds(successors_in(game, self.rule_set.controls), goal, solution)

    def act(self, state: Frame, action: Action) -> list[Frame]:
        *frames, last = super().act(state, action)
        frames = [frame._replace(stuck=True) for frame in frames] if state.stuck else frames
        return [*frames, last._replace(stuck=state.stuck or last.board in self.dead_ends)]

    def draw(self, state: Frame) -> Grid:
        grid = self.picture.draw(state)
        if state.stuck:
            self.picture.draw_dead_end(grid)
        self.picture.draw_exceptions(grid, state.board)
        return grid
