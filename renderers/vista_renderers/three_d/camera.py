"""The plinth and ground (the stage) that both 3D views share, and a camera that frames it.

Lengths are in cells. The board's centre is the origin, x runs to the right, y towards row 0, and z up.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from vista_renderers.grid import SIDE

type Floats = NDArray[np.float64]

HALF = SIDE // 2
PLINTH_HALF = HALF + 0.9
PLINTH_DEPTH = 3.2
FLOOR = 0.4
"""The height of the lowest blocks in the `3d` view."""
MARGIN = 0.02
"""The share of the picture that is left free on each side."""
RANGES = {"yaw": (-360, 360), "distance": (64, 1000), "height": (0.05, 8)}
"""The limits of the settings that are the same in both views."""

# No palette colour is near these blue greys, so both black and white blocks stand out.
STAGE_DARK = np.array([38, 48, 76])
BACKDROP = np.array([206, 216, 234], np.uint8)

LEVELS = np.array([1, 0, 2, 0, 1, 0, 2, 1, 2, 2, 0, 2, 1, 1, 2, 1], np.uint8)
"""Low, middle or high, for each colour. A height that followed anything else would flicker like an event in the game.

The usual backgrounds are low, and neighbouring greys differ.
"""


def stage_color(light: Floats) -> NDArray[np.uint8]:
    """The colour of the plinth or the ground, from 0 in the dark to 1 for the open backdrop."""
    return np.asarray(np.rint(STAGE_DARK + light[..., None] * (BACKDROP - STAGE_DARK)), np.uint8)


@dataclass(frozen=True)
class Camera:
    """Looks at the board's centre from `distance` away, `tilt` degrees off the vertical and `yaw` degrees round it."""

    size: int
    tilt: float
    yaw: float
    distance: float
    top: float
    """The height of the tallest block, which the picture leaves room for."""
    stretch: bool
    """Whether to fill the square picture, at the price of proportions."""

    @cached_property
    def axes(self) -> Floats:
        """The camera's right, up and backward directions, as rows."""
        tilt, yaw = math.radians(self.tilt), math.radians(self.yaw)
        right = np.array([math.cos(yaw), math.sin(yaw), 0])
        back = np.array([math.sin(tilt) * math.sin(yaw), -math.sin(tilt) * math.cos(yaw), math.cos(tilt)])
        return np.array([right, np.cross(back, right), back])

    @cached_property
    def position(self) -> Floats:
        return np.asarray(self.distance * self.axes[2])

    @cached_property
    def window(self) -> tuple[Floats, Floats]:
        """The centre and the half size of what the picture shows, on a plane one unit in front of the camera."""
        edges = (-PLINTH_HALF, PLINTH_HALF)
        seen = (np.array(list(product(edges, edges, (-PLINTH_DEPTH, self.top)))) - self.position) @ self.axes.T
        corners = seen[:, :2] / -seen[:, 2:]
        half = np.ptp(corners, axis=0) / 2 / (1 - 2 * MARGIN)
        return (corners.min(axis=0) + corners.max(axis=0)) / 2, half if self.stretch else np.full(2, half.max())

    def trace(self, height: float) -> Floats:
        """Where the ray through each pixel's centre is at this height: (x and y, row, column)."""
        centre, half = self.window
        steps = (2 * np.arange(self.size) + 1) / self.size - 1
        right, up, back = self.axes[:, :, None, None]
        rays = right * (centre[0] + half[0] * steps) + up * (centre[1] - half[1] * steps)[:, None] - back
        descent = np.minimum(rays[2], -1e-6)  # a ray above the horizon lands very far away
        return np.asarray(self.position[:2, None, None] + rays[:2] * (height - self.position[2]) / descent)

    def ground_light(self) -> Floats:
        """For each pixel, how light the ground is: 1, but for the plinth's soft shadow."""
        x, y = self.trace(-PLINTH_DEPTH)
        beyond = np.maximum(np.abs([x - 0.9, y - 0.1]) - (PLINTH_HALF - 0.8), 0)
        return np.asarray(1 - 0.45 * np.exp(-(beyond**2).sum(axis=0) / 3))


SHIPPED_CAMERA = Camera(512, tilt=34.0, yaw=0.0, distance=170.0, top=1.15, stretch=True)
"""The default camera of the `3d` view, whose tables come with the package."""
