"""The contracts between an agent, an environment and a visual memory, and the ways in which a run stops."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym

from vista_agents.messages import Tool
from vista_agents.storage.transcript import Transcript

type Region = tuple[int, int, int, int]
"""`(x, y, width, height)` in the observation's coordinates."""


class SetupError(ValueError):
    """The agent cannot play as it is set up: a key, a program or a setting is missing or wrong."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise a `SetupError` that says how to install `extra`, if one of its modules is missing. Imports none of them."""
    for module in modules:
        try:
            found = importlib.util.find_spec(module) is not None
        except ImportError:  # The package that would hold it is missing too.
            found = False
        if not found:
            raise SetupError(
                f"This needs the `{extra}` extra, since {module} is not installed. "
                f'In your clone of vista-gym, run: pip install ".[{extra}]"'
            )


class Stop(Exception):
    """Ends a run early. `reason` becomes the result's `end_reason`; a stop that is not `final` can be resumed."""

    final = False

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail or self.reason


class BudgetSpent(Stop):
    """A budget of actions, time, tokens or money is used up."""


class InfrastructureFailure(Stop):
    """The model could not be reached, or its provider or CLI refused to serve it."""


class ModelFailure(Stop):
    """The model itself would not play on. This is a result, so the run is final."""

    final = True


class Agent(Protocol):
    """Anything that can play an episode. `BaseAgent` lists the other members that it may have."""

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        """Step `env`, which is already reset or replayed, until the episode ends; return early to give up."""


class Context(Protocol):
    """What a run tells its agent, and how the agent reports back."""

    @property
    def observation(self) -> Any:
        """The current observation."""

    @property
    def info(self) -> dict[str, Any]:
        """The current `info`."""

    @property
    def folder(self) -> Path:
        """The run folder. An agent may keep files of its own there, to find them again on resume."""

    @property
    def seed(self) -> int:
        """The run's seed."""

    @property
    def warm_up(self) -> int | None:
        """The number of levels after which the run ends and is forked, if it is a warm-up."""

    @property
    def transcript(self) -> Transcript:
        """The run's append-only log."""

    def log(self, text: str) -> None:
        """Add a line to the transcript, at the current turn."""

    def record_usage(
        self,
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        cost: float | None = None,
    ) -> None:
        """Count one model request, then raise `Stop` if a budget is spent.

        `input_tokens` includes the cached ones. `cost` is in US dollars; `None` means unknown, not free.
        """

    def wait(self, seconds: float) -> None:
        """Sleep, but raise `Stop` as soon as the run's time is up. `wait(0)` only checks the budgets."""

    def report_outage(self, cause: str | None, seconds_ago: float = 0.0) -> None:
        """Say why the model cannot be had, or `None` once it answers again, as of `seconds_ago`.

        The time between is not charged to `max_hours`, and the progress line shows the cause. An outage that outlasts
        the run's remaining time stops it with `model_unreachable`.
        """


@dataclass(frozen=True)
class Quiz:
    """The rules of a task in which each action answers a question of its own, and so starts a fresh context."""

    no_answer: Any
    """The action that is taken for a model whose second try at an answer cannot be read either."""
    read_reply: Callable[[str], Mapping[str, Any]]
    """From a reply that calls no tool to the action tool's arguments, which are empty if it holds no answer."""


@dataclass(frozen=True)
class Brief:
    """What a task adds to the standard prompt and tools. Controls may carry one as `brief`."""

    objective: str | None = None
    """Told to the model as its goal. Without one, the model is told to work out the game and finish it."""
    frames: int = 1
    """How many of a turn's frames are shown unasked."""
    tools: frozenset[str] | None = None
    """The only tools, besides the action tool, that the task's protocol allows; `None` allows all."""
    reply_argument: str | None = None
    """If set, a model's reply that calls no tool is tried as this argument of the action tool."""
    rewards: bool = False
    """Whether the model is told each step's reward."""
    quiz: Quiz | None = None
    """If set, nothing is carried from one action to the next, and the objective is the whole prompt."""


class Controls(Protocol):
    """How a model acts in an environment. The harness finds it as the env's `controls` attribute.

    These members are optional:

    - `brief`: a `Brief`.
    - `describe(action)`: the tool's arguments for an action that was taken without the tool.
    - `describe_after(action, info, frame)`: the same, given the `info` and last frame of the turn before the action.
    - `changes_view`: true if the memory's `renderer_at` differs between turns.
    - `point_arguments`: the pairs of arguments that are a point in the frame, such as `[("x", "y")]`. If the model
      writes thousandths, the harness converts these, so `encode` and `describe` always deal in pixels.
    - `in_thousandths()`: the same controls, with a tool and errors that are worded for such a model.
    - `scaled_to(fit)`: the same, for a model that gets a picture of `(width, height)` at the size that `fit` returns.
    """

    @property
    def tool(self) -> Tool:
        """The action tool."""

    def encode(self, arguments: Mapping[str, Any]) -> Any:
        """Turn a call into an action that is legal now, or raise a `ValueError` that says what is."""

    def status(self, info: Mapping[str, Any]) -> dict[str, Any]:
        """Pick what a model may be told of `info`, as JSON values.

        Past turns' `info` comes from the memory, with lists in place of arrays and tuples. If the result has
        `levels_completed`, a rise in it is a new level.
        """


def brief_of(controls: Controls) -> Brief:
    """The controls' own brief, or the default one."""
    return getattr(controls, "brief", Brief())


def points_of(controls: Controls) -> Sequence[tuple[str, str]]:
    """The pairs of the action tool's arguments that are points in the frame."""
    return getattr(controls, "point_arguments", ())


class TurnRecord(Protocol):
    """What the memory knows of one turn, frames aside."""

    @property
    def turn(self) -> int: ...
    @property
    def action(self) -> Any: ...
    @property
    def call(self) -> Mapping[str, Any] | None: ...
    @property
    def reward(self) -> float: ...
    @property
    def terminated(self) -> bool: ...
    @property
    def truncated(self) -> bool: ...
    @property
    def frame_count(self) -> int: ...
    @property
    def info(self) -> Mapping[str, Any]: ...


class MemoryReader(Protocol):
    """Every frame of the current episode. The harness finds it as the env's `memory` attribute.

    Negative turns and frames count from the end. One out of range is an `IndexError`, and a region out of range a
    `ValueError`; both name the valid range.
    """

    @property
    def live(self) -> bool:
        """Whether the env was reset and its episode has not ended."""

    @property
    def episode(self) -> int:
        """The current episode's number, which changes with each reset."""

    def __len__(self) -> int:
        """The number of turns; turn 0 is the reset."""

    def history(self, start: int = 0, end: int | None = None) -> Sequence[TurnRecord]:
        """The records of turns `start` to `end`, exclusive."""

    def frames(self, turn: int) -> Sequence[Any]:
        """A turn's frames, as the env returned them."""

    def size(self, turn: int, frame: int = -1) -> tuple[int, int]:
        """A frame's width and height, in the observation's coordinates."""

    def inspect(self, turn: int, frame: int = -1, region: Region | None = None) -> Any:
        """A frame as the agent saw it, cropped and enlarged: an array, or text."""

    def show(self, turn: int, frame: int = -1, region: Region | None = None) -> bytes | str:
        """`inspect`, in the form that a model takes: PNG bytes, or text."""

    def show_all(self, turn: int, frame: int = -1, region: Region | None = None) -> Sequence[bytes | str]:
        """`show`, followed by the text that goes with the picture if the view has both."""

    def renderer_at(self, turn: int) -> Any:
        """The view that drew a turn's frames; `None` where frames are not grids."""

    def read_pixels(self, turn: int, frame: int = -1, region: Region | None = None, *, rows: int, columns: int) -> Any:
        """Samples at the centres of `rows` by `columns` bins: RGB triples, or a text frame's cells."""

    def announce(self, call: Mapping[str, Any] | None) -> None:
        """Keep these tool arguments with the next turn, so that history can show an action as it was asked for."""
