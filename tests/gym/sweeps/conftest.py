import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import vista_gym


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, with their modules in it. The current folder is another, and so is the workers' disk."""
    folder = shutil.copytree(Path(__file__).with_name("outside"), tmp_path / "project")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


@pytest.fixture
def sweep(project):
    """Runs a sweep file with this text into `out`."""

    def run(text, out="out", **options):
        (project / "sweep.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return vista_gym.sweep(project / "sweep.toml", out, **{"jobs": 1} | options)

    return run
