import gymnasium as gym
import pytest

from tests.support.arc_games import write_game


@pytest.fixture
def walk(tmp_path):
    """Makes the game `walk`, with a statement for ACTION5 and any of the env's arguments."""

    def make(five="pass", **arguments):
        write_game(tmp_path, five)
        return gym.make("vista/arc3-v0", **{"game": "walk", "games_dir": tmp_path, "renderer": "grid", **arguments})

    return make
