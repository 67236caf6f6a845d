"""Models that write points in thousandths, and the runs that they began before that was their default."""

import json
import math
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

import vista_gym
from tests.agents.test_harness import call
from tests.gym.suites.test_gameworld import CONTROLS
from tests.support.model_server import ModelServer
from tests.support.players import Player, solution
from vista_agents import Harness, SetupError, Switches, Transcript, VistaAgent
from vista_agents.tools.action_tool import ActionTool
from vista_agents.tools.coordinates import Coordinates
from vista_agents.traits import traits_of
from vista_gym import Run, VisualMemory
from vista_gym.outputs.viewer.blobs import Blobs
from vista_gym.outputs.viewer.cards import Cards

WIN = solution("gen-flip", 3)
MODEL = "Qwen/Qwen3-VL-8B-Instruct"


def harness(renderer="image", transcript=None, wrap=lambda env: env):
    env = VisualMemory(wrap(gym.make("vista/gen-flip-v0", renderer=renderer, game_seed=0)))
    return Harness(env, transcript=transcript, coordinates="thousandths")


def test_the_default_follows_the_models_family():
    scaled = ["google:gemini-3-pro", MODEL, "qwen3-vl:8b", "Qwen2-VL-7B", "qwen3.5-27b", "z-ai/glm-4.5v", "InternVL3"]
    assert {traits_of(name).coordinates for name in scaled} == {"thousandths"}
    plain = ["Qwen/Qwen2.5-VL-7B", "qwen2.5vl:7b", "anthropic:claude-opus-5", "openai:gpt-5", None]
    assert {traits_of(name).coordinates for name in plain} == {"pixels"}
    assert VistaAgent("google:gemini-3-pro").settings["coordinates"] == "thousandths"
    assert "coordinates" not in VistaAgent("google:gemini-3-pro", coordinates="pixels").settings
    with pytest.raises(SetupError, match="pixels, thousandths"):
        VistaAgent("google:gemini-3-pro", coordinates="cells")


@pytest.mark.parametrize("side", [64, 160, 512, 999, 1000])
def test_what_the_model_is_told_comes_back_as_the_same_pixels(side):
    frame = Coordinates((side, side))
    for at in range(side):
        assert frame.point_from_model(*frame.point_for_model(at, at)) == (at, at)
        for region in ((at, at, 1, 1), (0, at, at + 1, side - at)):
            assert frame.region_from_model(frame.region_for_model(region)) == region


@pytest.mark.parametrize("wrap", [lambda env: env, vista_gym.PixelActions])
def test_every_tool_speaks_thousandths_and_the_replay_gets_pixels(tmp_path, wrap):
    tools = harness(transcript=Transcript(tmp_path / "transcript.jsonl"), wrap=wrap)
    assert [tool.name for tool in tools.tools if "thousandths" in tool.description] == [
        "play",
        "inspect",
        "read_pixels",
    ]
    assert "511" not in str(tools.tools) + tools.call("play", {"action": "ACTION6"}).text
    assert "0 to 1000" in tools.call("play", {"action": "ACTION6", "x": 1001, "y": 0}).text
    click = {"action": "ACTION6", "x": 500, "y": 1000}
    call(tools, "play", **click)
    (turn,) = tools.memory.history(-1)
    assert (turn.game_action, turn.call["x"], turn.call["y"]) == ([6, 32, 63], 256, 511)
    assert json.loads(tools.observe().text)["last_action"] == click
    tools.env.step(tools.controls.encode({"action": "ACTION6", "x": 128, "y": 0}))
    asked, direct = call(tools, "history")["events"][1:]
    assert (asked.items() >= click.items(), direct["x"] * 64 // 1000) == (True, 16)

    view = {"turn": 0, "region": {"x": 500, "y": 250, "width": 500, "height": 250}}
    reply = tools.call("inspect", {"question": "?", "views": [view]})
    assert reply.images == [tools.memory.show(0, 0, (256, 128, 256, 128))]
    assert reply.pictures[0].label.endswith("region x=500, y=250, width=500, height=250")
    (read,) = call(tools, "read_pixels", question="?", views=[view | {"rows": 1, "columns": 2}])["views"]
    assert (read["region"], read["x"], read["y"]) == (view["region"], "626 876", "376")
    looks = [card for card in Cards(tools.transcript, 2, Blobs(math.inf))._cards[2] if card["kind"] == "look"]
    assert [card["views"][0]["region"] for card in looks] == [(256, 128, 256, 128)] * 2


def test_text_stays_in_cells():
    tools = harness("text")
    call(tools, "play", action="ACTION6", x=40, y=7)
    assert tools.memory.history(-1)[0].action == [6, 40, 7]
    view = {"turn": 0, "rows": 1, "columns": 2, "region": {"x": 40, "y": 7, "width": 2, "height": 1}}
    assert call(tools, "read_pixels", question="?", views=[view])["views"][0]["x"] == "40 41"


def test_gameworld_takes_both_ends_of_a_drag_in_thousandths():
    act = ActionTool(CONTROLS, Switches(), "thousandths")
    role = next(role.name for role in CONTROLS.roles if role.computer_use_controls.allow_clicks)
    drag = {"role": role, "action": "drag", "x": 500, "y": 0, "to_x": 1000, "to_y": 250, "key": "", "keys": []}
    action, _ = act.encode(act.respell(drag), Coordinates(CONTROLS.size))
    assert action["points"].tolist() == [80, 0, 159, 30]
    assert "thousandths" in act.tool.schema["properties"]["x"]["description"]
    assert "pixels" in CONTROLS.tool.schema["properties"]["x"]["description"]


def wrote_thousandths(server):
    return {"thousandths" in request.tools["play"].description for request in server.requests}


def as_before_this_setting(folder):
    manifest = json.loads((folder / "run.json").read_text())
    assert (manifest.pop("coordinates"), manifest["settings"]["agent"].get("coordinates")) == ("pixels", None)
    del manifest["default_settings"]
    (folder / "run.json").write_text(json.dumps(manifest))


def test_a_new_run_stores_its_coordinates_and_resumes_only_with_them(tmp_path):
    with ModelServer(Player(WIN)) as server:
        agent = server.model_args("chat") | {"model": MODEL}
        vista_gym.run("gen-flip", agent, tmp_path / "default", seed=3, max_actions=3)
        assert (wrote_thousandths(server), Run.open(tmp_path / "default").manifest.coordinates) == (
            {True},
            "thousandths",
        )
        assert [tuple(turn.game_action) for turn in Run.open(tmp_path / "default").turns[1:]] == WIN[:3]
        vista_gym.run("gen-flip", agent | {"coordinates": "pixels"}, tmp_path / "pixels", seed=3, max_actions=1)
        with pytest.raises(SetupError, match="coordinates"):
            vista_gym.run("gen-flip", agent, tmp_path / "pixels", seed=3)


def test_a_run_from_before_this_setting_resumes_in_pixels(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "gym/runs/stored/format-1/scripted-stopped", tmp_path / "run")
    manifest = folder / "run.json"
    manifest.write_text(manifest.read_text().replace('"model": "m"', f'"model": "{MODEL}"'))
    with ModelServer(Player(WIN)) as server:
        given = server.model_args("chat") | {"model": MODEL, "context_tokens": 8000}
        with pytest.raises(SetupError, match="coordinates"):
            vista_gym.run("gen-flip", VistaAgent(**given, coordinates="thousandths"), folder, seed=3)
        for most in (21, 22):  # The first resume rewrites the run in today's format.
            assert vista_gym.run("gen-flip", VistaAgent(**given), folder, seed=3, max_actions=most).actions == most
    assert wrote_thousandths(server) == {False}


def test_a_sweep_from_before_this_setting_plays_nothing_again_and_goes_on_in_pixels(tmp_path):
    with ModelServer(Player(solution("gen-slide"))) as server:
        agent = {"name": "vista", **server.model_args("chat"), "model": MODEL}
        file = {"games": ["gen-slide"], "agents": [agent], "max_actions": 2}
        (old,) = vista_gym.sweep(file | {"coordinates": "pixels"}, tmp_path, jobs=1, check=False).runs
        as_before_this_setting(old.folder)
        assert [run.folder for run in vista_gym.sweep(file, tmp_path, jobs=1, check=False).runs] == [old.folder]
        assert server.count == 2
        wider = vista_gym.sweep(file | {"seeds": [0, 1], "max_actions": 3}, tmp_path, jobs=1, check=False)
    assert (wider.runs[0].folder, server.count, wrote_thousandths(server)) == (old.folder, 2 + 1 + 3, {False})
    assert len({run.condition for run in wider.runs}) == 1
