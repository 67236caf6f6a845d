"""Browser games on a stepped clock: the one environment under AI GameStore and GameWorld."""

from vista_gym.suites.browser.chromium import PageError
from vista_gym.suites.browser.env import BrowserEnv, Outcome
from vista_gym.suites.browser.page import TICKS_PER_SECOND, Page, Picture
from vista_gym.suites.browser.site import Site

__all__ = ["TICKS_PER_SECOND", "BrowserEnv", "Outcome", "Page", "PageError", "Picture", "Site"]
