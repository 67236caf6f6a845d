"""The package as a user installs it: without extras, outside the checkout, and beside other people's pins."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.shared import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "GRADIO_ANALYTICS_ENABLED": "False"}


class Project:
    """An empty folder with a new virtual environment."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "home").mkdir()
        self.install("uv", "venv", "--seed", "--python", sys.executable, "venv")

    def install(self, *command):
        """Run an installer. It keeps the user's environment, which has the cache and the registry's settings."""
        environment = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    def add(self, *requirements):
        self.install("uv", "pip", "install", "--python", "venv", *requirements)

    def run(self, program, *arguments, **variables):
        """Run an installed program with an empty home and no telemetry."""
        environment = {"PATH": os.defpath, "HOME": str(self.folder / "home"), "ARC_BASE_URL": "http://127.0.0.1:9"}
        return subprocess.run(
            [self.folder / "venv" / "bin" / program, *arguments],
            cwd=self.folder,
            env=environment | NO_TELEMETRY | variables,
            capture_output=True,
            text=True,
            check=False,
        )

    def check_demo(self):
        done = self.run("vista-gym", "demo")
        assert done.returncode == 0, done.stderr
        assert "score" in done.stdout.lower()
        assert {"study", "views.png", "demo.gif"} <= {path.name for path in (self.folder / "runs" / "demo").iterdir()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the sdist, so that one is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(["uv", "build", "--quiet", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def core(tmp_path_factory, wheel):
    project = Project(tmp_path_factory.mktemp("core"))
    project.add(wheel)
    return project


def test_the_core_runs_the_demo_with_no_model_sdk(core):
    core.check_demo()
    script = "import importlib.util as u, sys; print([name for name in sys.argv[1:] if u.find_spec(name)])"
    assert core.run("python", "-c", script, "anthropic", "openai", "google", "mcp", "pydantic_ai").stdout == "[]\n"


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        ("anthropic", "--model anthropic:claude-opus-5"),
        ("openai", "--model openai:gpt-5"),
        ("openai", "--model local-model --base-url http://127.0.0.1:9/v1"),
        ("google", "--model google:gemini-3-pro-preview"),
        ("mcp", "--agent codex --model gpt-5"),
    ],
)
def test_the_core_refuses_a_model_run_with_the_install_command_and_records_nothing(core, tmp_path, extra, options):
    keys = {f"{provider}_API_KEY": "not-a-real-key" for provider in ("ANTHROPIC", "OPENAI", "GOOGLE")}
    done = core.run("vista-gym", "run", "gen-slide", *options.split(), "--out", tmp_path / "run", **keys)
    assert done.returncode != 0
    assert f'pip install ".[{extra}]"' in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("neighbour", ["verifiers==0.4.0", "openenv==0.10.0", "openai==1.72.0"])
def test_the_core_runs_the_demo_beside_a_package_that_pins_an_sdk(tmp_path, wheel, neighbour):
    project = Project(tmp_path)
    project.add(wheel, neighbour)
    project.check_demo()


def test_the_core_works_with_the_oldest_versions_that_it_allows(tmp_path, wheel, gl):
    project = Project(tmp_path)
    project.add("--resolution", "lowest-direct", "--requirements", ROOT / "pyproject.toml")
    project.add("--no-deps", wheel)
    project.check_demo()
    script = "import gymnasium as g, vista_gym; print(g.make('vista/gen-flip-v0', renderer='3d-lit').reset()[0].shape)"
    done = project.run("python", "-c", script)
    assert done.stdout == "(512, 512, 3)\n", done.stderr


@needs_git
def test_pip_installs_it_from_git_with_the_agents_extra(tmp_path):
    project = Project(tmp_path)
    project.add("--requirements", ROOT / "pyproject.toml", "--extra", "agents")  # uv is faster than pip.
    project.install("venv/bin/pip", "install", f"vista-gym[agents] @ git+file://{ROOT}")
    project.check_demo()
    script = "import vista_agents as a, vista_gym as v, gymnasium as g; e = v.VisualMemory(g.make('vista/gen-flip-v0'))"
    done = project.run("python", "-c", f"{script}; print(a.VistaAgent('openai:gpt-5').interface(e))")
    assert "GUIDE.md" in done.stdout, done.stderr
