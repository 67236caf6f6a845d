"""The manual's examples run, and its links lead somewhere."""

import doctest
import importlib
import re
import shlex
import subprocess
import sys
import types

import pytest

from tests.gym.suites.fixtures import needs_browser
from tests.support.shared import ROOT
from vista_gym import Run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HOMES = [ROOT / "vista_gym", ROOT / "renderers" / "vista_renderers", ROOT / "agents" / "vista_agents"]
WITH_DOCTESTS = [
    ".".join(path.relative_to(home.parent).with_suffix("").parts).removesuffix(".__init__")
    for home in HOMES
    for path in sorted(home.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def blocks(page, language):
    pattern = rf"(?<!<!-- not run -->\n)^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENVIRONMENTS_DIR", str(tmp_path / "no-games"))


NEEDS = {"suites.md": needs_browser}


@pytest.mark.parametrize(
    "page", [pytest.param(p, id=p.name, marks=NEEDS.get(p.name, ())) for p in PAGES if blocks(p, "python")]
)
def test_a_pages_examples_run_with_no_key_network_or_official_game(page, empty_folder, monkeypatch):
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), vars(module))
    assert any(not name.startswith("__") for name in vars(module))


def test_the_agent_in_the_manual_runs_from_the_command_line_with_its_score_and_cost(tmp_path):
    page = ROOT / "docs" / "own-agent.md"
    (tmp_path / "my_agent.py").write_text(blocks(page, "python")[0])
    program, *arguments = shlex.split(blocks(page, "sh")[0])
    out = subprocess.check_output([sys.executable, "-P", "-m", program.replace("-", "_"), *arguments], cwd=tmp_path)
    result = Run.open(tmp_path / "runs" / "wanderer").result
    assert f"actions 100, score {result.score:.2f}, tokens 42,000, cost $0.2000" in out.decode()
    assert out.decode().endswith("".join(blocks(page, "text")[0].splitlines(keepends=True)[-2:]))


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_doctests(module, empty_folder):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_site_has_every_page_and_public_name_and_loads_nothing_from_other_hosts(tmp_path):
    pytest.importorskip("mkdocstrings", reason="needs the docs group: run `uv sync --group docs`")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path], cwd=ROOT, check=True)
    site = {path.stem: path.read_text("utf-8") for path in tmp_path.rglob("*.html")}
    assert [page.name for page in PAGES[1:] if f'href="{page.stem}.html"' not in site["index"]] == []
    for home in HOMES:
        names = importlib.import_module(home.name).__all__
        assert [name for name in names if f'id="{home.name}.{name}"' not in site[home.name]] == []
    assert re.findall(r'<(?:script|link|img|iframe)\b[^>]*(?:src|href)="(?:\w+:)?//[^"]*', "".join(site.values())) == []
