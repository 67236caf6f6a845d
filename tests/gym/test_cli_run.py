import json
import signal
import subprocess
import sys

import pytest

from tests.support.model_server import KEY, ModelServer, Status, in_order
from tests.support.players import Player, solution
from tests.support.shared import GAMES, load_trace, needs_games, needs_shared
from vista_gym import Run
from vista_gym.cli import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run `vista-gym` in this process, and return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["vista-gym", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return invoke


def model_flags(server, protocol="chat"):
    arguments = server.model_args(protocol)
    return "--model", arguments["model"], "--base-url", arguments["base_url"], "--agent-arg", f"api_key={KEY}"


def test_run_prints_the_result_and_a_budget_says_how_to_go_on(cli):
    with ModelServer(Player(solution("gen-flip"))) as server:
        command = "run", "gen-flip", "--out", "run", *model_flags(server, "anthropic"), "--agent-arg", "notes=False"
        status, out, _ = cli(*command, "--max-actions", 2)
        assert (status, "Raise --max-actions" in out) == (0, True)
        status, out, progress = cli(*command)
    assert status == 0
    assert out.startswith("win: levels")
    assert all(word in text for text in (out, progress) for word in ("levels", "actions", "score", "tokens", "cost $"))
    assert "write_guide" not in server.requests[0].tools


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["sl20", "--agent", "random"], "ls20"),
        (["gen-slide", "--agent", "random", "--renderer", "imag"], "image"),
        (["gen-slide", "--model", "openai:gpt-5"], "OPENAI_API_KEY"),
        (["gen-slide"], "--model"),
        (["gen-slide", "--agent", "random", "--agent-arg", "x"], "KEY=VALUE"),
        (["ls20", "--agent", "random", "--env-arg", "games_dir=empty"], "gen-slide"),
    ],
)
def test_a_mistake_is_one_message_and_no_traceback(cli, arguments, says):
    status, out, errors = cli("run", *arguments, "--out", "run")
    assert (status, out) == (1, "")
    assert errors.startswith("Error: ")
    assert says in errors
    assert "Traceback" not in errors


def test_a_refused_key_fails_the_command_and_shows_nowhere(cli, tmp_path):
    with ModelServer(in_order(Status(401, body=f"Bad key {KEY}"))) as server:
        status, out, errors = cli("run", "gen-slide", "--out", "run", *model_flags(server))
    assert (status, "resumes" in errors) == (1, True)
    assert KEY not in out + errors
    assert not any(KEY.encode() in file.read_bytes() for file in (tmp_path / "run").iterdir())


def test_ctrl_c_leaves_a_run_that_the_same_command_resumes(tmp_path):
    (tmp_path / "mine.py").write_text(f"""
import time
class Agent:
    def play(self, env, context):
        for action in {solution("gen-slide")}[sum(context.info["level_actions"]):]:
            env.step(action)
            if sum(context.info["level_actions"]) == 2:
                print(flush=True)
                time.sleep(60)
""")
    command = [sys.executable, "-m", "vista_gym", "run", "gen-slide", "--agent", "mine:Agent", "--out", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as first:
        first.stdout.readline()
        first.send_signal(signal.SIGINT)
        errors = first.communicate()[1]
    assert (first.returncode, errors) == (130, "Interrupted. The same command resumes the run.\n")
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert json.loads((tmp_path / "run" / "result.json").read_text())["score"] == 100


@needs_games
@needs_shared
@pytest.mark.parametrize("renderer", ["image", "3d"])
@pytest.mark.parametrize(
    "game", [game if game == "ft09" else pytest.param(game, marks=pytest.mark.slow) for game in GAMES]
)
def test_a_scripted_model_wins_by_clicking_in_pixels_through_handoffs(cli, tmp_path, game, renderer):
    """This proves the harness, not a model."""
    trace = load_trace(game)
    player = Player(trace["actions"], renderer)
    with ModelServer(player, keep=False) as server:
        flags = *model_flags(server), "--renderer", renderer, "--context-tokens", 6000
        status, _, errors = cli("run", game, "--out", "run", *flags)
    result = Run.open(tmp_path / "run").result
    assert (status, result.end_reason) == (0, "win"), errors
    assert (result.score, list(result.level_actions)) == (pytest.approx(trace["score"]), trace["level_actions"])
    assert player.saves > 2
