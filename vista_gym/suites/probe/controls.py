"""How a model answers the probe: the `answer` tool, in the coordinates of what the model sees."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field

from vista_agents.messages import Tool
from vista_agents.protocols import Brief, Quiz
from vista_agents.tools.arguments import Arguments
from vista_gym.arc.controls import PointingControls
from vista_gym.suites.babyvision.matching import last_boxed
from vista_gym.suites.probe.item import COUNT, MAX_COUNT, NO_ANSWER, POINT, Answer
from vista_gym.views import view_for
from vista_renderers import Renderer

ONE_ANSWER = (
    "Each question has exactly one right answer, and you are not told whether you gave it. If you are unsure, give "
    "your best guess with `answer`."
)
LOOK_BACK_TOOLS = frozenset({"inspect", "read_pixels"})
_ANSWER_LINE = re.compile(
    r"(?:\W*?(?:the |my )?(?:final )?answer(?: is)?)?\W*?"
    r"(?:(?:x\W*?)?(?P<x>\d{1,5})[, ]+(?:\W*?y\W*?)?(?P<y>\d{1,5})|(?:count\W*?)?(?P<count>\d{1,5})(?: tiles?)?)\W*"
)
_TAGGED = re.compile(r"<(?:(?:final_)?answer|point|\|begin_of_box\|)>([^<]*)<(?:/|\|end_of_box)")
_STATED_IN_BOLD = re.compile(r"(?:\b(?:is|are|at)|[:.])\s+\*\*([^*]+)\*\*")
_MARKUP = re.compile(r"\\(?:text\w*|math\w+|left|right|q?quad|[,;! ])|[*_`]")


class GiveAnswer(Arguments):
    x: int | None = Field(None, description="To point: how far from the left.")
    y: int | None = Field(None, description="To point: how far from the top.")
    count: int | None = Field(None, ge=0, description="For a question that asks how many.")


class ProbeControls(PointingControls):
    """The `Controls` of the probe. They tell a model the question, and nothing of its answers or its score."""

    def __init__(
        self, renderer: Renderer, latest_info: Callable[[], Mapping[str, Any]], objective: str, *, look_back: bool
    ) -> None:
        super().__init__(renderer, latest_info)
        quiz = Quiz(no_answer=(NO_ANSWER, 0, 0), read_reply=read_reply)
        tools = LOOK_BACK_TOOLS if look_back else frozenset()
        self.brief = Brief(f"{objective} {ONE_ANSWER}", frames=2, tools=tools, quiz=quiz)

    @property
    def tool(self) -> Tool:
        return GiveAnswer.tool(
            "answer",
            "Give your one answer to the question: `count` if it asks how many, and else `x` and `y` of the middle of "
            f"what you point at. A point uses the whole frame's own coordinates: {self._extents()}.",
        )

    def encode(self, arguments: Mapping[str, Any]) -> Answer:
        call, info = GiveAnswer.parse(arguments), self._latest_info()
        if info["form"] == COUNT:
            if call.count is None:
                raise ValueError("This question asks how many. Give `count`.")
            return COUNT, min(call.count, MAX_COUNT), 0  # No key is that high, so a higher count stays wrong.
        if call.x is None or call.y is None:
            raise ValueError(f"This question asks for a point: {self._extent(view_for(self.renderer, info))}.")
        return POINT, *self._cell_at(info, call.x, call.y)

    def describe_after(self, action: Any, info: Mapping[str, Any], frame: Any) -> dict[str, Any]:
        form, x, y = map(int, action)
        return self._point_at(info, frame, x, y) if form == POINT else {"count": x} if form == COUNT else {}

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {"question": info["question"]} if info["question"] else {}


def read_reply(text: str) -> dict[str, int]:
    r"""The arguments of `answer` in a reply, or none if it has no clear answer.

    The answer is the whole last line, or else what is in the last box or tags, or else stated in bold on the last line.

    >>> read_reply("So it is\nx=100, y=36"), read_reply(r"I get $\boxed{12}$ of them."), read_reply("Row **3** has 4")
    ({'x': 100, 'y': 36}, {'count': 12}, {})
    """
    text = text.lower().rpartition("</think>")[2]
    line = text.rstrip(string.whitespace + "`$\\]").rpartition("\n")[2]
    bold = _STATED_IN_BOLD.findall(line) if line.count("**") == 2 and " or " not in line else []
    for candidate in (line, last_boxed(text) or "", *_TAGGED.findall(text)[-1:], *bold):
        plain = _MARKUP.sub(" ", candidate).strip()
        if len(plain) < 100 and not re.search(r"[-\u2212]\d", plain) and (found := _ANSWER_LINE.fullmatch(plain)):
            return {name: int(value) for name, value in found.groupdict().items() if value}
    return {}
