import base64
import itertools
import json
import shutil
import tracemalloc

import pytest
from pyarrow import parquet
from typer.testing import CliRunner

import vista_gym
from tests.support.model_server import PROTOCOLS, Message, ModelServer, Say, Status, ToolCall, Truncated
from tests.support.model_server.script import read_parts
from tests.support.players import Player, asked_to_save, pixels, solution
from tests.support.shared import DATA, needs_shared
from vista_agents import Harness, VistaAgent
from vista_agents.chat import MISSING
from vista_agents.context import LEFT_OUT
from vista_gym import Run
from vista_gym.cli import build_app

WIN = solution("gen-slide")
LOOK = {
    "question": "Où?",
    "views": [{"turn": "0", "region": {"x": 8, "y": 8, "width": 20, "height": 30}}, {"turn": -1}],
}


def restless(player):
    """Between its actions, this model does each thing that changes what it is shown."""
    asides = itertools.cycle(
        [
            Say("Look <b>back</b>.", [("inspect", LOOK), ("filmstrip", {"turn": 1}), ("history", {})]),
            Say("I give up."),
            Say(calls=[("play", {"action": "ACTION9"}), ("play", {"action": "ACTION1"})]),
            Truncated(Say("Half a", [("play", {"action": "RESET"})])),
            Say(calls=[("write_guide", {"content": "Keys move it. 鍵"}), ("nothing", {})]),
            Status(500),
            Say(""),
        ]
    )
    count = itertools.count(1)
    return lambda request: player(request) if next(count) % 2 or asked_to_save(request) else next(asides)


def play(folder, script, protocol="chat", *, caps=(None,), limits=None, renderer="image", **agent):
    """Returns the requests that the model answered. Each cap after the first is a resume."""
    answered = []

    def answer(request):
        if not isinstance(said := script(request), Status):
            answered.append(request)
        return said

    with ModelServer(answer, limits=limits) as server:
        for cap in caps:
            model = VistaAgent(**server.model_args(protocol) | agent, backoff=0.001)
            vista_gym.run("gen-slide", model, folder, renderer=renderer, **{"max_actions": cap} if cap else {})
    return answered


def parts_of(chat):
    """Each message with its `(text, image)` pairs."""
    images = (base64.b64encode(png).decode() for png in chat.images)
    for message in chat.messages:
        content = message["content"]
        content = [{"text": content}] * bool(content) if isinstance(content, str) else content
        yield message, [(part["text"], None) if "text" in part else (None, next(images)) for part in content]


def as_requests(chat):
    """The requests that a context stands for, in the server's neutral form: all that came before each new reply."""
    messages = []
    for number, (message, parts) in enumerate(parts_of(chat)):
        if message["role"] == "assistant" and number >= chat.carried:
            yield comparable(messages)
        calls = [ToolCall(c["id"], *c["function"].values()) for c in message.get("tool_calls", ())]
        said = {"reasoning": message.get("reasoning_content", ""), "call_id": message.get("tool_call_id")}
        read_parts(parts, read := Message(message["role"], calls=calls, **said), messages)
        messages += [read] * bool(read.texts or read.encoded_images or calls)


def comparable(messages):
    return [(m.role, m.text, m.images, m.calls, m.reasoning, m.call_id) for m in messages]


def assert_same_as_on_the_wire(folder, requests):
    chats = Run.open(folder).messages()
    exported = [request for chat in chats for request in as_requests(chat)]
    assert len(exported) == len(requests)
    for ours, request in zip(exported, requests, strict=True):
        assert ours == comparable([Message("system", [request.system]), *request.messages])
    assert {t["function"]["name"]: t["function"]["description"] for t in chats[-1].tools} == {
        name: tool.description for name, tool in requests[-1].tools.items()
    }
    assert [chat.missing for chat in chats] == [[]] * len(chats)
    return chats


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_messages_equal_the_requests_through_nudges_a_handoff_and_a_resume(tmp_path, protocol):
    player = Player(WIN)
    requests = play(tmp_path, restless(player), protocol, caps=(5, 16), context_tokens=7000, filmstrip=True)
    chats = assert_same_as_on_the_wire(tmp_path, requests)
    assert player.saves
    assert {call.name for call in Run.open(tmp_path).tool_calls if not call.is_error} >= {"inspect", "filmstrip"}
    assert len(chats) == Run.open(tmp_path).usage[-1].context
    assert all(chat.messages[-1]["role"] == "assistant" for chat in chats)


def test_on_chat_completions_the_roles_parts_and_tools_are_literally_those_sent(tmp_path):
    body = play(tmp_path, restless(Player(WIN)), caps=(4,), filmstrip=True)[-1].body
    (chat,) = Run.open(tmp_path).messages()
    for sent, (message, parts) in zip(body["messages"], list(parts_of(chat))[:-1], strict=True):
        content = sent["content"] if isinstance(sent["content"], list) else [{"text": sent["content"]}]
        pairs = [
            (part.get("text"), part.get("image_url", {}).get("url", ",").split(",")[1] or None) for part in content
        ]
        assert (message["role"], parts) == (sent["role"], [pair for pair in pairs if any(pair)])
    assert [tool["function"]["name"] for tool in chat.tools] == [tool["function"]["name"] for tool in body["tools"]]


@pytest.mark.parametrize("renderer", ["text", "both"])
def test_frames_that_are_text_are_drawn_again(tmp_path, renderer):
    requests = play(tmp_path, restless(Player(WIN)), caps=(4,), renderer=renderer, coordinates="thousandths")
    (chat,) = assert_same_as_on_the_wire(tmp_path, requests)
    assert {type(message["content"]) for message in chat.messages} == {str if renderer == "text" else list}


@pytest.mark.parametrize("protocol", ["chat", "openai"])
def test_each_slide_of_a_window_is_a_context_that_says_how_much_it_carries(tmp_path, protocol):
    script = restless(lambda request: Say(calls=[("play", {"action": "ACTION1"})]))
    requests = play(tmp_path, script, protocol, caps=(24,), context="window", context_tokens=8000)
    chats = assert_same_as_on_the_wire(tmp_path, requests)
    assert (chats[0].carried, len(chats) > 3, all(chat.carried for chat in chats[1:])) == (0, True, True)


@pytest.mark.parametrize("cause", [{"limits": {"pictures": 4}}, {"context_tokens": 6000}], ids=["refused", "foreseen"])
def test_a_result_that_did_not_fit_is_shown_as_left_out(tmp_path, cause):
    player, count = Player(WIN), itertools.count()
    greedy = Say(calls=[("inspect", {"question": "All", "views": [{"turn": 0}] * 12})])
    requests = play(tmp_path, lambda request: greedy if next(count) == 1 else player(request), caps=(3,), **cause)
    first, *_ = assert_same_as_on_the_wire(tmp_path, requests)
    assert [{"type": "text", "text": LEFT_OUT}] in [message["content"] for message in first.messages]


def test_a_lost_or_altered_attachment_is_named_and_never_exported(tmp_path):
    play(tmp_path, restless(Player(WIN)), caps=(2,), filmstrip=True)
    (whole,), (file,) = Run.open(tmp_path).messages(), (tmp_path / "attachments").iterdir()
    file.write_bytes(b"something else")
    (chat,) = Run.open(tmp_path).messages()
    assert (chat.missing, len(chat.images)) == ([MISSING["attached"]], len(whole.images) - 1)


def test_a_loop_of_ones_own_exports_its_calls_and_says_what_is_missing(tmp_path):
    class Own:
        def play(self, env, context):
            harness = Harness(env, transcript=context.transcript)
            self.seen = [harness.observe(), harness.call("play", {"action": "ACTION1"}), harness.call("history")]

    vista_gym.run("gen-slide", own := Own(), tmp_path)
    (chat,) = Run.open(tmp_path).messages()
    assert [message["role"] for message in chat.messages] == ["user", "assistant", "tool", "assistant"]
    assert [message["content"][0]["text"] for message in chat.messages[::2]] == [reply.text for reply in own.seen[:2]]
    assert chat.missing == [MISSING[name] for name in ("prompt", "words", "calls")]


@needs_shared
@pytest.mark.parametrize("name", ["model-slide-text", "model-echo-3d", "scripted-stopped"])
def test_a_run_of_the_first_format_exports_what_it_has(tmp_path, name):
    shutil.copytree(DATA.parent / "stored" / "1a19bac" / name, tmp_path / name)
    with pytest.warns(UserWarning, match="1 of 1 runs: ") as warned:
        rows = parquet.read_table(vista_gym.to_chat(tmp_path, tmp_path / "old.parquet")).to_pylist()
    calls = [call["function"] for row in rows for m in row["messages"] for call in json.loads(m).get("tool_calls", ())]
    stored = Run.open(tmp_path / name).tool_calls
    assert [(c["name"], c["arguments"]) for c in calls] == [(c.name, c.arguments or {}) for c in stored]
    assert {str(w.message).partition(": ")[2] for w in warned} == {gap for row in rows for gap in row["missing"]}
    assert MISSING["opening"] in rows[0]["missing"]


@pytest.mark.parametrize(
    ("game", "renderer", "coordinates"),
    [("flip", "3d", "thousandths"), ("rules", "reorient", "pixels"), ("echo", "text", "pixels")],
)
def test_the_solver_wins_through_the_tools_and_a_resume(tmp_path, game, renderer, coordinates):
    agent = {"name": "solver", "coordinates": coordinates}
    for cap in (3, 2000):
        result = vista_gym.run(f"gen-{game}", agent, tmp_path, renderer=renderer, seed=2, max_actions=cap)
    assert (result.won, result.actions, result.cost) == (True, len(solution(game, 2)), 0)
    assert [(chat.turn, chat.missing) for chat in Run.open(tmp_path).messages()] == [(0, []), (3, [])]


@pytest.mark.parametrize(
    ("sent", "exported"),
    [
        ("7" * 24, "7" * 24),
        (str(-(2**63) - 1), str(-(2**63) - 1)),
        (str(2**63 - 1), 2**63 - 1),
        ("NaN", "NaN"),
        ("1e999", "Infinity"),
        (r'{"\ud83d": "a\ud83d\u0000"}', {"\ufffd": "a\ufffd\0"}),
        ("[" * 1200 + "]" * 1200, json.loads("[" * 95 + '"..."' + "]" * 95)),
    ],
    ids=["long", "negative", "largest", "nan", "infinite", "half an emoji", "nested"],
)
def test_an_odd_value_in_a_call_breaks_no_run_or_page_and_is_exported_as_plain_json(tmp_path, sent, exported):
    class Own:
        def play(self, env, context):
            harness = Harness(env, transcript=context.transcript)
            harness.observe()
            assert harness.call("history", f'{{"odd": {sent}}}').is_error
            harness.call("play", {"action": "ACTION1"})

    run = tmp_path / "run"
    assert vista_gym.run("gen-slide", Own(), run).end_reason == "gave_up"
    assert vista_gym.view(run).exists() and vista_gym.verify(run)
    with pytest.warns(UserWarning, match="not recorded"):
        (row,) = parquet.read_table(vista_gym.to_chat(run, tmp_path / "chat.parquet")).to_pylist()
    assert json.loads(row["messages"][1])["tool_calls"][0]["function"]["arguments"] == {"odd": exported}


def test_each_row_names_its_view(tmp_path):
    for name, renderer in (("a", None), ("b", "text"), ("c", {"name": "degrade", "noise": 20})):
        vista_gym.run("gen-slide", "solver", tmp_path / name, renderer=renderer, max_actions=1)
    rows = parquet.read_table(vista_gym.to_chat(tmp_path, tmp_path / "chat.parquet")).to_pylist()
    assert [row["renderer"] for row in rows] == ["image", "text", "degrade"]
    assert json.loads(rows[2]["renderer_settings"])["noise"] == 20


def test_the_exports_memory_does_not_grow_with_the_number_of_contexts(tmp_path):
    def peak(contexts):
        folder, noisy = tmp_path / str(contexts), {"name": "degrade", "noise": 20}
        for cap in range(1, contexts + 1):
            vista_gym.run("gen-slide", "solver", folder, renderer=noisy, max_actions=cap)
        tracemalloc.start()
        try:
            assert parquet.read_metadata(vista_gym.to_chat(folder, tmp_path / "chat.parquet")).num_rows == contexts
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.2 * peak(3) > peak(12)


def test_the_solver_refuses_an_env_that_it_cannot_solve(tmp_path):
    with pytest.raises(ValueError, match="Only the built-in games"):
        vista_gym.run("CartPole-v1", "solver", tmp_path / "run")


def test_the_command_writes_a_row_a_context_and_marks_the_solvers(tmp_path):
    runs, out = tmp_path / "runs", tmp_path / "chat.parquet"
    play(runs / "model", Player(WIN), "anthropic", caps=(2, 4))
    vista_gym.run("gen-flip", "solver", runs / "solver", env_args={"game_seed": 7})
    vista_gym.run("gen-flip", "random", runs / "random", max_actions=2)

    def export(*arguments):
        ran = CliRunner().invoke(build_app(), ["export", *map(str, arguments), "--format", "chat", "--out", str(out)])
        return ran.exception or parquet.read_table(out).to_pylist()

    with pytest.warns(UserWarning, match="1 of 3 runs: The agent did not use the harness"):
        rows = export(runs / "model", runs / "solver", runs / "random")
    assert [(r["source"], r["run"], r["seed"], r["context"], r["won"], r["final"]) for r in rows] == [
        ("model", "model", 0, 0, False, False),
        ("solver", "solver", 7, 0, True, True),
    ]
    assert (pixels(rows[0]["images"][2]["bytes"]) == Run.open(runs / "model").memory.inspect(2)).all()
    (row,) = export(runs, "--won", "--chat-completions")
    assert {m["role"] for m in map(json.loads, row["messages"]) if {"type": "image"} in m["content"]} == {"user"}
    assert "None of the 1 runs won" in str(export(runs / "model", "--won"))
    assert parquet.read_table(out).to_pylist() == [row]
