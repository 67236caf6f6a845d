"""Whether two runs are the same. `run`, sweeps, reports and `verify` all ask `compare`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from vista_agents.storage.secrets import BLANK
from vista_gym.runs.identity import SECRET_VALUE, canonical, digest
from vista_gym.runs.spec import StoredSpec

GO_ON = "If that makes no difference, pass assume_same=True (--assume-same). Otherwise, choose another folder."
_ABSENT = object()


@dataclass(frozen=True)
class Comparison:
    """How a run differs from a stored one, in sentences. It is the same run if there are none."""

    settings: list[str] = field(default_factory=list)
    """What makes it another run."""
    changed: list[str] = field(default_factory=list)
    """The fingerprints that differ."""
    unknown: list[str] = field(default_factory=list)
    """What nothing shows to be the same."""

    @property
    def doubts(self) -> list[str]:
        """What `assume_same` passes over."""
        return self.changed + self.unknown


def compare(old: StoredSpec, new: StoredSpec) -> Comparison:
    """Compare a run with a stored one. Budgets and places do not count, nor does a fingerprint that `old` lacks."""
    found, declared_since = Comparison(), old.undeclared.keys() - new.undeclared.keys()
    for name, was, now in differences("", old.compared, new.compared, new.defaults):
        sentence = describe_difference(name, was, now)
        if old.unrecorded is not None and _fits_a_partial_record(name, was, now, old, new):
            continue
        if name in declared_since or (declared_since and was is _ABSENT):
            continue  # The run stops all the same, since it began without these `settings`.
        if name in old.locations and old.locations[name] == new.locations.get(name):
            found.changed.append(f"{old.locations[name].rpartition('#')[0]} has changed")
        elif BLANK in (was, now) or (old.unrecorded and was is _ABSENT and re.fullmatch(old.unrecorded, name)):
            found.unknown.append(f"the value of {name} was not stored")
        else:
            found.settings.append(sentence)

    for name, place in old.locations.items():
        has_moved = name in new.locations and not is_same_place(place, new.locations[name])
        before, after = ({*spec.fingerprints.get(name, {}).values()} for spec in (old, new))
        if has_moved and before and after and before != after:
            found.settings.append(f"{name} was {place} and is now {new.locations[name]}, which holds something else")
        elif has_moved and after and not before and old.unrecorded is not None:
            found.unknown.append(f"{name} was {place} and is now {new.locations[name]}")
        elif before and not after:
            found.changed.append(f"{place.rpartition('#')[0]} is gone")

    for name in sorted(old.fingerprints.keys() & new.fingerprints.keys()):
        hashes = old.fingerprints[name], new.fingerprints[name]
        if files := sorted(file for file in {*hashes[0], *hashes[1]} if hashes[0].get(file) != hashes[1].get(file)):
            causes = (f"{name if file == SECRET_VALUE else file} has changed" for file in files)
            found.changed.extend([cause for cause in causes if cause not in found.changed])
    for name in declared_since:
        found.unknown.append(f"{name} had no `settings` when the run began")
    for name, line in new.undeclared.items():
        found.unknown.append(
            f"{name} has no `settings`, so nothing shows that it is the same one. For later runs, add `{line}`"
        )
    return found


def is_same_place(first: str, second: str) -> bool:
    """Whether two locations may be one. Each is known by the digest after its `#`, and those of two lengths agree."""
    codes = {place.rpartition("#")[2] if "#" in place else digest(place)[:6] for place in (first, second)}
    return len(codes) == len(set(map(len, codes)))


def differences(name: str, old: Any, new: Any, defaults: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each value that differs, by its dotted name. Of two agents or renderers of different names, only that."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        renamed = old.get("name") != new.get("name") and old.get("name") != defaults.get(f"{name}.name", _ABSENT)
        for key in ["name"] if renamed else {**old, **new}:
            inner = f"{name}.{key}".lstrip(".")
            default = defaults.get(inner, _ABSENT)
            yield from differences(inner, old.get(key, default), new.get(key, default), defaults)
    elif old is _ABSENT or new is _ABSENT or canonical(old) != canonical(new):
        yield name, old, new


def describe_difference(name: str, was: Any, now: Any) -> str:
    """One of the `differences`, as a sentence."""
    was, now = ("not set" if value is _ABSENT else f"{value!r:.80}" for value in (was, now))
    return f"{name.removesuffix('.name')} was {was} and is now {now}"


def _fits_a_partial_record(name: str, was: Any, now: Any, old: StoredSpec, new: StoredSpec) -> bool:
    """Whether this difference is only one between what an earlier release stored of a value and what this one does."""
    if name in old.locations and isinstance(was, str) and isinstance(now, str):  # It kept the end of a path.
        return now.rstrip("/").endswith(was)
    holds_one = any(f"{each}.".startswith(f"{name}.") for each in new.undeclared) and not isinstance(was, str | list)
    if holds_one or (now is _ABSENT and any(name.startswith(f"{each}.") for each in new.undeclared)):
        return True  # It looked inside objects. The run stops all the same, since they have no `settings`.
    is_class = name == "agent.name" and was == new.defaults.get(name)  # It named a function's agent by its class.
    return bool(re.fullmatch(old.unrecorded or "", name)) and (is_class or (was is _ABSENT and now == BLANK))
