"""What differs between the CLIs: how each is started, how it takes messages, and what its output means."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vista_agents.clis.process import CliProcess, Json
from vista_agents.messages import Reply, Response, Usage
from vista_agents.models import Limits


@dataclass(frozen=True)
class Ready:
    """The CLI can take its first message. Within `limits`, it neither drops nor summarises any of the history."""

    model: str
    limits: Limits


@dataclass(frozen=True)
class Offered:
    """The CLI has listed the model's tools. The harness's keep their names, and any other is `foreign(name)`."""

    tools: frozenset[str]


@dataclass(frozen=True)
class Responded:
    """The model has responded. Its calls may be run only if it is `whole`. A token count of 0 means unreported."""

    response: Response
    usage: Usage
    whole: bool
    hour_writes: int = 0
    """How many of the cache writes last an hour."""
    rejection: str | None = None
    """The finish reason, if the provider refused or filtered the reply."""


@dataclass(frozen=True)
class Retrying:
    """A request failed, and the CLI will send it again."""

    error: CliError


@dataclass(frozen=True)
class Idle:
    """The CLI waits for a message: the model has stopped, or the CLI has given up on a request."""

    error: CliError | None = None


type Event = Ready | Offered | Responded | Retrying | Idle


class CliError(Exception):
    """A failed request as a CLI reports it, in the shape that `diagnose` reads."""

    def __init__(self, message: str, status_code: int | None = None) -> None:
        super().__init__(message)
        self.body, self.status_code = message, status_code


class UnusableCli(Exception):
    """The CLI does not start as it must, and trying again will not help."""


def foreign(name: str) -> str:
    """A name that no tool of the harness has, so that a call which the CLI will refuse is never run."""
    return f"cli:{name}"


class CliAdapter(ABC):
    """Translates between our messages and one process of a CLI."""

    writes_cache = True
    """False if each context will take one request, so that no cache would be read."""

    def __init__(self, process: CliProcess) -> None:
        self.process = process

    @abstractmethod
    def start(self, prompt: str, model: str | None) -> None:
        """Start the process. `Ready` follows."""

    @abstractmethod
    def send(self, messages: Sequence[Reply]) -> None:
        """Give an idle CLI a user's message."""

    @abstractmethod
    def read(self, line: Json) -> Iterator[Event]:
        """What a line of the CLI's output means."""
