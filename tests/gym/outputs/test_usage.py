"""`run.usage`, and the breakdown that the pages show."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vista_gym
from tests.support import clis
from tests.support.model_server import Cut, ModelServer, Status
from tests.support.players import Player, solution
from tests.support.shared import load_trace, needs_games
from tests.support.toys import Follower, Projector
from vista_agents import VistaAgent
from vista_agents.storage.transcript import Transcript
from vista_gym import Run
from vista_gym.outputs.breakdown import Breakdown
from vista_gym.outputs.usage import read_usage, usage_of
from vista_gym.runs.meter import Spending

STORED = Path(__file__).parents[1] / "runs" / "stored" / "format-1"
WIN = solution("gen-slide")
AMOUNTS = ("tokens", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost", "seconds")


def total(rows, name):
    known = [amount for row in rows if (amount := getattr(row, name)) is not None]
    return pytest.approx(sum(known)) if known else None


def breakdown(folder):
    with Run.open(folder) as run:
        return Breakdown.of(run, run.turns, usage_of(run, run.turns))


def assert_it_adds_up(folder):
    with Run.open(folder) as run:
        rows, result = run.usage, run.result
        assert [tool for row in rows for tool in row.tools] == [call.name for call in run.tool_calls]
    assert {name: total(rows, name) for name in AMOUNTS} == {name: getattr(result, name) for name in AMOUNTS}
    for name in ("actions", "tokens", "cost", "seconds"):
        assert total(breakdown(folder).levels, name) == getattr(result, name)
    return rows


def test_the_rows_add_up_through_retries_a_handoff_a_kill_and_resumes(tmp_path):
    player, faults = Player(WIN), {2: Status(500), 4: None}

    def script(request):
        reply, fault = player(request), len(server.requests)
        return (faults.pop(fault) or Cut(reply)) if fault in faults else reply

    with ModelServer(script) as server:
        agent = VistaAgent(**server.model_args("anthropic") | {"context_tokens": 5000, "backoff": 0.01})
        for actions in (3, 8, 16):
            result = vista_gym.run("gen-slide", agent, tmp_path, max_actions=actions)
            rows = assert_it_adds_up(tmp_path)
            if actions == 3:  # As a kill would leave it.
                (tmp_path / "result.json").unlink()
                log = tmp_path / "transcript.jsonl"
                log.write_bytes(log.read_bytes()[:-20])
                assert_it_adds_up(tmp_path)
    assert (result.cost > 0, faults, player.saves > 0) == (True, {}, True)
    assert [row.turn for row in rows if row.tools == ("play",)] == list(range(16))
    assert len([row for row in rows if not row.tools]) == 1  # The reply that was cut off was paid for.
    assert {row.level for row in rows if row.turn < 6} == {1}
    assert (rows[0].context, rows[-1].context, rows[-1].level) == (1, 1 + player.saves, 3)
    assert json.loads(json.dumps(dataclasses.asdict(rows[0])))["tools"] == ["play"]


@pytest.mark.slow
@clis.needs_clis
@pytest.mark.parametrize("cli", [clis.CLAUDE_CODE, clis.CODEX], ids=lambda cli: cli.agent)
def test_a_coding_clis_rows_add_up_through_a_handoff_and_a_resume(cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("c")  # A socket's path has room for about a hundred bytes.
    with clis.sandbox(cli, home, clis.player(cli, "gen-flip")) as box:
        for actions in (3, 30):
            result = vista_gym.run("gen-flip", box.agent(context_tokens=12_000), home / "run", max_actions=actions)
            rows = assert_it_adds_up(home / "run")
    assert [row.turn for row in rows if row.tools == ("play",)] == list(range(result.actions))
    assert rows[-1].context > 2


@pytest.mark.parametrize("name", ["model-echo-3d", "model-slide-text", "scripted-notes", "scripted-stopped"])
def test_stored_runs_add_up_and_what_they_never_reported_is_unknown(tmp_path, name):
    rows = assert_it_adds_up(folder := shutil.copytree(STORED / name, tmp_path / name))
    if name.startswith("model"):
        assert {(len(row.tools), row.tokens, row.cost) for row in rows} == {(1, None, None)}
        assert {(level.tokens, level.cost) for level in breakdown(folder).levels} == {(None, None)}
        assert "did not report its tokens" in vista_gym.view(folder).read_text("utf-8")


class Talker:
    """Writes its words and kinds of event that no release knows, and reports no usage."""

    def play(self, env, context):
        for action in WIN[:7]:
            context.transcript.write("model", context.turn, text="On.", novelty=1)
            context.transcript.write("novelty", context.turn, usage="none", name="play")
            env.step(action)


def test_words_without_usage_are_requests_of_unknown_size(tmp_path):
    vista_gym.run("gen-slide", Talker(), tmp_path)
    rows = assert_it_adds_up(tmp_path)
    assert [(row.turn, row.tokens, row.cost, row.tools) for row in rows] == [(n, None, None, ()) for n in range(7)]


def test_an_agent_without_a_model_has_no_rows_and_its_levels_no_time(tmp_path):
    vista_gym.run("gen-slide", "explorer", tmp_path, max_actions=40)
    assert Run.open(tmp_path).usage == []
    assert [(level.tokens, level.cost, level.seconds) for level in breakdown(tmp_path).levels] == [(0, 0, None)] * 2


def test_one_unpriced_request_leaves_the_other_levels_their_cost(tmp_path):
    (agent := Follower(WIN[:6], 10, 0.5)).settings = {}
    vista_gym.run("gen-slide", agent, tmp_path, max_actions=6)
    agent.actions, agent.cost = WIN[:7], None
    assert vista_gym.run("gen-slide", agent, tmp_path).cost is None
    assert [(level.tokens, level.cost) for level in breakdown(tmp_path).levels] == [(60, 3), (10, None)]


EVENTS = st.one_of(
    st.fixed_dictionaries({"kind": st.sampled_from(["model", "tool", "context", "start", "log", "novelty"])}),
    st.fixed_dictionaries({"kind": st.just("clock"), "seconds": st.integers(0, 99), "outage": st.booleans()}),
    st.fixed_dictionaries(
        {
            "kind": st.just("usage"),
            "seconds": st.integers(0, 99),
            "usage": st.fixed_dictionaries(
                {"input_tokens": st.integers(0, 9), "cost": st.integers(0, 9), "novelty": st.just(1)}
            ),
        }
    ),
)


@given(st.lists(st.tuples(EVENTS, st.integers(0, 1)), max_size=30), st.booleans())
def test_rows_add_up_whatever_the_order_of_events(events, metered):
    transcript = Transcript()
    transcript.events = lambda: ({**event, "turn": turn, "time": 1 + n} for n, (event, turn) in enumerate(events))
    rows, spent = read_usage(transcript, [], metered=metered).rows, Spending.read(transcript, metered=metered)
    assert sum(row.tokens or 0 for row in rows) == spent.usage.tokens
    assert sum(row.cost or 0 for row in rows) == spent.usage.cost
    assert sum(len(row.tools) for row in rows) == sum(event["kind"] == "tool" for event, _ in events)
    assert all(row.seconds >= 0 for row in rows)
    assert sum(row.seconds for row in rows) == (spent.seconds if rows else 0)


def test_a_step_counter_does_not_make_a_state_new(tmp_path):
    wall = (6, 0, 0)  # A click on nothing, which only moves the counter.
    vista_gym.run("gen-flip", Follower([wall] * 10 + solution("gen-flip")[:2] + [wall] * 3), tmp_path)
    with Run.open(tmp_path) as run:
        assert not np.array_equal(run.memory.frames(1)[-1], run.memory.frames(2)[-1])
    assert dict(breakdown(tmp_path).repeats) == {"actions": 15, "unchanged": 13, "seen_before": 13, "stuck": ((1, 10),)}


class Unrewarded(Projector):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 0.0, *rest


def test_an_animation_that_ends_where_it_began_is_a_change_and_a_reward_is_progress(tmp_path):
    dark, light = np.zeros((4, 4, 3), np.uint8), np.ones((4, 4, 3), np.uint8)
    film = [[dark], [dark], [light, dark], [light], [dark]]
    for env, counts in ((Unrewarded, (1, 3)), (Projector, (0, 0))):
        vista_gym.run(lambda env=env: env(film), Follower([0] * 4), folder := tmp_path / env.__name__)
        assert (breakdown(folder).repeats.unchanged, breakdown(folder).repeats.seen_before) == counts
        assert [(level.level, level.actions) for level in breakdown(folder).levels] == [(None, 4)]


@needs_games
def test_in_an_official_game_random_play_is_stuck_and_a_win_is_not(tmp_path):
    vista_gym.run("ls20", "random", tmp_path / "random", max_actions=120)  # Its counter is not on the edge.
    assert breakdown(tmp_path / "random").repeats.stuck_actions > 30
    vista_gym.run("ls20", Follower(load_trace("ls20")["actions"][:120]), tmp_path / "won")
    assert breakdown(tmp_path / "won").repeats.stuck == ()
