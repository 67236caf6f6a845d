"""The page of runs in a suite of questions. The nth question is shown on turn n - 1, and answered by turn n."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vista_gym.memory.reader import Memory
from vista_gym.outputs.viewer.cards import describe_call
from vista_gym.outputs.viewer.comparison import run_names
from vista_gym.outputs.viewer.frames import StillCache
from vista_gym.outputs.viewer.packing import SCRIPTS, PackedRun, pack_run
from vista_gym.outputs.viewer.pages import fill_page, view_name
from vista_gym.runs.folder import RunFolder
from vista_gym.suites.record import AnswerKey, Question
from vista_gym.suites.registry import find_suite
from vista_renderers.grid import SIDE


def has_questions(run: RunFolder) -> bool:
    return find_suite(run.task.suite).questions is not None


def questions_page(
    runs: Sequence[RunFolder],
    renderer: Any = None,
    *,
    report: str | None = None,
    live: str | None = None,
    cache: StillCache | None = None,
    still_bytes: int | None = None,
) -> Iterator[str]:
    """The page of the questions that all these runs have. The options are `replay_page`'s and `pack_run`'s."""
    suite = find_suite(runs[0].task.suite)
    assert suite.questions
    histories = [run.memory.history() for run in runs]
    asked = [
        {q.name: (turn, q) for turn, q in enumerate(suite.questions(turns) if turns else ())} for turns in histories
    ]
    shared = [name for name in asked[0] if all(name in own for own in asked)]
    keys = {name: suite.answer_key(name) if suite.answer_key else None for name in shared}
    missed_first = sorted(shared, key=lambda name: all(own[name][1].score != 0 for own in asked))
    sides, answers = [], []
    for run, own, turns in zip(runs, asked, histories, strict=True):
        order = [turn for name in missed_first if (turn := own[name][0]) < len(turns)]
        packed = pack_run(run, renderer, runs_on_page=len(runs), order=order, cache=cache, still_bytes=still_bytes)
        sides.append(packed)
        with Memory.open(run.folder, packed.renderer) as memory:
            answers.append(packed.blobs.json([_describe(packed, memory, *own[name], keys[name]) for name in shared]))
    counts = [Counter(_verdict(own[name][1]) for name in shared) for own in asked]
    verdicts = sorted(set().union(*counts), key=lambda verdict: (verdict not in ("right", "wrong"), verdict))
    views = [view_name(run.settings.renderer) for run in runs]
    return fill_page(
        "questions.html",
        (*(name for name in SCRIPTS if name != "player.js"), "questions.js", *["follow.js"] * bool(live)),
        sides=sides,
        answers=answers,
        names=views if len(set(views)) == len(runs) else run_names(*runs),
        counts=[{verdict: own[verdict] for verdict in verdicts} for own in counts],
        unshared=len({name for own in asked for name in own}) - len(shared),
        report=report,
        live=live,
    )


def _verdict(question: Question) -> str:
    """The suite's own outcome, or else what the score says."""
    if question.outcome:
        return "near miss" if question.near_miss else question.outcome
    return "not counted" if question.score is None else f"scored {question.score:g}" if question.score else "wrong"


def _describe(
    packed: PackedRun, memory: Memory, turn: int, question: Question, key: AnswerKey | None
) -> dict[str, Any]:
    """A question for the page's script. `cells` and `located` have the answer's cell, then the key's corners."""
    facts: dict[str, Any] = question._asdict() | {"turn": turn, "verdict": _verdict(question), "key": key and key.text}
    if turn >= len(packed.turns):
        return facts
    info = packed.turns[turn].info
    words = info.get("question") or info.get("observation_text")
    facts["words"] = describe_call(words) if isinstance(words, dict) else words
    if (view := memory.renderer_at(turn)) is not None:
        point = re.fullmatch(r"x=(\d+) y=(\d+)", question.answer)
        cells = [(int(point[1]), int(point[2])) if point else None]
        if key and key.square:
            x, y, facts["side"] = key.square
            ends = np.clip([[x, x + facts["side"] - 1], [y, y + facts["side"] - 1]], 0, SIDE - 1).tolist()
            cells += [(column, row) for column in ends[0] for row in ends[1]]
        grid = memory.frames(turn)[-1]
        located = (view.locate(grid, *cell) if cell and max(cell) < SIDE else None for cell in cells)
        facts |= {"cells": cells, "located": [place and list(map(float, place)) for place in located]}
    return facts
