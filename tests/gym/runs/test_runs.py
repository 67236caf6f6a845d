import functools
import json
import multiprocessing
import os
import random
import signal
import time
from dataclasses import asdict

import gymnasium as gym
import numpy as np
import pytest

import vista_gym
from tests.support.model_server import ModelServer, Say, in_order
from tests.support.players import Player, pixels, solution
from tests.support.toys import Follower, same_frames
from vista_agents import PolicyAgent, SetupError, Stop, VistaAgent
from vista_gym import Run, run
from vista_gym.memory.replay import ReplayMismatch

WIN = solution("gen-slide")


class Does:
    """Its `settings` make it one agent, whatever it does."""

    settings = {}  # noqa: RUF012

    def __init__(self, play):
        self.play = play


def test_a_run_folder_holds_the_evidence_and_the_result_comes_from_it(tmp_path):
    result = run("GEN-SLIDE", Follower(WIN, tokens=10, cost=0.25), tmp_path, renderer="3d")
    assert (result.end_reason, result.won, result.final, result.score) == ("win", True, True, 100)
    assert (result.actions, result.tokens, result.cost) == (len(WIN), 10 * len(WIN), 0.25 * len(WIN))
    assert result.level_actions == result.baseline_actions
    assert {file.name for file in tmp_path.glob("[!.]*")} == {
        "run.json", "memory.sqlite", "GUIDE.md", "WORKING.md", "transcript.jsonl", "result.json",
    }  # fmt: skip
    stored = Run.open(tmp_path)
    assert stored.result == result
    assert (stored.settings.game, stored.settings.renderer["name"]) == ("vista/gen-slide-v0", "3d")
    assert (stored.task.baseline, stored.manifest.format) == ("solver", 3)
    assert asdict(stored.turns[1])["action"] == list(WIN[0])
    assert isinstance(Run.open(tmp_path, renderer="text").memory.inspect(0), str)


def test_a_finished_run_is_returned_as_it_is_without_a_key(tmp_path):
    with ModelServer(in_order(Say(calls=[("read_guide", {})]), Say("No."))) as server:
        result = run("gen-slide", VistaAgent(**server.model_args("openai")), tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert run("gen-slide", VistaAgent(server.model_args("openai")["model"]), tmp_path) == result
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_an_agent_that_returns_early_has_given_up(tmp_path):
    result = run("gen-slide", Follower(WIN[:2]), tmp_path)
    assert (result.end_reason, result.final, result.actions, result.won) == ("gave_up", True, 2, False)


def test_a_raised_budget_resumes_and_the_counts_carry_over(tmp_path):
    agent = Follower(WIN, tokens=10, cost=0.5)
    first = run("gen-slide", agent, tmp_path, max_actions=7)
    assert (first.end_reason, first.final, first.actions) == ("max_actions", False, 7)
    assert run("gen-slide", agent, tmp_path, max_actions=7).tokens == 70
    second = run("gen-slide", agent, tmp_path, max_tokens=95)
    assert (second.end_reason, second.tokens, second.actions) == ("max_tokens", 100, 9)
    third = run("gen-slide", agent, tmp_path, max_cost=6)
    assert (third.end_reason, third.cost, third.actions) == ("max_cost", 6, 10)
    last = run("gen-slide", agent, tmp_path)
    assert (last.score, last.actions, last.tokens) == (100, len(WIN), 10 * len(WIN) + 20)
    assert first.seconds < second.seconds < third.seconds < last.seconds


def test_time_spent_before_a_resume_counts(tmp_path):
    waiter = Does(lambda env, context: context.wait(1000))
    assert run("gen-slide", waiter, tmp_path, max_hours=0.3 / 3600).end_reason == "max_hours"
    never = Does(lambda env, context: pytest.fail("The agent was started with no time left."))
    assert run("gen-slide", never, tmp_path, max_hours=0.3 / 3600).end_reason == "max_hours"


def test_a_win_on_the_last_allowed_action_is_a_win(tmp_path):
    assert run("gen-slide", Follower(WIN), tmp_path, max_actions=len(WIN)).end_reason == "win"


def test_a_budget_holds_against_an_agent_that_swallows_it(tmp_path):
    def stubborn(env, context):
        for _ in range(10):
            try:
                env.step((1, 0, 0))
            except Stop:
                continue

    result = run("gen-slide", Does(stubborn), tmp_path, max_actions=3)
    assert (result.end_reason, result.actions) == ("max_actions", 3)


def test_an_unknown_cost_is_not_zero_and_cannot_be_capped(tmp_path):
    result = run("gen-slide", Follower(WIN, tokens=5, cost=None), tmp_path, max_cost=1)
    assert (result.end_reason, result.cost, result.tokens) == ("cost_unknown", None, 5)
    with pytest.raises(SetupError, match="cost so far is unknown"):
        run("gen-slide", Follower(WIN, tokens=5, cost=None), tmp_path, max_cost=2)


@pytest.mark.parametrize("game", ["gen-slide", lambda: gym.make("vista/gen-slide-v0", renderer="grid")])
def test_the_registered_step_limit_is_lifted(tmp_path, game):
    result = run(game, PolicyAgent(lambda observation, info: (0, 0, 0)), tmp_path, renderer="grid", max_actions=2002)
    assert (result.end_reason, result.actions) == ("max_actions", 2002)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"renderer": "image4x"}, "renderer.* was"),
        ({"game": "gen-flip"}, "game was 'vista/gen-slide-v0'"),
        ({"agent": "explorer"}, "agent was 'random'"),
        ({"stage": "images"}, "stage was 'full'"),
        ({"env_args": {"game_seed": 4}}, "game_seed was None and is now 4"),
        ({"wrappers": [functools.partial(vista_gym.LevelActionLimit, factor=9)]}, "wrappers was"),
    ],
)
def test_any_other_change_on_resume_is_refused_and_harms_nothing(tmp_path, change, says):
    settings = {"game": "gen-slide", "agent": "random", "folder": tmp_path, "max_actions": 2}
    result = run(**settings)
    with pytest.raises(SetupError, match=says):
        run(**settings | change)
    assert Run.open(tmp_path).result == result


class Keyed(Follower):
    def __init__(self, api_key, weights_path, temperature):
        super().__init__(WIN)
        self.settings = None


def test_a_key_and_the_place_of_a_file_are_not_stored_and_may_change(tmp_path):
    first, second, out = tmp_path / "a/weights.pt", tmp_path / "b/weights.pt", tmp_path / "run"
    for path in first, second:
        path.parent.mkdir()
        path.write_text("weights")
    spec = {"name": f"{__name__}:Keyed", "api_key": "sk-one", "weights_path": str(first), "temperature": 1}
    run("gen-slide", spec, out, max_actions=1)
    assert Run.open(out).settings.agent == {"name": spec["name"], "weights_path": "weights.pt", "temperature": 1}
    assert run("gen-slide", spec | {"api_key": "sk-two", "weights_path": second}, out, max_actions=2).actions == 2
    with pytest.raises(SetupError, match="temperature was 1"):
        run("gen-slide", spec | {"temperature": 0}, out)


def test_a_report_keeps_apart_agents_that_differ_only_in_a_path(tmp_path):
    for name in "ab":
        spec = {"name": f"{__name__}:Keyed", "api_key": name, "weights_path": f"/home/{name}/w.zip", "temperature": 1}
        run("gen-slide", spec, tmp_path / name, max_actions=1)
    assert len(vista_gym.report(tmp_path, replays="none").sections[0].summaries) == 2
    assert "/home" not in (tmp_path / "a" / "run.json").read_text()


def test_two_runs_cannot_hold_one_folder(tmp_path):
    def intruder(env, context):
        with pytest.raises(RuntimeError, match="in use"):
            run("gen-slide", Does(print), tmp_path)
        env.step(WIN[0])
        assert (Run.open(tmp_path).result.end_reason, Run.open(tmp_path).result.actions) == ("unfinished", 1)

    assert run("gen-slide", Does(intruder), tmp_path).end_reason == "gave_up"


def test_a_folder_with_someone_elses_files_is_left_alone(tmp_path):
    (tmp_path / "GUIDE.md").write_text("mine")
    with pytest.raises(SetupError, match="would overwrite"):
        run("gen-slide", "random", tmp_path)
    assert (tmp_path / "GUIDE.md").read_text() == "mine"


class Breaks(gym.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 3:
            raise ValueError("sprite out of bounds")
        return super().step(action)


def test_a_game_that_raises_ends_the_run_with_the_cause_and_keeps_the_record(tmp_path):
    with ModelServer(Player(WIN)) as server:
        result = run("gen-slide", VistaAgent(**server.model_args("chat")), tmp_path, wrappers=[Breaks])
    assert (result.end_reason, result.detail, result.final) == ("game_error", "ValueError: sprite out of bounds", False)
    assert len(Run.open(tmp_path).memory) == 3 == server.count


@pytest.mark.parametrize(
    ("play", "error", "reason"),
    [
        (lambda env, context: env.step((9, 0, 0)), ValueError, "agent_error"),
        (lambda env, context: env.reset(), RuntimeError, "agent_error"),
        (lambda env, context: context.record_usage(cost=float("nan")), ValueError, "agent_error"),
        (lambda env, context: signal.raise_signal(signal.SIGINT), KeyboardInterrupt, "interrupted"),
    ],
)
def test_an_agents_own_error_is_raised_and_the_run_can_be_resumed(tmp_path, play, error, reason):
    with pytest.raises(error):
        run("gen-slide", Does(play), tmp_path)
    assert Run.open(tmp_path).result.end_reason == reason
    assert run("gen-slide", Does(Follower(WIN).play), tmp_path).score == 100


def test_a_game_that_no_longer_replays_is_refused_and_the_run_is_kept(tmp_path):
    seeds = iter([0, 1])
    result = run(
        make := lambda: gym.make("vista/gen-slide-v0", game_seed=next(seeds)), "random", tmp_path, max_actions=3
    )
    with pytest.raises(ReplayMismatch, match="turn 0, frame 0"):
        run(make, "random", tmp_path, assume_same=True)
    assert Run.open(tmp_path).result == result


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"game": "ls2O"}, "ls20"),
        ({"renderer": "3D-lite"}, "3d-lit"),
        ({"agent": "explore"}, "explorer"),
        ({"agent": "vista"}, "--model"),
        ({"agent": "no_such_module:Agent"}, "no_such_module"),
        ({"agent": {"name": "random", "depth": 2}}, "depth"),
        ({"agent": Follower}, "play"),
        ({"max_cost": -1}, "max_cost"),
        ({"max_hours": float("nan")}, "max_hours"),
        ({"seed": -1}, "seed"),
        ({"game": "CartPole-v1", "renderer": "3d"}, "draws ARC grids"),
    ],
)
def test_bad_settings_are_named_and_leave_no_folder(tmp_path, settings, says):
    with pytest.raises(ValueError, match=says):
        run(**{"game": "gen-slide", "agent": "random", "folder": tmp_path / "run"} | settings)
    assert not (tmp_path / "run").exists()


def test_a_folder_that_cannot_be_read_says_why(tmp_path):
    with pytest.raises(FileNotFoundError, match="not a run folder"):
        Run.open(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(ValueError, match="upgrade"):
        Run.open(tmp_path)
    (tmp_path / "run.json").write_text("{")
    with pytest.raises(ValueError, match=r"run\.json cannot be read"):
        Run.open(tmp_path)


def test_another_envs_step_limit_is_part_of_its_task_and_its_score_is_the_return(tmp_path):
    settings = {"game": "Pendulum-v1", "folder": tmp_path, "env_args": {"render_mode": None}}
    agent = PolicyAgent(lambda observation, info: np.array([0.1]), settings={})
    run(agent=agent, max_actions=50, **settings)
    result = run(agent=agent, **settings)
    assert (result.end_reason, result.actions) == ("truncated", 200)
    assert result.score == sum(turn.reward for turn in Run.open(tmp_path).turns) < 0


def test_a_model_plays_minigrid_by_its_own_action_names(tmp_path):
    moves = ["forward", "forward", "right", "forward", "forward"]
    says = [Say(calls=[("play", {"action": move})]) for move in moves]
    says.insert(3, Say(calls=[("inspect", {"question": "?", "views": [{"turn": 1}]})]))
    with ModelServer(in_order(*says)) as server:
        agent = VistaAgent(**server.model_args("anthropic"), objective="Reach the green square.")
        result = run("minigrid:MiniGrid-Empty-5x5-v0", agent, tmp_path)
    assert (result.end_reason, result.actions, result.score) == ("terminated", 5, pytest.approx(0.955))
    assert "Reach the green square." in server.requests[0].system
    assert "get to the green goal square" in server.requests[0].messages[0].text
    oracle = gym.make("MiniGrid-Empty-5x5-v0", render_mode="rgb_array")
    oracle.reset(seed=0)
    oracle.step(2)
    assert np.array_equal(pixels(server.requests[4].messages[-1].images[0]), oracle.render())


def test_a_model_plays_atari_and_the_skipped_frames_are_the_animation(tmp_path):
    fire = Say(calls=[("play", {"action": "FIRE"})])
    look = Say(calls=[("inspect", {"question": "?", "views": [{"turn": 9, "frame": i} for i in range(4)]})])
    with ModelServer(in_order(*[fire] * 9, look, fire)) as server:
        agent = VistaAgent(**server.model_args("anthropic"))
        run("ale_py:ALE/Breakout-v5", agent, tmp_path, max_actions=4)
        run("ale_py:ALE/Breakout-v5", agent, tmp_path, max_actions=10)
    assert server.requests[0].tools["play"].schema["properties"]["action"]["enum"] == ["NOOP", "FIRE", "RIGHT", "LEFT"]
    single, skipping = gym.make("ALE/Breakout-v5", frameskip=1), gym.make("ALE/Breakout-v5")
    single.reset(seed=0), skipping.reset(seed=0)
    frames = [single.step(1)[0] for _ in range(36)]
    assert np.array_equal([pixels(png) for png in server.requests[10].messages[-1].images], frames[32:])
    assert np.array_equal([skipping.step(1)[0] for _ in range(9)], frames[3::4])
    assert not np.array_equal(frames[32], frames[35])


def play_to_the_end(folder, model, started):
    agent = VistaAgent(**model, context_tokens=6000) if model else "explorer"
    run("gen-slide", agent, folder, max_actions=150, on_progress=lambda result: started.set())


@pytest.mark.parametrize("with_model", [True, False], ids=["vista", "explorer"])
@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.slow)])
@pytest.mark.skipif(os.name != "posix", reason="needs kill -9")
def test_runs_killed_at_random_moments_end_like_an_unbroken_one(tmp_path, kills, with_model):
    processes, moments = multiprocessing.get_context("forkserver"), random.Random(kills)
    processes.set_forkserver_preload(["vista_gym.runs.runner", "vista_gym.arc.env", "pydantic_ai.models.openai"])
    with ModelServer(Player(WIN), keep=False) as server:
        model = server.model_args("chat") if with_model else None
        play_to_the_end(tmp_path / "unbroken", model, processes.Event())
        unbroken, folders = Run.open(tmp_path / "unbroken"), [tmp_path / "0"]
        while kills:
            started = processes.Event()
            worker = processes.Process(target=play_to_the_end, args=(folders[-1], model, started))
            worker.start()
            if moments.random() < 0.8:  # Otherwise the kill lands in the set-up or the replay.
                started.wait(30)
            time.sleep(moments.random() * min(unbroken.result.seconds / 4, 0.5))
            worker.kill()
            worker.join()
            kills -= worker.exitcode == -signal.SIGKILL
            if (folders[-1] / "result.json").exists():
                folders.append(tmp_path / str(len(folders)))
        for folder in folders:
            play_to_the_end(folder, model, processes.Event())
            broken = Run.open(folder)
            assert [turn.action for turn in broken.turns] == [turn.action for turn in unbroken.turns]
            assert same_frames(broken.memory, unbroken.memory)
            assert (broken.result.score, broken.result.end_reason) == (
                unbroken.result.score,
                unbroken.result.end_reason,
            )
