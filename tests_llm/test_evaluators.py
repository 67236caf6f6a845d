"""The examples for Inspect AI and verifiers, with a scripted model. `.ci/llm` builds their environment."""

import json
import sys
import uuid

import inspect_ai
import pytest
from inspect_task import vista
from verifiers.v1.cli.eval.main import main as vf_eval
from verifiers.v1.runtimes.base import Runtime

import vista_gym
from tests.support.model_server import KEY, ModelServer, Say, chat
from tests.support.players import Player, latest_status, pixels, solution
from vista_agents import Harness

ACTIONS = 6


@pytest.fixture
def scores(tmp_path):
    """What a run gives for the first actions of two seeds' solutions."""
    runs = [vista_gym.run("gen-flip", "solver", tmp_path / f"{s}", seed=s, max_actions=ACTIONS) for s in range(2)]
    assert all(run.score for run in runs)
    return [run.score for run in runs]


@pytest.fixture
def server(scores, tmp_path):
    """Its model knows each seed by its opening picture, plays the first actions of the solution, and stops."""
    openings = [vista_gym.Run.open(tmp_path / f"{seed}").memory.inspect(0) for seed in range(2)]

    def model(request):
        (seed,) = (s for s, seen in enumerate(openings) if (seen == pixels(request.messages[0].images[0])).all())
        return Player(solution("flip", seed))(request) if latest_status(request)["turn"] < ACTIONS else Say("Enough.")

    with ModelServer(model) as server:
        yield server
    harness = Harness(vista_gym.VisualMemory(vista_gym.RunSpec.of(game="gen-flip", agent="random").make_env()))
    last = server.requests[-1]
    assert (last.system, list(last.tools)) == (harness.prompt, [tool.name for tool in harness.tools])
    assert last.pictures == ACTIONS + 1
    assert "region" in json.dumps(last.tools["inspect"].schema)


def test_inspect_reports_the_scores_of_a_run(server, scores):
    (log,) = inspect_ai.eval(
        vista(episodes=2),
        model="anthropic/claude-opus-5",
        model_base_url=server.model_args("anthropic")["base_url"],
        model_args={"api_key": KEY, "streaming": True},
        display="none",
    )
    assert log.status == "success", log.error
    assert [sample.scores["game_score"].value for sample in log.samples] == scores


def test_verifiers_rewards_the_scores_of_a_run(server, scores, tmp_path, monkeypatch):
    async def run_here(runtime, script, *arguments, **options):
        """verifiers would install its chat program's packages, which this environment already has."""
        (program := tmp_path / f"{uuid.uuid4()}.py").write_text(script)  # Rollouts start at the same time.
        return [sys.executable, str(program)]

    monkeypatch.setattr(Runtime, "prepare_uv_script", run_here)
    monkeypatch.setenv("MODEL_KEY", KEY)
    monkeypatch.setattr(chat, "require", lambda *check: None)  # This server takes pictures in tool messages.
    url = server.model_args("chat")["base_url"]
    vf_eval(
        f"verifiers-taskset -m scripted -n 2 --no-push --no-rich --env.agent.harness.id null --env.agent.runtime.type "
        f"subprocess --client.base-url {url} --client.api-key-var MODEL_KEY --env.taskset.model gemma-4".split()
    )
    assert "x and y 0 to 1000" in server.requests[0].tools["play"].description
    (file,) = tmp_path.rglob("traces.jsonl")
    traces = [trace for line in file.read_text().splitlines() for trace in json.loads(line)["traces"]]
    rewards = {trace["task"]["data"]["seed"]: trace["rewards"]["game_score"]["score"] for trace in traces}
    assert [rewards[0], rewards[1]] == [score / 100 for score in scores]
