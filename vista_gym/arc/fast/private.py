"""A second copy of the installed arcengine, which is ours to change."""

import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING

import arcengine

__all__ = ["engine"]


def _load(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, arcengine.__file__)
    assert spec and spec.loader
    copy = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Nothing in the enums is changed, and sharing them keeps actions and states equal across the two copies.
    sys.modules[f"{name}.enums"] = vars(copy)["enums"] = arcengine.enums
    spec.loader.exec_module(copy)
    return copy


if TYPE_CHECKING:
    engine = arcengine
else:
    engine = _load("vista_gym.arc.fast.arcengine")
