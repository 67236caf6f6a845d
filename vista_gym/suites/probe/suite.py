"""The perception probe's suite."""

from collections.abc import Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from vista_gym.suites.record import Question, Suite, outcome_of

ID = "vista/probe-v0"
DEFAULT_QUESTIONS = 100


def _questions(turns: Sequence[Any]) -> list[Question]:
    """Turn 0 lists the questions, and turn n has the verdict on the nth."""
    listed = turns[0].info.get("question_list", ()) if turns else ()
    return [
        _graded(name, kind, turns[number]) if number < len(turns) else Question(name, kind, None, "unasked", False)
        for number, (name, kind) in enumerate(listed, 1)
    ]


def _graded(name: str, kind: str, turn: Any) -> Question:
    outcome = outcome_of(turn)
    near_miss = turn.info.get("near_miss") if outcome == "wrong" else False
    return Question(name, kind, None if outcome == "refused" else 100.0 * (outcome == "right"), outcome, near_miss)


SUITE = Suite(
    "probe",
    "Perception probe",
    "accuracy %",
    envs=[EnvSpec(ID, "vista_gym.suites.probe.env:ProbeEnv")],
    typical_actions=lambda game, env_args: [env_args.get("questions", DEFAULT_QUESTIONS)],
    questions=_questions,
    takes_renderer=True,
)
