"""Tokens, sizes and cost."""

import pytest

from tests.support.model_server import Say
from vista_agents.messages import Reply, Usage
from vista_agents.models import Model, price

UP = [("act", {"action": "UP"})]
PRICES = {"input": 2, "output": 10, "cache_read": 0.5, "cache_write": 4}


def test_usage_includes_cached_and_reasoning_tokens(start, protocol):
    say = Say("Hello.", input_tokens=10_000, cache_read_tokens=8000, output_tokens=500)
    talk = start(protocol, say, prices=PRICES)
    talk.conversation.ask()
    assert talk.ledger.bills == [Usage(10_000, 500, 8000, 0, pytest.approx(0.004 + 0.004 + 0.005))]
    assert talk.conversation.size.tokens == 10_500


@pytest.mark.parametrize("protocol", ["anthropic", "openai"])
def test_cache_writes_are_counted(start, protocol):
    talk = start(protocol, Say("Hi.", input_tokens=3000, cache_write_tokens=2000, output_tokens=100), prices=PRICES)
    talk.conversation.ask()
    assert talk.ledger.bills == [Usage(3000, 100, 0, 2000, pytest.approx(0.002 + 0.008 + 0.001))]


def test_a_known_model_costs_its_list_price(start, protocol):
    talk = start(protocol, Say("Hello.", input_tokens=10_000))
    talk.conversation.ask()
    assert talk.model.priced
    assert 0.005 < talk.ledger.bills[0].cost < 0.2


def test_list_prices_tell_cached_tokens_apart():
    usage = Usage(input_tokens=100_000, output_tokens=1000, cache_read_tokens=80_000, cache_write_tokens=10_000)
    assert price("anthropic", "claude-haiku-4-5", usage) == pytest.approx(0.01 + 0.005 + 0.008 + 0.0125)
    assert price("anthropic", "no-such-model", usage) is None


@pytest.mark.parametrize("name", ["qwen3:8b", "gpt-oss-120b"])
def test_open_weights_have_an_unknown_cost_and_are_not_free(start, name):
    talk = start("chat", Say("Hello."), model=name)
    talk.conversation.ask()
    assert not talk.model.priced
    assert talk.ledger.bills[0].cost is None


def test_given_prices_cover_cached_tokens_and_may_be_zero():
    usage = Usage(1_000_000, 0, cache_read_tokens=500_000)
    assert Model("openai:new", prices={"input": 3, "output": 9}).cost(usage) == 3
    assert Model("openai:new", prices={"input": 0, "output": 0}).priced


@pytest.mark.parametrize("reports", [True, False], ids=["usage", "no usage"])
def test_the_next_requests_size_is_never_underestimated(start, protocol, frame, reports):
    talk = start(protocol, Say('Up "é".', UP, reasoning="Thinking. " * 30, output_tokens=100, usage=reports))
    conversation = talk.conversation
    for turn in range(5):
        tokens, pictures, size = conversation.size.tokens, conversation.size.pictures, conversation.size.request_bytes
        talk.turn(frame(turn, '{"grid": "' + "0123\n" * 50 + '"}'))
        assert talk.last.tokens <= tokens
        assert talk.last.pictures == pictures
        assert talk.last.size <= size <= 2.5 * talk.last.size + 1000
    assert all(bill.input_tokens and bill.output_tokens for bill in talk.ledger.bills)


def test_size_of_is_what_adding_adds(start, frame):
    conversation = start("anthropic", Say()).conversation
    before = conversation.size.tokens, conversation.size.request_bytes
    size = conversation.size_of(frame(1))
    conversation.add(frame(1))
    assert (conversation.size.tokens - size.tokens, conversation.size.request_bytes - size.request_bytes) == before
    assert size.pictures == conversation.size.pictures == 1
    assert size.tokens >= 512 * 512 / 750


def test_a_grid_takes_a_token_a_character_and_prose_fewer(start):
    size_of = start("anthropic", Say()).conversation.size_of
    for grid in ("\n".join(["ab" * 32] * 64), "\n".join(["a b 10 " * 20] * 64)):
        assert size_of(Reply(grid)).tokens >= len(grid)
    prose = "The blue block moves when the player pushes against it. " * 50
    assert len(prose) / 4 < size_of(Reply(prose)).tokens < len(prose) / 2
