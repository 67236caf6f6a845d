"""The result and the report say what ended each context."""

import io
import re
from dataclasses import replace

import pytest
from rich.console import Console

import vista_gym
from tests.support.model_server import Limits, ModelServer, Say, in_order
from vista_agents.models.conversation import Conversation
from vista_gym import Run

PLAY = Say(calls=[("play", {"action": "ACTION1"})])
SAVE = Say(calls=[("save_compact_checkpoint", {"guide": "Go up.", "working_memory": "Go on."})])


def player(request):
    return SAVE if "nearly full" in request.messages[-1].text else PLAY


def play(folder, script, actions, protocol="chat", limits=None, **agent):
    with ModelServer(script, limits=limits or Limits()) as server:
        return vista_gym.run("gen-slide", server.model_args(protocol) | agent, folder, max_actions=actions)


@pytest.mark.parametrize(
    ("cause", "settings"),
    [
        ("tokens", {"context_tokens": 8000}),
        ("pictures", {"known": {"pictures": 5}}),
        ("bytes", {"known": {"request_bytes": 60_000}}),
        ("overflow", {"limits": Limits(tokens=7000)}),
    ],
)
def test_a_limit_that_ends_contexts_is_named(tmp_path, monkeypatch, cause, settings):
    settings, real = dict(settings), Conversation.limits.fget
    known = settings.pop("known", {})
    monkeypatch.setattr(Conversation, "limits", property(lambda self: replace(real(self), **known)))
    result = play(tmp_path, player, 20, **settings)
    with Run.open(tmp_path) as run:
        assert sum(run.result.context_ends.values()) == run.usage[-1].context - 1
    assert next(iter(result.context_ends)) == cause
    made, console = vista_gym.report(tmp_path), Console(file=io.StringIO())
    console.print(made.table())
    assert re.search(f"contexts ended by +{cause}", console.file.getvalue())
    assert f'data-label="{cause}">{result.context_ends[cause]}<' in made.path.read_text("utf-8")


def test_a_stall_and_a_rejection_are_named(tmp_path):
    script = in_order(PLAY, Say("Hm."), Say("Hm."), PLAY, Say(filtered=True), PLAY)
    assert play(tmp_path, script, 3, "anthropic").context_ends == {"stall": 1, "rejection": 1}


def test_a_resume_counts_only_if_it_loses_the_context(tmp_path):
    play(tmp_path, player, 1)
    assert play(tmp_path, player, 2).context_ends == {}
    assert play(tmp_path, lambda request: Say("Up", finish="length"), 3).context_ends == {"stall": 1}
    assert play(tmp_path, player, 3).context_ends == {"stall": 1, "resume": 1}


def test_the_next_question_is_not_counted(tmp_path):
    with ModelServer(lambda request: Say("7")) as server:
        for actions in (2, 4):
            settings = {"env_args": {"kinds": "count"}, "max_actions": actions}
            assert vista_gym.run("probe", server.model_args("chat"), tmp_path, **settings).context_ends == {}
