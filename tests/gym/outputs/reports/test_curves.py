"""Curves of the score against one number."""

import base64
import io
from xml.etree import ElementTree

import pytest
from PIL import Image

import vista_gym
from tests.support.pages import write_run
from vista_gym.outputs.reports.curves import find_curves

SVG = "{http://www.w3.org/2000/svg}"


def write(folder, scores, agent="explorer", **view):
    for noise, score in scores.items():
        for game, spread in (("aa11", -5), ("bb22", 5)):
            renderer = {"name": "degrade", "noise": noise, **view}
            write_run(folder / f"{len(list(folder.iterdir()))}", game, score + spread, agent=agent, renderer=renderer)


def points(curve):
    return {name: [(at, summary.score.value) for at, summary in line] for name, line in curve.lines.items()}


def test_each_agent_has_a_line_and_other_conditions_are_left_off(tmp_path):
    write(tmp_path, {80: 10, 0: 90, 40: 50})
    write(tmp_path, {0: 60, 80: 20}, agent={"name": "vista", "model": "<b>m</b>"})
    write_run(tmp_path / "text", "aa11", 70, renderer={"name": "text"})
    made = vista_gym.report(tmp_path, replays="none")
    (curve,) = find_curves(made.sections[0])
    assert points(curve) == {"explorer": [(0, 90), (40, 50), (80, 10)], "vista / <b>m</b>": [(0, 60), (80, 20)]}
    (figure,) = made.figures
    assert "vista / <b>m</b>" in [text.text for text in ElementTree.parse(figure).iter(f"{SVG}text")]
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
    sources = [image.get("href") for image in ElementTree.parse(figure).iter(f"{SVG}image")]
    clean, noisy = (Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))) for source in sources)
    assert len(noisy.getcolors(1 << 24)) > 10 * len(clean.getcolors(1 << 24))


@pytest.mark.parametrize(
    ("noise", "cause"), [({"sweep": []}, "one or more"), ({"sweep": 4}, "one or more"), ({"sweep": [0, -1]}, "0 to 1")]
)
def test_a_bad_axis_is_refused_before_anything_runs(tmp_path, noise, cause):
    with pytest.raises(ValueError, match=cause):
        vista_gym.sweep(
            {"games": "gen-slide", "renderers": {"name": "degrade", "noise": noise}, "agents": "random"}, tmp_path
        )
    assert not list(tmp_path.iterdir())
