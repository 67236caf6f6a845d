import json
import logging
import os
import subprocess
import sys

import pytest

from tests.support.arc_games import write_game
from vista_gym.arc.official import OfficialGame
from vista_gym.bench import batch, bench, branches, long_runs, measuring, vectors
from vista_gym.bench.results import Benchmark, Figure

needs_two_cores = pytest.mark.skipif(measuring.usable_cores() < 2, reason="needs two cores")


def test_the_command_prints_only_tables_and_ignores_arc_agis_settings(tmp_path):
    (tmp_path / ".env").write_text("OPERATION_MODE=competition\n")
    arguments = "bench gen-flip --only steps --only branches --renderer grid --renderer text --steps 6 --repeats 1"
    command = [sys.executable, "-m", "vista_gym", *arguments.split(), "--by-game"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "Timing branches: gen-flip\nTiming steps: gen-flip\n")
    assert done.stdout.startswith("1 game, 6 random actions, best of 1.")
    for row in ("with `grid`", "with `text`", "| gen-flip ", "our `reset`", "on disk, a frame", "`deepcopy`"):
        assert row in done.stdout
    assert "workers" not in done.stdout


@pytest.fixture
def walk(tmp_path, monkeypatch):
    write_game(tmp_path, game="timed")
    monkeypatch.setenv("ENVIRONMENTS_DIR", str(tmp_path))
    return lambda actions: (tmp_path / "timed.json").write_text(json.dumps({"actions": actions}))


def test_a_trace_is_timed_under_every_memory(walk, tmp_path):
    walk([[4], [4], [6, 1, 20], [1], [0], [4], [4], [4], [4]])
    before = dict(os.environ)
    result = bench(["timed"], only=["steps", "branches"], renderers=["grid"], traces=tmp_path, repeats=2)
    assert {part: list(games) for part, games in result.figures.items()} == {"branches": ["timed"], "steps": ["timed"]}
    figures = result.figures["steps"]["timed"]
    assert result.method.startswith("1 game, 9 recorded actions")
    assert figures["frame"].count == 12
    multiples = [name for name, figure in figures.items() if figure.unit == "x"]
    assert multiples == ["`grid`", "`grid` and the memory in RAM", "`grid` and the memory on disk"]
    assert dict(os.environ) == before


def test_a_multiple_is_arc_agis_time_over_ours(walk, tmp_path, monkeypatch):
    def seconds(call, player=None, *args, **kwargs):
        return 3.0 if isinstance(player, OfficialGame) else 2.0

    walk([[4], [4]])
    monkeypatch.setattr("vista_gym.bench.steps.seconds", seconds)
    figures = bench(["timed"], only=["steps"], renderers=["grid"], traces=tmp_path).figures["steps"]["timed"]
    assert (figures["`grid`"].value, figures["arc-agi"].value) == pytest.approx((1.5, 2 / 3))


def test_unlike_work_is_never_compared(walk, tmp_path):
    walk([[4], [4], [0]])  # arc-agi wipes the game here.
    with pytest.raises(RuntimeError, match="differs from arc-agi at action 3"):
        bench(["timed"], only=["steps"], renderers=["grid"], traces=tmp_path)


@needs_two_cores
def test_vector_envs_are_compared_through_losses_and_wins_with_arc_agi_logging_nothing(walk, monkeypatch):
    emitted = []
    monkeypatch.setattr(logging.Logger, "callHandlers", lambda logger, record: emitted.append(record))
    cores = measuring.usable_cores()
    result = bench(["timed"], only=["vectors"], envs=3, repeats=13)
    assert list(result.figures["vectors"]) == ["timed"]
    assert "3 envs with `grid`, 2 workers, against one worker" in result.markdown()
    assert (emitted, measuring.usable_cores()) == ([], cores)


@needs_two_cores
def test_vector_envs_that_play_differently_are_never_compared(walk, monkeypatch):
    step = vectors._OfficialEnv.step
    monkeypatch.setattr(vectors._OfficialEnv, "step", lambda env, action: step(env, action * 0))
    with pytest.raises(RuntimeError, match="timed under official_sync differs"):
        bench(["timed"], only=["vectors"], envs=2)


def test_a_ratio_is_the_geometric_mean_against_the_faster_of_arc_agis_two_in_each_game(monkeypatch):
    def rates(*values):
        names = "one_worker", "all_workers", "official_sync", "official_async"
        return vectors._figures(64, 2, dict(zip(names, values, strict=True)))

    def times(official, ours, search):
        monkeypatch.setattr(branches, "_time_official", lambda *args: official)
        monkeypatch.setattr(branches, "_time_ours", lambda *args: (ours, search, 0, 0, 0))
        return branches.time_branches("gen-flip", [(6, 0, 0)], 1)

    figures = {
        "vectors": {"a": rates(400, 800, 100, 50), "b": rates(200, 100, 20, 50)},
        "branches": {"a": times(0.018, 0.002, 0.003), "b": times(0.004, 0.001, 0.004)},
    }
    lines = Benchmark("", figures, {}).markdown().splitlines()
    cells = [[cell.strip() for cell in line.split("|")[2:4]] for line in lines[4:8]]
    assert cells == [["1.00x", "0.50x, b"], ["4.00x", "2.00x, b"], ["6.00x", "4.00x, b"], ["2.45x", "1.00x, b"]]


def test_a_time_is_the_median_games_and_a_size_is_the_mean_over_all_frames():
    games = {
        game: {"reset": Figure(time, "seconds", "Reset"), "frame": Figure(size, "bytes", "Frame", frames)}
        for game, time, size, frames in [("a", 0.001, 10, 8), ("b", 0.05, 100, 1), ("c", 0.002, 20, 1)]
    }
    lines = Benchmark("", {"steps": games}, {}).markdown().splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:4]] for line in lines[4:]]
    assert cells == [["Reset", "2.00 ms", "50 ms, b"], ["Frame", "20 bytes", ""]]


def test_a_part_that_lacks_something_is_skipped_with_its_reason(monkeypatch):
    monkeypatch.setattr("vista_gym.bench.long_runs.find_spec", lambda name: None)
    result = bench(["gen-flip"], only=["vectors", "memory"], envs=10_000, workers=10_000)
    assert result.figures == {}
    assert "Skipped vectors: 10000 workers need 10000 cores" in result.markdown()
    assert "Skipped memory: Pong needs ale-py" in result.markdown()


@pytest.mark.slow
@pytest.mark.skipif(not long_runs.STATM.exists(), reason="needs /proc")
def test_the_harness_and_pong_are_measured_in_processes_of_their_own(monkeypatch):
    monkeypatch.setattr("vista_gym.bench.long_runs.PONG_STEPS", 1200)  # More than one game lasts.
    result = bench(["gen-flip"], only=["harness", "memory"], turns=30)
    assert result.figures["memory"][""]["pong"].value > 0
    for row in ("a turn, over 30 turns", "as a PNG", "That run's process", "1,200 steps of Pong"):
        assert row in result.markdown()


def test_bad_arguments_are_refused_before_any_timing(walk, tmp_path):
    walk(7)
    for arguments, message in [
        ({"games": ["timed"], "traces": tmp_path}, "not a trace"),
        ({"games": ["CartPole"]}, "CartPole-v1 is not a public, built-in or custom ARC game"),
        ({"renderers": ["imag"]}, "image"),
        ({"only": ["vector"]}, "Did you mean vectors"),
        ({"repeats": 0}, "1 or more"),
        ({"workers": 1}, "from 2 to"),
    ]:
        with pytest.raises(ValueError, match=message):
            bench(**arguments, progress=pytest.fail)


@pytest.mark.usefixtures("level_cache")
def test_the_batch_is_timed_alone_and_as_a_multiple_of_procgen(monkeypatch):
    small = {"RULES": {"a": 9}, "GAME_SEEDS": [0], "STEPS": 2, "CASES": {"few": (512, "v0", "grid")}}
    for name, value in {**small, "find_spec": lambda name: None}.items():
        monkeypatch.setattr(batch, name, value)
    assert list(bench(["gen-flip"], only=["batch"]).figures["batch"]["a"]) == ["few"]
    monkeypatch.setattr(batch, "find_spec", lambda name: True)
    monkeypatch.setattr(batch, "_procgen_rate", lambda: 4.0)
    ours, theirs, multiple = bench(["gen-flip"], only=["batch"]).figures["batch"]["a"].values()
    assert (theirs.value, multiple.value) == (4, ours.value / 4)
