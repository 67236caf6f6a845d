import json
import pickle
import sys

import gymnasium as gym
import jsonschema
import numpy as np
import pytest

import vista_gym
from tests.support.model_server import ModelServer, Say, in_order
from tests.support.players import pixels
from vista_agents import (
    Arguments,
    ClaudeCodeAgent,
    CodexAgent,
    Harness,
    McpAgent,
    SetupError,
    Switches,
    ToolDefinition,
    ToolResult,
    Transcript,
    VistaAgent,
)

MODULE = '''
from vista_agents import Arguments, ToolDefinition

class Ask(Arguments):
    """Tell the turn."""

def tell(context, arguments):
    return {"now": context.turn}

TELL = ToolDefinition("tell", Ask, tell)
'''


class Recall(Arguments):
    """Show a turn again."""

    turn: int = -1
    tag: int | str | None = None


def recall(context, arguments):
    result = ToolResult({"count": np.int64(3)}).show(context.memory, arguments.turn)
    return result.attach("grey", np.full((4, 4), 7, np.uint8))


RECALL = ToolDefinition("recall", Recall, recall)


def slide():
    return vista_gym.VisualMemory(gym.make("vista/gen-slide-v0"))


def test_a_users_tool_is_offered_run_and_recorded_like_a_built_in_one(tmp_path):
    harness = Harness(slide(), transcript=Transcript(tmp_path / "log"), tools=[RECALL])
    offered = harness.tools[-1]
    assert (offered.name, offered.description) == ("recall", "Show a turn again.")
    jsonschema.validate({"tag": "a"}, offered.schema)
    harness.call("play", {"action": "ACTION1"})
    reply = harness.call("recall", {"tag": 2})
    assert (json.loads(reply.text), harness.turn) == ({"count": 3}, 1)
    assert np.array_equal(pixels(reply.images[0]), harness.memory.inspect(1))
    assert (pixels(reply.images[1]) == 7).all()
    event = list(harness.transcript.events("tool"))[-1]
    assert (event["name"], event["arguments"], event["result"]) == ("recall", {"tag": 2}, {"count": 3})
    last = len(harness.memory.frames(1)) - 1
    assert event["pictures"] == [{"turn": 1, "frame": last, "label": f"turn 1, frame {last}"}]


@pytest.mark.parametrize(("arguments", "says"), [({"turn": 9}, "Valid turns"), ({"nope": 1}, "Valid arguments")])
def test_a_bad_call_of_a_users_tool_is_a_free_error(arguments, says):
    reply = Harness(slide(), tools=[RECALL]).call("recall", arguments)
    assert reply.is_error
    assert says in reply.text


def test_a_users_tool_can_follow_a_switch():
    tool = ToolDefinition("recall", Recall, recall, switch="inspect")
    offered = [Harness(slide(), Switches(inspect=on), tools=[tool]).tools[-1].name for on in (True, False)]
    assert offered == ["recall", "save_compact_checkpoint"]


@pytest.mark.parametrize("name", ["play", "inspect", "filmstrip", "recall"])
def test_a_name_that_is_taken_is_refused(name):
    tools = [RECALL, ToolDefinition(name, Recall, recall)]
    with pytest.raises(SetupError, match="already a tool"):
        Harness(slide(), tools=tools)
    with pytest.raises(SetupError, match="already a tool"):
        VistaAgent("openai:x", tools=tools).check_env(slide())


@pytest.mark.parametrize(
    ("build", "says"),
    [
        (lambda: McpAgent(tools=[ToolDefinition("observe", Recall, recall)]), "already a tool"),
        (lambda: ToolDefinition("two words", Recall, recall), "name"),
        (lambda: ToolDefinition("recall", dict, recall), "subclass"),
        (lambda: ToolDefinition("recall", Recall, recall, "nope"), "no switch"),
        (lambda: McpAgent(tools=[recall]), "ToolDefinition"),
        (lambda: McpAgent(tools=["json"]), "module:name"),
        (lambda: McpAgent(tools=["json:NOPE"]), "has no 'NOPE'"),
        (lambda: McpAgent(tools=["no_such_module:X"]), "cannot be imported"),
    ],
)
def test_a_bad_definition_says_what_is_wrong(build, says):
    with pytest.raises(SetupError, match=says):
        build()


@pytest.mark.parametrize("make", [lambda **s: VistaAgent("openai:x", **s), ClaudeCodeAgent, CodexAgent, McpAgent])
def test_tools_are_a_setting_only_when_given(make):
    assert "tools" not in make().settings
    agent = make(tools=[RECALL], objective="Win.")
    assert agent.settings["tools"] == [
        {"name": "recall", "description": "Show a turn again.", "schema": RECALL.tool.schema, "handler": recall}
    ]
    interface = agent.interface(slide())
    assert "recall" in [tool["name"] for tool in interface["tools"]]
    assert interface["objective"] == "Win."


def test_a_model_calls_a_tool_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "folder_tools.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with ModelServer(in_order(Say(calls=[("tell", {})]), Say(calls=[("play", {"action": "ACTION1"})]))) as server:
        agent = pickle.loads(pickle.dumps(VistaAgent(**server.model_args("chat"), tools="folder_tools:TELL")))
        assert vista_gym.run("gen-slide", agent, tmp_path / "run", max_actions=1).actions == 1
    assert server.requests[-1].messages[-1].text == '{"now": 0}'
