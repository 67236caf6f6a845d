"""The table of what differs between providers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from vista_agents.models.prices import context_window
from vista_agents.protocols import SetupError, require_extra
from vista_agents.traits import traits_of

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    """The most that one request may hold. `context_tokens` is `None` if the model's window is not known."""

    pictures: int
    request_bytes: int
    context_tokens: int | None = None


@dataclass(frozen=True)
class Provider:
    """Who serves a model, under pydantic-ai's name for them. The defaults are what is assumed of any other."""

    name: str
    extra: str | None = None
    """Our extra that brings its SDK."""
    key_variables: tuple[str, ...] = ()
    url_variable: str | None = None
    limits: Limits = Limits(500, 20 * MB)
    """The route's own. A model may take fewer pictures."""
    picture_tokens: int = 576
    """The tokens that even a small picture may cost."""
    needs_key: bool = False

    def require_sdk(self) -> None:
        """Raise `SetupError` if the extra that speaks to this provider is not installed."""
        sdk = [{"google": "google.genai", "bedrock": "boto3"}.get(self.extra, self.extra)] if self.extra else []
        require_extra(self.extra or "openai", *sdk, "pydantic_ai", "genai_prices")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy by name, since providers are compared by identity."""
        return find_provider, (self.name,)


ANTHROPIC = Provider(
    "anthropic", "anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", Limits(600, 32 * MB), 0, needs_key=True
)
OPENAI = Provider(
    "openai", "openai", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", Limits(1500, 512 * MB), 255, needs_key=True
)
GOOGLE = Provider(
    "google",
    "google",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "GOOGLE_GEMINI_BASE_URL",
    Limits(3600, 100 * MB),
    1120,
    needs_key=True,
)
OPENROUTER = Provider(
    "openrouter", "openai", ("OPENROUTER_API_KEY",), None, Limits(3600, 20 * MB), 1120, needs_key=True
)
AZURE = Provider(
    "azure", "openai", ("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT", Limits(50, 20 * MB), 255, needs_key=True
)
BEDROCK = Provider("bedrock", "bedrock", ("AWS_BEARER_TOKEN_BEDROCK",), limits=Limits(100, 20 * MB))
VERTEX = Provider("google-cloud", "google", limits=Limits(3000, 20 * MB), picture_tokens=GOOGLE.picture_tokens)
# Anyone may run a Chat Completions server, so it has a variable of its own and never sees an OpenAI key.
CHAT = Provider("chat", "openai", ("VISTA_API_KEY",))

PREFIXES = {
    "anthropic": ANTHROPIC,
    "openai": OPENAI,
    "google": GOOGLE,
    "gemini": GOOGLE,
    "openrouter": OPENROUTER,
    "azure": AZURE,
    "azure-responses": replace(AZURE, name="azure-responses"),
    "bedrock": BEDROCK,
    "google-cloud": VERTEX,
    "vertex": VERTEX,
}
"""The prefixes that name a provider even beside a base URL. There, `mistral:7b` is a model of Ollama's."""


@cache
def find_provider(name: str) -> Provider:
    """The table's entry for a provider, or one with the defaults."""
    return CHAT if name == CHAT.name else PREFIXES.get(name) or Provider(name)


def split_name(name: str, has_base_url: bool) -> tuple[Provider, str]:
    """The provider that a model's name selects, and the name that the provider knows it by."""
    prefix, _, rest = name.strip().partition(":")
    prefix, rest = prefix.lower(), rest.strip()
    if has_base_url and prefix and prefix not in PREFIXES:
        return CHAT, name.strip()
    if rest and (prefix in PREFIXES or _is_pydantic_ai_provider(prefix)):
        return find_provider(prefix), rest
    raise SetupError(
        f"Model {name!r} is not PROVIDER:NAME, with PROVIDER one of {', '.join(PREFIXES)} or another of pydantic-ai's. "
        "A bare name needs the base URL of an OpenAI-compatible server."
    )


def _is_pydantic_ai_provider(prefix: str) -> bool:
    require_extra("agents", "pydantic_ai")
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.providers import infer_provider_class

    try:
        infer_provider_class(prefix)
    except ImportError:  # Building the model names the missing SDK.
        return True
    except (ValueError, UserError):
        return False
    return True


def limits_of(provider: Provider, model_name: str) -> Limits:
    """The lower of the route's limits and the model's, with the model's window if the price list has it."""
    traits = traits_of(model_name)
    # Whoever runs a compatible server sets its window, whatever the model could take.
    window = None if provider is CHAT else context_window(provider.name, model_name)
    makers_window = traits.maker and context_window(traits.maker, model_name.rpartition("/")[2])
    is_small = (window or makers_window or 0) <= 200_000
    pictures = min(provider.limits.pictures, (is_small and traits.pictures_in_small_window) or traits.pictures)
    return replace(provider.limits, pictures=pictures, context_tokens=window)
