"""The env's action tool as a model gets it: in the model's units and, under `sequence`, with a list of actions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vista_agents.messages import Tool
from vista_agents.protocols import Controls, brief_of, points_of
from vista_agents.tools.coordinates import Coordinates, with_units
from vista_agents.tools.spelling import respell
from vista_agents.tools.stages import Switches
from vista_agents.traits import NO_LIMIT, PictureLimit, Units

ONE_AT_A_TIME = "See the result of one action before you take the next."
"""An action tool's description may end with this sentence, which is taken out under `sequence`."""
AS_WRITTEN = "thousandths"
"""A turn's stored call has its points in pixels. Under this key it also has them as the model wrote them."""

type Encoded = tuple[Any, dict[str, Any]]
"""An action, and the call to store with its turn."""

_CHANGES = (
    "`changes` gives the regions in which an action's last frame differs from the turn before, and `changed_frames` "
    "the frames of its animation that differ from the one before them."
)
_NEW_VIEW = "They also stop when the view changes."
_SHORT_RESULTS = "A result leaves out what has not changed, such as the state and the legal actions."


class ActionTool:
    """Describes the action tool, and turns its calls into actions."""

    def __init__(self, controls: Controls, switches: Switches, units: Units, limit: PictureLimit = NO_LIMIT) -> None:
        self._points = points_of(controls)
        if units == "thousandths" and (reword := getattr(controls, "in_thousandths", None)):
            controls = reword()
        elif units == "pixels" and limit != NO_LIMIT and (rescale := getattr(controls, "scaled_to", None)):
            controls = rescale(limit.fit)
        self._controls = controls
        own = self._controls.tool
        if brief_of(controls).quiz:  # Each question stands alone, so nothing is listed or compared across turns.
            switches = Switches()
        self._schema = own.schema
        # A task that takes one answer has no sequences, and a tool may have an `actions` of its own.
        fits = not (brief_of(controls).reply_argument or "actions" in own.schema.get("properties", {}))
        self.longest_sequence = switches.sequence if fits else 0
        tool = _with_sequence(own, self.longest_sequence) if self.longest_sequence else own
        stops = bool(self.longest_sequence and getattr(controls, "changes_view", False))
        notes = [_NEW_VIEW] * stops + [_CHANGES] * switches.changes + [_SHORT_RESULTS] * switches.shortens_status
        tool = replace(tool, description=" ".join([tool.description, *notes]))
        self.tool = with_units(tool, units) if self._points else tool

    def respell(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments as the tool's schema asks for them, where their meaning is clear."""
        return dict(respell(arguments, {"type": "object"} | self.tool.schema))

    def sequence_in(self, arguments: Mapping[str, Any]) -> list[Any] | None:
        """The actions that a call lists, or `None` if it is a call of one action."""
        if not (self.longest_sequence and "actions" in arguments):
            return None
        actions, coordinates = arguments["actions"], {name for point in self._points for name in point}
        if not (isinstance(actions, list) and 1 <= len(actions) <= self.longest_sequence):
            raise ValueError(f"`actions` is a list of 1 to {self.longest_sequence} actions.")
        for name, value in arguments.items():
            if name != "actions" and value is not False and not (name in coordinates and value == 0):
                raise ValueError(f"Give either `actions` or one action. This call has `{name}` as well as `actions`.")
        return actions

    def encode(self, arguments: Any, coordinates: Coordinates) -> Encoded:
        """The action for one action's arguments, and the call to store with its turn. Raises a free `ValueError`."""
        if not isinstance(arguments, Mapping):  # In a sequence, "ACTION1" can only mean {"action": "ACTION1"}.
            if len(required := self._schema.get("required", ())) != 1:
                raise ValueError(f"Each of `actions` is an object of one action's arguments, not {arguments!r:.80}.")
            arguments = respell({required[0]: arguments}, self._schema)
        call, written = dict(arguments), dict[str, Any]()
        for x, y in self._points:
            if coordinates.size and x in call and y in call:
                written |= {} if coordinates.scaled else {x: call[x], y: call[y]}
                call[x], call[y] = coordinates.point_from_model(call[x], call[y])
        action = self._controls.encode(call)
        zeros = {name for point in self._points for name in point if call.get(name) == 0}
        describe = getattr(self._controls, "describe", None)
        unused = zeros - describe(action).keys() if zeros and describe else set()  # They would be replayed as clicks.
        call = {name: value for name, value in call.items() if value is not None and name not in unused}
        written = {name: value for name, value in written.items() if name in call}
        return action, call | ({AS_WRITTEN: written} if written else {})


def _with_sequence(tool: Tool, longest: int) -> Tool:
    description = (
        f"{tool.description.removesuffix(ONE_AT_A_TIME).rstrip()} When you are sure of the next few actions, give "
        "`actions` instead: each costs one action and is a turn of its own, and you are shown only the last. They stop "
        "early at a level change, GAME_OVER, an action that is not legal or a frame that did not change."
    )
    actions = {
        "type": "array",
        "items": tool.schema,
        "minItems": 1,
        "maxItems": longest,
        "description": f"Up to {longest} actions to take in order, in place of the other arguments.",
    }
    schema = {key: value for key, value in tool.schema.items() if key != "required"}
    return Tool(tool.name, description, schema | {"properties": schema.get("properties", {}) | {"actions": actions}})
