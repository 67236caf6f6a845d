"""Estimates of cost, pilots, and what a cap is spent on."""

import pytest

from tests.support.model_server import ModelServer, Say
from vista_gym.cli.sweep import show_plan

WALKER = 'games = "gen-slide"\nrenderers = "grid"\nagents = "lab_agents:Walker"\nmax_actions = 10\n'
PRICES = {"input": 1, "output": 2, "cache_read": 0.1}
MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1", "prices": PRICES}


def estimate(sweep, text, **settings):
    return sweep(text, dry_run=True, settings=MODEL | settings).estimate


def test_the_first_estimate_follows_the_plan(sweep):
    whole = estimate(sweep, 'games = "ls20"')
    assert whole.bases == (("assumed", 1),)
    assert estimate(sweep, 'games = "ls20"\nseeds = [0, 1, 2]').cost == pytest.approx(3 * whole.cost)
    assert estimate(sweep, 'games = "ls20"', prices={k: 2 * v for k, v in PRICES.items()}).cost == 2 * whole.cost
    assert estimate(sweep, 'games = "ls20"\nmax_run_cost = 0.5').cost == pytest.approx(0.5)
    pilot = estimate(sweep, 'games = "ls20"\nmax_levels = 1')
    assert pilot.cost < whole.cost / 50
    assert pilot.cost == estimate(sweep, 'games = "ls20"\nmax_actions = 22').cost  # The human baseline of level 1.
    views = [estimate(sweep, f'games = "ls20"\nmax_levels = 1\nrenderers = "{v}"') for v in ("image", "text", "both")]
    assert views[0].tokens < views[1].tokens < views[2].tokens


def test_the_first_estimate_is_near_what_such_a_run_takes(sweep):
    reply = Say(calls=[("play", {"action": "ACTION1"})], text="word " * 400, output_tokens=500)
    with ModelServer(lambda request: reply) as server:
        done = sweep('games = "gen-slide"\nmax_actions = 12', settings={"agent_args": server.model_args("chat")})
    assert done.estimate.tokens == pytest.approx(done.runs[0].result.tokens, rel=0.25)


def test_a_model_with_no_price_has_tokens_and_no_cost(sweep):
    shown = sweep('games = "ls20"', dry_run=True, settings={"model": "m", "base_url": MODEL["base_url"]})
    assert (shown.estimate.tokens > 0, shown.estimate.cost) == (True, None)
    assert "unknown price" in shown.forecast()[0]


def test_settled_runs_price_the_rest_and_a_short_cap_is_named(sweep):
    text = WALKER + "agent_args.cost = 0.5\n"
    assert "left out" in sweep(text, dry_run=True).forecast()[0]
    sweep(text)
    more = sweep(text + "seeds = [0, 1, 2, 3, 4]", dry_run=True, max_cost=10)
    assert (more.estimate.tokens, more.estimate.cost, more.estimate.bases) == (400, 20, (("measured", 4),))
    assert "covers about 25%" in more.forecast()[-1]
    assert "covers" not in " ".join(sweep(text + "seeds = [0, 1]", dry_run=True, max_cost=10).forecast())


def test_free_agents_get_no_forecast(sweep):
    assert sweep('games = "gen-slide"\nagents = "explorer"', dry_run=True).forecast() == []


def test_a_cap_goes_to_whole_comparisons_however_many_jobs_there_are(sweep):
    done = sweep(WALKER + "seeds = [0, 1, 2]\nagent_args.cost = [1.0, 2.0]", jobs=3, max_cost=31)
    assert [run.status for run in done.runs if run.seed == 0] == ["done", "done"]
    assert [run.status for run in done.runs if run.seed == 2] == ["new", "new"]


def test_a_pilot_ends_after_its_levels_as_a_condition_of_its_own(sweep):
    text = 'games = "gen-flip"\nrenderers = "grid"\nagents = "explorer"\nmax_actions = 300\n'
    (pilot,) = sweep(text + "max_levels = 1").runs
    assert (pilot.result.levels_completed, pilot.result.end_reason, pilot.result.final) == (1, "truncated", True)
    whole = sweep(text)
    assert whole.runs[0].result.actions > pilot.result.actions
    assert len(whole.report.sections[0].summaries) == 2
    with pytest.raises(ValueError, match="no levels"):
        sweep('games = "CartPole-v1"\nagents = "random"\nmax_levels = 1')


def test_the_worst_case_is_a_model_that_uses_its_whole_budget(sweep):
    pilot = estimate(sweep, 'games = "ls20"\nmax_levels = 1\nmax_actions = 300')
    assert pilot.worst_cost == estimate(sweep, 'games = "ls20"\nmax_actions = 300').cost > 10 * pilot.cost
    assert estimate(sweep, 'games = "ls20"\nmax_levels = 1\nmax_run_cost = 2').worst_cost == pytest.approx(2)
    probe = sweep('games = "probe"', dry_run=True, settings=MODEL)
    assert probe.estimate.worst_cost > 5 * probe.estimate.cost
    assert probe.forecast()[-1].startswith(f"Worst case: ${probe.estimate.worst_cost:.2f}")


def test_a_dry_run_counts_generated_games_and_says_what_they_can_detect(sweep, capsys):
    def plan(games, more=""):
        return sweep(
            f'games = [{games}]\nagents = ["random", {{name = "random", label = "again"}}]\n{more}', dry_run=True
        )

    show_plan(ten := plan('{name = "rules-test", count = 10}'))
    assert "games (10): gen-rules (10 seeds)" in (printed := capsys.readouterr().out)
    assert f"10 games and 1 comparison, the smallest detectable difference is {ten.detectable[0].points:g}" in printed
    (by_seeds,) = plan('"gen-rules"', f"seeds = {list(range(40))}").detectable
    assert by_seeds.games == 40 and by_seeds.points < ten.detectable[0].points
    (repeats,) = plan('"gen-slide"', "seeds = [0, 1, 2, 3]").detectable
    assert (repeats.games, repeats.points) == (1, None) and "no difference can be detected" in str(repeats)
    assert plan('{name = "probe", questions = 30}', "seeds = [0, 1]").detectable[0].games == 60
    assert plan('"CartPole-v1"').detectable == ()
