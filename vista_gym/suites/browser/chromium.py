"""A headless Chromium with no network, driven from a thread of its own so that any thread or event loop can use it."""

from __future__ import annotations

import asyncio
import importlib.util
import os
import shutil
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserType

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
START_SECONDS = 120.0
FLAGS = (
    # No name or address resolves. That also stops WebSockets, workers and prefetching, which routing does not see.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # For the same pixels on every run, draw in software, redraw whole tiles and animate on the page's own thread.
    "--disable-gpu",
    "--enable-unsafe-swiftshader",
    "--disable-partial-raster",
    "--disable-checker-imaging",
    "--disable-threaded-animation",
    "--disable-smooth-scrolling",
    "--disable-lcd-text",
)


class PageError(RuntimeError):
    """The page hung, crashed, or lacks something that the environment needs, such as a canvas."""


class Chromium:
    """One browser process. It ends with `close()`, with any failure in `run()`, or with this Python process."""

    browser: Browser

    def __init__(self) -> None:
        require_extra("playwright")
        self.timeout = _page_timeout()
        self._cleanup = AsyncExitStack()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name="vista-chromium", daemon=True)
        self._thread.start()
        self.run("starting", self._start(), START_SECONDS)

    @property
    def closed(self) -> bool:
        return not self._thread.is_alive()

    def run[T](self, activity: str, work: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
        """Run `work` on the browser's thread and return its result. `activity` names the work in error messages.

        A failure closes the browser, because the page's state is then unknown.
        """
        from playwright.async_api import Error

        if self.closed:
            work.close()
            raise PageError("The browser is closed. Call reset() to open the game again.")
        seconds = timeout or self.timeout
        future: Future[T] = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result(seconds)
        except BaseException as error:
            future.cancel()
            self.close()
            if isinstance(error, TimeoutError):
                hint = "On a slow machine, set VISTA_PAGE_TIMEOUT to more seconds."
                raise PageError(f"The page hung: no answer for {seconds:g} s while {activity}. {hint}") from None
            if isinstance(error, Error):
                cause = error.message.partition("\n")[0]
                raise PageError(f"The page crashed while {activity}: {cause}") from error
            raise

    def close(self) -> None:
        with suppress(RuntimeError):  # the loop has already ended
            self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:  # the garbage collector can call this on any thread
            self._thread.join()

    def _serve(self) -> None:
        async def until_closed() -> None:
            with suppress(Exception):  # a browser that has died cannot be asked to close
                async with self._cleanup:
                    await self._closing.wait()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_closed())

    async def _start(self) -> None:
        from playwright.async_api import Error, async_playwright

        playwright = await self._cleanup.enter_async_context(async_playwright())
        program = _installed_program() or _playwrights_program(playwright.chromium)
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        try:
            self.browser = await playwright.chromium.launch(
                executable_path=program,
                args=FLAGS,
                chromium_sandbox=not is_root and os.environ.get("VISTA_CHROMIUM_SANDBOX") != "0",
                handle_sigint=False,
            )
        except Error as error:
            if "sandboxing failed" in error.message or "No usable sandbox" in error.message:
                hint = "Its sandbox is not available here. If you trust the games, set VISTA_CHROMIUM_SANDBOX=0."
            else:
                hint = f"Set VISTA_CHROMIUM to a Chromium that runs. {error.message.splitlines()[0]}"
            raise PageError(f"{program} did not start. {hint}") from error
        self._cleanup.push_async_callback(self.browser.close)


def check_browser() -> None:
    """Raise if no browser is installed. This avoids starting one where it can, since a sweep checks every task."""
    require_extra("playwright")
    _page_timeout()
    if not _installed_program():
        Chromium().close()


def require_extra(module: str) -> None:
    """Raise unless this module of the `browser` extra is installed."""
    if importlib.util.find_spec(module) is None:
        raise ImportError('Browser games need the `browser` extra. In the clone, run: pip install ".[browser]"')


def _installed_program() -> str | None:
    if chosen := os.environ.get("VISTA_CHROMIUM"):
        if program := shutil.which(Path(chosen).expanduser()):
            return program
        raise FileNotFoundError(
            f"VISTA_CHROMIUM is {chosen!r}, which is not a program. Set it to Chromium, or unset it."
        )
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def _playwrights_program(chromium: BrowserType) -> str:
    if Path(chromium.executable_path).is_file():
        return chromium.executable_path
    raise FileNotFoundError(
        "No Chromium was found. Install your system's `chromium` package, or run `playwright install chromium`, "
        "or set VISTA_CHROMIUM to the program."
    )


def _page_timeout() -> float:
    text = os.environ.get("VISTA_PAGE_TIMEOUT") or "60"
    with suppress(ValueError):
        if 0 < float(text) <= 86_400:
            return float(text)
    raise ValueError(f"VISTA_PAGE_TIMEOUT is {text!r}. Give a number of seconds, above 0 and at most 86400.")
