"""What a model gets, by its row in the table of models, whichever route leads to it."""

import io
import json
import re
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image

import vista_gym
from tests.support.model_server import ModelServer, Say, openai
from tests.support.players import Player, solution
from vista_agents import ClaudeCodeAgent, CodexAgent, Harness, Picture, Reply, SetupError, VistaAgent
from vista_agents.models import Model
from vista_agents.tools.coordinates import Coordinates
from vista_agents.traits import PictureLimit, Traits, traits_of
from vista_gym import Run

UP = Say(calls=[("act", {"action": "UP"})], reasoning="The door is above.")
URL = "http://127.0.0.1:9/v1"
WIN = solution("gen-flip", 3)
LARGE = {"name": "image", "scale": 16}

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated by its provider")


def picture(size):
    Image.new("RGB", size).save(file := io.BytesIO(), "png")
    return Reply("Begin.", (Picture("frame", file.getvalue()),))


def harness(**arguments):
    tools = Harness(vista_gym.VisualMemory(gym.make("vista/gen-flip-v0", renderer=LARGE)), **arguments)
    tools.reset(seed=3)
    return tools


@pytest.mark.parametrize(
    "names",
    [
        "anthropic:claude-sonnet-4-5 bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0 anthropic/claude-sonnet-4.5",
        "anthropic:claude-opus-4-7 openrouter:anthropic/claude-opus-4.7 claude-opus-4-7[1m]",
        "openai:o3 azure:o3 openrouter:openai/o3 o3-2025-04-16",
        "google:gemini-3.1-pro-preview vertex:gemini-3.1-pro-preview openrouter:google/gemini-3.1-pro-preview",
        "bedrock:us.amazon.nova-2-lite-v1:0 openrouter:amazon/nova-pro-v1 gemma4:31b google/gemma-3-27b-it",
    ],
)
def test_a_model_has_one_row_on_every_route(names):
    (row,) = set(map(traits_of, names.split()))
    assert row != Traits()


@pytest.mark.parametrize("model", ["bedrock:us.amazon.nova-pro-v1:0", "google/gemma-4-31b-it", "qwen3_vl"])
def test_a_trainers_harness_takes_the_scale_of_the_models_family(model):
    assert "x and y 0 to 1000" in harness(model=model).tools[0].description
    assert harness(model=model, coordinates="pixels").coordinates == "pixels"


def test_limits_are_the_lower_of_the_models_and_the_routes():
    names = ["openrouter:anthropic/claude-opus-5", "openrouter:anthropic/claude-haiku-4.5", "openrouter:openai/gpt-5"]
    names += ["bedrock:us.anthropic.claude-opus-5", "azure:gpt-5", "google:gemini-3.5-flash"]
    assert [Model(name).limits.pictures for name in names] == [600, 100, 1500, 100, 50, 3000]
    assert [Model(name).limits.request_bytes for name in ("openai:gpt-5", names[-1])] == [512e6, 100e6]


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-5", "gpt-5.1", "gpt-5.2", "gpt-5.4", "gpt-5.4-mini", "gpt-5.6-sol"])
def test_openai_reads_each_picture_at_the_size_that_it_is_sent(start, name):
    sizes = [traits_of(name).picture_limit.fit(size) for size in [(1024, 1024), (1280, 720), (2048, 2048), (900, 7000)]]
    talk = start("openai", UP, model=f"openai:{name}", opening=picture(sizes[0]))
    talk.turn(picture(sizes[1]))
    talk.conversation.ask()
    (detail,) = set(re.findall(r'"detail":"(\w+)"', talk.last.raw.decode()))
    assert [openai.seen_size(name, size, detail) for size in sizes] == sizes
    assert (sizes[1], sizes[2] == (2048, 2048)) == ((1280, 720), name in ("gpt-5.4", "gpt-5.6-sol"))


@pytest.mark.parametrize("side", [1023, 768, 333])
def test_each_pixel_of_a_scaled_picture_maps_to_the_frame_and_back(side):
    frame = Coordinates((1024, 1024), (side, side))
    assert all(frame.point_for_model(*frame.point_from_model(x, 0)) == (x, 0) for x in range(side))
    assert frame.region_from_model((0, 0, side, side)) == (0, 0, 1024, 1024)
    with pytest.raises(ValueError, match=f"x 0 to {side - 1}"):
        frame.point_from_model(side, 0)


def test_every_tool_speaks_the_pixels_of_the_scaled_picture():
    tools = harness(model="gpt-5")
    view = {"turn": 0, "region": {"x": 12, "y": 24, "width": 96, "height": 24}}
    seen = tools.call("inspect", {"question": "?", "views": [view]})
    facts = json.loads(seen.text)["views"][0]
    assert (facts["region"], facts["scale"]) == (view["region"], pytest.approx(seen.pictures[0].size[0] / 96, 1e-3))
    assert seen.pictures[0].label.endswith("x=12, y=24, width=96, height=24")
    read = tools.call("read_pixels", {"question": "?", "views": [view | {"rows": 1, "columns": 2}]})
    assert json.loads(read.text)["views"][0]["x"] == "36 84"
    assert tools.call("play", {"action": "ACTION6", "x": 767, "y": 12}).pictures[0].size == (768, 768)
    assert tuple(tools.memory.history(-1)[0].game_action) == (6, 63, 1)
    assert json.loads(tools.observe().text)["last_action"] == {"action": "ACTION6", "x": 767, "y": 12}


def test_a_view_that_would_be_shrunk_is_scaled_resumed_exported_and_shown_as_the_model_got_it(tmp_path):
    with ModelServer(Player(WIN, {"name": "image", "scale": 12})) as server:
        agent = server.model_args("openai") | {"model": "openai:gpt-5"}
        for most in (2, 4):
            vista_gym.run("gen-flip", agent, tmp_path / "run", renderer=LARGE, seed=3, max_actions=most)
    run, last = Run.open(tmp_path / "run"), server.requests[-1]
    assert [tuple(turn.game_action) for turn in run.turns[1:]] == WIN[:4]
    assert last.picture_sizes == [(768, 768)] * 4
    assert last.body["input"][:3] == server.requests[1].body["input"][:3]
    assert [chat.images for chat in run.messages()] == [[png for message in last.messages for png in message.images]]
    vista_gym.view(tmp_path / "run", tmp_path / "page.html")
    assert "1024 by 1024 pixels at 768 by 768" in (tmp_path / "page.html").read_text("utf-8")


def test_a_picture_limit_may_be_declared():
    assert harness(picture_limit=512).observe().pictures[0].size == (512, 512)
    assert harness(model="gpt-5", picture_limit=False).observe().pictures[0].size == (1024, 1024)
    assert VistaAgent("openai:gpt-5", picture_limit={"patches": 64}).picture_limit == PictureLimit(patches=64)
    assert CodexAgent("gpt-5.6-sol").picture_limit.fit((2048, 2048)) == (1600, 1600)
    for wrong in (0, True, "big", {"side": 5}, [512]):
        with pytest.raises(SetupError, match="picture_limit"):
            VistaAgent("openai:gpt-5", picture_limit=wrong)


@pytest.mark.parametrize(
    ("protocol", "model", "effort"),
    [
        ("openai", "openai:gpt-5.2", "medium"),
        ("openai", "azure:gpt-5.2", "medium"),
        ("chat", "gpt-5.2", "medium"),
        ("chat", "openrouter:openai/gpt-5.2", "medium"),
        ("anthropic", "anthropic:claude-opus-4-8", "high"),
        ("bedrock", "bedrock:us.anthropic.claude-opus-4-8", "high"),
        ("chat", "openrouter:anthropic/claude-opus-4.8", "high"),
    ],
)
def test_a_model_has_one_default_effort_on_every_route(start, protocol, model, effort):
    talk = start(protocol, UP, model=model)
    talk.conversation.ask()
    assert f'effort":"{effort}"'.encode() in talk.last.raw.replace(b" ", b"")
    assert VistaAgent(model, base_url=URL).settings["effort"] == effort


def test_a_cli_has_the_default_effort_of_its_model():
    agents = [ClaudeCodeAgent("claude-opus-4-8"), CodexAgent("gpt-5.6-sol"), ClaudeCodeAgent()]
    assert [agent.settings["effort"] for agent in agents] == ["high", "medium", None]
    assert agents[0].with_earlier_defaults({"effort": None}).settings["effort"] is None


@pytest.mark.parametrize(
    ("protocol", "model", "settings", "sent"),
    [
        ("chat", "qwen3-vl", {"temperature": 0, "top_p": 0.5, "sampling_seed": 0}, ['"temperature":0', '"seed":0']),
        ("openai", "openai:gpt-5.2", {"top_p": 0.5, "effort": "none"}, ['"top_p":0.5']),
        (
            "bedrock",
            "bedrock:us.anthropic.claude-haiku-4-5",
            {"temperature": 0.5, "effort": "none"},
            ['"temperature":0.5'],
        ),
        ("google", "google:gemini-2.5-pro", {"top_p": 0.5, "sampling_seed": 7}, ['"topP":0.5', '"seed":7']),
    ],
)
def test_sampling_reaches_the_server_and_is_a_setting(start, protocol, model, settings, sent):
    talk = start(protocol, UP, model=model, **settings)
    talk.model.check()
    talk.conversation.ask()
    assert all(field.encode() in talk.last.raw.replace(b" ", b"") for field in sent)
    assert settings.items() <= VistaAgent(model, base_url=URL, **settings).settings.items()


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("openai:gpt-5.2", {"temperature": 0.5}),
        ("gpt-5.2", {"top_p": 0.5}),
        ("openai:gpt-4o", {"sampling_seed": 1}),
        ("anthropic:claude-opus-5", {"temperature": 0.5, "effort": "none"}),
        ("anthropic:claude-haiku-4-5", {"temperature": 0.5, "effort": "none"}),
        ("bedrock:us.anthropic.claude-haiku-4-5", {"temperature": 0.5}),
        ("bedrock:us.anthropic.claude-haiku-4-5", {"top_p": 0.5, "temperature": 0.5, "effort": "none"}),
        ("bedrock:us.amazon.nova-pro-v1:0", {"sampling_seed": 1}),
        ("openrouter:anthropic/claude-opus-5", {"temperature": 0.5}),
        ("openrouter:anthropic/claude-haiku-4.5", {"sampling_seed": 1}),
        ("google:gemini-3.8-flash", {"temperature": 0.5}),
        ("m", {"temperature": "hot"}),
        ("m", {"top_p": 1.5}),
        ("m", {"sampling_seed": 0.5}),
    ],
)
def test_sampling_that_would_be_ignored_is_refused(model, settings):
    with pytest.raises(SetupError, match=next(iter(settings))):
        VistaAgent(model, base_url=URL, api_key="dummy-key", **settings).check()


def test_a_cli_takes_no_sampling():
    with pytest.raises(SetupError, match="no setting 'temperature'"):
        CodexAgent(temperature=0)


@pytest.mark.parametrize(
    "names", [{"model": "azure:gpt-5.6-sol"}, {"model": "azure:prod", "base_model": "gpt-5.6-sol"}]
)
def test_azure_gets_tools_and_reasoning_together_and_keeps_the_reasoning(start, frame, names):
    talk = start("openai", UP, effort="high", **names)
    talk.server.deployments = {"prod": "gpt-5.6-sol"}
    talk.model.check()
    talk.turn(frame(1))
    talk.conversation.ask()
    assert (talk.last.protocol, talk.last.model) == ("openai", names["model"].removeprefix("azure:"))
    assert (talk.last.body["reasoning"]["effort"], talk.last.messages[1].reasoning) == ("high", UP.reasoning)
    assert talk.ledger.bills[0].cost > 0


def test_a_renamed_model_is_known_by_its_base_model(start):
    with pytest.raises(SetupError, match="base_model"):
        start("chat", UP, model="azure:prod", effort="high").model.check()
    assert VistaAgent("served", base_url=URL, base_model="Qwen3-VL-8B").coordinates == "thousandths"
    talk = start("anthropic", UP, model="anthropic:ours", base_model="claude-opus-5")
    talk.conversation.ask()
    assert (talk.last.model, talk.last.body["output_config"]["effort"]) == ("ours", "high")


def cached(server):
    return [b"cache_control" in request.raw for request in server.requests]


def test_a_question_is_cached_only_once_it_takes_a_second_request(tmp_path):
    answers = iter([{"count": 1, "x": 1, "y": 1}, {}, *[{"count": 1, "x": 1, "y": 1}] * 2])
    with ModelServer(lambda _: Say(calls=[("answer", next(answers))])) as server:
        vista_gym.run("probe", server.model_args("anthropic"), tmp_path / "run", max_actions=3)
    assert cached(server) == [False, False, True, False]


def test_openai_is_told_not_to_cache_a_single_request(start):
    talk = start("openai", UP)
    talk.conversation.may_be_one_request = True
    talk.turn(Reply("Done."))
    talk.conversation.ask()
    assert [r.body["prompt_cache_options"]["mode"] for r in talk.server.requests] == ["explicit", "implicit"]


def test_a_window_is_cached_only_until_it_slides_also_after_a_resume(tmp_path):
    with ModelServer(Player(WIN)) as server:
        agent = server.model_args("anthropic") | {"context": "window", "context_tokens": 4000}
        for most in (9, 12):
            vista_gym.run("gen-flip", agent, tmp_path / "run", seed=3, max_actions=most)
    whole = [request.pictures == number for number, request in enumerate(server.requests, 1)]
    assert cached(server) == whole
    assert whole[1] > whole[8]


def as_before_the_table(folder):
    manifest = json.loads((folder / "run.json").read_text())
    del manifest["default_settings"]
    (folder / "run.json").write_text(json.dumps(manifest))


def test_a_run_keeps_its_defaults_when_the_table_changes(tmp_path, monkeypatch):
    with ModelServer(Player(WIN, {"name": "image", "scale": 12})) as server:
        agent = server.model_args("openai") | {"model": "openai:gpt-5"}
        vista_gym.run("gen-flip", agent, tmp_path / "run", renderer=LARGE, seed=3, max_actions=1)
        monkeypatch.setattr("vista_agents.traits.MODELS", {"gpt": Traits("openai", "thousandths", "low")})
        vista_gym.run("gen-flip", agent, tmp_path / "run", renderer=LARGE, seed=3, max_actions=2)
        with pytest.raises(SetupError, match="effort"):
            vista_gym.run("gen-flip", agent | {"effort": "low"}, tmp_path / "run", renderer=LARGE, seed=3)
    first, second = server.requests
    assert (second.tools, second.body["reasoning"]) == (first.tools, first.body["reasoning"])
    assert second.picture_sizes == [(768, 768)] * 2


@pytest.mark.parametrize("model", ["gpt-5", "gemma-4-31b"])
def test_a_sweep_from_before_the_table_plays_nothing_again_and_goes_on_as_it_began(tmp_path, monkeypatch, model):
    with ModelServer(Player(solution("gen-slide"))) as server:
        agent = {"name": "vista", **server.model_args("chat"), "model": model}
        file = {"games": ["gen-slide"], "agents": [agent], "renderers": [LARGE], "max_actions": 1}
        with monkeypatch.context() as earlier:
            earlier.setattr("vista_agents.traits.MODELS", {})
            vista_gym.run("gen-slide", agent, old := tmp_path / "runs/old", renderer=LARGE, max_actions=1)
        as_before_the_table(old)
        assert [run.folder for run in vista_gym.sweep(file, tmp_path, jobs=1, check=False).runs] == [old]
        wider = vista_gym.sweep(file | {"seeds": [0, 1], "max_actions": 2}, tmp_path, jobs=1, check=False)
    assert (server.count, len({run.condition for run in wider.runs})) == (1 + 1 + 2, 1)
    for request in server.requests:
        assert (request.tools, set(request.picture_sizes)) == (server.requests[0].tools, {(1024, 1024)})
        assert not re.search(b'"reasoning_effort"|"detail"', request.raw)


def test_an_agent_whose_method_takes_no_defaults_is_still_asked_for_its_earlier_copy(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "gym/runs/stored/format-1/scripted-stopped", tmp_path / "run")
    asked = []
    agent = VistaAgent("m", base_url=URL, context_tokens=8000)
    agent.with_earlier_defaults = lambda: asked.append(True) or agent
    assert vista_gym.run("gen-flip", agent, folder, seed=3, max_actions=Run.open(folder).result.actions).actions
    assert asked
