"""No secret is stored, and nothing else is taken for one."""

import json
from pathlib import Path

import pytest
from pydantic import SecretStr

import vista_gym
from tests.support.model_server import ModelServer, Say, in_order
from tests.support.players import Player, solution
from vista_agents import VistaAgent
from vista_agents.storage import secrets
from vista_agents.storage.secrets import blank
from vista_gym import Run, run
from vista_gym.cli.options import parse_pairs

SECRET = "q7-planted-Zx81"


def leaks(folder):
    return [path.name for path in Path(folder).rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("key", [{"env": "LAB_VARIABLE"}, SecretStr(SECRET)], ids=["variable", "SecretStr"])
def test_a_declared_key_reaches_the_server_and_no_file(tmp_path, monkeypatch, key):
    monkeypatch.setenv("LAB_VARIABLE", SECRET)
    with ModelServer(Player(solution("gen-slide"))) as server:
        run("gen-slide", server.model_args("chat") | {"api_key": key}, tmp_path, max_actions=1)
    assert server.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert leaks(tmp_path) == []


def test_a_variable_that_is_not_set_is_named(tmp_path):
    with pytest.raises(ValueError, match="LAB_VARIABLE, which is not set"):
        run("gen-slide", {"model": "openai:m", "api_key": {"env": "LAB_VARIABLE"}}, tmp_path)


def test_a_key_that_is_a_plain_word_leaves_the_log_but_spoils_no_setting_or_note(tmp_path, monkeypatch):
    class Says:
        def play(self, env, context):
            context.log("My key is image.")

    monkeypatch.setattr(secrets, "_declared", set())
    monkeypatch.setenv("LAB_API_KEY", "image")
    run("gen-slide", Says(), tmp_path)
    with Run.open(tmp_path) as stored:
        assert [event["text"] for event in stored.transcript.events("log")] == ["My key is ***."]
        assert stored.settings.renderer["name"] == "image"
    assert blank("The image has a door.") == "The image has a door."


@pytest.mark.parametrize("value", ["ACTION1", "claude-opus-5", "Qwen3-VL-8B-Instruct"])
def test_a_variable_that_is_only_named_like_a_key_blanks_nothing(monkeypatch, value):
    monkeypatch.setenv("UP_KEY", value)
    assert blank(value) == value


def test_a_secret_is_blanked_in_errors_logs_and_the_models_words(tmp_path, monkeypatch):
    class Fails:
        def play(self, env, context):
            context.log(f"Using {SECRET}.")
            raise OSError(f"No luck with {SECRET}")

    monkeypatch.setenv("LAB_TOKEN", SECRET)
    with pytest.raises(OSError, match="No luck"):
        run("gen-slide", Fails(), tmp_path / "error")
    script = in_order(Say(SECRET, [("write_guide", {"content": SECRET}), ("play", {"action": "ACTION1"})]))
    with ModelServer(script) as server:
        run("gen-slide", VistaAgent(**server.model_args("chat")), tmp_path / "words", max_actions=1)
    vista_gym.report(tmp_path, replays="all")
    assert leaks(tmp_path) == []
    assert json.loads((tmp_path / "error/result.json").read_text())["detail"] == "OSError: No luck with ***"


@pytest.mark.parametrize(
    "text", ["Press the key, then the token.", "Raise --max-tokens to go on.", "me@home", "sk-learn", "turn=3&key=up"]
)
def test_ordinary_text_is_not_blanked(text, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "token")
    assert blank(text) == text


def test_a_value_on_the_command_line_is_read_by_what_it_says_and_not_by_its_name():
    pairs = ["shortest_path=false", "start_dir=2", "use_key=True", "api_key=123", "version=1e5", "data_dir=x"]
    assert list(parse_pairs(pairs).values()) == [False, 2, True, "123", "1e5", "x"]
