"""Sweeps over seeds of gen-rules, and over a folder of other people's games."""

import html

import pytest

import vista_gym
from tests.support.arc_games import write_game
from tests.support.model_server import ModelServer, Say
from tests.support.shared import ROOT
from vista_gym import games

MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}


def test_each_seed_of_gen_rules_is_a_game_whose_replay_reveals_its_rules(sweep):
    done = sweep('games = [{ name = "rules-test", count = 3 }]\nagents = ["explorer", "random"]\nmax_actions = 20')
    (section,) = done.report.sections
    seeds = games.rule_seeds("test", 3)
    assert sorted(section.games) == sorted(f"gen-rules seed {seed}" for seed in seeds)
    assert [summary.score.games for summary in section.summaries.values()] == [3, 3]
    assert section.compare("explorer", "random").difference.interval is not None
    page = html.unescape(vista_gym.view(done.runs[0].folder).read_text())
    assert all(line in page for line in games.describe("rules", seeds[0]).splitlines())


def test_a_runs_seed_draws_a_game_of_gen_rules_and_only_a_repeat_of_the_others(sweep):
    done = sweep('games = ["gen-rules", "gen-flip"]\nagents = "random"\nseeds = [0, 1]\nmax_actions = 2')
    assert sorted(done.report.sections[0].games) == ["gen-flip", "gen-rules seed 0", "gen-rules seed 1"]


def test_the_two_sets_share_no_combination_of_rules(sweep):
    def kinds(name):
        runs = sweep(f'games = [{{ name = "{name}", count = 200 }}]\nagents = "random"', dry_run=True).runs
        assert len(runs) == 200
        return {games.rule_kinds(run.spec.env_args["game_seed"]) for run in runs}

    assert not kinds("rules-train") & kinds("rules-test")
    with pytest.raises(ValueError, match="from 1 to 10,000"):
        sweep('games = [{ name = "rules-test", count = 0 }]\nagents = "random"')


def test_a_folders_games_are_played_though_one_is_broken_and_one_has_no_baseline(sweep, project):
    write_game(project / "found", game="aaaa", source="import a_module_that_is_missing")
    write_game(project / "found", game="bbbb")
    write_game(project / "found", game="cccc", baseline_actions=[])
    done = sweep('games = [{ name = "folder", games_dir = "found" }]\nagents = "explorer"\nmax_actions = 200')
    assert {run.game: run.status for run in done.runs} == {"aaaa": "failed", "bbbb": "done", "cccc": "done"}
    scored, by_levels = done.report.sections
    assert (list(scored.games), scored.pool.metric) == (["aaaa", "bbbb"], "RHAE")
    assert (list(by_levels.games), by_levels.pool.metric) == (["cccc"], "levels finished %")
    assert by_levels.summaries["explorer / image"].score.value == 100


@pytest.mark.parametrize(("study", "runs", "conditions"), [("robustness", 89, 4), ("unseen", 200, 10)])
def test_the_studies_on_drawn_rules_are_planned(tmp_path, study, runs, conditions):
    planned = vista_gym.sweep(ROOT / f"studies/{study}.toml", tmp_path, dry_run=True, settings=MODEL).runs
    assert (len(planned), len({run.condition for run in planned})) == (runs, conditions)


def test_in_the_unseen_study_a_locks_room_has_left_the_context(tmp_path):
    """The model is as terse and as quick as can be, which keeps the most turns in its context."""
    runs = vista_gym.sweep(ROOT / "studies/unseen.toml", tmp_path, dry_run=True, settings=MODEL).runs
    recall = [run.spec for run in runs if run.game == "gen-recall" and run.seed == 0]
    assert len(recall) == 5
    for spec in recall:
        actions = iter([action for level in games.solve("recall", 0) for action in level])

        def answer(request, actions=actions):
            if "context is nearly full" in " ".join(request.messages[-1].texts):
                return Say(calls=[("save_compact_checkpoint", {"working_memory": "Go on."})])
            action, x, y = next(actions)
            return Say(
                calls=[("play", {"action": f"ACTION{action}"} | ({"x": 8 * x, "y": 8 * y} if action == 6 else {}))]
            )

        with ModelServer(answer) as server:
            agent = {**spec.agent.arguments, **server.model_args("chat"), "name": "vista"}
            assert vista_gym.run("gen-recall", agent, tmp_path / spec.label).won
        # The nearest room that a lock asks about is 11 turns back.
        assert 1 < max(request.pictures for request in server.requests) <= 11
