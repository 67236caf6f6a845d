"""OpenAI's Responses API."""

import json
import math
import re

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

MODEL = "openai:gpt-5.6-sol"
BASE = "/v1"
ROUTE = "/responses"
ERROR_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def limits(model):
    return Limits(pictures=1500, bytes=512_000_000)


def error(code, message, name=None):
    kind = "server_error" if code >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": name or ERROR_CODES.get(code)}}


def stream_error(code):
    name = ERROR_CODES.get(code, "server_error")
    return {"type": "error", "code": name, "message": "Try again later.", "param": None, "sequence_number": 1}


def overflow(of, found, limit):
    tokens = "Your input exceeds the context window of this model. Please adjust your input and try again."
    size = f"Total image size is {found / 1e6:.2f}MB, which exceeds the allowed limit of {limit / 1e6:.1f}MB."
    return {
        "tokens": Status(400, body=error(400, tokens, "context_length_exceeded")),
        "pictures": Status(400, body=f"Exceeded maximum number of images ({limit}) allowed in the request."),
        "bytes": Status(400, body=size),
    }[of]


def seen_size(model, size, detail="auto"):
    """The size at which a model reads a picture, by OpenAI's guide to vision."""
    if re.match(r"gpt-4o|gpt-4\.1$|gpt-5(\.1)?$|o[13]", model):
        factor = min(2048 / max(size), 768 / min(size))
    else:
        is_original = detail == "original" or (detail == "auto" and re.match(r"gpt-(5\.[5-9]|6)", model))
        side, patches = (6000, 10_000) if is_original else (2048, 2500 if has_original(model) else 1536)
        count = math.prod(math.ceil(length / 32) for length in size)
        factor = min(side / max(size), 1 if count <= patches else math.isqrt(patches) * 32 / math.sqrt(math.prod(size)))
    return tuple(round(length * min(factor, 1)) for length in size)


def has_original(model):
    return re.match(r"gpt-(5\.[4-9]|6)(?!-mini|-nano)", model)


def check_settings(request, effort):
    """Refuse what OpenAI's models refuse on both protocols. Returns whether the model will reason."""
    model = request.base_model
    if not model.startswith("gpt-"):
        return False
    require(has_original(model) or b'"detail":"original"' not in request.raw, "Invalid value: 'original'.")
    require(not (effort and model.startswith("gpt-4")), "Unsupported parameter: 'reasoning.effort'.")
    reasons = effort != "none" if effort else not re.match(r"gpt-(4|5\.[1-4])", model)
    for name in ("temperature", "top_p"):
        require(not (reasons and name in request.body), f"Unsupported parameter: '{name}'.")
    return reasons


def parse(request):
    body, messages = request.body, request.messages
    require("seed" not in body, "Unknown parameter: 'seed'.")
    check_settings(request, (body.get("reasoning") or {}).get("effort"))
    system = [body["instructions"]] if body.get("instructions") else []
    request.tools.update(tools(body.get("tools") or ()))
    for item in body["input"]:
        kind = item.get("type", "message")
        if "tools" in item:
            request.tools.update(tools(item["tools"]))
        elif kind == "function_call_output":
            messages.append(read(item["output"], Message("tool", call_id=item["call_id"])))
        elif item.get("role") in ("system", "developer"):
            system += read(item["content"], Message("system")).texts
        elif item.get("role") == "user":
            messages.append(read(item["content"], Message("user")))
        else:
            if not messages or messages[-1].role != "assistant":
                messages.append(Message("assistant"))
            if kind == "reasoning":
                require(item.get("encrypted_content"), "Items are not persisted when `store` is set to false.")
                messages[-1].reasoning += unseal(item["encrypted_content"])
            elif kind == "function_call":
                messages[-1].calls.append(ToolCall(item["call_id"], item["name"], json.loads(item["arguments"])))
            else:
                read(item.get("content", []), messages[-1])
    request.system = "\n".join(system)


def tools(listed, prefix=""):
    """Tools in a namespace are named `namespace.tool`, here and in a script's calls."""
    for tool in listed:
        name = prefix + tool.get("name", tool["type"])
        if tool["type"] == "namespace":
            yield from tools(tool["tools"], name + ".")
        else:
            yield name, ToolSpec(tool.get("description", ""), tool.get("parameters", {}))


def read(content, message):
    for part in [{"text": content}] if isinstance(content, str) else content:
        if "image_url" in part:
            message.encoded_images.append(part["image_url"])
        else:
            message.texts.append(part["text"])
    return message


def stream(request, say, serial, truncated):
    """The events of the reply, and those that end it."""
    response = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": request.model, "output": []}
    events = [{"type": "response.created", "response": {**response, "status": "in_progress"}}]
    output = []

    def emit(item, empty, *deltas):
        place = {"output_index": len(output), "item_id": item["id"]}
        events.append({"type": "response.output_item.added", **place, "item": {**item, **empty}})
        events.extend({"type": f"response.{kind}", **place, **fields} for kind, fields in deltas)
        events.append({"type": "response.output_item.done", **place, "item": item})
        output.append(item)

    if say.reasoning:
        item = {"type": "reasoning", "id": f"rs_{serial}", "summary": [{"type": "summary_text", "text": say.reasoning}]}
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            item["encrypted_content"] = seal(say.reasoning)
        part = ("reasoning_summary_part.added", {"summary_index": 0, "part": {"type": "summary_text", "text": ""}})
        delta = ("reasoning_summary_text.delta", {"summary_index": 0, "delta": say.reasoning})
        emit(item, {"summary": [], "encrypted_content": None}, part, delta)
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "status": "completed"}
        delta = ("output_text.delta", {"content_index": 0, "delta": say.text, "logprobs": []})
        emit({**item, "content": content}, {"content": []}, delta)
    for number, (name, arguments) in enumerate(say.calls):
        namespace, _, name = name.rpartition(".")
        item = {"type": "function_call", "id": f"fc_{serial}_{number}", "call_id": f"call_{serial}_{number}"}
        item |= {"name": name, "arguments": arguments_text(arguments)} | ({"namespace": namespace} if namespace else {})
        emit(item, {"arguments": ""}, ("function_call_arguments.delta", {"delta": item["arguments"]}))
    reason = "max_output_tokens" if truncated else "content_filter" if say.filtered else say.finish
    status = "incomplete" if reason else "completed"
    response |= {"status": status, "output": output, "incomplete_details": reason and {"reason": reason}}
    if say.usage:
        cached = {"cached_tokens": say.cache_read_tokens, "cache_write_tokens": say.cache_write_tokens}
        response["usage"] = {
            "input_tokens": say.input_tokens,
            "input_tokens_details": cached,
            "output_tokens": say.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": say.input_tokens + say.output_tokens,
        }
    end = {"type": f"response.{status}", "response": response}
    for number, event in enumerate([*events, end]):
        event["sequence_number"] = number
    return events, [end]
