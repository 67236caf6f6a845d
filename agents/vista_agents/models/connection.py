"""Streamed requests, made from synchronous code."""

from __future__ import annotations

import asyncio
import os
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vista_agents.messages import Tool
from vista_agents.models.clients import BUILDERS
from vista_agents.models.endpoint import Endpoint

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import StreamedResponse
    from pydantic_ai.settings import ModelSettings

CONNECT_SECONDS = 15.0


@dataclass(repr=False)
class Attempt:
    """One request. It has a `stream` once the server starts to reply, and from then on it is billed."""

    done: Future[None] = field(init=False)
    stream: StreamedResponse | None = None
    error: Exception | None = None

    def response(self) -> ModelResponse | None:
        """As much of the reply as has come."""
        return None if self.stream is None else self.stream.get()


class Connection:
    """A client with an event loop in a thread of its own.

    The caller only waits on a future, so it may have a loop running itself, and Ctrl-C reaches it at once.
    """

    def __init__(
        self, name: str, endpoint: Endpoint, *, effort: str | None, max_output_tokens: int | None, timeout: float
    ) -> None:
        import httpx2

        http = httpx2.AsyncClient(
            auth=endpoint.login,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=30),
        )
        self.client = BUILDERS[endpoint.provider.name](name, endpoint, http, effort)
        self._settings: ModelSettings = {"max_tokens": max_output_tokens} if max_output_tokens else {}
        self.answered = False
        """Whether the server has ever sent an HTTP response."""
        self.pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        stop = asyncio.Event()
        self._thread = threading.Thread(target=_serve, args=(self._loop, stop, http), name="vista-model", daemon=True)
        self._thread.start()
        self._stop = weakref.finalize(self, self._loop.call_soon_threadsafe, stop.set)
        self._stop.atexit = False

    def send(self, messages: Sequence[ModelMessage], tools: Sequence[Tool]) -> Attempt:
        """Start a request."""
        attempt = Attempt()
        attempt.done = asyncio.run_coroutine_threadsafe(self._stream(messages, tools, attempt), self._loop)
        return attempt

    def close(self) -> None:
        self._stop()
        self._thread.join(timeout=2)

    async def _stream(self, messages: Sequence[ModelMessage], tools: Sequence[Tool], attempt: Attempt) -> None:
        from pydantic_ai.direct import model_request_stream
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.tools import ToolDefinition

        # Strict mode would rewrite the schemas, and differently for each provider.
        definitions = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.schema, strict=False)
            for t in tools
        ]
        parameters = ModelRequestParameters(function_tools=definitions)
        try:
            async with model_request_stream(
                self.client, messages, model_settings=self._settings, model_request_parameters=parameters
            ) as stream:
                attempt.stream = stream
                async for _ in stream:
                    pass
        except Exception as error:  # Kept and not raised: its text, and its causes', may hold the key.
            attempt.error = error
        self.answered |= attempt.stream is not None or hasattr(attempt.error, "status_code")


def _serve(loop: asyncio.AbstractEventLoop, stop: asyncio.Event, http: AsyncClient) -> None:
    async def until_stopped() -> None:
        await stop.wait()
        await http.aclose()

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(until_stopped())
