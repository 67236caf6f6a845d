"""`game_seeds`, `rules`, `levels` and the progress reward, and the cache of levels."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import gymnasium as gym
import numpy as np
import pytest

import vista_gym
from tests.support.arc_games import write_game
from vista_gym.games import NAMES, describe, generate, level_sets, solve, versions

pytestmark = pytest.mark.usefixtures("level_cache")

IDS = {name: f"vista/gen-{name}-v{len(versions(name)) - 1}" for name in NAMES}
RULES = IDS["rules"]


@pytest.mark.parametrize("name", NAMES)
def test_no_cycle_earns_progress_and_a_win_earns_the_most(name):
    env = gym.make(IDS[name], renderer="grid", reward="progress", levels=[1, 2]).unwrapped
    rng, cycles, partial = random.Random(name), 0, set()
    for seed in range(3):
        solution = [action for level in solve(name, seed)[:2] for action in level]
        env.reset(seed=seed)
        assert sum(env.step(action)[1] for action in solution) == 2
        for _ in range(4):
            env.reset(seed=seed)
            total, totals, begun = 0, {}, solution[: rng.randrange(len(solution))]
            for action in begun + rng.choices([*solution, (0, 0, 0), *((key, 0, 0) for key in range(1, 5))], k=70):
                _, reward, ended, _, info = env.step(action)
                total += reward
                assert total == 2 if ended else total < info["levels_completed"] + 1
                if ended:
                    break
                state = info["levels_completed"], env._engine._game.position
                cycles += state in totals
                assert totals.setdefault(state, total) == total
                partial.add(total % 1)
    assert cycles > 20
    assert len(partial) > 2


@pytest.mark.parametrize("name", NAMES)
def test_cached_levels_play_as_fresh_ones_do(name):
    cached = gym.make(IDS[name], renderer="grid", reward="progress", game_seeds=[5], levels=[1, 2])
    fresh = gym.make(IDS[name], renderer="grid", reward="progress", game_seed=5)
    assert np.array_equal(cached.reset(seed=8)[0], fresh.reset()[0])
    for action in [(1, 0, 0), (0, 0, 0), *solve(name, 5)[0], *solve(name, 5)[1][:-1]]:
        (*ours, info), (*theirs, expected) = cached.step(action), fresh.step(action)
        assert (ours[1:], info["seed"]) == (theirs[1:], 5)
        assert np.array_equal(info["frames"], expected["frames"])


def test_resets_draw_every_seed_and_no_other_and_generate_nothing(monkeypatch):
    env = gym.make(RULES, renderer="grid", rules=9, game_seeds=range(10, 15), levels=[1, 1])
    monkeypatch.setattr(level_sets, "_generated", None)
    env.reset(seed=0)
    assert {env.reset()[1]["seed"] for _ in range(60)} == set(range(10, 15))


def test_rules_fix_all_but_the_layouts():
    games = [generate("rules", seed, rules=9) for seed in range(3)]
    assert len({tuple(level.start for level in levels) for levels in games}) == 3
    model = generate("rules", 9)[0]
    assert all((level.rule_set, level.style) == (model.rule_set, model.style) for levels in games for level in levels)
    assert describe("rules", 2, rules=9) == describe("rules", 9)


@pytest.mark.parametrize("levels", [[1, 2], [2, 3]])
def test_a_run_on_some_levels_is_scored_on_them_and_verifies(tmp_path, levels):
    view = {"name": "skin", "scale": 2, "seed": {"draw": [0, 99]}}
    arguments = {"rules": 9, "levels": levels, "game_seeds": range(40, 42)}
    result = vista_gym.run("gen-rules", "solver", tmp_path, seed=1, renderer=view, env_args=arguments)
    assert (result.won, result.played_score, np.count_nonzero(result.level_actions)) == (True, 100, 2)
    assert vista_gym.verify(tmp_path)
    assert vista_gym.fork(tmp_path, tmp_path / "fork", level=levels[1]).played_score == 100
    assert vista_gym.verify(tmp_path / "fork")


def test_levels_end_the_episode_of_a_game_from_a_file(tmp_path):
    write_game(tmp_path)
    env = gym.make("vista/arc3-v0", game="walk", games_dir=tmp_path, renderer="grid", levels=[1, 1])
    env.reset(seed=0)
    info = next(info for *_, ended, _, info in (env.step((4, 0, 0)) for _ in range(9)) if ended)
    assert (info["levels_completed"], info["state"]) == (1, "NOT_FINISHED")


@pytest.mark.parametrize("make", [gym.make, lambda name, **given: gym.make_vec(name, 2, **{"game_seeds": [0]} | given)])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game_seeds": []}, "1 to 1,000,000 seeds"),
        ({"game_seeds": 500}, "list or range"),
        ({"game_seeds": range(10**12)}, "1 to 1,000,000 seeds"),
        ({"game_seeds": [1, -1]}, "Each of game_seeds"),
        ({"game_seeds": [1], "game_seed": 1}, "one of game_seed and game_seeds"),
        ({"levels": [1, 7]}, "levels 1 to 6"),
        ({"levels": [0, 2]}, "first of levels"),
        ({"levels": [3, 2]}, "last of levels"),
        ({"levels": [1, 2, 3]}, "first and the last"),
        ({"levels": [2, 2], "reward": "rhae"}, "no score"),
        ({"rules": "7"}, "rules must be"),
        ({"renderer": {"name": "draw", "renderers": ["image", "image1x"]}}, "one shape"),
        ({"renderer": {"name": "skin", "scale": {"draw": [1, 2]}}}, "one shape"),
        ({"renderer": {"name": "skin", "seed": {"draw": [9, 0]}}}, "lower end first"),
    ],
)
def test_wrong_arguments_are_refused_at_make(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(RULES, **arguments)


def test_only_built_in_games_take_rules_and_progress(tmp_path):
    write_game(tmp_path)
    with pytest.raises(ValueError, match="Only gen-rules takes"):
        gym.make("vista/gen-slide-v0", rules=1)
    with pytest.raises(ValueError, match="Only a built-in game"):
        gym.make("vista/arc3-v0", game="walk", games_dir=tmp_path, reward="progress")


FILL = """
import gymnasium as gym, hashlib, vista_gym
envs = gym.make_vec("vista/gen-rules-v1", 300, rules=9, game_seeds=range(300), levels=[1, 1], renderer="grid")
print(hashlib.sha256(envs.reset(seed=0)[0]).hexdigest())
"""


def stored_games(folder):
    with suppress(StopIteration, sqlite3.Error), closing(sqlite3.connect(next(folder.rglob("*.sqlite")))) as database:
        return database.execute("SELECT count(*) FROM levels").fetchone()[0]
    return 0


def test_a_killed_process_and_eight_at_once_leave_the_cache_whole(tmp_path, capsys):
    def start(**options):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.Popen([sys.executable, "-c", FILL], env=environment, text=True, **options)

    with start(start_new_session=True) as killed:
        while not stored_games(tmp_path) and killed.poll() is None:
            time.sleep(0.02)
        os.killpg(killed.pid, signal.SIGKILL)
    printed = {process.communicate()[0] for process in [start(stdout=subprocess.PIPE) for _ in range(8)]}
    exec(FILL)
    assert (printed, stored_games(tmp_path)) == ({capsys.readouterr().out}, 300)


def test_a_damaged_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    gym.make(RULES, rules=6, game_seeds=[0], levels=[1, 1])
    next(tmp_path.rglob("*.sqlite")).write_bytes(b"not a database" * 99)
    with pytest.raises(OSError, match="safe to delete"):
        gym.make(RULES, rules=6, game_seeds=[0], levels=[1, 1])


def test_a_report_counts_the_games_that_were_played_and_not_the_seeds_that_chose_them(tmp_path):
    game = {"name": "gen-rules", "rules": 9, "game_seeds": [50, 51], "levels": [1, 1]}
    vista_gym.sweep({"games": [game], "agents": ["solver"], "seeds": [0, 1, 2]}, tmp_path, jobs=1)
    (summary,) = vista_gym.report(tmp_path).sections[0].summaries.values()
    assert (summary.score.games, [row.game_seed for row in summary.rows]) == (2, [50, 50, 51])
    assert list(summary.game_scores) == [f"gen-rules seed {seed} of rules 9" for seed in (50, 51)]
