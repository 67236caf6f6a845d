"""What every agent that drives a model through the harness has in common."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
from pydantic import ValidationError

from vista_agents.base import FIRST_DEFAULTS, BaseAgent
from vista_agents.harness import Harness
from vista_agents.loading import qualified_name
from vista_agents.messages import Tool
from vista_agents.prompt import standard_prompt
from vista_agents.protocols import Context, Controls, SetupError, brief_of
from vista_agents.storage.files import read_text
from vista_agents.tools.action_tool import ActionTool
from vista_agents.tools.catalog import UserTools, load_tools, offered_tools, tool_names
from vista_agents.tools.coordinates import checked_units
from vista_agents.tools.definition import ToolDefinition
from vista_agents.tools.stack import find_controls, find_memory
from vista_agents.tools.stages import Switches, find_stage
from vista_agents.traits import PictureLimit, Traits, Units, traits_of

MAX_PROMPT_BYTES = 1 << 20


class ToolAgent(BaseAgent):
    """The settings that decide what a model is told and which tools it gets. A subclass adds `play`.

    Args:
        stage: One of the paper's ablation stages, or `lean`. The default is the full method.
        prompt: A UTF-8 text file that replaces the standard prompt.
        objective: Tells the model its goal.
        tools: Tools of your own, each a `ToolDefinition` or `module:NAME`. The module may be in the current folder.
        coordinates: How the model writes points and regions on a picture: `pixels` or `thousandths`. The default is
            what the family of `self.model` was trained on.
        picture_limit: As for `Harness`. The default is what `self.model` takes without scaling it down.
        **switches: Any of the `Switches`. They override the stage.
    """

    names_files = False

    def __init__(
        self,
        *,
        stage: str | None = None,
        prompt: str | os.PathLike[str] | None = None,
        objective: str | None = None,
        tools: UserTools = None,
        coordinates: Units | None = None,
        picture_limit: PictureLimit | Mapping[str, Any] | int | None = None,
        **switches: Any,
    ) -> None:
        self.stage = stage
        self.objective = objective
        self.tools = load_tools(tools)
        self._named_tools = {tool.name: name for name in tool_names(tools) for tool in load_tools(name)}
        self.sources = tuple(self._named_tools.values())
        self._prompt_file = prompt
        self._own_prompt = None if prompt is None else _read_prompt(Path(prompt).expanduser())
        self._coordinates = None if coordinates is None else checked_units(coordinates)
        self._picture_limit = None if picture_limit is None else PictureLimit.parse(picture_limit)
        self._earlier_defaults: Mapping[str, Any] = {}
        self._overrides = switches
        _ = self.switches  # This refuses a bad stage or switch now, and not at the start of a run.

    @property
    def switches(self) -> Switches:
        try:
            return find_stage(self.stage).switched(**self._overrides).switches
        except ValidationError as error:
            fault = error.errors()[0]
            problem = f"{fault['loc'][0]}={fault['input']!r}: {fault['msg']}"
            if fault["type"] == "extra_forbidden":
                problem = f"{type(self).__name__} has no setting {fault['loc'][0]!r}"
            raise SetupError(f"{problem}. The switches are {', '.join(Switches.model_fields)}.") from None

    @property
    def traits(self) -> Traits:
        """The row of `self.model` in the table of models, with the defaults that a resumed run began with."""
        earlier = dict(self._earlier_defaults)
        if "picture_limit" in earlier:
            earlier["picture_limit"] = PictureLimit.parse(earlier["picture_limit"])
        return replace(self._row(), **earlier)

    @property
    def coordinates(self) -> Units:
        """The units in which the model writes points and regions on a picture."""
        return self._coordinates or self.traits.coordinates

    @property
    def picture_limit(self) -> PictureLimit:
        """The largest picture that the model is sent."""
        return self._picture_limit or self.traits.picture_limit

    @property
    def default_settings(self) -> dict[str, Any]:
        """The settings that were left to the table of models, with their values."""
        defaults: dict[str, Any] = {} if self._coordinates else {"coordinates": self.coordinates}
        return defaults | ({} if self._picture_limit else {"picture_limit": asdict(self.picture_limit)})

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        """All that decides what the model gets. It is stored with the run, and holds no credential."""
        settings = {**self.switches.as_settings(), "objective": self.objective, "prompt": self._own_prompt}
        if self.coordinates != "pixels":  # Runs from before this setting had pixels, and must compare as equal.
            settings["coordinates"] = self.coordinates
        if self._picture_limit:
            settings["picture_limit"] = asdict(self._picture_limit)
        if self.tools:
            settings["tools"] = [asdict(tool.tool) | {"handler": self._handler_of(tool)} for tool in self.tools]
        return settings

    @property
    def locations(self) -> dict[str, Any]:  # type: ignore[override]
        return {} if self._prompt_file is None else {"prompt": self._prompt_file}

    def at_stage(self, stage: str) -> Self:
        """This agent at another stage. Switches that were set one by one still apply."""
        agent = copy.copy(self)
        agent.stage = stage
        return agent

    def with_earlier_defaults(self, defaults: Mapping[str, Any] = FIRST_DEFAULTS) -> Self:
        """This agent with these defaults in place of the table's. Settings that were given still apply."""
        agent = copy.copy(self)
        agent._earlier_defaults = {name: defaults[name] for name in self.default_settings if name in defaults}
        return agent

    def system_prompt(self, controls: Controls) -> str:
        objective = self._objective_in(controls)
        if self._own_prompt is not None:
            return self._own_prompt + (f"\n\nYour objective: {objective}" if objective else "")
        sequence = ActionTool(controls, self.switches, self.coordinates).longest_sequence
        return standard_prompt(replace(brief_of(controls), objective=objective), self._tools_in(controls), sequence)

    def check_env(self, env: gym.Env[Any, Any]) -> None:
        """Raise `SetupError` if the harness would refuse this env."""
        find_memory(env)
        self._tools_in(find_controls(env))

    def interface(self, env: gym.Env[Any, Any]) -> dict[str, Any]:
        self.check_env(env)
        controls = find_controls(env)
        tools = tuple(map(asdict, self._tools_in(controls)))
        prompt, objective = self.system_prompt(controls), self._objective_in(controls)
        shown = {"prompt": prompt, "tools": tools, "objective": objective, "coordinates": self.coordinates}
        return shown | {"default_settings": self.default_settings}

    def open_harness(self, env: gym.Env[Any, Any], context: Context) -> Harness:
        """A harness with this agent's tools, on the episode that a run has opened."""
        harness = Harness(env, self.switches, context.transcript, self.tools, self.coordinates, self.picture_limit)
        if context.warm_up:
            harness.end_warm_up_after(context.warm_up)
        harness.check_view(context.observation, context.info)
        return harness

    def _row(self) -> Traits:
        model = getattr(self, "model", None)
        name = getattr(model, "base_model", None) or getattr(model, "name", model)
        return traits_of(name if isinstance(name, str) else None)

    def _handler_of(self, tool: ToolDefinition) -> Any:
        """A tool that was given by name is known by its source. Any other handler must have `settings` of its own."""
        return qualified_name(tool.handler) if tool.name in self._named_tools else tool.handler

    def _objective_in(self, controls: Controls) -> str | None:
        return self.objective or brief_of(controls).objective or None

    def _tools_in(self, controls: Controls) -> list[Tool]:
        switches, units = self.switches, self.coordinates
        others = (definition.tool_in(units) for definition in offered_tools(controls, switches, self.tools))
        return [ActionTool(controls, switches, units, self.picture_limit).tool, *others]


def _read_prompt(path: Path) -> str:
    try:
        text = read_text(path, MAX_PROMPT_BYTES).strip()
    except ValueError as error:
        raise SetupError(f"The prompt file {error}") from None
    except OSError as error:
        raise SetupError(f"`prompt` names a text file, and {path} cannot be read: {error.strerror}.") from None
    if not text:
        raise SetupError(f"The prompt file {path} is empty.")
    return text
