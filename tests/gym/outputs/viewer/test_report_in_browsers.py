"""The report's curves, filter and colours, in real browsers."""

import pytest

import vista_gym
from tests.support.pages import faint_text, firefox_is_slow, visit, write_run

pytestmark = firefox_is_slow


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    study = {
        "games": [{"name": "rules-test", "count": 3}],
        "renderers": [{"name": "skin", "strength": {"sweep": [0, 1]}}],
        "agents": "solver",
        "seeds": [0, 1],
        "max_levels": 1,
    }
    return vista_gym.sweep(study, tmp_path_factory.mktemp("study"), jobs=1).report.path.as_uri()


def shown_games(page):
    return page.locator("#runs tbody tr:not([hidden]) .game").all_inner_texts()


def test_the_filter_finds_a_generated_game_and_is_kept_in_links_to_and_from_the_page(page, report):
    visit(page, report)
    page.fill("#filter", "gen-rules seed 10")
    assert shown_games(page) == ["gen-rules seed 10"] * 4
    visit(page, page.evaluate("location.href"))
    assert shown_games(page) == ["gen-rules seed 10"] * 4
    page.locator("#runs tr:visible >> text=replay").first.click()
    page.click(".eyebrow >> text=report")
    page.wait_for_selector("#matches:has-text('4 of 12')")
    assert page.input_value("#filter") == "gen-rules seed 10"


def test_a_point_leads_to_its_runs_and_each_seeds_score_is_written_out(page, report):
    visit(page, report)
    page.locator(".curves .point").last.click()
    assert page.locator("#runs tbody tr:not([hidden]) td:nth-child(2)").all_inner_texts() == ["strength=1"] * 6
    assert "seed 1: 100.00" in page.inner_text(".games tbody")


def test_a_curve_is_readable_and_whole_on_a_phone(page, report):
    page.set_viewport_size({"width": 390, "height": 720})
    try:
        visit(page, report)
        card = page.locator(".curves").bounding_box()
        for box in (mark.bounding_box() for mark in page.locator(".curves :is(.point, svg text)").all()):
            assert box["height"] >= 10 and card["x"] < box["x"] < card["x"] + card["width"] - box["width"]
    finally:
        page.set_viewport_size({"width": 1280, "height": 720})


def test_all_text_has_enough_contrast(page, report, tmp_path):
    write_run(tmp_path / "run", score=100, result={"final": False, "end_reason": "agent_error"})
    for address in (report, vista_gym.report(tmp_path, replays="none").path.as_uri()):
        visit(page, address)
        assert faint_text(page) == []


def test_each_point_of_a_noisy_probes_curve_leads_to_its_questions(page, tmp_path):
    view = {"name": "degrade", "noise": {"sweep": [120, 160, 200]}}
    study = {"games": [{"name": "probe", "questions": 60}], "renderers": [view], "agents": "reader"}
    path = vista_gym.sweep(study, tmp_path, jobs=1).report.path
    assert [file.stat().st_size < 9e6 for file in tmp_path.glob("replays/*")] == [True] * 3
    visit(page, path.as_uri())
    page.locator(".curves .point").last.click()
    page.wait_for_selector("body[data-at]")
    assert "noise 200" in page.inner_text("h1") and page.input_value("#outcome") == "missed"
    assert not page.locator("[id$=stand-in]:visible").count()
