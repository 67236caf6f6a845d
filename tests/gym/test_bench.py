import json
import os
import subprocess
import sys

import pytest

from tests.support.arc_games import write_game
from vista_gym.bench import MEMORIES, bench


def test_the_command_prints_only_tables_and_ignores_arc_agis_settings(tmp_path):
    (tmp_path / ".env").write_text("OPERATION_MODE=competition\n")
    arguments = ["bench", "gen-flip", "--renderer", "grid", "--renderer", "text", "--steps", "6", "--repeats", "1"]
    done = subprocess.run([sys.executable, "-m", "vista_gym", *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "Timing gen-flip\n")
    assert done.stdout.startswith("1 game, 6 random actions, best of 1.")
    for row in ("| grid ", "| text ", "| gen-flip ", "our `reset`", "bytes a frame", "| async "):
        assert row in done.stdout


@pytest.fixture
def walk(tmp_path, monkeypatch):
    write_game(tmp_path, game="timed")
    monkeypatch.setenv("ENVIRONMENTS_DIR", str(tmp_path))
    monkeypatch.setattr("vista_gym.bench.VECTORS", (("sync", 1), ("sync", 2)))
    return lambda actions: (tmp_path / "timed.json").write_text(json.dumps({"actions": actions}))


def test_a_trace_is_timed_under_every_memory(walk, tmp_path):
    walk([[4], [4], [6, 1, 20], [1], [0], [4], [4], [4], [4]])
    before = dict(os.environ)
    result = bench(["timed"], renderers=["grid"], traces=tmp_path, repeats=2)
    [game] = result.games
    assert (game.steps, game.frames) == (9, 12)
    assert set(game.step) == {("grid", memory) for memory in MEMORIES}
    assert result.speedup("grid") == pytest.approx(game.official_step / game.step["grid", "no memory"])
    assert dict(os.environ) == before


def test_unlike_work_is_never_compared(walk, tmp_path):
    walk([[4], [4], [0]])  # arc-agi wipes the game here.
    with pytest.raises(RuntimeError, match="differs from arc-agi at action 3"):
        bench(["timed"], renderers=["grid"], traces=tmp_path)


def test_bad_arguments_are_refused_before_any_timing(walk, tmp_path):
    walk(7)
    for arguments, message in [
        ({"games": ["timed"], "traces": tmp_path}, "not a trace"),
        ({"games": ["CartPole"]}, "can't play CartPole"),
        ({"renderers": ["imag"]}, "image"),
        ({"repeats": 0}, "1 or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            bench(**arguments, progress=pytest.fail)
