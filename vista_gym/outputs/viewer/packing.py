"""One run as a page holds it. A replay has one of these, and a page that compares runs has one for each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from vista_agents.tools.results import scaled_sizes
from vista_gym.memory.reader import Memory
from vista_gym.memory.turn import Turn
from vista_gym.outputs.breakdown import Breakdown, context_sizes, sum_of_part
from vista_gym.outputs.usage import usage_of
from vista_gym.outputs.viewer import blobs as limits
from vista_gym.outputs.viewer.axes import ContextPlot, plot_context
from vista_gym.outputs.viewer.blobs import Blobs, PageFull
from vista_gym.outputs.viewer.cards import TURNS_PER_BLOB, Cards
from vista_gym.outputs.viewer.frames import Painter, StillCache, pack_grids, pack_stills
from vista_gym.outputs.viewer.pages import fill_page
from vista_gym.outputs.viewer.turns import describe_turns, game_marks
from vista_gym.runs.folder import RunFolder
from vista_gym.runs.records import Result
from vista_gym.suites.record import mean_of_repeats
from vista_gym.suites.registry import find_suite

SCRIPTS = ("browser.js", "film.js", "painters.js", "screen.js", "timeline.js", "cards.js", "player.js")
"""What a replay and a comparison share."""
LISTED_STRETCHES = LISTED_SIZES = 5
LIVE_STILL_BYTES = 25_000_000
"""The most for a followed grid game's stills, since the browser loads each new page whole."""


class Stretch(NamedTuple):
    """Turns in which the agent was stuck, and what their requests took."""

    first: int
    last: int
    level: int | None
    tokens: int | None
    cost: float | None


class UsagePanel:
    """A run's usage as its page shows it."""

    def __init__(self, run: RunFolder, turns: Sequence[Turn]) -> None:
        table = usage_of(run, turns)
        self.breakdown = Breakdown.of(run, turns, table)
        self._rows, self._turns, self._result = table.rows, turns, run.result

    def longest_stretches(self) -> list[Stretch]:
        stuck = self.breakdown.repeats.stuck if self.breakdown.repeats else ()
        longest = sorted(stuck, key=lambda ends: ends[0] - ends[1])[:LISTED_STRETCHES]
        return [self._stretch(first, last) for first, last in longest]

    def context_plot(self) -> ContextPlot | None:
        return plot_context(context_sizes(self._rows))

    def _stretch(self, first: int, last: int) -> Stretch:
        rows = [row for row in self._rows if first - 1 <= row.turn < last]  # A request leads to the next turn.
        tokens = sum_of_part([row.tokens for row in rows], self._result.tokens)
        cost = sum_of_part([row.cost for row in rows], self._result.cost)
        return Stretch(first, last, self._turns[first].level, tokens, cost)


@dataclass(frozen=True)
class PackedRun:
    """What a template shows of a run, and the blobs from which the page's script draws the rest."""

    run: RunFolder
    turns: Sequence[Turn]
    result: Result
    blobs: Blobs
    index: int
    """The blob that lists the turns, and says what the other blobs hold."""
    usage: UsagePanel | None
    notices: Sequence[str]
    has_notes: bool
    renderer: Any
    """What draws its frames in place of the agent's renderer, if anything does."""

    @property
    def game(self) -> str:
        return game_name(self.run)

    @property
    def metric(self) -> str:
        suite = find_suite(self.run.task.suite)
        if self.result.is_partial:
            return f"played {suite.metric}"
        return suite.metric if suite.game_score is mean_of_repeats else "raw score"

    @property
    def true_rules(self) -> str | None:
        describe = find_suite(self.run.task.suite).true_rules
        return describe(self.run.task.name, self.turns) if describe else None


def game_name(run: RunFolder) -> str:
    return find_suite(run.task.suite).game_name(run.task.name, run.settings.env_args, run.settings.seed)


def pack_run(
    run: RunFolder,
    renderer: Any,
    *,
    runs_on_page: int = 1,
    order: Sequence[int] | None = None,
    cache: StillCache | None = None,
    still_bytes: int | None = None,
) -> PackedRun:
    """Read a run, and pack it into its share of a page.

    Args:
        order: The turns whose stills are wanted, best first. The standard picture stands in for those that do not fit.
        cache: What a followed run keeps between its pages. Its newest turns then come first.
        still_bytes: The most for a grid game's stills, given an `order`. By default, all the room that is left.
    """
    notices = [] if renderer is None else ["This is drawn by another renderer than the agent's."]
    if not len(run.memory):
        raise ValueError(f"{run.folder} has no frame yet: its run stopped before the game began.")
    notices = notices or list(filter(None, [run.view_change()]))
    try:
        _ = run.memory.renderer
    except ValueError:
        notices += ["The agent's renderer is not installed here, so this is the standard picture."] * (renderer is None)
        renderer = renderer or "image"
    try:
        return _pack(run, renderer, notices, Blobs(limits.MAX_BYTES // runs_on_page), order, cache, still_bytes)
    except PageFull:
        if renderer is not None or run.memory.is_lossless:
            raise
        # Noise does not compress, so a long run's pictures fit on no page.
        notices = ["The agent's pictures are too large for one page, so this is the standard, undamaged picture."]
        return _pack(run, "image", notices, Blobs(limits.MAX_BYTES // runs_on_page))


def _pack(
    run: RunFolder,
    renderer: Any,
    notices: list[str],
    blobs: Blobs,
    order: Sequence[int] | None = None,
    cache: StillCache | None = None,
    still_bytes: int | None = None,
) -> PackedRun:
    as_seen, turns = renderer is None, run.memory.history()
    if (first := run.settings.first_level) > 1:
        notices = [*notices, f"This is a fork. The turns before level {first} are another run's, and do not count."]
    if cache:
        order, still_bytes = range(len(turns))[::-1], LIVE_STILL_BYTES
    with Memory.open(run.folder, renderer) as memory:
        cards = Cards(run.transcript, turns[-1].turn, blobs)
        painter = Painter(memory, turns)
        has_grids = memory.renderer is not None
        film = pack_grids(memory, turns, painter, blobs) if painter.in_page else {}
        if has_grids and not film and order is not None:
            with Memory.open(run.folder, "image") as standard:
                film = pack_grids(standard, turns, Painter(standard, turns), blobs)
            blobs.room = min(blobs.room, still_bytes or blobs.room)
        if not painter.in_page:
            film |= pack_stills(memory, turns, painter, cards.shown, blobs, order, cache)
        lines = describe_turns(memory, turns, painter, as_seen=as_seen)
    wanted = range(len(turns)) if order is None else order
    if "stills" in film and (left_out := sum(film["stills"][turn].count(None) for turn in wanted)):
        what = "animation frames" if order is None else "of the agent's pictures"
        why = "up with the run" if cache else f"to {limits.MAX_BYTES / 1e6:g} MB"
        why = "the report small; vista-gym view shows more" if still_bytes and not cache else why
        instead = " The standard, undamaged picture stands in for them." * ("painters" in film)
        notices.append(f"{left_out:,} {what} are left out, to keep {why}.{instead}")
    with suppress(KeyError, TypeError):  # A damaged line must not cost the page.
        sizes = [
            "{} by {} pixels at {} by {}".format(*size, *sent) for size, sent in scaled_sizes(run.transcript).items()
        ]
        notices += [
            f"The model got pictures of {', '.join(sizes[:LISTED_SIZES])}. Its calls are in those smaller pixels, and "
            "this page draws the frames at full size."
        ] * bool(sizes)
    if cards.skipped:
        notices.append(f"Lines of the transcript that cannot be read are left out: {cards.skipped:,}.")
    try:
        usage = UsagePanel(run, turns)
    except ValueError as error:  # The frames and the model's words are still worth seeing.
        usage = None
        notices.append(f"The usage is left out. {error}")
    marks = {kind: sorted(marked) for kind, marked in cards.marks.items()} | {"resume": cards.resumes}
    index = {
        "turns": lines,
        "film": film | {"views": painter.numbers},
        "marks": game_marks(turns) | marks,
        "stuck": usage.breakdown.repeats.stuck if usage and usage.breakdown.repeats else (),
        "notes": cards.notes,
        "chapter": TURNS_PER_BLOB,
        "chapters": cards.chapters,
        "fps": run.task.fps if 0 < run.task.fps < math.inf else 10,
        "asSeen": as_seen,
        "hasGrids": has_grids,
    }
    return PackedRun(run, turns, run.result, blobs, blobs.json(index), usage, notices, bool(cards.notes), renderer)


def replay_page(
    run: RunFolder,
    renderer: Any = None,
    *,
    report: str | None = None,
    live: str | None = None,
    cache: StillCache | None = None,
) -> Iterator[str]:
    """The parts of a run's replay.

    Args:
        report: The address of the run's place in a report, to link to.
        live: The version of a page that asks its server for the next one, or `""` for the last version.
        cache: As for `pack_run`.
    """
    scripts = (*SCRIPTS, "replay.js", *["follow.js"] * bool(live))
    return fill_page("replay.html", scripts, packed=pack_run(run, renderer, cache=cache), report=report, live=live)
