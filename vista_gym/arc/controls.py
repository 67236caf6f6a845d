"""How a model plays an ARC game: the `play` tool, in the coordinates of what the model sees."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field

from vista_agents.messages import Tool
from vista_agents.tools.action_tool import ONE_AT_A_TIME
from vista_agents.tools.arguments import Arguments
from vista_gym.arc.engine import CLICK, SIDE
from vista_gym.views import drawn_size, is_picture, view_for
from vista_renderers import views_of
from vista_renderers.members import picture_part

if TYPE_CHECKING:
    from vista_renderers import Renderer

ActionName = Literal["RESET", "ACTION1", "ACTION2", "ACTION3", "ACTION4", "ACTION5", "ACTION6", "ACTION7"]
ACTION_NAMES: tuple[str, ...] = get_args(ActionName)
type Fit = Callable[[tuple[int, int]], tuple[int, int]]


class Play(Arguments):
    action: ActionName = Field(description="One of the legal actions.")
    x: int | None = Field(None, description="For ACTION6 only: how far from the left.")
    y: int | None = Field(None, description="For ACTION6 only: how far from the top.")


class PointingControls(ABC):
    """The part of `Controls` that maps points in `renderer` to cells. `latest_info` returns the env's `info`."""

    point_arguments = (("x", "y"),)

    def __init__(self, renderer: Renderer, latest_info: Callable[[], Mapping[str, Any]]) -> None:
        self.renderer = renderer
        self._latest_info = latest_info
        self._says_thousandths = False
        self._fit: Fit | None = None

    @property
    def changes_view(self) -> bool:
        return len(views_of(self.renderer)) > 1

    def in_thousandths(self) -> Self:
        """These controls, worded for a model that writes thousandths. `encode` still takes pixels."""
        controls = copy.copy(self)
        controls._says_thousandths = True
        return controls

    def scaled_to(self, fit: Fit) -> Self:
        """These controls, worded for a model that gets pictures at the size that `fit` returns."""
        controls = copy.copy(self)
        controls._fit = fit
        return controls

    def through(self, renderer: Renderer) -> Self:
        """The same game's controls under another renderer."""
        controls = copy.copy(self)
        controls.renderer = renderer
        return controls

    def describe(self, action: Any) -> dict[str, Any]:
        info = self._latest_info()
        return self.describe_after(action, info, info["frames"][-1])

    @abstractmethod
    def describe_after(self, action: Any, info: Mapping[str, Any], frame: Any) -> dict[str, Any]:
        """`describe`, for an action that followed the turn with this `info` and last frame."""

    def _cell_at(self, info: Mapping[str, Any], x: int, y: int) -> tuple[int, int]:
        view = view_for(self.renderer, info)
        cell = view.pick(info["frames"][-1], x, y)
        if cell is None:
            size = drawn_size(picture_part(view.render(info["frames"][-1])))
            point = "That point" if self._says_thousandths or (self._fit and self._fit(size) != size) else f"({x}, {y})"
            raise ValueError(
                f"{point} is off the board. Click on the board itself, not outside the frame or on any "
                f"backdrop in it. The frame has {self._extent(view)}."
            )
        return int(cell[0]), int(cell[1])

    def _point_at(self, info: Mapping[str, Any], frame: Any, x: int, y: int) -> dict[str, Any]:
        point = view_for(self.renderer, info).locate(frame, x, y)  # None, if the view hides the cell.
        return dict(zip("xy", map(int, point or ()), strict=False))

    def _extents(self) -> str:
        """The coordinates of every view that the game can have, since a tool's description never changes."""
        first, *others = dict.fromkeys(map(self._extent, views_of(self.renderer)))
        return "depending on the latest frame, " + "; or ".join([first, *others]) if others else first

    def _extent(self, view: Renderer) -> str:
        blank = picture_part(view.render(np.zeros((SIDE, SIDE), np.uint8)))
        if self._says_thousandths and is_picture(blank):
            return "x and y 0 to 1000, in thousandths from the top left"
        width, height = self._fit(drawn_size(blank)) if self._fit and is_picture(blank) else drawn_size(blank)
        unit = "pixels" if is_picture(blank) else "columns and rows"
        return f"x 0 to {width - 1} and y 0 to {height - 1}, in {unit} from the top left"


class ArcControls(PointingControls):
    """The `Controls` of an ARC game."""

    @property
    def tool(self) -> Tool:
        return Play.tool(
            "play",
            "Take one action in the game and see the result. This is the only tool that costs an action. "
            "ACTION1 to ACTION4 usually mean up, down, left and right, ACTION5 interact, ACTION6 click at (x, y), and "
            "ACTION7 undo. RESET restarts the current level; after GAME_OVER it is the only legal action. "
            f"A click uses the whole frame's own coordinates, never those of an enlarged view: {self._extents()}. "
            + ONE_AT_A_TIME,
        )

    def encode(self, arguments: Mapping[str, Any]) -> tuple[int, int, int]:
        call, info = Play.parse(arguments), self._latest_info()
        legal = legal_actions(info)
        if call.action not in legal:
            raise ValueError(f"{call.action} is not legal now. Legal actions: {', '.join(legal) or 'none'}.")
        action = ACTION_NAMES.index(call.action)
        if action != CLICK:
            if call.x or call.y:  # Some models write 0 in a field that they do not use.
                raise ValueError(f"{call.action} takes no x or y: leave them out. Only ACTION6 clicks.")
            return action, 0, 0
        view = view_for(self.renderer, info)
        if call.x is None or call.y is None:
            raise ValueError(f"ACTION6 needs both x and y: {self._extent(view)}.")
        return action, *self._cell_at(info, call.x, call.y)

    def describe_after(self, action: Any, info: Mapping[str, Any], frame: Any) -> dict[str, Any]:
        kind, x, y = map(int, action)
        if kind != CLICK:
            return {"action": ACTION_NAMES[kind]}
        return {"action": ACTION_NAMES[kind]} | self._point_at(info, frame, x, y)

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "state": _state(info),
            "levels_completed": int(info["levels_completed"]),
            "levels": int(info.get("level_limit", info["levels"])),
            "legal_actions": legal_actions(info),
        }


def _state(info: Mapping[str, Any]) -> str:
    """The game's state, which for its player is a win once the levels that were set are finished."""
    return "WIN" if "level_limit" in info and info["levels_completed"] >= info["level_limit"] else str(info["state"])


def legal_actions(info: Mapping[str, Any]) -> list[str]:
    if _state(info) == "WIN":
        return []
    if info["state"] == "GAME_OVER":
        return ["RESET"]
    return [name for i, name in enumerate(ACTION_NAMES) if i == 0 or info["available_actions"][i]]
