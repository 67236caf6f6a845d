"""Which view draws a turn, and the size and kind of an observation.

An observation is either a picture, measured in pixels, or a table of cells: text, a grid, or a vector.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers import Draw, Image2D, Renderer, renderer_spec, view_at
from vista_renderers.draw import view_of_spec
from vista_renderers.grid import SIDE, Grid, uniform
from vista_renderers.members import picture_part
from vista_renderers.reading import split_cells

MAX_CELLS = 64 * 64
"""A two-dimensional uint8 array with more values than this is a grey picture, not a grid."""
NO_DAMAGE: dict[str, dict[str, Any]] = {
    "degrade": {"noise": 0, "blur": 0, "jpeg": None, "contrast": 1},
    "clutter": {"strength": 0},
    "resize": {"size": None},
    "skin": {"strength": 0},
}
"""The graded views, each with the settings at which it changes nothing."""
LOWER_IS_HARDER = (".contrast", ".jpeg", ".size", ".scale")


def view_for(renderer: Renderer, info: Mapping[str, Any]) -> Renderer:
    """The view of the turn that has this `info`. The env, its controls and the memory all choose it here.

    A schedule counts the game's own actions, so a restored or replayed game has the view that it had before.
    """
    if isinstance(renderer, Draw):  # A run that is only shown through a draw has no view of its own.
        renderer = view_of_spec(info.get("view") or renderer.spec_for(info.get("seed", 0)))
    turn = sum(info["level_actions"]) if "level_actions" in info else info.get("view_turn", 0)
    level = info.get("levels_completed", 0) + 1
    return view_at(renderer, int(turn), int(min(level, info.get("levels", level))))


def drawn_view(renderer: Renderer, seed: int) -> dict[str, Any]:
    """What an episode with this seed adds to its `info`: its `view`, if the renderer draws one."""
    return {"view": renderer.spec_for(seed)} if isinstance(renderer, Draw) else {}


def undamaged(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stored view without its graded layers, at any depth. A skin stands in for the default picture."""
    if spec.get("name") in NO_DAMAGE:
        return undamaged(spec.get("renderer") or renderer_spec("image"))
    return {name: _undamaged_part(value) for name, value in spec.items()}


def _undamaged_part(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_undamaged_part, value))
    return undamaged(value) if isinstance(value, Mapping) else value


def is_undamaged(spec: Mapping[str, Any]) -> bool:
    """Whether a stored view has no graded layer that changes anything."""
    parts = (part for value in spec.values() for part in (value if isinstance(value, list) else [value]))
    harmless = NO_DAMAGE.get(spec.get("name", ""), {})
    return harmless.items() <= spec.items() and all(is_undamaged(part) for part in parts if isinstance(part, Mapping))


def is_dose(setting: str) -> bool:
    """Whether a setting's values have an order, which those of a seed do not."""
    return not setting.endswith((".seed", "_seed"))


def reference_view(specs: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    """The undamaged view that these are measured against.

    Where they vary a setting of the plain view itself, such as its scale, it is that view with its defaults, or `None`
    if the view is not installed or has none.
    """
    plain, *others = map(undamaged, specs)
    if all(other == plain for other in others):
        return plain
    try:
        return renderer_spec({"name": plain.get("name")})
    except (ValueError, TypeError):
        return None


def is_reference(spec: Mapping[str, Any], reference: Mapping[str, Any] | None) -> bool:
    """Whether a stored view shows just what this `reference_view` does."""
    return is_undamaged(spec) and undamaged(spec) == reference


def drawn_size(observation: Any) -> tuple[int, int]:
    """The width and height of what a renderer drew. A text's coordinates are cells, however it is laid out."""
    return (SIDE, SIDE) if isinstance(observation, str) else size_of(picture_part(observation))


def view_size(view: Renderer) -> tuple[int, int]:
    """The width and height of a view's coordinates."""
    return drawn_size(view.render(uniform(0)))


def picture_of(view: Renderer, grid: Grid) -> Any:
    """A view's picture of a grid, or the default picture if it makes none."""
    picture = picture_part(view.render(grid))
    return picture if isinstance(picture, np.ndarray) and picture.ndim == 3 else Image2D().render(grid)


def is_picture(observation: Any) -> bool:
    if not isinstance(observation, np.ndarray) or observation.dtype != np.uint8:
        return False
    if observation.ndim == 2:
        return observation.size > MAX_CELLS
    return observation.ndim == 3 and observation.shape[2] in (1, 3, 4)


def as_rgb(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    picture = np.atleast_3d(picture)
    return picture.repeat(3, axis=2) if picture.shape[2] == 1 else picture[:, :, :3]


def as_text(observation: Any) -> str:
    if isinstance(observation, str):
        return observation
    if isinstance(observation, np.ndarray):
        rows = np.atleast_2d(observation)
        return "\n".join(" ".join(map(str, row)) for row in rows.reshape(len(rows), -1))
    return json.dumps(observation)


def size_of(observation: Any) -> tuple[int, int]:
    """Width and height, in pixels or in cells."""
    if is_picture(observation):
        return observation.shape[1], observation.shape[0]
    rows, _ = split_cells(as_text(observation))
    return max(map(len, rows)), len(rows)
