import csv
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from vista_gym.cli import build_app


def vista_gym(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)))


def rows(folder):
    with Path(folder, "results.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_demo_makes_the_figure_a_gallery_and_a_replay_and_can_be_run_twice(project):
    first = vista_gym("demo")
    assert first.exit_code == 0, first.exception
    points = [line.split(",") for line in Path("runs/demo/study/breaking_points.csv").read_text().splitlines()[1:]]
    assert [(suite, 100 < float(value) < 400) for _, suite, _, value, *_ in points] == [("gen", True), ("probe", True)]
    assert "seeing-and-playing" in first.stdout
    named = [Path(line.split()[-1]) for line in first.stdout.splitlines()[-4:]]
    assert [path.suffix for path in named if path.is_file()] == [".svg", ".png", ".html", ".gif"]
    with Image.open("runs/demo/demo.gif") as animation:
        assert animation.n_frames > 10
    assert vista_gym("demo").stdout == first.stdout


def test_a_dry_run_shows_the_conditions_with_the_options_applied(project):
    Path("study.toml").write_text('games = "public"\ncontext_tokens = [1000, 2000]')
    options = "--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--set", "seeds=[0,1]", "--dry-run"
    shown = vista_gym("sweep", "study.toml", *options).stdout
    assert "context_tokens=2000" in shown
    assert "0/100 runs done" in shown


@pytest.mark.slow
def test_a_failed_run_is_in_the_report_and_the_exit_status(project):
    (project / "s.toml").write_text(
        'games = "gen-slide"\nseeds = [0, 1]\nmax_actions = 8\nagents = { name = "lab_agents:Walker", fault = "raise" }'
    )
    command = [sys.executable, "-m", "vista_gym", "sweep", project / "s.toml", "--jobs", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 of 2 runs failed" in done.stderr
    assert "Traceback" not in done.stderr
    assert sorted(row["status"] for row in rows("runs/s")) == ["budget", "failed"]
