"""Chat Completions, as llama.cpp and vLLM serve it."""

import json
import re

from tests.support.model_server import openai
from tests.support.model_server.script import (
    Limits,
    Message,
    Status,
    ToolCall,
    ToolSpec,
    arguments_text,
    read_parts,
    require,
)
from vista_agents.models.history import BRIDGE

MODEL = "gpt-5.2"
BASE = "/v1"
ROUTE = "/chat/completions"

error = openai.error


def limits(model):
    return Limits(pictures=500, bytes=50_000_000)


def overflow(of, found, limit):
    message = "the request exceeds the available context size, try increasing it"
    tokens = {"code": 400, "message": message, "type": "exceed_context_size_error", "n_ctx": limit}
    return {
        "tokens": Status(400, body={"error": tokens}),
        "pictures": Status(400, body=f"At most {limit} image(s) may be provided in one prompt."),
        "bytes": Status(413, body=b"<html><h1>413 Request Entity Too Large</h1></html>"),
    }[of]


def parse(request):
    reasons = openai.check_settings(request, request.body.get("reasoning_effort"))
    require(
        not (reasons and request.body.get("tools") and re.match(r"gpt-(5\.[46]|6)", request.base_model)),
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses.",
    )
    for tool in request.body.get("tools", ()):
        function = tool["function"]
        request.tools[function["name"]] = ToolSpec(function.get("description", ""), function["parameters"])
    for item in request.body["messages"]:
        message = Message(item["role"], reasoning=item.get("reasoning_content", ""), call_id=item.get("tool_call_id"))
        for call in item.get("tool_calls", ()):
            function = call["function"]
            message.calls.append(ToolCall(call["id"], function["name"], json.loads(function["arguments"])))
        read(item.get("content") or [], message, request.messages)
        if message.role == "tool":
            require(not message.encoded_images, "Image URLs are only allowed for messages with role 'user'.")
        if message.role in ("system", "developer"):
            request.system += message.text
        elif message.text == BRIDGE:
            pass  # It is the client's, and no part of what the script said.
        elif message.role != "user" or message.texts or message.encoded_images or not item["content"]:
            request.messages.append(message)


def read(content, message, earlier):
    parts = [{"text": content}] if isinstance(content, str) else content
    read_parts([(part.get("text"), part.get("image_url", {}).get("url")) for part in parts], message, earlier)


def stream_error(code):
    """As OpenRouter sends it."""
    problem = {"code": code, "message": "Provider returned error", "metadata": {"raw": f"Upstream said {code}"}}
    return {"error": problem, "choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": "error"}]}


def stream(request, say, serial, truncated):
    """The events of the reply, and those that end it."""
    head = {"id": f"chatcmpl-{serial}", "object": "chat.completion.chunk", "created": 1, "model": request.model}

    def chunk(delta, reason=None):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    events = [chunk({"role": "assistant", "reasoning_content": say.reasoning})]
    if "reasoning" in request.body:  # Only OpenRouter is sent this field.
        events = [chunk({"reasoning_details": [{"type": "reasoning.text", "text": say.reasoning, "index": 0}]})]
    if say.text:
        events.append(chunk({"content": say.text}))
    for index, (name, arguments) in enumerate(say.calls):
        function = {"name": name, "arguments": arguments_text(arguments)}
        call = {"index": index, "id": f"call_{serial}_{index}", "type": "function", "function": function}
        events.append(chunk({"tool_calls": [call]}))
    reason = "length" if truncated else "content_filter" if say.filtered else "tool_calls" if say.calls else "stop"
    end = [chunk({}, say.finish or reason)]
    if say.usage and request.body.get("stream_options", {}).get("include_usage"):
        usage = {
            "prompt_tokens": say.input_tokens,
            "prompt_tokens_details": {"cached_tokens": say.cache_read_tokens},
            "completion_tokens": say.output_tokens,
            "total_tokens": say.input_tokens + say.output_tokens + say.reasoning_tokens,
            "completion_tokens_details": {"reasoning_tokens": say.reasoning_tokens},
        }
        end.append({**head, "choices": [], "usage": usage})
    return events, [*end, "[DONE]"]
