"""The VISTA agent, with a coding CLI in place of a model's API."""

from __future__ import annotations

import contextlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym

from vista_agents.clis.adapter import CliAdapter, UnusableCli
from vista_agents.clis.conversation import CliConversation
from vista_agents.clis.process import CliProcess
from vista_agents.messages import Usage
from vista_agents.models import price
from vista_agents.models.endpoint import Endpoint
from vista_agents.models.faults import check_seconds, summarise
from vista_agents.models.prices import Prices
from vista_agents.models.providers import Provider
from vista_agents.protocols import Context, InfrastructureFailure, SetupError, require_extra
from vista_agents.tool_agent import ToolAgent
from vista_agents.vista import play_episode


class CliAgent(ToolAgent, ABC):
    """A model that plays through the user's own CLI, on its login or key. Each context is a fresh process.

    Args:
        model: As the CLI names it. By default the CLI chooses, and the run keeps to that choice.
        effort: How hard the model reasons, in the CLI's words. By default it is that of the table of models.
        base_url: Another server that speaks the provider's protocol.
        api_key: A key to use in place of the CLI's login.
        cli_path: The program, if it is not on PATH.
        prices: Dollars a million tokens, in place of the list prices.
        timeout: Seconds of silence after which the CLI is started again.
        hold: Seconds of silence after a call, with its reply unfinished, after which the reply counts as cut.
        patience: Seconds of failed requests after which the run stops. A subscription's limit may last five hours.
        backoff: Seconds before the first retry, once the CLI has given up its own.
        **settings: Those of `ToolAgent`.
    """

    title: ClassVar[str]
    program_name: ClassVar[str]
    package: ClassVar[str]
    provider: ClassVar[Provider]
    metered = True

    def __init__(
        self,
        model: str | None = None,
        *,
        effort: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        cli_path: str | os.PathLike[str] | None = None,
        prices: Mapping[str, float] | None = None,
        timeout: float = 3600.0,
        hold: float = 120.0,
        patience: float = 6 * 3600.0,
        backoff: float = 1.0,
        **settings: Any,
    ) -> None:
        check_seconds(timeout=timeout, hold=hold, patience=patience, backoff=backoff)
        self.model = None if model is None else str(model).removeprefix(f"{self.provider.name}:")
        self._effort = effort
        self.endpoint = Endpoint.parse(self.provider, base_url, api_key)
        if self.endpoint.login:
            raise SetupError(f"{self.title} takes no user:password@ in its base URL. Give a key instead.")
        self.cli_path = cli_path
        self.prices = None if prices is None else Prices.parse(prices)
        self.timeout, self.hold, self.patience, self.backoff = timeout, hold, patience, backoff
        super().__init__(**settings)

    @abstractmethod
    def adapter(self, process: CliProcess) -> CliAdapter: ...

    @property
    def effort(self) -> str | None:
        """How hard the model reasons. It is `None`, and the CLI chooses, if the table does not know the model."""
        return self._effort or self.traits.effort

    @property
    def default_settings(self) -> dict[str, Any]:
        return super().default_settings | ({} if self._effort else {"effort": self.effort})

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        return {"model": self.model, "effort": self.effort} | super().settings

    @property
    def locations(self) -> dict[str, Any]:  # type: ignore[override]
        return self.endpoint.locations | super().locations

    @property
    def priced(self) -> bool:  # type: ignore[override]
        return self.cost_of(Usage()) is not None

    def cost_of(self, usage: Usage) -> float | None:
        return self.cost(self.model or "", usage, usage.cache_write_tokens)

    def cost(self, model: str, usage: Usage, hour_writes: int = 0) -> float | None:
        """What a request would cost through the API, even on a subscription."""
        if self.prices:
            return self.prices.cost(usage)
        name = model.removesuffix("[1m]")
        return price(self.provider.name, name, usage, base_url=self.endpoint.url, hour_writes=hour_writes)

    @property
    def program(self) -> str:
        wanted = str(Path(self.cli_path).expanduser().absolute()) if self.cli_path else self.program_name
        if not (found := shutil.which(wanted)):
            raise SetupError(
                f"{self.title} was not found: {wanted} is no program{'' if self.cli_path else ' on PATH'}. Install it "
                f"with `npm install -g {self.package}`, or give its place with --agent-arg cli_path=FILE."
            )
        return str(Path(found).absolute())

    def check(self) -> None:
        if self.switches.context == "window":
            raise SetupError(
                f"{self.title} cannot drop old turns, so it cannot play with a sliding window (the stages official, "
                "images and limits). Choose a later stage, or --agent vista."
            )
        if os.name != "posix":
            raise SetupError(f"Playing through {self.title} needs Linux or macOS. On Windows, use WSL.")
        require_extra("mcp", "mcp", "genai_prices", "pydantic_ai")
        _ = self.program

    def describe(self, problem: str) -> str:
        """What the CLI reported, under the CLI's name: short, and without a secret."""
        return f"{self.title}: {summarise(problem)}"

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        harness = self.open_harness(env, context)
        prompt, reached = self.system_prompt(harness.controls), False

        @contextlib.contextmanager
        def new_conversation() -> Iterator[CliConversation]:
            nonlocal reached
            # A CLI's default model, and what an alias means, change when it updates itself. A run keeps its first.
            model = next((event["model"] for event in context.transcript.events("cli")), self.model)
            with CliProcess(harness.tools) as process:
                adapter = self.adapter(process)
                adapter.writes_cache = not harness.brief.quiz or len(harness.tools) > 1
                conversation = CliConversation(self, adapter, harness.tools, context, reached=reached)
                context.transcript.write("cli", harness.turn, model=conversation.open(prompt, model))
                yield conversation
            reached = conversation.reached

        try:
            play_episode(harness, new_conversation)
        except UnusableCli as error:
            raise InfrastructureFailure("cli_unfit", f"{self.describe(f'refusing to play, as {error}')}.") from None
