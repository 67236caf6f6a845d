"""Anthropic's Messages API."""

from tests.support.model_server.script import (
    Limits,
    Message,
    Status,
    ToolCall,
    ToolSpec,
    arguments_text,
    require,
    seal,
    unseal,
)

MODEL = "anthropic:claude-opus-5"
BASE = ""
ROUTE = "/messages"
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def limits(model):
    small = "haiku-4" in model or model.endswith("-4-5")
    return Limits(pictures=100 if small else 600, bytes=32_000_000)


def error(code, message):
    return {"type": "error", "error": {"type": ERROR_TYPES.get(code, "api_error"), "message": message}}


def stream_error(code):
    return error(code, "Try again later.")


def overflow(of, found, limit):
    return {
        "tokens": Status(400, body=f"prompt is too long: {found} tokens > {limit} maximum"),
        "pictures": Status(400, body=f"too much media: 0 document pages + {found} images > {limit}"),
        "bytes": Status(413, body="Request exceeds the maximum size"),
    }[of]


def parse(request):
    body = request.body
    require("max_tokens" in body, "max_tokens: Field required")
    request.system = "\n".join(block["text"] for block in blocks(body.get("system") or []))
    for tool in body.get("tools", ()):
        request.tools[tool["name"]] = ToolSpec(tool.get("description", ""), tool.get("input_schema", {}))
    for item in body["messages"]:
        require(item["content"], "messages: all messages must have non-empty content")
        message = Message(item["role"])
        for block in blocks(item["content"]):
            if block["type"] == "tool_result":
                require(not message.texts, "`tool_result` blocks must come first in their message")
                request.messages.append(result := Message("tool", call_id=block["tool_use_id"]))
                for inner in blocks(block.get("content") or []):
                    read(inner, result)
            else:
                read(block, message)
        if message.role == "system":
            request.system += "\n" + message.text
        elif message.role == "assistant" or message.texts or message.encoded_images:
            request.messages.append(message)
    longest = 2000 if request.pictures > 20 else 8000
    require(all(max(size) <= longest for size in request.picture_sizes), f"A side of an image exceeds {longest} pixels")
    takes_sampling = request.headers.get("anthropic-version", "") < "2026-10-21"
    require(takes_sampling or not {"temperature", "top_p"} & body.keys(), "Sampling parameters are not supported")


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def read(block, message):
    match block["type"]:
        case "text":
            require(block["text"].strip(), "messages: text content blocks must contain non-whitespace text")
            message.texts.append(block["text"])
        case "image":
            message.encoded_images.append(block["source"]["data"])
        case "thinking":
            require(unseal(block["signature"]) == block["thinking"], "Invalid `signature` in `thinking` block")
            message.reasoning += block["thinking"]
        case "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
            message.calls.append(ToolCall(block["id"], block["name"], block["input"]))


def stream(request, say, serial, truncated):
    """The events of the reply, and those that end it."""
    usage = {
        "input_tokens": (say.input_tokens - say.cache_read_tokens - say.cache_write_tokens) * say.usage,
        "cache_read_input_tokens": say.cache_read_tokens,
        "cache_creation_input_tokens": say.cache_write_tokens,
        "output_tokens": int(say.usage),
    }
    if b'"ttl":"1h"' in request.raw:
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": say.cache_write_tokens}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": request.model, "content": []}
    events = [{"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}]
    content = []
    if say.reasoning:
        thinking = {"type": "thinking_delta", "thinking": say.reasoning}
        signature = {"type": "signature_delta", "signature": seal(say.reasoning)}
        content.append(({"type": "thinking", "thinking": "", "signature": ""}, [thinking, signature]))
    if say.text:
        content.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": say.text}]))
    for number, (name, arguments) in enumerate(say.calls):
        block = {"type": "tool_use", "id": f"toolu_{serial}_{number}", "name": name, "input": {}}
        content.append((block, [{"type": "input_json_delta", "partial_json": arguments_text(arguments)}]))
    for index, (block, deltas) in enumerate(content):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    reason = "max_tokens" if truncated else "refusal" if say.filtered else "tool_use" if say.calls else "end_turn"
    delta = {"delta": {"stop_reason": say.finish or reason}, "usage": {"output_tokens": say.output_tokens * say.usage}}
    return events, [{"type": "message_delta", **delta}, {"type": "message_stop"}]
