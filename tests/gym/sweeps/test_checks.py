"""The check that a sweep runs on each of its models before it plays."""

import json
import warnings
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.faulty_models import Pointer, is_check
from tests.support.model_server import KEY, ModelServer, Say, Status
from vista_agents import SetupError
from vista_gym.cli import build_app
from vista_gym.sweeps import checks

SLIDE = 'games = "gen-slide"\nmax_actions = 1\nprices = { input = 1000, output = 0 }\n'


def model(server, **more):
    return {"agent_args": server.model_args("chat") | {"model": "m"}} | more


def stored():
    return json.loads(Path("out/checks.json").read_text())["checks"]


def test_each_set_up_is_checked_once_and_its_cost_is_kept_without_the_key(sweep):
    text = SLIDE + 'inspect = [true, false]\nagents = ["vista", "random"]\n'
    with ModelServer(Pointer()) as server:
        sweep(text, settings=model(server), dry_run=True)
        assert server.count == 0
        first = sweep(text, settings=model(server))
        assert list(map(is_check, server.requests)) == [True] * 3 + [False] * 2
        assert first.cost == pytest.approx(sum(say.input_tokens for say in server.billed) / 1000)
        assert sweep(text, settings=model(server), dry_run=True).cost == first.cost
        sweep(SLIDE + 'seeds = 1\nrenderers = "text"', settings=model(server))
        assert len(stored()) == 1
        sweep(SLIDE + 'effort = "low"', settings=model(server))
    assert len({check["setup"] for check in stored()}) == len(stored()) == 2
    assert not any(KEY.encode() in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())


def test_a_fatal_fault_stops_the_sweep_before_any_run_until_it_is_mended(sweep):
    with ModelServer(script := Pointer(calls="text")) as server:
        with pytest.raises(SetupError, match=r"(?s)tools: The server returns calls as text.*--no-check"):
            sweep(SLIDE + 'agents = ["random", "vista"]', settings=model(server))
        assert all(map(is_check, server.requests)) and not Path("out/runs").exists()
        script.calls = "parsed"
        done = sweep(SLIDE, settings=model(server))
    assert (done.runs[0].status, len(stored())) == ("done", 2)
    assert done.cost == pytest.approx(sum(say.input_tokens for say in server.billed) / 1000)


def test_the_check_can_be_skipped_and_is_not_run_when_nothing_is_left_to_play(sweep, project):
    with ModelServer(Pointer(calls="text")) as server:
        (project / "s.toml").write_text(SLIDE + f'model = "m"\nbase_url = "{server.url}/v1"')
        for options in (["--no-check"], []):
            done = CliRunner().invoke(build_app(), ["sweep", str(project / "s.toml"), *options])
            assert (done.exit_code, server.count) == (0, 1)


def test_the_probe_checks_its_model_unless_it_is_told_not_to(project):
    with ModelServer(lambda request: Pointer(thousandths=True)(request) if is_check(request) else Say("7")) as server:
        command = ["probe", "--questions", "1", "--model", "m", "--base-url", f"{server.url}/v1"]
        assert "coordinates=thousandths" in str(CliRunner().invoke(build_app(), command).exception)
        assert CliRunner().invoke(build_app(), [*command, "--no-check"]).exit_code == 0


def test_the_check_counts_toward_the_cap_and_is_not_run_once_that_is_spent(sweep):
    with ModelServer(Pointer()) as server:
        done = sweep(SLIDE + 'effort = ["low", "high"]', settings=model(server), max_cost=5)
    assert ([run.status for run in done.runs], server.count, "cap of $5" in done.notice) == (["new", "new"], 3, True)


def test_a_model_without_vision_may_play_text_and_is_checked_again_for_pictures(sweep):
    with ModelServer(Pointer(drops_pictures=True)) as server:
        assert sweep(SLIDE + 'renderers = "text"', settings=model(server)).runs[0].status == "done"
        with pytest.raises(SetupError, match="drops pictures"):
            sweep(SLIDE + 'renderers = ["text", "image", { name = "image", scale = 16 }]', settings=model(server))
    assert [check["side"] for check in stored()] == [0, 1024]


@pytest.mark.parametrize("to_the_check", [Say(calls=[("play", {"action": "ACTION1"})]), Status(400), Status(500)])
def test_a_script_that_knows_only_the_game_is_warned_of_and_plays(sweep, to_the_check):
    server = ModelServer(lambda request: to_the_check if is_check(request) else Pointer()(request))
    with server, pytest.warns(UserWarning, match="m, (key|price): "):
        done = sweep('games = "gen-slide"\nmax_actions = 1', settings=model(server))
    assert done.runs[0].status == "done"


def test_the_requests_come_from_a_worker_since_only_a_node_may_reach_the_model(sweep, monkeypatch):
    monkeypatch.setattr("vista_agents.models.Model.connect", None)
    with ModelServer(Pointer()) as server, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        sweep(SLIDE, settings=model(server))
    assert checks.ChecksFile.of(Path("out")).checks[0].result.complete
