"""Bringing the records of formats 1 and 2 to today's as they are read. A run is rewritten only when it is resumed.

Those formats have no fingerprints but the hashes of files. They knew a function by its bytecode, kept only the end of
a path, and left out every setting that was named like a secret.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vista_agents.storage.files import read_text
from vista_gym.runs.identity import DIGEST, Describer
from vista_gym.runs.records import FORMAT, MAX_RECORD_BYTES, Result
from vista_gym.suites.record import Suite

_SECRET = r"(?i).*(key|token|credential|cookie|auth|bearer|jwt|login|pass|pat|pwd|sig|signature)s?(id|\d*)(\..*)?"
_UNRECORDED = {1: _SECRET + r"|.*[._-](dir|path|folder|file|url)|agent\.name", 2: _SECRET}
_BYTECODE = re.compile(r"([\w.]+:[\w.<>]+)#[0-9a-f]{8}")
_METERED_IN_FORMAT_1 = ("vista", "claude-code", "codex", "explorer", "random", "human")
_LATER_IN_THOUSANDTHS = r"(?i)gemma|nova"
_OBJECTIVE = re.compile(r"Pursue this objective:\n(.*?)\n+- Reach the objective|\n\nYour objective: (.*)", re.DOTALL)


def upgrade_manifest(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The fields of a `run.json`, in today's format."""
    found = fields.get("format", FORMAT)
    if found == 1:
        fields = _from_format_1(fields, folder)
    if found < FORMAT:
        fields = fields | _upgrade_spec(fields, found) | {"format": FORMAT}
    return fields if "default_settings" in fields else fields | {"default_settings": _earlier_defaults(fields)}


def upgrade_plan(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `plan.json`, in today's format. The runs of format 1 have no `spec`."""
    if fields.get("format") == 2:
        runs = [
            run | {"spec": run.get("spec") and run["spec"] | _upgrade_spec(run["spec"], 2)} for run in fields["runs"]
        ]
        return {"runs": runs}
    return fields


def upgrade_result(result: Result, *, metered: bool) -> Result:
    """A result without secrets, in which what the agent never reported is unknown. Format 1 gave that as 0."""
    unknown: dict[str, Any] = {}
    if result.tokens == 0 and not metered:
        unknown = {name: None for name in Result.model_fields if name.endswith("_tokens")}
        unknown["cost"] = result.cost or None
    return result.model_copy(update=unknown).ended(result.end_reason, result.detail, final=result.final)


def _earlier_defaults(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults of a run that stored none: whole pictures, the route's own effort, and at first only pixels."""
    agent, defaults = fields["settings"]["agent"], dict[str, Any](picture_limit=False)
    if agent.get("effort") is None:
        defaults["effort"] = None
    had_pixels = fields.get("coordinates") is None or re.search(_LATER_IN_THOUSANDTHS, str(agent.get("model")))
    return defaults | ({"coordinates": "pixels"} if had_pixels and "coordinates" not in agent else {})


def _from_format_1(fields: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The fields as format 2 has them."""
    settings: dict[str, Any] = fields["settings"] | {"stage": fields["settings"].get("stage") or "full"}
    if settings.pop("from_function", False):
        settings |= {"game": f"{settings['game']}#00000000", "renderer": None}
    if "fields" in (renderer := settings.get("renderer") or {}):
        settings["renderer"] = {"class": renderer["class"], **renderer["fields"]}
    locations = {f"agent.{name}": {"kind": "path", "place": at} for name, at in fields.get("agent_paths", {}).items()}
    settings["agent"] = settings["agent"] | dict.fromkeys(fields.get("agent_paths", {}), "<path>")
    # Only a sweep's index tells apart the runs of two servers, by digests of their addresses.
    if (index := folder.parent.parent / ".index.json").is_file():
        arguments = _read_index(index, index.stat().st_mtime_ns).get(folder.name, {}).get("arguments", {})
        locations |= {name: {"place": f"#{code[:6]}"} for name, code in arguments.items() if name.endswith("url")}
    objective = _OBJECTIVE.search(fields.get("prompt") or "")
    return dict(fields) | {
        "settings": settings,
        "locations": locations,
        "metered": settings["agent"].get("name") in _METERED_IN_FORMAT_1,
        "objective": objective and (objective[1] or objective[2]),
    }


def _upgrade_spec(spec: Mapping[str, Any], stored_format: int) -> dict[str, Any]:
    """The settings, locations and fingerprints of a spec that has the form of format 2."""
    locations = {name: location["place"] for name, location in spec.get("locations", {}).items()}
    describer, settings = Describer(), dict(spec["settings"])

    def upgrade(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: upgrade(f"{name}.{key}", item) for key, item in value.items()}
        if isinstance(value, list):
            return [upgrade(f"{name}.{number}", item) for number, item in enumerate(value)]
        if isinstance(value, str) and (function := _BYTECODE.fullmatch(value)):
            return f"{function[1]}()" if name == "game" else function[1]
        if name not in locations or not str(value).startswith(("<path>", DIGEST)):
            return value
        last_part = locations[name].rpartition("#")[0]
        if value != "<path>":
            describer.fingerprints[name] = {last_part: value.removeprefix(DIGEST)}
        return last_part

    folders = (name.removeprefix("env_args.") for name in locations if name.startswith("env_args."))
    left_out = [name for name in folders if "." not in name and name not in Suite.folder_args]
    settings["env_args"] = dict.fromkeys(left_out, "<path>") | settings.get("env_args", {})
    settings = {name: describer.describe(name, upgrade(name, value)) for name, value in settings.items()}
    found = {"settings": settings, "locations": locations, "fingerprints": describer.fingerprints}
    return found | {"unrecorded": _UNRECORDED[stored_format]}


@functools.lru_cache(maxsize=1)
def _read_index(path: Path, modified: int) -> dict[str, Any]:
    return dict(json.loads(read_text(path, MAX_RECORD_BYTES))["folders"])
