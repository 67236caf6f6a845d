"""Warm-ups, and runs that go on from a level of another."""

import json
import shutil

import pytest
from typer.testing import CliRunner

import vista_gym
from tests.support.model_server import ModelServer, Say
from tests.support.players import Player, facts_in, pixels, solution
from tests.support.shared import load_trace, needs_games
from vista_agents import PolicyAgent
from vista_agents.protocols import SetupError, Stop
from vista_gym.cli import build_app
from vista_gym.games import solve
from vista_gym.scoring import rhae

WIN, LEVELS = solution("slide"), [len(level) for level in solve("slide", 0)]
START = sum(LEVELS[:2])
PRICES = {"prices": {"input": 1, "output": 5}}


def agent_of(server, **more):
    return server.model_args("chat") | PRICES | {"name": "vista"} | more


def again(server):
    return {key: value for key, value in agent_of(server).items() if key not in ("name", "model")}


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    vista_gym.run("gen-slide", "solver", folder := tmp_path_factory.mktemp("solved"), max_levels=3)
    return folder


@pytest.mark.parametrize("stage", ["full", "lean", "compaction"])
def test_a_warm_up_ends_with_the_models_notes_and_never_shows_the_next_level(tmp_path, stage):
    with ModelServer(Player(WIN)) as server:
        warm = vista_gym.run("gen-slide", agent_of(server), tmp_path / "warm", warm_up=2, stage=stage)
        assert (warm.end_reason, warm.final, warm.actions, warm.played_score) == ("warmed_up", True, START, 100)
        last = pixels(next(message for message in reversed(server.requests[-1].messages) if message.images).images[-1])
        with vista_gym.Run.open(tmp_path / "warm") as run:
            assert (last == run.memory.inspect(START, -2)).all()
        assert "changes" not in facts_in(server.requests[-1].messages[-1])
        server.requests.clear()
        vista_gym.fork(tmp_path / "warm", tmp_path / "fork", level=3, agent=again(server), max_levels=3)
    opening = facts_in(server.requests[0].messages[0])
    saved = {"summary": "summary 1"} if stage == "compaction" else {"GUIDE.md": "guide 1", "WORKING.md": "plan 1"}
    assert saved.items() <= opening.items()
    assert (opening["turn"], opening["levels_completed"]) == (START, 2)


def test_a_fork_is_scored_and_billed_for_its_own_levels_and_looks_back_in_its_own_view(tmp_path, solved):
    player, look = Player([*WIN[:START], (0, 0, 0), *WIN[START:]]), {"question": "?", "views": [{"turn": 0}]}

    def script(request):
        return Say(calls=[("inspect", look)]) if len(request.messages) == 1 else player(request)

    source = shutil.copytree(solved, tmp_path / "source")
    with ModelServer(script) as server:
        result = vista_gym.fork(
            source, tmp_path / "fork", level=3, renderer="image2x", agent=agent_of(server), max_levels=4
        )
    assert {size for request in server.requests for size in request.picture_sizes} == {(128, 128)}
    with vista_gym.Run.open(source, "image2x") as original:
        assert (pixels(server.requests[1].messages[-1].images[0]) == original.memory.inspect(0)).all()
    assert (result.first_level, result.actions) == (3, LEVELS[2] + 1 + LEVELS[3])
    assert result.played_score == pytest.approx((3 * 100 * (LEVELS[2] / (LEVELS[2] + 1)) ** 2 + 4 * 100) / 7)
    assert result.score == rhae(result.level_actions, result.baseline_actions, 4)
    assert result.tokens == sum(request.tokens + 20 for request in server.requests)
    shutil.rmtree(source)
    assert vista_gym.verify(tmp_path / "fork")
    vista_gym.report(tmp_path / "fork", tmp_path / "report")
    assert len((tmp_path / "report/levels.csv").read_text().splitlines()) == 3


def test_notes_that_were_written_after_the_level_was_seen_are_left_behind(tmp_path):
    player, written = Player(WIN), []

    def script(request):
        if (turn := facts_in(request.messages[-1]).get("turn")) is not None and turn not in written:
            written.append(turn)
            return Say(calls=[(f"write_{note}", {"content": f"at {turn}"}) for note in ("guide", "working")])
        return player(request)

    with ModelServer(script) as server:
        vista_gym.run("gen-slide", agent_of(server), tmp_path / "run", max_actions=START + 2)
    vista_gym.fork(tmp_path / "run", tmp_path / "fork", level=3, agent="random", max_actions=1)
    with vista_gym.Run.open(tmp_path / "fork") as fork:
        assert (fork.notes().guide, fork.notes().working) == (f"at {START - 1}", "")


def test_a_budget_counts_from_the_fork_and_can_be_raised(tmp_path, solved):
    stopped = vista_gym.fork(solved, tmp_path, level=3, max_actions=2)
    assert (stopped.end_reason, stopped.actions, stopped.played_score) == ("max_actions", 2, 0)
    assert vista_gym.fork(solved, tmp_path, level=3).played_score == 100
    with pytest.raises(SetupError, match="first_level was 3 and is now 2"):
        vista_gym.fork(solved, tmp_path, level=2)
    with pytest.raises(SetupError, match="itself a fork"):
        vista_gym.fork(tmp_path, tmp_path / "deeper", level=3)


def stopping_once_at(count):
    seen = []

    def on_progress(result):
        seen.append(result)
        if len(seen) == count:
            raise Stop("interrupted")

    return on_progress


@pytest.mark.parametrize("back", range(1, 6))
def test_a_warm_up_that_is_stopped_near_its_end_keeps_its_notes_and_pays_for_nothing_twice(tmp_path, back):
    with ModelServer(Player(WIN)) as server:
        reports = []
        vista_gym.run("gen-slide", agent_of(server), tmp_path / "whole", warm_up=1, on_progress=reports.append)
        whole, stop = server.count, stopping_once_at(len(reports) + 1 - back)
        vista_gym.run("gen-slide", agent_of(server), tmp_path / "cut", warm_up=1, on_progress=stop)
        assert vista_gym.run("gen-slide", agent_of(server), tmp_path / "cut", warm_up=1).end_reason == "warmed_up"
    assert server.count == 2 * whole
    assert vista_gym.Run.open(tmp_path / "cut").notes().guide == "guide 2"


@pytest.mark.parametrize("count", [1, 2, START - 1, START, START + 1, START + 3])
def test_a_fork_that_is_stopped_while_it_takes_over_goes_on(tmp_path, solved, count):
    assert not vista_gym.fork(solved, tmp_path, level=3, on_progress=stopping_once_at(count)).final
    result = vista_gym.fork(solved, tmp_path, level=3)
    assert (result.played_score, result.actions) == (100, sum(LEVELS[2:]))
    assert vista_gym.verify(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": 5}, "never reached level 5: it ends at level 4 of 6"),
        ({"level": 1}, "2 or more"),
        ({"level": 3, "max_levels": 2}, "cannot end after level 2"),
        ({"level": 3, "seed": 1}, "same game, seed and wrappers"),
        ({"level": 3, "renderer": "imag"}, "Did you mean image"),
    ],
)
def test_a_fork_that_cannot_be_played_leaves_nothing(tmp_path, solved, arguments, message):
    with pytest.raises(ValueError, match=message):
        vista_gym.fork(solved, tmp_path / "fork", **arguments)
    assert not (tmp_path / "fork").exists()


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("gen-slide", {"warm_up": 6}, "leaves none"),
        ("CartPole", {"warm_up": 1}, "leaves none"),
        ("gen-slide", {"warm_up": 2, "max_levels": 4}, "Give one of them"),
        ("gen-slide", {"first_level": 2}, "vista_gym.fork"),
    ],
)
def test_a_warm_up_that_leaves_no_level_is_refused(tmp_path, game, settings, message):
    with pytest.raises(SetupError, match=message):
        vista_gym.run(game, "random", tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_folder_never_chooses_a_server_a_file_or_a_program(tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("Play.")
    with ModelServer(Player(WIN)) as server:
        vista_gym.run("gen-slide", agent_of(server, prompt=prompt), tmp_path / "run", max_levels=1)
        with pytest.raises(SetupError, match="agent's prompt"):
            vista_gym.fork(tmp_path / "run", tmp_path / "fork", level=2, agent=again(server))
    with pytest.raises(SetupError, match="agent's base_url"):
        vista_gym.fork(tmp_path / "run", tmp_path / "fork", level=2)
    manifest = json.loads((tmp_path / "run/run.json").read_text())
    manifest["settings"]["agent"] = {"name": "os:abort"}
    (tmp_path / "run/run.json").write_text(json.dumps(manifest))
    with pytest.raises(SetupError, match="does not make the agent os:abort"):
        vista_gym.fork(tmp_path / "run", tmp_path / "fork", level=2)


def test_a_fork_of_another_run_is_not_taken_for_the_stored_one(tmp_path, solved):
    vista_gym.fork(solved, tmp_path / "fork", level=2, agent="random", max_actions=1)
    detour = iter([(0, 0, 0), *WIN])
    vista_gym.run("gen-slide", PolicyAgent(lambda *_: next(detour)), tmp_path / "other", warm_up=1)
    with pytest.raises(SetupError, match="the forked run has changed"):
        vista_gym.fork(tmp_path / "other", tmp_path / "fork", level=2, agent="random")


def test_the_command_forks(tmp_path, solved):
    words = ["fork", str(solved), "--out", str(tmp_path), "--level", "3", "--renderer", "3d", "--max-levels", "3"]
    assert f"levels 3/3, actions {LEVELS[2]}, played score 100.00" in CliRunner().invoke(build_app(), words).output


@needs_games
@pytest.mark.parametrize("name", ["ls20", "cd82.messy", "lf52"])
def test_an_official_game_forks_and_keeps_its_official_score(tmp_path, name):
    trace = load_trace(name)
    actions = iter(trace["actions"])
    agent = PolicyAgent(lambda *_: next(actions))
    vista_gym.run(trace["game"], agent, tmp_path / "warm", warm_up=2, renderer="grid")
    result = vista_gym.fork(tmp_path / "warm", tmp_path / "fork", level=3, agent=agent, renderer="image1x")
    assert (result.score, result.actions) == (pytest.approx(trace["score"]), sum(trace["level_actions"][2:]))
    assert vista_gym.verify(tmp_path / "fork")
