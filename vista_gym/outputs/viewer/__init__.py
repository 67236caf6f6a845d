"""A run as one self-contained page, or runs side by side."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vista_gym.outputs.viewer.comparison import comparison_page
from vista_gym.outputs.viewer.packing import replay_page
from vista_gym.outputs.viewer.pages import page_path, page_text, write_page
from vista_gym.outputs.viewer.questions import has_questions, questions_page
from vista_gym.runs.finding import Source, as_paths
from vista_gym.runs.folder import RunFolder

__all__ = ["replay_html", "view"]

type Beside = Source | Sequence[Source] | None


def view(
    run: Source, out: str | os.PathLike[str] | None = None, renderer: Any = None, *, beside: Beside = None
) -> Path:
    """Write the replay of a run, finished or not, and return the page's path.

    Args:
        out: An `.html` file, or a folder for `replay.html` or `comparison.html`. By default the run's own folder.
        renderer: Shows a grid game another way than the agent saw it.
        beside: Another run of the same game. The page then shows both, lined up by level. In a suite of questions
            it may be several runs, which are lined up by question.
    """
    parts = run_page(run, beside, renderer)
    path = page_path(as_paths(run)[0] if out is None else out, "comparison.html" if beside else "replay.html")
    write_page(path, parts)
    return path


def replay_html(run: Source, renderer: Any = None, *, beside: Beside = None) -> str:
    """The page that `view` would write, as one string. It also works as the `srcdoc` of a sandboxed frame."""
    return page_text(run_page(run, beside, renderer))


def run_page(
    run: Source,
    beside: Beside = None,
    renderer: Any = None,
    *,
    report: str | None = None,
    still_bytes: int | None = None,
) -> Iterator[str]:
    """The parts of a run's page, or of its comparison with others. The options are as for `questions_page`."""
    folders = [as_paths(run)[0], *as_paths(beside or ())]
    if len(folders) > 1 and len({folder.resolve() for folder in folders}) == 1:
        raise ValueError(f"Both runs are {folders[0]}. Give two runs of one game, or one run for its replay.")
    with ExitStack() as stack:
        runs = [stack.enter_context(RunFolder(folder)) for folder in folders]
        if has_questions(runs[0]) and len({each.task.suite for each in runs}) == 1:
            return questions_page(runs, renderer, report=report, still_bytes=still_bytes)
        if len(runs) > 2:
            raise ValueError(f"Only runs of one suite of questions can be shown {len(runs)} at a time. Give two runs.")
        if len(runs) == 2:
            return comparison_page(runs[0], runs[1], renderer, report=report)
        return replay_page(runs[0], renderer, report=report)
