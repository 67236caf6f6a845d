"""A bad request gets the API's error, spends no action, and never reaches a path or a page's markup."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vista_gym
from tests.support.arc_client import runs_in
from tests.support.arc_games import write_game
from tests.support.pages import BROWSERS, MARKUP, launch, reach, watched_page

JSON = {"Content-Type": "application/json"}
KEY = "dummy-server-key-1"


def test_bad_requests_get_the_apis_errors_and_spend_nothing(served, out, caplog):
    client = served()
    client.open()
    ids, invalid, failed = client.ids, "VALIDATION_ERROR", "SERVER_ERROR"
    answers = [
        (client.post("cmd/ACTION2", data="{", headers=JSON), 400, invalid),
        (client.post("cmd/ACTION2", data="[" * 100_000, headers=JSON), 400, invalid),
        (client.post("cmd/ACTION2", data=b"\xff", headers=JSON), 400, invalid),
        (client.post("cmd/ACTION2", data=json.dumps(ids)), 415, invalid),
        (client.post("cmd/ACTION2", [ids]), 400, invalid),
        (client.post("cmd/ACTION2", {"guid": ids["guid"]}), 400, invalid),
        (client.post("cmd/ACTION2", {"game_id": "walk-v1", "card_id": client.card}), 400, invalid),
        (client.post("cmd/ACTION6", ids), 400, invalid),
        (client.act(6, 64, 0), 400, invalid),
        (client.act(6, 1.5, 0), 400, invalid),
        (client.act(2, reasoning="x" * 17_000), 400, invalid),
        (client.act(2, padding="x" * (2 << 20)), 400, invalid),
        (
            client.post("cmd/ACTION2", data=iter([json.dumps(ids).encode(), b" " * (2 << 20), b"x"]), headers=JSON),
            400,
            invalid,
        ),
        (client.act(2, guid="unknown"), 400, failed),
        (client.act(2, game_id="../walk-v1"), 400, failed),
        (client.post("cmd/RESET", {"game_id": "walk-v1", "card_id": "../.."}), 400, failed),
        (client.post("cmd/ACTION8", ids), 404, invalid),
        (client.get("cmd/ACTION2"), 405, invalid),
        (client.get("games/ls20"), 404, failed),
        (client.get("games/walk-v1/source"), 404, failed),
        (client.get("scorecard/unknown"), 404, failed),
        (client.post("scorecard/open", {"tags": "one"}), 400, invalid),
        (client.post("scorecard/open", {"opaque": "x" * 17_000}), 400, invalid),
        (client.post("scorecard/close", {}), 400, invalid),
        (client.post("scorecard/close", {"card_id": "unknown"}), 404, invalid),
    ]
    assert [(answer.status_code, answer.json()["error"]) for answer, *_ in answers] == [row[1:] for row in answers]
    assert (client.close()["total_actions"], runs_in(out)[0].result.actions, caplog.text) == (0, 0, "")


def test_any_json_in_any_field_is_taken_or_refused(served, out, caplog):
    client, taken = served(), []
    client.open()
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just('{"a": "\\ud800"}')
    values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4)

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(["game_id", "card_id", "guid", "x", "reasoning"]), values)
    def send(field, value):
        body = json.dumps(client.ids | {"x": 0, "y": 0, field: value})
        answer = client.post("cmd/ACTION6", data=body, headers=JSON)
        assert answer.status_code in (200, 400)
        taken.append(answer.ok)

    send()
    assert client.close()["total_actions"] == runs_in(out)[0].result.actions == sum(taken) > 0
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (r'"Go \ud83d"', "Go \ufffd"),
        (r'{"\ude00": "\ud83d\ude00\u0000"}', "\ufffd: \U0001f600\0"),
        ("7" * 24, "7" * 24),
        ("NaN", "NaN"),
        ("[" * 1200 + "]" * 1200, "[" * 99 + '"..."' + "]" * 99),
    ],
    ids=["half an emoji", "in a key", "long", "nan", "nested"],
)
def test_an_odd_value_in_reasoning_or_opaque_costs_no_action_and_breaks_no_page(served, out, sent, kept):
    client = served()
    client.card = client.post("scorecard/open", data=f'{{"opaque": {sent}}}', headers=JSON).json()["card_id"]
    guid = client.post("cmd/RESET", {"game_id": "walk", "card_id": client.card}).json()["guid"]
    body = f'{{"game_id": "walk", "guid": "{guid}", "reasoning": {sent}}}'
    assert client.post("cmd/ACTION2", data=body, headers=JSON).ok
    assert client.get(f"scorecard/{client.card}").json()["total_actions"] == client.close()["total_actions"] == 1
    [run] = runs_in(out)
    assert [event["reasoning"] for event in run.transcript.events("model")] == [kept]
    assert vista_gym.view(run.folder).exists() and vista_gym.report(out).path.exists() and vista_gym.verify(run.folder)


def test_without_a_key_it_refuses_a_web_page_and_another_host_name(served):
    client = served()
    headers = [{}, {"Host": "localhost:1"}, {"Host": "example.org"}, {"Origin": "http://example.org"}]
    assert [client.get("games", headers=each).status_code for each in headers] == [200, 200, 403, 403]


def test_with_a_key_every_route_needs_it_and_no_file_holds_it(served, out):
    client, right = served(key=KEY), {"X-API-Key": KEY, "Host": "example.org"}
    for headers in ({}, {"X-API-Key": KEY[:-1]}, {"X-API-Key": "é"}):
        assert {client.get(route, headers=headers).status_code for route in ("games", "games/anonkey")} == {401}
    card = client.post("scorecard/open", {"tags": [KEY], "opaque": {"api_key": "dummy-other-2"}}, headers=right).json()
    assert client.post("cmd/RESET", {"game_id": "walk", "reasoning": f"With {KEY}", **card}, headers=right).ok
    assert client.post("scorecard/close", card, headers=right).ok
    assert [path.name for path in out.rglob("*.*") if b"dummy-" in path.read_bytes()] == []


def test_no_tag_or_game_id_becomes_a_path(served, games_dir, out, tmp_path):
    write_game(games_dir / "odd", game_id="odd-../../../up")
    client = served(games=())
    client.open("odd-../../../up", tags=["../../tag", str(games_dir)], source_url="../url")
    client.close()
    [run] = runs_in(tmp_path)
    assert run.folder.parent.parent == out and run.folder.name.startswith("odd-_________up_")
    assert run.settings.agent["tags"] == f"../../tag,{games_dir},agent"


@pytest.mark.parametrize("name", BROWSERS)
@pytest.mark.slow
def test_a_clients_text_stays_text_in_the_report_and_the_replay(served, out, name):
    client = served()
    for tag in (MARKUP, "<b>other</b>"):
        client.open(tags=[tag], source_url="javascript:alert(1)", opaque={MARKUP: MARKUP})
        client.act(2, reasoning=MARKUP)
        client.close()
    report, replay = vista_gym.report(out).path, vista_gym.view(runs_in(out)[0].folder)
    with launch(name) as browser, watched_page(browser) as page:
        for path in (report, replay):
            page.goto(path.as_uri())
            if path == replay:
                reach(page, 0, 0)
            page.wait_for_function("() => document.body.textContent.includes('<b>bold</b>')")
            assert page.title() != "ran"
            assert page.locator("img[src=x], b:text-is('bold'), b:text-is('other'), a[href^=javascript]").count() == 0
