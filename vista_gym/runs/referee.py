"""The env and the context that an agent is handed: they hold the run to one episode and to its budgets."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from operator import index
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym

from vista_agents.messages import Usage
from vista_agents.protocols import Stop
from vista_agents.storage.secrets import blank_message
from vista_agents.storage.transcript import Transcript
from vista_gym.memory.replay import each_turn
from vista_gym.memory.store import SqliteStore, Store
from vista_gym.runs.folder import Manifest
from vista_gym.runs.meter import Meter, count_context_ends
from vista_gym.runs.records import Result
from vista_gym.wrappers.visual_memory import VisualMemory

ONE_EPISODE = (
    "A run is one episode, and its env is already reset: start from context.observation and context.info. "
    "To restart a level of an ARC game, take the RESET action, (0, 0, 0)."
)


class RunMemory(VisualMemory):
    """The memory of a run: the only one that may write in a run's folder, and only one episode."""

    def _open(self, folder: Path, sync: bool) -> Store:
        return SqliteStore(folder, write=True, sync=sync)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if len(self.memory):
            raise RuntimeError(ONE_EPISODE)
        return super().reset(seed=seed, options=options)


class RunContext:
    """The `vista_agents.Context` of a run."""

    def __init__(
        self,
        recorder: VisualMemory,
        folder: Path,
        manifest: Manifest,
        transcript: Transcript,
        meter: Meter,
        on_progress: Callable[[Result], None] | None,
    ) -> None:
        self.folder, self.transcript, self.meter = folder, transcript, meter
        self.seed, self.warm_up = manifest.settings.seed, manifest.settings.warm_up
        self.observation: Any = None
        self.info: dict[str, Any] = {}
        self.stop: Stop | None = None
        """Why the run must end. It is kept here, so that it holds even if the agent swallows the exception."""
        self._memory, self._manifest, self._on_progress = recorder.memory, manifest, on_progress
        self.turn = max(len(self._memory) - 1, 0)
        self._reward = sum(turn.reward for turn in each_turn(self._memory))
        self.check_signals: Callable[[], None] = lambda: None
        """Raises `KeyboardInterrupt` again if the agent has swallowed one."""

    @property
    def is_warmed_up(self) -> bool:
        """Whether this is a warm-up that has finished its levels."""
        return self.warm_up is not None and self.info.get("levels_completed", 0) >= self.warm_up

    def log(self, text: str) -> None:
        self.transcript.write("log", self.turn, text=blank_message(str(text)))

    def record_usage(
        self,
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        cost: float | None = None,
    ) -> None:
        counts = index(input_tokens), index(output_tokens), index(cache_read_tokens), index(cache_write_tokens)
        if min(counts) < 0 or not (cost is None or 0 <= cost < math.inf):
            raise ValueError(f"Tokens and cost must be finite and 0 or more, not {counts} and {cost}.")
        self.meter.add(self.turn, Usage(*counts, None if cost is None else float(cost)))
        self.report_progress()
        self.check()

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.check()
        while (left := min(end - time.monotonic(), self.meter.seconds_left)) > 0:
            time.sleep(min(left, 1))
            self.check()
        self.check()

    def report_outage(self, cause: str | None, seconds_ago: float = 0.0) -> None:
        if not 0 <= seconds_ago < math.inf:
            raise ValueError(f"seconds_ago must be finite and 0 or more, not {seconds_ago}.")
        if cause is not None or self.meter.outage is not None:
            self.meter.note_outage(self.turn, None if cause is None else blank_message(str(cause)), seconds_ago)
            self.report_progress()

    def check(self) -> None:
        """Raise `Stop` if the run may not go on."""
        self.meter.note_time(self.turn)
        if self.stop is None and self._memory.live:
            try:
                self.check_signals()
                self.meter.check(self.turn)
            except Stop as stop:
                self.stop = stop
        if self.stop is not None:
            raise self.stop

    def advance(self, observation: Any, reward: float, info: dict[str, Any]) -> None:
        self.observation, self.info, self.turn, self._reward = observation, info, self.turn + 1, self._reward + reward
        self.report_progress()

    def result(self) -> Result:
        """The result so far, with the rewards summed afresh: an interrupt may have cut `advance` short."""
        fields = self.meter.result_fields() | {"context_ends": count_context_ends(self.transcript)}
        return self._result(fields)

    def report_progress(self) -> None:
        if self._on_progress is None:
            return
        fields = self.meter.result_fields() | {"detail": self.meter.outage or ""}
        try:
            self._on_progress(self._result(fields, self._reward))
        except Stop as stop:  # A sweep's cap, say.
            self.stop = self.stop or stop
            raise

    def _result(self, spent: Mapping[str, Any], reward: float | None = None) -> Result:
        result = Result.of(self._memory, self._manifest.task, spent, reward)
        return result.over_levels(*self._manifest.settings.level_range)


class WarmedUp(Stop):
    """A warm-up has played its levels."""

    final = True

    def __init__(self) -> None:
        super().__init__("warmed_up")


class Referee(gym.Wrapper[Any, Any, Any, Any]):
    """The outermost wrapper of a run. The step that spends the last action, or ends a warm-up, returns `truncated`."""

    def __init__(self, env: VisualMemory, context: RunContext) -> None:
        super().__init__(env)
        self._context, self._memory = context, env.memory

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        raise RuntimeError(ONE_EPISODE)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        context = self._context
        context.report_outage(None)  # An agent that acts is not waiting, even if it forgot to say so.
        if context.is_warmed_up:
            raise WarmedUp
        context.check()
        if not self._memory.live:
            raise gym.error.ResetNeeded("The episode has ended, and a run is one episode: return from play().")
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
        except Exception as error:
            if isinstance(error, ValueError | TypeError) and not self._is_action(action):
                raise
            context.stop = game_error(error)
            raise context.stop from error
        context.advance(observation, float(reward), info)
        spent = not terminated and (context.meter.out_of_actions(context.turn) or context.is_warmed_up)
        return observation, reward, terminated, truncated or spent, info

    def close(self) -> None:
        """The run closes the env, once it has taken the result."""

    def _is_action(self, action: Any) -> bool:
        try:
            return action in self.action_space
        except (ValueError, TypeError):
            return False


def game_error(error: Exception) -> Stop:
    """The stop for an error that the env raised."""
    return error if isinstance(error, Stop) else Stop("game_error", f"{type(error).__name__}: {error}")
