"""What a sweep plays again, and what it remembers."""

from pathlib import Path

import pytest

import vista_gym
from tests.support.model_server import ModelServer, Say
from vista_agents import SetupError, VistaAgent
from vista_gym import Run
from vista_gym.outputs.reports import words
from vista_gym.outputs.viewer.blobs import Blobs
from vista_gym.outputs.viewer.cards import Cards

WALKER = 'games = "gen-slide"\nrenderers = "grid"\nagents = "lab_agents:Walker"\nmax_actions = 2\n'


def statuses(done):
    return [run.status for run in done.runs]


def test_other_spellings_and_a_moved_project_play_nothing_again_and_new_weights_stop_the_sweep(sweep, project):
    text = WALKER + 'agent_args.weights_path = ["a.pt", "b.pt"]\n'
    for name in "ab":
        (project / f"{name}.pt").write_text(name)
    first = sweep(text)
    assert [run.condition for run in first.runs] == list(first.report.sections[0].summaries)
    assert statuses(sweep(text + 'stages = "full"\nagent_args.at = 5', dry_run=True)) == ["done", "done"]
    moved, out = project.rename("moved"), Path("out").rename("elsewhere")
    assert statuses(vista_gym.sweep(moved / "sweep.toml", out, dry_run=True)) == ["done", "done"]
    (moved / "b.pt").write_text("retrained")
    assert "b.pt has changed" in vista_gym.sweep(moved / "sweep.toml", out, dry_run=True).notice
    with pytest.raises(SetupError, match=r"b\.pt has changed"):
        vista_gym.sweep(moved / "sweep.toml", out)


def test_an_edited_agent_stops_the_sweep_until_it_is_assumed_the_same(sweep, project):
    sweep(WALKER)
    (project / "lab_dice.py").write_text((project / "lab_dice.py").read_text() + "# A comment.")
    with pytest.raises(SetupError, match=r"lab_dice\.py has changed"):
        sweep(WALKER + "seeds = [0, 1]")
    assert len(list(Path("out/runs").iterdir())) == 1
    done = sweep(WALKER + "seeds = [0, 1]", assume_same=True)
    assert [len(Run.open(run.folder).manifest.assumed_same) for run in done.runs] == [1, 0]
    assert len(done.report.sections[0].summaries) == 1
    assert "assume_same" in " ".join(words.cautions(done.report.sections[0]))
    assert statuses(sweep(WALKER + "seeds = [0, 1]")) == ["done", "done"]


def test_runs_of_an_agent_before_and_after_an_edit_are_two_conditions(sweep, project):
    sweep(WALKER)
    (project / "lab_dice.py").write_text((project / "lab_dice.py").read_text() + "# A comment.")
    labels = list(sweep(WALKER + "seeds = 1").report.sections[0].summaries)
    assert [label.partition("#")[0] for label in labels] == ["lab_dice.py="] * 2


def test_a_sweep_takes_a_function_for_a_game_keeps_its_file_without_keys_and_verifies_whole(sweep, project):
    (project / "lab_game.py").write_text(
        "import gymnasium as gym\ndef make(): return gym.make('vista/gen-slide-v0', renderer='grid')"
    )
    text = "# My study.\n# api_key = 'old-Kq71'\n" + WALKER.replace("gen-slide", "lab_game:make") + "seeds = [0, 1]\n"
    for _ in range(2):
        done = sweep(text, settings={"max_actions": 3})
        assert [(run.status, run.result.actions) for run in done.runs] == [("done", 3)] * 2
    (kept,) = Path("out/files").iterdir()
    assert kept.read_text() == text.replace("old-Kq71", "***") + "# Given with the command: max_actions = 3\n"
    assert (verdict := vista_gym.verify("out")) and (verdict.runs, verdict.turns) == (2, 8)
    (done.runs[1].folder / "transcript.jsonl").unlink()
    assert vista_gym.verify("out").problem.startswith(f"{done.runs[1].folder.resolve()}: transcript.jsonl is missing")


def test_one_server_may_move_and_servers_on_an_axis_keep_their_own_runs(sweep):
    def ports(*numbers, **options):
        urls = [f"http://127.0.0.1:{number}" for number in numbers]
        return sweep(WALKER, settings={"agent_args": {"weights_path": urls}}, **options)

    ports(7)
    assert statuses(ports(8)) == ["done"]
    both = ports(9, 8, dry_run=True)
    assert statuses(both) == ["new", "done"]
    assert ports(9, 8).runs[0].folder == ports(9, dry_run=True).runs[0].folder == both.runs[0].folder
    assert statuses(ports(6, dry_run=True)) == ["new"]


def test_a_budget_below_what_a_run_has_spent_is_another_run(sweep):
    sweep(WALKER)
    lowered = sweep(WALKER, settings={"max_actions": 1})
    assert (lowered.runs[0].result.actions, len(lowered.report.sections[0].summaries)) == (1, 2)


def test_planned_runs_are_never_forgotten_and_what_never_ran_has_no_score(sweep):
    text = 'games = ["gen-slide", "gen-flip"]\nrenderers = ["grid", "text", "image"]\nmax_actions = 2\nmax_cost = 2.5\n'
    sweep(text + 'agents = { name = "lab_agents:Walker", cost = 0.5 }', settings={"max_cost": 0.9})
    (section,) = sweep('games = "gen-slide"\nagents = "random"\nlabel = "chance"\nmax_actions = 2').report.sections
    assert [(label, s.score is None, s.provisional) for label, s in section.summaries.items()] == [
        ("grid", False, True), ("text", True, True), ("image", True, True), ("chance", False, False),
    ]  # fmt: skip
    assert section.compare("text", "image").difference is None
    assert [(pair.second.label, pair.difference.games) for pair in section.pairs] == [("chance", 1)]
    assert "without a score: text, image" in " ".join(words.cautions(section))


def test_a_cap_is_not_silently_ignored_for_an_agent_that_reports_nothing(sweep):
    done = sweep('games = "gen-slide"\nagents = "lab_agents:up"\nseeds = [0, 1]\nmax_actions = 2\nmax_cost = 5')
    assert (statuses(done), done.cost, "cannot be kept" in done.notice) == (["done", "new"], None, True)


def test_a_run_whose_files_disagree_fails_alone_and_is_left_as_it_is(sweep):
    damaged, _ = sweep(WALKER + "seeds = [0, 1]").runs
    (damaged.folder / "transcript.jsonl").unlink()
    damaged, whole = sweep(WALKER + "seeds = [0, 1]", settings={"max_actions": 3}).runs
    assert ("transcript.jsonl is missing" in damaged.error, damaged.result.actions, whole.result.actions) == (
        True,
        2,
        3,
    )


@pytest.mark.parametrize("fault", ["hang", pytest.param("hang deaf", marks=pytest.mark.slow)])
def test_a_hung_run_is_ended_at_its_hours_and_the_sweep_goes_on(sweep, fault):
    done = sweep(WALKER + f'seeds = [1, 0]\nmax_hours = 0.0005\nagent_args = {{ fault = "{fault}", at = 1 }}')
    assert [(run.status, run.result.end_reason, run.result.actions) for run in done.runs] == [
        ("done", "max_hours", 1), ("done", "max_actions", 2),
    ]  # fmt: skip


def test_a_suite_and_a_tool_from_outside_work_in_a_run_a_sweep_and_both_pages(sweep):
    def script(request):
        return Say(calls=[("play", {"action": 4}) if len(request.messages) > 1 else ("peek", {})])

    with ModelServer(script) as server:
        model = server.model_args("anthropic") | {"tools": ["lab_suite:PEEK"]}
        done = sweep('games = "counts"\nimports = "lab_suite"', settings={"agents": [model]})
        alone = vista_gym.run("lab/count-v0", VistaAgent(**model), "alone", env_args={"item": 5})
    (section,) = done.report.sections
    assert (alone.score, [summary.score.value for summary in section.summaries.values()]) == (20, [8])
    assert all(text in done.report.path.read_text() for text in ("Counting things", "worst count", "count3"))
    assert "worst count" in vista_gym.view("alone").read_text()
    with Run.open(done.runs[0].folder) as run:
        assert [(call.name, call.result.get("peeked")) for call in run.tool_calls] == [("peek", True), ("play", None)]
        assert Cards(run.transcript, 1, Blobs(float("inf"))).marks["look"] == {0}
    assert vista_gym.verify(done.runs[0].folder)
