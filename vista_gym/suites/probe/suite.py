"""The perception probe's suite."""

from collections.abc import Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from vista_gym.suites.record import AnswerKey, Question, Suite

ID = "vista/probe-v0"
DEFAULT_QUESTIONS = 100


def _questions(turns: Sequence[Any]) -> list[Question]:
    from vista_gym.suites.probe.questions import read_questions

    return read_questions(turns)


def _answer_key(name: str) -> AnswerKey | None:
    from vista_gym.suites.probe.questions import answer_key

    return answer_key(name)


SUITE = Suite(
    "probe",
    "Perception probe",
    "accuracy %",
    envs=[EnvSpec(ID, "vista_gym.suites.probe.env:ProbeEnv")],
    typical_actions=lambda game, env_args: [env_args.get("questions", DEFAULT_QUESTIONS)],
    score_range=(0, 100),
    questions=_questions,
    answer_key=_answer_key,
    takes_renderer=True,
)
