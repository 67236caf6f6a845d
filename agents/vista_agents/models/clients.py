"""Building a pydantic-ai model from a name, choosing its settings, and describing one that the user built."""

from __future__ import annotations

import inspect
import os
import re
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from vista_agents.models.endpoint import Endpoint
from vista_agents.models.providers import AZURE, BEDROCK, CHAT, OPENROUTER, find_provider
from vista_agents.protocols import SetupError
from vista_agents.storage.secrets import blank, remember_secret
from vista_agents.traits import traits_of

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.models import Model

type Client = Model[Any]
"""A pydantic-ai model."""
SAMPLING = {"temperature": "temperature", "top_p": "top_p", "sampling_seed": "seed"}
"""Our settings for sampling, with pydantic-ai's names for them."""


def build_client(name: str, endpoint: Endpoint, http: AsyncClient, timeout: float, base_model: str | None) -> Client:
    """The model of this name. Raises `SetupError` if its SDK, its credentials or its region are missing."""
    provider, known_as = endpoint.provider, base_model or name
    # On Chat Completions, OpenAI's models lose their reasoning between calls, and the newer refuse it beside tools.
    responses = provider is AZURE and (traits := traits_of(known_as)).maker == "openai" and traits.effort
    try:
        from pydantic_ai.models import infer_model

        if provider is CHAT or provider is OPENROUTER:
            client = _compatible_client(known_as, endpoint, http)
        else:
            prefix = "azure-responses" if responses else provider.name
            client = infer_model(f"{prefix}:{known_as}", lambda prefix: _provider(prefix, endpoint, http, timeout))
        renamed: Any = type(client)
        return renamed(name, provider=client.provider, profile=client.profile) if base_model else client
    except ImportError as error:
        group = re.search(r"pydantic-ai-slim\[[\w,-]+\]", str(error))
        advice = f'Run: pip install "{group[0]}"' if group else str(error)
        problem = f"The SDK for {provider.name} models is not installed. {advice}"
    except SetupError:
        raise
    except Exception as error:  # Each SDK has errors of its own for credentials that it cannot find.
        problem = f"{provider.name}:{name} cannot be used: {blank(str(error))}"
    raise SetupError(problem)


def _provider(prefix: str, endpoint: Endpoint, http: AsyncClient, timeout: float) -> Any:
    from pydantic_ai.providers import infer_provider, infer_provider_class

    key = endpoint.key()
    if not (endpoint.provider.extra or key):
        return infer_provider(prefix)
    if prefix.startswith("gateway/"):
        from pydantic_ai.providers.gateway import gateway_provider

        return gateway_provider(prefix.removeprefix("gateway/"), api_key=key)
    arguments: dict[str, Any] = {"api_key": key}
    if endpoint.url:
        arguments["azure_endpoint" if prefix.startswith("azure") else "base_url"] = endpoint.url
    if endpoint.provider is BEDROCK:
        arguments["aws_read_timeout"] = timeout
    elif endpoint.provider.extra:
        arguments["http_client"] = http
    return infer_provider_class(prefix)(**arguments)


def _compatible_client(name: str, endpoint: Endpoint, http: AsyncClient) -> Client:
    from openai import AsyncOpenAI, omit
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from vista_agents.models.chat import PROFILE, CompatibleModel

    # The SDK fills these headers from the environment. They are meant for OpenAI, not for this server.
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    headers: dict[str, Any] = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], omit)
    key, url = endpoint.key() or "none", endpoint.url or "https://openrouter.ai/api/v1"
    headers["Authorization"] = f"Bearer {key}"
    client = AsyncOpenAI(api_key=key, base_url=url, default_headers=headers, http_client=http)
    if endpoint.provider is OPENROUTER or (urlsplit(url).hostname == "openrouter.ai" and "/" in name):
        return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
    return CompatibleModel(name, provider=OpenAIProvider(openai_client=client), profile=PROFILE)


def innermost(client: Client) -> Client:
    """The model inside any wrappers, or the first choice among fallbacks."""
    inner = getattr(client, "wrapped", None) or next(iter(getattr(client, "models", ())), None)
    return client if inner is None else innermost(inner)


def is_a(client: Client, *class_names: str) -> bool:
    """`isinstance` for the innermost model, without importing SDKs that may not be installed."""
    return any(kind.__name__ in class_names for kind in type(innermost(client)).__mro__)


def can_reason(client: Client) -> bool:
    """Whether pydantic-ai knows how to set this model's effort."""
    profile = innermost(client).profile
    return bool(profile.get("supports_thinking") or profile.get("thinking_always_enabled"))


def request_settings(
    client: Client,
    *,
    effort: str | None,
    max_output_tokens: int | None,
    cache_ttl: str,
    sampling: Mapping[str, Any],
    timeout: float | None,
) -> dict[str, Any]:
    """Reasoning and caching on, storage and the SDK's own retries off. What the model itself sets is left alone."""
    inner = innermost(client)
    defaults: dict[str, Any] = {}
    given: dict[str, Any] = {"max_tokens": max_output_tokens} if max_output_tokens else {}
    given |= {SAMPLING[name]: value for name, value in sampling.items() if value is not None}
    if not is_a(client, "BedrockConverseModel", "FunctionModel", "TestModel"):
        defaults |= {"max_retries": 0} | ({"timeout": timeout} if timeout else {})
    if is_a(client, "CompatibleModel"):
        # Nothing is known of the model, so it gets the effort as given, and no field that a strict server might refuse.
        return defaults | given | ({"openai_reasoning_effort": effort} if effort else {})
    if can_reason(client):
        defaults |= {"thinking": True, "thinking_summary": effort != "none"}
        given |= {"thinking": effort != "none" and effort} if effort else {}
    elif effort not in (None, "none") and is_a(client, "OpenAIResponsesModel", "OpenAIChatModel"):
        given["openai_reasoning_effort"] = effort  # The table of models has one that pydantic-ai does not know yet.
    if is_a(client, "OpenAIResponsesModel"):
        # The cache key sends one run's requests to one cache; parallel runs all start with the same prompt.
        defaults |= {"openai_store": False, "openai_prompt_cache_key": uuid.uuid4().hex}
    own = {**(inner.settings or {}), **(client.settings or {})}
    if not any("cache" in name for name in own):
        defaults["cache"] = cache_ttl if cache_ttl in inner.profile.get("supported_cache_retentions", ()) else True
    return {name: value for name, value in defaults.items() if name not in own} | given


def ignored_sampling(client: Client, settings: Any) -> list[str]:
    """The sampling settings among these that pydantic-ai would drop, or that it knows the model not to take."""
    from pydantic_ai.models import ModelRequestParameters

    inner = innermost(client)
    profile: Mapping[str, Any] = inner.profile
    with warnings.catch_warnings(action="ignore"):
        kept = inner.prepare_request(settings, ModelRequestParameters())[0] or {}
    effort = settings.get(
        "openai_reasoning_effort", settings.get("thinking", profile.get("thinking_enabled_by_default"))
    )
    flags = ["anthropic_disallows_sampling_settings", "google_ignores_sampling_params"]
    if profile.get("thinking_always_enabled") or effort not in (None, False, "none"):
        flags += ["openai_supports_reasoning", "anthropic_restricts_sampling_with_thinking"]
    ignored = {*inner.unsupported_settings, *profile.get("openai_unsupported_model_settings", ())}
    ignored |= {"temperature", "top_p"} if any(map(profile.get, flags)) else set()
    ignored |= {"seed"} if flags[0] in profile else set()  # Claude has no seed, whoever sells it.
    return [ours for ours, name in SAMPLING.items() if name in settings and (name in ignored or name not in kept)]


def endpoint_of(client: Client) -> Endpoint:
    """Where a model that the user built is served. Its key is blanked from here on."""
    from pydantic_ai.models import Model

    if not isinstance(client, Model):
        raise SetupError(f"A model is a name or a pydantic-ai Model, not a {type(client).__name__}.")
    key = getattr(getattr(innermost(client), "client", None), "api_key", None)
    remember_secret(key if isinstance(key, str) else None)
    provider = find_provider(client.system)
    with suppress(SetupError):
        if client.base_url:
            return Endpoint.parse(provider, client.base_url, None)
    return Endpoint(provider)


def describe_client(client: Client) -> dict[str, Any]:
    """What tells a model that the user built from another: its class, and all but the connection it was made with."""
    from pydantic_ai.models import Model

    def described(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(described, value))
        return describe_client(value) if isinstance(value, Model) else value

    kind, state = type(client), vars(client)
    found = {"class": f"{kind.__module__}.{kind.__qualname__}", "name": f"{client.system}:{client.model_name}"}
    for name in ("settings", "profile", "wrapped", "models", *inspect.signature(kind).parameters):
        value = state.get(f"_{name}", state.get(name))
        is_providers = inspect.ismethod(value) and name == "profile"
        if value is not None and not is_providers and not name.endswith(("provider", "client")):
            found[name] = described(value)
    return found
