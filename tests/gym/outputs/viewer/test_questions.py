"""The page of runs in a suite of questions."""

from dataclasses import replace

import numpy as np
import pytest

import vista_gym
from tests.support.pages import BROWSERS, MARKUP, Script, canvas, faint_text, firefox_is_slow, visit
from vista_gym.outputs.viewer import blobs, questions, replay_html
from vista_gym.suites.probe.questions import Slot
from vista_gym.suites.probe.suite import SUITE
from vista_gym.suites.record import Question
from vista_renderers import make_renderer

NOISE = {"name": "degrade", "noise": 160}
ITEMS = [Slot("generated", kind, 1, 0, 0).draw() for kind in ("point", "count", "odd", "change")]
NEAR_CELL = ITEMS[3].key.x + ITEMS[3].key.side, ITEMS[3].key.y


def answered(folder, renderer, *, miscount=1):
    """Of six questions, the first is right, then come a count, an unreadable answer, a near miss and two unasked."""

    def point(item, cell):
        return dict(zip("xy", map(int, make_renderer(renderer).locate(item.frames[-1], *cell)), strict=True))

    look = {"turn": 3, "frame": 0, "region": {"x": 8, "y": 8, "width": 16, "height": 16}}
    script = Script(
        ("The first.", "answer", point(ITEMS[0], ITEMS[0].key.middle)),
        (MARKUP, "answer", {"count": ITEMS[1].key + miscount, "x": 9, "y": 9}),
        *[("", "answer", {})] * 2,
        ("", "inspect", {"question": "Which?", "views": [look]}),
        ("The fourth.", "answer", point(ITEMS[3], NEAR_CELL)),
    )
    vista_gym.run("probe", script, folder, renderer=renderer, env_args={"questions": 6, "look_back": True})
    return folder


@pytest.fixture(scope="session")
def noisy(tmp_path_factory):
    return answered(tmp_path_factory.mktemp("noisy"), NOISE)


def show(page, path, address, number):
    visit(page, path.as_uri() + address)
    reach(page, number)


def reach(page, number):
    page.wait_for_selector(f"body[data-at='{number}']", state="attached")


def listed(page):
    return [int(number) for number in page.locator("#list b").all_inner_texts()]


def assert_marks(page, board, renderer):
    """The near miss is ringed, and the box holds the right tile's corners and little else."""
    view, item = make_renderer(renderer), ITEMS[3]
    screen, ring, key = (page.locator(f"#{board}-{part}").bounding_box() for part in ("screen", "click", "key"))
    scale = screen["width"] / (64 if renderer == "text" else view.space.shape[1])

    def place(*cell):
        return (np.array(view.locate(item.frames[-1], *cell)) + 0.5) * scale + (screen["x"], screen["y"])

    assert (ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2) == pytest.approx(place(*NEAR_CELL), abs=2)
    x, y, side = item.key
    for left, top in place(x, y), place(x + side - 1, y + side - 1):
        assert key["x"] < left < key["x"] + key["width"] and key["y"] < top < key["y"] + key["height"]
    assert key["width"] < screen["width"] / 5


@pytest.mark.parametrize("renderer", [NOISE, "3d", "text", {"name": "reorient", "renderer": "skin"}], ids=str)
@firefox_is_slow
def test_a_question_has_its_own_pictures_marks_verdict_and_words(page, tmp_path, renderer):
    show(page, vista_gym.view(answered(tmp_path, renderer)), "#question=4", 4)
    assert page.inner_text("#words") == ITEMS[3].text
    assert page.inner_text("#r0-verdict") == "near miss"
    assert page.inner_text("#r0-given") == "x={} y={}".format(*NEAR_CELL)
    assert page.inner_text("#r0-right").startswith(f"x={ITEMS[3].key.x}..")
    assert "The fourth." in page.inner_text("#r0-cards")
    for frame, grid in enumerate(ITEMS[3].frames):
        seen = make_renderer(renderer).render(grid)
        if renderer == "text":
            assert page.inner_text(f"#r0-{frame}-exact") == seen
        else:
            assert np.array_equal(canvas(page, f"#r0-{frame}-canvas"), seen)
    assert_marks(page, "r0-1", renderer)
    assert not page.is_visible("#r0-0-click")
    page.click(".view")
    page.wait_for_selector("#r0-0-region")


@firefox_is_slow
def test_the_missed_questions_come_first_and_the_address_keeps_the_place_and_filters(page, noisy):
    show(page, vista_gym.view(noisy), "", 2)
    assert page.inner_text("h1") == "probe: degrade, noise 160"
    assert listed(page) == [2, 3, 4]
    assert MARKUP in page.inner_text("#r0-cards")
    assert page.locator(".screen i:visible").count() == 0  # A count has no place, whatever else the call gave.
    page.keyboard.press("ArrowRight")
    reach(page, 3)
    assert (page.inner_text("#r0-verdict"), page.inner_text("#r0-given")) == ("unreadable", "none")
    page.select_option("#kind", "change")
    reach(page, 4)
    assert page.evaluate("location.hash") == "#question=4&outcome=missed&kind=change"
    page.reload()
    reach(page, 4)
    assert listed(page) == [4]
    page.select_option("#difficulty", "2")
    page.wait_for_selector("#question", state="hidden")
    page.evaluate("location.hash = 'question=6&outcome=unasked'")
    reach(page, 6)
    assert (listed(page), page.locator(".stage:visible").count()) == ([5, 6], 0)


@firefox_is_slow
def test_runs_are_lined_up_by_question_with_a_filter_for_where_they_differ(page, noisy, tmp_path):
    vista_gym.run("probe", "reader", tmp_path / "b", env_args={"questions": 2, "kinds": "count,change"})
    others = [answered(tmp_path / "a", "3d", miscount=0), tmp_path / "b"]
    show(page, vista_gym.view(noisy, tmp_path, beside=others), "#outcome=differs", 1)
    assert page.locator(".answers h2").all_inner_texts() == ["degrade, noise 160 wrong", "3d right", "image right"]
    assert np.array_equal(canvas(page, "#r2-0-canvas"), make_renderer("image").render(ITEMS[1].frames[0]))
    assert "not in every run are left out: 4." in page.inner_text("#notices")
    show(page, vista_gym.view(noisy, tmp_path, beside=others[0]), "#outcome=differs", 2)
    assert listed(page) == [2]
    vista_gym.run("gen-slide", "random", tmp_path / "game", max_actions=1)
    with pytest.raises(ValueError, match="Only runs of one game"):
        replay_html(noisy, beside=tmp_path / "game")
    with pytest.raises(ValueError, match="3 at a time"):
        replay_html(tmp_path / "game", beside=others)


@firefox_is_slow
def test_a_full_page_keeps_the_pictures_of_missed_questions_and_names_the_stand_ins(page, noisy, tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "MAX_BYTES", 1_800_000)
    show(page, path := vista_gym.view(noisy, tmp_path), "#question=2", 2)
    assert path.stat().st_size < blobs.MAX_BYTES
    assert "5 of the agent's pictures are left out" in page.inner_text("#notices")
    assert np.array_equal(canvas(page, "#r0-0-canvas"), make_renderer(NOISE).render(ITEMS[1].frames[0]))
    assert not page.is_visible("#r0-0-stand-in")
    show(page, path, "#question=4", 4)
    assert page.is_visible("#r0-1-stand-in")
    assert_marks(page, "r0-1", "image")


@firefox_is_slow
def test_a_suite_needs_no_grids_key_outcome_or_difficulty(page, tmp_path, monkeypatch):
    own = [Question(MARKUP, "sum", 0.0), Question("b", "sum", 50.0), Question("c", "sum", None)]
    monkeypatch.setattr(questions, "find_suite", lambda _: replace(SUITE, questions=lambda _: own, answer_key=None))
    vista_gym.run("CartPole-v1", "random", tmp_path, max_actions=2)
    show(page, vista_gym.view(tmp_path), "#question=1", 1)
    assert page.locator("#list .pill").all_inner_texts() == ["wrong", "scored 50", "not counted"]
    assert page.inner_text("#r0-right") == "cannot be worked out here"
    assert MARKUP in page.text_content("#title")
    assert (page.is_visible("#difficulty"), page.locator(".stage:visible").count()) == (False, 1)


@pytest.mark.parametrize("page", BROWSERS[:1], indirect=True)
def test_all_text_has_enough_contrast_in_both_themes(page, noisy):
    show(page, vista_gym.view(noisy), "#question=4", 4)
    assert faint_text(page) == []
