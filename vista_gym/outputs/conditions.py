"""Which runs share a condition, and each condition's label. Sweeps and reports both use `assign_conditions`."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vista_agents.tools.stages import STAGES, Switches
from vista_gym.runs.comparison import compare
from vista_gym.runs.finding import Entry
from vista_gym.runs.identity import DIGEST, SECRET_VALUE, canonical, digest, flatten
from vista_gym.runs.origin import ORIGIN
from vista_gym.runs.spec import DEFAULT_STAGE, Budgets, StoredSpec
from vista_gym.suites.registry import find_suite
from vista_gym.views import NO_DAMAGE
from vista_renderers import renderer_spec

_BARE = ("agent.name", "agent.model", "stage", "renderer.name", "planned")
"""Settings whose values speak for themselves, in the order in which a label gives them."""
MAX_WORD = 32

type Flat = dict[str, str]
"""Dotted names, each with its value as JSON."""
type Member = tuple[Entry, StoredSpec]


@dataclass(frozen=True)
class Condition:
    """Runs that differ only in game and seed."""

    label: str
    settings: tuple[tuple[str, str], ...] = ()
    """Dotted names, each with its value as JSON."""


def assign_conditions(entries: Sequence[Entry]) -> list[Condition | None]:
    """Each entry's condition; `None` for an unreadable folder that no plan knows."""
    members = [(entry, entry.spec) for entry in entries if entry.spec]
    found: list[tuple[Flat, list[Member]]] = []
    for alike in _group(members, lambda member: canonical(_settings(*member))).values():
        for files, same in _split_by_fingerprints(alike):
            for marks, part in _split(same):
                for budgets, group in _join_raised_budgets(part).items():
                    found.append((_flat(_settings(*group[0]) | budgets.model_dump()) | files | marks, group))
    order = {entry.folder: number for number, entry in enumerate(entries)}
    found.sort(key=lambda item: min(order[entry.folder] for entry, _ in item[1]))
    conditions: dict[Path, Condition] = {}
    for (flat, group), label in zip(found, _labels_by_suite(found), strict=True):
        conditions |= dict.fromkeys((entry.folder for entry, _ in group), Condition(label, tuple(sorted(flat.items()))))

    # A run that was planned without a spec, and never started, takes the condition of the runs planned with it.
    siblings = {(e.folder.parent, e.planned.condition): conditions[e.folder] for e, _ in members if e.planned}
    taken = {condition.label for condition in conditions.values()}
    for entry in entries:
        if entry.planned and entry.folder not in conditions:
            label = entry.planned.condition
            own = Condition(f"{label} (not run)" if label in taken else label)
            conditions[entry.folder] = siblings.get((entry.folder.parent, label), own)
    return [conditions.get(entry.folder) for entry in entries]


def _labels_by_suite(found: Sequence[tuple[Flat, list[Member]]]) -> list[str]:
    """Each condition's label, which tells it from those that it is compared with: those that share a suite."""
    suites = [{(entry.game[0], entry.is_warm_up) for entry, _ in group} for _, group in found]
    joined: list[set[tuple[str, bool]]] = []
    for own in suites:
        joined = [*(other for other in joined if not other & own), own.union(*(o for o in joined if o & own))]
    labels: dict[int, str] = {}
    for together in joined:
        numbers = [number for number, own in enumerate(suites) if own <= together]
        labels |= zip(numbers, make_labels([found[number][0] for number in numbers]), strict=True)
    return [labels[n] + " / warm-up" * group[0][0].is_warm_up for n, (_, group) in enumerate(found)]


def _group[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _settings(entry: Entry, spec: StoredSpec) -> dict[str, Any]:
    return shared_settings(spec, *entry.game)


def shared_settings(spec: StoredSpec, suite_name: str, game: str) -> dict[str, Any]:
    """A run's settings, less those that choose the game and the seed."""
    settings = {name: value for name, value in spec.compared.items() if name not in ("game", "seed")}
    suite = find_suite(suite_name)
    game_args = [*suite.game_args, *["game_seed"] * (game in suite.seeded_games)]
    settings["first_level"] = None if spec.settings.first_level == 1 else spec.settings.first_level
    return settings | {"env_args": {k: v for k, v in settings["env_args"].items() if k not in game_args}}


def _split_by_fingerprints(members: list[Member]) -> Iterator[tuple[Flat, list[Member]]]:
    """Runs of equal settings, apart by their fingerprints, each part with the files that tell it from the others.

    Nothing shows that two objects without `settings` are the same, so their runs of one game and seed stay apart too.
    """
    parts: list[tuple[StoredSpec, list[Member], dict[Hashable, bool]]] = []
    for entry, spec in sorted(members, key=lambda member: member[0].manifest.created if member[0].manifest else "~"):
        of_game = ("game", *(f"env_args.{name}" for name in find_suite(entry.game[0]).game_args))
        scopes = dict.fromkeys(of_game, f" {entry.game}") | {ORIGIN: f" {_play(entry, spec)}"}
        prints = {name + scopes.get(name, ""): files for name, files in spec.fingerprints.items()}
        own, play = StoredSpec(settings=members[0][1].settings, fingerprints=prints), (_play(entry, spec), spec.budgets)
        for shared, part, undeclared in parts:
            is_rival = play in undeclared and (undeclared[play] or spec.undeclared)
            if not (is_rival or compare(shared, own).changed):
                shared.fingerprints.update(prints)
                part.append((entry, spec))
                undeclared[play] = bool(spec.undeclared)
                break
        else:
            parts.append((own, [(entry, spec)], {play: bool(spec.undeclared)}))
    hashes = [dict(_each_hash(shared)) for shared, _, _ in parts]
    for number, (own_hashes, (_, part, _)) in enumerate(zip(hashes, parts, strict=True), 1):
        telling = (file for file, code in own_hashes.items() if any(other.get(file, code) != code for other in hashes))
        marks = {file: f"#{digest(own_hashes[file])[:6]}" for file in telling}
        marks |= {"object": f"#{number}"} if hashes.count(own_hashes) > 1 or (number > 1 and not marks) else {}
        yield {name: json.dumps(mark) for name, mark in marks.items()}, part


def _each_hash(spec: StoredSpec) -> Iterator[tuple[str, str]]:
    for name, files in spec.fingerprints.items():
        yield from ((name if file == SECRET_VALUE else file, code) for file, code in files.items())


def _split(members: list[Member]) -> Iterator[tuple[Flat, list[Member]]]:
    """Runs of equal settings, apart by what is no setting but shows that they were not alike after all.

    A server may change its port between games, so a place tells runs apart only if one game and seed was played on
    two. The function that made a game does so for any seed, and the prompt for any game of the suite.
    """
    marks = {entry.folder: _marks(entry, spec) for entry, spec in members}
    seen: dict[tuple[str, Hashable], set[str | None]] = defaultdict(set)
    for name in {name for own in marks.values() for name in own}:
        for entry, spec in members:
            if entry.manifest or name != "prompt":
                scope = {"prompt": entry.game[0], "game": entry.game}.get(name, _play(entry, spec))
                seen[name, scope].add(marks[entry.folder].get(name))
    telling = sorted({name for (name, _), values in seen.items() if len(values) > 1})
    by_age = sorted((e for e, _ in members if e.manifest), key=lambda e: e.manifest.created if e.manifest else "")
    newest = {entry.game[0]: marks[entry.folder].get("prompt") for entry in by_age}

    def key(member: Member) -> tuple[str | None, ...]:
        own = {"prompt": newest.get(member[0].game[0])} | marks[member[0].folder]  # If it has yet to start.
        return tuple(own.get(name) for name in telling)

    for values, part in _group(members, key).items():
        yield {name: json.dumps(value) for name, value in zip(telling, values, strict=True) if value}, part


def _marks(entry: Entry, spec: StoredSpec) -> dict[str, str]:
    marks = spec.places
    if not isinstance(game := spec.settings.game, str) or game.endswith("()"):
        marks["game"] = str(game)
    if entry.manifest:
        marks["prompt"] = "#" + entry.manifest.prompt_version
    if entry.planned and not entry.planned.spec:  # Then its label is all that tells what the sweep varied.
        marks["planned"] = entry.planned.condition
    return marks


def _play(entry: Entry, spec: StoredSpec) -> Hashable:
    """What a condition has one run of."""
    return entry.game, canonical(spec.settings.env_args), spec.settings.seed


def _join_raised_budgets(members: list[Member]) -> dict[Budgets, list[Member]]:
    """The runs by their budgets, without the split that raising a budget makes.

    Only the runs that the old budget stopped are resumed under the new one. Left apart, the others would be a condition
    of nothing but winners, though they would have gone the same way under the new budget.
    """

    def limits(budgets: Budgets) -> list[float]:
        return [budgets.limit(name) for name in Budgets.model_fields]

    groups, joined = _group(members, lambda member: member[1].budgets), dict[Budgets, list[Member]]()
    for budgets in sorted(groups, key=limits, reverse=True):
        group, home = groups[budgets], budgets
        if all(entry.status == "finished" for entry, _ in group):
            plays = {_play(*member) for member in group}
            wider = (other for other in joined if all(map(float.__ge__, limits(other), limits(budgets))))
            home = next((other for other in wider if plays.isdisjoint(_play(*m) for m in joined[other])), budgets)
        joined.setdefault(home, []).extend(group)
    return joined


def _flat(nested: Mapping[str, Any]) -> Flat:
    """The settings that are set. The views in a list are named by their places in it."""
    settings = dict(flatten(nested))
    while lists := [name for name, value in settings.items() if re.fullmatch(r"renderer\..*renderers", name) and value]:
        settings.update(flatten({name: dict(enumerate(settings.pop(name))) for name in lists}))
    return {k: canonical(v) for k, v in settings.items() if v not in (None, [], {}) or k.startswith("env_args.")}


def make_labels(flats: Sequence[Flat], always: Sequence[str] = ()) -> list[str]:
    """The user's own label, or else the settings `always` and those that vary, less what a stage's name says."""
    labels = [""] * len(flats)
    for given, numbers in _group(range(len(flats)), lambda number: flats[number].get("label")).items():
        group = [flats[number] for number in numbers]
        names = sorted({name for flat in group for name in flat}, key=lambda n: ((*_BARE, n).index(n), n))
        shown = [name for name in names if _varies(name, group) and not _follows_stage(name, group)]
        shown = shown if given else list(dict.fromkeys([*always, *shown]))
        if "agent.name" in shown and "agent.model" not in shown:
            shown.insert(1, "agent.model")
        shown = ["label", *shown] if given else shown or ["agent.name", "agent.model", "renderer.name"]
        for number, flat in zip(numbers, group, strict=True):
            own = [name for name in shown if name in flat and not _goes_unsaid(name, flat, group)]
            words = {name: _word(name, flat[name]) for name in own}
            labels[number] = " / ".join(_with_dose(words, flat, shown).values()) or "default"
    used = Counter[str]()
    for number, label in enumerate(labels):
        used[label] += 1
        labels[number] = label if used[label] == 1 else f"{label} #{used[label]}"
    return labels


def _with_dose(words: dict[str, str], flat: Flat, shown: Sequence[str]) -> dict[str, str]:
    """A label's words, by setting. `degrade` by itself says nothing, so it gets its doses, or else `undamaged`."""
    own = [name for name in shown if name.startswith("renderer.")]
    if flat.get("renderer.name") != '"degrade"' or not own:
        return words
    defaults, names = _defaults_of('"degrade"'), [f"renderer.{name}" for name in NO_DAMAGE["degrade"]]
    doses = {n: _word(n, flat[n]) for n in names if n in flat and flat[n] != defaults.get(n.partition(".")[2])}
    if words.keys() & names or (doses and "renderer.name" not in own):
        return words
    return words | (doses or {"renderer.name": "undamaged"})


def _varies(name: str, flats: Sequence[Flat]) -> bool:
    """A setting's absence is a difference only within one agent or renderer: the explorer has no `effort` to lack."""
    owner = name.rpartition(".")[0] + ".name"
    owners = {flat.get(owner) for flat in flats if name in flat}
    return len({flat.get(name) for flat in flats if flat.get(owner) in owners}) > 1


def _goes_unsaid(name: str, flat: Flat, flats: Sequence[Flat]) -> bool:
    """Whether this is a renderer's setting at its default, and not the one setting in which that renderer varies."""
    prefix, _, setting = name.rpartition(".")
    renderer = flat.get(f"{prefix}.name")
    if not name.startswith("renderer.") or setting == "name" or _defaults_of(renderer).get(setting) != flat[name]:
        return False
    alike = [other for other in flats if other.get(f"{prefix}.name") == renderer]
    own = {each for other in alike for each in other if each.rpartition(".")[0] == prefix}
    return [each for each in own if len({other.get(each) for other in alike}) > 1] != [name]


@cache
def _defaults_of(renderer: str | None) -> Flat:
    """The settings of a renderer that is given only by its name, which is JSON here; none if it is not installed."""
    try:
        return _flat(renderer_spec({"name": json.loads(renderer or "null")}))
    except (ValueError, TypeError):
        return {}


def _follows_stage(name: str, flats: Sequence[Flat]) -> bool:
    def preset(flat: Flat) -> Flat:
        stage = STAGES.get(json.loads(flat["stage"]), STAGES[DEFAULT_STAGE])
        nested = {"switches": None, "agent": stage.switches.as_settings(), "renderer": {"name": stage.renderer}}
        return _flat(vars(stage) | nested)

    def has_setting(flat: Flat) -> bool:
        # An agent that has switches leaves some of them out while they are off.
        is_off = name.removeprefix("agent.") in Switches.model_fields and "agent.context_tokens" in flat
        return name in flat or is_off or not name.startswith(("agent.", "renderer."))

    relevant = filter(has_setting, flats)
    return all("stage" in flat and flat.get(name) == preset(flat).get(name) for flat in relevant)


def _word(name: str, text: str) -> str:
    value = json.loads(text)
    word = value if isinstance(value, str) else text
    if name in (*_BARE, "label"):
        return str(word)
    if len(word) > MAX_WORD and (code := re.fullmatch(r'(?:\[")?[\w.]+:(?:[\w<>]+\.)*([\w<>()]+)(?:"\])?', word)):
        word = code[1]  # The name of a function or a class, without its module.
    if len(word) > MAX_WORD or "\n" in word or word.startswith(DIGEST):
        word = "#" + digest(value)[:6]
    for prefix in ("agent.", "env_args.", "renderer."):
        name = name.removeprefix(prefix)
    return f"{name.removesuffix('.name')}={word}"
