"""A run that was stopped goes on with the requests that an unbroken run would have sent."""

import itertools
import json
import os
import re
import shutil

import pytest

import vista_gym
from tests.support.model_server import PROTOCOLS, Hang, ModelServer, Say, Status, Truncated, bedrock, in_order
from tests.support.players import Player, asked_to_save, facts_in, solution
from tests.support.shared import DATA, needs_shared
from vista_agents import Stop, VistaAgent
from vista_agents.chat import stopped_context
from vista_agents.models.history import dump_response, load_response
from vista_agents.storage.secrets import blank, remember_secret
from vista_gym import Run

WIN = solution("gen-slide")
LOOK = ("inspect", {"question": "Où?", "views": [{"turn": 0, "region": {"x": 8, "y": 8, "width": 20, "height": 30}}]})
PRICES = {"input": 1, "output": 1}


@pytest.fixture(autouse=True)
def only_dummy_cloud_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in bedrock.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def wayward(at_once=None):
    """A model that also looks back, errs, stalls twice running, and makes calls on both sides of an action."""
    player = Player(WIN, at_once=at_once)

    def with_other_calls(request):
        (play,) = player(request).calls
        return Say("Three.", [LOOK, play, ("write_guide", {"content": "鍵"}), ("play", {"action": "RESET"})])

    steps = itertools.cycle(
        [
            player,
            with_other_calls,
            lambda _: Say(calls=[("play", '{"action": '), ("filmstrip", {"turn": 1})]),
            player,
            lambda _: Truncated(Say("Half a", [("play", {"action": "RESET"})])),
            player,
            lambda _: Say("I give up."),
            lambda _: Say("I do."),
            player,
        ]
    )
    return lambda request: player(request) if asked_to_save(request) else next(steps)(request)


def requests_of(folder, script, protocol, attempts, agent=None, game="gen-slide", limits=None, **settings):
    """Play once with each of `attempts`, and return every request, without what differs between any two runs."""
    with ModelServer(script, limits=limits) as server:
        for attempt in attempts:
            player = VistaAgent(**server.model_args(protocol), backoff=0.001, prices=PRICES, **agent or {})
            try:
                result = vista_gym.run(game, player, folder, **settings | attempt)
            except KeyboardInterrupt:
                continue
            if result.final or result.actions == settings.get("max_actions"):
                break
    assert result.input_tokens == sum(request.tokens for request in server.requests)
    bodies = [request.raw.decode().replace(f"{server.server_port}x", "") for request in server.requests]
    return [re.sub(r'"prompt_cache_key": ?"\w+"|pyd_ai_\w+', "", body) for body in bodies]


def at_every_chance(last_turn, stop=lambda: Stop("sweep_cap"), after="actions or requests"):
    """Attempts that each stop as soon as they have taken an action or paid for a response, before `last_turn`."""
    for _ in range(200):
        seen = set()

        def on_progress(result, seen=seen):
            seen.add((result.actions, result.tokens if "requests" in after else 0))
            if len(seen) > 1 and result.actions < last_turn:
                raise stop()

        yield {"on_progress": on_progress}


def record_of(folder):
    """What a run's readers make of it."""
    with Run.open(folder) as run:
        chats = [(len(chat.messages), chat.images, chat.turn, chat.carried, chat.missing) for chat in run.messages()]
        calls = [(call.turn, call.name, call.arguments, call.result, call.pictures) for call in run.tool_calls]
        paid = [(row.turn, row.context, row.tokens, row.tools) for row in run.usage]
        steps = [(event["kind"], event["turn"]) for event in run.transcript.events("sequence", "nudge", "handoff")]
        return chats, calls, paid, steps, run.notes()


def assert_as_if_unbroken(folder, script, protocol, attempts, **settings):
    whole = requests_of(folder / "whole", script(), protocol, [{}], **settings)
    assert requests_of(folder / "stopped", script(), protocol, attempts, **settings) == whole
    assert record_of(folder / "stopped") == record_of(folder / "whole")
    assert len(list(Run.open(folder / "stopped").transcript.events("start"))) > 1
    return Run.open(folder / "whole")


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "bedrock"])
def test_a_run_that_is_stopped_at_every_chance_sends_the_requests_of_an_unbroken_one(tmp_path, protocol):
    agent = {"stage": "lean", "context_tokens": 6500, "effort": "high"}
    attempts = at_every_chance(12)
    run = assert_as_if_unbroken(tmp_path, lambda: wayward(3), protocol, attempts, agent=agent, max_actions=12)
    assert {event["kind"] for event in run.transcript.events()} >= {"handoff", "nudge", "sequence"}


@pytest.mark.parametrize(
    "attempts",
    [
        [{"max_actions": actions} for actions in range(1, 12)],
        [{"max_tokens": tokens} for tokens in (1, 9000, 20_000, 30_000, 40_000)],
        [{"max_cost": cost} for cost in (0.001, 0.01, 0.03)],
    ],
    ids=lambda attempts: next(iter(attempts[0])),
)
@pytest.mark.parametrize("at_once", [None, 4])
def test_a_raised_budget_changes_nothing(tmp_path, attempts, at_once):
    agent = {"stage": "lean" if at_once else "full", "context_tokens": 7500}
    settings = {"agent": agent, "max_actions": 12}
    assert_as_if_unbroken(tmp_path, lambda: wayward(at_once), "anthropic", [*attempts, {}], **settings)


def test_ctrl_c_in_the_middle_of_an_action_changes_nothing(tmp_path):
    attempts = at_every_chance(8, KeyboardInterrupt, after="actions")
    assert_as_if_unbroken(tmp_path, lambda: wayward(3), "openai", attempts, agent={"stage": "lean"}, max_actions=8)


@pytest.mark.parametrize("protocol", ["anthropic", "chat"])
def test_a_sliding_window_drops_the_same_turns(tmp_path, protocol):
    def script():
        return in_order(Say("Up.", [("play", {"action": "RESET"})]))

    attempts, agent = [{"max_actions": n} for n in (4, 11, 14, 17)], {"context": "window", "context_tokens": 5000}
    run = assert_as_if_unbroken(tmp_path, script, protocol, attempts, agent=agent, max_actions=17)
    assert len(run.messages()) > 6


def test_a_limit_that_an_overflow_taught_is_kept(tmp_path):
    attempts = [{"max_actions": n} for n in range(2, 20, 2)]
    settings = {"limits": {"tokens": 5000}, "max_actions": 18}
    run = assert_as_if_unbroken(tmp_path, lambda: Player(WIN), "google", attempts, **settings)
    assert len(list(run.transcript.events("handoff"))) > 1


def test_a_quiz_neither_asks_again_nor_gives_a_third_try(tmp_path):
    def script():
        guess, bad = Say(calls=[("answer", {"count": 9})]), Say(calls=[("answer", "{")])
        return in_order(guess, bad, bad, Say("Hm."), Say("7"), Say(calls=[LOOK]), guess)

    settings = {"game": "probe", "env_args": {"questions": 4, "kinds": "count", "look_back": True}}
    whole = requests_of(tmp_path / "whole", script(), "chat", [{}], **settings)
    assert requests_of(tmp_path / "stopped", script(), "chat", at_every_chance(4), **settings) == whole
    assert len(whole) == 7


@pytest.mark.parametrize("last_kept", ["model", "sequence", "tool", "request"])
def test_a_killed_run_goes_on_from_wherever_its_transcript_ends(tmp_path, last_kept):
    at_once = 3 if last_kept == "sequence" else None
    settings = {"agent": {"sequence": at_once or 0}, "max_actions": 6}
    whole = requests_of(tmp_path / "whole", Player(WIN, at_once=at_once), "chat", [{}], **settings)

    def kill(folder):
        yield {"max_actions": 3}
        (folder / "result.json").unlink()
        lines = (folder / "transcript.jsonl").read_text().splitlines(keepends=True)
        last = max(i for i, line in enumerate(lines) if json.loads(line)["kind"] == last_kept)
        (folder / "transcript.jsonl").write_text("".join(lines[: last + 1]) + '{"kind": "to')
        yield {}

    folder = tmp_path / "killed"
    assert requests_of(folder, Player(WIN, at_once=at_once), "chat", kill(folder), **settings) == whole
    assert record_of(folder) == record_of(tmp_path / "whole")


def play(folder, script, **budgets):
    with ModelServer(script) as server:
        vista_gym.run("gen-slide", VistaAgent(**server.model_args("anthropic"), backoff=0.001), folder, **budgets)
    return server.requests


def lengths(requests):
    return [len(request.messages) for request in requests]


def test_a_request_that_the_hours_cut_off_is_sent_again(tmp_path):
    play(tmp_path, Player(WIN), max_actions=2)
    hours = (Run.open(tmp_path).result.seconds + 3) / 3600
    (cut_off,) = play(tmp_path, in_order(Hang(60)), max_hours=hours)
    assert Run.open(tmp_path).result.end_reason == "max_hours"
    assert [request.body for request in play(tmp_path, Player(WIN), max_actions=3)] == [cut_off.body]
    assert lengths([cut_off]) == [5]


def test_a_changed_prompt_starts_a_fresh_context(tmp_path, monkeypatch):
    write = Say(calls=[("write_guide", {"content": "what I know"}), ("play", {"action": "ACTION1"})])
    play(tmp_path, in_order(write), max_actions=2)
    monkeypatch.setattr(VistaAgent, "system_prompt", lambda *_: "Win.")
    (opening,) = play(tmp_path, Player(WIN), max_actions=3)[0].messages
    assert facts_in(opening).items() >= {"turn": 2, "GUIDE.md": "what I know"}.items()


def test_a_context_that_the_provider_no_longer_takes_is_given_up(tmp_path):
    player = Player(WIN)

    def script(request):
        return Status(400, body="Invalid signature") if facts_in(request.messages[0])["turn"] == 0 else player(request)

    play(tmp_path, player, max_actions=2)
    assert lengths(play(tmp_path, script, max_actions=4)) == [5, 1, 3]
    assert Run.open(tmp_path).result.actions == 4


def test_a_wrong_key_does_not_cost_the_context(tmp_path):
    play(tmp_path, Player(WIN), max_actions=2)
    assert lengths(play(tmp_path, in_order(Status(401)), max_actions=4)) == [5]
    assert lengths(play(tmp_path, Player(WIN), max_actions=4)) == [5, 7]


def test_a_context_that_led_nowhere_is_not_continued(tmp_path):
    play(tmp_path, in_order(Say("I have no tools.")))
    assert Run.open(tmp_path).result.end_reason == "no_tool_calls"
    assert lengths(play(tmp_path, Player(WIN), max_actions=1)) == [1]


def test_a_call_that_was_stored_with_a_secret_blanked_is_never_run(tmp_path):
    remember_secret(secret := "planted-in-a-call-4711")
    first = in_order(Say(calls=[("play", {"action": "ACTION1"}), ("write_guide", {"content": secret})]))
    play(tmp_path, first, max_tokens=1)
    assert lengths(play(tmp_path, Player(WIN), max_actions=1)) == [1]
    assert Run.open(tmp_path).notes().guide == ""


def test_a_signature_that_looks_like_a_key_survives_blanking():
    from pydantic_ai.messages import ModelResponse, ThinkingPart, ToolCallPart

    signature = "Eq4=AIza0123456789abcdefghijk+Zm9v"
    call = ToolCallPart("play", {"data": signature}, provider_details={"thought_signature": signature})
    stored = blank(dump_response(ModelResponse([ThinkingPart("Hm.", signature=signature), call])))
    thought, call = load_response(stored).parts
    assert (thought.signature, call.provider_details) == (signature, {"thought_signature": signature})
    assert call.args == {"data": blank(signature)} != {"data": signature}


@needs_shared
@pytest.mark.parametrize("release", ["1a19bac", "d9356d9"])
def test_an_earlier_releases_context_is_not_continued(tmp_path, release):
    with Run.open(shutil.copytree(DATA.parent / "stored" / release / "scripted-stopped", tmp_path / "run")) as run:
        assert stopped_context(run.transcript, run.memory) is None
