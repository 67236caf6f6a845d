"""The client of an ARC server. It paces its requests, and never repeats one that may have taken effect."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import requests

from vista_agents.storage.secrets import BLANK, blank, remember_secret

TIMEOUT_SECONDS = 30
REQUESTS_PER_MINUTE = 570
"""This is a little under the 600 that the API allows."""
MAX_RETRIES = 10
"""How often a request is sent again after status 429 (too many requests)."""
ANONYMOUS_KEY_ADVICE = (
    "Without ARC_API_KEY, the ARC Prize API offers only three games. "
    "Get a free key at https://arcprize.org/platform, set ARC_API_KEY to it, and try again."
)


class ServerError(OSError):
    """The ARC server could not be reached, or refused a request. `status` is its HTTP status, if it gave one."""

    status: int | None = None


def base_url() -> str:
    return (os.environ.get("ARC_BASE_URL") or "https://three.arcprize.org").rstrip("/")


class ArcApi:
    """A session with the server at `ARC_BASE_URL`. It holds the key and the cookies, and limits the request rate."""

    def __init__(self) -> None:
        self._url = base_url()
        rate = os.environ.get("VISTA_ARC_RATE") or str(REQUESTS_PER_MINUTE)
        if not rate.isdigit() or not int(rate):
            raise ValueError(f"VISTA_ARC_RATE is a whole number of requests a minute, not {rate!r}.")
        self._interval, self._due = 60 / int(rate), 0.0
        self._session = requests.Session()  # Its cookies keep us on the machine that holds our games.
        self._lock = threading.Lock()
        self.anonymous = False
        """Whether the server has given this session an anonymous key."""

    def request(self, route: str, body: dict[str, Any] | None = None) -> requests.Response:
        """GET a route under /api, or POST `body` to it."""
        remember_secret(self._key)
        return self._send(route, body, self._key)

    def json(self, route: str, body: dict[str, Any] | None = None) -> Any:
        return _json(self.request(route, body))

    def cookies(self) -> dict[str, str]:
        """Return the cookies that send a request to the same machine of the server as this session's requests."""
        with self._lock:
            return self._remember_cookies()

    def use_cookies(self, cookies: Mapping[str, str]) -> None:
        """Replace this session's cookies with those of another session."""
        with self._lock:
            self._session.cookies.clear()
            self._session.cookies.update(cookies)
            self._remember_cookies()

    def close(self) -> None:
        self._session.close()

    @cached_property
    def _key(self) -> str:
        if key := os.environ.get("ARC_API_KEY", "").strip():
            if not (key.isascii() and key.isprintable()):  # `requests` would print it in its error message.
                raise ServerError("ARC_API_KEY holds characters that no key has")
            return key
        try:
            key = str(_json(self._send("games/anonkey", None, ""))["api_key"])
        except (KeyError, TypeError):
            raise ServerError("the server gave no anonymous key (set ARC_API_KEY)") from None
        except ServerError as error:
            if error.status != 404:
                raise
            return ""  # A server of one's own gives out no keys, and asks for none.
        self.anonymous = True
        return key

    def _remember_cookies(self) -> dict[str, str]:
        """Return the cookies, and blank them from now on.

        Every answer brings new values, so only those that are shared, or that an error may repeat, are remembered.
        """
        cookies = {cookie.name: cookie.value or "" for cookie in self._session.cookies}
        for value in cookies.values():
            remember_secret(value)
        return cookies

    def _send(self, route: str, body: dict[str, Any] | None, key: str) -> requests.Response:
        headers = {"Accept": "application/json", **({"X-Api-Key": key} if key else {})}
        with self._lock:
            for retries in range(MAX_RETRIES + 1):
                time.sleep(max(0, self._due - time.monotonic()))
                self._due = time.monotonic() + self._interval
                response = self._attempt(f"{self._url}/api/{route}", body, headers)
                if response.status_code != 429:  # Only this status promises that the request had no effect.
                    break
                wait = response.headers.get("Retry-After", "")
                self._due += min(int(wait) if wait.isdigit() else 2**retries, 60)
            if response.status_code == 200:
                return response
            self._remember_cookies()
        for cookie in str(response.request.headers.get("Cookie", "")).split("; "):
            remember_secret(cookie.partition("=")[2])
        text = response.text.replace(key, BLANK) if key else response.text  # `blank` leaves very short keys alone.
        said = " ".join(blank(text).split())[:200]
        hint = " (check ARC_API_KEY)" if response.status_code in (401, 403) and not self.anonymous else ""
        error = ServerError(f"the server answered {route} with status {response.status_code}{hint}: {said}")
        error.status = response.status_code
        raise error

    def _attempt(self, url: str, body: dict[str, Any] | None, headers: dict[str, str]) -> requests.Response:
        method = "GET" if body is None else "POST"
        try:  # A redirect would carry the key to another host.
            response = self._session.request(
                method, url, json=body, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False
            )
        except requests.RequestException as error:
            raise ServerError(f"the server can't be reached, or did not answer ({type(error).__name__})") from error
        # Cookies from `use_cookies` have no domain, so a new value would not replace them.
        for cookie in response.cookies:
            with suppress(KeyError):
                self._session.cookies.clear("", "/", cookie.name)
        return response


def _json(response: requests.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise ServerError("the server's answer is not JSON (check ARC_BASE_URL)") from None
