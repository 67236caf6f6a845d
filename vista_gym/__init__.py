"""ARC-AGI-3 games as Gymnasium environments, with a lossless visual memory and runs that can be resumed.

Importing this package registers the `vista/…` ids and does nothing else; each name below loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vista_gym.registration import register_envs

if TYPE_CHECKING:
    from vista_gym.arc.scorecard import Scorecard as Scorecard
    from vista_gym.exports import export as export
    from vista_gym.memory.reader import Memory as Memory
    from vista_gym.minari_export import to_minari as to_minari
    from vista_gym.recordings.reading import import_recording as import_recording
    from vista_gym.reports import report as report
    from vista_gym.runs.folder import Run as Run
    from vista_gym.runs.records import Result as Result
    from vista_gym.runs.runner import run as run
    from vista_gym.submission import submit as submit
    from vista_gym.sweeps import sweep as sweep
    from vista_gym.verification import verify as verify
    from vista_gym.viewer import view as view
    from vista_gym.wrappers.flat_actions import FlatActions as FlatActions
    from vista_gym.wrappers.frame_skip import FrameSkip as FrameSkip
    from vista_gym.wrappers.level_action_limit import LevelActionLimit as LevelActionLimit
    from vista_gym.wrappers.pixel_actions import PixelActions as PixelActions
    from vista_gym.wrappers.render_grid import RenderGrid as RenderGrid
    from vista_gym.wrappers.visual_memory import VisualMemory as VisualMemory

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
