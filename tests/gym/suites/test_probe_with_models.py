"""What a model is asked in the probe, how its answers are read, and the commands."""

import io
import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import vista_gym
from tests.gym.suites.probe_solver import solve
from tests.gym.test_mcp_command import connect
from tests.support.model_server import ModelServer, Say, in_order
from tests.support.shared import ROOT
from vista_gym import Run
from vista_gym.suites.probe.controls import read_reply
from vista_renderers import make_renderer

GUESS = Say(calls=[("answer", {"x": 300, "y": 300, "count": 9})])


def ask(folder, script, renderer="image", seed=0, agent=None, **env_args):
    with ModelServer(script) as server:
        agent = server.model_args("chat") | (agent or {})
        return vista_gym.run("probe", agent, folder, renderer=renderer, seed=seed, env_args=env_args), server.requests


def verdicts(folder):
    with Run.open(folder) as run:
        return [turn.info["verdict"] for turn in run.turns[1:]]


def right_answer(view, facts, pictures, scale=1.0):
    """The answer's arguments, from nothing but what a model is sent."""
    seen = [np.array(Image.open(io.BytesIO(png)).convert("RGB")) for png in pictures]
    grids = [view.decode(picture) for picture in seen]
    (found,) = solve(facts["question"], grids)
    if isinstance(found, int):
        return {"count": found}
    x, y = view.locate(grids[-1], *(round(float(mean)) for mean in np.mean(list(found), axis=0)))
    return {"x": round(x * scale), "y": round(y * scale)}


def perfect(view, scale=1.0):
    def script(request):
        (message,) = request.messages
        return Say(calls=[("answer", right_answer(view, json.loads(message.texts[0]), message.images, scale))])

    return script


@pytest.mark.parametrize(
    ("renderer", "coordinates"),
    [("3d", "pixels"), ({"name": "reorient", "renderer": "skin"}, "pixels"), ("clutter", "thousandths")],
    ids=str,
)
def test_a_model_that_sees_perfectly_scores_100_by_pointing_in_its_view(tmp_path, renderer, coordinates):
    view = make_renderer(renderer)
    script = perfect(view, 1000 / view.space.shape[0] if coordinates == "thousandths" else 1)
    result, requests = ask(tmp_path, script, renderer, agent={"coordinates": coordinates}, questions=10, difficulty=5)
    assert (result.score, len(requests)) == (100, 10)
    assert vista_gym.verify(tmp_path)


@pytest.mark.parametrize("stage", ["full", "lean"])
def test_nothing_but_the_pictures_tells_a_model_the_answer(tmp_path, stage):
    """Other seeds have other answers, and one model is right where the other is wrong. Their words are the same."""
    right, sent = ask(tmp_path / "a", perfect(make_renderer("image")), agent={"stage": stage}, questions=25)
    wrong, other = ask(tmp_path / "b", lambda request: GUESS, seed=1, agent={"stage": stage}, questions=25)
    assert right.score == 100 and wrong.score < 20

    def without_pictures(request):
        body = request.raw.decode()
        for image in request.messages[0].encoded_images:
            body = body.replace(image, "")
        return body

    assert list(map(without_pictures, sent)) == list(map(without_pictures, other))
    assert all(len(request.messages) == 1 and list(request.tools) == ["answer"] for request in sent)
    assert set(sent[0].tools["answer"].schema["properties"]) == {"x", "y", "count"}


def test_look_back_offers_the_tools_that_the_agents_switches_allow(tmp_path):
    look = Say(calls=[("inspect", {"question": "?", "views": [{"turn": 0}]})])
    _, sent = ask(tmp_path / "a", in_order(look, GUESS, GUESS), questions=2, look_back=True)
    assert list(sent[0].tools) == ["answer", "inspect", "read_pixels"]
    assert [request.pictures for request in sent] == [1, 2, 1]
    _, sent = ask(tmp_path / "b", in_order(GUESS), agent={"read_pixels": False}, questions=1, look_back=True)
    assert list(sent[0].tools) == ["answer", "inspect"]


@pytest.mark.parametrize(
    "bad",
    [
        Say("It is near the top."),
        Say(calls=[("answer", "{not json")]),
        Say(calls=[("answer", {"count": 3})]),
        Say(calls=[("answer", {"x": 900, "y": 5})]),
    ],
)
def test_an_unreadable_answer_is_asked_for_once_more_and_then_counts_as_wrong(tmp_path, bad):
    script = in_order(*[bad] * 8, bad, Say("x=1, y=1"), GUESS)
    result, sent = ask(tmp_path, script, questions=6, kinds="odd")
    assert result.end_reason == "terminated" and len(sent) == 11
    assert [len(request.messages) for request in sent] == [1, 3] * 5 + [1]
    assert verdicts(tmp_path)[:5] == ["unreadable"] * 4 + ["wrong"]
    with Run.open(tmp_path) as run:
        assert list(run.turns[1].call) == ["unreadable"]
    assert vista_gym.verify(tmp_path)


def test_empty_replies_are_not_held_against_the_model(tmp_path):
    result, _ = ask(tmp_path, lambda request: Say(), questions=2)
    assert not result.final and verdicts(tmp_path) == []


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("12", {"count": 12}),
        ("Let me see.\n\nFinal answer: 0.", {"count": 0}),
        ('{"x": 10, "y": 200}', {"x": 10, "y": 200}),
        ("(10, 200)", {"x": 10, "y": 200}),
        ("Row 3 has 4 so far", {}),
        ("-3", {}),
        ("1.5", {}),
        ("12 or 13", {}),
        (r"\boxed{7}", {"count": 7}),
        ("So:\n\\[\n\\boxed{\\text{7}}\n\\]\nI hope that helps.", {"count": 7}),
        (r"Not \boxed{6}, but $\boxed{7}$.", {"count": 7}),
        ("\\boxed{6}\nNo, I missed one.\n7", {"count": 7}),
        ("<answer>\n7\n</answer>", {"count": 7}),
        ("It is <|begin_of_box|>7<|end_of_box|>.", {"count": 7}),
        ("The answer is **7**.", {"count": 7}),
        ("The answer is 7.", {"count": 7}),
        ("There are **7 tiles** with exactly 3 dots.", {"count": 7}),
        ('```json\n{"answer": 7}\n```', {"count": 7}),
        (r"$\boxed{\left(10,\ 200\right)}$", {"x": 10, "y": 200}),
        (r"\boxed{x = 10, \quad y = 200}", {"x": 10, "y": 200}),
        ("<answer>[10, 200]</answer>", {"x": 10, "y": 200}),
        ("The tile is at **(10, 200)**.", {"x": 10, "y": 200}),
        ("x=**10**, y=**200**", {"x": 10, "y": 200}),
        ("Row **3** has 4 so far", {}),
        ("It is **12** or **13**", {}),
        ("It is **12** or 13", {}),
        (r"\boxed{-3}", {}),
        (r"\boxed{\frac{1}{2}}", {}),
        ("<think>Maybe \\boxed{6}.</think>I cannot tell.", {}),
    ],
)
def test_a_reply_in_words_counts_only_if_it_has_one_clear_answer(text, arguments):
    assert read_reply(text) == arguments


def test_100_questions_under_6_picture_views_take_under_a_million_input_tokens(tmp_path):
    """The 25 questions are one round of the kinds and difficulties, whose words and numbers of frames then repeat."""
    _, sent = ask(tmp_path, lambda request: GUESS, questions=25)
    words, pictures = 4 * sum(r.tokens - 350 * r.pictures for r in sent), 4 * sum(r.pictures for r in sent)
    overhead = 100 * 500  # A provider's own instructions for calling tools.
    views = map(make_renderer, ["image", "3d", "skin", "clutter", "recolor", {"name": "degrade", "noise": 40}])
    total = sum(words + overhead + pictures * math.ceil(view.space.shape[0] / 28) ** 2 for view in views)
    assert total < 1_000_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_mcp_client_gets_each_question_with_the_result_of_the_last_and_no_verdict(tmp_path):
    with connect(tmp_path, "--env-arg", "questions=3", "--env-arg", "difficulty=1,5", game="probe") as client:
        replies = [*client.call("observe")]
        for arguments in ({"x": 5, "y": 5}, {}, {}, {"x": 5, "y": 5}):
            replies += client.call("answer", arguments)
    facts = [json.loads(reply["content"][0]["text"]) for reply in replies]
    assert ["question" in each for each in facts] == [True, True, False, True, False]
    assert "once more" in facts[2]["note"] and "counts as wrong" in facts[3]["note"]
    assert set(facts[1]) == {"turn", "frames", "question"} and facts[4] == {"turn": 3, "ended": True}


def test_the_command_prints_a_table_of_views_by_kinds_and_the_unreadable_answers(tmp_path):
    with ModelServer(lambda request: Say("I cannot tell.")) as server:
        command = [sys.executable, "-m", "vista_gym", "probe", "--out", tmp_path, "--questions", "5", "--jobs", "1"]
        command += ["--model", "m", "--base-url", server.model_args("chat")["base_url"], "--agent", "reader"]
        command += ["--renderer", "image", "--renderer", "text"]
        assert "0/4 runs done" in subprocess.check_output([*command, "--dry-run"], text=True)
        assert server.count == 0
        shown = subprocess.check_output(command, text=True)
    assert all(word in shown for word in ("point", "count", "odd", "change", "copy", "4/4 runs done"))
    assert "unreadable" in shown and len(re.findall(r" 5 +0 +0 +0 *\n", shown)) == 2


def test_the_study_puts_reader_beside_a_model(tmp_path):
    chosen = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}
    runs = vista_gym.sweep(ROOT / "studies/perception.toml", tmp_path, dry_run=True, settings=chosen).runs
    assert len({run.condition for run in runs}) == 8
