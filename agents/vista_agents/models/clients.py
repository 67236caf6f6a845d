"""A pydantic-ai model for each provider, with reasoning and caching on, and storage and the SDK's retries off."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from vista_agents.models.endpoint import Endpoint

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.models import Model

type Builder = Callable[[str, Endpoint, AsyncClient, str | None], Model[Any]]


def _common(effort: str | None) -> dict[str, Any]:
    thinking = {None: True, "none": False}.get(effort, effort)
    return {"thinking": thinking, "thinking_summary": bool(thinking), "cache": True}


def _anthropic(name: str, endpoint: Endpoint, http: AsyncClient, effort: str | None) -> Model[Any]:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=endpoint.key(), base_url=endpoint.url, http_client=http, max_retries=0)
    settings: Any = _common(effort)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client), settings=settings)


def _openai(name: str, endpoint: Endpoint, http: AsyncClient, effort: str | None) -> Model[Any]:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(api_key=endpoint.key(), base_url=endpoint.url, http_client=http, max_retries=0)
    # The cache key sends one run's requests to one cache; parallel runs all start with the same prompt.
    settings: Any = {**_common(effort), "openai_store": False, "openai_prompt_cache_key": uuid.uuid4().hex}
    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client), settings=settings)


def _google(name: str, endpoint: Endpoint, http: AsyncClient, effort: str | None) -> Model[Any]:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(api_key=endpoint.key(), base_url=endpoint.url, http_client=http)
    settings: Any = _common(effort)
    return GoogleModel(name, provider=provider, settings=settings)


def _chat(name: str, endpoint: Endpoint, http: AsyncClient, effort: str | None) -> Model[Any]:
    from openai import AsyncOpenAI, omit
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    # The SDK fills these headers from the environment. They are meant for OpenAI, not for this server.
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    headers: dict[str, Any] = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], omit)
    key = endpoint.key() or "none"
    headers["Authorization"] = f"Bearer {key}"
    client = AsyncOpenAI(api_key=key, base_url=endpoint.url, default_headers=headers, http_client=http, max_retries=0)
    profile = OpenAIModelProfile(
        openai_chat_streaming_requires_finish_reason=True,  # Or a cut stream would pass for a whole one.
        openai_chat_streaming_repeats_usage_totals=True,  # Or a server's running totals would be added up.
        openai_chat_supports_max_completion_tokens=False,  # Ollama knows only `max_tokens`.
        openai_chat_function_tools_require_reasoning_off=False,  # True of OpenAI's server, not of a proxy.
    )
    # Nothing is known of the model, so it gets the effort as given, and no field that a strict server might refuse.
    settings: Any = {"openai_reasoning_effort": effort} if effort else {}
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client), profile=profile, settings=settings)


BUILDERS: dict[str, Builder] = {"anthropic": _anthropic, "openai": _openai, "google": _google, "chat": _chat}
