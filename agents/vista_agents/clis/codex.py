"""Codex, through its app server: unlike `codex exec`, that reports the model's tools and each request's usage."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version

from vista_agents.clis import codex_setup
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
from vista_agents.models import EFFORTS
from vista_agents.models.providers import OPENAI
from vista_agents.protocols import SetupError
from vista_agents.traits import PictureLimit, Traits

NAMESPACE = f"mcp__{SERVER_NAME}"
RESOURCE_TOOLS = frozenset(
    foreign(f"functions.{name}") for name in ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
)
"""Codex adds these to any MCP server. Ours is the only one, and has no resources."""
COUNTS = ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens")
STATUSES = {
    "contextWindowExceeded": 413,
    "unauthorized": 401,
    "modelNotFound": 404,
    **dict.fromkeys(("usageLimitExceeded", "rateLimitExceeded"), 429),
    **dict.fromkeys(("serverOverloaded", "internalServerError", "flexUnavailable", "policyCapacityUnavailable"), 503),
}
"""Codex's names for errors, as HTTP would put them. Any that is not here is a refusal."""


class CodexAgent(CliAgent):
    """Plays through `codex`, on its login or on a key. See `CliAgent` for the arguments."""

    title = "Codex"
    program_name = "codex"
    package = "@openai/codex"
    provider = OPENAI

    def check(self) -> None:
        super().check()
        model = self.find_model(self.model)
        if not model.get("use_responses_lite", True):
            raise SetupError(
                f"Codex does not show which tools it gives {model['slug']}, so they cannot be checked. "
                f"Choose a newer model, or --agent vista --model openai:{model['slug']}."
            )
        efforts = [level["effort"] for level in model["supported_reasoning_levels"] if level["effort"] in EFFORTS]
        if self.effort is not None and self.effort not in efforts:
            raise SetupError(f"{model['slug']} has no effort {self.effort!r}. Valid: {', '.join(efforts)}.")
        self.key()

    def _row(self) -> Traits:
        """Codex scales pictures down by itself, to less than its models take."""
        return replace(super()._row(), picture_limit=PictureLimit(2048, None, 2500))

    def adapter(self, process: CliProcess) -> CliAdapter:
        return _Codex(self, process)

    def find_model(self, name: str | None) -> Json:
        if name is not None and name not in self._models:
            raise SetupError(f"This Codex has no model {name!r}. Update it, or choose from {', '.join(self._models)}.")
        return self._models[name or next(iter(self._models))]

    def key(self) -> str | None:
        """The key to use, or `None` for the login, which is never sent to another server."""
        if key := self.endpoint.given_key or os.environ.get("CODEX_API_KEY"):
            return replace(self.endpoint, given_key=key).key()
        login = codex_setup.users_home() / "auth.json"
        if not self.endpoint.url and (login.exists() or os.environ.get("CODEX_ACCESS_TOKEN")):
            return None
        if not self.endpoint.url and not os.environ.get("OPENAI_API_KEY"):
            raise SetupError(
                f"Codex has no login in {login}. Run `codex login` (with `-c cli_auth_credentials_store=file` if it "
                "uses a keyring), or set OPENAI_API_KEY."
            )
        return self.endpoint.key()

    @cached_property
    def _models(self) -> dict[str, Json]:
        return codex_setup.bundled_models(self.program)


class _Codex(CliAdapter):
    def __init__(self, agent: CodexAgent, process: CliProcess) -> None:
        super().__init__(process)
        self._agent = agent
        self._items: list[Json] = []
        """The items of the current response that have arrived so far."""
        self._reported = self._total = [0] * len(COUNTS)

    def start(self, prompt: str, model: str | None) -> None:
        agent, process = self._agent, self.process
        self._prompt, self._model = prompt, agent.find_model(model)
        home, key = process.folder / "codex", agent.key()
        url = key and (agent.endpoint.url or "https://api.openai.com/v1")
        codex_setup.write_home(home, self._model, agent.effort, process.relay, url)
        environment = codex_setup.environment(home) | ({codex_setup.KEY_VARIABLE: key} if key else {})
        process.start([agent.program, "app-server", "--strict-config"], environment)
        client = {"name": "vista_gym", "version": version("vista-gym")}
        self._request("initialize", clientInfo=client, capabilities={"experimentalApi": True})

    def send(self, messages: Sequence[Reply]) -> None:
        content: list[Json] = []
        for message in messages:
            # `$name` in the model's notes would bring it one of the user's skills. In JSON, this is the same text.
            content.append({"type": "text", "text": message.text.replace("$", r"\u0024")})
            for picture in message.pictures:
                url = f"data:image/png;base64,{encode(picture.png)}"
                content += [{"type": "text", "text": picture.label}, {"type": "image", "url": url}]
        self._request("turn/start", threadId=self._thread, input=content)

    def read(self, line: Json) -> Iterator[Event]:
        match line:
            case {"id": request, "error": error}:
                raise UnusableCli(f"its {request} failed: {error.get('message')}")
            case {"id": _, "method": method}:
                raise UnusableCli(f"it asks for {method}, which nobody is here to give.")
            case {"id": "initialize"}:
                self._start_thread()
            case {"id": "thread/start", "result": {"instructionSources": [path, *_]}}:
                raise UnusableCli(f"it would show the model {path}.")
            case {"id": "thread/start", "result": result}:
                self._thread = result["thread"]["id"]
                # It summarises the history by itself at nine tenths of the window.
                limits = replace(OPENAI.limits, context_tokens=codex_setup.window_of(self._model) * 85 // 100)
                yield Ready(result["model"], limits)
            case {"method": "rawResponseItem/completed", "params": {"item": {"tools": tools}}}:
                yield Offered(frozenset(_tool_names(tools)) - RESOURCE_TOOLS)
            case {"method": "rawResponseItem/completed", "params": {"item": item}}:
                if item["type"] in ("reasoning", "function_call") or item.get("role") == "assistant":
                    self._items.append(item)
            case {"method": "rawResponse/completed", "params": params}:
                yield self._to_event([(params.get("usage") or {}).get(name, 0) for name in COUNTS], whole=True)
            case {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": total}}}:
                self._total = [total.get(name, 0) for name in COUNTS]
            case {"method": "error", "params": params}:
                yield from self._failed(_error(params["error"]), retrying=params["willRetry"])
            case {"method": "turn/completed", "params": {"turn": turn}}:
                yield Idle(_error(turn["error"]) if turn.get("error") and not _is_cut(turn["error"]) else None)

    def _request(self, method: str, **params: object) -> None:
        self.process.write({"id": method, "method": method, "params": params})

    def _start_thread(self) -> None:
        self.process.write({"method": "initialized"})
        self._request(
            "thread/start",
            baseInstructions=self._prompt,
            ephemeral=True,
            environments=[],  # No file system and no shell, whatever the tools.
            sandbox="read-only",
            approvalPolicy="never",
            experimentalRawEvents=True,
        )

    def _failed(self, error: CliError, *, retrying: bool) -> Iterator[Event]:
        # A reply that did not complete is counted, if at all, only in the thread's total.
        counts = [max(0, total - reported) for total, reported in zip(self._total, self._reported, strict=True)]
        cut = _is_cut({"message": error.body})
        if self._items or any(counts) or cut:
            rejection = "content_filter" if "content_filter" in error.body else None
            yield replace(self._to_event(counts, whole=False, cut=cut), rejection=rejection)
        if retrying:
            yield Retrying(error)

    def _to_event(self, counts: list[int], *, whole: bool, cut: bool = False) -> Responded:
        items, self._items = self._items, []
        self._reported = [sum(pair) for pair in zip(self._reported, counts, strict=True)]
        text, reasoning = (
            "".join(part.get("text", "") for item in items if item["type"] == kind for part in item[key])
            for kind, key in (("message", "content"), ("reasoning", "summary"))
        )
        calls = tuple(
            Call(item["call_id"], _name(item.get("namespace"), item["name"]), item["arguments"])
            for item in items
            if item["type"] == "function_call"
        )
        return Responded(Response(text, reasoning, calls, cut), Usage(*counts), whole)


def _name(namespace: str | None, name: str) -> str:
    return name if namespace == NAMESPACE else foreign(f"{namespace or 'functions'}.{name}")


def _tool_names(tools: Sequence[Json], namespace: str | None = None) -> Iterator[str]:
    for tool in tools:
        if tool["type"] == "namespace":
            yield from _tool_names(tool["tools"], tool["name"])
        else:
            yield _name(namespace, tool.get("name") or tool["type"])


def _is_cut(error: Json) -> bool:
    return "Incomplete response" in error["message"]


def _error(error: Json) -> CliError:
    message = " ".join(filter(None, (error["message"], error.get("additionalDetails"))))
    match error.get("codexErrorInfo"):
        case dict(info):
            status = next(iter(info.values())).get("httpStatusCode")
        case "other" | None:
            named = re.search(r"\bstatus:? (\d{3})\b", message)
            status = int(named[1]) if named else 400 if "invalid_request_error" in message else None
        case name:
            status = 402 if "quota" in message.lower() else STATUSES.get(name, 400)
    return CliError(message, status)
