"""The tables for analysis and for a paper, and the labels in them."""

import csv

import gymnasium as gym
import pytest

import vista_gym
from tests.support.pages import csv_rows, write_run
from vista_renderers import renderer_spec


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Guesser:
    """Says 3 to every question, and pays a cent more for each than for the one before."""

    settings = {"guess": 3}  # noqa: RUF012

    def play(self, env, context):
        for number in range(1, 5):
            context.record_usage(input_tokens=number, cost=number / 100)
            env.step((2, 3, 0))


def test_each_question_has_a_row_with_its_answers_and_its_cost(tmp_path):
    env_args = {"questions": 5, "kinds": "count", "difficulty": "1,2"}
    vista_gym.run("probe", Guesser(), tmp_path / "guess", env_args=env_args, renderer="text")
    vista_gym.run("probe", "reader", tmp_path / "read", env_args=env_args, renderer="text")
    made = vista_gym.report(tmp_path, replays="none")
    rows = read(tmp_path / "questions.csv")
    guessed, right = rows[:5], rows[5:]
    assert [row["right_answer"] for row in guessed] == [row["answer"] for row in right]
    assert [(row["difficulty"], row["answer"], float(row["cost"])) for row in guessed] == [
        ("1", "3", 0.01), ("2", "3", 0.02), ("1", "3", 0.03), ("2", "3", 0.04), ("1", "", 0),
    ]  # fmt: skip
    assert (guessed[4]["outcome"], guessed[4]["score"], guessed[0]["kind"]) == ("unasked", "", "count")
    assert '"text"' in guessed[0]["view"]
    assert made.sections[0].summaries["reader"].scores_by("difficulty") == {1: (100, 3), 2: (100, 2)}
    assert ">won<" not in made.path.read_text()


def counts_only(env):
    return gym.wrappers.TransformAction(env, lambda count: (2, int(count), 0), gym.spaces.Discrete(1, start=5))


def test_an_answer_is_what_reached_the_probe_through_a_wrapper(tmp_path):
    vista_gym.run("probe", "random", tmp_path / "run", env_args={"questions": 2}, wrappers=[counts_only])
    vista_gym.report(tmp_path)
    assert [row["answer"] for row in read(tmp_path / "questions.csv")] == ["5", "5"]


def test_generated_games_are_told_apart_and_each_level_played_has_a_row(tmp_path):
    study = {"games": [{"name": "rules-test", "count": 3}], "agents": "solver", "max_levels": 2}
    made = vista_gym.sweep(study, tmp_path, jobs=1).report
    runs, levels = csv_rows(made), read(tmp_path / "levels.csv")
    assert {run["game"] for run in runs} == {"gen-rules"}
    assert len({run["game_seed"] for run in runs}) == len({run["counted_game"] for run in runs}) == 3
    assert [(level["level"], level["completed"]) for level in levels] == [("1", "True"), ("2", "True")] * 3
    for run in runs:
        assert sum(int(level["actions"]) for level in levels if level["run"] == run["run"]) == int(run["actions"])
        assert float(run["score"]) < 15 and float(run["played_score"]) == float(run["counted_score"]) == 100
    (summary,) = made.sections[0].summaries.values()
    assert (summary.score.value, summary.won, made.sections[0].metric) == (100, 3, "played RHAE")


def test_the_latex_table_has_the_figures_and_keeps_a_label_as_text(tmp_path):
    for game in range(4):
        write_run(tmp_path / f"a{game}", f"g{game}", 10.0 * game, label="plain")
        write_run(tmp_path / f"b{game}", f"g{game}", 10.0 * game + 5, label="[50%] a_b & \\input{x}\n")
    vista_gym.report(tmp_path, replays="none")
    (row,) = (line for line in (tmp_path / "results.tex").read_text().splitlines() if "$+5.0$" in line)
    assert row.startswith(r"{[}50\%{]} a\_b \& \textbackslash{}input\{x\}  & 4 & $20.0$ [$")


@pytest.mark.parametrize(
    ("views", "labels"),
    [
        (["image", {"noise": 160}], ["image", "degrade / noise=160"]),
        ([{}, {"noise": 40}, {"blur": 2}], ["undamaged", "noise=40", "blur=2"]),
        ([{"blur": 2}, {"blur": 2, "noise": 40}], ["noise=0", "noise=40"]),
        (["text", {}], ["text", "undamaged"]),
    ],
)
def test_a_label_never_says_only_degrade(tmp_path, views, labels):
    for number, view in enumerate(views):
        spec = view if isinstance(view, str) else {"name": "degrade", **view}
        write_run(tmp_path / str(number), renderer=renderer_spec(spec))
    assert list(vista_gym.report(tmp_path, replays="none").sections[0].summaries) == labels


def test_a_setting_that_differs_only_between_suites_is_in_no_label(tmp_path):
    for view in ("text", "image"):
        write_run(tmp_path / f"game {view}", renderer=renderer_spec(view), max_levels=2)
        write_run(tmp_path / f"other {view}", renderer=renderer_spec(view), task={"suite": "gen"}, agent="random")
    for section in vista_gym.report(tmp_path, replays="none").sections:
        assert set(section.summaries) == {"text", "image"}
