"""`vista-gym check` names each planted fault, and blames the set-up for nothing that a weak model does."""

import time

import pytest
from typer.testing import CliRunner

from tests.support.faulty_models import Pointer
from tests.support.llama import llama_server, needs_llama
from tests.support.model_server import KEY, PROTOCOLS, Hang, ModelServer, Say, Status, Truncated
from vista_agents import model_check
from vista_gym.cli import build_app

LARGE = "--renderer", '{"name": "image", "scale": 16}'
THOUSANDTHS = "--agent-arg", "coordinates=thousandths"
FREE = "--agent-arg", 'prices={"input": 0, "output": 0}'


def command(*arguments):
    """Returns the exit status, each topic's status and text, and the last line."""
    done = CliRunner().invoke(build_app(), ["check", *arguments], catch_exceptions=False)
    assert KEY not in done.output
    *lines, spent = done.stdout.splitlines()
    return done.exit_code, {topic: rest for topic, *rest in (line.split(maxsplit=2) for line in lines)}, spent


def check(script, *options, protocol="chat", model=None):
    with ModelServer(script) as server:
        given = server.model_args(protocol)
        place = "--model", model or given["model"], "--base-url", given["base_url"], "--agent-arg", f"api_key={KEY}"
        return *command(*place, "--agent-arg", "backoff=0.01", *options), server


def having(status, found):
    return [topic for topic, (its_status, _) in found.items() if its_status == status]


def after_the_first(answer):
    return lambda request: answer if request.messages[1:] else Pointer()(request)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_sound_set_up_passes_for_a_few_cents(protocol):
    code, found, spent, server = check(Pointer(thousandths=protocol == "google"), protocol=protocol)
    assert (code, having("ok", found), server.rejections) == (0, list(model_check.TOPICS), [])
    assert f"{sum(say.input_tokens + say.output_tokens for say in server.billed):,} tokens" in spent
    assert 0 < float(spent.rpartition("$")[2].rstrip(".")) < 0.1
    assert server.requests[2].messages[1].reasoning == "Let me look."


@pytest.mark.parametrize(
    ("script", "options", "topic", "words"),
    [
        (lambda request: Status(401, body=f"Bad key {KEY}"), (), "key", "set VISTA_API_KEY"),
        (lambda request: Status(429, body="Your credit balance is too low"), (), "key", "Check the account"),
        (lambda request: Status(404, body="No such model"), (), "key", "Check --model"),
        (lambda request: Status(503, retry_after=3600), (), "key", "Try again later"),
        (lambda request: Status(400, body="It exceeds the context size"), (), "key", "needs a context"),
        (lambda request: Status(400, body='"auto" tool choice requires a parser'), (), "tools", "--tool-call-parser"),
        (Pointer(calls="text"), (), "tools", "returns calls as text"),
        (Pointer(drops_tools=True), (), "tools", "--chat-template-file"),
        (lambda request: Truncated(Say(cache_read_tokens=9)), (), "tools", "Raise max_output_tokens"),
        (after_the_first(Status(500, body="image input is not supported")), (), "pictures", "--mmproj"),
        (Pointer(drops_pictures=True), (), "pictures", "drops pictures"),
        (Pointer(longest_side=640), LARGE, "pictures", "1024 px arrives at about 6"),
        (Pointer(longest_side=384), (), "pictures", "512 px arrives at about 38"),
        (Pointer(longest_side=384, thousandths=True), LARGE + THOUSANDTHS, "pictures", "too few"),
        (Pointer(thousandths=True), (), "coordinates", "coordinates=thousandths"),
        (Pointer(thousandths=True), LARGE, "coordinates", "coordinates=thousandths"),
        (Pointer(), THOUSANDTHS, "coordinates", "coordinates=pixels"),
        (Pointer(reasoning=""), ("--effort", "high"), "reasoning", "--reasoning-parser"),
        (Pointer(reasoning="", text="Hm.</think>Here."), (), "reasoning", "inside the reply's text"),
        (after_the_first(Status(400, body="Invalid signature in thinking block")), (), "reasoning", "--effort"),
        (Pointer(cache="none"), (), "cache", "Turn prompt caching on"),
    ],
)  # fmt: skip
def test_a_planted_fault_is_the_only_failure_and_comes_with_its_remedy(script, options, topic, words):
    prices = 'prices={"input": 1, "output": 5, "cache_read": 0.1}'
    code, found, *_ = check(script, "--agent-arg", prices, *options, model="vision-thinking")
    assert (code, having("FAILED", found)) == (1, [topic]), found
    assert words in found[topic][1]


def test_a_cache_that_is_written_and_never_read_fails():
    code, found, *_ = check(Pointer(cache="written"), protocol="anthropic")
    assert (code, having("FAILED", found), "pays to write" in found["cache"][1]) == (1, ["cache"], True)


def test_a_view_that_is_too_large_for_a_known_model_is_sent_as_a_run_would_scale_it():
    code, found, *_ = check(Pointer(longest_side=768), *LARGE, model="gpt-4o")
    assert (code, having("FAILED", found), "768 px" in found["pictures"][1]) == (1, ["pictures"], True)
    assert found["coordinates"][0] == "ok"


def test_the_remedy_for_shrunk_pictures_mends_them():
    code, found, *_ = check(Pointer(longest_side=640), *LARGE, *FREE, "--agent-arg", "picture_limit=640", model="m")
    assert (code, having("ok", found)) == (0, list(model_check.TOPICS))


def test_an_unknown_price_fails():
    code, found, spent, _ = check(Pointer(), model="m")
    assert (code, having("FAILED", found), "prices=" in found["price"][1]) == (1, ["price"], True)
    assert spent.endswith("cost unknown.")


def test_a_missing_key_and_a_wrong_address_fail_at_once(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    code, found, _ = command("--model", "openai:gpt-5.2", "--base-url", "http://127.0.0.1:9/v1")
    assert (code, "set OPENAI_API_KEY" in found["key"][1]) == (1, True)
    code, found, _ = command("--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--agent-arg", "backoff=0.01")
    assert (code, "Check --base-url" in found["key"][1]) == (1, True)


@pytest.mark.parametrize(
    ("script", "unknown"),
    [
        (Pointer(calls="never"), ["tools", "coordinates"]),
        (Pointer(calls="astray"), ["coordinates"]),
        (Pointer(reasoning="", cache="none"), ["reasoning", "cache"]),
        (lambda request: Say("No.", input_tokens=9), ["tools", "pictures", "coordinates", "cache"]),
        (lambda request: Say(calls=[("point", "{x")], input_tokens=9), ["pictures", "coordinates", "cache"]),
    ],
)
def test_a_weak_model_or_a_server_that_tells_nothing_is_no_failure(script, unknown):
    code, found, *_ = check(script, *FREE, model="m")
    assert (code, having("unknown", found)) == (0, unknown)


def test_a_server_that_reports_no_tokens_is_not_blamed_for_our_estimates():
    code, found, *_ = check(lambda request: Say("No.", usage=False))
    assert (code, having("ok", found)) == (0, ["key", "reasoning", "price"])


def test_a_silent_server_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(model_check, "REPLY_SECONDS", 0.5)
    began = time.monotonic()
    code, found, *_ = check(lambda request: Hang(600))
    assert (code, "took over" in found["key"][1], time.monotonic() - began < 300) == (1, True, True)


def test_a_text_view_sends_no_picture():
    code, found, _, server = check(Pointer(), "--renderer", "text")
    assert (code, having("unknown", found)) == (0, ["pictures", "coordinates"])
    assert not any(request.pictures for request in server.requests)


@pytest.mark.slow
@needs_llama
@pytest.mark.parametrize(("template", "failures"), [("Qwen-Qwen2.5-7B-Instruct", []), (None, ["tools"])])
def test_a_real_llama_server_fails_only_without_a_tool_template(tmp_path, template, failures):
    with llama_server(tmp_path, template) as url:
        brief = "--agent-arg", "max_output_tokens=20"
        code, found, _ = command("--model", "smolvlm", "--base-url", f"{url}/v1", *FREE, *brief)
    assert (code, having("FAILED", found), having("ok", found)) == (len(failures), failures, ["key", "cache", "price"])
    assert ("--chat-template-file" in found["tools"][1]) == bool(failures)
