"""The AI GameStore suite."""

from collections.abc import Sequence

import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike, NDArray

from vista_gym.names import unknown
from vista_gym.suites.record import EnvArgs, Game, Suite, mean_of_games, mean_of_repeats

ID = "vista/aigamestore-v0"
HUMAN_MEDIANS = {
    "game1": 465, "game2": 7155, "game3": 2100, "game4": 1342, "game5": 7925,
    "game6": 300, "game7": 5950, "game8": 6695, "game9": 4400, "game10": 1160,
}  # fmt: skip
"""The median human score of each game, as the VISTA paper gives it."""
LEAST, MOST = 1.0, 10_000.0


def _all_games(env_args: EnvArgs) -> list[Game]:
    return [Game(ID, {**env_args, "game": number}, name) for number, name in enumerate(HUMAN_MEDIANS, 1)]


def _percent_of_human(game: str, scores: Sequence[float]) -> float:
    if game not in HUMAN_MEDIANS:
        raise unknown("AI GameStore game", game, HUMAN_MEDIANS)
    return min(max(100 * mean_of_repeats(game, scores) / HUMAN_MEDIANS[game], LEAST), MOST)


def _geometric_mean(scores: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.exp(mean_of_games(np.log(np.asarray(scores, np.float64)))))


SUITE = Suite(
    "aigamestore",
    "AI GameStore",
    "% of human median",
    envs=[EnvSpec(ID, "vista_gym.suites.aigamestore.env:AIGameStoreEnv")],
    sets={"aigamestore": _all_games},
    typical_actions=lambda game, env_args: [120],
    game_score=_percent_of_human,
    aggregate=_geometric_mean,
    geometric=True,
    score_range=(LEAST, MOST),
    baseline="human",
    note="The games ran on a stepped clock, unlike upstream's wall clock, so scores may differ from upstream's.",
)
