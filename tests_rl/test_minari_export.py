import json

import gymnasium as gym
import minari
import numpy as np
import pytest

import vista_gym
from vista_agents import PolicyAgent
from vista_gym.games import solve


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A win; a run that is stopped by its budget after a GAME_OVER; and runs under wrappers of the actions."""
    root = tmp_path_factory.mktemp("runs")
    script = iter(action for level in solve("echo", 0) for action in level)
    vista_gym.run("gen-echo", PolicyAgent(lambda *_: next(script)), root / "0")
    vista_gym.run("gen-recall", "random", root / "1", seed=1, max_actions=40)
    vista_gym.run("gen-slide", "random", root / "2", seed=2, max_actions=9, wrappers=[vista_gym.FlatActions])
    vista_gym.run("gen-flip", "explorer", root / "3", seed=3, max_actions=9, wrappers=[vista_gym.PixelActions])
    return root


@pytest.mark.parametrize("renderer", ["grid", "text", "image2x"])
def test_the_dataset_is_what_the_game_does_with_its_actions(runs, renderer):
    vista_gym.to_minari(runs, "vista/mixed-v0", renderer)
    dataset = minari.load_dataset("vista/mixed-v0")
    assert [len(episode) for episode in dataset] == [39, 40, 9, 9]
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(4)), strict=True):
        env = gym.make(json.loads(about["run"])["settings"]["game"], renderer=renderer)
        animations = np.split(episode.infos["frames"], episode.infos["frame_counts"].cumsum()[:-1])
        observation, info = env.reset(seed=about["seed"])
        for turn in range(len(episode) + 1):
            if turn:
                observation, reward, terminated, _, info = env.step(episode.actions[turn - 1])
                assert (reward, terminated) == (episode.rewards[turn - 1], episode.terminations[turn - 1])
            assert np.array_equal(episode.observations[turn], observation)
            assert np.array_equal(animations[turn], info.pop("frames"))
            assert episode.infos["state"][turn].decode() == info.pop("state")
            assert all(np.array_equal(episode.infos[key][turn], value) for key, value in info.items())
        assert episode.truncations.tolist() == [False] * (len(episode) - 1) + [not terminated]
        assert json.loads(about["result"])["score"] == info["score"]


def test_an_existing_dataset_is_left_alone(runs):
    vista_gym.to_minari(runs / "0", "first-v0")
    with pytest.raises(FileExistsError, match="another name or version"):
        vista_gym.to_minari(runs, "first-v0")
    assert minari.load_dataset("first-v0").total_episodes == 1


def test_a_failed_export_leaves_no_part_of_a_dataset(runs):
    with pytest.raises(TypeError, match="auther"):
        vista_gym.to_minari(runs, "again-v0", auther="me")
    with pytest.raises(ValueError, match="eval_env"):
        vista_gym.to_minari(runs, "again-v0", eval_env=3)
    assert vista_gym.to_minari(runs, "again-v0").total_episodes == 4


def test_what_cannot_be_exported_is_named(runs, tmp_path):
    vista_gym.run("CartPole-v1", "random", tmp_path / "pole", env_args={"render_mode": None})
    vista_gym.run("gen-flip", "random", tmp_path / "idle", max_actions=0)
    (tmp_path / "empty").mkdir()
    for folder, message in ("pole", "Only ARC-AGI-3"), ("idle", "has no action"), ("empty", "no run in"):
        with pytest.raises(ValueError, match=message):
            vista_gym.to_minari(tmp_path / folder, "bad-v0")
    with pytest.raises(ValueError, match="ends with a version"):
        vista_gym.to_minari(runs, "bad")
