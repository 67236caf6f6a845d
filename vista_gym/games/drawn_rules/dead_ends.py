"""Proving that a position can no longer be won."""

from collections.abc import Iterable

from vista_gym.games.drawn_rules.goals import Goal
from vista_gym.games.drawn_rules.language import Board
from vista_gym.games.drawn_rules.solver import Successors

MOST_BOARDS = 50_000
"""A position that leads to more boards than this is not searched to the end, and counts as no dead end."""
MOST_REMEMBERED = 100_000


class DeadEnds:
    """One level's dead ends. What earlier searches found only saves work: it never changes an answer."""

    def __init__(self, successors: Successors, goal: Goal, winning: Iterable[Board]) -> None:
        self._successors, self._goal = successors, goal
        self._open, self._dead = set(winning), set[Board]()

    def __contains__(self, board: Board) -> bool:
        if board in self._dead:
            return True
        if board in self._open or self._goal.is_met(board):
            return False
        if len(self._open) + len(self._dead) > MOST_REMEMBERED:
            self._open, self._dead = set(), set()
        # Known dead ends are searched again, since they count towards the limit.
        parents, queue, known, is_met = {board: board}, [board], self._open, self._goal.is_met
        for parent in queue:
            for _, result in self._successors(parent):
                if result in parents:
                    continue
                if result in known or is_met(result):
                    while parent != board:
                        known.add(parent)
                        parent = parents[parent]
                    known.add(board)
                    return False
                parents[result] = parent
                queue.append(result)
            if len(parents) > MOST_BOARDS:
                known.add(board)
                return False
        self._dead.update(queue)
        return True
