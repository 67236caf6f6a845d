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


def undamaged(spec: Any, *, only_harmless: bool = False) -> Any:
    """A stored view without its graded layers, or those that change nothing. A skin stands in for `image`."""
    if isinstance(spec, list):
        return [undamaged(part, only_harmless=only_harmless) for part in spec]
    if not isinstance(spec, Mapping):
        return spec
    harmless = NO_DAMAGE.get(spec.get("name", ""))
    if harmless is None or (only_harmless and not harmless.items() <= spec.items()):
        return {name: undamaged(value, only_harmless=only_harmless) for name, value in spec.items()}
    inner = spec.get("renderer") or renderer_spec("image") | {"scale": spec.get("scale", Image2D.scale)}
    return undamaged(inner, only_harmless=only_harmless)


def without_dose(spec: Any, path: Sequence[str]) -> Any:
    """A stored view in which the setting at this path does no damage; `None` if it has no such value."""
    key, *rest = path
    if rest:
        inner = without_dose(spec[key], rest) if isinstance(spec.get(key), Mapping) else None
        return inner and undamaged({**spec, key: inner}, only_harmless=True)
    harmless = NO_DAMAGE.get(spec.get("name", ""), {})
    return undamaged({**spec, key: harmless[key]}, only_harmless=True) if key in harmless else None


def is_dose(setting: str) -> bool:
    """Whether a setting's values have an order, which those of a seed do not."""
    return not setting.endswith((".seed", "_seed"))


def reference_views(specs: Sequence[Mapping[str, Any]], setting: str) -> list[Mapping[str, Any]]:
    """The views that these, which differ in one setting, may be measured against. The first is the best.

    That is the same view without this dose, and then the one with no damage at all. Where they vary a setting of the
    plain view itself, such as its scale, it is that view with its defaults, if it is installed and has them.
    """
    nearest = without_dose(specs[-1], setting.split(".")[1:])
    plain, *others = map(undamaged, specs)
    if any(other != plain for other in others):
        try:
            plain = renderer_spec({"name": plain.get("name")})
        except (ValueError, TypeError):
            plain = None
    return [view for view in (nearest, plain) if view]


def is_reference(spec: Mapping[str, Any], reference: Mapping[str, Any]) -> bool:
    """Whether a stored view shows just what one of `reference_views` does."""
    return bool(undamaged(spec, only_harmless=True) == reference)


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
