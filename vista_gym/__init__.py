"""ARC-AGI-3 games as Gymnasium environments, with a lossless visual memory and runs that can be resumed.

Importing this package registers the `vista/…` ids and does nothing else; each name below loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vista_gym.registration import register_envs

if TYPE_CHECKING:
    from vista_gym.memory.reader import Memory as Memory

_HOMES = {
    "FlatActions": "wrappers.flat_actions",
    "FrameSkip": "wrappers.frame_skip",
    "LevelActionLimit": "wrappers.level_action_limit",
    "Memory": "memory.reader",
    "PixelActions": "wrappers.pixel_actions",
    "RenderGrid": "wrappers.render_grid",
    "Result": "runs.records",
    "Run": "runs.folder",
    "Scorecard": "arc.scorecard",
    "VisualMemory": "wrappers.visual_memory",
    "export": "exports",
    "import_recording": "recordings.reading",
    "report": "reports",
    "run": "runs.runner",
    "submit": "submission",
    "sweep": "sweeps",
    "to_minari": "minari_export",
    "verify": "verification",
    "view": "viewer",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vista_gym' has no attribute {name!r}")
    return getattr(importlib.import_module(f"vista_gym.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]


register_envs()
