import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import vista_gym
from tests.support import memory_games
from tests.support.model_server import (
    KEY,
    PROTOCOLS,
    Cut,
    Drop,
    Hang,
    ModelServer,
    Overflow,
    Say,
    Status,
    Truncated,
    in_order,
)
from tests.support.players import Player, asked_to_save, facts_in, latest_status, pixels, solution
from tests.support.shared import load_trace, needs_games, needs_shared
from vista_agents import STAGES, SetupError, VistaAgent
from vista_gym import Run
from vista_renderers import Image2D

WIN = solution("gen-slide")
NOTES = {"read_guide", "write_guide", "read_working", "write_working", "save_compact_checkpoint"}


def play(folder, script, protocol="chat", game="gen-slide", limits=None, agent=None, keep=True, **settings):
    with ModelServer(script, limits=limits, keep=keep) as server:
        player = VistaAgent(**server.model_args(protocol), backoff=0.001, **agent or {})
        return vista_gym.run(game, player, folder, **settings), server


def actions_in(folder):
    return [tuple(turn.game_action) for turn in Run.open(folder).turns[1:]]


def is_fresh(request):
    return all(message.role == "user" for message in request.messages)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_request_has_the_picture_the_tools_and_the_reasoning_and_nothing_forbidden(tmp_path, protocol):
    player = Player(solution("gen-flip"))
    result, server = play(tmp_path, player, protocol, "gen-flip", max_actions=5, agent={"effort": "high"})
    request, run = server.requests[-1], Run.open(tmp_path)
    assert np.array_equal(pixels(request.messages[-1].images[0]), run.memory.inspect(4))
    assert set(request.tools) == {"play", "inspect", "read_pixels", "history", *NOTES}
    assert [m.reasoning for m in request.messages if m.role == "assistant"] == [f"Thought {i}." for i in range(4)]
    assert (request.system, [tool["name"] for tool in run.manifest.tools]) == (run.manifest.prompt, list(request.tools))

    told = " ".join([request.system, str(request.tools), *(message.text for message in request.messages)]).lower()
    assert result.levels_completed
    assert not re.search(r"flip|gen-|vista|\barc\b|64 ?(x|×|by) ?64|grid|cell|baseline|human|score|budget|seed", told)  # noqa: RUF001
    assert (result.input_tokens, result.output_tokens) == (sum(r.tokens for r in server.requests), 5 * 20)
    assert result.cost is None or result.cost > 0
    assert result.cost or protocol == "chat"
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_history_only_grows_within_a_context(tmp_path):
    _, server = play(tmp_path, Player(WIN), max_actions=6)
    for before, after in itertools.pairwise(server.requests):
        assert after.body["messages"][: len(before.body["messages"])] == before.body["messages"]


def test_a_handoff_carries_the_notes_into_a_fresh_context(tmp_path):
    player = Player(WIN)
    result, server = play(tmp_path, player, agent={"context_tokens": 6000})
    assert (result.end_reason, result.score, result.final, actions_in(tmp_path)) == ("win", 100, True, WIN)
    openings = [facts_in(request.messages[0]) for request in server.requests if is_fresh(request)]
    assert [(o["GUIDE.md"], o["WORKING.md"]) for o in openings[1:]] == [
        (f"guide {i + 1}", f"plan {i + 1}") for i in range(player.saves)
    ]
    assert player.saves > 2
    assert max(request.tokens for request in server.requests) <= 6000
    run = Run.open(tmp_path)
    assert (run.notes(0).guide, run.notes(openings[1]["turn"]).working) == ("", "plan 1")
    assert run.notes().guide == (tmp_path / "GUIDE.md").read_text() == f"guide {player.saves}"


def test_the_providers_picture_limit_brings_a_handoff_that_itself_fits(tmp_path):
    player = Player(WIN)

    def looker(request):
        if asked_to_save(request) or player.saves or len(request.messages) % 4 == 3:
            return player(request)
        return Say(calls=[("inspect", {"question": "?", "views": [{"turn": 0}] * 16})])

    with ModelServer(looker) as server:
        arguments = server.model_args("anthropic") | {"model": "anthropic:claude-haiku-4-5"}
        result = vista_gym.run("gen-slide", VistaAgent(**arguments), tmp_path, max_actions=8)
    assert (result.actions, player.saves, server.rejections) == (8, 1, [])
    assert 84 <= max(request.pictures for request in server.requests) <= 100


def test_the_byte_limit_brings_a_handoff(tmp_path):
    player = Player(WIN)
    with ModelServer(player, limits={"bytes": 40_000}) as server:
        agent = VistaAgent(**server.model_args("chat"))
        agent.model.limits = replace(agent.model.limits, request_bytes=40_000)
        vista_gym.run("gen-slide", agent, tmp_path, max_actions=20)
    assert player.saves
    assert (server.rejections, actions_in(tmp_path)) == ([], WIN[:20])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("limit", [{"tokens": 6000}, {"pictures": 8}], ids=str)
def test_an_unforeseen_overflow_hands_off_and_does_not_recur(tmp_path, protocol, limit):
    player = Player(WIN)
    _, server = play(tmp_path, player, protocol, limits=limit, max_actions=25)
    assert actions_in(tmp_path) == WIN[:25]
    assert player.saves >= 2
    assert 1 <= len(server.rejections) <= 2


def test_a_server_too_small_for_a_fresh_context_is_no_failure_of_the_model(tmp_path):
    result, _ = play(tmp_path, Player(WIN), limits={"tokens": 500})
    assert (result.end_reason, result.final) == ("context_too_small", False)


def test_of_several_plays_in_one_reply_only_the_first_is_taken(tmp_path):
    both = Say(calls=[("play", {"action": "ACTION1"}), ("play", {"action": "ACTION2"})])
    _, server = play(tmp_path, in_order(both), max_actions=2)
    assert actions_in(tmp_path) == [(1, 0, 0)] * 2
    assert "Only the first action" in "".join(message.text for message in server.requests[1].messages)


@pytest.mark.parametrize(
    ("answer", "reason", "each"),
    [
        (Say(calls=[("play", '{"action": ')]), "model_looped", 8),
        (Say(calls=[("read_guide", {})]), "model_stalled", 40),
    ],
)
def test_a_model_that_will_not_play_gets_a_nudge_then_a_fresh_context_then_an_end(tmp_path, answer, reason, each):
    result, server = play(tmp_path, in_order(answer))
    assert (result.end_reason, result.final, result.actions, server.count) == (reason, True, 0, 3 * each)
    assert "Go on: call play" in server.requests[each].messages[-1].text
    assert [i for i, request in enumerate(server.requests) if is_fresh(request)] == [0, 2 * each]


def test_a_model_that_will_not_save_gets_the_same(tmp_path):
    result, server = play(
        tmp_path, in_order(Say(calls=[("play", {"action": "RESET"})])), agent={"context_tokens": 4000}
    )
    assert (result.end_reason, result.final) == ("model_did_not_save", True)
    assert (sum(map(asked_to_save, server.requests)), sum(map(is_fresh, server.requests))) == (3, 2)
    assert result.actions == server.count - 3


def test_an_action_resets_the_count_of_stalls(tmp_path):
    player, moods = Player(WIN), itertools.cycle([False, False, True])
    result, _ = play(tmp_path, lambda request: player(request) if next(moods) else Say("Hm."), max_actions=4)
    assert (result.end_reason, result.actions) == ("max_actions", 4)


def test_a_failure_of_the_provider_can_be_resumed_with_the_context_and_the_notes(tmp_path):
    player = Player(WIN)
    write = Say(calls=[("write_guide", {"content": "what I know"})])

    def failing(request):
        return write if is_fresh(request) else player(request) if latest_status(request)["turn"] < 3 else Status(401)

    stopped, failed = play(tmp_path, failing, "anthropic")
    assert (stopped.end_reason, stopped.final, stopped.actions) == ("model_refused", False, 3)
    result, server = play(tmp_path, player, "anthropic", max_actions=5)
    assert server.requests[0].body == failed.requests[-1].body
    assert Run.open(tmp_path).notes().guide == "what I know"
    assert result.input_tokens == stopped.input_tokens + sum(request.tokens for request in server.requests)
    assert actions_in(tmp_path) == WIN[:5]


def test_a_cost_cap_is_overshot_by_one_request_at_most_and_needs_a_price(tmp_path):
    unpriced = VistaAgent("my-own-model", base_url="http://127.0.0.1:9/v1")
    with pytest.raises(SetupError, match=r"price .*is unknown"):
        vista_gym.run("gen-slide", unpriced, tmp_path / "run", max_cost=1)
    assert not (tmp_path / "run").exists()
    result, server = play(tmp_path, Player(WIN), max_cost=0.01, agent={"prices": {"input": 1, "output": 0}})
    assert result.end_reason == "max_cost"
    assert result.cost - server.requests[-1].tokens / 1e6 < 0.01 <= result.cost


def test_the_time_budget_cuts_a_back_off_short(tmp_path):
    with ModelServer(in_order(Status(429, retry_after=3000))) as server:
        agent = VistaAgent(**server.model_args("chat"))
        agent.model.connect()
        result = vista_gym.run("gen-slide", agent, tmp_path, max_hours=5 / 3600)
    assert (result.end_reason, result.final, server.count) == ("model_unreachable", False, 1)


def test_a_missing_key_is_named_before_anything_is_recorded(tmp_path):
    with pytest.raises(SetupError, match="ANTHROPIC_API_KEY"):
        vista_gym.run("gen-slide", VistaAgent("anthropic:claude-opus-5"), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("stage", "tools", "most_frames", "policy"),
    [
        ("official", set(), 7, "window"),
        ("images", set(), 7, "window"),
        ("limits", set(), 7, "window"),
        ("compaction", {"save_summary"}, 7, "summary"),
        ("notes", NOTES, 7, "handoff"),
        ("inspect", NOTES | {"inspect", "history"}, 1, "handoff"),
        ("full", NOTES | {"inspect", "history", "read_pixels"}, 1, "handoff"),
    ],
)
def test_a_stage_gives_the_model_just_what_it_should(tmp_path, stage, tools, most_frames, policy):
    actions = solution("gen-echo")[:20]
    as_text, player = stage == "official", Player(actions, STAGES[stage].renderer)
    small = {"context_tokens": 120_000 if as_text else 9000 if most_frames > 1 else 5000}
    result, server = play(tmp_path, player, game="gen-echo", stage=stage, agent=small, max_actions=20)
    run = Run.open(tmp_path)
    assert actions_in(tmp_path) == actions, result
    assert all(set(request.tools) == {"play", *tools} for request in server.requests)
    assert ("GUIDE.md" in server.requests[0].system) == ("write_guide" in tools)
    assert max(turn.frame_count for turn in run.turns) > 7

    for request in server.requests:
        if not asked_to_save(request):
            status = latest_status(request)
            shown = len(status["shown"]) if as_text else len(request.messages[-1].images)
            assert shown == min(status["frames"], most_frames)
            assert request.pictures == 0 if as_text else "shown" not in status

    first_turns = [facts_in(request.messages[0]).get("turn") for request in server.requests]
    opening = facts_in(server.requests[-1].messages[0])
    assert first_turns[-1] > 0
    assert (player.saves == 0) == (policy == "window") == (sum(map(is_fresh, server.requests)) == 1)
    assert ("summary" in opening, "GUIDE.md" in opening) == (policy == "summary", policy == "handoff")
    assert run.settings.level_action_factor == (5 if stage in ("official", "images") else None)
    assert run.manifest.budgets.max_hours == (12 if stage in ("official", "images") else 48)


def test_the_first_stages_end_a_level_at_five_times_its_baseline(tmp_path):
    result, _ = play(tmp_path, in_order(Say(calls=[("play", {"action": "RESET"})])), agent={"stage": "images"})
    assert (result.end_reason, result.final, result.actions) == ("truncated", True, 5 * result.baseline_actions[0])


def test_switches_override_a_stage_one_by_one_and_the_filmstrip_is_in_none():
    agent = VistaAgent("openai:gpt-5", inspect=True).at_stage("limits")
    assert agent.switches == STAGES["limits"].switches.model_copy(update={"inspect": True})
    assert [name for name, stage in STAGES.items() if stage.switches.filmstrip] == ["lean"]
    with pytest.raises(SetupError, match=r"no setting 'inspekt'.*inspect"):
        VistaAgent("openai:gpt-5", inspekt=True)
    with pytest.raises(SetupError, match="official, images"):
        VistaAgent("openai:gpt-5", stage="all")


def test_a_users_prompt_stays_text_however_it_was_saved(tmp_path):
    (tmp_path / "prompt.txt").write_bytes("\ufeffWin {{ now }}.\r\nÉtape 2\r\n".encode())
    _, server = play(tmp_path / "run", Player(WIN), agent={"prompt": tmp_path / "prompt.txt"}, max_actions=1)
    assert server.requests[0].system == "Win {{ now }}.\nÉtape 2"
    (tmp_path / "prompt.txt").write_text("Win.", encoding="utf-16")
    with pytest.raises(SetupError, match="not UTF-8"):
        VistaAgent("openai:gpt-5", prompt=tmp_path / "prompt.txt")


class Unseen(Exception):
    pass


@pytest.mark.parametrize("game", ["gen-echo", "gen-recall"])
def test_a_model_wins_the_memory_games_by_looking_back(tmp_path, game):
    seen, plan, view = {}, [], Image2D()

    def fetch(turn, frame):
        if (turn, frame) not in seen:
            raise Unseen({"turn": int(turn), "frame": int(frame), "label": f"[{turn}, {frame}]"})
        return seen[turn, frame]

    def model(request):
        result = next((facts_in(m) for m in reversed(request.messages) if m.role == "tool"), {})
        for look in result.get("views", ()):
            seen[tuple(json.loads(look["label"]))] = view.decode(pixels(request.messages[-1].images[0]))
        try:
            plan[:] = plan or memory_games.next_actions(game, latest_status(request)["turn"], fetch)
        except Unseen as look:
            return Say(calls=[("inspect", {"question": "What was there?", "views": [look.args[0]]})])
        return Say(calls=[("play", Player([plan.pop(0)]).call(0))])

    result, _ = play(tmp_path, model, "anthropic", game, seed=7, keep=False)
    assert (result.end_reason, result.levels_completed) == ("win", result.levels)
    assert any(
        call.arguments["views"][0]["turn"] < call.turn
        for call in Run.open(tmp_path).tool_calls
        if call.name == "inspect"
    )


def with_faults(player, every):
    """Each fault in turn. A cut reply holds a wrong action, which must never be taken."""
    wrong = Say(calls=[("play", {"action": "RESET"})])
    faults = itertools.cycle(
        [Status(429, retry_after=0.01), Status(500), Drop(), Cut(wrong), Status(529), Cut(wrong, abruptly=True),
         Truncated(wrong), Say("I give up."), Say(calls=[("play", "{")]), Hang(0.05), Status(503)]
    )  # fmt: skip
    count = itertools.count(1)

    def script(request):
        n = next(count)
        return (
            Overflow()
            if n == 6 * every + 1
            else player(request)
            if n % every or asked_to_save(request)
            else next(faults)
        )

    return script


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_game_is_won_through_every_fault(tmp_path, protocol):
    result, _ = play(tmp_path, with_faults(Player(WIN), 4), protocol, keep=False)
    assert (result.end_reason, actions_in(tmp_path)) == ("win", WIN)


@pytest.mark.slow
@needs_games
@needs_shared
@pytest.mark.parametrize(("game", "protocol"), [("lf52", "anthropic"), *(("wa30", p) for p in PROTOCOLS[1:])])
def test_the_longest_games_are_won_through_every_fault_and_the_providers_limits(tmp_path, game, protocol):
    trace = load_trace(game)
    with ModelServer(with_faults(Player(trace["actions"]), 25), keep=False) as server:
        arguments = server.model_args(protocol) | ({"model": "anthropic:claude-haiku-4-5"} if game == "lf52" else {})
        result = vista_gym.run(game, VistaAgent(**arguments, backoff=0.001, context_tokens=60_000), tmp_path)
    assert (actions_in(tmp_path), server.rejections) == (trace["actions"], [])
    assert (result.end_reason, result.score) == ("win", pytest.approx(trace["score"]))
