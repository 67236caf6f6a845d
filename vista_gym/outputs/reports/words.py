"""Figures and cautions in words, the same in the terminal and on the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vista_gym.outputs.reports.figures import Pair, Section, Summary
from vista_gym.outputs.reports.rows import OUTCOMES, Row
from vista_gym.outputs.statistics import MAX_PAIRED, MIN_GAMES, Estimate, bounds_of
from vista_gym.outputs.viewer.formats import count, figure

MARK = "†"
BREAKING = "A fitted curve breaks, at its upright line, where it is half-way from the undamaged score to chance."
NATURAL_ENDS = ("win", "terminated", "truncated", "gave_up", "warmed_up")


class Tally(NamedTuple):
    """A table of counts, with a row for each condition."""

    title: str
    remark: str
    columns: list[str]
    rows: list[tuple[Summary, list[str]]]


def interval(estimate: Estimate | None, sign: str = "") -> str:
    if estimate is None:
        return ""
    return " to ".join(figure(end, sign) for end in estimate.interval) if estimate.interval else "too little data"


def p_value(pair: Pair) -> str:
    return "" if pair.p is None else "<0.001" if pair.p < 0.001 else f"{pair.p:.3f}"


def method(section: Section) -> str:
    """How the section's intervals were made, and what they generalise over."""
    unit, is_bounded = section.unit, bounds_of(section.suite) is not None
    name = "Student's t, which takes scores to be roughly normal"
    if is_bounded:
        is_binary = set(section.game_scores) <= {0, 100}
        name = "exact (Clopper-Pearson)" if is_binary else "Clopper-Pearson, extended to graded scores"
    repeats = "" if section.suite.questions else ", each scored by the mean of its runs"
    text = f"95% intervals are {name}. They generalise to other {unit}s drawn like these{repeats}."
    if section.pairs:
        text += f" Differences are paired by {unit} ({'MOVER' if is_bounded else 'paired t'}), and p is the exact sign "
        text += f"test of whether one side wins more {unit}s."
    if section.comparisons > 1:
        text += f" Both are corrected for {section.comparisons} comparisons (Bonferroni)."
    return text


def total(text: str, known: float, unknown_runs: int) -> str:
    """A sum over runs, of which some may have an unknown share."""
    if not unknown_runs:
        return text
    return f"{text} + {count(unknown_runs, 'run')} unknown" if known else "unknown"


def has_wins(section: Section) -> bool:
    """Whether the section's runs can be won."""
    return not (section.suite.sums_rewards or section.suite.questions)


def won(section: Section, summary: Summary) -> str:
    if not (any(row.entry.ran for row in summary.rows) and (games := size(section, summary))):
        return "n/a"
    return f"{100 * summary.won / games:.1f}%" if section.suite.won_as_percent else f"{round(summary.won, 2):g}/{games}"


def size(section: Section, summary: Summary) -> int:
    """How many games, or questions, a condition has."""
    if section.suite.questions:
        return len(summary.game_scores)
    return sum(not all(row.is_incomplete for row in rows) for rows in summary.runs.values())


def statuses(rows: Iterable[Row]) -> str:
    counts = Counter(row.entry.status for row in rows)
    return ", ".join(f"{n:,} {'stopped by a budget' if status == 'budget' else status}" for status, n in counts.items())


def tallies(section: Section) -> Iterator[Tally]:
    """What became of the questions, and what ended the contexts, where there is any of that to tell."""
    summaries = section.summaries.values()
    if graded := [summary for summary in summaries if summary.outcomes]:
        yield Tally(
            "answers",
            "Near misses, unreadable and capped answers count as wrong. Refused and unasked questions do not count.",
            ["% with near", *(name.replace("_", " ") for name in OUTCOMES)],
            [
                (s, [figure(s.score_with_near_misses) + MARK * s.provisional, *map(_known, s.outcomes.values())])
                for s in graded
            ],
        )
    if causes := sorted({cause for summary in summaries for cause in summary.context_ends or ()}):
        ends = [(summary, summary.context_ends) for summary in summaries]
        rows = [(s, [_known(None if counts is None else counts[cause]) for cause in causes]) for s, counts in ends]
        yield Tally("contexts ended by", "The number of contexts, in all of a condition's runs.", causes, rows)


def _known(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"


def cautions(section: Section) -> Iterator[str]:
    """What a reader must know before quoting this section's figures."""
    summaries = section.summaries.values()
    if incomplete := [summary.label for summary in summaries if any(row.is_incomplete for row in summary.rows)]:
        yield (
            f"{MARK} Incomplete: {'; '.join(incomplete)}. Questions that were not asked, or that the provider refused, "
            "are left out of scores and pairs."
        )
    if unsettled := [row for row in section.rows if not row.entry.settled]:
        blank = any(row.entry.result is None and row.score is not None for row in unsettled)
        yield (
            f"{MARK} Provisional: of {count(len(section.rows), 'run')}, {statuses(unsettled)}. "
            f"A run counts with its score so far{', and as 0 if it has no record' * blank}."
        )
    whole = [row for row in section.rows if row.entry.settled and not row.is_incomplete]
    reasons = Counter(row.entry.result.end_reason for row in whole if row.entry.result)
    if early := [f"{n:,} by {reason}" for reason, n in reasons.items() if reason not in NATURAL_ENDS]:
        yield f"Runs that were stopped count with the score they had reached: {', '.join(early)}."
    if left_out := [row for row in section.rows if row.score is None]:
        yield f"{count(len(left_out), 'run')} with no score (no record of play) cannot count in a mean score."
    if idle := [summary.label for summary in summaries if not any(row.entry.ran for row in summary.rows)]:
        yield f"Not played yet, and so without a score: {', '.join(idle)}."
    assumed = [row.entry.manifest.assumed_same for row in section.rows if row.entry.manifest]
    if causes := dict.fromkeys(cause.partition(",")[0] for each in assumed for one in each for cause in one.causes):
        yield f"{count(sum(map(bool, assumed)), 'run')} went on under assume_same: {'; '.join(list(causes)[:5])}."
    scored = {game for summary in summaries for game in summary.game_scores}
    if section.suite.questions:
        if lost := [row for row in section.rows if row.entry.played and not row.questions]:
            yield f"{count(len(lost), 'run')} with no readable memory cannot count, as that is where the answers are."
        if any(summary.outcomes.get("near_misses") for summary in summaries):
            yield "Some points just missed, so accuracy measures aim too. Compare views by “% with near” as well."
    elif unknown := sorted({row.game for row in section.rows if row.entry.played and row.score is not None} - scored):
        yield f"Left out of the mean score, as they lack a reference score: {', '.join(unknown)}."
    if section.is_partial:
        yield "Scores and wins are over the levels that the runs were set to play. They are not the official ones."
    if section.pool.is_warm_up and (short := sum(r.entry.settled and not r.has_won for r in section.rows)):
        yield f"{count(short, 'warm-up')} did not finish the levels, so those games have no forks."
    sizes = {s.score.games for s in summaries if s.score and not (s.score.interval or s.is_searched)}
    if any(size < MIN_GAMES for size in sizes):
        repeats = " A game's seeds are repeats, not more games." * any(len(s.rows) > len(s.runs) for s in summaries)
        yield f"Fewer than {MIN_GAMES} {section.unit}s are too little data for an interval.{repeats}"
    if any(size >= MIN_GAMES for size in sizes):
        yield "Equal scores on a scale without ends say nothing of their spread, so they have no interval."
    played = {frozenset(s.game_scores if section.suite.questions else s.runs) for s in summaries if not s.is_searched}
    if len(played - {frozenset()}) > 1:
        yield f"The conditions had different {section.unit}s. Compare them by the paired differences, on shared ones."
    if len(section.compared) > MAX_PAIRED:
        yield f"With over {MAX_PAIRED} conditions, each is paired with the first only."
    if section.suite.note:
        yield section.suite.note
