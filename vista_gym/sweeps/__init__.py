"""Sweeps: many runs from one small file, on this machine or a Ray cluster, ending in the report."""

from vista_gym.sweeps.api import Sweep, sweep
from vista_gym.sweeps.state import RunState

__all__ = ["RunState", "Sweep", "sweep"]
