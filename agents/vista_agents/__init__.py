"""The tool harness, the VISTA agent and the baselines. They know a game only through the Gymnasium API.

Each name loads on first use, so that an environment's controls never import a model SDK.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vista_agents.baselines import PolicyAgent as PolicyAgent
    from vista_agents.baselines import RandomAgent as RandomAgent
    from vista_agents.clis.claude_code import ClaudeCodeAgent as ClaudeCodeAgent
    from vista_agents.clis.codex import CodexAgent as CodexAgent
    from vista_agents.errors import SetupError as SetupError
    from vista_agents.errors import Stop as Stop
    from vista_agents.explorer import ExplorerAgent as ExplorerAgent
    from vista_agents.harness import Harness as Harness
    from vista_agents.mcp_server import McpAgent as McpAgent
    from vista_agents.messages import Picture as Picture
    from vista_agents.messages import Reply as Reply
    from vista_agents.messages import Tool as Tool
    from vista_agents.protocols import Agent as Agent
    from vista_agents.protocols import Brief as Brief
    from vista_agents.protocols import Context as Context
    from vista_agents.protocols import Controls as Controls
    from vista_agents.protocols import MemoryReader as MemoryReader
    from vista_agents.stages import STAGES as STAGES
    from vista_agents.stages import Switches as Switches
    from vista_agents.transcript import Transcript as Transcript
    from vista_agents.vista import VistaAgent as VistaAgent

_HOMES = {
    "STAGES": "stages",
    "Agent": "protocols",
    "Brief": "protocols",
    "ClaudeCodeAgent": "clis.claude_code",
    "CodexAgent": "clis.codex",
    "Context": "protocols",
    "Controls": "protocols",
    "ExplorerAgent": "explorer",
    "Harness": "harness",
    "McpAgent": "mcp_server",
    "MemoryReader": "protocols",
    "Picture": "messages",
    "PolicyAgent": "baselines",
    "RandomAgent": "baselines",
    "Reply": "messages",
    "SetupError": "errors",
    "Stop": "errors",
    "Switches": "stages",
    "Tool": "messages",
    "Transcript": "transcript",
    "VistaAgent": "vista",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vista_agents' has no attribute {name!r}")
    return getattr(importlib.import_module(f"vista_agents.{_HOMES[name]}"), name)
