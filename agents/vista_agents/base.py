"""`BaseAgent`: all that a run may ask of an agent, with a default for everything but `play`."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from vista_agents.messages import Usage
from vista_agents.protocols import Agent, Context, SetupError

if TYPE_CHECKING:
    from vista_agents.model_check import ModelCheck

NO_SETTINGS: Mapping[str, Any] = MappingProxyType({})
"""The `settings` of an agent that always plays the same way."""
FIRST_DEFAULTS: Mapping[str, Any] = MappingProxyType({"coordinates": "pixels"})
"""What `with_earlier_defaults` restores if it is called, or defined, without an argument."""


@dataclass(frozen=True)
class Named:
    """Among an agent's settings: a function without `settings`, which runs and reports call by this name."""

    name: str
    function: Callable[..., Any]


class BaseAgent(ABC):
    """An agent. Subclass it, or give any object a `play` and whichever other members it needs."""

    settings: Mapping[str, Any] | None = None
    """JSON values that decide how it plays. Without them, an object cannot be matched with a stored run."""
    locations: Mapping[str, Any] = MappingProxyType({})
    """The URLs and folders that it uses and that are no settings, by name."""
    sources: Sequence[str | tuple[Path, str]] = ()
    """More of the user's code that it runs: modules by name, or another program's as its folder and module."""
    free: bool = False
    """Whether it spends nothing. Otherwise the tokens and cost of an agent that reports none are unknown."""
    metered: bool | None = None
    """True if it reports every request. False if it cannot, so that caps on tokens and cost are refused."""
    priced: bool = True
    """Whether it knows what its requests cost. If not, a cap on cost is refused."""
    stage: str | None = None
    """Its own stage, for a run that names none."""
    short_name: str | None = None
    """Its name in runs and reports, in place of `module:Class`. A subclass does not inherit it."""
    folder_argument: str | None = None
    """The name of an argument whose default, in a sweep, is the folder of the sweep's file."""
    names_files: bool = True
    """Whether a text among its settings may name a file or folder. If not, only a `Path` does."""

    @abstractmethod
    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        """Step `env`, which is already reset or replayed, until the episode ends; return early to give up."""

    def cost_of(self, usage: Usage) -> float | None:
        """The dollars that one request would cost, or `None` at an unknown price. A sweep estimates with it."""
        raise NotImplementedError

    def check(self) -> None:  # noqa: B027
        """Raise `SetupError` if it cannot play at all. Nothing has been recorded yet."""

    def check_env(self, env: gym.Env[Any, Any]) -> None:  # noqa: B027
        """Raise `SetupError` if it cannot play this env, which is inside `VisualMemory` and not yet reset."""

    def model_check(self) -> ModelCheck | None:
        """The paid test of its model that a sweep runs first, or `None` if it has none."""
        return None

    def at_stage(self, stage: str) -> Agent:
        """The agent as it plays at this stage."""
        return self

    def choose_renderer(self, given: Any) -> Any:
        """The renderer of a run that names this one, or `None`. Raise `SetupError` to refuse it."""
        return given

    def interface(self, env: gym.Env[Any, Any]) -> Mapping[str, Any]:
        """The `prompt` and `tools` that its model gets in this env, the prompt's `objective`, and `coordinates`.

        `default_settings` has the value of each setting that the user left out and that a later release may change.
        """
        return {}

    def with_earlier_defaults(self, defaults: Mapping[str, Any] = FIRST_DEFAULTS) -> Agent:
        """The agent that resumes a run which began with these `default_settings`."""
        return self


class _Adapted(BaseAgent):
    """A plain object's members, with the defaults for those that it lacks."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        members = {name: getattr(agent, name) for name in vars(BaseAgent) if name[0] != "_" and hasattr(agent, name)}
        if "at_stage" not in members:  # Then its `stage` means something else.
            members.pop("stage", None)
        for name, member in members.items():
            is_method = callable(getattr(BaseAgent, name))
            if callable(member) == is_method and (name not in ("settings", "locations") or isinstance(member, Mapping)):
                setattr(self, name, member)

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        return self._agent.play(env, context)


def as_base_agent(agent: Any) -> BaseAgent:
    """Any object with `play`, as a `BaseAgent`. Raises `SetupError` for anything else."""
    if isinstance(agent, type) or not callable(play := getattr(agent, "play", None)):
        raise SetupError(f"An agent is an object with a method play(env, context), which {agent!r} is not.")
    if inspect.isgeneratorfunction(play) or inspect.isasyncgenfunction(play):
        raise SetupError(f"{type(agent).__name__}'s play() yields. It must step the env itself, and return.")
    return agent if isinstance(agent, BaseAgent) else _Adapted(agent)


def folder_argument_of(factory: Any) -> str | None:
    """The `folder_argument` of an agent's class, or of a function that makes agents, before any is made."""
    return getattr(factory, "folder_argument", BaseAgent.folder_argument)
