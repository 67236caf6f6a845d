"""A run's agent: making it from a name, and saying which agent it is."""

from __future__ import annotations

import copy
import importlib
import inspect
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from vista_agents.protocols import Agent, SetupError
from vista_gym.names import unknown
from vista_gym.runs.identity import Describer, shorten
from vista_gym.wrappers.stack import qualified_name

AGENTS = {
    "vista": "vista_agents.vista:VistaAgent",
    "explorer": "vista_agents.baselines.explorer:ExplorerAgent",
    "reader": "vista_gym.suites.probe.reader:ReaderAgent",
    "solver": "vista_gym.suites.gen.solver:SolverAgent",
    "random": "vista_agents.baselines.policy:RandomAgent",
    "policy": "vista_agents.baselines.policy:PolicyAgent",
    "claude-code": "vista_agents.clis.claude_code:ClaudeCodeAgent",
    "codex": "vista_agents.clis.codex:CodexAgent",
    "command": "vista_gym.serving.command:CommandAgent",
    "mcp": "vista_agents.mcp_server:McpAgent",
}
"""The short names. A class that is not here may give itself one, as its own `short_name`."""
DEFAULT_AGENT = "vista"


class AgentSpec:
    """An agent as the user gave it: an object, a name, `module:Class`, or `{"name": ..., **arguments}`."""

    def __init__(self, given: Agent | str | Mapping[str, Any]) -> None:
        self._object = None if isinstance(given, str | Mapping) else given
        self._has_earlier_defaults = False
        self.arguments: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {}
        self.name = str(given if isinstance(given, str) else self.arguments.pop("name", DEFAULT_AGENT)).strip()
        Describer().describe("agent", self.arguments, verbatim=True)  # Its secrets are blanked from here on.

    def __repr__(self) -> str:
        return f"AgentSpec({self.name if self._object is None else qualified_name(self._object)})"

    def __getstate__(self) -> dict[str, Any]:
        """Another process makes the agent for itself."""
        kept = "_object", "_has_earlier_defaults", "arguments", "name"
        return {key: value for key, value in vars(self).items() if key in kept}

    @cached_property
    def with_earlier_defaults(self) -> AgentSpec:
        """This spec, for an agent that keeps the defaults under which an earlier release began its run."""
        spec = copy.copy(self)
        spec._has_earlier_defaults, spec.instance = True, self.instance
        return spec

    @cached_property
    def instance(self) -> Agent:
        """The agent, made once."""
        agent: Any = self._object
        if agent is None:
            factory = import_agent(self.name)
            try:
                inspect.signature(factory).bind(**self.arguments)
            except TypeError as error:
                valid = ", ".join(inspect.signature(factory).parameters) or "no arguments"
                hint = "Give one, as in --model anthropic:claude-opus-5" if "argument: 'model'" in str(error) else ""
                raise SetupError(f"The agent {self.name}: {error}. {hint or f'It takes {valid}'}.") from None
            agent = factory(**self.arguments)
        if isinstance(agent, type) or not callable(play := getattr(agent, "play", None)):
            raise SetupError(f"An agent is an object with a method play(env, context), which {agent!r} is not.")
        if inspect.isgeneratorfunction(play) or inspect.isasyncgenfunction(play):
            raise SetupError(f"{qualified_name(agent)}'s play() yields. It must step the env itself, and return.")
        return agent  # type: ignore[no-any-return]

    def at_stage(self, stage: str) -> Agent:
        """The agent as it plays at this stage. One that has no `at_stage` plays the same at all."""
        agent: Any = self.instance
        if self._has_earlier_defaults:
            agent = agent.with_earlier_defaults()
        return agent.at_stage(stage) if callable(getattr(agent, "at_stage", None)) else agent  # type: ignore[no-any-return]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The default of each parameter of the class, or of the function that makes the agent."""
        factory = import_agent(self.name) if self._object is None else type(self._object)
        try:
            parameters = inspect.signature(factory).parameters.values()
        except ValueError:
            return {}
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    @cached_property
    def stored_defaults(self) -> dict[str, Any]:
        """The defaults as a run compares them."""
        return dict(shorten(Describer().describe("agent", self.defaults)))

    def stored_name(self) -> str:
        """The short name, or else `module:name` of the class or function that made the agent."""
        factory = import_agent(self.name) if self._object is None else type(self._object)
        short = {home: name for name, home in AGENTS.items()}.get(home := qualified_name(factory))
        return str(short or getattr(factory, "__dict__", {}).get("short_name") or home)

    def describe(self, stage: str, describer: Describer) -> dict[str, Any]:
        """The agent's name and settings: its own `settings` if it has them, and else all that it was made with."""
        agent = self.at_stage(stage)
        own = getattr(agent, "settings", None)
        if callable(describe_settings := getattr(agent, "describe_settings", None)):
            settings = describe_settings(describer)
        elif isinstance(own, Mapping):
            settings = describer.describe("agent", own, verbatim=True)
            if self._object is None and not isinstance(import_agent(self.name), type):
                # The agent that a function returns knows nothing of that function's arguments.
                settings = describer.describe("agent", self.defaults | self.arguments) | settings
        elif self._object is None:
            settings = describer.describe("agent", self.defaults | self.arguments)
        else:
            settings = describer.describe_object("agent", agent)
        if isinstance(locations := getattr(agent, "locations", None), Mapping) and isinstance(own, Mapping):
            for name, location in locations.items():
                describer.locate(f"agent.{name}", location)
        return {"name": self.stored_name()} | {f"its_{k}" if k == "name" else k: v for k, v in settings.items()}


def import_agent(name: str) -> Any:
    """The class or function behind a short name or `module:Class`. The module may be in the current folder."""
    module_name, _, class_name = AGENTS.get(name.lower(), name).partition(":")
    if not class_name:
        raise SetupError(f"{unknown('agent', name, AGENTS)} An agent of your own is module:Class.")
    if name.lower() not in AGENTS and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", ".").lstrip("."))
    except ModuleNotFoundError as error:
        raise SetupError(f"The agent {name} cannot be imported from {Path.cwd()}: {error}.") from error
    if not hasattr(module, class_name):
        raise unknown(f"class in {module_name}:", class_name, (n for n in vars(module) if not n.startswith("_")))
    return getattr(module, class_name)
