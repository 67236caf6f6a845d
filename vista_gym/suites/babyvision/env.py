"""One BabyVision item as an environment of one step."""

from __future__ import annotations

import hashlib
import string
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from vista_agents.messages import Tool, Usage
from vista_agents.protocols import Brief
from vista_agents.tools.arguments import Arguments
from vista_gym.names import unknown
from vista_gym.suites.babyvision.items import find_data, read_items, read_picture
from vista_gym.suites.babyvision.judge import Judge
from vista_gym.suites.babyvision.matching import last_boxed, matches
from vista_gym.task import Task

MAX_ANSWER = 1000


class AnyText(gym.spaces.Text):
    """A `Text` space that accepts any character, since answers may hold arrows, shapes or non-Latin letters."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and self.min_length <= len(x) <= self.max_length


class GiveAnswer(Arguments):
    """Give your one, final answer. This ends the task."""

    answer: str = Field(description=r"The answer inside \boxed{}.")


@dataclass(frozen=True)
class BabyVisionControls:
    """Turns `answer` calls into the text of an answer, and back."""

    brief: Brief

    @property
    def tool(self) -> Tool:
        return GiveAnswer.tool("answer")

    def encode(self, arguments: Mapping[str, Any]) -> str:
        # In JSON, a single backslash before "boxed" is read as a backspace.
        answer = last_boxed(GiveAnswer.parse(arguments).answer.replace("\boxed", r"\boxed"))
        # The box is required, or a reply that only thinks aloud would be taken as the one answer.
        if not answer or len(answer) > MAX_ANSWER:
            raise ValueError(rf"Put the answer inside \boxed{{}}, in 1 to {MAX_ANSWER} characters.")
        return answer

    def describe(self, action: str) -> dict[str, Any]:
        return {"answer": rf"\boxed{{{action}}}"}

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {}


class BabyVisionEnv(gym.Env[NDArray[np.uint8], str]):
    """One question, chosen by its `taskId` as `item`. The action is the answer's text, and the score is 100 or 0.

    An answer that does not match goes to the `judge` model, if one is named.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        data_dir: str | Path | None = None,
        item: int | str | None = None,
        judge: str | None = None,
        judge_base_url: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        folder = find_data(data_dir)
        items = read_items(folder)
        if item is None:
            raise ValueError(f"Choose an item by its taskId with item=, such as --env-arg item={next(iter(items))}.")
        if str(item) not in items:
            raise unknown("BabyVision item", item, items)
        if judge_base_url and not judge:
            raise ValueError("judge_base_url is set, but no judge. Name the judge's model with judge=.")
        self._item = items[str(item)]
        self._picture = read_picture(folder, self._item)
        self._judge = Judge(judge, judge_base_url) if judge else None
        if self._judge:
            self._judge.model.check()  # Fail now, before money is spent on an answer that cannot be graded.
        self._awaiting_answer = False
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, self._picture.shape, np.uint8)
        self.action_space = AnyText(MAX_ANSWER, min_length=0, charset=string.ascii_letters + string.digits)
        data = (folder / self._item.image).read_bytes() + self._item.model_dump_json().encode()
        self.task = Task(suite="babyvision", name=str(item), sha256=hashlib.sha256(data).hexdigest(), fps=1)
        objective = (
            f"Answer this question about the picture.\n\n{self._item.prompt}\n\n"
            r"You have one answer. Give it inside \boxed{}, in a reply or with the `answer` tool."
        )
        tools = frozenset({"inspect", "read_pixels"})
        self.controls = BabyVisionControls(Brief(objective, tools=tools, reply_argument="answer"))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.uint8], dict[str, Any]]:
        super().reset(seed=seed)
        self._awaiting_answer = True
        return self._observe(False, Usage())

    def step(self, action: str) -> tuple[NDArray[np.uint8], float, bool, bool, dict[str, Any]]:
        if not self._awaiting_answer:
            raise gym.error.ResetNeeded("An item takes one answer. Call reset() first.")
        if not self.action_space.contains(action):
            raise ValueError(f"The answer is {action!r:.80}. It must be text of at most {MAX_ANSWER} characters.")
        answer = last_boxed(action) or action
        right, usage = matches(self._item, answer), Usage()
        if self._judge and answer.strip() and not right:
            right, usage = self._judge.agrees(self._item.prompt, self._item.answer, answer)
        self._awaiting_answer = False
        picture, info = self._observe(right, usage)
        return picture, info["score"], True, False, info

    def render(self) -> Any:
        return self._picture.copy() if self.render_mode else None

    def close(self) -> None:
        if self._judge:
            self._judge.model.close()

    def _observe(self, right: bool, judging: Usage) -> tuple[NDArray[np.uint8], dict[str, Any]]:
        picture = self._picture.copy()
        return picture, {"score": 100.0 * right, "success": right, "judge_tokens": judging.tokens, "frames": (picture,)}
