"""One level as the engine plays it: actions become moves, and moves become frames."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from vista_gym.games.drawing import Grid
from vista_gym.games.drawn_rules.dead_ends import DeadEnds, Distances
from vista_gym.games.drawn_rules.goals import Goal
from vista_gym.games.drawn_rules.interpreter import Frame, Interpreter
from vista_gym.games.drawn_rules.language import DIRECTIONS, Board, Controls, Rule, RuleSet
from vista_gym.games.drawn_rules.picture import Picture, Stamp, Style
from vista_gym.games.drawn_rules.solver import Move, play, successors_in
from vista_gym.games.rules import ARROWS, CLICK, Action, Puzzle

ACTIONS: dict[Controls, tuple[int, ...]] = {"walk": tuple(ARROWS), "select": (*ARROWS, CLICK), "click": (CLICK,)}
KEYS = dict(zip(ARROWS, DIRECTIONS, strict=True))
_STEPS = {key: Move(way) for key, way in KEYS.items()}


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
        frames: list[Frame] = []
        play(self.problem.game, state.board, self._move_of(action), frames)
        result = self.result(state, action)
        frames = [frame._replace(stuck=True) for frame in frames] if state.stuck else frames
        if frames[-1:] == [Frame(result.board, stuck=state.stuck)]:
            frames.pop()
        return [*frames, result._replace(won=False), result] if result.won else [*frames, result]

    def result(self, state: Frame, action: Sequence[int]) -> Frame:
        """The last frame of `act`, without the work of the animation."""
        board = play(self.problem.game, state.board, self._move_of(action))
        if self.problem.goal.is_met(board):
            return Frame(board, won=True)
        return Frame(board, stuck=True) if state.stuck or self.is_dead_end(board) else Frame(board)

    def is_dead_end(self, board: Board) -> bool:
        """Whether the board is shown as a dead end."""
        return False

    def draw(self, state: Frame) -> Grid:
        return self.picture.draw(state, self.stamps(state))

    def backdrop(self, state: Frame) -> Grid:
        return self.picture.backdrop(state)

    def stamps(self, state: Frame) -> list[Stamp]:
        return self.picture.stamps(state)

    def distance(self, state: Frame) -> int | None:
        return self.distances.get(state.board)

    @cached_property
    def distances(self) -> Distances:
        game, start, goal, moves, *_ = self.problem
        solution = accumulate(moves, partial(play, game), initial=start)
        return Distances(solution, successors_in(game, self.rule_set.controls), goal)

    def precompute(self) -> None:
        super().precompute()
        self.backdrop(self.start)

    def with_signals(self) -> SignalledLevel:
        level = SignalledLevel.__new__(SignalledLevel)
        vars(level).update(vars(self))
        return level

    def won(self, state: Frame) -> bool:
        return self.problem.goal.is_met(state.board)

    def action_of(self, move: Move) -> Action:
        if move.click:
            return (CLICK, *self.picture.centre(move.click))
        return next(key for key, way in KEYS.items() if way == move.direction), 0, 0

    def _move_of(self, action: Sequence[int]) -> Move:
        return Move(click=self.picture.cell_under(*action[1:])) if action[0] == CLICK else _STEPS[action[0]]


class SignalledLevel(Level):
    """A level as gen-rules-v1 shows it: with the exceptions that hold at present, and with its dead ends."""

    def is_dead_end(self, board: Board) -> bool:
        return self.distances.get(board) is None and (self.distances.is_whole or board in self._dead_ends)

    def stamps(self, state: Frame) -> list[Stamp]:
        return self.picture.stamps(state) + self.picture.clamps(state.board)

    @cached_property
    def _dead_ends(self) -> DeadEnds:
        return DeadEnds(self.problem.game, self.rule_set.controls, self.problem.goal, self.distances)
