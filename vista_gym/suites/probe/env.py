"""The probe as an environment: each step answers one question and shows the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from itertools import islice, product
from typing import Any, Literal

import gymnasium as gym

from vista_gym.arc.engine import parse_action
from vista_gym.names import unknown, whole_number
from vista_gym.suites.probe import official
from vista_gym.suites.probe.controls import ProbeControls
from vista_gym.suites.probe.item import COUNT, DIFFICULTIES, NO_ANSWER, Answer, Item
from vista_gym.suites.probe.questions import BOARDS, Slot
from vista_gym.suites.probe.suite import BATCH, DEFAULT_QUESTIONS
from vista_gym.task import Task
from vista_gym.views import drawn_view, picture_of, view_for
from vista_renderers import make_renderer
from vista_renderers.grid import SIDE, uniform

VERSION = "1"
"""A change to any seed's questions needs a new one, so that old and new runs are not paired."""
MAX_QUESTIONS = 2000
"""A run's default budget of actions."""
ANSWER_FORM = "An answer is (1, x, y), (2, count, 0) or (0, 0, 0), with numbers from 0 to 63"


class ProbeEnv(gym.Env[Any, Any]):
    """Questions about grids, graded exactly. docs/probe.md is the reference.

    The observation is the question's last frame. An action is `(1, x, y)` to point at a cell, `(2, n, 0)` to give a
    count, or `(0, 0, 0)` for no answer.

    `info` has the question's grids as `frames`, and its words as `question`. Each question is a turn of a schedule.

    Args:
        renderer: What the agent observes: a name, an instance or `{"name": ..., **settings}`.
        questions: How many are asked. They go round the kinds, and then the difficulties.
        batch: Ask only the five questions of this batch, counted from 0. A search plays each batch in another view.
        kinds: One or more of those that the boards have, such as `point` and `count`. By default, all.
        difficulty: One or more of 1 to 5. By default, all.
        boards: `generated`; `rules` for frames of gen-rules; or `official` for frames of the public games.
        look_back: Whether a model may have `inspect` and `read_pixels`. By default only on `rules` boards.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        *,
        renderer: Any = "image",
        questions: int = DEFAULT_QUESTIONS,
        batch: int | None = None,
        kinds: str | Sequence[str] | None = None,
        difficulty: int | Sequence[int] | None = None,
        boards: Literal["generated", "official", "rules"] = "generated",
        look_back: bool | None = None,
        render_mode: str | None = None,
    ) -> None:
        if boards not in list(BOARDS):
            raise unknown("choice of boards", boards, BOARDS)
        questions = whole_number("questions", questions, most=MAX_QUESTIONS)
        look_back = BOARDS[boards].look_back if look_back is None else look_back
        if not isinstance(look_back, bool):
            raise ValueError(f"look_back must be true or false, not {look_back!r}.")
        if render_mode not in (None, "rgb_array"):
            raise unknown("render mode", render_mode, self.metadata["render_modes"])
        kinds = _chosen(f"On {boards} boards, kinds", kinds, list(BOARDS[boards].kinds))
        difficulties = _chosen("difficulty", difficulty, DIFFICULTIES)
        self._asked = _asked(questions, kinds, difficulties, batch)
        self._questions = len(self._asked)
        self._boards, self._look_back = boards, look_back
        self.renderer = make_renderer(renderer)
        if boards == "official":
            official.require_games()
        self.observation_space = self.renderer.space
        self.action_space = gym.spaces.MultiDiscrete([3, SIDE, SIDE])
        self.render_mode = render_mode
        self.task = Task(suite="probe", name="probe", version=VERSION, fps=1)
        self._slots: list[Slot] = []
        self._verdicts: list[str] = []
        self._item: Item | None = None
        self._view: dict[str, Any] = {}
        self.last_action: Answer | None = None
        """The latest answer, which a memory records whatever a wrapper has made of the actions."""

    @property
    def controls(self) -> ProbeControls:
        return ProbeControls(self.renderer, self._info, BOARDS[self._boards].objective, look_back=self._look_back)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin the questions of this seed."""
        if options:
            raise ValueError(f"The probe takes no reset options, and was given {', '.join(options)}.")
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        self._slots = [Slot(self._boards, kind, difficulty, seed, number) for kind, difficulty, number in self._asked]
        self._verdicts, self.last_action, self._view = [], None, drawn_view(self.renderer, seed)
        observation, info = self._ask_next()
        return observation, info | {"question_list": tuple((slot.name, slot.kind) for slot in self._slots)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Answer the current question. The rewards add up to the score."""
        if self._item is None:
            raise gym.error.ResetNeeded("No question is waiting for an answer. Call reset() first.")
        item, answer = self._item, parse_action(action, COUNT + 1, ANSWER_FORM)
        self.last_action = answer
        self._verdicts.append(verdict := item.verdict(answer))
        observation, info = self._ask_next()
        info["near_miss"] = item.is_near_miss(answer)
        return observation, 100 / self._questions * (verdict == "right"), self._item is None, False, info

    def render(self) -> Any:
        """The renderer's picture of the last frame, or the default picture if it makes none."""
        info = self._info()
        return picture_of(view_for(self.renderer, info), info["frames"][-1]) if self.render_mode else None

    def _ask_next(self) -> tuple[Any, dict[str, Any]]:
        answered = len(self._verdicts)
        self._item = self._slots[answered].draw() if answered < self._questions else None
        info = self._info()
        return view_for(self.renderer, info).render(info["frames"][-1]), info

    def _info(self) -> dict[str, Any]:
        if not self._slots:
            raise gym.error.ResetNeeded("There is no question yet. Call reset() first.")
        item, answered, tally = self._item, len(self._verdicts), Counter(self._verdicts)
        slot, verdict = self._slots[min(answered, self._questions - 1)], self._verdicts[-1] if answered else ""
        return {
            "verdict": verdict,
            "question": item.text if item else "",
            "kind": slot.kind,
            "difficulty": slot.difficulty,
            "boards": slot.boards,
            "form": item.form if item else NO_ANSWER,
            "score": 100 * tally["right"] / self._questions,
            "unreadable": tally["unreadable"],
            "view_turn": answered,
            "frames": tuple(frame.copy() for frame in item.frames) if item else (uniform(0).copy(),),
            **deepcopy(self._view),
        }


def _asked(count: int, kinds: list[str], difficulties: list[int], batch: int | None) -> list[tuple[str, int, int]]:
    """The kind, difficulty and number of each question."""
    places = list(islice(product(range(count), range(len(difficulties)), range(len(kinds))), count))
    if batch is not None:
        if whole_number("batch", batch, least=0) * BATCH >= count:
            raise ValueError(f"{count} questions have batches 0 to {(count - 1) // BATCH}, not {batch}.")
        # Along the diagonals of kind and difficulty, so that every batch is about as hard as any other.
        places.sort(key=lambda place: (place[0], (place[1] - place[2]) % len(difficulties), place[2]))
        places = places[batch * BATCH : (batch + 1) * BATCH]
    return [(kinds[kind], difficulties[difficulty], number) for number, difficulty, kind in places]


def _chosen[T](name: str, given: Any, valid: Sequence[T]) -> list[T]:
    """The values that an argument names, in the order of `valid`. A text may list several, with commas between."""
    if given is None:
        return list(valid)
    listed = given if isinstance(given, list | tuple | range) else str(given).split(",")
    words = {str(value).strip() for value in listed}
    if not words or not words <= set(map(str, valid)):
        raise ValueError(f"{name} must be one or more of {', '.join(map(str, valid))}, not {given!r}.")
    return [value for value in valid if str(value) in words]
