"""How far a position is from a win, and proving that one can no longer be won."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import ClassVar

from vista_gym.games.drawn_rules.goals import Goal
from vista_gym.games.drawn_rules.interpreter import Interpreter
from vista_gym.games.drawn_rules.language import Board, Controls
from vista_gym.games.drawn_rules.solver import Successors, successors_in
from vista_gym.games.rules import distances_to_win

MOST_BOARDS = 50_000
"""A position that leads to more boards than this is not searched to the end, and counts as no dead end."""
MOST_REMEMBERED = 400_000
"""The verdicts that a process keeps, over all levels."""
_PRIME = 2**64 - 59


class Distances:
    """The fewest moves that win from the boards around a solution, in nine bytes a board."""

    def __init__(self, solution: Iterable[Board], successors: Successors, goal: Goal) -> None:
        found, self.is_whole = distances_to_win(solution, lambda b: [each for _, each in successors(b)], goal.is_met)
        """Whether every board of the level was looked at, so that one without a distance is a dead end."""
        pairs = sorted((int.from_bytes(board) % _PRIME, min(moves, 255)) for board, moves in found.items())
        self._keys, self._moves = array("Q", [key for key, _ in pairs]), bytes(moves for _, moves in pairs)

    def get(self, board: Board) -> int | None:
        place = bisect_left(self._keys, key := int.from_bytes(board) % _PRIME)
        return self._moves[place] if place < len(self._keys) and self._keys[place] == key else None


class DeadEnds:
    """One level's dead ends. What earlier searches found only saves work: it never changes an answer."""

    _verdicts: ClassVar[dict[object, dict[Board, bool]]] = {}
    _count: ClassVar[int] = 0

    def __init__(self, game: Interpreter, controls: Controls, goal: Goal, distances: Distances) -> None:
        self._game, self._controls, self._goal, self._distances = game, controls, goal, distances

    def __contains__(self, board: Board) -> bool:
        if DeadEnds._count > MOST_REMEMBERED:
            DeadEnds._verdicts, DeadEnds._count = {}, 0
        known = DeadEnds._verdicts.setdefault(self, {})
        if board not in known:
            verdicts = self._search(board, known)
            known.update(verdicts)
            DeadEnds._count += len(verdicts) + 100  # The entry keeps the level's distances in memory too.
        return known[board]

    def _search(self, board: Board, known: dict[Board, bool]) -> dict[Board, bool]:
        """The verdict on this board, and on any others that it settles."""
        # Known dead ends are searched again, since they count towards the limit.
        parents, queue, successors = {board: board}, [board], successors_in(self._game, self._controls)
        for found in queue:
            if known.get(found) is False or self._goal.is_met(found) or self._distances.get(found) is not None:
                way_back = {board: False}
                while found != board:
                    way_back[found], found = False, parents[found]
                return way_back
            for _, result in successors(found):
                if result not in parents:
                    parents[result] = found
                    queue.append(result)
            if len(queue) > MOST_BOARDS:
                return {board: False}
        return dict.fromkeys(queue, True)
