"""A run's agent: making it from a name, and saying which agent it is."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from vista_agents.base import FIRST_DEFAULTS, BaseAgent, as_base_agent
from vista_agents.loading import full_name, load, qualified_name
from vista_agents.protocols import Agent, SetupError
from vista_agents.storage.secrets import Secret, read_variables
from vista_gym.names import unknown
from vista_gym.runs.identity import Describer, canonical, shorten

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
        self._earlier_defaults: Mapping[str, Any] = {}
        self._variants: dict[str, AgentSpec] = {}
        self.arguments: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {}
        self.name = str(given if isinstance(given, str) else self.arguments.pop("name", DEFAULT_AGENT)).strip()
        Describer().describe("agent", self.arguments)  # Its secrets are blanked from here on.

    def __repr__(self) -> str:
        return f"AgentSpec({self.name if self._object is None else qualified_name(self._object)})"

    def __getstate__(self) -> dict[str, Any]:
        """Another process makes the agent for itself."""
        kept = "_object", "_earlier_defaults", "arguments", "name"
        return {key: value for key, value in vars(self).items() if key in kept} | {"_variants": {}}

    def with_earlier_defaults(self, defaults: Mapping[str, Any]) -> AgentSpec:
        """This spec, for an agent that keeps the defaults with which its run began. A sweep's runs share the result."""
        if (key := canonical(defaults)) not in self._variants:
            spec = self._variants[key] = copy.copy(self)
            spec._earlier_defaults, spec._made = defaults, self._made
        return self._variants[key]

    @cached_property
    def factory(self) -> Any:
        """The agent's class, or the function that makes it."""
        return import_agent(self.name) if self._object is None else type(self._object)

    @cached_property
    def instance(self) -> BaseAgent:
        """The agent, made once."""
        agent, defaults = as_base_agent(self._made), self._earlier_defaults
        keep: Any = agent.with_earlier_defaults
        if inspect.signature(keep).parameters:
            return as_base_agent(keep(defaults)) if defaults else agent
        return as_base_agent(keep()) if FIRST_DEFAULTS.items() <= defaults.items() else agent

    @cached_property
    def _made(self) -> object:
        if self._object is not None:
            return self._object
        try:
            inspect.signature(self.factory).bind(**self.arguments)
        except TypeError as error:
            valid = ", ".join(inspect.signature(self.factory).parameters) or "no arguments"
            hint = "Give one, as in --model anthropic:claude-opus-5" if "argument: 'model'" in str(error) else ""
            raise SetupError(f"The agent {self.name}: {error}. {hint or f'It takes {valid}'}.") from None
        return self.factory(**with_variables(self.arguments))

    def at_stage(self, stage: str) -> BaseAgent:
        """The agent as it plays at this stage."""
        return as_base_agent(self.instance.at_stage(stage))

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The stored form of each default of the class, or of the function that makes the agent; and its class."""
        return dict(shorten(Describer().describe("agent", defaults_of(self.factory)))) | {
            "name": qualified_name(self._made)
        }

    def stored_name(self) -> str:
        """The short name, or else `module:name` of the class or function that made the agent."""
        home = full_name(self.name) if ":" in self.name else qualified_name(self.factory)
        short = {home: name for name, home in AGENTS.items()}.get(home)
        return str(short or getattr(self.factory, "__dict__", {}).get("short_name") or home)

    def describe(self, stage: str, describer: Describer) -> dict[str, Any]:
        """The agent's name and settings: those that it declares, or else the arguments that it was given by name."""
        agent, given = self.at_stage(stage), with_variables(self.arguments)
        settings = dict(agent.settings or {})
        if agent.settings is None and (self._object is not None or self.name.startswith("__main__:")):
            settings = dict(describer.declared_by("agent", self._made)) | given
        elif self._object is None and (agent.settings is None or not isinstance(self.factory, type)):
            # The agent that a function returns knows nothing of that function's arguments.
            settings = defaults_of(self.factory) | given | settings
        secret = {name for name, value in given.items() if isinstance(value, Secret)}
        public = {f"its_{name}" if name == "name" else name: v for name, v in settings.items() if name not in secret}
        described = describer.describe("agent", public, names_files=agent.names_files)
        for source in (qualified_name(self._made), *[self.name] * (":" in self.name), *agent.sources):
            describer.add_source("agent", source)
        for name in agent.locations.keys() - secret:
            describer.locate(f"agent.{name}", agent.locations[name])
        return {"name": self.stored_name()} | dict(described)


def import_agent(name: str) -> Any:
    """The class or function behind a short name or `module:Class`."""
    if ":" not in (reference := AGENTS.get(name.lower(), name)):
        raise SetupError(f"{unknown('agent', name, AGENTS)} An agent of your own is module:Class.")
    return load(reference)


def defaults_of(function: Any) -> dict[str, Any]:
    """The default of each of a function's parameters that has one."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # It has no signature.
        return {}
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def with_variables(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with the variable's value in place of each `{"env": "NAME"}`."""
    return {name: read_variables(value) for name, value in arguments.items()}
