"""The one record that defines a tool, whether it is built in or a user's."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vista_agents.messages import Tool
from vista_agents.protocols import Controls, MemoryReader, SetupError
from vista_agents.storage.transcript import Transcript
from vista_agents.tools.arguments import Arguments
from vista_agents.tools.coordinates import Coordinates, relabel, with_units
from vista_agents.tools.results import ToolResult
from vista_agents.tools.stages import Switches
from vista_agents.traits import NO_LIMIT, PictureLimit, Units


@dataclass(frozen=True)
class ToolContext:
    """What a tool's handler works with. Each episode has a new one."""

    memory: MemoryReader
    controls: Controls
    transcript: Transcript
    state: dict[Any, Any] = field(default_factory=dict)
    """Holds whatever a tool keeps between its calls. It is not stored, so it is empty again after a resume."""
    switches: Switches = field(default_factory=Switches)
    units: Units = "pixels"
    """How the model writes points and regions on a picture."""
    picture_limit: PictureLimit = NO_LIMIT
    """A larger picture is scaled down before the model gets it."""

    def coordinates(self, turn: int = -1, frame: int = -1) -> Coordinates:
        """Converts a frame's points and regions from and to the units in which the model writes them."""
        return Coordinates.of(self.memory, self.units, turn, frame, self.picture_limit)

    @property
    def turn(self) -> int:
        """The current turn."""
        return len(self.memory) - 1


@dataclass(frozen=True)
class ToolDefinition:
    """A tool that costs no action.

    Args:
        name: What the model calls it.
        arguments: A subclass of `Arguments`. Its docstring is the description that the model gets.
        handler: `handler(context, arguments)` returns a mapping of facts, or a `ToolResult`. A `ValueError` or an
            `IndexError` from it is shown to the model as a free error.
        switch: The tool is offered only if this switch is on or, for a pair, has this value. `None` means always.
        has_coordinates: The tool takes or returns points or regions, and converts them with `context.coordinates()`.
            Its description then tells the model their units.
        read_only: The tool changes nothing, so an MCP client may still call it after the run has ended.
    """

    name: str
    arguments: type[Arguments]
    handler: Callable[[ToolContext, Any], ToolResult | Mapping[str, Any]]
    switch: str | tuple[str, object] | None = None
    has_coordinates: bool = False
    read_only: bool = False

    def __post_init__(self) -> None:
        # A CLI adds a prefix to the name, and providers allow 64 characters in all.
        if not (isinstance(self.name, str) and re.fullmatch(r"[A-Za-z][\w-]{0,47}", self.name, re.ASCII)):
            raise SetupError(f"A tool's name is a letter and up to 47 letters, digits, _ or -, not {self.name!r}.")
        if not (isinstance(self.arguments, type) and issubclass(self.arguments, Arguments) and self.arguments.__doc__):
            raise SetupError(
                f"The arguments of {self.name} must be a subclass of vista_agents.Arguments with a docstring, which "
                f"describes the tool to the model. {self.arguments!r} is not."
            )
        if not callable(self.handler):
            raise SetupError(f"The handler of {self.name} must be a function, not {self.handler!r}.")
        switch = self.switch[0] if isinstance(self.switch, tuple) else self.switch
        if switch is not None and switch not in Switches.model_fields:
            raise SetupError(f"There is no switch {switch!r}. The switches are {', '.join(Switches.model_fields)}.")

    @property
    def tool(self) -> Tool:
        """The tool as a model sees it."""
        return self.arguments.tool(self.name)

    def tool_in(self, units: Units) -> Tool:
        """The tool as a model that writes these units sees it."""
        return with_units(self.tool, units) if self.has_coordinates else self.tool

    def is_on(self, switches: Switches) -> bool:
        if isinstance(self.switch, tuple):
            return bool(getattr(switches, self.switch[0]) == self.switch[1])
        return self.switch is None or bool(getattr(switches, self.switch))

    def run(self, context: ToolContext, arguments: Mapping[str, Any]) -> ToolResult:
        """Validate a call's arguments, and pass them to the handler."""
        result = self.handler(context, self.arguments.parse(self.arguments.respell(arguments)))
        if not isinstance(result, ToolResult | Mapping):
            raise TypeError(f"The handler of {self.name} must return a dict or a ToolResult, not {result!r:.80}.")
        result = result if isinstance(result, ToolResult) else ToolResult(dict(result))
        relabel(result, context.coordinates)
        return result
