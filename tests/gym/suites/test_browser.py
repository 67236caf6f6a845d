import asyncio
import os
import select
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.gym.suites.fixtures import PAGES, needs_browser
from vista_gym.suites.browser import Page, PageError, Site
from vista_gym.suites.browser.chromium import Chromium
from vista_gym.suites.browser.site import ORIGIN

pytestmark = needs_browser


@pytest.fixture(scope="module")
def chromium():
    with closing(Chromium()) as chromium:
        yield chromium


@pytest.fixture
def load(chromium, tmp_path):
    pages = []

    def load(html, seed=0):
        (tmp_path / "index.html").write_text(html)
        pages.append(Page(chromium, Site(tmp_path, viewport=(64, 48)), seed))
        return pages[-1]

    yield load
    for page in pages:
        page.close()


def test_time_passes_only_when_told_and_callbacks_run_in_order(load):
    page = load("""<script>
        log = []; note = (what) => log.push([what, Math.round(performance.now())]); born = new Date();
        setTimeout(() => note("late"), 30);
        setTimeout(() => Promise.resolve().then(() => {}).then(() => note("promise")), 5);
        setTimeout(note, 5, "second");
        clearTimeout(setTimeout(note, 1, "cancelled"));
        setInterval(note, 20, "interval");
        requestAnimationFrame(() => note("frame"));
    </script>""")
    time.sleep(0.1)
    assert page.evaluate("() => log") == []
    page.advance(3)
    expected = [["promise", 5], ["second", 5], ["frame", 17], ["interval", 20], ["late", 30], ["interval", 40]]
    assert page.evaluate("() => log") == expected
    assert page.evaluate("() => [new Date() - born, +new Date(7), born instanceof Date]") == [50, 7, True]


def test_the_seed_decides_chance_and_storage_starts_empty(load):
    html = """<script>
        seen = [Math.random(), ...crypto.getRandomValues(new Uint32Array(1)), localStorage.n]; localStorage.n = 1;
    </script>"""
    first, same, other = (load(html, seed).evaluate("() => seen") for seed in (1, 1, 2))
    assert first == same
    assert first[0] != other[0] and first[1] != other[1] and same[2] is None


def test_css_animations_and_iframes_keep_the_same_clock(load, tmp_path):
    (tmp_path / "inner.html").write_text("<script>setTimeout(() => { top.inner = performance.now(); }, 40)</script>")
    page = load("""<body style="margin: 0" onanimationend="ended = performance.now()">
        <style>@keyframes grow { to { width: 60px } }</style>
        <div style="width: 0; height: 9px; background: #000; animation: grow 1s linear forwards"></div>
        <iframe src="inner.html" hidden></iframe>""")
    time.sleep(0.1)
    page.advance(30)
    assert (page.picture()[0, :, 0] == 0).sum() == 30
    page.advance(40)
    assert page.evaluate("() => [inner, ended]") == [40, pytest.approx(1000, abs=17)]


def test_loading_a_file_takes_no_game_time(load, tmp_path):
    (tmp_path / "level one.json").write_text("3")
    Image.new("RGB", (2, 2)).save(tmp_path / "tile.png")
    page = load("""<script>
        times = []; note = () => times.push(Math.round(performance.now()));
        requestAnimationFrame(() => {
            fetch("level one.json").then((reply) => reply.json()).then(note);
            Object.assign(new Image(), { src: "tile.png", onload: note });
            const request = new XMLHttpRequest(); request.onload = note;
            request.open("GET", "tile.png"); request.send();
        });
    </script>""")
    page.advance(60)
    assert page.evaluate("() => times") == [17, 17, 17]


def test_the_page_reaches_no_server(load):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        here = f"127.0.0.1:{tcp.getsockname()[1]}"
        page = load(f"""<link rel="preconnect" href="http://{here}"><img src="http://{here}/a">
            <script src="http://{here}/b"></script><iframe src="http://{here}/c"></iframe>
            <script>
                const ended = (target) => new Promise((resolve) => {{ target.onclose = target.onmessage = resolve; }});
                const worker = "new WebSocket('ws://{here}').onclose = () => postMessage(0)";
                tries = [fetch("http://{here}/d"), ended(new WebSocket("ws://{here}"))];
                tries.push(ended(new Worker(URL.createObjectURL(new Blob([worker])))));
                navigator.sendBeacon("http://{here}/e");
                setTimeout(() => {{ open("http://{here}/f"); location = "http://{here}/g"; }}, 1);
                const urls = "stun:127.0.0.1:{udp.getsockname()[1]}";
                const peer = new RTCPeerConnection({{ iceServers: [{{ urls }}] }});
                peer.createDataChannel(""); peer.setLocalDescription();
            </script>""")
        page.advance(2)
        assert page.evaluate("() => Promise.allSettled(tries).then(() => location.origin)") == ORIGIN
        assert select.select([tcp, udp], [], [], 0.2)[0] == []


def test_only_the_folders_own_visible_files_are_served(tmp_path):
    folder = tmp_path / "game"
    folder.mkdir()
    for path in (folder / "index.html", folder / ".env", tmp_path / "private.txt"):
        path.touch()
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    site = Site(folder)
    assert site.find(f"{ORIGIN}/?level=2") == site.find(f"{ORIGIN}/index.html") == folder / "index.html"
    for path in (".env", "../private.txt", "%2e%2e/private.txt", "link.txt", "absent.js", "%00"):
        assert site.find(f"{ORIGIN}/{path}") is None


def test_the_hash_follows_the_game_and_not_its_place_or_line_ends(tmp_path):
    html = (PAGES / "catch" / "index.html").read_bytes()
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "index.html").write_bytes(html.replace(b"\n", b"\r\n"))
    assert Site(tmp_path).sha256() == Site(PAGES / "catch").sha256() != Site(PAGES / "walk").sha256()


def test_a_page_works_from_another_thread_and_inside_an_event_loop(load):
    page = load("<body style='background: #f00'>")

    async def inside_a_loop():
        return page.picture()

    with ThreadPoolExecutor(1) as pool:
        pictures = [pool.submit(page.picture).result(), asyncio.run(inside_a_loop())]
    assert np.array_equal(pictures, np.broadcast_to([255, 0, 0], (2, 48, 64, 3)))


def test_a_picture_that_the_browser_refuses_at_first_is_taken_again(load, monkeypatch):
    from playwright.async_api import Error

    page, refusals = load("<body style='background: #f00'>"), [Error("Unable to capture screenshot")]
    send = page._session.send

    async def refuse_once(*arguments):
        if refusals:
            raise refusals.pop()
        return await send(*arguments)

    monkeypatch.setattr(page._session, "send", refuse_once)
    assert (page.picture()[0, 0].tolist(), refusals) == ([255, 0, 0], [])


def browser_processes(chromium):
    async def ask():
        session = await chromium.browser.new_browser_cdp_session()
        return [process["id"] for process in (await session.send("SystemInfo.getProcessInfo"))["processInfo"]]

    return chromium.run("listing processes", ask())


def assert_gone(pids):
    def alive():
        return [pid for pid in pids if subprocess.getoutput(f"ps -o stat= -p {pid}").strip()[:1] not in ("", "Z")]

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert pids and not alive()


@pytest.mark.slow
def test_a_page_that_hangs_is_named_and_leaves_no_browser(tmp_path):
    (tmp_path / "index.html").write_text("<script>setTimeout(() => { for (;;); }, 1)</script>")
    with closing(Chromium()) as chromium:
        page, pids = Page(chromium, Site(tmp_path), 0), browser_processes(chromium)
        chromium.timeout = 1
        with pytest.raises(PageError, match="hung: no answer for 1 s while running the game"):
            page.advance(1)
        assert_gone(pids)
        with pytest.raises(PageError, match="closed"):
            page.picture()


@pytest.mark.slow
def test_a_page_whose_process_dies_is_named_and_leaves_no_browser():
    with closing(Chromium()) as chromium:
        page, pids = Page(chromium, Site(PAGES / "catch"), 0), browser_processes(chromium)
        for pid in pids:
            if "--type=renderer" in subprocess.getoutput(f"ps -ww -o args= -p {pid}"):
                os.kill(pid, 9)
        with pytest.raises(PageError, match="crashed while running the game"):
            page.advance(1)
        assert_gone(pids)


@pytest.mark.slow
def test_a_killed_parent_leaves_no_browser_even_if_its_page_hangs():
    script = """if True:
        from tests.gym.suites.test_browser import *
        chromium = Chromium()
        page = Page(chromium, Site(PAGES / "catch"), 0)
        print(*browser_processes(chromium), flush=True)
        page.evaluate("() => { for (;;); }")"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]
    ) as parent:
        pids = list(map(int, parent.stdout.readline().split()))
        time.sleep(0.5)
        parent.kill()
    assert_gone(pids)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"VISTA_CHROMIUM": "/no/such/program"}, "VISTA_CHROMIUM is '/no/such/program'"),
        ({"VISTA_CHROMIUM": "false"}, "false did not start. Set VISTA_CHROMIUM"),
        ({"VISTA_CHROMIUM": "", "PATH": "", "PLAYWRIGHT_BROWSERS_PATH": "/no/such"}, "playwright install chromium"),
        ({"VISTA_PAGE_TIMEOUT": "soon"}, "VISTA_PAGE_TIMEOUT is 'soon'"),
    ],
)
def test_a_missing_browser_is_named_with_what_to_do(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises((OSError, ValueError, PageError), match=message):
        Chromium()
