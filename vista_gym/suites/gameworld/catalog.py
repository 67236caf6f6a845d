"""GameWorld's YAML: games with their roles, and tasks with their targets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from vista_gym.names import unknown
from vista_gym.suites.browser.chromium import require_extra
from vista_gym.suites.data import UpstreamData, data_folder

MAX_SECONDS = 2.0
PAGE_FOLDERS = ("games/benchmark", "games/gameworld-games/benchmark", "benchmark")
"""Where a clone may keep its games' pages. The first that has a game is used."""

_NAMED_KEYS = (
    "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "Space", "Enter", "Escape", "Tab", "Backspace", "Delete",
    "Shift", "ShiftLeft", "ShiftRight", "Control", "ControlLeft", "ControlRight", "Alt", "Home", "End", "PageUp",
    "PageDown", "Comma", "Period", "Slash", "Minus", "Equal", "Quote", "Semicolon", "Backslash", "BracketLeft",
    "BracketRight", "AltLeft", "AltRight",
)  # fmt: skip
_SPELLINGS = {name.lower(): name for name in _NAMED_KEYS} | {
    "up": "ArrowUp", "down": "ArrowDown", "left": "ArrowLeft", "right": "ArrowRight",
    " ": "Space", "return": "Enter", "esc": "Escape", "ctrl": "Control", "spacebar": "Space", "del": "Delete",
}  # fmt: skip


def key_name(key: str) -> str:
    """Return the browser's name for a key, however the key is spelled.

    >>> [key_name(key) for key in ("left", " ", "W", "KeyW", "Digit1", "f2")]
    ['ArrowLeft', 'Space', 'w', 'w', '1', 'F2']
    """
    lower = key.lower()
    if lower in _SPELLINGS:
        return _SPELLINGS[lower]
    if re.fullmatch(r"[!-~]|key[a-z]|digit[0-9]", lower):
        return lower[-1]
    if re.fullmatch(r"f([1-9]|1[0-2])|numpad[0-9]", lower):
        return lower.capitalize()
    raise ValueError(f"A key is one character, F1 to F12 or one of {', '.join(_NAMED_KEYS)}")


type Key = Annotated[str, AfterValidator(key_name)]
type Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]


class RoleControls(UpstreamData):
    allowed_keys: tuple[Key, ...] = ()
    allow_clicks: bool = True
    hold_duration: Seconds = 0.2
    key_durations: dict[Key, Seconds] = Field(default_factory=dict)

    def default_duration(self, held: Iterable[str]) -> float:
        """Return the longest of these keys' own durations, or `hold_duration` if none of them has one."""
        own = [self.key_durations[key] for key in map(key_name, held) if key in self.key_durations]
        return max(own, default=self.hold_duration)


class RolePrompt(UpstreamData):
    role_section: str = ""
    computer_use_controls_section: str = ""


class Role(UpstreamData):
    name: str = "player"
    computer_use_controls: RoleControls
    prompt: RolePrompt = RolePrompt()


class Game(UpstreamData):
    """A game file: the rules, the window's size and the roles that can be played."""

    game_name: str | None = None
    game_rules: str = ""
    game_roles: tuple[Role, ...] = Field(min_length=1)
    width: int = Field(1280, gt=0, le=4096)
    height: int = Field(720, gt=0, le=4096)
    speed_multiplier: float = Field(1, gt=0, le=100)
    """Game seconds for each second of an action."""

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if len({role.name for role in self.game_roles}) < len(self.game_roles):
            raise ValueError("Each of `game_roles` needs a `name` of its own")
        return self


class Target(UpstreamData):
    start: float = 0
    target: float

    def progress(self, best: float) -> float:
        """Return how far the score `best` has come, from 0 at the start to 1 at the target."""
        if best >= self.target:
            return 1.0
        return (best - self.start) / (self.target - self.start) if best > self.start else 0.0


def _as_target(value: Any) -> Any:
    return value if isinstance(value, Mapping | Target) else {"target": value}


class Objective(UpstreamData):
    """The numbers that one attempt must reach, and the values that must then hold, each by its dotted path.

    A `reach` value is a target that counts from 0, or `{start: ..., target: ...}`.
    """

    reach: dict[str, Annotated[Target, BeforeValidator(_as_target)]] = Field(min_length=1)
    require: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _refuse_other_conditions(cls, data: Any) -> Any:
        if isinstance(data, dict) and (others := [name for name in data if name not in cls.model_fields]):
            raise ValueError(f"Only `reach` and `require` can be scored, not `{others[0]}`")
        return data

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        for field, target in self.reach.items():
            if target.target <= target.start:
                raise ValueError(f"The target of `{field}` must be greater than its start")
        return self


class Evaluator(UpstreamData):
    """Says how the game's state is scored: by an `objective`, or else by the other fields."""

    model_config = ConfigDict(extra="allow")

    objective: Objective | None = None
    score_field: str = ""
    score_fallback_fields: tuple[str, ...] = ()
    aggregate_score_fields: tuple[str, ...] = ()
    score_accumulation: Literal["cumulative_gain"] | None = None
    no_progress_patience: int = 0
    no_progress_min_delta: float = 0
    end_field: str = ""
    end_value: Any = True

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.objective and (others := (self.model_fields_set & set(type(self).model_fields)) - {"objective"}):
            raise ValueError(f"It has both `objective` and `{min(others)}`, which belong to different evaluators")
        if not (self.objective or all(self.aggregate_score_fields or self.score_fields or [""])):
            raise ValueError("It needs `score_field` or `aggregate_score_fields`, or else an `objective`")
        return self

    @property
    def score_fields(self) -> tuple[str, ...]:
        """The dotted paths into the game's state, of which the first that holds a number is the score."""
        return tuple(field for field in (self.score_field, *self.score_fallback_fields) if field.strip())

    @property
    def unknown_fields(self) -> list[str]:
        """The fields that are ignored, apart from two that change neither progress nor the end of a task."""
        return [name for name in self.model_extra or () if name not in ("metrics_fields", "terminal_status")]


class Goal(UpstreamData):
    """A task file. Despite their names, the two `task_*_score_field`s are numbers."""

    game_id: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    task_prompt: str
    game_url_suffix: str = ""
    evaluator_id: str = "game_api_metric"
    evaluator_config: Evaluator
    task_start_score_field: float = 0
    task_target_score_field: float | None = None
    max_steps: int = Field(100, gt=0)
    continue_on_fail: bool = True
    pause_during_inference: bool = True

    @model_validator(mode="after")
    def _check_scoring(self) -> Self:
        if self.evaluator_id != "game_api_metric":
            raise ValueError(f"`evaluator_id` is {self.evaluator_id!r}, and only game_api_metric can be scored")
        if not self.pause_during_inference:
            raise ValueError("`pause_during_inference` is false, but the game is always paused while the agent thinks")
        if self.evaluator_config.objective is None and self.task_target_score_field is None:
            raise ValueError("It has no `task_target_score_field`. Add it, or get the file from upstream again")
        if self.evaluator_config.objective and self.task_target_score_field is not None:
            raise ValueError("It has both an `objective` and a `task_target_score_field`, so its target is unclear")
        if self.task_target_score_field is not None and self.task_target_score_field < self.task_start_score_field:
            raise ValueError("`task_target_score_field` is below the start score, so any action would be a success")
        return self


class Catalog:
    """A clone of GameWorld, with its games in one of `PAGE_FOLDERS`."""

    def __init__(self, games_dir: str | Path | None) -> None:
        self.root = data_folder("gameworld", games_dir)
        paths = [path for path in sorted(self.root.glob("catalog/tasks/*/*.yaml")) if not path.name.startswith(".")]
        if not paths:
            raise FileNotFoundError(
                f"{self.root} has no catalog/tasks/<game>/<task>.yaml. "
                "Clone https://github.com/gameworld-project/GameWorld there, or set games_dir to your clone."
            )
        stems = [path.stem for path in paths]
        self.tasks = {
            path.stem if stems.count(path.stem) == 1 else f"{path.parent.name}.{path.stem}": path for path in paths
        }
        """Each task's file by its name: the file's stem, or `game.stem` if several games use that stem."""

    def task_file(self, task: str) -> Path:
        if task not in self.tasks:
            raise unknown("GameWorld task", task, self.tasks)
        return self.tasks[task]

    def game_file(self, task: str, game_id: str | None) -> Path:
        """Return the game file that is named like the task's folder, or else the one that `game_id` names."""
        paths = [
            self.root / "catalog" / "games" / f"{name}.yaml" for name in (self.tasks[task].parent.name, game_id) if name
        ]
        return next((path for path in paths if path.is_file()), paths[0])

    def page_folder(self, game: str) -> Path:
        for folder in PAGE_FOLDERS:
            if (self.root / folder / game / "index.html").is_file():
                return self.root / folder / game
        raise FileNotFoundError(
            f"{self.root} has no games/benchmark/{game}/index.html, nor that game in {' or '.join(PAGE_FOLDERS[1:])}. "
            "Clone https://github.com/gameworld-project/GameWorld-Games there as games/gameworld-games."
        )


def read[R: UpstreamData](kind: type[R], path: Path) -> R:
    require_extra("yaml")
    import yaml

    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Each folder of tasks needs a game file of the same name.")
    try:
        with path.open("rb") as file:
            return kind.parse(yaml.safe_load(file), path)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from None
