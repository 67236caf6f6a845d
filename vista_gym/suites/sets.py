"""Names that stand for a whole suite in a sweep's `games`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from vista_gym.suites.metrics import HUMAN_MEDIANS

SETS = ("aigamestore", "gameworld", "babyvision", "babyvision-paper")


def expand(name: str, env_args: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]] | None:
    """A set's members, each as a Gymnasium id with `env_args` and the member's own. `None` if `name` is no set.

    >>> expand("aigamestore", {"games_dir": "clone"})[9], expand("ls20", {})
    (('vista/aigamestore-v0', {'games_dir': 'clone', 'game': 10}), None)
    """
    if name not in SETS:
        return None
    suite = name.removesuffix("-paper")
    argument, members = _members(name, env_args)
    if argument in env_args:
        raise ValueError(
            f"The set {name!r} chooses `{argument}` itself. Leave `{argument}` out, or play vista/{suite}-v0 instead."
        )
    return [(f"vista/{suite}-v0", {**env_args, argument: member}) for member in members]


def _members(name: str, env_args: Mapping[str, Any]) -> tuple[str, list[Any]]:
    if name == "aigamestore":
        return "game", list(range(1, len(HUMAN_MEDIANS) + 1))
    if name == "gameworld":
        from vista_gym.suites.gameworld.catalog import Catalog

        return "task", list(Catalog(env_args.get("games_dir")).tasks)

    from vista_gym.suites.babyvision.items import PAPER_SUBTYPES, find_data, read_items

    folder = find_data(env_args.get("data_dir"))
    subtypes = [subtype.casefold() for subtype in PAPER_SUBTYPES]
    items = [i for i in read_items(folder).values() if name == "babyvision" or i.subtype.strip().casefold() in subtypes]
    if not items:
        raise ValueError(f"No item in {folder} has the `subtype` {' or '.join(PAPER_SUBTYPES)}.")
    return "item", [item.id for item in items]
