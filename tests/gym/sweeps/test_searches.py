"""Searches for a breaking point, and sweeps that fork from a warm-up."""

import csv
import json
import signal
import subprocess
import sys
import time

import pytest

import vista_gym
from tests.support.model_server import ModelServer, Say
from tests.support.players import Player, solution
from tests.support.shared import ROOT
from vista_gym.cli.sweep import show_plan

NOISE = 'renderers = [{ name = "degrade", noise = { search = [0, 1000] } }]\n'
READER = 'agents = "reader"\ngames = [{ name = "probe", questions = 60 }]\n'
PRICES = {"prices": {"input": 1, "output": 5}}
GUESS = Say(calls=[("answer", {"x": 1, "y": 1, "count": 1})])


def points(out):
    with (out / "breaking_points.csv").open() as file:
        return list(csv.DictReader(file))


def chosen(out):
    return sorted(run["search"][1] for run in json.loads((out / "plan.json").read_text())["runs"] if run["search"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "top", "dense"),
    [
        ("noise", 1000, [0, 60, 80, 100, 120, 140, 170, 200, 300]),
        ("blur", 64, [0, 1, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 12, 16, 32]),
    ],
)
def test_a_search_of_150_questions_finds_the_readers_breaking_point(tmp_path, setting, top, dense):
    def breaks(axis, out, questions, seed):
        table = {"games": {"name": "probe", "questions": questions}, "agents": "reader", "seeds": seed}
        done = vista_gym.sweep(table | {"renderers": {"name": "degrade", setting: axis}}, tmp_path / out, jobs=2)
        (row,) = points(done.out)
        assert list(row) == ["condition", "suite", "setting", "value", "low", "high", "trials"]
        assert (row["condition"], row["suite"], row["setting"]) == ("reader", "probe", setting)
        assert float(row["low"]) < float(row["value"]) < float(row["high"])
        return float(row["value"]), int(row["trials"])

    assert breaks({"search": [0, top]}, "search", 150, 1) == (
        pytest.approx(breaks({"sweep": dense}, "dense", 75, 2)[0], rel=0.2),
        150,
    )


def test_noise_on_a_skin_is_measured_against_that_skin(tmp_path):
    skin = {"name": "skin", "scale": 2, "seed": {"draw": [0, 9]}}
    view = {
        "name": "resize",
        "size": 128,
        "renderer": {"name": "degrade", "noise": {"search": [0, 900]}, "renderer": skin},
    }
    table = {"games": {"name": "probe", "questions": 40}, "agents": "reader", "renderers": view}
    with (vista_gym.sweep(table, tmp_path, jobs=1).out / "results.csv").open(encoding="utf-8-sig") as file:
        inner = [json.loads(row["settings"])["renderer"]["renderer"] for row in csv.DictReader(file)]
    assert [spec for spec in inner if spec["name"] != "degrade"] == [skin | {"strength": 1.0}] * 2
    assert [row["trials"] for row in points(tmp_path)] == ["40"]


def test_the_choices_depend_on_no_worker_and_a_finished_search_plays_nothing_more(sweep):
    one, two = sweep(READER + NOISE, "one"), sweep(READER + NOISE, "two", jobs=3)
    assert chosen(one.out) == chosen(two.out)
    assert len(chosen(one.out)) == 9
    assert not one.report.sections[0].pairs
    stamps = {run.folder: (run.folder / "result.json").stat().st_mtime_ns for run in one.runs}
    (one.out / "plan.json").unlink()
    again = sweep(READER + NOISE, "one")
    assert {run.folder: (run.folder / "result.json").stat().st_mtime_ns for run in again.runs} == stamps
    wider = sweep(READER + NOISE.replace("1000", "2000"), "one", dry_run=True)
    assert (wider.size, len(wider.having("done"))) == (12, 12)


def test_a_search_is_priced_keeps_its_cap_and_asks_nothing_twice(sweep, capsys):
    text = 'games = [{ name = "probe", questions = 40 }]\n' + NOISE
    with ModelServer(lambda request: GUESS) as server:
        options = {"settings": {"agent_args": server.model_args("chat") | PRICES}, "check": False}
        plan, plain = (sweep(each, dry_run=True, **options) for each in (text, text.replace(NOISE, "")))
        assert (plan.size, plan.estimate.cost) == (8, pytest.approx(plain.estimate.cost))
        show_plan(plan)
        assert "search: probe, noise from 0 to 1000" in capsys.readouterr().out
        capped = sweep(text, max_cost=0.015, **options)
        assert 0.015 <= capped.cost < 0.017
        assert "cap" in capped.notice
        assert 10 < server.count < 40
        done = sweep(text, **options)
    assert (server.count, len(done.having("done")), done.unchosen) == (40, 8, ())


def test_two_servers_with_the_same_settings_each_keep_their_own_search(sweep):
    text = 'games = [{ name = "probe", questions = 15 }]\n' + NOISE
    with ModelServer(lambda request: GUESS) as first, ModelServer(lambda request: GUESS) as second:
        agents = [server.model_args("chat") for server in (first, second)]
        for _ in range(2):
            done = sweep(text, settings={"agents": agents}, check=False, jobs=2)
    assert (first.count, second.count, len(done.runs)) == (15, 15, 6)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_search_of_forks_that_is_killed_again_and_again_pays_only_for_the_requests_in_flight(project):
    with ModelServer(Player(solution("slide"))) as server:
        table = 'games = "gen-slide"\nwarm_up = 1\nmax_levels = 2\n' + NOISE.replace("1000]", "1000], games = 6")
        table += "[agent_args]\n" + "".join(f'{key} = "{value}"\n' for key, value in server.model_args("chat").items())
        (project / "sweep.toml").write_text(table)
        vista_gym.sweep(project / "sweep.toml", "whole", jobs=1, check=False)
        whole, kills = server.count, 0
        script = "import vista_gym as v, sys; v.sweep(sys.argv[1], 'cut', jobs=1, check=False)"
        for step in (4, 3, 9):
            goal = server.count + step
            with subprocess.Popen([sys.executable, "-c", script, project / "sweep.toml"]) as process:
                while server.count < goal and process.poll() is None:
                    time.sleep(0.005)
                process.send_signal(signal.SIGKILL)
            kills += 1
        done = vista_gym.sweep(project / "sweep.toml", "cut", jobs=1, check=False)
    assert whole <= server.count - whole <= whole + kills
    assert [run.result.played_score for run in done.runs] == [100] * 7
    assert vista_gym.verify("cut")


def test_every_view_forks_from_one_warm_up_in_the_first_view(sweep):
    text = 'games = "gen-slide"\nwarm_up = 2\nmax_levels = 3\nrenderers = ["image2x", "text"]\n'
    with ModelServer(Player(solution("slide"))) as server:
        done = sweep(text, settings={"agent_args": server.model_args("chat")}, check=False, jobs=2)
    warm, *forks = (vista_gym.Run.open(run.folder) for run in done.runs)
    assert (warm.settings.renderer["scale"], warm.result.end_reason) == (2, "warmed_up")
    assert [(run.result.first_level, run.result.played_score, run.notes().guide) for run in forks] == [
        (3, 100, "guide 1")
    ] * 2
    assert server.count == warm.result.actions + 1 + sum(run.result.actions for run in forks)
    assert list(done.report.sections[0].summaries) == ["image", "text"]
    assert done.report.sections[1].pool.is_warm_up


def test_a_warm_up_that_falls_short_has_no_forks_until_its_budget_is_raised(sweep):
    text = 'games = "gen-flip"\nagents = "solver"\nwarm_up = 2\nmax_levels = 3\nrenderers = ["image", "3d"]\n'
    short = sweep(text + "max_actions = 4")
    assert [run.status for run in short.runs] == ["done"]
    assert "no forks" in short.report.path.read_text()
    assert [run.result.played_score for run in sweep(text).runs] == [100] * 3


def test_the_report_draws_seeing_and_playing_against_the_same_dose(sweep):
    games = (
        '[{ name = "probe", boards = "rules", questions = 20 }, { name = "gen-rules", warm_up = 1, max_levels = 2 }]'
    )
    done = sweep(f'agents = "reader"\ngames = {games}\n' + NOISE.replace("1000]", "1000], games = 8"), jobs=2)
    assert [row["suite"] for row in points(done.out)] == ["gen", "probe"]
    figure = done.report.figures[0]
    assert figure.name == "gen-seeing-and-playing-noise.svg"
    for text in (figure.read_text(), done.report.path.read_text()):
        assert all(f"reader, {doing}: " in text for doing in ("seeing", "playing"))


def test_a_number_at_any_depth_can_be_searched_and_a_whole_one_stays_whole(sweep):
    view = '{ name = "schedule", renderers = [{ name = "resize", size = { search = [16, 512] } }] }'
    done = sweep(f"{READER}renderers = [{view}]")
    assert {type(run.spec.renderer["renderers"][0].get("size", 0)) for run in done.runs} == {int}
    (row,) = points(done.out)
    assert row["setting"] == "renderers.0.size"
    assert 32 < float(row["value"]) < 128


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (READER + NOISE.replace("0, 1000", "5, 5"), "empty or reversed"),
        (READER + NOISE.replace("0, 1000", "9, 1"), "empty or reversed"),
        (READER + NOISE.replace("0, 1000", ""), "two numbers"),
        (READER + NOISE.replace("0, 1000", '"a", "b"'), "two numbers"),
        (READER + NOISE.replace("1000", "inf"), "two numbers"),
        (READER + NOISE.replace("1000", "9000"), "cannot be searched from 0 to 9000"),
        (READER + NOISE.replace("noise", "renderer"), "renderer cannot be searched"),
        (READER + NOISE.replace("noise", "seed"), "no number whose size matters"),
        (READER + 'renderers = [{ name = "image", gridlines = { search = [0, 1] } }]', "true or false"),
        (READER + "renderers = [{ search = [0, 1] }]", "one number of a view"),
        (READER + NOISE.replace(" } }", " }, blur = { search = [0, 9] } }"), "one search"),
        (READER + NOISE.replace("1000]", "1000], trials = 3"), "not `trials`"),
        ('games = "probe"\ncontext_tokens = { search = [1000, 9000] }', "Only a number in one of the `renderers`"),
        ('games = "CartPole"\nagents = "lab_agents:Walker"\n' + NOISE, 'Add "random"'),
        (READER + "warm_up = 2", "`warm_up` does not fit probe"),
        ('games = "gen-slide"\nagents = "solver"\nwarm_up = 3\nmax_levels = 3', "cannot end after level 3"),
        ('games = "gen-slide"\nagents = "solver"\nwarm_up = 0', "1 or more"),
    ],
)
def test_a_search_or_warm_up_that_makes_no_sense_is_refused_before_anything_is_written(sweep, tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        sweep(text)
    assert not (tmp_path / "out").exists()


def test_a_stored_sweep_keeps_its_version_of_a_game(sweep):
    text = 'games = [{{ name = "rules-test", count = {}{} }}]\nagents = "solver"\nmax_levels = 1'
    sweep(text.format(1, ', version = "1"'))
    runs = sweep(text.format(2, ""), dry_run=True).runs
    assert [(run.spec.game, run.status) for run in runs] == [("vista/gen-rules-v0", s) for s in ("done", "new")]


def test_the_study_of_one_kind_of_damage_is_within_a_small_budget():
    plan = vista_gym.sweep(
        ROOT / "studies/noise.toml", "unused", dry_run=True, settings={"model": "anthropic:claude-opus-5"}
    )
    assert [search.runs for search in plan.unchosen] == [24, 32]
    assert 10 < plan.estimate.cost < 110
