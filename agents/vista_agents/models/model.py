"""A model, as a user names it."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from vista_agents.messages import Tool, Usage
from vista_agents.models.billing import CacheWatch
from vista_agents.models.clients import Client, can_reason, describe_client, endpoint_of, ignored_sampling
from vista_agents.models.connection import Connection
from vista_agents.models.conversation import Conversation
from vista_agents.models.endpoint import Endpoint
from vista_agents.models.faults import check_seconds
from vista_agents.models.prices import Prices, price
from vista_agents.models.providers import ANTHROPIC, CHAT, GOOGLE, OPENAI, Limits, limits_of, split_name
from vista_agents.protocols import Context, SetupError, require_extra
from vista_agents.traits import traits_of

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
SAMPLING_RANGES = {"temperature": ((int, float), 2), "top_p": ((int, float), 1), "sampling_seed": ((int,), 2**31 - 1)}

_connecting = threading.Lock()


class Model:
    """A model behind an API. It can be pickled, and shared between threads.

    Args:
        name: `PROVIDER:NAME`, such as `anthropic:claude-opus-5`, for any provider of pydantic-ai's; or a pydantic-ai
            model; or, with `base_url`, a bare name, for a server that speaks Chat Completions.
        base_url: Another server to speak that protocol to.
        api_key: The key, if it is not in the provider's environment variable.
        base_model: The model behind `name`, if that is an Azure deployment or any other name of a server's own.
        effort: One of `EFFORTS`. The default is that of the table of models, on every route.
        temperature, top_p, sampling_seed: How replies are sampled. One that the model would ignore is an error.
        prices: Dollars a million tokens: `input`, `output`, and optionally `cache_read` and `cache_write`.
        max_output_tokens: A cap on each reply, reasoning included.
        cache_ttl: How long Claude keeps the prompt cache: `1h`, which outlasts a long think, or `5m`.
        timeout: Seconds of silence after which an attempt has failed.
        patience: Seconds of failed attempts after which the run stops.
        backoff: Seconds before the first retry; each later wait is twice as long, up to a minute.
    """

    def __init__(
        self,
        name: str | Client,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        base_model: str | None = None,
        effort: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        sampling_seed: int | None = None,
        prices: Mapping[str, float] | None = None,
        max_output_tokens: int | None = None,
        cache_ttl: str = "1h",
        timeout: float = 1200.0,
        patience: float = 4 * 3600.0,
        backoff: float = 1.0,
    ) -> None:
        if effort is not None and effort not in EFFORTS:
            raise SetupError(f"Unknown effort {effort!r}. Valid: {', '.join(EFFORTS)}.")
        if max_output_tokens is not None and not (isinstance(max_output_tokens, int) and max_output_tokens > 0):
            raise SetupError(f"max_output_tokens is {max_output_tokens!r}; it must be a whole number above 0.")
        self.sampling = {"temperature": temperature, "top_p": top_p, "sampling_seed": sampling_seed}
        for setting, (kinds, most) in SAMPLING_RANGES.items():
            if (value := self.sampling[setting]) is not None and not (type(value) in kinds and 0 <= value <= most):
                kind = "number" if float in kinds else "whole number"
                raise SetupError(f"{setting} is {value!r}; it must be a {kind} from 0 to {most}.")
        if base_model is not None and not (isinstance(base_model, str) and base_model.strip()):
            raise SetupError(f"base_model is {base_model!r}; it must be a model's name, such as gpt-5.6-sol.")
        check_seconds(timeout=timeout, backoff=backoff)
        if not (isinstance(patience, int | float) and patience >= 0):
            raise SetupError(f"patience is {patience!r}; it must be a number of seconds, 0 or more.")
        if cache_ttl not in ("5m", "1h"):
            raise SetupError(f"cache_ttl is {cache_ttl!r}; it must be '5m' or '1h'.")
        self.built_with: dict[str, Any] | None = None
        """What tells a pydantic-ai model from another of the same name; `None` for a model that was named."""
        self._given: Client | None = None
        if name is None or isinstance(name, str | int | float):
            provider, self.model_name = split_name(str(name), bool(base_url))
            self.endpoint = Endpoint.parse(provider, base_url, api_key)
        elif base_url or api_key:
            raise SetupError(
                "A pydantic-ai model has its own server and key: give base_url and api_key to its provider."
            )
        else:
            self.endpoint = endpoint_of(name)
            provider, self.model_name = self.endpoint.provider, name.model_name
            self._given, self.built_with = name, describe_client(name)
        self.name = self.model_name if provider is CHAT else f"{provider.name}:{self.model_name}"
        self.base_model = base_model
        self.traits = traits_of(base_model or self.model_name)
        self.detail: str | None = self.traits.picture_limit.detail
        """The `detail` at which OpenAI's protocols are asked to read a picture."""
        self.cache_ttl, self.cache_watch = cache_ttl, CacheWatch()
        self.effort = effort or (self.traits.effort if self._given is None else None)
        self._must_reason = effort not in (None, "none") and provider is not CHAT
        self.prices = None if prices is None else Prices.parse(prices)
        self.max_output_tokens = max_output_tokens
        self.timeout = timeout
        self.patience = patience
        self.backoff = backoff
        self._connection: Connection | None = None

    def __repr__(self) -> str:
        return f"Model({self.name!r}, base_url={self.endpoint.url!r}, effort={self.effort!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_connection": None}

    @cached_property
    def limits(self) -> Limits:
        """The most that one request may hold."""
        return limits_of(self.endpoint.provider, self.base_model or self.model_name)

    @property
    def priced(self) -> bool:
        """Whether the cost of a request can be known."""
        return self.cost(Usage()) is not None

    def cost(self, usage: Usage, *, hour_writes: int = 0, reported: float | None = None) -> float | None:
        """One request's cost in US dollars: by the given prices, as the server `reported` it, or by the list price.

        It is `None` if there is none of these. `hour_writes` is how many of the cache writes last an hour.
        """
        if self.prices:
            return self.prices.cost(usage)
        if reported is not None:
            return reported
        provider, url = self.endpoint.provider.name, self.endpoint.url
        return price(provider, self.base_model or self.model_name, usage, base_url=url, hour_writes=hour_writes)

    def check(self) -> None:
        """Raise `SetupError` if the SDK or the key is missing, or the effort or sampling would be ignored."""
        provider = self.endpoint.provider
        self._require_packages()
        if self._given is None:
            self.endpoint.key()
        sampled = [setting for setting, value in self.sampling.items() if value is not None]
        if not (self._must_reason or sampled) and provider in (ANTHROPIC, OPENAI, GOOGLE, CHAT):
            return  # These need nothing but a key, and loading an SDK takes seconds.
        connection = self.connect()
        if self._must_reason and not can_reason(connection.client):
            raise SetupError(
                f"{self.name} is not known to reason, so effort {self.effort!r} would be ignored. Omit it or, if that "
                "name is a deployment's or a server's own, give the model behind it as base_model."
            )
        if sampled and (ignored := ignored_sampling(connection.client, connection.settings)):
            raise SetupError(
                f"{self.name} would ignore or refuse {' and '.join(ignored)} at effort {self.effort}. Omit that."
                + " Some models take temperature and top_p at effort none." * (self.effort not in (None, "none"))
            )

    def conversation(self, system: str, tools: Sequence[Tool], context: Context) -> Conversation:
        """Start an empty history. Its requests are counted, logged and paced through `context`."""
        return Conversation(self, system, tools, context)

    def connect(self) -> Connection:
        """The connection that all conversations share, made on first use in each process."""
        with _connecting:
            if self._connection is None or self._connection.pid != os.getpid():
                self._require_packages()
                wanted = {
                    "effort": self.effort,
                    "max_output_tokens": self.max_output_tokens,
                    "cache_ttl": self.cache_ttl,
                    "sampling": self.sampling,
                }
                self._connection = Connection(
                    self._given or self.model_name, self.endpoint, self.timeout, self.base_model, **wanted
                )
            return self._connection

    def close(self) -> None:
        """Close the connection. Using the model again opens another."""
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _require_packages(self) -> None:
        if self._given is None:
            self.endpoint.provider.require_sdk()
        else:
            require_extra("openai", "genai_prices", "httpx2")
