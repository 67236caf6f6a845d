"""Calls that a server without a tool parser returns as text."""

import pytest

import vista_gym
from tests.support.model_server import ModelServer, Say, in_order
from vista_agents.context import is_unparsed_call

HERMES = '<tool_call>\n{"name": "play", "arguments": {"action": "ACTION2"}}\n</tool_call>'
FORMS = {
    "Hermes 3, Qwen 2.5": HERMES,
    "Qwen 3.5": "<tool_call>\n<function=play>\n<parameter=action>\nACTION2\n</parameter>\n</function>\n</tool_call>",
    "Mistral Nemo": '[TOOL_CALLS][{"name": "play", "arguments": {"action": "ACTION2"}, "id": "abcdefghi"}]',
    "Ministral 3": '[TOOL_CALLS]play[ARGS]{"action": "ACTION2"}',
    "Ministral 3 without special tokens": 'I go down.play{"action": "ACTION2"}',
    "Llama 3": '{"name": "play", "parameters": {"action": "ACTION2"}}',
    "LFM 2.5": '<|tool_call_start|>[play(action="ACTION2")]<|tool_call_end|>',
    "Gemma 4": '<|tool_call>call:play{action:<|"|>ACTION2<|"|>}<tool_call|>',
    "GLM 4.6": "<tool_call>play\n<arg_key>action</arg_key>\n<arg_value>ACTION2</arg_value>\n</tool_call>",
    "MiniMax M2": '<minimax:tool_call>\n<invoke name="play">\n<parameter name="action">ACTION2</parameter>',
    "JSON in a fence": 'Next:\n```json\n{\n  "arguments": {"action": "ACTION2"},\n  "name": "play"\n}\n```',
}


@pytest.mark.parametrize("form", FORMS)
def test_a_call_in_a_chat_templates_form_is_found(form):
    assert is_unparsed_call(FORMS[form], ["inspect", "play"])
    assert not is_unparsed_call(FORMS[form], ["inspect", "pla"])


@pytest.mark.parametrize(
    "text", ["", "I will not call play again.", "<answer>7</answer>", '{"answer": 7}', 'My answer: {"count": 7}']
)
def test_words_and_answers_are_no_calls(text):
    assert not is_unparsed_call(text, ["play", "answer"])


@pytest.mark.parametrize(("text", "reason"), [(HERMES, "no_tool_calls"), ("I will not play.", "model_stopped")])
def test_after_a_good_call_only_the_models_own_stop_is_final(tmp_path, text, reason):
    with ModelServer(in_order(Say(calls=[("play", {"action": "ACTION1"})]), *[Say(text)] * 3)) as server:
        result = vista_gym.run("gen-slide", server.model_args("chat"), tmp_path)
    assert (result.end_reason, result.final, result.actions) == (reason, reason == "model_stopped", 1)
    assert ("--tool-call-parser" in result.detail) != result.final


def test_an_answer_that_the_server_did_not_parse_is_not_graded(tmp_path):
    with ModelServer(lambda request: Say('{"name": "answer", "parameters": {"count": 7}}')) as server:
        result = vista_gym.run("probe", server.model_args("chat"), tmp_path, env_args={"questions": 5})
    assert (result.end_reason, result.final, result.actions) == ("no_tool_calls", False, 0)
