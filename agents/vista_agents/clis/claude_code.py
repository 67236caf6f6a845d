"""Claude Code, in print mode, speaking streams of JSON."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vista_agents.clis.adapter import (
    CliAdapter,
    CliError,
    Event,
    Idle,
    Offered,
    Ready,
    Responded,
    Retrying,
    UnusableCli,
    foreign,
)
from vista_agents.clis.agent import CliAgent
from vista_agents.clis.mcp_link import SERVER_NAME, encode
from vista_agents.clis.process import CliProcess, Json
from vista_agents.messages import Call, Reply, Response, Usage
from vista_agents.models import Limits
from vista_agents.models.providers import ANTHROPIC, MB
from vista_agents.protocols import SetupError

PREFIX = f"mcp__{SERVER_NAME}__"
EFFORTS = ("low", "medium", "high", "xhigh", "max")

# Do not add --bare: it ignores a subscription's login.
ARGUMENTS = (
    "--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--include-partial-messages",
    "--tools", "", "--strict-mcp-config", "--allowedTools", f"{PREFIX}*", "--permission-mode=dontAsk",
    "--setting-sources", "", "--disable-slash-commands", "--no-session-persistence",
)  # fmt: skip
SWITCHED_OFF = (
    # These would add to the model's context. For example, `@path` in the model's own notes would read that file.
    "ATTACHMENTS", "FILE_MENTIONS", "AUTO_MEMORY", "ORG_MEMORY", "CLAUDE_MDS", "ENVIRONMENT_INFO", "ADVISOR_TOOL",
    # These would send requests that we could not count, or send them to another model.
    "NONSTREAMING_FALLBACK", "REFUSAL_FALLBACK", "MODEL_ACCESS_FALLBACK", "NONESSENTIAL_TRAFFIC", "BACKGROUND_TASKS",
)  # fmt: skip
VARIABLES = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in SWITCHED_OFF} | {
    "DISABLE_COMPACT": "1",
    "ENABLE_PROMPT_CACHING_1H": "1",  # A long think outlasts the five-minute cache.
    "ENABLE_TOOL_SEARCH": "false",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "MAX_MCP_OUTPUT_TOKENS": "1000000",
}
USERS_SETTING = re.compile(
    r"MAX_THINKING_TOKENS|MCP_.*|CLAUDE(?!.*(AUTH|CONFIG_DIR|CERT|CLIENT_KEY|API_KEY|PROXY)|_CODE_USE_).*"
)
"""The variables that change how it plays, as against those that say how to reach and pay the provider."""


class ClaudeCodeAgent(CliAgent):
    """Plays through `claude`, on its login or on `ANTHROPIC_API_KEY`. See `CliAgent` for the arguments."""

    title = "Claude Code"
    program_name = "claude"
    package = "@anthropic-ai/claude-code"
    provider = ANTHROPIC

    def check(self) -> None:
        if self.effort is not None and self.effort not in EFFORTS:
            raise SetupError(f"Claude Code has no effort {self.effort!r}. Valid: {', '.join(EFFORTS)}.")
        super().check()

    def adapter(self, process: CliProcess) -> CliAdapter:
        return _ClaudeCode(self, process)


@dataclass
class _Message:
    """A reply that is still arriving."""

    usage: Json
    blocks: list[Json] = field(default_factory=list)
    stop_reason: str | None = None

    def to_event(self) -> Responded:
        count = {name: value for name, value in self.usage.items() if value}.get
        read, written = count("cache_read_input_tokens", 0), count("cache_creation_input_tokens", 0)
        output = count("output_tokens", 0) if self.stop_reason else 0
        calls = tuple(Call(b["id"], _name(b["name"]), b["input"]) for b in self.blocks if b["type"] == "tool_use")
        text, reasoning = ("".join(block.get(key, "") for block in self.blocks) for key in ("text", "thinking"))
        whole = self.stop_reason in ("tool_use", "end_turn", "stop_sequence")
        response = Response(text, reasoning, calls, cut=not whole and self.stop_reason is not None)
        usage = Usage(count("input_tokens", 0) + read + written, output, read, written)
        hour_writes = count("cache_creation", {}).get("ephemeral_1h_input_tokens") or 0
        return Responded(response, usage, whole, hour_writes, "refusal" if self.stop_reason == "refusal" else None)


class _ClaudeCode(CliAdapter):
    def __init__(self, agent: ClaudeCodeAgent, process: CliProcess) -> None:
        super().__init__(process)
        self._agent = agent
        self._message: _Message | None = None

    def start(self, prompt: str, model: str | None) -> None:
        agent, process = self._agent, self.process
        (prompt_file := process.folder / "prompt").write_text(prompt, "utf-8")
        server = {"command": process.relay[0], "args": process.relay[1:], "alwaysLoad": True}
        options = {
            "system-prompt-file": prompt_file,
            "mcp-config": json.dumps({"mcpServers": {SERVER_NAME: server}}),
            "model": model,
            "effort": agent.effort,
        }
        given = {"ANTHROPIC_BASE_URL": agent.endpoint.url, "ANTHROPIC_API_KEY": agent.endpoint.given_key}
        given["DISABLE_PROMPT_CACHING"] = None if self.writes_cache else "1"
        inherited = {name: value for name, value in os.environ.items() if not USERS_SETTING.fullmatch(name)}
        process.start(
            [agent.program, *ARGUMENTS, *(f"--{name}={value}" for name, value in options.items() if value)],
            inherited | VARIABLES | {name: value for name, value in given.items() if value},
        )
        request = {"subtype": "get_context_usage", "detail": "summary"}
        process.write({"type": "control_request", "request_id": "context", "request": request})

    def send(self, messages: Sequence[Reply]) -> None:
        content: list[Json] = []
        for message in messages:
            content.append({"type": "text", "text": message.text})
            for picture in message.pictures:
                source = {"type": "base64", "media_type": "image/png", "data": encode(picture.png)}
                content += [{"type": "text", "text": picture.label}, {"type": "image", "source": source}]
        self.process.write({"type": "user", "message": {"role": "user", "content": content}})

    def read(self, line: Json) -> Iterator[Event]:
        match line:
            case {"type": "control_response", "response": {"response": {"memoryFiles": [{"path": path}, *_]}}}:
                raise UnusableCli(f"it would show the model {path}.")
            case {"type": "control_response", "response": {"response": {"model": model, "rawMaxTokens": window}}}:
                # Past this many pictures it silently drops the oldest; and it keeps the top of the window to itself.
                yield Ready(model, Limits(600 if window > 200_000 else 100, 20 * MB, window * 9 // 10))
            case {"type": "control_response", "response": response}:
                raise UnusableCli(f"it does not say how large its context is: {response.get('error')}. Update it.")
            case {"type": "system", "subtype": "init", "tools": tools}:
                yield Offered(frozenset(map(_name, tools)))
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                yield from self._finish()
                self._message = _Message(message.get("usage") or {})
            case {"type": "assistant", "message": message} if self._message and message["model"] != "<synthetic>":
                self._message.blocks += message["content"]
            case {"type": "stream_event", "event": {"type": "message_delta"} as event} if self._message:
                self._message.usage |= {name: value for name, value in (event.get("usage") or {}).items() if value}
                self._message.stop_reason = event["delta"].get("stop_reason")
            case {"type": "stream_event", "event": {"type": "message_stop"}}:
                yield from self._finish()
            case {"type": "system", "subtype": "api_retry"}:
                yield from self._finish()
                yield Retrying(CliError(str(line.get("error")), line.get("error_status")))
            case {"type": "result"}:
                yield from self._finish()
                yield Idle(_error(line) if line.get("is_error") else None)  # Even with the subtype "success".

    def _finish(self) -> Iterator[Responded]:
        message, self._message = self._message, None
        if message is not None:
            yield message.to_event()


def _name(name: str) -> str:
    return name.removeprefix(PREFIX) if name.startswith(PREFIX) else foreign(name)


def _error(result: Json) -> CliError:
    text = str(result.get("result") or result.get("errors") or result.get("subtype"))
    if "/login" in text:
        return CliError(f"{text}. Log in with `claude auth login`, or set ANTHROPIC_API_KEY.", 401)
    return CliError(text, result.get("api_error_status"))
