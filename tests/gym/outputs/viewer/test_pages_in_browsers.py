"""The replay and the report, used as a person would, in real browsers."""

import gymnasium as gym
import numpy as np
import pytest

import vista_gym
from tests.support.model_server import ModelServer, Say, in_order
from tests.support.pages import MARKUP, canvas, firefox_is_slow, open_replay, reach, write_run
from tests.support.players import pixels, solution
from tests.support.toys import Follower, Projector
from vista_agents import VistaAgent
from vista_renderers import Both, Clutter, Degrade, Recolor, Reorient, Schedule, Skin, TextGrid, make_renderer

pytestmark = firefox_is_slow
DISPLAY = (6, 31, 16)
"""A click that plays gen-echo's clue."""


def centre(page, mark, width, height=None):
    """Where a mark lies on the frame, in the frame's own coordinates."""
    ring, screen = (page.locator(selector).bounding_box() for selector in (mark, "#screen"))
    sides = ("x", "width", width), ("y", "height", height or width)
    return [(ring[at] + ring[side] / 2 - screen[at]) / screen[side] * size - 0.5 for at, side, size in sides]


def test_keys_and_sliders_move_by_turn_frame_and_mark(page, story):
    ends = [turn.frame_count - 1 for turn in story.turns]
    last = len(ends) - 1
    open_replay(page, story.folder, 0)
    for key, turn, frame in [
        ("ArrowRight", 1, ends[1]), ("ArrowUp", 1, ends[1] - 1), (".", 1, ends[1]), ("ArrowDown", 2, 0),
        ("Home", 0, ends[0]), ("]", 2, ends[2]), ("]", last, ends[last]), ("[", 2, ends[2]), ("End", last, ends[last]),
        ("Shift+ArrowLeft", 0, ends[0]),
    ]:  # fmt: skip
        page.keyboard.press(key)
        reach(page, turn, frame)
    page.locator("#turn").fill("1")
    reach(page, 1, ends[1])
    page.locator("#frame").fill("2")
    reach(page, 1, 2)
    assert np.array_equal(canvas(page), story.memory.inspect(1, 2))
    page.select_option("#speed", "16")
    page.keyboard.press("Space")
    reach(page, last, ends[last])
    assert page.locator("#legend button").all_inner_texts() == [
        "level won 1", "reset 1", "handoff 1", "look back 1", "notes 2", "refusal or nudge 1",
    ]  # fmt: skip


def test_a_turn_shows_the_click_the_expectation_the_looks_and_the_notes_as_text(page, story):
    open_replay(page, story.folder, 1)
    assert page.inner_text("#action") == "ACTION6 x=250 y=130"
    assert centre(page, "#click", 512) == pytest.approx([250, 130], abs=1)
    assert page.inner_text("#expected") == "I expect a flash."
    assert "What flashed?" in page.inner_text("#cards .look")
    assert np.array_equal(canvas(page, ".view canvas"), story.memory.inspect(1, 2)[:256, 128:384])
    assert "play refused" in page.inner_text("#cards .fault")
    assert page.text_content("#guide") == story.notes(1).guide
    assert page.text_content("#cards .model .said") == MARKUP
    assert page.locator("img, b").count() == 0
    page.click(".view")
    reach(page, 1, 2)
    assert page.is_visible("#region")
    for turn in range(2, len(story.turns)):
        page.keyboard.press("ArrowRight")
        reach(page, turn, story.turns[turn].frame_count - 1)
        notes = story.notes(turn)
        assert (page.text_content("#guide"), page.text_content("#working")) == (notes.guide, notes.working)
    assert "Level 1 won" in page.inner_text("#status")


@pytest.mark.parametrize(
    "renderer",
    [
        "image2x",
        "3d",
        "isometric",
        {"name": "skin", "scale": 2, "seed": {"draw": [1, 99]}},
        {"name": "skin", "scale": 3},
        "text",
        {"name": "text", "style": "hex"},
        Recolor(Reorient("3d", mirror=True), seed=3),
    ],
    ids=["image2x", "3d", "isometric", "drawn-skin", "small-skin", "text", "hex", "recoloured-turned-3d"],
)
def test_the_page_draws_exactly_what_the_agent_saw(page, tmp_path, renderer):
    vista_gym.run("gen-echo", Follower([DISPLAY]), tmp_path, renderer=renderer)
    open_replay(page, tmp_path, 1, 2)
    with vista_gym.Memory.open(tmp_path) as memory:
        seen, click = memory.inspect(1, 2), memory.renderer.locate(memory.frames(0)[-1], *DISPLAY[1:])
        assert centre(page, "#click", *memory.size(1)) == pytest.approx(click, abs=1)
    assert page.text_content("#exact") == seen if isinstance(seen, str) else np.array_equal(canvas(page), seen)


@pytest.mark.parametrize(
    "views",
    [
        ["3d", "text", Reorient(Clutter(Recolor(Skin(2)), seed=1)), Skin(1, 0.4)],
        [Degrade("image2x", noise=30), Both("image4x", TextGrid("runs")), TextGrid("objects"), "image"],
    ],
    ids=["drawn", "stills"],
)
def test_the_page_shows_each_turn_of_a_schedule_in_its_own_view(page, tmp_path, views):
    vista_gym.run("gen-echo", Follower([DISPLAY] * 3), tmp_path, renderer=Schedule(views, every=1))
    open_replay(page, tmp_path, 0)
    with vista_gym.Memory.open(tmp_path) as memory:
        for turn in range(4):
            reach(page, turn, len(memory.frames(turn)) - 1)
            seen = memory.inspect(turn)
            for part in seen.values() if isinstance(seen, dict) else [seen]:
                if isinstance(part, str):
                    assert page.text_content("#plain" if page.is_visible("#plain") else "#exact") == part
                    assert page.is_visible("#plain") or page.is_visible("#digits")
                else:
                    assert np.array_equal(canvas(page), part)
            assert not page.is_visible("#click")  # It was made in the view before.
            page.keyboard.press("ArrowRight")


class Confetti(Projector):
    observation_space = gym.spaces.Box(0, 15, (64, 64), np.uint8)

    def reset(self, **arguments):
        _, info = super().reset(**arguments)
        return info["frames"][-1], info

    def step(self, action):
        _, *rest, info = super().step(action)
        return info["frames"][-1], *rest, info


def test_any_grid_is_exact_in_3d_also_across_the_blocks_in_which_grids_are_packed(page, tmp_path):
    film = np.random.default_rng(0).integers(16, size=(2, 150, 64, 64), dtype=np.uint8)
    vista_gym.run(lambda: Confetti(film), Follower([0]), tmp_path, renderer="3d")
    open_replay(page, tmp_path, 1, 104)
    for frame in (105, 106, 107):
        page.keyboard.press("ArrowDown")
        reach(page, 1, frame)
        assert np.array_equal(canvas(page), make_renderer("3d").render(film[1, frame]))


def test_another_renderer_moves_the_click_with_the_board(page, story, tmp_path):
    open_replay(page, story.folder, 1, out=tmp_path, renderer=Reorient("image4x"))
    assert centre(page, "#click", 256) == pytest.approx(
        Reorient("image4x").locate(story.memory.frames(0)[0], 31, 16), abs=1
    )


def test_frames_that_are_pictures_or_text_are_shown_as_they_are(page, tmp_path):
    film = np.random.default_rng(0).integers(256, size=(3, 2, 21, 16, 3), dtype=np.uint8)
    vista_gym.run(lambda: Projector(film), Follower([0, 1]), tmp_path / "pictures")
    open_replay(page, tmp_path / "pictures", 2, 0)
    assert np.array_equal(canvas(page), film[2, 0])
    vista_gym.run("FrozenLake-v1", Follower([2]), tmp_path / "text", env_args={"render_mode": "ansi"})
    open_replay(page, tmp_path / "text", 1)
    with vista_gym.Memory.open(tmp_path / "text") as memory:
        assert page.text_content("#plain") == memory.inspect(1)


def test_the_report_shows_its_figures_filters_sorts_and_leads_to_a_replay(page, story, tmp_path):
    for number, (agent, score) in enumerate([("one", 10.0), ("one", 30.0), (MARKUP, 5.0), (MARKUP, 100.0)]):
        write_run(tmp_path / f"r{number}", f"g{number % 2}", score, agent=agent)
    page.goto(vista_gym.report([tmp_path, story], tmp_path / "out", replays="all").path.as_uri())
    arc = page.locator("section").first
    assert arc.locator(".conditions td.lead").all_inner_texts() == ["20.00", "52.50"]
    assert arc.locator(".pairs td.lead").all_inner_texts() == ["+32.50"]
    assert MARKUP in arc.locator(".conditions tbody th").last.text_content()
    assert page.locator("img, b").count() == 0
    page.click(".progress .legend button")
    assert page.locator(".progress polyline:not(.off *)").count() == page.locator("polyline.baseline").count() == 1
    page.fill("#filter", "g1")
    page.locator("#runs th button", has_text="score").dblclick()
    assert page.locator("#runs tbody tr:visible td:nth-child(5)").all_inner_texts() == ["100.00", "30.00"]
    page.fill("#filter", "")
    page.locator("#runs").get_by_role("link", name="replay", exact=True).click()
    reach(page, 0, story.turns[0].frame_count - 1)


def test_both_pages_follow_the_dark_scheme(page, story, tmp_path):
    is_firefox = page.context.browser.browser_type.name == "firefox"  # It is launched dark, and cannot be switched.
    for path in (vista_gym.view(story, tmp_path), vista_gym.report(story, tmp_path).path):
        page.goto(path.as_uri())
        for scheme in ["dark"] if is_firefox else ["dark", "light"]:
            page.emulate_media(color_scheme=scheme)
            assert (pixels(page.screenshot())[2, 2].max() < 64) == (scheme == "dark")


@pytest.mark.slow
def test_a_run_of_the_vista_agent_is_told_turn_by_turn(page, tmp_path):
    action = f"ACTION{solution('gen-slide')[0][0]}"
    read = {"turn": 0, "rows": 2, "columns": 2, "region": {"x": 0, "y": 0, "width": 64, "height": 64}}
    script = in_order(
        Say("Let me look.", [("read_pixels", {"question": "Which colours?", "views": [read]})]),
        Say("I expect a slide.", [("play", {"action": action})], reasoning="It looks like ice."),
    )
    with ModelServer(script) as server:
        vista_gym.run("gen-slide", VistaAgent(**server.model_args("anthropic")), tmp_path, max_actions=1)
    open_replay(page, tmp_path, 0)
    assert all(text in page.text_content("#cards") for text in ("Which colours?", "It looks like ice.", action))
    assert page.locator(".view canvas").count() == 1
    open_replay(page, tmp_path, 1)
    assert page.inner_text("#expected") == "I expect a slide."


@pytest.mark.slow
def test_the_end_of_a_2000_turn_run_is_exact(page, tmp_path):
    vista_gym.run("gen-echo", "random", tmp_path, renderer="grid")
    open_replay(page, tmp_path, 2000, renderer="3d")
    with vista_gym.Memory.open(tmp_path, "3d") as memory:
        assert np.array_equal(canvas(page), memory.inspect(2000))
