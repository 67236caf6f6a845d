"""`vista-gym sweep`."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from vista_gym.cli.options import AssumeSame, given, parse_pairs
from vista_gym.cli.progress import LOG_INTERVAL, describe

if TYPE_CHECKING:
    from vista_gym.sweeps.api import Sweep
    from vista_gym.sweeps.file import Source

MAX_LINES = 10
"""Of runs under way, and of failures."""
Check = Annotated[bool, typer.Option(help="First test each model's set-up, as `vista-gym check` does.")]


def command(
    file: Annotated[Path, typer.Argument(help="A TOML file of games, renderers, agents, stages and seeds.")],
    out: Annotated[Path | None, typer.Option(help="The output folder; by default runs/ and the file's name.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Runs at once; by default one a core.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on this Ray cluster.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="A cap in US dollars on all runs, earlier ones too.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and show the plan.")] = False,
    model: Annotated[str | None, typer.Option(help="Replaces the file's `model`.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Replaces the file's `base_url`.")] = None,
    effort: Annotated[str | None, typer.Option(help="Replaces the file's `effort`.")] = None,
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Replaces any key. May be repeated.")
    ] = None,
    assume_same: AssumeSame = False,
    check: Check = True,
) -> None:
    """Play every combination in a file, and report. The same command skips what is done and resumes the rest."""
    play_or_plan(
        file,
        out or Path("runs", file.stem),
        jobs=jobs,
        ray=ray,
        max_cost=max_cost,
        dry_run=dry_run,
        settings=given(model=model, base_url=base_url, effort=effort) | parse_pairs(set_),
        assume_same=assume_same,
        check=check,
    )


def play_or_plan(file: Source, out: Path, *, dry_run: bool, **options: Any) -> None:
    """Play a sweep, with its progress and report; or, in a dry run, print its plan. `options` are for `sweep`."""
    from vista_gym.sweeps.api import sweep

    with watching() as show:
        done = sweep(file, out, dry_run=dry_run, on_progress=show, **options)
    if dry_run:
        show_plan(done)
    else:
        conclude(done)


@contextlib.contextmanager
def watching() -> Iterator[Callable[[Sweep], None]]:
    """An `on_progress` that writes to standard error."""
    console, due, started = Console(stderr=True), 0.0, False

    def show(sweep: Sweep) -> None:
        nonlocal due, started
        if not started:
            started = True
            for line in sweep.forecast():
                typer.echo(line, err=True)
        if sweep.checking:
            typer.echo(f"Checking {sweep.checking}...", err=True)
        elif console.is_terminal:
            bar = ProgressBar(sweep.size, len(sweep.having("done") + sweep.having("failed")), width=30)
            head = Table.grid(padding=(0, 1))
            head.add_row(bar, Text(_summary(sweep)))
            lines = [
                f"{run.game} {run.condition} seed {run.seed}: {describe(run.result) if run.result else 'starting'}"
                for run in sweep.having("running")[:MAX_LINES]
            ]
            live.start()
            live.update(Group(head, *(Text(line, no_wrap=True, overflow="ellipsis") for line in lines)), refresh=True)
        elif time.monotonic() >= due:
            due = time.monotonic() + LOG_INTERVAL
            typer.echo(_summary(sweep), err=True)

    live = Live(console=console, transient=True, auto_refresh=False)
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(live.stop)
            yield show
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes the sweep.", err=True)
        raise typer.Exit(130) from None


def conclude(sweep: Sweep) -> None:
    """Print the report and where the sweep stands. A run that failed is an error."""
    if sweep.report is not None:
        Console().print(sweep.report.table())
    typer.echo(f"{_summary(sweep)}. The runs are in {sweep.out}")
    if sweep.report is not None:
        typer.echo(f"The report is {sweep.report.path}")
    if sweep.notice:
        typer.echo(f"{sweep.notice} Change --max-cost to go on.", err=True)
    if failed := sweep.having("failed"):
        lines = [f"  {run.folder.name}: {run.error}" for run in failed[:MAX_LINES]]
        lines += [f"  and {len(failed) - MAX_LINES:,} more, in plan.json"] * (len(failed) > MAX_LINES)
        head = f"{len(failed):,} of {len(sweep.runs):,} runs failed. The same command tries them again."
        raise RuntimeError("\n".join([head, *lines]))


def _summary(sweep: Sweep) -> str:
    counts = Counter(run.status for run in sweep.runs)
    parts = [f"{counts['done']:,}/{sweep.size:,} runs done"]
    parts += [f"{counts[status]:,} {status}" for status in ("running", "unfinished", "failed") if counts[status]]
    if sweep.cost != 0 or sweep.max_cost:
        cap = f" of ${sweep.max_cost:,.2f}" if sweep.max_cost else ""
        parts.append("cost unknown" if sweep.cost is None else f"cost ${sweep.cost:,.2f}{cap}")
    return ", ".join(parts)


def show_plan(sweep: Sweep) -> None:
    table = Table("condition", "runs", "done", "to resume", "new", box=None, pad_edge=False)
    counts: dict[str, Counter[str]] = {}
    for run in sweep.runs:
        counts.setdefault(run.condition, Counter())[run.status] += 1
    for condition, count in counts.items():
        numbers = count.total(), count["done"], count["unfinished"] + count["failed"], count["new"]
        table.add_row(Text(condition), *(f"{number:,}" for number in numbers))
    for search in sweep.unchosen:
        table.add_row(Text(f"search: {search.description}"), *map(str, (search.runs, 0, 0, search.runs)))
    Console().print(table)
    games = Counter(
        game for game, _ in dict.fromkeys((run.game, run.counted_game.partition(" batch ")[0]) for run in sweep.runs)
    )
    names = [game if count == 1 else f"{game} ({count:,} seeds)" for game, count in games.items()]
    seeds = list(dict.fromkeys(str(run.seed) for run in sweep.runs))
    for axis, number, values in (("games", games.total(), names), ("seeds", len(seeds), seeds)):
        typer.echo(f"{axis} ({number:,}): {' '.join(values[:30])}{' ...' * (len(values) > 30)}")
    typer.echo(f"{_summary(sweep)}. The runs would go in {sweep.out}")
    for line in (*sweep.forecast(), *sweep.detectable):
        typer.echo(line)
    if sweep.notice:
        typer.echo(f"Not ready to run: {sweep.notice}", err=True)
