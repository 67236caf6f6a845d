"""The perception probe's suite."""

from collections.abc import Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from vista_gym.suites.record import AnswerKey, EnvArgs, Question, Suite

ID = "vista/probe-v0"
DEFAULT_QUESTIONS, BATCH = 100, 5


def _batches(env_args: EnvArgs) -> list[range]:
    questions = range(env_args.get("questions", DEFAULT_QUESTIONS))
    return [questions[start : start + BATCH] for start in questions[::BATCH]]


def _length(game: str, env_args: EnvArgs) -> list[int]:
    batches, batch = _batches(env_args), env_args.get("batch")
    return [sum(map(len, batches)) if batch is None else len(batches[batch])]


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
    game_args=("batch",),
    typical_actions=_length,
    batches=lambda env_args: len(_batches(env_args)),
    score_range=(0, 100),
    questions=_questions,
    answer_key=_answer_key,
    takes_renderer=True,
)
