"""Streamed requests to a model, made from synchronous code."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from vista_agents.messages import Tool
from vista_agents.models.clients import Client, build_client, innermost, request_settings
from vista_agents.models.endpoint import Endpoint
from vista_agents.models.history import Layout, mend_response

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import StreamedResponse

CONNECT_SECONDS = 15.0


@dataclass(repr=False)
class Attempt:
    """One request. It has a `stream` once the server starts to reply."""

    done: Future[None] = field(init=False)
    stream: StreamedResponse | None = None
    error: Exception | None = None

    def response(self) -> ModelResponse | None:
        """As much of the reply as has come."""
        return None if self.stream is None else mend_response(self.stream.get())


class Connection:
    """A pydantic-ai model, given or built from its name, with an event loop in another thread.

    The caller only waits on a future, so it may have a loop running itself, and Ctrl-C reaches it at once.
    """

    def __init__(
        self, model: str | Client, endpoint: Endpoint, timeout: float, base_model: str | None, **wanted: Any
    ) -> None:
        """`wanted` are the other arguments of `request_settings`."""
        import httpx2

        self.pid = os.getpid()
        self._shares_loop = not isinstance(model, str)
        if isinstance(model, str):
            http = httpx2.AsyncClient(
                auth=endpoint.login,
                timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
                limits=httpx2.Limits(max_connections=None, keepalive_expiry=30),
            )
            self.client = build_client(model, endpoint, http, timeout, base_model)
            self._loop = _LoopThread(http)
        else:
            self.client, self._loop = model, _shared_loop(self.pid)
        has_our_timeout = isinstance(model, str) and endpoint.provider.extra
        self.settings: Any = request_settings(self.client, timeout=None if has_our_timeout else timeout, **wanted)
        self.profile = innermost(self.client).profile
        self.layout = Layout.of(self.client, base_model)
        self.answered = False
        """Whether the server has ever sent an HTTP response."""

    def send(self, messages: Sequence[ModelMessage], tools: Sequence[Tool], *, writes_cache: bool = True) -> Attempt:
        """Start a request. Without `writes_cache`, the provider is asked not to cache its messages."""
        attempt, settings = Attempt(), self.settings
        if not writes_cache and "cache" in settings:
            # Claude caches only if it is asked to. OpenAI caches, and bills for it, unless it is told how much to.
            settings = settings | {"cache": settings["cache"] is True and {"messages": False}}
        attempt.done = asyncio.run_coroutine_threadsafe(
            self._stream(messages, tools, settings, attempt), self._loop.loop
        )
        return attempt

    def close(self) -> None:
        if not self._shares_loop:
            self._loop.close()

    async def _stream(
        self, messages: Sequence[ModelMessage], tools: Sequence[Tool], settings: Any, attempt: Attempt
    ) -> None:
        from pydantic_ai.direct import model_request_stream
        from pydantic_ai.exceptions import ModelEmptyResponseError
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.tools import ToolDefinition

        # Strict mode would rewrite the schemas, and differently for each provider.
        definitions = [
            ToolDefinition(
                name=t.name,
                description=t.description,
                parameters_json_schema=self.layout.schema(t.schema),
                strict=False,
            )
            for t in tools
        ]
        parameters = ModelRequestParameters(function_tools=definitions)
        try:
            async with model_request_stream(
                self.client, messages, model_settings=settings, model_request_parameters=parameters
            ) as stream:
                attempt.stream = stream
                if "pydantic_ai.models.openai" in sys.modules:
                    from vista_agents.models.chat import ChunkRepair

                    ChunkRepair.attach(stream)
                async for _ in stream:
                    pass
        except Exception as error:  # It is stored and not raised, since its text or a cause's may hold the key.
            attempt.error = error
        self.answered |= attempt.stream is not None or hasattr(attempt.error, "status_code")
        self.answered |= isinstance(attempt.error, ModelEmptyResponseError)


class _LoopThread:
    """An event loop that runs until it is closed or collected, and then closes its HTTP client."""

    def __init__(self, http: AsyncClient | None) -> None:
        self.loop = asyncio.new_event_loop()
        stop = asyncio.Event()
        self._thread = threading.Thread(target=_serve, args=(self.loop, stop, http), name="vista-model", daemon=True)
        self._thread.start()
        self._stop = weakref.finalize(self, self.loop.call_soon_threadsafe, stop.set)
        self._stop.atexit = False

    def close(self) -> None:
        self._stop()
        self._thread.join(timeout=2)


@cache
def _shared_loop(pid: int) -> _LoopThread:
    """The loop of every model that the user built, whose sockets outlive a run and stay with their first loop."""
    return _LoopThread(None)


def _serve(loop: asyncio.AbstractEventLoop, stop: asyncio.Event, http: AsyncClient | None) -> None:
    async def until_stopped() -> None:
        await stop.wait()
        if http is not None:
            await http.aclose()

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(until_stopped())
