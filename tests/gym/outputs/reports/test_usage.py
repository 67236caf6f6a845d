"""What a report says of where each condition's effort went, and the pairs of runs that it links."""

import io
import os
import re

import pytest
from rich.console import Console

import vista_gym
from tests.support.pages import Script, write_run
from tests.support.players import solution
from tests.support.toys import Follower
from vista_gym import report
from vista_gym.outputs import cache
from vista_gym.outputs.reports import report_html, usage

WIN = solution("gen-slide")


def cells(page, table):
    """The labelled figures of the first such table, row by row."""
    rows = re.search(rf'(?s)<table class="stacks {table}">.*?<tbody>(.*?)</tbody>', page)[1].split("</tr>")[:-1]
    return [dict(re.findall(r'data-label="([^"]+)"[^>]*>([^<]*)', row)) for row in rows]


def play(folder, actions, seed=0, **settings):
    agent = Follower(actions, tokens=1000 * (seed + 1), cost=0.5)
    agent.settings = {}
    vista_gym.run("gen-slide", agent, folder, seed=seed, **settings)


def test_a_condition_has_its_runs_figures_taken_together(tmp_path):
    play(tmp_path / "a", WIN[:7])
    play(tmp_path / "b", [(0, 0, 0)] * 13, seed=1)
    page = (made := report(tmp_path, replays="none")).path.read_text("utf-8")
    (totals,) = cells(page, "totals")
    assert [totals[name] for name in ("runs read", "mean context", "largest", "while stuck")] == [
        "2 of 2", "1,650", "2,000", "65%",
    ]  # fmt: skip
    assert [[level[name] for name in ("reached", "won", "actions", "cost")] for level in cells(page, "by-level")] == [
        ["2", "1", "9.5", "$4.75"], ["1", "0", "1.0", "$0.50"],
    ]  # fmt: skip
    records = [path for path in tmp_path.glob("?/*") if path.suffix in (".json", ".jsonl", ".sqlite")]
    vista_gym.view(tmp_path / "a")
    for each in (made, report(tmp_path, replays="none")):
        (summary,) = each.sections[0].summaries.values()
        assert summary.storage == sum(path.stat().st_size for path in records) / 2


def test_refused_calls_are_counted_by_tool(tmp_path):
    script = Script(("", "play", {"action": "JUMP"}), ("", "history", {}), *[("", "play", {"action": "ACTION1"})] * 2)
    vista_gym.run("gen-slide", script, tmp_path)
    page = report_html(tmp_path)
    assert [cells(page, "totals")[0][name] for name in ("calls refused", "mean context")] == ["25%", "unknown"]
    assert re.search(r">play</th><td>3</td>(?s:.*?)<td>1</td></tr>", page)


def totals_of(folder, **options):
    page = report(folder, replays="none", **options).path.read_text("utf-8")
    return [(row["runs read"], row["while stuck"]) for row in cells(page, "totals")], "--usage all" in page


def test_the_choice_of_usage_alone_decides_which_runs_are_read(tmp_path, monkeypatch):
    for seed, actions in enumerate([WIN[:2], [(0, 0, 0)] * 18]):
        for renderer in ("grid", "text"):
            play(tmp_path / f"{renderer}{seed}", actions, seed, renderer=renderer)
    monkeypatch.setitem(usage.MAX_ACTIONS, "some", 1)
    for _ in ("cold", "warm"):
        assert totals_of(tmp_path, usage="none") == ([("0 of 2", "unknown")] * 2, True)
        assert totals_of(tmp_path) == ([("1 of 2", "0%")] * 2, True)
        assert totals_of(tmp_path, usage="all") == ([("2 of 2", "90%")] * 2, False)


def test_a_breakdown_is_kept_but_never_trusted_once_it_is_stale_or_damaged(tmp_path, monkeypatch):
    play(tmp_path / "a", [(0, 0, 0)] * 10, max_actions=9)
    assert totals_of(tmp_path) == ([("1 of 1", "0%")], False)
    play(tmp_path / "a", [(0, 0, 0)] * 10, max_actions=10)
    assert totals_of(tmp_path) == (right := ([("1 of 1", "100%")], False))
    kept = (tmp_path / cache.FILE).read_text()
    assert "[[1, 10]]" in kept
    for damaged in ("{", "[]", kept.replace("[[1, 10]]", "[[1, 5]]")):
        (tmp_path / cache.FILE).write_text(damaged)
        assert totals_of(tmp_path) == right
    with monkeypatch.context() as patch:
        patch.delattr(usage.Breakdown, "of")
        assert totals_of(tmp_path) == right

    before = (transcript := tmp_path / "a" / "transcript.jsonl").stat()
    transcript.write_bytes(transcript.read_bytes().replace(b'"usage":', b'"usagx":'))
    os.utime(transcript, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert totals_of(tmp_path) == ([("0 of 1", "unknown")], False)


def test_score_is_plotted_against_only_what_is_known(tmp_path):
    write_run(tmp_path / "a", agent="a", result={"input_tokens": 5, "cost": 2.0})
    write_run(tmp_path / "b", agent="b", result={"input_tokens": 9, "cost": None})
    plots = re.findall(r'(?s)data-against="(\w+)"(.*?)</figure>', report_html(tmp_path))
    assert {amount: plot.count("<circle") for amount, plot in plots} == {"cost": 1, "tokens": 2, "storage": 2}


def test_each_run_is_paired_with_the_first_conditions_run_of_its_game_and_seed(tmp_path):
    for name, renderer, seed in ("a0", "text", 0), ("b0", "image", 0), ("b1", "image", 1), ("c0", "grid", 0):
        play(tmp_path / name, WIN[:1], seed, renderer=renderer)
    page = report(tmp_path, replays="all").path.read_text("utf-8")
    pairs = re.findall(r'href="(comparisons/(..)[^"]+)" title="Beside (\w+)"', page)
    assert [(run, beside) for _, run, beside in pairs] == [("b0", "text"), ("c0", "text")]
    assert all("Both runs took the same 1 action" in (tmp_path / link).read_text("utf-8") for link, *_ in pairs)


def test_the_probes_unreadable_answers_are_counted_everywhere(tmp_path):
    script = Script(*[("", "answer", {"nonsense": 1})] * 4)
    vista_gym.run("vista/probe-v0", script, tmp_path / "run", env_args={"questions": 3})
    made = report(tmp_path)
    assert re.search(r'data-label="unreadable">2<', made.path.read_text("utf-8"))
    assert "<dt>unreadable</dt><dd>2</dd>" in vista_gym.view(tmp_path / "run").read_text("utf-8")
    console = Console(file=io.StringIO())
    console.print(made.table())
    assert re.search(r"unreadable +capped +refused +unasked *\n.*\n.* 2 +0 +0 +1 *\n", console.file.getvalue())


def test_the_terminal_marks_provisional_scores_by_kind_of_question(tmp_path):
    vista_gym.run("vista/probe-v0", "reader", tmp_path, env_args={"questions": 3}, max_actions=2)
    (tmp_path / "result.json").unlink()
    console = Console(file=io.StringIO())
    console.print(report(tmp_path, replays="none").table())
    assert re.search(r"(?s)by kind of question.*\d†", console.file.getvalue())


def test_the_terminal_has_each_condition_against_the_first_within_80_columns(tmp_path):
    for number in range(4):
        for game in "ab":
            write_run(tmp_path / f"{number}{game}", game, 10.0 * number, agent=f"package.{'long' * 9}:Agent{number}")
    console = Console(file=io.StringIO(), width=200)
    console.print(report(tmp_path, replays="none").table())
    assert max(map(len, console.file.getvalue().splitlines())) <= 80
    assert re.findall(r"(\+\d+)\.00 +too", console.file.getvalue()) == ["+10", "+20", "+30"]


def test_a_page_as_a_string_writes_nothing(tmp_path):
    play(tmp_path / "a", WIN[:1])
    before = sorted(tmp_path.rglob("*"))
    page = report_html(tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
    assert report_html(report(tmp_path)) == page
    with pytest.raises(ValueError, match="choice of usage"):
        report_html(tmp_path, usage="al")
