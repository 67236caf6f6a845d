"""How the probe counts questions that were not answered, and points that just miss."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from rich.console import Console

import vista_gym
from tests.gym.suites.test_probe_with_models import perfect, right_answer
from tests.support.model_server import ModelServer, Say, Status
from tests.support.shared import ROOT
from vista_gym import Run
from vista_gym.suites.probe.item import COUNT, POINT, Item, Square
from vista_gym.suites.probe.suite import SUITE
from vista_renderers import make_renderer

CAPPED = Say("Row one has", finish="length")
FILTERED = Say(filtered=True)
FLAGGED = Status(400, body="Invalid prompt: your prompt was flagged as potentially violating our usage policy.")
BAD_REQUEST = Status(400, body="Could not process image")


def failing_on(numbers, fault):
    """A perfect model, except on the questions with these numbers, from 0."""
    answer = perfect(make_renderer("image"))
    return lambda request: fault if json.loads(request.messages[0].texts[0])["turn"] in numbers else answer(request)


def shaky(view):
    """A model that sees perfectly, and whose points stray by a standard deviation of 15 pixels."""
    random = np.random.RandomState(0)

    def script(request):
        message = request.messages[0]
        point = right_answer(view, json.loads(message.texts[0]), message.images)
        return Say(calls=[("answer", {axis: round(random.normal(at, 15)) for axis, at in point.items()})])

    return script


def ask(folder, script, questions=8, starts=1, protocol="chat", **settings):
    with ModelServer(script) as server:
        agent = server.model_args(protocol) | {"backoff": 0.001, "patience": 1}
        for _ in range(starts):
            result = vista_gym.run("probe", agent, folder, env_args={"questions": questions}, **settings)
    return result


def outcomes(folder):
    with Run.open(folder) as run:
        return [question.outcome for question in SUITE.questions(run.turns)]


def shown(made):
    console = Console(file=io.StringIO(), width=200)
    console.print(made.table())
    with made.csv_path.open(encoding="utf-8-sig") as file:
        return console.file.getvalue(), made.path.read_text("utf-8"), list(csv.DictReader(file))


def test_unasked_questions_are_left_out_of_scores_and_pairs_and_are_marked(tmp_path):
    for label, budget in ("whole", 10), ("cut", 4):
        settings = {"env_args": {"questions": 10}, "label": label, "max_actions": budget}
        vista_gym.run("probe", "reader", tmp_path / label, **settings)
    (section,) = (made := vista_gym.report(tmp_path, replays="none")).sections
    cut, difference = section.summaries["cut"], section.compare("whole", "cut").difference
    assert (cut.score.value, cut.score.games, cut.provisional) == (100, 4, True)
    assert (difference.value, difference.games, section.summaries["whole"].provisional) == (0, 4, False)
    terminal, page, rows = shown(made)
    assert "† Incomplete: cut." in terminal and "† Incomplete: cut." in page and "+0.00†" in terminal
    assert [(row["score"], row["counted_score"], row["unasked"]) for row in rows] == [
        ("40.0", "100.0", "6"),
        ("100.0", "100.0", "0"),
    ]


@pytest.mark.parametrize(
    ("fault", "protocol", "numbers", "outcome"),
    [
        (CAPPED, "chat", {0, 2, 3, 4, 5}, "capped"),
        (Say("Row one has", finish="max_tokens"), "anthropic", {2}, "capped"),
        (FILTERED, "chat", {0, 7}, "refused"),
        (FILTERED, "anthropic", {0, 3}, "refused"),
        (FLAGGED, "chat", {0, 1}, "refused"),
        (BAD_REQUEST, "chat", {2}, "refused"),
        (Say(calls=[("unknown", {})]), "chat", {2}, "unreadable"),
    ],
)
def test_a_question_that_gets_no_answer_is_recorded_and_the_rest_go_on(tmp_path, fault, protocol, numbers, outcome):
    assert ask(tmp_path, failing_on(numbers, fault), protocol=protocol).end_reason == "terminated"
    assert outcomes(tmp_path) == [outcome if number in numbers else "right" for number in range(8)]
    assert vista_gym.verify(tmp_path)
    made = vista_gym.report(tmp_path, replays="none")
    (summary,) = made.sections[0].summaries.values()
    expected = (100, True) if outcome == "refused" else (100 * (8 - len(numbers)) / 8, False)
    assert (summary.score.value, summary.provisional) == expected
    terminal, page, (row,) = shown(made)
    assert f'data-label="{outcome}">{len(numbers)}<' in page and outcome in terminal
    assert {name: int(row[name]) for name in ("unreadable", "capped", "refused") if row[name] != "0"} == {
        outcome: len(numbers)
    }


@pytest.mark.parametrize(
    ("fault", "first", "reason", "skipped"),
    [
        (Status(401), 0, "model_refused", 0),
        (Status(401), 3, "model_refused", 0),
        (Status(400, body="Your credit balance is too low."), 3, "model_refused", 0),
        (Status(500), 0, "model_unreachable", 0),
        (BAD_REQUEST, 0, "model_refused", 0),
        (BAD_REQUEST, 3, "model_refused", 2),
        (FILTERED, 0, "no_usable_reply", 2),
        (CAPPED, 0, "output_capped", 2),
    ],
)
def test_a_fault_on_every_question_stops_the_run_however_often_it_is_resumed(tmp_path, fault, first, reason, skipped):
    result = ask(tmp_path, failing_on(range(first, 8), fault), starts=2)
    assert (result.end_reason, result.final, result.actions) == (reason, False, first + skipped)


def test_a_resume_gets_past_several_filtered_questions_in_a_row(tmp_path):
    assert ask(tmp_path, failing_on({1, 2, 3}, FLAGGED), starts=2).final
    assert outcomes(tmp_path) == ["right", *["refused"] * 3, *["right"] * 4]


def test_a_near_miss_is_a_wrong_point_within_three_cells():
    item = Item("", (), Square(10, 20, 4))
    assert [x for x in range(64) if item.is_near_miss((POINT, x, 21))] == [7, 8, 9, 14, 15, 16]
    assert [y for y in range(64) if item.is_near_miss((POINT, 7, y))] == list(range(17, 27))
    assert not item.is_near_miss((COUNT, 9, 20)) and not Item("", (), 8).is_near_miss((COUNT, 9, 0))


def test_with_near_misses_a_shaky_aim_scores_alike_in_two_views(tmp_path):
    for name in ("image", "3d"):
        with ModelServer(shaky(make_renderer(name))) as server:
            env_args = {"questions": 40, "kinds": "point,odd,change,copy"}
            vista_gym.run("probe", server.model_args("chat"), tmp_path / name, renderer=name, env_args=env_args)
    for summary in vista_gym.report(tmp_path, replays="none").sections[0].summaries.values():
        assert summary.score.value < 80 and summary.score_with_near_misses >= 95
        assert summary.score_with_near_misses == summary.score.value + 2.5 * summary.outcomes["near_misses"]


def test_near_misses_are_unknown_in_a_run_that_did_not_measure_them(tmp_path):
    shutil.copytree(ROOT / "tests/gym/runs/stored/format-2/sweep", tmp_path / "sweep")
    _, _, rows = shown(vista_gym.report(tmp_path / "sweep", replays="none"))
    assert {row["near_misses"] for row in rows if float(row["counted_score"]) < 100} == {""}
    assert {row["context_ends"] for row in rows} == {""}
