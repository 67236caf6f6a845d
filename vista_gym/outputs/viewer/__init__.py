"""A run as one self-contained replay page, or two runs side by side."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vista_gym.outputs.viewer.comparison import comparison_page
from vista_gym.outputs.viewer.packing import replay_page
from vista_gym.outputs.viewer.pages import page_path, page_text, write_page
from vista_gym.runs.finding import Source, as_paths
from vista_gym.runs.folder import RunFolder

__all__ = ["replay_html", "view"]


def view(
    run: Source, out: str | os.PathLike[str] | None = None, renderer: Any = None, *, beside: Source | None = None
) -> Path:
    """Write the replay of a run, finished or not, and return the page's path.

    Args:
        out: An `.html` file, or a folder for `replay.html` or `comparison.html`. By default the run's own folder.
        renderer: Shows a grid game another way than the agent saw it.
        beside: Another run of the same game. The page then shows both, lined up by level.
    """
    parts = run_page(run, beside, renderer)
    path = page_path(as_paths(run)[0] if out is None else out, "replay.html" if beside is None else "comparison.html")
    write_page(path, parts)
    return path


def replay_html(run: Source, renderer: Any = None, *, beside: Source | None = None) -> str:
    """The page that `view` would write, as one string. It also works as the `srcdoc` of a sandboxed frame."""
    return page_text(run_page(run, beside, renderer))


def run_page(
    run: Source, beside: Source | None = None, renderer: Any = None, *, report: str | None = None
) -> Iterator[str]:
    """The parts of a run's replay, or of its comparison with another. `report` is as for `replay_page`."""
    with RunFolder(as_paths(run)[0]) as first:
        if beside is None:
            return replay_page(first, renderer, report=report)
        with RunFolder(as_paths(beside)[0]) as second:
            return comparison_page(first, second, renderer, report=report)
