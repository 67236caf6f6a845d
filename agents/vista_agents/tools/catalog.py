"""The built-in tools, a user's tools, and which of them a model is offered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from vista_agents.loading import load
from vista_agents.protocols import Controls, SetupError, brief_of
from vista_agents.tools import filmstrip, history, lookback, notes
from vista_agents.tools.definition import ToolDefinition
from vista_agents.tools.stages import Switches

type UserTools = Sequence[ToolDefinition | str] | ToolDefinition | str | None
"""Definitions, or `module:NAME` strings that each name a definition or a list of them."""

BUILT_IN = (*lookback.TOOLS, *filmstrip.TOOLS, *history.TOOLS, *notes.TOOLS)
"""The model is shown the tools in this order."""


def load_tools(tools: UserTools, reserved: Sequence[str] = ()) -> tuple[ToolDefinition, ...]:
    """Import a user's tools, and refuse any whose name is built in, `reserved` or given twice."""
    found = [load(entry) if isinstance(entry, str) else entry for entry in _as_list(tools or ())]
    loaded = tuple(tool for entry in found for tool in _as_list(entry))
    taken = {*reserved, *(tool.name for tool in BUILT_IN)}
    for tool in loaded:
        if not isinstance(tool, ToolDefinition):
            raise SetupError(f"Each of `tools` must be a vista_agents.ToolDefinition or module:NAME, not {tool!r:.80}.")
        if tool.name in taken:
            raise SetupError(f"There is already a tool named {tool.name!r}. Give yours another name.")
        taken.add(tool.name)
    return loaded


def tool_names(tools: UserTools) -> list[str]:
    """Those of a user's tools that are given as `module:NAME`."""
    return [entry for entry in _as_list(tools or ()) if isinstance(entry, str)]


def offered_tools(controls: Controls, switches: Switches, user_tools: UserTools = None) -> list[ToolDefinition]:
    """The tools besides the action tool that are switched on: the built-in ones that the task allows, then a user's."""
    allowed = brief_of(controls).tools
    built_in = [tool for tool in BUILT_IN if allowed is None or tool.name in allowed]
    return [tool for tool in (*built_in, *load_tools(user_tools, [controls.tool.name])) if tool.is_on(switches)]


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
