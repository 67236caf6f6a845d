"""From a sweep file's axes to its runs' specs, refusing whatever a run would refuse."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from vista_agents.base import folder_argument_of
from vista_agents.loading import full_name
from vista_gym.names import whole_number
from vista_gym.runs.agents import DEFAULT_AGENT, AgentSpec, import_agent
from vista_gym.runs.envs import game_function, shows_grids
from vista_gym.runs.identity import AnchoredPath
from vista_gym.runs.runner import check_env
from vista_gym.runs.spec import RunSpec
from vista_gym.suites.record import Game
from vista_gym.suites.registration import at_stored_version, resolve_games
from vista_gym.suites.registry import find_suite, suite_of
from vista_gym.sweeps.file import GAME_KEYS, SweepFile, Table, for_one_game, limit_runs, misplaced
from vista_gym.sweeps.modules import import_from
from vista_gym.sweeps.searched_view import SearchedView, searches_in
from vista_gym.views import is_picture
from vista_gym.wrappers.observations import FrameSource
from vista_gym.wrappers.stack import task_of
from vista_renderers.pictures import picture_layers

MAX_TRIES = 25
"""How many games of a set must fail to start before the set is refused."""
_SWEEPS_OWN = ("max_cost", "max_run_cost", "max_actions", "max_hours", "seeds", "stages", "renderers")
"""Keys that an agent or an env would take into its `**kwargs` without a word."""


@dataclass(frozen=True, eq=False)
class Planned:
    """One run of the file, with the names that its game's `Task` will have."""

    spec: RunSpec
    suite: str
    game: str
    warm_up: Planned | None = None
    """The run that this one forks."""
    searched: SearchedView | None = None
    """If set, `spec` has the undamaged view, and a search decides in which views this game is played."""
    search: tuple[str, float] | None = None
    """The name of the search that chose this run, and the value that it chose."""

    def plays(self, other: Planned) -> bool:
        """Whether both have the same game and seed."""
        return (self.game_name, self.spec.seed) == (other.game_name, other.spec.seed)

    @property
    def game_name(self) -> str:
        """The name under which it counts as a game."""
        return find_suite(self.suite).game_name(self.game, self.spec.env_args, self.spec.seed)


@dataclass(frozen=True)
class _GameChoice:
    game: Game
    suite: str
    name: str
    has_grids: bool
    has_pictures: bool = True

    def takes(self, view: Any) -> bool:
        """Whether this view changes how the game looks. If not, the game is played as it is."""
        return self.has_grids or (self.has_pictures and _fits_pictures(view))


def plan_runs(file: SweepFile, stored_games: Collection[object] = ()) -> list[Planned]:
    """The runs, a seed and then a game at a time, so that a sweep which stops early has whole comparisons.

    A game that is named without a version gets that of `stored_games`, the ids of the runs in the sweep's folder.
    """
    import_from(file.folder, file.imports)
    views = [SearchedView(view) if any(searches_in(view)) else view for view in file.renderers]
    file = file.model_copy(update={"renderers": views})
    shared_conditions, runs, games = _conditions(file), list[Planned](), list[_GameChoice]()
    for entry, args in _product(file.games, file.env_args):
        own = {key: entry[key] for key in entry.keys() & GAME_KEYS}
        conditions = _conditions(for_one_game(file, own)) if own else shared_conditions
        entry = {key: value for key, value in entry.items() if key not in own}
        games += (choices := _games(entry, args, conditions, stored_games))
        limit_runs(len(runs) + len(choices) * len(conditions))
        for game, condition in product(choices, conditions):
            runs += _runs(game, condition, views[0])
            limit_runs(len(runs))
    if views != [None] and not any(game.takes(view) for game in games for view in views):
        raise ValueError(
            "A renderer draws ARC grids, and none of the games has any. Leave `renderers` out, or for games that have "
            "pictures choose degrade, clutter or resize."
        )
    _require_chance(runs)
    seeds = {seed: place for place, seed in enumerate(dict.fromkeys(run.spec.seed for run in runs))}
    return sorted(runs, key=lambda run: seeds[run.spec.seed])


def check_agents(specs: Sequence[RunSpec], cap: float | None) -> None:
    """Raise `SetupError` if one of these runs' agents lacks a key, or a price that a cap needs."""
    for spec in {(id(s.agent), s.stage, bool(s.max_cost), bool(s.max_tokens)): s for s in specs}.values():
        spec.model_copy(update={"max_cost": spec.max_cost or cap}).check_agent()


def fetch_games(specs: Sequence[RunSpec]) -> None:
    """Make each game that planning did not, so that a missing one is downloaded once, or stops the sweep."""
    for game in dict.fromkeys(spec.game for spec in specs if not spec.env_args):
        RunSpec.of(game=game, agent="random").make_env().close()


def _product(*axes: Sequence[Any]) -> Iterator[Any]:
    limit_runs(math.prod(map(len, axes)))
    return product(*axes)


def _conditions(file: SweepFile) -> list[Table]:
    axes = list(_agents(file)), file.renderers, file.wrappers, file.run_settings
    return [
        {"agent": agent, "renderer": renderer, "wrappers": wrappers, **settings, **own}
        for (agent, own), renderer, wrappers, settings in _product(*axes)
    ]


def _runs(choice: _GameChoice, condition: Table, first_view: Any) -> list[Planned]:
    """A game's run under one condition, or under a search one for each of its batches."""
    run = Planned(_spec(choice, condition), choice.suite, choice.name)
    if condition.get("warm_up") is not None:
        if not find_suite(choice.suite).arc_rules or choice.game.env_args.get("online"):
            raise ValueError(f"`warm_up` does not fit {choice.name}. Move it into the table of each game that it fits.")
        run = replace(run, warm_up=replace(run, spec=_spec(choice, condition | {"renderer": first_view}, warm_up=True)))
    if not (isinstance(view := condition["renderer"], SearchedView) and choice.takes(view)):
        return [run]
    run, args = replace(run, searched=view), run.spec.env_args
    if (count_batches := find_suite(choice.suite).batches) is None or "batch" in args:
        return [run]
    specs = (run.spec.model_copy(update={"env_args": args | {"batch": n}}) for n in range(count_batches(args)))
    return [replace(run, spec=spec) for spec in specs]


def _spec(choice: _GameChoice, condition: Table, *, warm_up: bool = False) -> RunSpec:
    """The spec of a condition's run, which is a fork if it has a `warm_up`; or of that warm-up."""
    view = view.undamaged if isinstance(view := condition["renderer"], SearchedView) else view
    view = view if choice.takes(view) else None
    settings = condition | {"game": choice.game.id, "env_args": choice.game.env_args, "renderer": view}
    if warm_up:
        settings["max_levels"] = None
    elif (levels := settings.pop("warm_up", None)) is not None:
        settings["first_level"] = whole_number("warm_up", levels) + 1
    return RunSpec.of(**settings)


def _fits_pictures(view: Any) -> bool:
    return view is not None and bool(picture_layers(view.at(view.span[0]) if isinstance(view, SearchedView) else view))


def _require_chance(runs: Sequence[Planned]) -> None:
    """Refuse a search whose breaking point could not be worked out."""
    searched = [run for run in runs if run.searched]
    known = {run.suite for run in searched if run.spec.agent.stored_name() == "random"}
    for run in searched:
        if not (run.suite in known or (suite := find_suite(run.suite)).arc_rules or suite.questions):
            raise ValueError(f'A search needs the score of chance in {run.game}. Add "random" to the `agents`.')


def _agents(file: SweepFile) -> Iterator[tuple[AgentSpec, Table]]:
    """Each agent, with its own `label`. It gets those of the shared arguments that it takes and does not set itself."""
    unused = {key for shared in file.agent_args for key in shared}
    for entry in file.agents:
        factory = import_agent(entry.get("name", DEFAULT_AGENT).strip())
        parameters, folder_argument = inspect.signature(factory).parameters, folder_argument_of(factory)
        defaults = {folder_argument: AnchoredPath.at(file.folder, ".")} if folder_argument else {}
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        own = {"label": entry["label"]} if "label" in entry and "label" not in parameters else {}
        choices: list[Table] = []
        for shared in file.agent_args:
            taken = {key: shared[key] for key in shared if key not in entry and (takes_any or key in parameters)}
            unused -= taken.keys()
            if (choice := defaults | taken | {key: entry[key] for key in entry if key not in own}) not in choices:
                choices.append(choice)
            for key in (choice.keys() | shared.keys()) & set(_SWEEPS_OWN) - parameters.keys():
                raise misplaced(key, "agents" if key in entry else "agent_args")
        yield from ((AgentSpec(choice), own) for choice in choices)
    for key in unused:
        names = ", ".join(entry.get("name", DEFAULT_AGENT) for entry in file.agents)
        raise ValueError(f"`{key}` would change nothing: each agent ({names}) sets its own, or has no such setting.")


def _games(entry: Table, shared: Table, conditions: Sequence[Table], stored: Collection[object]) -> list[_GameChoice]:
    """The game, or the games of the set, that an entry of `games` names."""
    args = shared | entry
    if not (name := args.pop("name", "").strip()):
        raise ValueError("A table in `games` needs a `name`.")
    if "renderer" in args:
        raise ValueError("Set the renderer with `renderers`, not among a game's arguments.")
    for key in args.keys() & set(_SWEEPS_OWN):
        raise misplaced(key, "games" if key in entry else "env_args")
    games = [Game(name, args)] if game_function(name) else resolve_games(name, args)
    games = [at_stored_version(game, name, stored) for game in games]
    choices = [_GameChoice(g, suite_of(g.id).name, g.name or "", suite_of(g.id).takes_renderer) for g in games]
    # Making a game may start a download or a browser. So one with a name is made only to try the user's arguments, and
    # then one that works stands for its set. The others are left to their own runs, where a broken one fails alone.
    faults = []
    for choice in [choice for choice in choices if choice.name and args][:MAX_TRIES]:
        try:
            _try(choice, conditions)
            break
        except Exception as error:
            faults.append(error)
    else:
        if faults:
            raise faults[0]
    return [choice if choice.name else _try(choice, conditions) for choice in choices]


def _try(choice: _GameChoice, conditions: Sequence[Table]) -> _GameChoice:
    """Make the game, to learn its name and to see that the arguments, the limits and the agents fit it."""
    game = choice.game
    with contextlib.closing(RunSpec.of(game=game.id, agent="random", env_args=game.env_args).make_env()) as env:
        if getattr(env.unwrapped, "online", False):  # Its task would have to be asked of the server.
            return choice
        task = task_of(env, full_name(game.id) if game_function(game.id) else game.id)
        choice = _GameChoice(game, task.suite, task.name, shows_grids(env))
        if not choice.has_grids and any(_fits_pictures(c["renderer"]) and not c["wrappers"] for c in conditions):
            choice = replace(choice, has_pictures=is_picture(FrameSource(env).frames_of(*env.reset())[-1]))
        # A wrapper around the game may be what makes an agent fit it, so only the run can check those.
        wrapped_to_draw = choice.has_grids and not suite_of(game.id).takes_renderer
        plain = (c for c in conditions if not (c["wrappers"] or (wrapped_to_draw and c["renderer"])))
        for condition in {(id(c["agent"]), c.get("stage"), c.get("level_action_factor")): c for c in plain}.values():
            spec = _spec(choice, condition)
            if (
                spec.agent.instance.choose_renderer(None) is not None
            ):  # It may refuse the default view, which `env` has.
                with contextlib.closing(spec.make_env()) as own_env:
                    check_env(spec, own_env, task)
            else:
                check_env(spec, env, task)
        if any(c.get("max_levels") for c in conditions) and not find_suite(task.suite).arc_rules:
            raise ValueError(f"`max_levels` does not fit {task.name}, which has no levels.")
    return choice
