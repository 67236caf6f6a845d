"""`vista-gym mcp`, as its clients see it."""

import base64
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import anyio
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import vista_gym
from tests.support.clis import winning_calls
from vista_gym.games import solve

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

WIN = winning_calls("gen-flip")
NOISY_GAME = """
import os, gymnasium as gym

class Noisy(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Box(0, 255, (8, 8, 3), "uint8")

    def reset(self, *, seed=None, options=None):
        print("noise at reset", flush=True)
        return self.observation_space.low, {}

    def step(self, action):
        os.write(1, b"noise at step")
        return self.observation_space.low, 0, False, False, {}

gym.register("Noisy-v0", Noisy)
from vista_gym.cli import main
main()
"""


class Client:
    """Speaks the protocol by hand, so that it decides when each call is sent, and sees every byte that comes back."""

    def __init__(self, server):
        self.server, self.sent = server, 0
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        (self.greeting,) = self.send(("initialize", hello))
        server.stdin.write('{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    def send(self, *requests):
        for method, params in requests:
            self.sent += 1
            print(
                json.dumps({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}),
                file=self.server.stdin,
            )
        self.server.stdin.flush()
        replies = [json.loads(self.server.stdout.readline()) for _ in requests]
        return [reply["result"] for reply in sorted(replies, key=lambda reply: reply["id"])]

    def call(self, name, *each, **more):
        return self.send(
            *(("tools/call", {"name": name, "arguments": arguments, **more}) for arguments in each or [{}])
        )


@contextmanager
def connect(folder, *options, game="gen-flip", program=("-m", "vista_gym")):
    command = [sys.executable, *program, "mcp", game, "--out", folder, *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield Client(server)
        server.stdin.close()
        assert server.stdout.read() == ""


def facts(result):
    return json.loads(result["content"][0]["text"])


def test_a_client_plays_leaves_and_comes_back_to_win(tmp_path):
    with connect(tmp_path) as client:
        (opening,) = client.call("observe")
        assert facts(opening)["turn"] == 0
        assert base64.b64decode(opening["content"][-1]["data"]).startswith(b"\x89PNG")
        assert "structuredContent" not in opening
        client.call("write_guide", {"content": "Click ünd flip."})
        together = client.call("play", WIN[0], {"action": "RESET"}, {"action": "RESET"})
        assert [result["isError"] for result in together] == [False, True, True]
        listed = client.send(("tools/list", {}))[0]["tools"]
    run = vista_gym.Run.open(tmp_path)
    assert client.server.returncode == 0
    assert client.greeting["instructions"] == run.manifest.prompt
    assert "resources" not in client.greeting["capabilities"]
    assert [tool["inputSchema"] for tool in listed] == [tool["schema"] for tool in run.manifest.tools]
    assert (run.result.end_reason, run.result.final, run.result.actions, run.result.cost) == (
        "disconnected",
        False,
        1,
        None,
    )

    with connect(tmp_path) as client:
        assert facts(client.call("observe")[0])["GUIDE.md"] == "Click ünd flip."
        assert not any(client.call("play", call)[0]["isError"] for call in WIN[1:])
        (late,) = client.call("play", WIN[0])
        assert late["isError"]
        assert "ended (win)" in facts(late)["note"]
        assert (run.result.end_reason, run.result.score, run.result.final) == ("win", 100, True)


def test_a_client_warms_up_and_plays_a_fork_from_its_notes(tmp_path):
    first = len(solve("flip", 0)[0])
    with connect(tmp_path / "warm", "--warm-up", "1") as client:
        last = [client.call("play", call)[0] for call in WIN[:first]][-1]
        assert "tools are now paused" in facts(last)["note"]
    with connect(tmp_path / "warm", "--warm-up", "1") as client:
        assert "Call save_compact_checkpoint" in facts(client.call("observe")[0])["note"]
        client.call("save_compact_checkpoint", {"guide": "Click.", "working_memory": ""})
    with connect(tmp_path / "fork", "--fork-level", "2", game=tmp_path / "warm") as client:
        assert facts(client.call("observe")[0])["GUIDE.md"] == "Click."
        assert not any(client.call("play", call)[0]["isError"] for call in WIN[first:])
    assert vista_gym.Run.open(tmp_path / "fork").result.actions == len(WIN) - first
    with pytest.raises(ValueError, match="vista-gym mcp RUN --fork-level"):
        vista_gym.fork(tmp_path / "warm", tmp_path / "other", level=2)


def test_a_sequence_is_one_call_and_read_only_tools_answer_after_the_end(tmp_path):
    look = {"question": "?", "views": [{"turn": -1, "rows": 2, "columns": 2}]}
    for is_first_visit in (True, False):
        with connect(tmp_path, "--stage", "lean", "--max-actions", "2") as client:
            if is_first_visit:
                played = facts(client.call("play", {"actions": WIN[:3]})[0])
                assert (played["turn"], played["ended"], len(played["taken"])) == (2, True, 2)
            assert facts(client.call("history")[0])["events"][-1].items() >= WIN[1].items()
            before = (tmp_path / "transcript.jsonl").read_bytes()
            assert facts(client.call("read_pixels", look)[0])["views"][0]["turn"] == 2
            assert client.call("write_guide", {"content": "late"})[0]["isError"]
            assert (tmp_path / "transcript.jsonl").read_bytes() == before


@pytest.mark.slow
def test_the_official_client_is_told_of_a_spent_budget_and_of_a_finished_run(tmp_path):
    async def visit(folder, *options):
        arguments = ["-m", "vista_gym", "mcp", "gen-flip", "--out", str(folder), *options]
        server = StdioServerParameters(command=sys.executable, args=arguments)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            assert {"play", "observe"} < {tool.name for tool in (await session.list_tools()).tools}
            for call in WIN[:3]:
                result = await session.call_tool("play", call)
            return result.content[0].text

    assert "ended (max_actions)" in anyio.run(visit, tmp_path / "short", "--max-actions", "2")
    assert vista_gym.Run.open(tmp_path / "short").result.actions == 2
    with connect(tmp_path / "over") as client:
        for call in WIN:
            client.call("play", call)
    assert "ended (win)" in anyio.run(visit, tmp_path / "over")


@pytest.mark.slow
def test_a_models_queued_call_is_refused_and_sigterm_leaves_the_run_resumable(tmp_path):
    with connect(tmp_path, "--agent-arg", "reply_gap=2") as client:
        assert not client.call("play", WIN[0], _meta={"claudecode/toolUseId": "a"})[0]["isError"]
        assert client.call("play", WIN[1], _meta={"claudecode/toolUseId": "b"})[0]["isError"]
        time.sleep(2)
        assert not client.call("play", WIN[1], _meta={"callId": "c"})[0]["isError"]
        client.server.send_signal(signal.SIGTERM)
        client.server.wait(60)
    result = vista_gym.Run.open(tmp_path).result
    assert (result.end_reason, result.final, result.actions) == ("interrupted", False, 2)


@pytest.mark.slow
def test_what_a_game_prints_stays_off_the_wire(tmp_path, capfd):
    with connect(tmp_path, game="Noisy-v0", program=("-c", NOISY_GAME)) as client:
        action_tool = client.send(("tools/list", {}))[0]["tools"][0]["name"]
        assert facts(client.call(action_tool, {"action": 1})[0])["turn"] == 1
    noise = capfd.readouterr().err
    assert "noise at reset" in noise
    assert "noise at step" in noise
