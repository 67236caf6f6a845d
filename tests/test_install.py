import os
import shutil
import subprocess
import sys

import pytest

from tests.support.shared import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("uv") and (ROOT / ".git").exists()), reason="needs uv and a git checkout"),
]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(tmp_path, source):
    def call(*command):
        environment = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    call("uv", "venv", "--seed", "--python", sys.executable, "venv")
    if source == "wheel":
        call("uv", "build", "--out-dir", "dist", ROOT)  # By way of the sdist, so that one is tested too.
        call("uv", "pip", "install", "--python", "venv", *(tmp_path / "dist").glob("*.whl"))
    else:
        call("uv", "pip", "install", "--python", "venv", "--requirements", ROOT / "pyproject.toml")  # For speed.
        call("venv/bin/pip", "install", f"git+file://{ROOT}")
    assert "score" in call("venv/bin/vista-gym", "demo").lower()
    assert {"report.html", "demo.gif"} <= {path.name for path in (tmp_path / "runs" / "demo").iterdir()}
    prompt = "import vista_agents as a, vista_gym as v, gymnasium as g; e = v.VisualMemory(g.make('vista/gen-flip-v0'))"
    assert "GUIDE.md" in call("venv/bin/python", "-c", f"{prompt}; print(a.VistaAgent('openai:gpt-5').interface(e))")
