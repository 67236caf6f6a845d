import sys

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from tests.support.arc_games import write_game
from tests.support.shared import GAMES, needs_games
from vista_agents import SetupError
from vista_gym import games
from vista_gym.arc.catalog import BUILT_IN_GAMES
from vista_gym.suites.registration import resolve_game


def resolve_id(name):
    return resolve_game(name).id


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("ls20", "vista/arc3-ls20-v0"),
        (" LS20 ", "vista/arc3-ls20-v0"),
        ("arc3-ls20", "vista/arc3-ls20-v0"),
        ("vista/arc3-ls20", "vista/arc3-ls20-v0"),
        ("vista_gym:vista/arc3-ls20-v0", "vista/arc3-ls20-v0"),
        ("gen-slide", "vista/gen-slide-v0"),
        ("vista/arc3", "vista/arc3-v0"),
        ("babyvision", "vista/babyvision-v0"),
        ("CartPole", "CartPole-v1"),
        ("CartPole-v0", "CartPole-v0"),
        ("minigrid:MiniGrid-Empty-5x5", "minigrid:MiniGrid-Empty-5x5-v0"),
    ],
)
def test_any_form_of_name_gives_a_full_id(name, id):
    assert resolve_id(name) == resolve_id(id) == id


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("ls2O", "ls20"),
        ("slide", "gen-slide"),
        ("vista/arc3-ls21-v0", "ls20"),
        ("cartpole", "CartPole"),
        ("CartPol-v1", "CartPole-v1"),
        ("", "gen-flip"),
        ("../ls20", "ls20"),
    ],
)
def test_an_unknown_game_names_the_nearest(name, hint):
    with pytest.raises(ValueError, match=f"Unknown game .*\\. .*{hint}"):
        resolve_id(name)


def test_gymnasium_suggests_the_nearest_id():
    with pytest.raises(gym.error.NameNotFound, match="Did you mean: `arc3-ls20`"):
        gym.make("vista/arc3-ls2O-v0")


def test_a_game_of_your_own_resolves_by_name(tmp_path, monkeypatch):
    write_game(tmp_path)
    monkeypatch.setenv("ENVIRONMENTS_DIR", str(tmp_path))
    game = resolve_game("Walk")
    assert game == resolve_game("vista/arc3-v0", {"game": "walk"})
    assert gym.make(game.id, **game.env_args).reset()[1]["levels"] == 3
    assert resolve_game("cn04-65d47d14").env_args == {"game": "cn04-65d47d14"}


@pytest.mark.filterwarnings("error")
def test_games_have_a_step_limit_and_suites_have_none():
    assert tuple(f"gen-{name}" for name in games.NAMES) == BUILT_IN_GAMES
    assert {gym.spec(resolve_id(game)).max_episode_steps for game in (*GAMES, *BUILT_IN_GAMES, "arc3")} == {2000}
    assert {gym.spec(resolve_id(suite)).max_episode_steps for suite in ("aigamestore", "gameworld")} == {None}


@pytest.mark.filterwarnings("error", "ignore:.*pkg_resources")
@pytest.mark.parametrize(
    "game", [*BUILT_IN_GAMES, *(pytest.param(game, marks=[needs_games, pytest.mark.slow]) for game in GAMES)]
)
def test_every_id_passes_gymnasiums_checker(game):
    with gym.make(resolve_id(game)) as env:
        check_env(env.unwrapped)


def test_an_id_may_be_registered_by_a_file_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "poles.py").write_text(
        "import gymnasium as gym\ngym.register('Pole-v3', 'gymnasium.envs.classic_control:CartPoleEnv')"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    try:
        assert resolve_id("./lab/poles.py:Pole") == resolve_id("lab.poles:Pole-v3") == "lab.poles:Pole-v3"
        assert gym.make("lab.poles:Pole-v3").action_space.n == 2
        with pytest.raises(SetupError, match=r"lab\.holes cannot be imported"):
            resolve_id("lab.holes:Pole")
    finally:
        gym.registry.pop("Pole-v3", None)
        del sys.modules["lab"], sys.modules["lab.poles"]


def test_no_entry_point_names_a_layer_above_the_suites():
    """import-linter does not see a module that is named in a string."""
    ours = [spec for spec in gym.registry.values() if spec.namespace == "vista"]
    points = {point for spec in ours for point in (spec.entry_point, spec.vector_entry_point) if point}
    assert {point.split(".")[1] for point in points} == {"suites", "arc"}
