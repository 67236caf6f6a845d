import os
import signal

import numpy as np
import pytest
from hypothesis import settings

from vista_renderers import Scene3D

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# No test, and no process that one starts, may find a real key or a real server.
for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "CLAUDE", "CODEX_", "ARC_")):
        del os.environ[name]
os.environ.update(ARC_BASE_URL="http://127.0.0.1:9", SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")

# A background job starts with Ctrl-C ignored, and would pass that on to the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

EXCUSED_IN_CI = ("needs the official games", "needs the AI GameStore games", "../shared", "needs a git checkout")
"""What `.ci/setup` cannot install. In CI, a test that skips with none of these in its reason fails instead."""


@pytest.fixture(scope="session")
def gl():
    try:
        Scene3D(size=64).hidden(np.zeros((64, 64), np.uint8))
    except RuntimeError as error:
        pytest.skip(f"needs OpenGL: {error}")


@pytest.fixture(scope="module")
def level_cache(tmp_path_factory):
    """Keeps the levels of `game_seeds` out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))


def forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("VISTA_FORBID_SKIPS"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
        if not any(excuse in reason for excuse in EXCUSED_IN_CI):
            report.outcome, report.longrepr = (
                "failed",
                f"This test may not skip in CI. Make .ci/setup install what it needs. {reason}",
            )
    return report
