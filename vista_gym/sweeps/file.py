"""Reading a sweep file into axes."""

from __future__ import annotations

import json
import math
import os
import re
import tomllib
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from vista_agents.loading import qualified_name
from vista_agents.storage.files import read_text
from vista_agents.storage.secrets import blank_message, notice
from vista_agents.tools.stages import Switches
from vista_gym.names import unknown
from vista_gym.runs.agents import DEFAULT_AGENT
from vista_gym.runs.identity import AnchoredPath, Describer, digest, is_named_like_a_path
from vista_gym.runs.records import first_fault
from vista_gym.runs.spec import OPTIONS, Positive
from vista_gym.sweeps.searched_view import searches_in

MAX_FILE_BYTES = 1 << 20
MAX_RUNS = 20_000

RUN_KEYS = {{"seed": "seeds", "stage": "stages", "max_cost": "max_run_cost"}.get(name, name): name for name in OPTIONS}
"""From a key of the file to the setting of `RunSpec` that it gives."""
SHORTCUTS = {
    "agent_args": (
        "model", "base_url", "effort", "prices", "max_output_tokens", "prompt", "objective", "coordinates",
        "picture_limit", "base_model", "temperature", "top_p", "sampling_seed", *Switches.model_fields,
    ),
    "env_args": ("online",),
}  # fmt: skip
"""`model` is short for `agent_args.model`, and so on."""
GAME_KEYS = {"seeds", "agent_args", "warm_up", "max_levels"}
"""The sweep's keys that a game's table may set for that game."""

type Table = dict[str, Any]
type Source = str | os.PathLike[str] | Mapping[str, Any]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_table(entry: Any) -> Any:
    """A game or an agent is a name, or a table with a name and arguments."""
    table = dict(entry) if isinstance(entry, dict) else {"name": entry}
    if isinstance(table.get("name"), type | FunctionType):
        table["name"] = qualified_name(table["name"])
    if not isinstance(name := table.get("name", ""), str):
        raise ValueError(f"A game or an agent is a name, or a table with a `name`; not {type(name).__name__}")
    if name.startswith("__main__:") or "<" in name:
        raise ValueError(f"Workers cannot import {name}. Move it to a module of its own")
    return table


def _as_choices(value: Any) -> Any:
    """In one table each key is an axis. In a list of tables each table is one choice."""
    return cross(value) if isinstance(value, dict) else value


type Axis[T] = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]
type Names = Annotated[list[str], BeforeValidator(_as_list)]
type Named = Annotated[Table, BeforeValidator(_as_table)]
type Choices = Annotated[list[Table], BeforeValidator(_as_choices), Field(min_length=1)]


class SweepFile(BaseModel):
    """Each axis has at least one value. One that the file leaves out has the default alone."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    games: Axis[Named]
    renderers: Axis[Any] = [None]
    agents: Axis[Named] = [{"name": DEFAULT_AGENT}]
    agent_args: Choices = [{}]
    env_args: Choices = [{}]
    wrappers: list[Names] = [[]]
    max_cost: Positive | None = None
    imports: Names = []
    pass_env: Names = []
    ray_options: Table = {}

    run_settings: Choices = [{}]
    """The keys of `RUN_KEYS`, crossed, with the seeds changing slowest."""
    folder: Path
    """Where the user's modules and files are looked for."""
    kept_name: str
    kept_text: str
    """The copy that the output folder keeps, without secrets."""

    @field_validator("wrappers", mode="before")
    @classmethod
    def _one_stack_or_an_axis(cls, wrappers: Any) -> Any:
        return wrappers if any(isinstance(stack, list) for stack in _as_list(wrappers)) else [wrappers]


KEYS = (
    *(name for name in SweepFile.model_fields if name not in ("run_settings", "folder", "kept_name", "kept_text")),
    *RUN_KEYS,
    *(key for keys in SHORTCUTS.values() for key in keys),
)


def read_sweep(source: Source, overrides: Mapping[str, Any]) -> SweepFile:
    """`overrides` replace the keys of the same names. Paths in them, as in a mapping, start at the current folder."""
    folder, stem, text = Path.cwd(), "sweep", ""
    if not isinstance(source, Mapping):
        path = Path(source).expanduser()
        folder, stem, (text, source) = path.resolve().parent, path.stem, _read_toml(path)
    table = _anchor(source, folder) | _anchor(overrides, Path.cwd())
    for key in table:
        if key not in KEYS:
            raise unknown("sweep key", key, KEYS)
    if "games" not in table:
        raise ValueError('A sweep needs `games`, such as games = ["gen-slide"].')
    if isinstance(table.get("max_cost"), list):
        raise ValueError("`max_cost` is the whole sweep's cap, and takes one value. A run's is `max_run_cost`.")
    for key, value in table.items():
        for keys, search in searches_in(value) if key != "renderers" else ():
            if isinstance(search["search"], list) and (keys or key not in ("agent_args", "env_args")):
                raise ValueError(f"Only a number in one of the `renderers` can be searched, and not one in `{key}`.")
    for key in table.keys() & {"games", "renderers", "agents"}:
        table[key] = [choice for entry in _as_list(table[key]) for choice in _expand(entry)]
    try:
        run_settings = {name: table[key] for key, name in RUN_KEYS.items() if key in table}
        kept = _as_kept(text, source, overrides)
        own = {"folder": folder, "kept_name": f"{stem}-{digest(kept)[:8]}.toml", "kept_text": kept}
        file = SweepFile.model_validate(table | own | {"run_settings": run_settings})
    except ValidationError as error:
        raise ValueError(f"{first_fault(error)}.") from None
    for key in file.ray_options.keys() & KEYS:
        raise misplaced(key, "ray_options")
    for name, keys in SHORTCUTS.items():
        extras, choices = cross({key: table[key] for key in keys if key in table}), getattr(file, name)
        limit_runs(len(choices) * len(extras))
        file = file.model_copy(update={name: [choice | extra for choice in choices for extra in extras]})
    return file


def for_one_game(file: SweepFile, own: Table) -> SweepFile:
    """The axes of a game whose table sets some of `GAME_KEYS`."""
    if not isinstance(arguments := own.get("agent_args", {}), dict):
        raise ValueError("A game's `agent_args` is a table, such as { context_tokens = 8000 }.")
    settings = cross({name: own[key] for key, name in RUN_KEYS.items() if key in own})
    agent_args = [choice | arguments for choice in file.agent_args]
    run_settings = [choice | each for each in settings for choice in file.run_settings]
    return file.model_copy(update={"agent_args": agent_args, "run_settings": run_settings})


def misplaced(key: str, table: str) -> ValueError:
    """The error for one of the sweep's keys in a table, where it would do nothing."""
    return ValueError(f"`{key}` is a key of the sweep, but stands in `{table}`. Move it above the first [table].")


def cross(table: Table) -> list[Table]:
    """Every way to choose one value for each key."""
    for key in (key for key, value in table.items() if value == []):
        raise ValueError(f"`{key}` is an empty list, so there would be no runs")
    axes = [_as_list(value) for value in table.values()]
    limit_runs(math.prod(map(len, axes)))
    return [dict(zip(table, values, strict=True)) for values in product(*axes)]


def _expand(value: Any) -> list[Any]:
    """Each value that this one stands for: at any depth, `{ sweep = [...] }` is an axis."""
    if isinstance(value, dict) and "sweep" in value:
        if len(value) > 1 or not isinstance(value["sweep"], list) or not value["sweep"]:
            raise ValueError("An axis inside a table is { sweep = [...] }, with one or more values and no other key.")
        return [choice for item in value["sweep"] for choice in _expand(item)]
    if not isinstance(value, dict | list):
        return [value]
    axes = [_expand(item) for item in (value.values() if isinstance(value, dict) else value)]
    limit_runs(math.prod(map(len, axes)))
    return [
        dict(zip(value, items, strict=True)) if isinstance(value, dict) else list(items) for items in product(*axes)
    ]


def limit_runs(runs: int) -> None:
    """Refuse a sweep of too many runs, before they are listed."""
    if runs > MAX_RUNS:
        raise ValueError(f"The sweep has {runs:,} runs or more, and the limit is {MAX_RUNS:,}. Split it.")


def _read_toml(path: Path) -> tuple[str, Table]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no sweep file at {path}.")
    try:
        return (text := read_text(path, MAX_FILE_BYTES)), tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None


def _as_kept(text: str, table: Mapping[str, Any], overrides: Mapping[str, Any]) -> str:
    """The file's text with its secrets blanked, and a comment for each key that was given some other way."""
    describer, lines = Describer(), text.splitlines()
    for name, value in re.findall(r"""([\w-]+)["']? *= *["']([^"'\n]+)""", text):  # Also those that are commented out.
        notice(name, value)
    for key, value in {**table, **overrides}.items():
        described = describer.describe(key, value)
        if key in overrides or not text:
            lines.append(f"# Given with the command: {key} = {json.dumps(described, ensure_ascii=False)}")
    return blank_message("\n".join([*lines, ""]))


def _anchor(value: Any, folder: Path, key: str = "") -> Any:
    """Make a relative path start at `folder`, if it names a file there or its key is named like a path."""
    if isinstance(value, Mapping):
        return {name: _anchor(item, folder, key if name == "sweep" else str(name)) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        limit_runs(len(value))
        return [_anchor(item, folder, key) for item in value]
    if isinstance(value, os.PathLike):
        return folder / Path(value).expanduser()
    if not isinstance(value, str) or "://" in value or key == "name" or (key in KEYS and key != "prompt"):
        return value
    is_path = is_named_like_a_path(key) or os.path.isfile(folder / value)  # noqa: PTH113 (it never raises)
    return AnchoredPath.at(folder / Path(value).expanduser(), value) if is_path else value
