"""Names, keys and settings, and the places that a model can be used from."""

import asyncio
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model_server import KEY, Say
from vista_agents.messages import Reply
from vista_agents.models import Limits, Model
from vista_agents.protocols import SetupError

URL = "http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("claude-opus-5", {}, "'claude-opus-5'.*anthropic, openai, google"),
        ("qwen3:8b", {}, "base URL"),
        ("openai:", {"base_url": URL}, "PROVIDER:NAME"),
        ("x", {"base_url": "localhost:8000"}, "http://localhost:8000/v1"),
        ("x", {"base_url": "http://me:secret@127.0.0.1:port"}, "base URL"),
        ("x", {"base_url": URL + "?key=secret"}, "base URL"),
        ("openai:x", {"effort": "huge"}, "'huge'.*low, medium, high"),
        ("openai:x", {"prices": {"input": 1}}, "input and output"),
        ("openai:x", {"prices": {"input": 1, "output": -1}}, "0 or more"),
        ("openai:x", {"prices": {"input": 1, "output": 1, "cached": 1}}, "cache_read"),
        ("openai:x", {"prices": "3,15"}, "'3,15'"),
        ("openai:x", {"max_output_tokens": 0}, "max_output_tokens is 0"),
        ("openai:x", {"timeout": "soon"}, "timeout is 'soon'"),
        ("openai:x", {"patience": -1}, "patience is -1"),
    ],
)
def test_a_bad_setting_says_what_is_valid(name, settings, message):
    with pytest.raises(SetupError, match=message) as caught:
        Model(name, **settings)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("prefix", "variable"),
    [("anthropic", "ANTHROPIC_API_KEY"), ("openai", "OPENAI_API_KEY"), ("gemini", "GEMINI_API_KEY")],
)
def test_a_missing_key_names_its_variable(prefix, variable, monkeypatch):
    model = Model(f"{prefix}:some-model")
    with pytest.raises(SetupError, match=variable):
        model.check()
    monkeypatch.setenv(variable, "two\nlines")
    with pytest.raises(SetupError, match="line break"):
        model.check()
    monkeypatch.setenv(variable, f" {KEY}\r\n")
    assert model.endpoint.key() == KEY


def test_an_effort_that_would_be_ignored_is_refused():
    with pytest.raises(SetupError, match="would be ignored"):
        Model("openai:gpt-4o", base_url=URL, api_key=KEY, effort="high").check()


def test_a_compatible_server_gets_its_own_key_and_nothing_of_openais(start, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer private\nX-Gateway: private")
    for key in ("", KEY):
        monkeypatch.setenv("VISTA_API_KEY", key)
        talk = start("chat", Say("Hello."), api_key=None)
        talk.model.check()
        talk.conversation.ask()
        assert "private" not in str(talk.last.headers)
        assert talk.last.headers["authorization"] == f"Bearer {key or 'none'}"


def test_limits_fit_the_model():
    assert Model("anthropic:claude-haiku-4-5").limits == Limits(100, 32_000_000, 200_000)
    assert Model("anthropic:claude-opus-5").limits == Limits(600, 32_000_000, 1_000_000)
    assert Model("anthropic:claude-unheard-of").limits == Limits(100, 32_000_000, None)
    assert Model("openai:gpt-5.6-sol").limits.pictures == 1500
    assert Model("gpt-5.2", base_url=URL).limits.context_tokens is None


def hello(model, talk):
    conversation = model.conversation("", [], talk.ledger)
    conversation.add(Reply("Hello?"))
    return conversation.ask().text


def test_a_model_pickles_even_after_use(start, protocol):
    talk = start(protocol, Say("Hello."))
    talk.conversation.ask()
    copy = pickle.loads(pickle.dumps(talk.model))
    assert copy.endpoint.provider is talk.model.endpoint.provider
    assert hello(copy, talk) == "Hello."
    assert KEY not in repr(copy)
    copy.close()


def test_a_model_works_in_threads_and_inside_an_event_loop(start):
    talk = start("anthropic", Say("Hello."))

    async def notebook_cell():
        return hello(talk.model, talk)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: asyncio.run(notebook_cell()), range(4))) == ["Hello."] * 4


def test_closing_ends_the_thread_and_the_model_can_be_used_again(start):
    talk = start("anthropic", Say("Hello."))
    before = set(threading.enumerate())
    hello(talk.model, talk)
    (thread,) = (thread for thread in set(threading.enumerate()) - before if thread.name == "vista-model")
    talk.model.close()
    thread.join(10)
    assert not thread.is_alive()
    assert hello(talk.model, talk) == "Hello."


def test_naming_a_model_loads_no_sdk():
    code = (
        "import sys; from vista_agents.models import Model; Model('openai:x');"
        "print({'pydantic_ai', 'openai', 'anthropic', 'google.genai', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
