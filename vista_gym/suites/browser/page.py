"""A browser page whose clock advances only when `Page.advance` is called."""

from __future__ import annotations

import asyncio
import base64
import io
import json
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vista_agents.protocols import Region
from vista_gym.suites.browser.chromium import START_SECONDS, Chromium, PageError
from vista_gym.suites.browser.site import Site

if TYPE_CHECKING:
    from playwright.async_api import Route

TICKS_PER_SECOND = 60

type Picture = NDArray[np.uint8]
type Button = Literal["left", "right", "middle"]


class Page:
    """A site that is open in the browser. It starts with empty storage, and `seed` decides its random numbers."""

    def __init__(self, chromium: Chromium, site: Site, seed: int) -> None:
        self.seed = seed
        self._run = chromium.run
        self._site = site
        self._errors: list[str] = []
        self._run("loading", self._open(chromium))

    def advance(self, ticks: int, *, shown: bool = True) -> None:
        """Advance the page's clock by `ticks` sixtieths of a second.

        Pass `shown=False` if no picture will be taken afterwards, so that the page may skip its WebGL drawing.
        """

        async def advance() -> None:
            if failure := await self._evaluate("(args) => __vista.advance(...args)", [ticks, shown]):
                where = " ".join(line.strip() for line in failure.splitlines()[:2])
                raise PageError(f"The page crashed: its loop stopped at {where}")

        self._run("running the game", advance())

    def evaluate(self, function: str, argument: Any = None) -> Any:
        """Call a JavaScript function in the page. It must not wait for a timer, since no time passes."""
        return self._run("reading the game's state", self._evaluate(function, argument))

    def picture(self, region: Region | None = None) -> Picture:
        """Take an RGB screenshot of the window, or of a region `(x, y, width, height)` of the document."""
        options: dict[str, Any] = {"optimizeForSpeed": True}
        if region:
            options["clip"] = dict(zip(("x", "y", "width", "height"), region, strict=True), scale=1)
        shot = self._run("taking a picture", self._capture(options))
        with Image.open(io.BytesIO(base64.b64decode(shot["data"]))) as image:
            return np.array(image.convert("RGB"))

    def key(self, key: str, *, down: bool) -> None:
        """Press or release a key, by its name in Playwright, such as `ArrowUp`, `Space` or `a`."""
        keyboard = self._page.keyboard
        self._run(f"handling the key {key}", keyboard.down(key) if down else keyboard.up(key))

    def move(self, x: float, y: float) -> None:
        """Move the mouse to a point, in pixels from the window's top left corner."""
        self._run("handling the mouse", self._page.mouse.move(x, y))

    def button(self, button: Button, *, down: bool) -> None:
        """Press or release a mouse button."""
        mouse = self._page.mouse
        self._run("handling the mouse", mouse.down(button=button) if down else mouse.up(button=button))

    def scroll(self, x: int, y: int) -> None:
        """Turn the mouse wheel, to scroll `x` pixels right and `y` pixels down."""
        self._run("handling the mouse", self._page.mouse.wheel(x, y))
        self.evaluate("() => __vista.paint()")  # a wheel event reaches the page only with the browser's next frame

    def missing_error(self, what: str) -> PageError:
        """Return an error that says the page has no `what`, and quotes the page's first JavaScript errors."""
        causes = f" The page reported: {'; '.join(self._errors[:3])}" if self._errors else ""
        return PageError(f"{self._site.folder / 'index.html'} has no {what}.{causes}")

    def close(self) -> None:
        self._run("closing", self._page.context.close(), START_SECONDS)

    async def _open(self, chromium: Chromium) -> None:
        width, height = self._site.viewport
        context = await chromium.browser.new_context(
            viewport={"width": width, "height": height},
            locale="en-US",
            timezone_id="UTC",
            service_workers="block",
            accept_downloads=False,
        )
        context.set_default_timeout(0)  # `Chromium.run` applies our own timeout.
        settings = {
            "seed": self.seed,
            "ticksPerSecond": TICKS_PER_SECOND,
            "skipUnseenWebGL": self._site.skip_unseen_webgl,
        }
        clock = files(__package__).joinpath("clock.js").read_text(encoding="utf-8")
        await context.add_init_script(f"({clock})({json.dumps(settings)})")
        await context.route("**/*", self._serve)
        self._page = await context.new_page()
        self._page.on("pageerror", lambda error: self._errors.append(error.message))
        self._session = await context.new_cdp_session(self._page)
        await self._session.send("Animation.setPlaybackRate", {"playbackRate": 0})
        await self._page.goto(self._site.url)

    async def _serve(self, route: Route) -> None:
        if path := self._site.find(route.request.url):
            await route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})
        else:
            await route.fulfill(status=404)

    async def _capture(self, options: dict[str, Any]) -> Any:
        from playwright.async_api import Error

        while True:
            try:
                return await self._session.send("Page.captureScreenshot", options)
            except Error as error:
                # A browser that has just started may have no frame yet. `Chromium.run` limits the wait.
                if "Unable to capture screenshot" not in error.message:
                    raise
                await asyncio.sleep(0.1)

    async def _evaluate(self, function: str, argument: Any) -> Any:
        from playwright.async_api import Error

        script = f"async (argument) => {{ await __vista.settle(); return ({function})(argument); }}"
        while True:
            await self._page.wait_for_load_state()
            try:
                return await self._page.evaluate(script, argument)
            except Error as error:
                # Some games restart by reloading their page. Try again in the new document.
                if "Execution context was destroyed" not in error.message:
                    raise
