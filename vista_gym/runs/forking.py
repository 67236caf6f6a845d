"""`vista_gym.fork`: a new run that goes on from the start of a level of a stored one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vista_agents.protocols import Agent, SetupError
from vista_agents.tools.notes import Notes
from vista_agents.tools.stages import Switches
from vista_gym.names import whole_number
from vista_gym.runs import runner
from vista_gym.runs.agents import AGENTS, AgentSpec
from vista_gym.runs.comparison import differences
from vista_gym.runs.finding import Source, as_paths
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.identity import Describer, shorten
from vista_gym.runs.origin import Origin, digest_of_frames
from vista_gym.runs.records import Result
from vista_gym.runs.runner import OnProgress
from vista_gym.runs.verification import stored_game
from vista_gym.suites.registry import find_suite

PLAIN_SETTINGS = (
    "model", "base_model", "effort", "max_output_tokens", "temperature", "top_p", "sampling_seed", "objective",
    "coordinates", "picture_limit", *Switches.model_fields,
)  # fmt: skip
"""The settings of an agent that are read back from a run folder. None of them names a file, a program or a server."""


def fork(
    run: Source,
    out: str | os.PathLike[str],
    *,
    level: int,
    renderer: Any = None,
    agent: Agent | str | Mapping[str, Any] | None = None,
    assume_same: bool = False,
    on_progress: OnProgress | None = None,
    **settings: Any,
) -> Result:
    """Go on from the start of a level of a stored run, as a new run in `out`. The same call resumes it.

    The fork has the earlier turns, drawn in its own view, and the notes that were saved before the level was seen. Only
    its own levels count in `played_score`, and only its own actions and requests count towards its budgets.

    Args:
        run: The stored run of an ARC game, or its folder.
        out: Where the fork is recorded.
        level: The first level that the fork plays, from 2.
        renderer: The fork's view. By default the stored run's.
        agent: As in `run`. By default the stored run's, to which a table without a `name` adds arguments.
        assume_same: As in `run`.
        on_progress: As in `run`.
        **settings: As in `run`, such as `max_levels`, `label` and the budgets.
    """
    (folder,) = as_paths(run)
    if folder.resolve() == Path(out).expanduser().resolve():
        raise SetupError(f"A fork is a run of its own. Choose another folder than {folder}.")
    with RunFolder(folder) as source:
        origin, stored = read_origin(source, level), source.settings
        game, env_args = stored_game(source, settings.pop("game", None), settings.pop("env_args", None))
        if agent is None or (isinstance(agent, Mapping) and "name" not in agent):
            agent = _stored_agent(source, agent or {})
    if renderer is None and "name" not in (renderer := stored.renderer or {}):
        raise SetupError("The stored run's view has no registered name. Give the fork a `renderer`.")
    kept = {name: getattr(stored, name) for name in ("seed", "stage", "frame_skip", "level_action_factor")}
    kept |= {name: value for name, value in settings.items() if value is not None}
    own = {"renderer": renderer, "env_args": env_args, "first_level": level, "origin": origin}
    return runner.run(game, agent, out, assume_same=assume_same, on_progress=on_progress, **kept | own)


def read_origin(run: RunFolder, level: int) -> Origin:
    """The run's play up to the start of this level. Raises `SetupError` if it cannot be forked there."""
    level, settings = whole_number("level", level, least=2), run.settings
    if not find_suite(run.task.suite).arc_rules or settings.env_args.get("online"):
        raise SetupError(f"Only a local ARC game has levels to fork at, and {run.folder} is no run of one.")
    if level <= settings.first_level:
        raise SetupError(
            f"{run.folder} is itself a fork at level {settings.first_level}. Fork the run that it is from."
        )
    run.check()
    turns = run.turns
    if (start := next((turn.turn for turn in turns if turn.level == level), None)) is None:
        reached = f"level {turns[-1].level} of {turns[-1].info['levels']}" if turns else "no level"
        raise SetupError(f"{run.folder} never reached level {level}: it ends at {reached}.")
    # Notes from the level's first turn could describe its clean picture, which only a warm-up's model is never shown.
    notes = Notes(run.transcript, until=start if settings.warm_up == level - 1 else start - 1)
    return Origin(
        actions=tuple(turn.action for turn in turns[1 : start + 1]),
        frames=digest_of_frames(run.memory, start),
        notes={
            "guide": notes.guide,
            "summary": notes.summary,
            "working": notes.working * (notes.working_turn == start),
        },
    )


def _stored_agent(run: RunFolder, given: Mapping[str, Any]) -> dict[str, Any]:
    """The run's agent with these arguments. Raises `SetupError` if it needs any that a folder is not trusted with."""
    stored = run.settings.agent
    if (name := stored["name"]) not in AGENTS or name in ("command", "policy", "mcp"):
        how = "Serve the fork with `vista-gym mcp RUN --fork-level N`, or name" if name == "mcp" else "Name"
        raise SetupError(f"A fork does not make the agent {name} from a run folder. {how} an `agent` (--agent).")
    agent = {"name": name} | {key: stored[key] for key in PLAIN_SETTINGS if key in stored} | dict(given)
    lacking = {"base_url"} - given.keys() if "agent.base_url" in run.manifest.locations else set()
    if not lacking:
        made = AgentSpec(agent).describe(run.settings.stage, Describer())
        changed = {key.split(".")[0] for key, _, _ in differences("", shorten(stored), shorten(made), {})}
        lacking = changed & stored.keys() - given.keys()
    for key in sorted(lacking):
        raise SetupError(
            f"A fork does not take the agent's {key} from a run folder. Give it again, as in agent={{{key!r}: ...}} or "
            f"--agent-arg {key}=..."
        )
    return agent
