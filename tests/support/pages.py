"""Run folders with known results, and real browsers in which to open the pages made from them."""

import base64
import contextlib
import csv
import json
import os
import shutil
import tempfile

import pytest

import vista_gym
from tests.support.players import pixels
from vista_agents import Harness
from vista_gym.runs.folder import Manifest
from vista_gym.runs.records import Result
from vista_gym.runs.spec import Budgets, Settings
from vista_gym.suites.browser.chromium import FLAGS
from vista_gym.task import Task

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b> & [red]"
PROGRAMS = {"chromium": "chromium", "firefox": "firefox-esr"}
BROWSERS = [
    pytest.param(name, marks=pytest.mark.skipif(not shutil.which(program), reason=f"needs {program} on PATH"))
    for name, program in PROGRAMS.items()
]
firefox_is_slow = pytest.mark.parametrize(
    "page", [BROWSERS[0], pytest.param("firefox", marks=[*BROWSERS[1].marks, pytest.mark.slow])], indirect=True
)
"""Leaves a test's turn in Firefox to `-m slow`."""
CHROMIUM_FLAGS = [
    *(flag + ", EXCLUDE 127.0.0.1" * flag.startswith("--host-resolver-rules") for flag in FLAGS),
    "--disable-background-networking",
    "--disable-smooth-scrolling",
]
FIREFOX_PREFERENCES = {
    "browser.sessionhistory.max_total_viewers": 0,  # Back loads a page again, as it does in Chromium here.
    "layout.css.prefers-color-scheme.content-override": 0,  # Dark, so that the tests see both schemes.
    "general.smoothScroll": False,  # A scroll that is still under way would race with what a test does next.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.normandy.enabled": False,
}


def write_run(folder, game="ls20", score=50.0, *, agent="explorer", task=None, budgets=None, result=None, **settings):
    """A finished run's two records, with no memory."""
    folder.mkdir(parents=True)
    task = Task(**{"suite": "arc3", "name": game, "version": "a1", "baseline": "human"} | (task or {}))
    agent = {"name": agent} if isinstance(agent, str) else agent
    manifest = Manifest(
        settings=Settings(game=game, agent=agent, **settings), task=task, budgets=Budgets(**budgets or {})
    )
    outcome = Result(
        **{"score": score, "final": True, "end_reason": "gave_up", "input_tokens": 0, "cost": 0} | (result or {})
    )
    (folder / "run.json").write_text(manifest.model_dump_json())
    (folder / "result.json").write_text(outcome.model_dump_json())
    return folder


def write_plan(folder, *runs):
    """Each run is its `folder` and `game`, and whatever else differs from the usual."""
    usual = {"suite": "arc3", "seed": 0, "condition": "a", "error": None}
    (folder / "plan.json").write_text(json.dumps({"format": 1, "runs": [usual | run for run in runs]}))


def csv_rows(report):
    with report.csv_path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@contextlib.contextmanager
def launch(name):
    """A browser with a fresh home and profile, in which no name resolves. Stock Firefox speaks WebDriver BiDi."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        options = {"executable_path": shutil.which(PROGRAMS[name]), "env": {"HOME": home, "PATH": os.environ["PATH"]}}
        if name == "firefox":
            options |= {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX_PREFERENCES}
        else:
            options |= {"args": CHROMIUM_FLAGS}
        with contextlib.closing(getattr(playwright, name).launch(**options)) as browser:
            yield browser


@contextlib.contextmanager
def watched_page(browser):
    """A tab that must raise no error and ask for nothing but the pages themselves."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: is_a_page(request) or faults.append(request.url))
    with contextlib.closing(page):
        yield page
    assert faults == []


def is_a_page(request):
    if request.url.startswith("http://127.0.0.1:"):  # A page that follows a run asks for itself again.
        return request.is_navigation_request() or request.frame.url.startswith(request.url)
    return request.url.startswith("data:") or (request.is_navigation_request() and request.url.startswith("file:"))


def reach(page, turn, frame):
    """Wait until the replay has drawn this frame."""
    page.wait_for_selector(f'body[data-at="{turn}.{frame}"]', state="attached")


def canvas(page, selector="#canvas"):
    return pixels(base64.b64decode(page.eval_on_selector(selector, "c => c.toDataURL()").partition(",")[2]))


FAINT_TEXT = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const [colour, opacity] of layers)
      Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return [...document.body.querySelectorAll("*")].flatMap((node) => {
    const text = node.placeholder || [...node.childNodes].find((own) => own.nodeType === 3 && own.data.trim())?.data;
    if (!text || !node.checkVisibility()) return [];
    const styles = [];
    for (let each = node; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
    const own = getComputedStyle(node, node.placeholder ? "::placeholder" : null);
    const behind = styles.map((style) => [style.backgroundColor, 1]);
    const opacity = styles.reduce((product, style) => product * style.opacity, 1);
    const ink = [node instanceof SVGElement ? own.fill : own.color, opacity];
    const [back, front] = [luminance(behind), luminance([...behind, ink])];
    const ratio = Math.max(back / front, front / back);
    return ratio < 4.5 ? [`${ratio.toFixed(2)} ${node.getAttribute("class")}: ${text.slice(0, 30)}`] : [];
  });
}"""


def faint_text(page):
    """The visible text whose contrast is under 4.5:1 in either theme, each with its ratio."""
    found = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        found += [f"{scheme} {text}" for text in page.evaluate(FAINT_TEXT)]
    page.emulate_media(color_scheme="null")
    return found


def visit(page, address):
    """Load a page afresh, even if only its `#` part is new."""
    page.goto("about:blank")
    page.goto(address)


def open_replay(page, run, turn, frame=-1, **options):
    with vista_gym.Memory.open(run) as memory:
        frame %= len(memory.frames(turn))
    visit(page, f"{vista_gym.view(run, **options).as_uri()}#turn={turn}&frame={frame}")
    reach(page, turn, frame)


class Script:
    """Calls the harness as a model would: `said` is its text, and a step with no tool is a handoff."""

    def __init__(self, *steps):
        self.steps = steps

    def play(self, env, context):
        harness = Harness(env, transcript=context.transcript)
        for said, tool, arguments in self.steps:
            context.transcript.write("model", harness.turn, text=said, reasoning=said and f"Why: {said}")
            harness.call(tool, arguments) if tool else harness.begin_handoff()
