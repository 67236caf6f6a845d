import contextlib

import pytest

from tests.support.arc_client import Client
from tests.support.arc_games import write_game
from vista_gym.serving.serve import serve


@pytest.fixture
def games_dir(tmp_path, monkeypatch):
    """The user's games folder, with the game `walk`, whose ACTION5 raises."""
    write_game(tmp_path / "games", "raise KeyError('five')", tags=["keyboard"])
    monkeypatch.setenv("ENVIRONMENTS_DIR", str(tmp_path / "games"))
    return tmp_path / "games"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def served(games_dir, out):
    """Starts a server that lasts until the test ends, and returns a client of it."""
    with contextlib.ExitStack() as servers:
        yield lambda games=("walk",), **options: Client(servers.enter_context(serve(out, games, **options)).url)
