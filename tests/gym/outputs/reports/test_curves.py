"""Curves of the score against one number."""

import base64
import io
from xml.etree import ElementTree

import pytest
from PIL import Image

import vista_gym
from tests.support.pages import write_run
from vista_gym.outputs.reports.curves import find_curves
from vista_renderers import renderer_spec

SVG = "{http://www.w3.org/2000/svg}"


def write(folder, scores, agent="explorer", **view):
    for noise, score in scores.items():
        for game, spread in (("aa11", -5), ("bb22", 5)):
            renderer = {"name": "degrade", "noise": noise, **view}
            write_run(folder / f"{len(list(folder.iterdir()))}", game, score + spread, agent=agent, renderer=renderer)


def points(curve):
    return {line.agent: [(at, summary.score.value) for at, summary in line.points] for line in curve.lines}


def test_each_agent_has_a_line_and_other_conditions_are_left_off(tmp_path):
    write(tmp_path, {80: 10, 0: 90, 40: 50})
    write(tmp_path, {0: 60, 80: 20}, agent={"name": "vista", "model": "<b>m</b>"})
    write_run(tmp_path / "text", "aa11", 70, renderer={"name": "text"})
    made = vista_gym.report(tmp_path, replays="none")
    (curve,) = find_curves(made.sections[0])
    assert points(curve) == {"explorer": [(0, 90), (40, 50), (80, 10)], "vista / <b>m</b>": [(0, 60), (80, 20)]}
    (figure,) = made.figures
    assert "vista / <b>m</b>" in [text.text.split(":")[0] for text in ElementTree.parse(figure).iter(f"{SVG}text")]
    assert "<b>m</b>" not in made.path.read_text()


def test_a_curve_holds_every_other_setting_fixed(tmp_path):
    write(tmp_path, {0: 90, 40: 50}, blur=0)
    write(tmp_path, {0: 30, 40: 10}, blur=2)
    made = vista_gym.report(tmp_path, replays="none")
    assert {(curve.name, curve.context): points(curve)["explorer"] for curve in find_curves(made.sections[0])} == {
        ("noise", "blur=0"): [(0, 90), (40, 50)],
        ("noise", "blur=2"): [(0, 30), (40, 10)],
        ("blur", "noise=0"): [(0, 90), (2, 30)],
        ("blur", "noise=40"): [(0, 50), (2, 10)],
    }
    assert len(set(made.figures)) == 4


def test_a_point_whose_runs_all_failed_before_acting_has_no_thumbnail(tmp_path):
    write(tmp_path, {0: 90})
    failed = {"final": False, "end_reason": "agent_error"}
    write_run(tmp_path / "failed", "aa11", 0, renderer={"name": "degrade", "noise": 40}, result=failed)
    (curve,) = find_curves(vista_gym.report(tmp_path, replays="none").sections[0])
    assert points(curve) == {"explorer": [(0, 90), (40, 0)]}


def test_an_axis_deep_in_a_renderer_gives_a_figure_with_each_points_own_view(tmp_path):
    view = {"name": "clutter", "renderer": {"name": "degrade", "noise": {"sweep": [0, 40]}}}
    study = {"games": "gen-slide", "renderers": [view], "agents": "random", "max_actions": 2}
    (figure,) = vista_gym.sweep(study, tmp_path, jobs=1).report.figures
    sources = [
        image.get("{http://www.w3.org/1999/xlink}href") for image in ElementTree.parse(figure).iter(f"{SVG}image")
    ]
    clean, noisy = (Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))) for source in sources)
    assert len(noisy.getcolors(1 << 24)) > 10 * len(clean.getcolors(1 << 24))


@pytest.mark.parametrize(
    ("noise", "cause"), [({"sweep": []}, "one or more"), ({"sweep": 4}, "one or more"), ({"sweep": [0, -1]}, "0 to 5")]
)
def test_a_bad_axis_is_refused_before_anything_runs(tmp_path, noise, cause):
    with pytest.raises(ValueError, match=cause):
        vista_gym.sweep(
            {"games": "gen-slide", "renderers": {"name": "degrade", "noise": noise}, "agents": "random"}, tmp_path
        )
    assert not list(tmp_path.iterdir())


def curves_of(folder):
    return {curve.name: curve for curve in find_curves(vista_gym.report(folder, replays="none").sections[0])}


def view(name, **settings):
    return renderer_spec({"name": name, **settings})


def test_each_line_has_its_own_agent_in_the_undamaged_view_as_a_reference(tmp_path):
    for agent, clean in (("a", 90), ("b", 70)):
        views = [(view("text"), 1), (view("image", scale=4), 2), (view("image"), clean), (view("skin"), 3)]
        views += [(view("degrade", noise=noise), 10) for noise in (40, 80)]
        for number, (renderer, score) in enumerate(views):
            write_run(tmp_path / f"{agent}{number}", score=score, agent=agent, renderer=renderer)
    for noise in (40, 80):
        write_run(tmp_path / f"random{noise}", score=4, agent="random", renderer=view("degrade", noise=noise))
    curves = curves_of(tmp_path)
    for name in ("noise", "scale"):
        references = {line.agent: line.undamaged and line.undamaged.score.value for line in curves[name].lines}
        assert references.items() >= {"a": 90, "b": 70}.items()
    assert curves["noise"].lines[-1].undamaged is None
    assert curves["noise"].chances == {"chance (random agent)": 4}


def test_the_probes_chance_is_that_of_guessing_and_no_dose_is_the_undamaged_view(tmp_path):
    game = {"name": "probe", "questions": 2, "difficulty": 1, "kinds": "point,count"}
    renderer = {"name": "degrade", "blur": {"sweep": [0, 32]}}
    made = vista_gym.sweep({"games": [game], "renderers": [renderer], "agents": "reader"}, tmp_path, jobs=1).report
    curve = curves_of(tmp_path)["blur"]
    assert curve.chances["chance (guessing)"] == pytest.approx((100 / 16 + 100 / 12) / 2)
    assert curve.lines[0].undamaged.label == "blur=0"
    texts = {text.text for text in ElementTree.parse(made.figures[0]).iter(f"{SVG}text")}
    assert texts >= {"undamaged view", "chance (guessing)"}


def test_seeds_are_points_at_even_spaces_and_never_joined(tmp_path):
    for seed in (1, 2, 400):
        write_run(tmp_path / str(seed), renderer=view("skin", seed=seed))
    curve = curves_of(tmp_path)["seed"]
    assert curve.ticks == {0: "1", 50: "2", 100: "400"}
    assert "<polyline" not in (tmp_path / "report.html").read_text()


def test_figures_are_pdf_files_too_the_same_each_time_and_redrawn_when_a_score_changes(tmp_path):
    (runs := tmp_path / "runs").mkdir()
    write(runs, {0: 90, 40: 50}, agent="$\\bad{ _x")

    def pdf(out):
        return vista_gym.report(runs, tmp_path / out, replays="none").figures[0].with_suffix(".pdf").read_bytes()

    first = pdf("a")
    assert first.startswith(b"%PDF") and first == pdf("b")
    write(runs, {80: 20}, agent="$\\bad{ _x")
    assert pdf("a") != first
