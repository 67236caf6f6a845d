"""The ten real games. They are other people's code, so they run with no network, a new HOME and no variables."""

import json
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from vista_gym.suites.aigamestore.libraries import LIBRARIES, libraries_folder

GAMES_DIR = platformdirs.user_cache_path("vista-gym") / "aigamestore"
LIBRARIES_DIR = libraries_folder()
DECISIONS = int(os.environ.get("VISTA_AIGAMESTORE_DECISIONS", "2"))

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        sys.platform != "linux"
        or not (GAMES_DIR / "games").is_dir()
        or not all(library.is_in(LIBRARIES_DIR) for library in LIBRARIES),
        reason="needs the AI GameStore games and their libraries, on Linux: see docs/suites.md",
    ),
]


def play_twice(home, game, decisions, second_run="same"):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    script = [sys.executable, Path(__file__).with_name("play_aigamestore.py")]
    done = subprocess.run(
        [*isolated, *script, str(game), GAMES_DIR, LIBRARIES_DIR, str(decisions), second_run],
        env={"HOME": str(home), "PATH": "/usr/bin:/usr/sbin:/bin:/sbin"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    (home / "runs.json").write_text(done.stdout)
    return json.loads(done.stdout)


@pytest.mark.parametrize("game", range(1, 11))
def test_one_seed_gives_the_same_frames_and_score(tmp_path, game):
    first, second = play_twice(tmp_path, game, DECISIONS)
    assert first == second
    assert len(first["frames"]) == 5 * DECISIONS
    assert len(set(first["frames"])) > 1
    assert "PLAYING" in first["phases"]
    assert first["truncated"] == (DECISIONS == 120)


def test_leaving_out_unseen_webgl_drawing_changes_no_frame(tmp_path):
    skipping, drawing = play_twice(tmp_path, 3, 2, "draw-every-tick")
    assert skipping == drawing
