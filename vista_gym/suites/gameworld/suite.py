"""The GameWorld suite."""

from gymnasium.envs.registration import EnvSpec

from vista_gym.suites.record import EnvArgs, Game, Suite

ID = "vista/gameworld-v0"


def _all_tasks(env_args: EnvArgs) -> list[Game]:
    from vista_gym.suites.gameworld.catalog import Catalog

    return [Game(ID, {**env_args, "task": task}, task) for task in Catalog(env_args.get("games_dir")).tasks]


SUITE = Suite(
    "gameworld",
    "GameWorld",
    "progress %",
    envs=[EnvSpec(ID, "vista_gym.suites.gameworld.env:GameWorldEnv")],
    sets={"gameworld": _all_tasks},
    score_range=(0, 100),
    won_title="success",
    won_as_percent=True,
    note="The tasks ran on a stepped clock, unlike upstream's wall clock, so scores may differ from upstream's.",
)
