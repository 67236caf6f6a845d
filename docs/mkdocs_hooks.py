"""Builds the site from pages that are written for GitHub, and generates the API reference."""

from __future__ import annotations

import importlib
import posixpath
import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_MODULES = (
    "vista_gym", "vista_gym.arc.env", "vista_gym.games", "vista_gym.scoring", "vista_gym.serving.command",
    "vista_gym.suites.probe.env", "vista_gym.suites.browser", "vista_gym.suites.gameworld.catalog",
    "vista_agents", "vista_agents.models", "vista_agents.tool_agent", "vista_agents.clis.agent",
    "vista_renderers",
)  # fmt: skip
ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "license.md",
}
"""The pages outside docs/, and their names on the site."""

LINK = r"\[(?P<text>[^\]]*)\]\((?!\w+:)(?P<path>[^)#]+)(?P<anchor>#[^)]*)?\)"
FENCED_CODE = r"^ *```(?s:.*?)^ *```"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages outside docs/ and the reference, and set the navigation."""
    for path, name in ROOT_PAGES.items():
        if (ROOT / path).is_file():
            files.append(File.generated(config, name, abs_src_path=str(ROOT / path)))
    manual = manual_sections({file.src_uri for file in files.documentation_pages()})
    reference = {module: f"reference/{module}.md" for module in PUBLIC_MODULES}
    for module, name in reference.items():
        files.append(File.generated(config, name, content=reference_page(module)))
    config.nav = [{"Home": "index.md"}, *manual, {"API reference": [dict([item]) for item in reference.items()]}]
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point the links at the site's pages. A link to a file that is only in the repository becomes plain text."""
    folder = "" if page.file.src_uri in ROOT_PAGES.values() else posixpath.dirname(f"docs/{page.file.src_uri}")

    def rewrite(link: re.Match[str]) -> str:
        if not link["path"]:  # This is a block of code.
            return link[0]
        path = posixpath.normpath(posixpath.join(folder, link["path"]))
        if files.get_file_from_path(site_name(path)):
            target = posixpath.relpath(site_name(path), posixpath.dirname(page.file.src_uri) or ".")
            return f"[{link['text']}]({target}{link['anchor'] or ''})"
        return link["text"] if (ROOT / path).exists() else link[0]  # MkDocs reports the links that lead nowhere.

    markdown = re.sub(f"{FENCED_CODE}|{LINK}", rewrite, markdown, flags=re.MULTILINE)
    # In a table, GitHub needs a `|` inside code to be escaped, and MkDocs would show the backslash.
    return "\n".join(
        re.sub("`[^`]*`", lambda code: code[0].replace(r"\|", "|"), line) if line.startswith("|") else line
        for line in markdown.splitlines()
    )


def site_name(path: str) -> str:
    """The name on the site of the file at `path` in the repository."""
    return ROOT_PAGES.get(path) or path.removeprefix("docs/")


def manual_sections(pages: set[str]) -> list[dict[str, Any]]:
    """A section for each row of the README's table of pages, and one more for the pages that it does not list."""
    unlisted = pages - {"index.md"}
    sections: dict[str, list[Any]] = {}
    for topic, cells in re.findall(r"^\| ([^|\[]+) \|(.*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE):
        for link in re.finditer(LINK, cells):
            if (name := site_name(link["path"])) in unlisted and not link["anchor"]:
                unlisted.remove(name)
                sections.setdefault(topic, []).append({link["text"]: name})
    if unlisted:
        sections.setdefault("More", []).extend(sorted(unlisted))
    return [{topic: entries} for topic, entries in sections.items()]


def reference_page(module: str) -> str:
    """The page for the names in a module's `__all__`, or else for all that it defines.

    The module is imported because lazy-loader computes `__all__`, which mkdocstrings cannot read from the source.
    """
    names = getattr(importlib.import_module(module), "__all__", None)
    if names is None:
        return f"::: {module}"
    entries = [f"::: {module}.{name}\n    options: {{heading_level: 2}}" for name in sorted(names, key=str.lower)]
    return "\n\n".join([f"::: {module}\n    options: {{members: false}}", *entries])


class FenceDoctests(griffe.Extension):
    """Marks the `>>>` examples in docstrings as code. Markdown would read them as quotations."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M)
