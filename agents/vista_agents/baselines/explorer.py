"""A baseline that needs no model: it maps the states that it has seen, and walks to untried actions."""

from __future__ import annotations

import random
from collections import Counter, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from vista_agents.base import NO_SETTINGS, BaseAgent
from vista_agents.baselines.board import Board, BoardReader, StepCounters, targets
from vista_agents.protocols import Context
from vista_agents.tools.stack import find_memory

type Move = tuple[int, int, int]

RESET: Move = (0, 0, 0)
KEYS, CLICK = range(1, 6), 6  # Not ACTION7: an undo leads only to where the explorer has been.
TRIALS = 2
"""How many times a kind of move must do nothing, or a move must lose, before the explorer believes it."""


class ExplorerAgent(BaseAgent):
    """Explores an ARC game's states, as told apart in the observation. It has no idea of a goal.

    Of `info` it reads `state`, `levels_completed` and `available_actions`. Its moves depend only on the seed and on
    what it has seen, so on resume it rebuilds its map by going through the memory's turns again.
    """

    free = True
    settings = NO_SETTINGS

    def check_env(self, env: gym.Env[Any, Any]) -> None:
        """Raise `SetupError` unless this is an ARC game, with its own actions and observations, in a visual memory."""
        BoardReader(env)

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        reader, memory, explorer = BoardReader(env), find_memory(env), Explorer(context.seed)
        for record in memory.history(0, len(memory) - 1):
            explorer.next_move(reader.read(memory.inspect(record.turn), record.turn), record.info)
        observation, info, done = context.observation, context.info, False
        while not done:
            board = reader.read(observation)
            action = reader.action(board, *explorer.next_move(board, info))
            observation, _, terminated, truncated, info = env.step(action)
            done = terminated or truncated


@dataclass(eq=False)
class State:
    """A state of the level."""

    untried: dict[Move, Hashable]
    """Each untried move, with its kind: the key, or the look of what it clicks. Moves of one kind often act alike."""
    exits: dict[Move, State] = field(default_factory=dict)
    losses: Counter[Move] = field(default_factory=Counter)


class Explorer:
    """The map of the current level, and the choice of each move."""

    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._counters = StepCounters()
        self._level: int | None = None
        self._last: tuple[Board, Move] | None = None
        self._failures: Counter[Hashable] = Counter()
        self._useful: set[Hashable] = set()
        self._clear_map()

    def next_move(self, board: Board, info: Mapping[str, Any]) -> Move:
        """Learn from the result of the last move, and choose the next."""
        move = self._after_loss() if info["state"] == "GAME_OVER" else self._choose(board, info)
        self._last = board, move
        return move

    def _clear_map(self) -> None:
        self._states: dict[bytes, State] = {}
        self._here: State | None = None
        self._start: State | None = None
        self._route: deque[tuple[State, Move]] = deque()

    def _after_loss(self) -> Move:
        # One loss proves nothing: the level may just have run out of actions.
        if self._here is not None and self._last is not None:
            move = self._last[1]
            self._here.losses[move] += 1
            if self._here.losses[move] >= TRIALS:
                self._here.untried.pop(move, None)
                self._here.exits.pop(move, None)
        self._here = None
        return RESET

    def _choose(self, board: Board, info: Mapping[str, Any]) -> Move:
        if info["levels_completed"] != self._level:
            self._level, self._last = info["levels_completed"], None
            self._failures.clear()
            self._clear_map()
        elif self._last is not None and self._last[1] != RESET and self._counters.learn(*self._last, board):
            self._useful.clear()
            self._clear_map()  # Until now, the counter made every state look new.
        here = self._arrive(board, info)
        if not self._route or self._route[0][0] is not here:
            self._route = self._plan(here, selective=True) or self._plan(here, selective=False)
        if not self._route:  # Everything is tried, so the picture does not show the whole state. Begin again.
            self._clear_map()
            return RESET
        return self._route.popleft()[1]

    def _arrive(self, board: Board, info: Mapping[str, Any]) -> State:
        board = self._counters.hide(board)
        key = board.tobytes()
        if key not in self._states:
            self._states[key] = State(self._moves(board, info["available_actions"]))
        before, here = self._here, self._states[key]
        self._here = here
        if self._last is None or self._last[1] == RESET:
            self._start = here
        elif before is not None:
            move = self._last[1]
            kind = before.untried.pop(move, None)
            if here is before:
                before.exits.pop(move, None)
                self._failures[kind] += 1
            else:
                before.exits[move] = here
                self._useful.add(kind)
        return here

    def _moves(self, board: Board, available: Any) -> dict[Move, Hashable]:
        moves: list[tuple[Move, Hashable]] = [((key, 0, 0), key) for key in KEYS if available[key]]
        if available[CLICK]:
            moves += [((CLICK, x, y), kind) for x, y, kind in targets(board)]
        return dict(sorted(moves, key=lambda _: self._rng.random()))

    def _plan(self, here: State, selective: bool) -> deque[tuple[State, Move]]:
        """The shortest route that ends with an untried move; if `selective`, one of a kind that may do something."""
        routes: dict[State, tuple[tuple[State, Move], ...]] = {here: ()}
        queue = deque([here])
        while queue:
            state = queue.popleft()
            for move, kind in state.untried.items():
                if not selective or move[0] != CLICK or kind in self._useful or self._failures[kind] < TRIALS:
                    return deque([*routes[state], (state, move)])
            for move, there in (*state.exits.items(), (RESET, self._start)):
                if there is not None and there not in routes:
                    routes[there] = (*routes[state], (state, move))
                    queue.append(there)
        # The counter was found in mid-level, so the start is not on the map yet.
        return deque([(here, RESET)] if self._start is None else [])
