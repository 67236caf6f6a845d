"""Each suite through the shared agent, memory and run folder, against a scripted model."""

import io

import numpy as np
import pytest
from PIL import Image

import vista_gym
from tests.gym.suites.fixtures import make_aigamestore, make_babyvision, make_gameworld, needs_browser, write_items
from tests.support.model_server import ModelServer, Say, in_order
from vista_agents import VistaAgent


def run(suite, folder, env_args, *replies, **budgets):
    with ModelServer(in_order(*replies)) as server:
        agent = VistaAgent(**server.model_args("anthropic"))
        return vista_gym.run(f"vista/{suite}-v0", agent, folder, env_args=env_args, **budgets), server.requests


def inspect(**view):
    return Say(calls=[("inspect", {"question": "What is there?", "views": [{"label": "it", **view}]})])


def shown(request):
    return request.system, request.tools, [(message.texts, message.images) for message in request.messages]


def pictures(request):
    return [np.array(Image.open(io.BytesIO(png)).convert("RGB")) for png in request.messages[-1].images]


@pytest.mark.parametrize("number", [0, 1])
def test_babyvision_shows_a_model_the_picture_and_nothing_that_depends_on_the_answer(tmp_path, number):
    data = tmp_path / "data"
    items = make_babyvision(data)
    item = items[number]
    right = item["blankAns"] or "ABC"[item["choiceAns"]]
    replies = inspect(turn=0), Say("Let me think aloud."), Say(rf"Not \boxed{{D}}, but \boxed{{{right}}}.")
    result, requests = run("babyvision", tmp_path / "right", {"data_dir": data, "item": item["taskId"]}, *replies)
    assert (result.score, result.won, result.actions, result.final) == (100, True, 1, True)
    assert set(requests[0].tools) == {"answer", "inspect", "read_pixels"}
    assert np.array_equal(pictures(requests[1]), [Image.open(data / item["image"]).convert("RGB")])

    if number:
        item |= {"blankAns": "another", "coT": "Another way."}
    else:
        item |= {"choiceAns": (item["choiceAns"] + 1) % 3, "coT": "Another way."}
    write_items(data, items)
    result, others = run("babyvision", tmp_path / "wrong", {"data_dir": data, "item": item["taskId"]}, *replies)
    assert (result.score, result.won) == (0, False)
    assert list(map(shown, others)) == list(map(shown, requests))


@needs_browser
@pytest.mark.slow
def test_aigamestore_shows_five_frames_and_resumes_from_a_moved_clone(tmp_path):
    games, folder = make_aigamestore(tmp_path / "clone"), tmp_path / "run"
    right = Say(calls=[("play", {"segments": [["HOLD_RIGHT"]] * 5})])
    result, requests = run("aigamestore", folder, {"game": 6, "games_dir": games}, right, max_actions=1)
    assert (result.score, result.final) == (60, False)
    assert "Run to the right." in requests[0].system

    moved = {"game": 6, "games_dir": games.rename(tmp_path / "moved")}
    restart, crash = ("play", {"restart": True}), ("play", {"segments": [["Z"]] * 5})
    result, requests = run("aigamestore", folder, moved, Say(calls=[restart]), Say(calls=[crash]))
    assert np.array_equal(pictures(requests[1]), vista_gym.Memory.open(folder).frames(2))
    assert len(pictures(requests[1])) == 5
    assert not any("score" in message.text for message in requests[1].messages)
    assert (result.score, result.actions, result.end_reason, result.final) == (60, 2, "game_error", False)
    assert "broken is not defined" in result.detail


@needs_browser
@pytest.mark.slow
def test_gameworld_resumes_a_random_start_and_a_model_sees_none_of_the_games_state(tmp_path):
    arguments = {"task": "01_01", "games_dir": make_gameworld(tmp_path / "clone")}
    for actions in (4, 8):
        result = vista_gym.run(
            "vista/gameworld-v0", "random", tmp_path / "random", env_args=arguments, max_actions=actions
        )
    assert result.actions == 8 or result.end_reason in ("win", "terminated")

    step = Say(calls=[("act", {"role": "red", "action": "press_key", "key": "d"})])
    result, requests = run("gameworld", tmp_path / "run", arguments, step)
    assert (result.score, result.won, result.actions) == (100, True, 4)
    assert all(text in requests[0].system for text in ("Collect five coins.", "Coins lie", "You are red."))
    assert not any(text in request.raw for request in requests for text in (b"never-shown", b"game_state", b"01_0"))
