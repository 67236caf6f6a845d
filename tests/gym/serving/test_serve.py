"""`vista-gym serve`: its games, its rules and the runs that it leaves."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests

import vista_gym
from tests.support.arc_client import Client, runs_in
from tests.support.arc_games import write_game
from vista_gym import games
from vista_gym.outputs.conditions import assign_conditions
from vista_gym.runs.finding import find_entries
from vista_gym.serving.serve import serve
from vista_renderers import make_renderer

RESET, LOSE, DOWN, RIGHT, BREAK = 0, 1, 2, 4, 5
WALK = {"game_id": "walk-v1", "title": "WALK", "default_fps": 5, "tags": ["keyboard"]}


def ending(run):
    return run.result.end_reason, run.result.final, run.result.actions


def test_a_play_is_a_run_that_verifies_and_has_the_clients_reasoning(served, out):
    client = served()
    client.open(tags=["mine"])
    client.act(RIGHT, reasoning="Go right.")
    client.act(RIGHT, reasoning=json.dumps({"plan": "Again.", "sure": True}))
    replies = [client.act(RIGHT).json() for _ in range(4)]
    summary, [run] = client.close(), runs_in(out)
    assert (replies[-1]["state"], summary["score"], run.result.score) == ("WIN", 100, 100)
    assert ending(run) == ("win", True, 6)
    assert (run.result.tokens, run.result.cost) == (None, None)
    said = [(event["turn"], event["reasoning"]) for event in run.transcript.events("model")]
    assert said == [(0, "Go right."), (1, "plan: Again.\nsure: true")]
    assert (run.settings.agent["tags"], run.settings.renderer) == ("agent,mine", {"name": "grid"})
    assert json.loads(run.folder.parent.with_suffix(".json").read_text()) == summary
    assert vista_gym.verify(run.folder)


def test_by_default_it_lists_the_built_in_games_and_the_folders_less_a_broken_one(served, games_dir, caplog):
    write_game(games_dir, game="bent", source="def (")
    listed = served(games=(), seed=3).get("games").json()
    built_in = [f"gen_{name}_00003-{games.versions(name)[-1]}" for name in games.NAMES]
    assert [game["game_id"] for game in listed] == [*built_in, "walk-v1"]
    assert listed[-1] == WALK | {"baseline_actions": [2, 2, 2]}
    assert "bent is not served" in caplog.text


def test_each_seed_of_a_generated_game_has_an_id_that_is_no_prefix_of_another(served, out):
    client = served([{"name": "gen-flip", "game_seed": seed} for seed in (1, 10)])
    assert client.get("games/gen_flip_00010").json()["game_id"] == "gen_flip_00010-1"
    client.open("gen_flip_00010-1")
    for action in (action for level in games.solve("flip", 10) for action in level):
        client.act(*action)
    scores = {game["id"]: game["score"] for game in client.close()["environments"]}
    assert scores == {"gen_flip_00010-1": 100}
    assert [(run.result.score, bool(vista_gym.verify(run.folder))) for run in runs_in(out)] == [(100, True)]


@pytest.mark.parametrize("renderer", ["recolor", {"name": "reorient", "mirror": True, "turns": 1}, "reorient"])
def test_a_view_changes_the_frames_and_its_clicks_land_where_they_were_aimed(served, out, renderer):
    client = served(renderer=renderer)
    client.open()
    shown = np.array(client.act(6, 20, 44).json()["frame"][-1])
    client.close()
    [run] = runs_in(out)
    view, [grid] = make_renderer(run.settings.renderer), run.memory.frames(1)
    assert (shown == view.render(grid)).all() and (shown != grid).any()
    hero = shown == view.render(np.full((64, 64), 8, np.uint8))
    assert hero[44, 20] and hero.sum() == 64
    assert vista_gym.verify(run.folder)


def test_an_open_scorecard_shows_the_score_so_far_and_reading_it_changes_nothing(served, out):
    client = served(["walk", "gen-flip"])
    client.open()
    client.act(RIGHT), client.act(RIGHT), client.act(DOWN)
    card, counts = (client.get(f"scorecard/{client.card}{game}").json() for game in ("", "/walk"))
    assert (card["score"], card["total_actions"], card["total_environments"]) == (pytest.approx(100 / 6), 3, 1)
    assert [counts["cards"]["walk-v1"][name] for name in ("actions", "states")] == [[3], ["NOT_FINISHED"]]
    assert client.get(f"scorecard/{client.card}/gen_flip_00000").json()["cards"] == {}
    assert client.close() == card
    assert runs_in(out)[0].result.score == pytest.approx(card["score"])


@pytest.mark.parametrize("game", ["gen-slide", {"name": "gen-rules", "game_seed": 7}])
def test_a_generated_game_is_listed_with_the_baselines_of_its_runs(served, out, game):
    client = served([game], seed=3)
    [listed] = client.get("games").json()
    client.open(listed["game_id"])
    client.close()
    assert listed["baseline_actions"] == runs_in(out)[0].turns[0].info["baseline_actions"] != []


@pytest.mark.parametrize("by_server", [True, False], ids=["server", "client"])
def test_competition_mode_hides_an_open_scorecard_and_counts_unplayed_games(served, out, by_server):
    client = served(["walk", "gen-flip"], competition_mode=by_server)
    client.open(**{} if by_server else {"competition_mode": True})
    assert [client.get("games").json()[0] == WALK, client.get("games/walk").json() == WALK] == [by_server] * 2
    assert [client.act(RIGHT).status_code for _ in range(6)] == [200] * 6
    assert [client.get(f"scorecard/{client.card}{game}").status_code for game in ("", "/walk")] == [403, 403]
    assert client.close()["score"] == 50
    assert runs_in(out)[0].settings.agent.get("competition_mode", False) == by_server


def test_the_competitions_rules_hold(served, out):
    client = served()
    client.open()
    assert client.post("cmd/RESET", {"game_id": "walk-v1", "card_id": client.card}).status_code == 400
    levels = [client.act(action).json()["levels_completed"] for action in (RIGHT, RIGHT, RESET, RESET, LOSE)]
    assert levels == [0, 1, 1, 1, 1]
    assert client.act(RIGHT).json()["error"] == "GAME_NOT_STARTED_ERROR"
    assert [client.act(action).status_code for action in (RESET, *[RIGHT] * 4, RIGHT, RESET)] == [200] * 5 + [400] * 2
    assert client.close()["environments"][0]["runs"][0]["level_actions"] == [2, 6, 2]
    assert runs_in(out)[0].result.level_actions == (2, 6, 2)
    assert (client.act(DOWN).status_code, client.get(f"scorecard/{client.card}").status_code) == (400, 404)


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([DOWN], ("gave_up", True, 1)),
        ([], ("disconnected", False, 0)),
        ([DOWN] * 4, ("max_actions", False, 3)),
        ([DOWN, BREAK, DOWN], ("game_error", False, 1)),
    ],
)
def test_how_a_run_ends_when_its_scorecard_is_closed(served, out, actions, expected):
    client = served(max_actions=3)
    client.open()
    taken = sum(client.act(action).ok for action in actions)
    assert client.close()["total_actions"] == taken == expected[2]
    assert ending(runs_in(out)[0]) == expected


def test_a_silent_client_and_a_stopped_server_leave_no_final_result(games_dir, tmp_path):
    ended = threading.Event()
    with serve(tmp_path / "idle", ["walk"], idle_minutes=0.005, on_result=lambda *_: ended.set()) as server:
        Client(server.url).open()
        assert ended.wait(60)
    with serve(tmp_path / "stopped", ["walk"]) as server:
        (client := Client(server.url)).open()
        client.act(DOWN)
    assert "fell silent" in runs_in(tmp_path / "idle")[0].result.detail
    assert ending(runs_in(tmp_path / "idle")[0]) == ("disconnected", False, 0)
    assert ending(runs_in(tmp_path / "stopped")[0]) == ("interrupted", False, 1)


def test_a_play_past_the_limit_waits_for_a_free_place(served):
    first = served(max_plays=1)
    first.open()
    opening = {"game_id": "walk-v1", "card_id": first.post("scorecard/open", {}).json()["card_id"]}
    assert first.post("cmd/RESET", opening).status_code == 429
    first.close()
    assert first.post("cmd/RESET", opening).status_code == 200


@pytest.mark.parametrize(
    ("label", "tags", "conditions"), [(None, "ab", 2), (None, "aa", 2), ("mine", "ab", 2), ("mine", "aa", 1)]
)
def test_a_report_pools_two_scorecards_only_under_one_label_and_the_same_tags(served, out, label, tags, conditions):
    client = served(label=label)
    for tag in tags:
        client.open(tags=[tag])
        client.act(DOWN)
        client.close()
    found = assign_conditions(find_entries([out])[0])
    assert len({condition.label for condition in found}) == conditions


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"games": ["CartPole-v1"]}, "not a public, built-in or custom ARC game"),
        ({"renderer": "3d"}, "sends grids"),
        ({"games": ["wolk"]}, "Unknown game 'wolk'"),
        ({"games": ["walk", {"name": "walk", "reward": "rhae"}]}, "both be walk-v1"),
        ({"max_cost": 1}, "cannot tell what it spends"),
        ({"host": "0.0.0.0"}, "needs a key"),
    ],
)
def test_bad_settings_are_refused_before_it_listens(served, out, options, message):
    with pytest.raises(ValueError, match=message):
        served(**options)
    assert not out.exists()


def test_a_port_that_is_taken_is_an_error(served):
    with pytest.raises(OSError, match="Choose another port"):
        served(port=int(served().url.rpartition(":")[2]))


def play_until_refused(url, number, actions, acknowledged):
    """Click on cells that only this client picks, and note each click that the server has answered."""
    client, draw = Client(url), random.Random(number)
    try:
        client.open(tags=[f"{number:02}"])
        for _ in range(actions):
            click = 6, draw.randrange(64), draw.randrange(64)
            client.act(*click).raise_for_status()
            acknowledged.append(click)
        return client.close()["total_actions"]
    except requests.RequestException:
        return None


def stored_actions(out):
    return {
        int(run.settings.agent["tags"][:2]): [tuple(turn.game_action) for turn in run.turns[1:]] for run in runs_in(out)
    }


@pytest.mark.parametrize("actions", [5, pytest.param(300, marks=pytest.mark.slow)])
def test_32_clients_at_once_lose_and_double_no_action(served, out, actions):
    url, sent = served().url, {number: [] for number in range(32)}
    with ThreadPoolExecutor(32) as pool:
        counted = list(pool.map(lambda number: play_until_refused(url, number, actions, sent[number]), sent))
    assert counted == [actions] * 32
    assert stored_actions(out) == sent


def test_requests_that_race_in_one_play_are_each_taken_once(served, out):
    client, clicks = served(), [(6, x, x) for x in range(24)]
    client.open()
    with ThreadPoolExecutor(8) as pool:
        echoed = list(pool.map(lambda click: client.act(*click).json()["action_input"]["data"]["x"], clicks))
    assert (echoed, client.close()["total_actions"]) == (list(range(24)), 24)
    assert sorted(tuple(turn.game_action) for turn in runs_in(out)[0].turns[1:]) == clicks


@pytest.mark.parametrize(
    ("clients", "stop", "reason"),
    [
        (2, signal.SIGKILL, "unfinished"),
        pytest.param(32, signal.SIGKILL, "unfinished", marks=pytest.mark.slow),
        pytest.param(32, signal.SIGTERM, "interrupted", marks=pytest.mark.slow),
    ],
)
def test_a_killed_server_leaves_runs_that_open_with_every_answered_action(games_dir, out, clients, stop, reason):
    command = [sys.executable, "-m", "vista_gym", "serve", "--out", out, "--game", "walk", "--port", "0"]
    sent = {number: [] for number in range(clients)}
    with ThreadPoolExecutor(clients) as pool, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = dict(pair.split("=") for pair in server.stdout.readline().split()[1:])["ARC_BASE_URL"]
            playing = [pool.submit(play_until_refused, url, number, 1999, sent[number]) for number in sent]
            while min(map(len, sent.values())) < 5 and not any(client.done() for client in playing):
                time.sleep(0.01)
        finally:
            server.send_signal(stop)
    stored = stored_actions(out)
    for number, answered in sent.items():
        assert stored[number][: len(answered)] == answered and len(stored[number]) <= len(answered) + 1
    assert {(*ending(run)[:2], bool(vista_gym.verify(run.folder))) for run in runs_in(out)} == {(reason, False, True)}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a signal be aimed at another process's thread")
def test_a_signal_that_reaches_another_thread_stops_the_server(games_dir, out):
    command = [sys.executable, "-m", "vista_gym", "serve", "--out", out, "--game", "walk", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.stdout.readline()
            time.sleep(0.5)
            os.kill(max(int(task.name) for task in Path(f"/proc/{server.pid}/task").iterdir()), signal.SIGTERM)
            assert server.wait(60) == 0
        finally:
            server.kill()
