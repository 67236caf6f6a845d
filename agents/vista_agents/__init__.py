"""The tool harness, the VISTA agent and the baselines. They know a game only through the Gymnasium API.

Each name loads on first use, so that an environment's controls never import a model SDK.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vista_agents.harness import Harness as Harness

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
