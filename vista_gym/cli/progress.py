"""A run's progress and result, for a terminal or a log."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import typer
from rich.console import Console
from rich.text import Text

from vista_gym.runs.records import Result
from vista_gym.runs.spec import Budgets

LOG_INTERVAL = 30.0
"""Seconds between lines of progress where the output is no terminal."""


def describe(result: Result) -> str:
    parts = [f"levels {result.levels_completed}/{result.played_levels}"] if result.levels else []
    parts += [f"actions {result.actions:,}", "no score" if result.score is None else f"score {result.score:.2f}"]
    if result.is_partial and result.played_score is not None:
        parts[-1] = f"played score {result.played_score:.2f}, whole game's {parts[-1]}"
    if result.tokens or result.cost != 0:
        parts.append("tokens unknown" if result.tokens is None else f"tokens {result.tokens:,}")
        parts.append("cost unknown" if result.cost is None else f"cost ${result.cost:,.4f}")
    return ", ".join(parts)


def describe_progress(result: Result) -> str:
    """The result so far, and the outage that the run is waiting out, if any."""
    return describe(result) + (f", waiting for {result.detail}" if result.detail else "")


@contextlib.contextmanager
def live_progress(*, online: bool = False) -> Iterator[Callable[[Result], None]]:
    """An `on_progress` that writes to standard error. Ctrl-C ends the command, with advice."""
    try:
        with _progress() as show:
            yield show
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {what_next(online)}", err=True)
        raise typer.Exit(130) from None


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[Result], None]]:
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("Starting") as status:
            yield lambda result: status.update(Text(describe_progress(result)))
        return
    due = time.monotonic() + LOG_INTERVAL
    shown = (0, False)

    def log(result: Result) -> None:
        nonlocal due, shown
        state = (result.levels_completed, bool(result.detail))
        if time.monotonic() >= due or state != shown:
            due, shown = time.monotonic() + LOG_INTERVAL, state
            typer.echo(describe_progress(result), err=True)

    yield log


def what_next(online: bool) -> str:
    return "The run is kept, but online play can't be resumed." if online else "The same command resumes the run."


def conclude(result: Result, folder: Path, *, err: bool = False, online: bool = False) -> None:
    """Print the result. A stop that is neither a result nor a budget is an error."""
    typer.echo(f"{result.end_reason}: {describe(result)}. The run is in {folder}", err=err)
    if result.end_reason in Budgets.model_fields:
        advice = "" if online else f" Raise --{result.end_reason.replace('_', '-')} to go on."
        typer.echo(result.detail + advice, err=err)
    elif not result.final:
        raise RuntimeError(f"{result.detail or result.end_reason}\n{what_next(online)}")
    elif result.detail:
        typer.echo(result.detail, err=err)
