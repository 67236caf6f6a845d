"""Google's Gemini API."""

from tests.support.model_server.script import (
    Limits,
    Message,
    Status,
    ToolCall,
    ToolSpec,
    read_parts,
    require,
    seal,
    unseal,
)

MODEL = "google:gemini-3.5-flash"
BASE = ""
ROUTE = ":streamGenerateContent"
STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def limits(model):
    return Limits(pictures=3000, bytes=100_000_000)


def error(code, message):
    return {"error": {"code": code, "message": message, "status": STATUSES.get(code, "INTERNAL")}}


def stream_error(code):
    return error(code, "Try again later.")


def overflow(of, found, limit):
    messages = {
        "tokens": f"The input token count ({found}) exceeds the maximum number of tokens allowed ({limit}).",
        "pictures": f"Unable to submit request because it has {found} images but the model only supports {limit}.",
        "bytes": f"Request payload size exceeds the limit: {limit} bytes.",
    }
    return Status(400, body=messages[of])


def parse(request):
    body = request.body
    request.model = request.path.rpartition("/")[2].partition(":")[0]
    request.system = "\n".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", ()))
    for group in body.get("tools", ()):
        for tool in group["functionDeclarations"]:
            schema = tool.get("parametersJsonSchema") or tool.get("parameters_json_schema", {})
            request.tools[tool["name"]] = ToolSpec(tool.get("description", ""), schema)
    for content in body["contents"]:
        require(content.get("parts"), "contents.parts must not be empty.")
        message = Message("assistant" if content["role"] == "model" else "user")
        shown = []
        for part in content["parts"]:
            if result := part.get("functionResponse"):
                (value,) = result["response"].values()
                texts = value if isinstance(value, list) else [value]
                images = [
                    (inner.get("inlineData") or inner["inline_data"])["data"] for inner in result.get("parts", ())
                ]
                request.messages.append(Message("tool", texts, images, call_id=result["id"]))
            elif message.role == "user":
                shown.append((part.get("text"), part.get("inlineData", {}).get("data")))
            else:
                read(part, message)
        read_parts(shown, message, request.messages)
        if message.role == "assistant" or message.texts or message.encoded_images:
            request.messages.append(message)


def read(part, message):
    if "thoughtSignature" in part:
        message.reasoning += unseal(part["thoughtSignature"])
    if call := part.get("functionCall"):
        require(message.calls or "thoughtSignature" in part, "Function call is missing a thought_signature.")
        message.calls.append(ToolCall(call["id"], call["name"], call.get("args", {})))
    elif not part.get("thought"):
        message.texts.append(part["text"])


def stream(request, say, serial, truncated):
    """The events of the reply, and those that end it. Gemini sends no call whose arguments it cannot parse."""
    malformed = any(isinstance(arguments, str) for _, arguments in say.calls)
    parts = [
        {"functionCall": {"id": f"call_{serial}_{number}", "name": name, "args": arguments}}
        for number, (name, arguments) in enumerate(() if malformed else say.calls)
    ]
    text = [{"text": say.text}] if say.text else []
    for signed in (parts or text)[:1]:
        signed["thoughtSignature"] = seal(say.reasoning)
    thought = [{"text": say.reasoning, "thought": True}] if say.reasoning else []

    def chunk(parts, output_tokens, **fields):
        usage = {
            "promptTokenCount": say.input_tokens,
            "cachedContentTokenCount": say.cache_read_tokens,
            "candidatesTokenCount": output_tokens - output_tokens // 2,
            "thoughtsTokenCount": output_tokens // 2,
            "totalTokenCount": say.input_tokens + output_tokens,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **fields}
        event = {"candidates": [candidate], "modelVersion": request.model, "responseId": f"resp_{serial}"}
        return event | ({"usageMetadata": usage} if say.usage else {})

    reason = "SAFETY" if say.filtered else "MALFORMED_FUNCTION_CALL" if malformed else "STOP"
    end = chunk([{"text": ""}], say.output_tokens, finishReason="MAX_TOKENS" if truncated else say.finish or reason)
    return [chunk([part], 0) for part in thought + text + parts], [end]
