"""The loop that answers a quiz, such as the probe."""

import re

from vista_agents.client import ModelClient
from vista_agents.context import StallGuard
from vista_agents.episodes import CAPPED, REFUSED, STALLED, QuizEpisode
from vista_agents.models.faults import ACCOUNT
from vista_agents.protocols import InfrastructureFailure, ModelFailure, Stop

MAX_SKIPPED = 2
"""After this many skipped questions in a row, the fault is taken to be general, and the next one stops the run."""
MAX_CAPPED = 24
"""The same for the output limit, once a question has been answered, since hard questions come in a row."""
FILTERED = re.compile(
    r"`refusal`|content.?(filter|policy|management)|usage polic|safety|moderation|prohibited|inappropriate",
    re.IGNORECASE,
)
"""A provider's words for a request or a reply that it will not allow."""


def answer_quiz(client: ModelClient, quiz: QuizEpisode) -> None:
    """Answer each question in a context of its own. Nothing is handed on, so a full one starts its question again."""
    quiz.shows_next_question = client.budget.hands_off = False
    first_turn = client.harness.turn
    while not quiz.done:
        was_cut = False
        try:
            with client.context():
                while (played := client.play_round()).turn == client.harness.turn:
                    was_cut = played.response.cut
                    client.nudge_if_stalled(played)
                    if client.budget.is_nearly_full():
                        client.budget.begin_handoff()
                client.guard = StallGuard(client.harness)
        except (InfrastructureFailure, ModelFailure) as stop:
            if not (cause := _cause_to_skip(stop, quiz, first_turn, was_cut=was_cut)):
                raise
            quiz.skip(cause, stop.detail)
            client.guard = StallGuard(client.harness)


def _cause_to_skip(stop: Stop, quiz: QuizEpisode, first_turn: int, *, was_cut: bool) -> str | None:
    """Under which cause to skip the question that met this stop, or `None` if the others would meet it too."""
    skipped, turn = quiz.skipped_in_a_row(), quiz.context.turn
    has_answered = skipped < turn
    if stop.reason == "output_capped" or (was_cut and stop.reason in ("model_stopped", "no_tool_calls")):
        return CAPPED if skipped < (MAX_CAPPED if has_answered else MAX_SKIPPED) else None
    if isinstance(stop, ModelFailure):
        return STALLED if skipped < MAX_SKIPPED else None
    if stop.reason not in ("model_refused", "no_usable_reply") or ACCOUNT.search(stop.detail):
        return None
    if FILTERED.search(stop.detail):  # A filter may well refuse a few in a row, so a resume gets past them.
        return REFUSED if (min(skipped, turn - first_turn) if has_answered else skipped) < MAX_SKIPPED else None
    may_be_the_question = has_answered and ("HTTP 400" in stop.detail or stop.reason == "no_usable_reply")
    return REFUSED if may_be_the_question and skipped < MAX_SKIPPED else None
