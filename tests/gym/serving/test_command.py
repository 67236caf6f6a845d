"""The `command` agent: how its runs end, which runs are the same, and what its program gets and leaves behind."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import vista_gym
from tests.support.shared import ROOT
from vista_agents import SetupError
from vista_gym import Run, RunSpec
from vista_gym.serving import command, program

PYTHON = [sys.executable, "-S"]
CRASH_IN_A_THREAD = "import threading; t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()"
LEAVE_CHILDREN = (
    "pids = [subprocess.Popen(['sleep', '600'], start_new_session=own).pid for own in (False, True)];"
    "open('pids.part', 'w').write(json.dumps([os.getpid(), *pids])); os.rename('pids.part', 'pids')"
)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, games_dir):
    """The current folder, with the program in it."""
    (folder := tmp_path / "project").mkdir()
    shutil.copy(ROOT / "tests" / "support" / "arc_program.py", folder / "main.py")
    monkeypatch.chdir(folder)
    return folder


def agent(*steps, **arguments):
    return {"name": "command", "run": [*PYTHON, "main.py", "{game}", *map(str, steps)], **arguments}


def identity(given):
    stored = RunSpec.of(game="walk", agent=given).stored()
    return stored.compared, stored.fingerprints


def assert_all_end(pids):
    deadline = time.monotonic() + 60
    while alive := [pid for pid in pids if Path(f"/proc/{pid}/cwd").exists()]:
        assert time.monotonic() < deadline, alive
        time.sleep(0.02)


@pytest.mark.parametrize("competition_mode", [False, True])
def test_a_program_reads_the_baselines_and_its_open_scorecard_unless_in_competition_mode(out, competition_mode):
    read = "print(json.load(urllib.request.urlopen(os.environ['ARC_BASE_URL'] + f'/api/%s')).get('%s'))"
    steps = 2, read % ("games/{game}", "baseline_actions"), read % ("scorecard/{card}", "total_actions")
    vista_gym.run("gen-slide", agent(*steps, competition_mode=competition_mode), out, seed=3)
    _, baselines, actions, *_ = (log := (out / "output.log").read_text()).splitlines()
    if competition_mode:
        assert baselines == "None" and "Error 403" in log
    else:
        assert (json.loads(baselines), actions) == (Run.open(out).turns[0].info["baseline_actions"], "1")


def test_competition_mode_is_a_setting_only_while_it_is_on():
    assert identity(agent()) == identity(agent(competition_mode=False)) != identity(agent(competition_mode=True))
    assert "competition_mode" not in identity(agent())[0]["agent"]


def test_a_program_wins_and_may_close_its_scorecard(out):
    result = vista_gym.run("walk", agent(*[4] * 6), out)
    assert (result.end_reason, result.score, result.tokens) == ("win", 100, None)
    assert (out / "output.log").read_text() == "opened at level 1\nactions on the scorecard: 6\n"
    assert [event["reasoning"] for event in Run.open(out).transcript.events("model")] == ["I take ACTION4."] * 6
    assert vista_gym.verify(out)


@pytest.mark.parametrize(
    ("steps", "reason", "detail"),
    [
        ([2], "gave_up", ""),
        ([CRASH_IN_A_THREAD, 2], "gave_up", ""),
        ([2, "sys.exit('no credit')"], "program_failed", "status 1. See output.log. opened at level 1 no credit"),
        ([2, "os.kill(os.getpid(), 9)"], "program_failed", "status 137"),
        ([2, CRASH_IN_A_THREAD], "program_failed", "last action, and exited. See output.log. ZeroDivisionError"),
        ([], "program_failed", "before it took any action"),
        ([2, "ask('cmd/RESET', game_id=game, **ask('scorecard/open'))"], "program_failed", "Error 400"),
        ([2, 5], "game_error", "KeyError"),
    ],
)
def test_only_a_clean_exit_after_an_action_is_giving_up(out, steps, reason, detail):
    result = vista_gym.run("walk", agent(*steps), out)
    assert (result.end_reason, result.final) == (reason, reason == "gave_up")
    assert detail in result.detail


def test_a_raised_budget_starts_the_program_again_where_the_game_stood(out):
    Path("logs").mkdir()
    given = agent("open('logs/a.txt', 'a').write('x')", 4, 4, 4, 4, "--log=logs/a.txt", "--logs", "./logs")
    first, second = (vista_gym.run("walk", given, out, max_actions=limit) for limit in (2, 6))
    assert (first.end_reason, first.actions, second.end_reason, second.actions) == ("max_actions", 2, "win", 6)
    assert (out / "output.log").read_text().endswith("opened at level 2\nactions on the scorecard: 6\n")


def test_a_program_that_never_opens_the_game_is_ended(out):
    given = {"name": "command", "run": "sleep 600", "start_seconds": 0.01}
    assert "opened no game" in vista_gym.run("walk", given, out).detail


def test_a_program_that_hangs_is_ended_at_max_hours(out):
    result = vista_gym.run("walk", {"name": "command", "run": "sleep 600"}, out, max_hours=0.00002)
    assert (result.end_reason, result.final) == ("max_hours", False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
class TestTheProcessTree:
    @pytest.mark.parametrize("rest", [[2], [*[4] * 6, "time.sleep(600)"]], ids=["exits", "stays after a win"])
    def test_ends_with_the_run(self, out, monkeypatch, rest):
        monkeypatch.setattr(command, "EXIT_SECONDS", 0.01)
        assert vista_gym.run("walk", agent(LEAVE_CHILDREN, *rest), out).final
        assert [pid for pid in json.loads(Path("pids").read_text()) if Path(f"/proc/{pid}").exists()] == []

    @pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
    def test_ends_when_we_are_killed(self, out, stop):
        run = shlex.join(agent(2, LEAVE_CHILDREN, "time.sleep(600)")["run"])
        arguments = ["run", "walk", "--agent", "command", "--agent-arg", f"run={run}", "--out", out]
        with subprocess.Popen([sys.executable, "-m", "vista_gym", *arguments]) as process:
            while not Path("pids").exists() and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(stop)
        assert_all_end(json.loads(Path("pids").read_text()))
        assert (Run.open(out).result.actions, Run.open(out).result.final) == (1, False)


def test_the_program_gets_its_own_environment_and_no_shell(out, project, monkeypatch):
    ours = {"PYTHONPATH": "/ours", "VIRTUAL_ENV": sys.prefix, "ARC_API_KEY": "dummy-real-key-1", "MODEL": "kept"}
    for name, value in (ours | {"PATH": f"{sys.prefix}/bin:{os.defpath}", "ARC_SCORECARD_ID": "card"}).items():
        monkeypatch.setenv(name, value)
    (project / ".venv" / "bin").mkdir(parents=True)
    (project / ".venv" / "bin" / "python").symlink_to(os.path.realpath(sys.executable))
    save = "json.dump([dict(os.environ), sys.argv[3:]], open(sys.argv[-1] + '/seen.json', 'w'))"
    run = f'python -S main.py {{game}} "{save}" --then $HOME * {{other}} {{seed}} {{url}} {{folder}}'
    vista_gym.run("walk", {"name": "command", "run": run, "env": {"N": 3}}, out, seed=7)
    seen, arguments = json.loads((out / "seen.json").read_text())
    assert arguments == ["--then", "$HOME", "*", "{other}", "7", seen["ARC_BASE_URL"], str(out)]
    assert seen["ARC_BASE_URL"] == "{SCHEME}://{HOST}:{PORT}".format(**seen) and seen["HOST"] == "127.0.0.1"
    assert (seen["PATH"], seen["VIRTUAL_ENV"]) == (f"{project}/.venv/bin:{os.defpath}", f"{project}/.venv")
    assert [seen[name] for name in ("MODEL", "N", "ARC_API_KEY", "OPERATION_MODE")] == ["kept", "3", "local", "online"]
    assert not {"PYTHONPATH", "ARC_SCORECARD_ID"} & seen.keys() and "games" not in Path(seen["ENVIRONMENTS_DIR"]).name


def test_no_secret_of_the_command_its_variables_or_its_dotenv_is_stored(out, project):
    (project / ".env").write_text("OPERATION_MODE=online\nLAB_TOKEN=dummy-value-1\n")
    echo = "print(sys.argv[4:], os.environ['LAB_KEY'], open('.env').read(), end='')"
    options = "--api-key", "dummy-value-2", "--password=dummy-value-3"
    result = vista_gym.run("walk", agent(echo, "sys.exit(1)", *options, env={"LAB_KEY": "dummy-value-4x7Kq92"}), out)
    assert "['--api-key', '***', '--password=***'] *** OPERATION_MODE=online LAB_TOKEN=***" in result.detail
    assert [path.name for path in out.iterdir() if b"dummy-value" in path.read_bytes()] == []


def test_a_full_log_keeps_the_end_of_the_output(out, monkeypatch):
    monkeypatch.setattr(program, "MAX_LOG_BYTES", 1000)
    assert vista_gym.run("walk", agent("print('a line\\n' * 100_000)", 2), out).final
    log = (out / "output.log").read_text()
    assert len(log) < 200_000 and "left out" in log and log.endswith("actions on the scorecard: 1\n")


def test_a_command_is_known_by_its_arguments_and_the_content_of_their_files(project):
    def of(*options, **arguments):
        return identity(agent(*options, **arguments))

    (project / "a.yaml").write_text("one")
    before = of("--config=a.yaml", "--api-key", "dummy-key-1", "--thinking-tokens", "1")
    assert of("--config=a.yaml", "--api-key", "dummy-key-2", "--thinking-tokens", "1") == before
    assert of("--config=a.yaml", "--api-key", "dummy-key-2", "--thinking-tokens", "2") != before
    (project / "a.yaml").write_text("two")
    assert of("--config=a.yaml", "--api-key", "dummy-key-1", "--thinking-tokens", "1") != before
    assert of("LAB_API_KEY=key-1 one") == of("LAB_API_KEY=key-2 one") != of("LAB_API_KEY=key-1 two")
    assert of(env={"MODEL_KEY": "small-7b"}) != of(env={"MODEL_KEY": "large-70b"})
    assert of() == identity({"name": "command", "run": shlex.join(agent()["run"])})


@pytest.mark.parametrize("run", ["python lab/__main__.py", "python -m lab"])
def test_a_module_that_the_program_imports_has_a_fingerprint(project, run):
    (project / "lab").mkdir()
    (project / "lab/__main__.py").write_text("import search")
    search = project / ("lab/search.py" if "/" in run else "search.py")
    search.write_text("DEPTH = 1")
    before = identity({"name": "command", "run": run})
    (project / "notes.py").write_text("Nothing imports this.")
    assert identity({"name": "command", "run": run}) == before
    search.write_text("DEPTH = 2")
    assert identity({"name": "command", "run": run}) != before


def test_a_run_of_an_earlier_release_goes_on_in_competition_mode(out):
    vista_gym.run("walk", agent(2, 2, 2), out, max_actions=1)
    fields = json.loads((out / "run.json").read_text())
    del fields["default_settings"]
    (out / "run.json").write_text(json.dumps(fields | {"format": 2, "locations": {}, "fingerprints": {}}))
    for actions in (2, 3):
        assert vista_gym.run("walk", agent(2, 2, 2), out, max_actions=actions).actions == actions
    assert Run.open(out).settings.agent["competition_mode"] is True
    with pytest.raises(SetupError, match="competition_mode was True"):
        vista_gym.run("walk", agent(2, 2, 2, competition_mode=False), out)


def test_an_edited_program_does_not_resume_the_old_ones_run(out, project):
    vista_gym.run("walk", agent(2, 2), out, max_actions=1)
    (project / "main.py").write_text("print('another')")
    with pytest.raises(SetupError, match=r"main\.py has changed"):
        vista_gym.run("walk", agent(2, 2), out, max_actions=2)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ({"run": ""}, {}, "a text or a list"),
        ({"run": "python 'main.py"}, {}, "No closing quotation"),
        ({"run": "python main.py > log"}, {}, "No shell"),
        ({"run": "no-such-program"}, {}, "not an executable"),
        ({"working_dir": "missing"}, {}, "no folder"),
        ({"working_dir": "copied"}, {}, "sets ARC_BASE_URL, OPERATION_MODE, PORT"),
        ({"env": {"ARC_BASE_URL": "http://127.0.0.1:9"}}, {}, "sets ARC_BASE_URL itself"),
        ({}, {"max_cost": 1}, "cannot tell what it spends"),
        ({}, {"renderer": "image"}, "sends grids"),
    ],
)
def test_a_bad_command_is_refused_before_anything_is_recorded(out, project, arguments, settings, message):
    (project / "copied").mkdir()
    (project / "copied" / ".env").write_text("ARC_BASE_URL=http://127.0.0.1:9\nPORT=9\nOPERATION_MODE=offline\n")
    with pytest.raises(SetupError, match=message):
        vista_gym.run("walk", agent() | arguments, out, **settings)
    assert not out.exists()


def test_reading_a_stored_run_never_starts_its_command(out, project):
    vista_gym.run("walk", agent("open('started', 'w')", 2), out)
    (project / "started").unlink()
    assert vista_gym.verify(out) and vista_gym.report(out).path.exists() and vista_gym.view(out).exists()
    assert not (project / "started").exists()


def test_a_sweep_runs_the_program_in_its_files_folder_and_finds_its_runs_again(tmp_path, project, monkeypatch):
    save = "open('paths', 'a').write(os.environ.get('PYTHONPATH', '-'))"
    runs = json.dumps([agent(save, action)["run"] for action in (2, 3)])
    agents = f'["random", {{ name = "command", run = {{ sweep = {runs} }} }}]'
    (project / "sweep.toml").write_text(f'games = "gen-flip"\nmax_actions = 5\nagents = {agents}')
    monkeypatch.chdir(tmp_path)
    first = vista_gym.sweep(project / "sweep.toml", "out", jobs=1)
    again = vista_gym.sweep(project.rename("moved") / "sweep.toml", "out", jobs=1)
    assert [(run.condition, run.status) for run in again.runs] == [
        ("random / image", "done"),
        ("command / grid / argv5=2", "done"),
        ("command / grid / argv5=3", "done"),
    ]
    assert [run.folder for run in again.runs] == [run.folder for run in first.runs]
    assert Path("moved/paths").read_text() == "--"
