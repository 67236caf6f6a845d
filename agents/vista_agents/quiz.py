"""The loop that answers a quiz, such as the probe."""

from vista_agents.context import FreshContext, ModelClient, StallGuard
from vista_agents.episodes import QuizEpisode


def answer_quiz(client: ModelClient, quiz: QuizEpisode) -> None:
    """Answer each question in a context of its own. Nothing is handed on, so a full one starts its question again."""
    quiz.shows_next_question = client.budget.hands_off = False
    while not quiz.done:
        with client.context():
            while (played := client.play_round()).turn == client.harness.turn:
                client.nudge_if_stalled(played)
                if client.budget.is_nearly_full():
                    raise FreshContext
            client.guard = StallGuard(client.harness)
