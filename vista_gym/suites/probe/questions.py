"""The probe's questions by name: how one is drawn, its right answer, and how a stored run answered it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from vista_gym.suites.probe import generated, official, rules
from vista_gym.suites.probe.item import COUNT, NO_ANSWER, POINT, Item, Random, Square
from vista_gym.suites.record import AnswerKey, Question, outcome_of
from vista_renderers.grid import seeded

TILES = (
    "Answer the question about the board that you are shown. A board is a grid of 64 by 64 cells, which may be drawn "
    "in any style or written as text. A tile is a square of cells in two colours or textures, on a background of a "
    "third."
)


class Boards(NamedTuple):
    """What questions are asked about."""

    kinds: Mapping[str, Callable[[Random, Any], Item]]
    chance: Callable[[str, int], float]
    objective: str = TILES
    look_back: bool = False
    """Whether a model may look back, unless the user says."""


BOARDS = {
    "generated": Boards(generated.KINDS, generated.chance),
    "official": Boards(official.KINDS, official.chance),
    "rules": Boards(rules.KINDS, rules.chance, rules.OBJECTIVE, look_back=True),
}


class Slot(NamedTuple):
    """Which question is asked. Its name alone draws it, so it is the same whatever else a run asks."""

    boards: str
    kind: str
    difficulty: int
    seed: int
    number: int

    @classmethod
    def named(cls, name: str) -> Slot:
        found = re.fullmatch(r"(\w+) (\w+) ([1-5]), seed (\d+), number (\d+)", name)
        if not (found and found[1] in BOARDS and found[2] in BOARDS[found[1]].kinds):
            raise ValueError(f"The probe has no question called {name!r}.")
        return cls(found[1], found[2], int(found[3]), int(found[4]), int(found[5]))

    @property
    def name(self) -> str:
        return f"{self.boards} {self.kind} {self.difficulty}, seed {self.seed}, number {self.number}"

    def draw(self) -> Item:
        random, ask = seeded(f"probe {self.name}", 0), BOARDS[self.boards].kinds[self.kind]
        if self.boards != "rules":
            return ask(random, self.difficulty)
        # A kind's five difficulties share a game, since making one takes a third of a second.
        of_games = seeded(f"probe {self._replace(difficulty=1).name} games", 0)
        return ask(random, rules.positions(random, self.difficulty, of_games))


def read_questions(turns: Sequence[Any]) -> list[Question]:
    """Turn 0 lists the questions, and turn n has the answer to the nth and the verdict on it."""
    questions = []
    for number, (name, kind) in enumerate(turns[0].info.get("question_list", ()) if turns else (), 1):
        slot = Slot.named(name)
        chance = BOARDS[slot.boards].chance(kind, slot.difficulty)
        question = Question(name, kind, None, "unasked", False, slot.difficulty, chance=chance)
        questions.append(_graded(question, turns[number]) if number < len(turns) else question)
    return questions


def _graded(question: Question, turn: Any) -> Question:
    outcome, action = outcome_of(turn), turn.game_action
    # A run of format 2 has only the action that was given to its outermost wrapper, which may be of any form.
    form, x, y = action if isinstance(action, list) and len(action) == 3 else (NO_ANSWER, 0, 0)
    return question._replace(
        score=None if outcome == "refused" else 100.0 * (outcome == "right"),
        outcome=outcome,
        near_miss=turn.info.get("near_miss") if outcome == "wrong" else False,
        answer={POINT: f"x={x} y={y}", COUNT: str(x)}.get(form, ""),
    )


def answer_key(name: str) -> AnswerKey | None:
    """The question is drawn again. One on official boards needs the games, which are never downloaded for this."""
    slot = Slot.named(name)
    return _key_of(slot) if slot.boards != "official" or official.has_games() else None


@lru_cache(100_000)
def _key_of(slot: Slot) -> AnswerKey:
    if isinstance(key := slot.draw().key, Square):
        return AnswerKey(f"x={key.x}..{key.x + key.side - 1} y={key.y}..{key.y + key.side - 1}", key)
    return AnswerKey(str(key))
