"""What a run is. `RunSpec` checks and normalises what the user passed, and `StoredSpec` is what identifies the run.

To add a setting, add a field to `Settings` and use it in `RunSpec`. `run`, sweep files, the command line, `run.json`,
resume and reports all read these fields.
"""

from __future__ import annotations

import contextlib
import json
import math
import pkgutil
from collections.abc import Iterator, Mapping, Set
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from vista_agents.protocols import Agent, SetupError
from vista_agents.storage.secrets import blank
from vista_agents.tools.stages import STAGES
from vista_gym.names import unknown
from vista_gym.runs.agents import AgentSpec
from vista_gym.runs.envs import Env, env_defaults, make_game, with_renderer
from vista_gym.runs.identity import DIGEST, PATH, SERVER, Describer, Location, canonical, flatten, shorten
from vista_gym.runs.records import Record, Result, first_fault
from vista_gym.suites.registration import resolve_game
from vista_gym.suites.registry import suite_of
from vista_gym.wrappers.frame_skip import FrameSkip
from vista_gym.wrappers.level_action_limit import LevelActionLimit
from vista_gym.wrappers.level_limit import LevelLimit
from vista_gym.wrappers.stack import renderer_of
from vista_renderers import make_renderer, renderer_spec

DEFAULT_STAGE = "full"


def _refuse_booleans(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Whole = Annotated[int, BeforeValidator(_refuse_booleans)]
Positive = Annotated[float, BeforeValidator(_refuse_booleans), Field(gt=0)]


class Budgets(Record):
    """Limits on a whole run, resumes included. Each may be raised on resume."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    max_actions: Whole | None = Field(default=None, ge=0)
    """By default the stage's: 2,000."""
    max_hours: Positive | None = None
    """By default the stage's: 48."""
    max_tokens: Whole | None = Field(default=None, gt=0)
    """Input and output tokens, cached ones too."""
    max_cost: Positive | None = None
    """In US dollars."""

    def limit(self, name: str) -> float:
        """The budget of that name; infinite if there is none."""
        return math.inf if (limit := getattr(self, name)) is None else float(limit)

    def exceeded_by(self, result: Result, earlier: Budgets) -> str | None:
        """Which budget a run has passed, of those that are lower than the `earlier` ones that it was played under."""
        spent = result.actions, result.seconds / 3600, result.tokens or 0, result.cost or 0
        for name, amount in zip(Budgets.model_fields, spent, strict=True):
            if self.limit(name) < min(amount, earlier.limit(name)):
                return f"{name} is {self.limit(name):g}, and the run has already spent {amount:,g}"
        return None


class Settings(Record):
    """All that decides how a run goes. None of it may change on resume."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    game: Any
    """A name such as `ls20`, any Gymnasium id, or a function that makes an env."""
    agent: Any
    """An object with `play(env, context)`; or a name, `module:Class`, or `{"name": ..., **arguments}`."""
    renderer: Any = None
    """How a grid is shown: a name, a name with settings, or an instance. By default the stage's."""
    env_args: dict[str, Any] = Field(default_factory=dict)
    """For `gym.make`, or for the function that makes the env."""
    wrappers: tuple[Any, ...] = ()
    """Functions from env to env, or their `module:function` names. They apply in order, inside the memory."""
    seed: Whole = Field(default=0, ge=0)
    """For the game and the agent."""
    stage: str = DEFAULT_STAGE
    """A preset for the agent's switches, the renderer and the limits, such as one of the paper's stages."""
    label: str | None = Field(default=None, min_length=1, max_length=100)
    """The name of this run's condition in reports."""
    frame_skip: Whole | None = Field(default=None, ge=1)
    """Take each action this many times, and keep the frames between."""
    level_action_factor: Positive | None = Field(default=None, allow_inf_nan=False)
    """End the episode when a level has taken this many times its baseline's actions."""
    max_levels: Whole | None = Field(default=None, ge=1)
    """End the episode after this many levels, for a cheap pilot. It is a condition of its own, and no budget."""


OPTIONS = {
    name: field
    for name, field in (Settings.model_fields | Budgets.model_fields).items()
    if name not in ("game", "agent", "renderer", "env_args", "wrappers")
}
"""The settings that take one number or word. Each is an option of the command line and a key of sweep files."""


class StoredSpec(Record):
    """A run as its folder records it: JSON values only, with no secret, and with locations kept apart."""

    settings: Settings
    budgets: Budgets = Budgets()
    locations: dict[str, Location] = Field(default_factory=dict)

    @cached_property
    def compared(self) -> dict[str, Any]:
        """The settings in the form in which they are compared."""
        return dict(shorten(self.settings.model_dump() | {"renderer": _spell_out(json.dumps(self.settings.renderer))}))

    @property
    def places(self) -> dict[str, str]:
        """The servers and folders that the run points to. A file is left out, as it is known by its content."""
        return {name: location.place for name, location in self.locations.items() if location.kind != "file"}

    @property
    def outputs(self) -> set[tuple[str, str]]:
        """For `Describer`: the arguments that named no file or folder when this was stored."""
        texts = {name: value for name, value in flatten(self.settings.model_dump()) if isinstance(value, str)}
        texts |= {name: at.place.rpartition("#")[0] for name, at in self.locations.items() if at.kind == "path"}
        folders = {name for name, at in self.locations.items() if at.content or name.startswith("env_args.")}
        return {(name, Path(text).name) for name, text in texts.items() if name not in folders}

    def has_the_settings_of(self, other: StoredSpec, defaults: Mapping[str, Any]) -> bool:
        """Whether the settings agree. An argument that the agent has gained since may be at its value in `defaults`."""
        ours = self._with_defaults(other, defaults)
        return not any(describe_differences("", ours, other.compared))

    def _with_defaults(self, other: StoredSpec, defaults: Mapping[str, Any]) -> dict[str, Any]:
        gained = {name: value for name, value in defaults.items() if name in other.compared["agent"]}
        return self.compared | {"agent": gained | self.compared["agent"]}

    def differences(self, other: StoredSpec, defaults: Mapping[str, Any]) -> list[str]:
        """Why `other` is not this run: the settings that differ, and any folder that is now one with other files."""
        found = list(describe_differences("", self._with_defaults(other, defaults), other.compared))
        for name, was in self.locations.items():
            now = other.locations.get(name, was)
            if was.content and was.place != now.place and was.content != now.content:
                found.append(f"{name} was {was.place} and is now {now.place}, which holds other files")
        return found

    def env_args_to_replay(self) -> dict[str, Any]:
        """The stored env arguments, less those that stand for a server or a file, which the caller must give."""
        marks = SERVER, PATH, DIGEST
        return {k: v for k, v in self.settings.env_args.items() if not any(mark in json.dumps(v) for mark in marks)}


class RunSpec(Settings, Budgets):
    """A run's settings and budgets, checked, in one form however they were spelled, and with defaults filled in.

    >>> spec = RunSpec.of(game="LS20", agent="random", renderer="image4x")
    >>> spec.game, spec.stage, spec.renderer["scale"], spec.max_actions
    ('vista/arc3-ls20-v0', 'full', 4, 2000)
    """

    agent: AgentSpec

    model_config = ConfigDict(arbitrary_types_allowed=True)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Check what a user passed. `None` asks for the default. Raises a `ValueError` that names what is wrong."""
        for name in given.keys() - cls.model_fields.keys():
            raise unknown("setting", name, cls.model_fields)
        fields = {name: value for name, value in given.items() if value is not None}
        if not isinstance(agent := given.get("agent"), AgentSpec):
            agent = AgentSpec(agent)  # type: ignore[arg-type]
        own_stage = getattr(agent.instance, "stage", None) if hasattr(agent.instance, "at_stage") else None
        if (stage := str(fields.get("stage") or own_stage or DEFAULT_STAGE).strip().lower()) not in STAGES:
            raise SetupError(str(unknown("stage", stage, STAGES)))
        preset, game, env_args = STAGES[stage], given.get("game"), dict(fields.get("env_args", {}))
        Describer().describe("env_args", env_args, verbatim=True)  # Its secrets are blanked from here on.
        renderer = fields.get("renderer", env_args.pop("renderer", None))
        if isinstance(game, str):
            found = resolve_game(game, env_args)
            game, env_args = found.id, dict(found.env_args)
            if suite_of(game).takes_renderer:
                if callable(choose := getattr(agent.instance, "choose_renderer", None)):
                    renderer = choose(renderer)
                renderer = preset.renderer if renderer is None else renderer
        elif not callable(game):
            raise SetupError(f"A game is a name, a Gymnasium id or a function that makes an env, not {game!r}.")
        presets = {name: getattr(preset, name) for name in OPTIONS if hasattr(preset, name)}
        normal = {"game": game, "agent": agent, "stage": stage, "env_args": env_args, "renderer": _as_spec(renderer)}
        try:
            return cls.model_validate(presets | fields | normal)
        except ValidationError as error:
            raise SetupError(f"{first_fault(error)}.") from None

    def __repr__(self) -> str:
        return f"RunSpec({self.game}, {self.agent}, seed={self.seed})"  # The arguments may hold secrets.

    __str__ = __repr__

    @property
    def budgets(self) -> Budgets:
        """The budgets alone."""
        return Budgets(**{name: getattr(self, name) for name in Budgets.model_fields})

    def make_agent(self) -> Agent:
        """The agent, at this run's stage."""
        return self.agent.at_stage(self.stage)

    def check_agent(self) -> None:
        """Raise `SetupError` if the agent cannot play, or cannot be held to the budgets."""
        agent, name = self.make_agent(), self.agent.stored_name()
        if not getattr(agent, "metered", True) and (self.max_tokens or self.max_cost):
            raise SetupError(f"The agent {name} cannot tell what it spends, so no cap on tokens or cost can be kept.")
        if self.max_cost is not None and not getattr(agent, "priced", True):
            raise SetupError(
                f"The price of {self.agent.arguments.get('model', 'this model')} is unknown, so a cap on cost cannot "
                """be kept. Give its `prices` in dollars a million tokens, as in {"input": 1, "output": 5}, or cap """
                "tokens instead."
            )
        if callable(check := getattr(agent, "check", None)):
            check()

    def make_env(self) -> Env:
        """The env that goes inside the run's memory."""
        by_argument = isinstance(self.game, str) and suite_of(self.game).takes_renderer
        arguments = self.env_args | ({"renderer": self.renderer} if by_argument else {})
        env, frame_skip = make_game(self.game, arguments, self.frame_skip)
        try:
            if self.renderer is not None and not by_argument:
                env = with_renderer(env, self.renderer)
            elif self.stage != DEFAULT_STAGE and not by_argument and renderer_of(env) is not None:
                env = with_renderer(env, STAGES[self.stage].renderer)
            if frame_skip is not None:
                env = FrameSkip(env, frame_skip)
            if self.level_action_factor is not None:
                env = LevelActionLimit(env, self.level_action_factor)
            if self.max_levels is not None:
                env = LevelLimit(env, self.max_levels)
            for wrap in self.wrapper_functions():
                env = wrap(env)
        except BaseException:
            env.close()
            raise
        return env

    def wrapper_functions(self) -> list[Any]:
        """The wrappers, with those that were given by name imported."""
        try:
            return [pkgutil.resolve_name(wrap) if isinstance(wrap, str) else wrap for wrap in self.wrappers]
        except (ImportError, AttributeError, ValueError) as error:
            raise SetupError(f"A wrapper is module:function, and one of {self.wrappers} is not: {error}.") from None

    def stored(self, outputs: Set[tuple[str, str]] = frozenset()) -> StoredSpec:
        """What identifies this run. `outputs` are those of the run that it may be."""
        describer, defaults = Describer(outputs), env_defaults(self.game)
        env_args = describer.describe("env_args", self.env_args)
        settings = {name: blank(getattr(self, name)) for name in OPTIONS if name in Settings.model_fields} | {
            "game": describer.describe("game", self.game, verbatim=True),
            "agent": self.agent.describe(self.stage, describer),
            "renderer": describer.describe("renderer", self.renderer, verbatim=True),
            "wrappers": describer.describe("wrappers", self.wrapper_functions()),
            # An env's folder is left out: the run's `Task` has the hash of what it holds.
            "env_args": {
                name: value
                for name, value in env_args.items()
                if value != PATH and not (name in defaults and canonical(value) == defaults[name])
            },
        }
        return StoredSpec(
            settings=Settings.model_validate(settings), budgets=self.budgets, locations=describer.locations
        )


_ABSENT = object()


def describe_differences(name: str, old: Any, new: Any) -> Iterator[str]:
    """A sentence for each stored value that differs. Of two agents or renderers of different names, only that."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        if old.get("name") != new.get("name"):
            yield from describe_differences(name, old.get("name"), new.get("name"))
            return
        for key in {**old, **new}:
            yield from describe_differences(f"{name}.{key}".lstrip("."), old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif old is _ABSENT or new is _ABSENT or canonical(old) != canonical(new):
        was, now = ("not set" if value is _ABSENT else f"{value!r:.80}" for value in (old, new))
        yield f"{name} was {was} and is now {now}"


def _as_spec(renderer: Any) -> Any:
    """A renderer's name and settings, or the instance itself if it has no registered name."""
    if renderer is None:
        return None
    made = make_renderer(renderer)
    with contextlib.suppress(ValueError):
        return renderer_spec(made)
    return made


@cache
def _spell_out(stored_renderer: str) -> Any:
    """A stored renderer's spec, with the default of any setting that the renderer has gained since."""
    spec = json.loads(stored_renderer)
    with contextlib.suppress(ValueError, TypeError):
        return spec and renderer_spec(spec)
    return spec
