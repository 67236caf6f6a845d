"""What a run is. `RunSpec` checks and normalises what the user passed, and `StoredSpec` is what identifies the run.

To add a setting, add a field to `Settings` and use it in `RunSpec`. `run`, sweep files, the command line, `run.json`,
resume and reports all read these fields.
"""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from vista_agents.base import BaseAgent
from vista_agents.loading import full_name, load, qualified_name
from vista_agents.protocols import SetupError
from vista_agents.storage.secrets import blank
from vista_agents.tools.stages import STAGES
from vista_gym.names import unknown
from vista_gym.runs.agents import AgentSpec, with_variables
from vista_gym.runs.envs import (
    Env,
    env_creator,
    env_defaults,
    game_function,
    make_game,
    shows_grids,
    with_picture_view,
    with_renderer,
)
from vista_gym.runs.fingerprints import Fingerprint, Fingerprinter
from vista_gym.runs.identity import Describer, canonical, shorten
from vista_gym.runs.origin import Origin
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
    """A name such as `ls20`, any Gymnasium id, or a function that makes an env, also as `module:function`."""
    agent: Any
    """An object with `play(env, context)`; or a name, `module:Class`, or `{"name": ..., **arguments}`."""
    renderer: Any = None
    """How a grid or a picture is shown: a name, a name with settings, or an instance. By default the stage's."""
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
    warm_up: Whole | None = Field(default=None, ge=1)
    """Play this many levels, and then have the model save its notes for forks, without seeing the next level."""
    first_level: Whole = Field(default=1, ge=1)
    """The level at which a fork begins."""

    @property
    def level_range(self) -> tuple[int, int | None]:
        """The first level that the run plays, and the last if a setting ends it early."""
        return self.first_level, self.warm_up or self.max_levels


OPTIONS = {
    name: field
    for name, field in (Settings.model_fields | Budgets.model_fields).items()
    if name not in ("game", "agent", "renderer", "env_args", "wrappers", "first_level")
}
"""The settings that take one number or word. Each is an option of the command line and a key of sweep files."""


class StoredSpec(Record):
    """A run as its folder records it: JSON values only, with no secret. Each table is by a setting's dotted name."""

    settings: Settings
    budgets: Budgets = Budgets()
    fingerprints: dict[str, Fingerprint] = Field(default_factory=dict)
    locations: dict[str, str] = Field(default_factory=dict)
    """A server's address, or the `place_of` a file or folder."""
    undeclared: dict[str, str] = Field(default_factory=dict)
    """The objects and functions that have no `settings`, each with the line that would declare them."""
    unrecorded: str | None = None
    """For a run of an earlier release: a pattern for the names of the settings that it did not store."""
    defaults: dict[str, Any] = Field(default_factory=dict, exclude=True)
    """What a setting is if either run lacks it, as when the agent has gained an argument since."""

    @cached_property
    def compared(self) -> dict[str, Any]:
        """The settings in the form in which they are compared."""
        return dict(shorten(self.settings.model_dump() | {"renderer": _spell_out(json.dumps(self.settings.renderer))}))

    @property
    def places(self) -> dict[str, str]:
        """The locations of what has no fingerprint to be known by, such as a server."""
        return {name: place for name, place in self.locations.items() if name not in self.fingerprints}

    def with_fields(self, **fields: Any) -> Self:
        """A copy with other values. Unlike `model_copy`, it works out `compared` afresh."""
        return type(self)(**dict(self) | fields)


class RunSpec(Settings, Budgets):
    """A run's settings and budgets, checked, in one form however they were spelled, and with defaults filled in.

    >>> spec = RunSpec.of(game="LS20", agent="random", renderer="image4x")
    >>> spec.game, spec.stage, spec.renderer["scale"], spec.max_actions
    ('vista/arc3-ls20-v0', 'full', 4, 2000)
    """

    agent: AgentSpec
    origin: Origin | None = None
    """What a fork takes over."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Check what a user passed. `None` asks for the default. Raises a `ValueError` that names what is wrong."""
        for name in given.keys() - cls.model_fields.keys():
            raise unknown("setting", name, cls.model_fields)
        fields = {name: value for name, value in given.items() if value is not None}
        if not isinstance(agent := given.get("agent"), AgentSpec):
            agent = AgentSpec(agent)  # type: ignore[arg-type]
        if (stage := str(fields.get("stage") or agent.instance.stage or DEFAULT_STAGE).strip().lower()) not in STAGES:
            raise SetupError(str(unknown("stage", stage, STAGES)))
        preset, game, env_args = STAGES[stage], given.get("game"), dict(fields.get("env_args", {}))
        Describer().describe("env_args", with_variables(env_args))  # Its secrets are blanked from here on.
        renderer = fields.get("renderer", env_args.pop("renderer", None))
        if isinstance(game, str) and not game_function(game):
            found = resolve_game(game, env_args)
            game, env_args = found.id, dict(found.env_args)
            if suite_of(game).takes_renderer:
                renderer = preset.renderer if (chosen := agent.instance.choose_renderer(renderer)) is None else chosen
        elif not (isinstance(game, str) or callable(game)):
            raise SetupError(f"A game is a name, a Gymnasium id or a function that makes an env, not {game!r}.")
        presets = {name: getattr(preset, name) for name in OPTIONS if hasattr(preset, name)}
        normal = {"game": game, "agent": agent, "stage": stage, "env_args": env_args, "renderer": _as_spec(renderer)}
        try:
            spec = cls.model_validate(presets | fields | normal)
        except ValidationError as error:
            raise SetupError(f"{first_fault(error)}.") from None
        first, last = spec.level_range
        if spec.warm_up and spec.max_levels:
            raise SetupError("`warm_up` and `max_levels` each say where a run ends. Give one of them.")
        if last is not None and last < first:
            raise SetupError(
                f"A fork at level {first} cannot end after level {last}. Levels count from the game's first."
            )
        return spec

    def __repr__(self) -> str:
        return f"RunSpec({self.game}, {self.agent}, seed={self.seed})"  # The arguments may hold secrets.

    __str__ = __repr__

    @property
    def budgets(self) -> Budgets:
        """The budgets alone."""
        return Budgets(**{name: getattr(self, name) for name in Budgets.model_fields})

    def make_agent(self) -> BaseAgent:
        """The agent, at this run's stage."""
        return self.agent.at_stage(self.stage)

    def check_agent(self) -> None:
        """Raise `SetupError` if the agent cannot play, or cannot be held to the budgets."""
        agent, name = self.make_agent(), self.agent.stored_name()
        if agent.metered is False and (self.max_tokens or self.max_cost):
            raise SetupError(f"The agent {name} cannot tell what it spends, so no cap on tokens or cost can be kept.")
        if self.max_cost is not None and not agent.priced:
            raise SetupError(
                f"The price of {self.agent.arguments.get('model', 'this model')} is unknown, so a cap on cost cannot "
                """be kept. Give its `prices` in dollars a million tokens, as in {"input": 1, "output": 5}, or cap """
                "tokens instead."
            )
        agent.check()

    @property
    def env_source(self) -> str | Callable[..., Env]:
        """The game's full id, or the function that makes it."""
        return (isinstance(self.game, str) and game_function(self.game)) or self.game  # type: ignore[no-any-return]

    def make_env(self) -> Env:
        """The env that goes inside the run's memory."""
        by_argument = isinstance(game := self.env_source, str) and suite_of(game).takes_renderer
        arguments = with_variables(self.env_args) | ({"renderer": self.renderer} if by_argument else {})
        env, frame_skip = make_game(game, arguments, self.frame_skip)
        try:
            of_pictures = self.renderer is not None and not shows_grids(env)
            if self.renderer is not None and not (by_argument or of_pictures):
                env = with_renderer(env, self.renderer)
            elif self.stage != DEFAULT_STAGE and not by_argument and renderer_of(env) is not None:
                env = with_renderer(env, STAGES[self.stage].renderer)
            if frame_skip is not None:
                env = FrameSkip(env, frame_skip)
            if self.level_action_factor is not None:
                env = LevelActionLimit(env, self.level_action_factor)
            if self.max_levels is not None:
                env = LevelLimit(env, self.max_levels)
            for wrap in self.wrappers:
                env = (load(wrap) if isinstance(wrap, str) else wrap)(env)
            if of_pictures:  # Last, since the wrappers decide what the pictures are.
                env = with_picture_view(env, self.renderer)
        except BaseException:
            env.close()
            raise
        return env

    def stored(self, fingerprinter: Fingerprinter | None = None) -> StoredSpec:
        """What identifies this run."""
        describer, game = Describer(fingerprinter or Fingerprinter(plays_here=True)), self.env_source
        defaults, folders = env_defaults(game), suite_of(game).folder_args if isinstance(game, str) else ()
        given = with_variables(self.env_args)
        env_args = describer.describe("env_args", {name: given[name] for name in given if name not in folders})
        for name in given.keys() & set(folders):
            if given[name] is not None:
                describer.locate(f"env_args.{name}", given[name])
        if isinstance(game, str):
            describer.add_source("game", qualified_name(env_creator(game)))

        def code(name: str, named: Any) -> Any:
            """Code that is given by name is known by that name and its source."""
            if not isinstance(named, str):
                return describer.describe(name, named)
            describer.add_source(name, named)
            return full_name(named)

        settings = {name: blank(getattr(self, name)) for name in OPTIONS if name in Settings.model_fields} | {
            "game": describer.describe("game", game, names_files=False)
            if isinstance(game, str)
            else _as_call(code("game", self.game)),
            "agent": self.agent.describe(self.stage, describer),
            "first_level": self.first_level,
            "renderer": describer.describe_renderer(self.renderer),
            "wrappers": [code(f"wrappers.{number}", wrap) for number, wrap in enumerate(self.wrappers)],
            "env_args": {
                k: v for k, v in env_args.items() if k not in defaults or canonical(v) != canonical(defaults[k])
            },
        }
        if self.origin is not None:
            describer.fingerprints |= self.origin.fingerprints
        own_defaults = {"agent": self.agent.defaults, "env_args": shorten(defaults)}
        return StoredSpec(
            settings=Settings.model_validate(settings),
            budgets=self.budgets,
            fingerprints=describer.fingerprints,
            locations=describer.locations,
            undeclared=describer.undeclared,
            defaults={f"{table}.{name}": v for table, values in own_defaults.items() for name, v in values.items()},
        )


def _as_call(function: Any) -> Any:
    """The stored form of a game that a function makes, which tells it from `module:Id`."""
    return f"{function}()" if isinstance(function, str) else function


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
