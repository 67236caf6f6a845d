"""The base of every JSON record in a run or sweep folder, and a run's result."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, computed_field

from vista_agents.score import score_of
from vista_agents.storage.files import read_text, write_json
from vista_agents.storage.secrets import blank, blank_message
from vista_gym.memory.reader import Memory
from vista_gym.scoring import rhae
from vista_gym.suites.registry import find_suite
from vista_gym.task import Task

FORMAT = 3
"""Of `run.json` and `plan.json`."""
MAX_RECORD_BYTES = 128 << 20
UNFINISHED = "unfinished"
"""The `end_reason` of a run that is still being played, or whose process was killed."""
GAME_FIELDS = (
    "score", "won", "levels_completed", "actions", "level_actions", "first_level", "level_limit", "played_score",
)  # fmt: skip
"""The fields of a result that must agree with the memory."""


class Record(BaseModel):
    """A JSON file that is checked when it is read, and replaced in one step when it is written."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(read_text(path, MAX_RECORD_BYTES))
            if isinstance(fields, dict) and isinstance(found := fields.get("format"), int) and found > FORMAT:
                raise ValueError(f"{path} has format {found}, and this vista-gym reads {FORMAT}: upgrade it.")
            return cls.model_validate(cls._upgrade(fields, path.parent))
        except (AttributeError, KeyError, TypeError):
            raise ValueError(f"{path} cannot be read: it lacks fields that its format has.") from None
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{path} cannot be read: it is not JSON ({error}).") from None
        except ValidationError as error:
            raise ValueError(f"{path} cannot be read: {first_fault(error)}.") from None

    @classmethod
    def _upgrade(cls, fields: Any, folder: Path) -> Any:
        """The fields of a record that an earlier release wrote in this folder, in today's format."""
        return fields

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump())


def first_fault(error: ValidationError) -> str:
    """The first thing that pydantic found wrong, with the field and, if that is short, the value."""
    fault = error.errors()[0]
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"]).removesuffix(".")
    value = f", not {blank(fault['input'])!r:.60}" if isinstance(fault["input"], int | float | str) else ""
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"] + value)))


class Result(Record):
    """`result.json`. All that concerns the game is taken from the memory, never from the agent."""

    score: float | None
    """The suite's raw score: RHAE for ARC games, the sum of rewards for a plain env. `None` without baselines."""
    won: bool = False
    levels_completed: int = 0
    levels: int = 0
    first_level: int = 1
    """The first level that the run played itself. A fork has the earlier ones from another run."""
    level_limit: int | None = None
    """The last level that the run was set to play, if `max_levels`, `warm_up` or a `LevelLimit` made it end early."""
    actions: int = 0
    """From `first_level` on."""
    level_actions: tuple[int, ...] = ()
    baseline_actions: tuple[int, ...] = ()
    end_reason: str = UNFINISHED
    detail: str = ""
    """Why the run ended. In a result that `on_progress` gets, the outage that the run is waiting out, if any."""
    final: bool = False
    """False if the run stopped on a budget or a fault, and the same command would resume it."""
    context_ends: dict[str, int] | None = None
    """How many contexts each cause ended, such as `tokens` or `pictures`. `None` if that was not recorded."""
    input_tokens: int | None = None
    """The cached ones included. The four counts of tokens are `None` if the agent reported none."""
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None
    """US dollars; `None` if the agent reported none, or the price of any request is unknown."""
    seconds: float = 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def played_score(self) -> float | None:
        """RHAE over the levels that the run was set to play, so that 100 is in reach. Without a limit, `score`."""
        if not (self.is_partial and self.baseline_actions) or (self.score is None and self.first_level == 1):
            return self.score
        baselines = self.baseline_actions[: self.level_limit]
        finished = min(self.levels_completed, len(baselines), len(self.level_actions))
        return rhae(self.level_actions, baselines, finished, self.first_level)

    @property
    def is_partial(self) -> bool:
        """Whether the run was set to play only some of its game's levels."""
        return self.first_level > 1 or self.level_limit is not None

    @property
    def played_levels(self) -> int:
        """The last level that the run was set to play."""
        return self.level_limit or self.levels

    @property
    def won_played_levels(self) -> bool:
        """Whether the run won, or finished all the levels that it was set to play."""
        return self.won or (self.level_limit is not None and self.levels_completed >= self.level_limit)

    @property
    def tokens(self) -> int | None:
        """Input and output tokens together; `None` if they are unknown."""
        return None if self.input_tokens is None else self.input_tokens + (self.output_tokens or 0)

    @property
    def is_empty(self) -> bool:
        """Whether the run has yet to act, spend or end, so that starting it afresh would lose nothing."""
        return not (self.final or self.actions or self.tokens or self.cost)

    @classmethod
    def of(cls, memory: Memory, task: Task, spent: Mapping[str, Any], reward: float | None = None) -> Self:
        """The result so far. `spent` has the tokens, cost and seconds; `reward` is the sum of rewards, if known."""
        facts: dict[str, Any] = {"actions": max(len(memory) - 1, 0), "score": 0.0}
        for last in memory.history(-1):
            if not (sums_rewards := find_suite(task.suite).sums_rewards):
                info, counts = last.info, ("levels_completed", "levels", "level_actions", "baseline_actions")
                facts |= {name: info[name] for name in (*counts, "first_level", "level_limit") if name in info}
                facts["won"] = info.get("state") == "WIN" or bool(info.get("success"))
                facts["actions"] = sum(info["level_actions"]) if "level_actions" in info else facts["actions"]
            facts["score"] = score_of(memory, last.info, sums_rewards=sums_rewards, rewards=reward)
        return cls(**facts, **spent)

    def over_levels(self, first: int, last: int | None) -> Self:
        """This result, for a run whose settings have it play these levels."""
        fields: dict[str, Any] = {"level_limit": last} if last is not None and last < self.played_levels else {}
        if first > 1:
            fields |= {"first_level": first, "actions": sum(self.level_actions[first - 1 :])}
        return self.model_copy(update=fields) if fields else self

    def ended(self, reason: str, detail: str = "", *, final: bool) -> Self:
        """This result, for a run that stopped for this reason."""
        return self.model_copy(update={"end_reason": reason, "detail": blank_message(detail), "final": final})
