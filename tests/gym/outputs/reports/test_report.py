"""Finding runs, and what is written about them."""

import io
import itertools
import re
import shutil
import time

import pytest
from rich.console import Console
from typer.testing import CliRunner

import vista_gym
from tests.support.pages import MARKUP, csv_rows, write_plan, write_run
from tests.support.players import solution
from tests.support.toys import Follower
from vista_gym import report
from vista_gym.cli import build_app
from vista_gym.outputs.reports import replays


def printed(made, width=200):
    console = Console(file=io.StringIO(), width=width)
    console.print(made.table())
    return console.file.getvalue()


def links(made):
    return set(re.findall(r'href="(replays/[^"]+)"', made.path.read_text("utf-8")))


def play(folder, actions, **settings):
    return vista_gym.run("gen-slide", Follower(solution("gen-slide")[:actions]), folder, renderer="grid", **settings)


def test_a_folder_counts_once_however_it_is_reached_and_hidden_ones_not_at_all(tmp_path):
    run = write_run(tmp_path / "runs" / "deep" / "er" / "a")
    write_run(tmp_path / "runs" / ".snapshot" / "a")
    (tmp_path / "runs" / "latest").symlink_to(run)
    (run / "loop").symlink_to(tmp_path / "runs")
    sources = [tmp_path / "runs", str(run), vista_gym.Run.open(run), run / ".." / "a"]
    assert len(report(sources, tmp_path / "out", replays="none").rows) == 1


def test_no_run_that_went_wrong_is_dropped_from_the_mean(tmp_path):
    write_run(tmp_path / "done", "a", 90.0)
    write_run(tmp_path / "crashed", "b", 30.0, result={"final": False, "end_reason": "agent_error", "detail": "Oops"})
    write_run(tmp_path / "paused", "c", 20.0, result={"final": False, "end_reason": "interrupted"})
    (write_run(tmp_path / "torn", "d", 100.0) / "result.json").write_text('{"score": 1')
    (write_run(tmp_path / "blank", "e", 100.0) / "run.json").write_text("")
    names = ["done", "crashed", "paused", "torn", "blank", "absent", "refused"]
    plan = [{"folder": name, "game": game} for name, game in zip(names, "abcdefg", strict=True)]
    write_plan(tmp_path, *plan[:-1], plan[-1] | {"error": "No key."})
    made = report(tmp_path, replays="none")
    (summary,) = made.sections[0].summaries.values()
    assert (summary.score.value, summary.score.games, summary.provisional) == (20, 7, True)
    statuses = ["finished", "failed", "unfinished", "unreadable", "unreadable", "not started", "failed"]
    assert [row["status"] for row in csv_rows(made)] == statuses
    for text in (printed(made), made.path.read_text("utf-8")):
        assert all(part in text for part in ("Provisional", "as 0 if it has no record", "Oops", "No key.", "absent"))


def test_a_condition_that_never_started_is_shown_under_its_planned_label(tmp_path):
    write_plan(tmp_path, {"folder": "a", "game": "ls20", "condition": "3d"})
    assert "not started: a" in printed(made := report(tmp_path))
    assert made.sections[0].summaries["3d"].provisional


def test_an_unreadable_folder_or_plan_is_named_and_the_rest_is_reported(tmp_path):
    write_run(tmp_path / "good")
    (write_run(tmp_path / "bad") / "run.json").write_bytes(b"\xff\xfe")
    (tmp_path / "plan.json").write_text("[]")
    text = " ".join(printed(report(tmp_path, replays="none")).split())
    assert all(part in text for part in ("50.00", "unreadable: bad", "In no mean", "plan.json cannot be read"))


def test_a_killed_run_counts_with_the_score_in_its_memory(tmp_path):
    result = play(tmp_path / "run", len(solution("gen-slide")) - 1)
    (tmp_path / "run" / "result.json").unlink()
    (row,) = csv_rows(report(tmp_path, replays="none"))
    assert (row["status"], float(row["counted_score"])) == ("unfinished", result.score)
    assert result.score > 0


def test_text_from_a_run_stays_text_in_the_csv_the_page_and_the_terminal(tmp_path):
    detail = '=HYPERLINK("x"),\n\x1b[2J' + MARKUP
    result = {"final": False, "end_reason": "@SUM(1)", "detail": detail}
    write_run(tmp_path / "-a", "+game", -3.5, agent={"name": MARKUP, "model": "\t=1"}, result=result)
    made = report(tmp_path, replays="none")
    (row,) = csv_rows(made)
    assert [row[name] for name in ("detail", "end_reason", "game", "run", "model", "score")] == [
        "'" + detail, "'@SUM(1)", "'+game", "'-a", "'\t=1", "-3.5",
    ]  # fmt: skip
    assert "<img" not in made.path.read_text("utf-8")
    assert "[red]" in printed(made)
    assert "\x1b" not in printed(made)


def test_a_link_in_someone_elses_folder_is_not_written_through(tmp_path):
    (mine := tmp_path / "mine.txt").write_text("mine")
    (write_run(tmp_path / "run") / "results.csv").symlink_to(mine)
    assert len(csv_rows(report(tmp_path / "run", replays="none"))) == 1
    assert mine.read_text() == "mine"


def test_replays_are_reused_until_the_run_changes_and_never_linked_when_stale(tmp_path):
    play(tmp_path / "run", 9, max_actions=3)
    (link,) = links(report(tmp_path))
    built = (tmp_path / link).stat().st_mtime_ns
    assert links(report(tmp_path, replays="none")) == set()
    assert links(report(tmp_path)) == {link}
    assert (tmp_path / link).stat().st_mtime_ns == built
    play(tmp_path / "run", 9, max_actions=6)
    assert links(report(tmp_path, replays="none")) == set()
    assert links(report(tmp_path)) == {link}
    assert (tmp_path / link).stat().st_mtime_ns > built


def test_a_page_that_was_damaged_is_built_again(tmp_path):
    play(tmp_path / "run", 2)
    (link,) = links(report(tmp_path))
    whole = (tmp_path / link).read_bytes()
    (tmp_path / link).write_bytes(whole[:-500])
    assert links(report(tmp_path)) == {link}
    assert (tmp_path / link).read_bytes() == whole


def test_by_default_replays_are_bounded_and_no_link_is_dead(tmp_path, monkeypatch):
    play(tmp_path / "a", 2)
    shutil.copytree(tmp_path / "a", tmp_path / "sub" / "a")
    monkeypatch.setitem(replays.MAX_TURNS, "some", replays.PAGE_TURNS + 2)
    assert len(chosen := links(made := report(tmp_path))) == 1
    assert "Not built: 1 replay. Add <code>--replays all" in made.path.read_text("utf-8")
    assert [(tmp_path / link).is_file() for link in links(report(tmp_path, replays="all"))] == [True, True]
    assert links(report(tmp_path)) == chosen


def test_a_run_with_too_many_stills_for_the_default_leaves_the_room_to_the_others(tmp_path, monkeypatch):
    vista_gym.run("gen-slide", "random", tmp_path / "noisy", renderer={"name": "degrade", "noise": 9}, max_actions=2)
    play(tmp_path / "plain", 2)
    monkeypatch.setitem(replays.MAX_TURNS, "some", replays.PAGE_TURNS + 10)
    assert [link.split("-")[0] for link in links(report(tmp_path))] == ["replays/plain"]


def test_the_same_runs_give_the_same_pages_in_any_place_at_any_speed_and_whatever_is_cached(tmp_path, monkeypatch):
    def pages(folder):
        report(folder)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.html")}

    play(tmp_path / "here" / "runs" / "a", 2)
    play(tmp_path / "here" / "runs" / "b", 7, label="longer")
    there = shutil.copytree(tmp_path / "here" / "runs", tmp_path / "there" / "runs", copy_function=shutil.copy)
    first = pages(tmp_path / "here" / "runs")
    assert len(first) == 4
    for clock in ("process_time", "monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, itertools.count(step=1000).__next__)
    assert pages(there) == pages(there) == first


def test_a_report_elsewhere_writes_nothing_among_the_runs(tmp_path):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "runs").rglob("*")}

    play(tmp_path / "runs" / "a", 2)
    before = files()
    assert len(links(report(tmp_path / "runs", tmp_path / "out"))) == 1
    assert files() == before


def test_a_damaged_memory_costs_its_replay_and_not_the_report(tmp_path):
    (write_run(tmp_path / "run") / "memory.sqlite").write_text("not a database, but long enough to be read as one")
    made = report(tmp_path)
    assert links(made) == set()
    assert "run has no replay" in printed(made)
    assert "--replays all" not in made.path.read_text("utf-8")


@pytest.mark.parametrize("width", [50, 80, 100])
def test_a_narrow_terminal_never_cuts_a_figure_short(tmp_path, width):
    spent = {"actions": 12_345, "input_tokens": 383_000_000, "cost": 1234.56}
    for game, score in (("a", 100.0), ("b", 100.0), ("c", 100.0)):
        write_run(tmp_path / game, game, score, agent="some.long.package:AndItsAgent", result=spent)
    text = printed(report(tmp_path, replays="none"), width)
    assert all(figure in text for figure in ("29.24 to 100.00", "37,035", "1.15B", "$3,703.68"))


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere is not a folder"):
        report(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="There is no run in"):
        report(tmp_path)
    write_run(tmp_path / "a")
    with pytest.raises(ValueError, match="Did you mean all"):
        report(tmp_path, replays="al")
    with pytest.raises(ValueError, match="names a file"):
        report(tmp_path, tmp_path / "page.html")


def test_the_command_prints_the_table_and_writes_both_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "a", score=12.5, agent="one")
    write_run(tmp_path / "b", score=20.0, agent="two")
    done = CliRunner().invoke(build_app(), ["report", "a", "b", "--replays", "none"], catch_exceptions=False)
    assert re.search(r"(?s)Each minus one.*two +\+7\.50 +too little data", done.output)
    assert sorted(path.name for path in (tmp_path / "report").iterdir()) == [
        "report.html",
        "results.csv",
        "results.tex",
    ]
