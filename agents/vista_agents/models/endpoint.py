"""Where a model is served, and the credentials for that server."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from vista_agents.models.providers import Provider
from vista_agents.protocols import SetupError
from vista_agents.storage.secrets import remember_secret, reveal


@dataclass(frozen=True)
class Endpoint:
    """A server. `url` is `None` for the provider's own, and never holds a secret, so it is safe to show."""

    provider: Provider
    url: str | None = None
    login: tuple[str, str] | None = field(default=None, repr=False)
    given_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        remember_secret(self.given_key)
        if self.login:
            remember_secret(self.login[1] or self.login[0])
            remember_secret(base64.b64encode(":".join(self.login).encode()).decode())

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle through the constructor, so that a worker process blanks these secrets too."""
        return type(self), (self.provider, self.url, self.login, self.given_key)

    @property
    def locations(self) -> dict[str, str]:
        """An agent's `locations`: the base URL, if there is one."""
        return {"base_url": self.url} if self.url else {}

    @classmethod
    def parse(cls, provider: Provider, base_url: str | None, api_key: str | None) -> Endpoint:
        """Check a base URL, and take any `user:password@` out of it, since HTTP clients log their URLs."""
        api_key, base_url = reveal(api_key), reveal(base_url) or os.environ.get(provider.url_variable or "")
        if not base_url:
            return cls(provider, given_key=api_key)
        try:
            parts = urlsplit(base_url.strip())
            valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            valid = False
        if not valid or parts.query or parts.fragment:
            # The bad value is not shown, as it may hold a password.
            raise SetupError("The base URL must be http(s)://HOST[:PORT][/PATH], such as http://localhost:8000/v1.")
        login = (unquote(parts.username or ""), unquote(parts.password or "")) if "@" in parts.netloc else None
        return cls(provider, parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login, api_key)

    def key(self) -> str | None:
        """The key that was given, or else the environment's. `None` if the provider may do without one."""
        variables = self.provider.key_variables
        for source, value in [("api_key", self.given_key), *((name, os.environ.get(name)) for name in variables)]:
            if key := str(value or "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise SetupError(f"The key in {source} has a line break or a character that is not ASCII.")
                return key
        if not self.provider.needs_key:
            return None
        raise SetupError(f"No key for {self.provider.name} models: set {' or '.join(variables)}.")
