"""What a reader of the replay, the comparison and the report must be able to see and to come back to."""

import html
import re

import numpy as np
import pytest

import vista_gym
from tests.support.pages import (
    BROWSERS,
    MARKUP,
    Script,
    canvas,
    faint_text,
    firefox_is_slow,
    open_replay,
    reach,
    visit,
    write_run,
)
from tests.support.players import pixels, solution
from tests.support.toys import Follower
from vista_agents import Harness
from vista_gym.outputs.reports import report_html
from vista_gym.outputs.viewer import replay_html
from vista_renderers import PALETTE

WIN = solution("gen-slide")
UP, RESET = (1, 0, 0), (0, 0, 0)
LONG = "\n".join(f"Line {number}." for number in range(120))
LOOK = {"turn": 0, "frame": 0, "region": {"x": 8, "y": 16, "width": 24, "height": 32}}


def play(action):
    return "play", {"action": f"ACTION{action[0]}"}


@pytest.fixture(scope="session")
def talk(tmp_path_factory):
    """A text run that wins level 1 on turn 6. On turn 1 the model speaks, looks back, and plays without a word."""
    folder = tmp_path_factory.mktemp("talk") / "run"
    script = Script(
        (LONG, "write_guide", {"content": LONG}),
        (f"I expect a slide. {LONG}", *play(WIN[0])),
        ("Let me look.", "inspect", {"question": LONG, "views": [LOOK]}),
        *(("", *play(action)) for action in WIN[1:7]),
    )
    vista_gym.run("gen-slide", script, folder, renderer="text")
    return folder


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Level 1 straight away under `text`; and under `3d` after twelve wasted actions from turn 3, and a reset."""
    root = tmp_path_factory.mktemp("study")
    detour = [*WIN[:2], *[WIN[1]] * 12, RESET, *WIN[:6]]
    vista_gym.run("gen-slide", Follower(WIN[:14], 1000, 0.0001), root / "direct", renderer="text", label="direct")
    vista_gym.run("gen-slide", Follower(detour, 1000, 0.0019 / 21), root / "detour", renderer="3d", label="detour")
    vista_gym.report(root, replays="all")
    return root


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def address(page):
    return page.evaluate("location.hash")


def go_back(page):
    page.evaluate("void setTimeout(() => history.back(), 50)")  # The call must return before its page is left.


def wait_for_address(page, pattern):
    page.wait_for_function("pattern => RegExp(pattern).test(location.hash)", arg=pattern)


def scrolled(page, selector):
    return page.eval_on_selector(selector, "pane => pane.scrollTop")


def test_a_text_board_can_be_read_and_zoomed_and_its_colours_are_remembered(page, talk):
    open_replay(page, talk, 1)
    with vista_gym.Memory.open(talk) as memory:
        assert np.array_equal(canvas(page), PALETTE[memory.frames(1)[-1]])  # Its numbers would be speckle.
    width = page.locator("#screen").bounding_box()["width"]
    assert width > 360
    page.click("#zoom-in")
    page.keyboard.press("+")
    assert page.locator("#screen").bounding_box()["width"] == pytest.approx(3 * width, abs=1)
    assert len(np.unique(canvas(page)[:20, :20])) > 3  # A cell now has its number.
    assert scrolled(page, "#well") == pytest.approx(width, abs=20)  # The middle stayed in view.
    page.uncheck("#tint")
    page.reload()  # A fresh visit may get another process, which the stored choice has yet to reach.
    reach(page, 1, 0)
    is_remembered, is_grey = not page.is_checked("#tint"), np.ptp(canvas(page), axis=2).max() < 100
    page.check("#tint")
    assert (is_remembered, is_grey) == (True, True)


class Resumable:
    """Starts from a fresh context, as a coding CLI does."""

    settings = {}  # noqa: RUF012

    def play(self, env, context):
        harness = Harness(env, transcript=context.transcript)
        harness.observe()
        while not harness.done:
            context.transcript.write("model", harness.turn, text="On.")
            harness.call(*play(WIN[harness.turn]))


def test_two_resumes_are_not_handoffs(page, tmp_path):
    for actions in (1, 2, 3):
        vista_gym.run("gen-slide", Resumable(), tmp_path, max_actions=actions)
    open_replay(page, tmp_path, 1)
    assert texts(page, "#legend button") == ["resume 2"]
    assert "Run resumed" in texts(page, "#cards h3")
    assert page.locator("#cards .handoff").count() == 0


def test_a_winning_turn_names_the_level_that_it_won(page, talk):
    open_replay(page, talk, 6, 0)
    assert texts(page, "#status .pill")[0] == "Level 1 won"
    assert "level 2" not in page.inner_text("#status")
    open_replay(page, talk, 6)
    assert texts(page, "#status .pill")[:2] == ["Level 1 won", "level 2 begins"]


def test_an_inspected_view_has_an_address_and_back_returns_from_it(page, talk):
    open_replay(page, talk, 1, 0)
    page.click(".view")
    reach(page, 0, 0)
    assert address(page) == "#turn=0&frame=0&region=8,16,24,32"
    link, outline = page.evaluate("location.href"), page.get_attribute("#region", "style")
    go_back(page)
    reach(page, 1, 0)
    assert not page.is_visible("#region")
    visit(page, link)
    reach(page, 0, 0)
    assert page.is_visible("#region")
    assert page.get_attribute("#region", "style") == outline
    page.evaluate("location.hash = 'turn=3&frame=0'")
    reach(page, 3, 0)


def test_only_the_words_that_came_with_an_action_are_its_expectation(page, talk):
    open_replay(page, talk, 1)
    assert page.inner_text("#expected-title") == "Expected"
    open_replay(page, talk, 2)
    assert (page.inner_text("#expected-title"), page.inner_text("#expected")) == ("Said earlier", "Let me look.")


def test_the_address_follows_while_playing(page, tmp_path):
    vista_gym.run("gen-slide", "random", tmp_path, max_actions=200)
    open_replay(page, tmp_path, 0)
    page.select_option("#speed", "4")
    page.click("#play")
    wait_for_address(page, "turn=[1-9]")
    assert page.inner_text("#play") == "Pause"


def test_arrow_keys_act_on_a_long_pane_or_a_list_and_a_new_turn_starts_at_the_top(page, talk):
    open_replay(page, talk, 0)
    for pane in ("#notes-pane", "#story"):
        page.click(f"{pane} .eyebrow")
        page.keyboard.press("ArrowDown")
        page.wait_for_function("pane => document.querySelector(pane).scrollTop > 30", arg=pane)
    assert page.get_attribute("body", "data-at") == "0.0"
    page.eval_on_selector("#story", "pane => pane.scrollTo(0, 900)")
    page.keyboard.press("ArrowRight")
    wait_for_address(page, "turn=1&")
    assert scrolled(page, "#story") == 0
    place = page.get_attribute("body", "data-at")
    page.focus("#speed")
    for speed in ("4", "16"):
        page.keyboard.press("ArrowDown")
        assert page.input_value("#speed") == speed
    assert page.get_attribute("body", "data-at") == place


@firefox_is_slow
def test_the_replay_says_where_it_went_and_marks_where_it_was_stuck(page, study):
    open_replay(page, study / "detour", 0, out=study / "detour.html")
    assert "$0.0019" in texts(page, "#heading dd")
    assert texts(page, ".by-level tbody tr:first-child [data-label]")[:4] == ["21", "6", "21,000", "$0.0019"]
    assert "stuck 1" in texts(page, "#legend button")
    band, stretch = (page.locator(selector).bounding_box() for selector in ("#bands", ".stretch"))
    assert (stretch["x"] - band["x"]) / band["width"] == pytest.approx(2 / 21, abs=0.01)
    assert page.is_visible(".context polygon:not(.cached)")
    page.click(".repeats .link")
    wait_for_address(page, "turn=3&")
    page.wait_for_selector("#status .stuck")


@firefox_is_slow
def test_two_runs_are_lined_up_by_level_from_their_first_difference(page, study):
    visit(page, vista_gym.view(study / "direct", study / "both.html", beside=study / "detour").as_uri())
    reach(page, 0, 0)
    assert "first differ on turn 3" in page.inner_text("#verdict")
    page.click("#verdict .link")
    page.wait_for_selector("body.differs")
    assert texts(page, ".side .action") == [f"ACTION{WIN[2][0]}", f"ACTION{WIN[1][0]}"]
    page.keyboard.press("Shift+ArrowRight")
    page.wait_for_selector("#a-place.resting")
    assert texts(page, ".place") == ["Won this level after 6 actions.", "Turn 13"]
    page.keyboard.press("]")
    reach(page, 22, 0)
    assert texts(page, ".place") == ["Turn 6", "Turn 21"]
    with vista_gym.Memory.open(study / "detour") as memory:
        assert np.array_equal(canvas(page, "#b-canvas"), memory.inspect(21))
    page.keyboard.press("End")
    page.wait_for_selector("#b-side.absent")
    assert texts(page, ".place") == ["Turn 14", "Did not reach level 3."]


@firefox_is_slow
def test_an_inspected_view_in_a_comparison_is_outlined_on_its_own_side(page, study, talk, tmp_path):
    visit(page, vista_gym.view(study / "direct", tmp_path, beside=talk).as_uri() + "#step=1")
    page.click("#b-cards .view")
    reach(page, 0, 0)
    assert (page.is_visible("#a-region"), page.is_visible("#b-region")) == (False, True)


def test_by_game_cells_lead_to_replays_and_comparisons_and_those_lead_back(page, study):
    for link, title in (("text=replay", "replay"), ("text=⇄", "comparison")):
        visit(page, (study / "report.html").as_uri())
        cell = page.locator(".games td").nth(1)
        cell.locator(link).click()
        reach(page, 0, 0)
        assert page.title() == f"gen-slide · vista-gym {title}"
        page.click(".eyebrow >> text=report")
        page.wait_for_selector(".games :target")
        assert cell.locator(":target").count() == 1


def shown_folders(page):
    return page.eval_on_selector_all("#runs tbody tr:not([hidden]) .folder", "cells => cells.map(c => c.textContent)")


def test_back_from_a_replay_shows_the_same_rows(page, study, tmp_path):
    write_run(tmp_path / "other", "gen-flip")
    visit(page, vista_gym.report([study, tmp_path], tmp_path / "out", replays="all").path.as_uri())
    page.fill("#filter", "slide")
    for _ in range(2):
        page.click("#runs th >> text=folder")
    rows = shown_folders(page)
    assert [row.rpartition("/")[2] for row in rows] == ["direct", "detour"]
    page.locator("#runs tr:visible >> text=replay").first.click()
    reach(page, 0, 0)
    go_back(page)
    page.wait_for_selector("#runs th[aria-sort=descending]")
    assert (page.input_value("#filter"), shown_folders(page)) == ("slide", rows)


def test_the_filter_matches_words_and_says_when_nothing_does(page, tmp_path):
    runs = {
        "a_0000": ("explorer", "3d", 1, "handoff"),
        "b_3d1f": ("explorer", "text", 10, "handoff"),
        "c_0001": ("explorer", "3d-lit", 0, "summary"),
        "d_0000": ("random", "3d", 0, "handoff"),
    }
    for name, (agent, view, seed, context) in runs.items():
        write_run(tmp_path / name, agent={"name": agent, "context": context}, renderer={"name": view}, seed=seed)
    visit(page, vista_gym.report(tmp_path, replays="none").path.as_uri())
    assert "context=" in page.inner_text("#runs")
    for query, found in {"explorer 3d": "a", "text": "b", "seed 1": "a", "rand": "d", "lit": "c", "zebra": ""}.items():
        page.fill("#filter", query)
        assert "".join(name[0] for name in shown_folders(page)) == found
    assert page.inner_text("#matches") == "No run matches “zebra”."


def test_many_conditions_with_the_same_progress_can_each_be_seen(page, tmp_path):
    result = {"levels": 4, "levels_completed": 1, "actions": 100, "level_actions": (20, 80, 0, 0)}
    views = [{"name": "3d"}, {"name": "3d-lit"}, *({"name": "skin", "seed": seed} for seed in range(10))]
    for number, view in enumerate(views):
        write_run(tmp_path / f"{number:02}", renderer=view, result=result)
    visit(page, vista_gym.report(tmp_path, replays="none").path.as_uri())
    assert texts(page, ".progress .legend button")[:4] == ["3d", "3d-lit", "skin / seed=0", "skin / seed=1"]
    styles = page.eval_on_selector_all(".progress .key", "keys => keys.map(k => getComputedStyle(k).backgroundColor)")
    colours = np.array([re.findall(r"\d+", style) for style in set(styles)], int)
    assert len(colours) == 12
    plot = pixels(page.locator(".progress figure").screenshot()).astype(int)
    column = plot[:, plot.shape[1] // 2]
    assert all(np.abs(column - colour).max(axis=1).min() < 24 for colour in colours)


CUT_OR_BROKEN = """() => [...document.querySelectorAll("td[data-label], td a, dd")].filter((cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell.querySelector("span:not(.mark)") ? cell.firstChild : cell.firstChild ?? cell);
    const boxes = [...range.getClientRects()];
    const edge = (cell.closest(".card") ?? document.documentElement).getBoundingClientRect().right;
    return boxes.some((box) => box.right > edge || box.top >= boxes[0].bottom);
}).map((cell) => cell.textContent)"""


@pytest.mark.parametrize("width", [640, 390])
def test_a_narrow_page_shows_every_figure_whole_and_every_link(page, study, tmp_path, width):
    spent = {"actions": 12_345, "input_tokens": 383_000_000, "cost": 1234.56}
    for game, score in (("a", 0.5), ("b", 0.25)):
        write_run(tmp_path / f"{game}-low", game, score, agent="some.long.package:AndItsAgent", result=spent)
        write_run(tmp_path / f"{game}-high", game, 100.0, result=spent)
    report = vista_gym.report([tmp_path, study], tmp_path / "out", replays="all").path
    page.set_viewport_size({"width": width, "height": 720})
    try:
        for path in (next(report.parent.glob("replays/detour*")), *report.parent.glob("comparisons/*"), report):
            visit(page, path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(CUT_OR_BROKEN) == []
        assert page.locator("#runs a:visible").count() == 3
        assert page.locator(".pairs .lead:visible").first.inner_text() == "-99.62"
    finally:
        page.set_viewport_size({"width": 1280, "height": 720})


@firefox_is_slow
def test_the_pages_work_as_strings_in_a_sandboxed_frame(page, study, talk, tmp_path):
    def framed(text):
        frame = f'<iframe sandbox="allow-scripts" width="1200" height="700" srcdoc="{html.escape(text)}"></iframe>'
        (tmp_path / "notebook.html").write_text(f'<!doctype html><meta charset="utf-8">{frame}', "utf-8")
        visit(page, (tmp_path / "notebook.html").as_uri())
        return page.frame_locator("iframe")

    frame = framed(replay_html(talk))
    frame.locator("#loading[hidden]").wait_for(state="attached")
    for control in ("#tint", "#forward", ".view", "text=where it went ↓"):
        frame.locator(control).click()
    frame.locator("body[data-at='0.0'] #region").wait_for()
    write_run(tmp_path / "odd", agent=MARKUP)
    frame = framed(report_html([study, tmp_path / "odd"]))
    frame.locator(".facts a").click()
    frame.locator("#filter").fill("detour")
    frame.locator("#runs th >> text=score").click()
    assert frame.locator("#matches").inner_text() == "1 of 3 runs"
    assert frame.locator("a:not([href^='#']), img, b").count() == 0


def test_back_returns_to_the_words_as_the_reader_left_them(page, talk):
    open_replay(page, talk, 1)
    page.click("#cards summary")
    page.locator(".view").scroll_into_view_if_needed()
    top = scrolled(page, "#story")
    page.click(".view")
    reach(page, 0, 0)
    go_back(page)
    page.wait_for_selector("#turn-label >> text=Turn 1 of")
    assert scrolled(page, "#story") == top > 0
    assert page.locator("#cards details[open]").count() == 1


def test_arrow_keys_move_the_slider_that_has_the_focus(page, story):
    open_replay(page, story.folder, 1, 1)
    ends = [turn.frame_count - 1 for turn in story.turns]
    for slider, key, turn, frame in [
        ("#frame", "ArrowRight", 1, 2), ("#frame", "ArrowLeft", 1, 1), ("#frame", "Home", 1, 0),
        ("#turn", "ArrowUp", 2, ends[2]), ("#turn", "ArrowLeft", 1, ends[1]), ("#frame", "]", 2, ends[2]),
        (None, "Shift+ArrowRight", len(ends) - 1, ends[-1]),
    ]:  # fmt: skip
        if slider:
            page.focus(slider)
        page.keyboard.press(key)
        reach(page, turn, frame)


@pytest.mark.parametrize("page", BROWSERS[:1], indirect=True)
def test_all_text_has_enough_contrast_in_both_themes(page, story, study, tmp_path):
    for run, turn in (story.folder, 1), (story.folder, 2), (story.folder, len(story.turns) - 1), (study / "detour", 5):
        open_replay(page, run, turn, out=tmp_path)
        page.eval_on_selector_all("details", "all => all.forEach((each) => (each.open = true))")
        assert faint_text(page) == []
    visit(page, vista_gym.view(study / "direct", tmp_path, beside=study / "detour").as_uri() + "#step=13")
    page.wait_for_selector(".resting")
    pills = "".join(f'<b class="pill {kind}">{kind}</b>' for kind in ("good", "warn", "bad", "handoff", "resume"))
    page.eval_on_selector("#verdict", "(place, pills) => place.insertAdjacentHTML('beforeend', pills)", pills)
    assert faint_text(page) == []
