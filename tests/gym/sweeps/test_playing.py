"""Sweeps with real worker processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest

import vista_gym
from tests.gym.suites.fixtures import make_babyvision
from tests.support.model_server import KEY, ModelServer, Say
from tests.support.toys import same_frames
from vista_gym import Run
from vista_gym.sweeps import scheduler
from vista_gym.sweeps.host import Host, WorkerLost

SLIDE = 'games = "gen-slide"\nrenderers = "grid"\n'
WALKER = SLIDE + 'agents = "lab_agents:Walker"\nmax_actions = 10\n'


def statuses(done):
    return [run.status for run in done.runs]


def starts(run):
    return len(list(Run.open(run.folder).transcript.events("start")))


def assert_plays_as_a_plain_run(run):
    vista_gym.run("gen-slide", "lab_agents:Walker", "plain", renderer="grid", seed=run.seed, max_actions=10)
    assert same_frames(Run.open(run.folder).memory, Run.open("plain").memory)


def wait_until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z" not in stat.read_text()


def test_run_again_it_skips_what_is_done_and_resumes_what_a_budget_stopped(sweep):
    first = sweep(WALKER, settings={"max_actions": 4})
    assert statuses(sweep(WALKER, settings={"max_actions": 4})) == ["done"]
    assert starts(first.runs[0]) == 1

    as_axis = sweep(WALKER, settings={"max_actions": [8, 4]}, dry_run=True)
    assert statuses(as_axis) == ["new", "done"]
    assert statuses(sweep(WALKER, settings={"max_actions": 4, "renderers": {"name": "grid"}}, dry_run=True)) == ["done"]

    raised = sweep(WALKER + "seeds = [1, 0]")
    assert raised.runs[1].folder == first.runs[0].folder
    assert [(starts(run), run.result.actions) for run in raised.runs] == [(1, 10), (2, 10)]
    assert_plays_as_a_plain_run(raised.runs[1])
    assert not list(Path("scratch").iterdir())


def test_one_failure_stops_nothing_else_and_is_in_the_plan_without_the_key(sweep, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    done = sweep(WALKER + 'seeds = [0, 1, 2]\nagent_args.fault = "raise"')
    assert statuses(done) == ["done", "failed", "done"]
    planned = json.loads(Path("out/plan.json").read_text())
    assert planned["format"] == 3
    assert planned["runs"][1].pop("spec")["settings"]["agent"]["fault"] == "raise"
    assert planned["runs"][1] | {"error": planned["runs"][1]["error"].split(",")[0]} == {
        "search": None,
        "folder": f"runs/{done.runs[1].folder.name}",
        "game": "gen-slide",
        "suite": "gen",
        "seed": 1,
        "condition": "lab_agents:Walker / grid",
        "error": "KeyError: 'no luck with ***' (lab_agents.py",
    }
    assert done.runs[1].result.actions == 5


def test_a_killed_process_loses_no_turn_and_leaves_no_child(sweep, project):
    (run,) = sweep(WALKER + 'seeds = 1\nagent_args = { fault = "kill", once_path = "struck" }').runs
    assert [event["turn"] for event in Run.open(run.folder).transcript.events("start")] == [0, 5]
    assert_plays_as_a_plain_run(run)
    wait_until(lambda: not any(map(alive, (project / "struck").read_text().split())))


@pytest.mark.slow
def test_a_run_that_always_crashes_fails_alone(sweep):
    done = sweep(WALKER + 'seeds = [1, 2]\nagent_args.fault = "kill"')
    assert statuses(done) == ["failed", "done"]
    assert "signal 9" in done.runs[0].error


def test_a_lost_machine_costs_only_the_request_that_was_not_yet_acted_on(sweep, monkeypatch):
    collect, losses = Host.collect, [WorkerLost("The node is gone.")]

    def out_of_reach(host):
        if losses:
            raise losses.pop()
        return collect(host)

    monkeypatch.setattr(Host, "collect", out_of_reach)
    text = WALKER + 'seeds = 1\nagent_args = { cost = 1.0, fault = "kill", once_path = "struck" }'
    done = sweep(text, snapshot_seconds=1000)
    assert done.cost == done.runs[0].result.cost == 1 + 10
    assert [event["turn"] for event in Run.open(done.runs[0].folder).transcript.events("start")] == [0, 5]
    assert_plays_as_a_plain_run(done.runs[0])


def test_the_cap_counts_runs_in_flight_and_earlier_ones_that_the_file_no_longer_has(sweep):
    text = WALKER + "agent_args.cost = 1.0\n"
    capped = sweep(text + "seeds = [0, 1, 2, 3]", jobs=2, max_cost=13)
    assert 13 <= capped.cost <= 13 + 2
    assert capped.cost == sum(run.result.cost or 0 for run in capped.runs if run.result)
    assert "cap of $13" in capped.notice
    assert capped.runs[3].status == "new"
    assert {run.result.end_reason for run in capped.having("unfinished") if run.result} == {"interrupted"}
    assert statuses(sweep(text + "seeds = 7\nmax_cost = 13")) == ["new"]


def test_an_agent_that_swallows_the_cap_has_not_given_up_and_free_runs_go_on(sweep):
    done = sweep(SLIDE + 'agents = ["lab_agents:Careless", "random"]\nmax_actions = 10\nseeds = [0, 1]', max_cost=3)
    assert statuses(done) == ["unfinished", "done", "new", "done"]
    assert done.cost == 3


def test_a_users_renderer_wrapper_and_global_generator_work_in_any_order(sweep):
    done = sweep(
        'games = "gen-slide"\nagents = "lab_agents:Gambler"\nimports = "lab_views"\nrenderers = "lab-plain"\n'
        'wrappers = [[], ["lab_views:short"]]\nmax_actions = 6'
    )
    long, short = ([turn.action for turn in Run.open(run.folder).turns] for run in done.runs)
    assert (len(long), short) == (7, long[:4])
    assert Run.open(done.runs[0].folder).settings.renderer == {"name": "lab-plain"}


def test_a_folder_or_a_run_that_is_in_use_is_left_alone(sweep):
    (run,) = sweep(WALKER, dry_run=True).runs
    with filelock.FileLock("out/.sweep.lock"), pytest.raises(RuntimeError, match="another sweep"):
        sweep(WALKER)
    with filelock.FileLock(run.folder / ".lock"):
        (run,) = sweep(WALKER).runs
    assert "is in use" in run.error
    assert not (run.folder / "run.json").exists()


def test_a_run_that_cannot_be_saved_is_kept_on_the_workers_disk(sweep, monkeypatch):
    publish = scheduler.publish

    def disk_fills(files, folder):
        if "result.json" in files:
            raise OSError(28, "No space left on device")
        publish(files, folder)

    monkeypatch.setattr(scheduler, "publish", disk_fills)
    (run,) = sweep(WALKER).runs
    (kept,) = Path("scratch").resolve().glob("*/run")
    assert str(kept) in run.error
    assert Run.open(kept).result.actions == 10


@pytest.mark.parametrize(
    "blow", [signal.SIGINT, *(pytest.param(s, marks=pytest.mark.slow) for s in (signal.SIGTERM, signal.SIGKILL))]
)
def test_a_stopped_sweep_leaves_no_process_and_resumes(sweep, project, blow):
    text = WALKER + 'seeds = 1\nagent_args = { cost = 1.0, fault = "hang", once_path = "struck" }'
    sweep(text, dry_run=True)
    command = [sys.executable, "-m", "vista_gym", "sweep", project / "sweep.toml", "--out", "out"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: (project / "struck").exists() or process.poll() is not None)
        finally:
            os.killpg(process.pid, blow)
        said = process.communicate()[1]
    assert "Traceback" not in said
    wait_until(lambda: not any(map(alive, (project / "struck").read_text().split())))
    assert not list(Path("scratch").iterdir())
    (stopped,) = sweep(text, dry_run=True).runs
    assert Run.open(stopped.folder).result.cost == 6
    if blow != signal.SIGKILL:
        assert (process.returncode, stopped.result.end_reason, stopped.result.actions) == (130, "interrupted", 5)
    assert_plays_as_a_plain_run(sweep(text).runs[0])


@pytest.mark.slow
def test_each_suite_is_reported_by_its_own_metric(project):
    make_babyvision(project / "data")
    games = [{"name": "babyvision-paper", "data_dir": project / "data"}]
    with ModelServer(lambda request: Say("\\boxed{A}")) as server:
        vista_gym.sweep({"games": games, "agent_args": server.model_args("chat")}, "out", jobs=1)
    done = vista_gym.sweep({"games": ["gen-slide", "CartPole-v1"], "agents": "random", "max_actions": 5}, "out", jobs=1)
    assert statuses(done) == ["done", "done"]
    assert len(done.report.sections) == 3
    assert all(metric in done.report.path.read_text() for metric in ("RHAE", "return", "accuracy %"))


@pytest.mark.slow
def test_a_model_gets_the_files_prompt_and_is_held_to_the_cap(sweep, project):
    (project / "prompt.txt").write_text("Play well.")
    reply = Say(calls=[("play", {"action": "ACTION1"})], input_tokens=1000, output_tokens=10)
    text = 'games = "gen-slide"\nstages = ["notes", "full"]\nprompt = "prompt.txt"\nmax_actions = 3\n'
    with ModelServer(lambda request: reply) as server:
        chosen = {"agent_args": server.model_args("chat"), "prices": {"input": 1000, "output": 0}}
        capped = sweep(text, settings=chosen, max_cost=5, check=False)
        assert (statuses(capped), capped.cost, server.count) == (["done", "unfinished"], 5, 5)
        resumed = sweep(text, settings=chosen, max_cost=50, check=False)
    assert (statuses(resumed), resumed.cost) == (["done", "done"], server.count)
    assert all(request.system.startswith("Play well.") for request in server.requests)
    assert not any(KEY.encode() in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
