"""What gen-rules-v1 shows that v0 does not, and that each stored run keeps its version."""

import random

import gymnasium as gym
import numpy as np
import pytest

import vista_gym
from vista_gym.games import generate, solve
from vista_gym.games.drawing import SILVER
from vista_gym.games.drawn_rules import dead_ends
from vista_gym.games.drawn_rules.solver import Search, successors_in


def wander(level, seed, steps=25):
    """Each state, action and animation of a random walk."""
    rng, state = random.Random(seed), level.start
    successors = successors_in(level.problem.game, level.rule_set.controls)
    for _ in range(steps):
        if level.won(state) or not (moves := successors(state.board)):
            return
        action = level.action_of(rng.choice(moves)[0])
        frames = level.act(state, action)
        yield state, action, frames
        state = frames[-1]


def test_the_walls_are_striped_exactly_where_no_moves_win():
    verdicts = set()
    for seed in (0, 3, 7):
        for level in generate("rules", seed, "2")[:2]:
            for _, _, (*_, state) in (step for walk in range(4) for step in wander(level, walk, 12)):
                search = Search(level.problem.game, level.rule_set.controls, state.board, 10**6, 999)
                is_dead = search.solve(level.problem.goal) is None
                assert (level.draw(state)[:8, :9] != level.draw(state._replace(stuck=False))[:8, :9]).any() == is_dead
                verdicts.add(is_dead)
    assert verdicts == {True, False}


def test_earlier_searches_never_change_whether_a_position_shows_as_a_dead_end(monkeypatch):
    monkeypatch.setattr(dead_ends, "MOST_BOARDS", 150)
    answers = set()
    for level in generate("rules", 3, "2")[1:]:
        boards = [frames[-1].board for walk in range(6) for *_, frames in wander(level, walk)]

        def fresh(level=level):
            return dead_ends.DeadEnds(level.problem.game, level.rule_set.controls, level.problem.goal, level.distances)

        used = fresh()
        for board in reversed(boards):
            answers.add(board in used)
            assert (board in used) == (board in fresh())
    assert answers == {True, False}


def test_a_piece_that_an_exception_holds_back_has_a_clamp_on_it():
    kinds = set()
    for seed in (3, 4, 8, 9):
        for level in generate("rules", seed, "2"):
            rules = {rule.piece: rule for rule in level.problem.game.contact.values()}
            for before, _, frames in (step for walk in range(12) for step in wander(level, walk)):
                for frame in (f for f in frames if f.stopped and f.board == before.board):
                    if rule := rules.get(frame.board[frame.stopped]):
                        x, y = level.picture.centre(frame.stopped)
                        assert (level.draw(before)[y - 3 : y + 4, x - 3 : x + 4] == SILVER).sum() >= 3
                        kinds.add(rule.unless.kind)
    assert len(kinds) == 4


def test_both_versions_have_the_same_levels_and_only_the_new_one_draws_signals():
    differing = 0
    with gym.make("vista/gen-rules-v0", renderer="grid") as old, gym.make("vista/gen-rules", renderer="grid") as new:
        old.reset(seed=4), new.reset(seed=4)
        for action in (action for level in solve("rules", 4) for action in level):
            (before, *_, was), (after, *_, info) = old.step(action), new.step(action)
            assert np.all(after[before != after] == SILVER)
            differing += (before != after).any()
        assert (was["score"], info["score"], old.unwrapped.task.version, new.unwrapped.task.version) == (
            100,
            100,
            *"12",
        )
    assert differing


def test_a_stored_run_resumes_on_its_own_version_unless_another_is_named(tmp_path):
    vista_gym.run("vista/gen-rules-v0", "solver", tmp_path, max_actions=3)
    with pytest.raises(ValueError, match="game was 'vista/gen-rules-v0' and is now 'vista/gen-rules-v1'"):
        vista_gym.run("gen-rules-v1", "solver", tmp_path)
    assert vista_gym.run("gen-rules", "solver", tmp_path).won
    assert vista_gym.run("gen-rules", "solver", tmp_path, env_args={"version": "1"}).won
    assert vista_gym.verify(tmp_path)
    vista_gym.fork(tmp_path, tmp_path / "fork", level=6)
    assert vista_gym.Run.open(tmp_path / "fork").task.version == "1"
    assert vista_gym.RunSpec.of(game="gen-rules", agent="random").game == "vista/gen-rules-v1"
