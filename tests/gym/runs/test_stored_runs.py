"""A run that a released version stored must open, whole, in every later one. Never regenerate a folder in `stored/`."""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import vista_gym
from tests.support.model_server import ModelServer
from tests.support.players import Player, solution
from vista_agents import PolicyAgent, SetupError, VistaAgent
from vista_agents.messages import Usage


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored") / "format-1", tmp_path / "stored")


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_format_1_run_opens_whole(stored):
    """A scripted model's 18 actions of gen-flip."""
    folder = stored / "scripted-notes"
    with vista_gym.Run.open(folder) as run:
        frames = np.concatenate([run.memory.frames(turn.turn) for turn in run.turns])
        assert hashlib.sha256(frames).hexdigest()[:16] == "0d8db0690b32413b"
        assert run.memory.inspect(18).shape == (512, 512, 3)
        assert (run.settings.agent["model"], run.task.name, run.result.end_reason) == (
            "scripted",
            "gen-flip",
            "max_actions",
        )
        assert [call.name for call in run.tool_calls] == ["write_guide", "read_pixels", *["play"] * 18]
        assert [turn.call for turn in run.turns[1:]] == [call.arguments for call in run.tool_calls[2:]]
        assert run.notes().guide == "Clicks turn tiles."
        result = run.result
        assert run.spending().usage == Usage(result.input_tokens, result.output_tokens, cost=result.cost)
    assert vista_gym.verify(folder)
    assert vista_gym.view(folder).is_file()


def test_every_format_1_run_verifies_and_is_reported_with_its_score(stored):
    made = vista_gym.report(stored, replays="all")
    assert len(made.rows) == len(list((stored / "replays").iterdir())) == 8
    for row in made.rows:
        assert vista_gym.verify(row.entry.folder)
        assert row.entry.settled
        assert row.score == json.loads((row.entry.folder / "result.json").read_text())["score"]
    over_mcp, explorer = stored / "model-echo-3d", next(stored.glob("sweep/runs/*explorer*"))
    spent = [(run.result.tokens, run.result.cost) for run in map(vista_gym.Run.open, (over_mcp, explorer))]
    assert spent == [(None, None), (0, 0)]


def test_a_format_1_run_resumes_with_its_spending_and_only_as_itself(stored):
    folder = stored / "scripted-stopped"
    with ModelServer(Player(solution("gen-flip", 3))) as server:
        given = server.model_args("chat") | {"model": "m", "prices": {"input": 1, "output": 5}}
        with pytest.raises(ValueError, match="context_tokens was 8000"):
            vista_gym.run("gen-flip", VistaAgent(**given), folder, seed=3)
        result = vista_gym.run("gen-flip", VistaAgent(**given, context_tokens=8000), folder, seed=3)
    assert (result.score, result.actions) == (100, len(solution("gen-flip", 3)))
    assert result.cost > 0.073
    assert vista_gym.Run.open(folder).manifest.format == 3
    assert vista_gym.verify(folder)


def test_a_finished_format_1_run_is_returned_as_it_is(stored):
    before = files(stored)
    result = vista_gym.run("gen-echo", "mcp", stored / "model-echo-3d", renderer="3d", seed=901)
    assert (result.won, files(stored)) == (True, before)


def test_a_format_1_sweep_plays_nothing_again_and_takes_a_raised_budget(stored):
    out, before = stored / "sweep", files(stored / "sweep/runs")
    for _ in range(2):
        done = vista_gym.sweep(stored / "sweep.toml", out)
        assert ([run.status for run in done.runs], files(out / "runs")) == (["done"] * 4, before)
    assert [run.condition for run in done.runs] == list(done.report.sections[0].summaries)
    raised = vista_gym.sweep(stored / "sweep.toml", out, jobs=1, settings={"max_actions": 22})
    assert [(run.folder, run.result.actions) for run in raised.runs] == [(run.folder, 22) for run in done.runs]


class Served:
    def __init__(self, url, weights_dir):
        pass

    def play(self, env, context):
        raise AssertionError("It has played already.")


def test_a_format_1_sweep_over_two_servers_finds_each_run_again(stored):
    """That format kept a server only as a digest in the sweep's index, and a path as its end and a checksum."""
    out, urls, index = stored / "sweep", ["127.0.0.1:7/v1", "127.0.0.1:8/v1"], {}
    (out / "plan.json").unlink()
    for url, folder in zip(urls, sorted(out.glob("runs/*_3d_*")), strict=True):
        fields = json.loads((folder / "run.json").read_text()) | {"agent_paths": {"weights_dir": "sweep#0badf00d"}}
        fields["settings"]["agent"] = {"name": f"{__name__}:Served"}
        (folder / "run.json").write_text(json.dumps(fields))
        index[folder.name] = {"arguments": {"agent.url": hashlib.sha256(json.dumps(url).encode()).hexdigest()[:8]}}
    (out / ".index.json").write_text(json.dumps({"folders": index}))
    agents = [{"name": Served, "url": f"http://{url}", "weights_dir": str(out)} for url in reversed(urls)]
    study = {"games": "gen-flip", "renderers": "3d", "agents": agents, "seeds": 3, "max_actions": 20}
    done = vista_gym.sweep(study, out, dry_run=True)
    assert [(run.folder.name, run.status) for run in done.runs] == [(name, "done") for name in reversed(index)]


@pytest.fixture
def format_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("stored") / "format-2", tmp_path / "stored"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield Path.cwd()
    sys.modules.pop("walker", None)


def test_every_format_2_run_verifies_and_is_reported_with_its_score(format_2):
    rows = vista_gym.report(format_2, replays="all").rows
    assert (len(rows), vista_gym.verify(format_2).runs, vista_gym.verify(format_2).problem) == (6, 6, None)
    for row in rows:
        assert row.entry.result.score == json.loads((row.entry.folder / "result.json").read_text())["score"]


def test_a_format_2_sweep_plays_nothing_again(format_2):
    before = files(format_2 / "sweep/runs")
    for _ in range(2):
        done = vista_gym.sweep("sweep.toml", "sweep")
        assert ([run.status for run in done.runs], files(format_2 / "sweep/runs")) == (["done"] * 3, before)


def test_a_format_2_run_of_a_model_resumes(format_2):
    with ModelServer(Player(solution("gen-slide", 3))) as server:
        given = server.model_args("chat") | {"model": "m", "prices": {"input": 1, "output": 5}, "context_tokens": 8000}
        assert vista_gym.run("gen-slide", given, "scripted-stopped", seed=3, max_actions=27).actions == 27
    assert vista_gym.verify("scripted-stopped")


def test_a_format_2_run_keeps_its_files_hash_and_gains_its_sources(format_2):
    def play(actions):
        agent = {"name": "walker:Walker", "key": 2, "plan": "plan.txt"}
        return vista_gym.run("gen-slide", agent, "own-agent-stopped", seed=3, max_actions=actions).actions

    plan = Path("plan.txt").read_bytes()
    Path("plan.txt").write_text("another")
    with pytest.raises(SetupError, match=r"plan\.txt has changed"):
        play(8)
    Path("plan.txt").write_bytes(plan)
    assert play(8) == 8
    Path("walker.py").write_text(Path("walker.py").read_text() + "# Edited.")
    with pytest.raises(SetupError, match=r"walker\.py has changed"):
        play(9)


def test_a_format_2_run_of_a_function_is_returned_once_it_is_assumed_the_same(format_2):
    def upwards(observation, info):
        return 1, 0, 0

    upwards.__module__, upwards.__qualname__ = "__main__", "upwards"
    settings = {"seed": 3, "renderer": "grid", "level_action_factor": 2}
    stored = vista_gym.Run.open("policy").result
    with pytest.raises(SetupError, match="has no `settings`"):
        vista_gym.run("gen-slide", PolicyAgent(upwards), "policy", **settings)
    assert vista_gym.run("gen-slide", PolicyAgent(upwards), "policy", **settings, assume_same=True) == stored
    assert vista_gym.verify("policy")
