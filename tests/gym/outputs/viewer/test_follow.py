"""`view --follow`, as a command of its own beside a run that is played in another process."""

import contextlib
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from typer.testing import CliRunner

import vista_gym
from tests.support.pages import firefox_is_slow, visit
from vista_gym import Memory
from vista_gym.cli import build_app
from vista_gym.outputs.viewer import follow, frames, packing

PLAYER = """
import sys, vista_gym

class Prompted:
    def play(self, env, context):
        print(flush=True)
        for line in sys.stdin:
            for number in range(int(line)):
                context.record_usage(input_tokens=1000, cost=0.25)
                context.transcript.write("model", context.turn, text="More. " * 900, reasoning="Why.")
                env.step((0 if context.info.get("state") == "GAME_OVER" else 1 + number % 2, 0, 0))
            print(flush=True)

vista_gym.run(sys.argv[2], Prompted(), sys.argv[1])
"""


@contextlib.contextmanager
def started(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        try:
            yield it
        finally:
            it.kill()


@contextlib.contextmanager
def followed(folder, game="gen-slide"):
    """A run that takes actions when it is told to, the command that follows it, and the page's address."""
    with (
        started("-c", PLAYER, folder, game) as player,
        started("-m", "vista_gym", "view", folder, "--follow") as command,
    ):
        player.stdout.readline()
        yield player, command, next(line.split()[-1] for line in command.stdout if "http://" in line)


def take(player, actions):
    print(actions, file=player.stdin, flush=True)
    player.stdout.readline()


def files(folder):
    return {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.iterdir()}


@firefox_is_slow
def test_the_page_keeps_up_keeps_the_readers_place_and_ends_with_the_run(page, tmp_path):
    with followed(tmp_path / "run") as (player, command, url):
        visit(page, url)
        take(player, 3)
        page.wait_for_selector("#turn-label >> text=Turn 3 of 3")
        page.click("#back")
        page.wait_for_selector("#turn-label >> text=Turn 2 of 3")
        page.click("#cards summary")
        top = page.eval_on_selector("#story", "pane => (pane.scrollTop = 200)")
        take(player, 2)
        page.wait_for_selector("#turn-label >> text=Turn 2 of 5")
        assert page.eval_on_selector("#story", "pane => [pane.scrollTop, pane.querySelector('details').open]") == [
            top,
            True,
        ]
        assert "$1.25" in page.inner_text("#heading")
        assert "5,000" in page.inner_text("#usage .by-level")
        player.stdin.close()
        page.wait_for_selector("#live >> text=The run has stopped.")
        assert "gave_up" in page.inner_text("h1")
        assert page.inner_text("#turn-label") == "Turn 2 of 5"
        assert command.wait() == 0


@pytest.mark.skipif(not follow.LOCKS.exists(), reason="needs Linux's list of locks")
def test_following_leaves_the_run_untouched_serves_only_the_page_and_ends_when_the_run_is_killed(tmp_path):
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with followed(tmp_path) as (player, command, url):
        assert url.startswith("http://127.0.0.1:")
        version = fetch(url).read().decode().partition('data-version="')[2].partition('"')[0]
        take(player, 2)
        before = files(tmp_path)
        assert "$0.50" in fetch(urllib.request.Request(url, headers={"If-None-Match": f'"{version}"'})).read().decode()
        for path in ("", "run.json", f"{url.rpartition('/')[2]}/run.json"):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                fetch(f"{url.rpartition('/')[0]}/{path}")
        player.kill()
        assert command.wait() == 0
    assert files(tmp_path) == before


@pytest.mark.slow
def test_every_copy_of_a_run_at_full_speed_is_whole(tmp_path):
    with started("-c", PLAYER, tmp_path, "gen-slide") as player:
        player.stdout.readline()
        print(2000, file=player.stdin)
        player.stdin.close()
        lengths = []
        while player.poll() is None:
            with contextlib.suppress(follow._Moved), follow._copy_of(tmp_path) as run:
                lengths.append(len(turns := run.turns))
                assert len(run.memory.frames(-1)) == turns[-1].frame_count
    assert lengths == sorted(lengths)
    assert len(set(lengths)) > 5


def test_a_run_that_has_stopped_gets_its_ordinary_page_and_mistakes_are_named(tmp_path, monkeypatch):
    def view(*arguments):
        return CliRunner().invoke(build_app(), ["view", *map(str, arguments), "--follow"], catch_exceptions=False)

    vista_gym.run("gen-slide", "random", tmp_path, max_actions=1)
    assert "nothing to follow" in view(tmp_path).output
    assert "connect-src" not in (tmp_path / "replay.html").read_text("utf-8")
    with pytest.raises(ValueError, match="takes one run"):
        view(tmp_path, tmp_path)
    monkeypatch.setattr(follow, "START_SECONDS", 0)
    with pytest.raises(FileNotFoundError, match="is not a run folder"):
        view(tmp_path / "typo")


@firefox_is_slow
def test_a_reload_keeps_following_or_keeps_the_readers_place(page, tmp_path):
    with followed(tmp_path / "run") as (player, _, url):
        visit(page, url)
        take(player, 2)
        page.wait_for_function("() => location.hash.startsWith('#turn=2')")
        page.reload()
        page.wait_for_selector("#loading", state="hidden")
        assert page.is_checked("#newest")
        page.click("#back")
        page.wait_for_function("() => location.hash.startsWith('#turn=1')")
        page.reload()
        page.wait_for_selector("#turn-label >> text=Turn 1 of 2")
        assert not page.is_checked("#newest")
        page.goto("about:blank")


@firefox_is_slow
def test_a_followed_probe_goes_to_each_new_answer(page, tmp_path):
    with followed(tmp_path / "run", "probe") as (player, command, url):
        visit(page, url)
        take(player, 3)
        page.wait_for_selector("body[data-at='3']")
        page.click("#back")
        player.stdin.close()
        page.wait_for_selector("#live >> text=The run has stopped.")
        assert page.get_attribute("body", "data-at") == "2"
        assert command.wait() == 0


def test_a_followed_page_draws_the_newest_picture_first_and_none_twice(tmp_path, monkeypatch):
    vista_gym.run("probe", "reader", tmp_path, renderer={"name": "degrade", "blur": 1}, env_args={"questions": 3})
    drawn, show_all, cache = [], Memory.show_all, frames.StillCache()
    monkeypatch.setattr(Memory, "show_all", lambda *given: drawn.append(given[1]) or show_all(*given))
    monkeypatch.setattr(frames, "DRAW_SECONDS", -1)
    with vista_gym.Run.open(tmp_path) as run:
        notices = [packing.pack_run(run, None, cache=cache).notices for _ in range(5)]
        monkeypatch.setattr(packing, "LIVE_STILL_BYTES", 10_000)
        assert "left out" in packing.pack_run(run, None, cache=cache).notices[0]
    assert drawn == [3, 2, 1, 0]
    assert "3 of the agent's pictures are left out, to keep up with the run" in notices[0][0]
    assert (notices[-1], cache.is_behind) == ([], False)
