"""The BabyVision suite."""

from collections.abc import Sequence
from functools import partial

from gymnasium.envs.registration import EnvSpec

from vista_gym.suites.record import EnvArgs, Game, Suite

ID = "vista/babyvision-v0"
PAPER_SUBTYPES = ("Maze", "Connect the lines")
"""The VISTA paper's 39 items are all those of these two subtypes."""


def _items(env_args: EnvArgs, subtypes: Sequence[str] = ()) -> list[Game]:
    from vista_gym.suites.babyvision.items import find_data, read_items

    folder, wanted = find_data(env_args.get("data_dir")), [subtype.casefold() for subtype in subtypes]
    items = [item for item in read_items(folder).values() if not wanted or item.subtype.strip().casefold() in wanted]
    if not items:
        raise ValueError(f"No item in {folder} has the `subtype` {' or '.join(subtypes)}.")
    return [Game(ID, {**env_args, "item": item.id}, str(item.id)) for item in items]


SUITE = Suite(
    "babyvision",
    "BabyVision",
    "accuracy %",
    envs=[EnvSpec(ID, "vista_gym.suites.babyvision.env:BabyVisionEnv")],
    sets={"babyvision": _items, "babyvision-paper": partial(_items, subtypes=PAPER_SUBTYPES)},
    typical_actions=lambda game, env_args: [1],
    paid_args=["judge"],
    score_range=(0, 100),
    failed_is_wrong=True,
    won_title="correct",
)
