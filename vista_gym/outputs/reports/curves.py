"""Curves: the score against the one number in which some conditions differ."""

from __future__ import annotations

import base64
import io
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from vista_agents.tools.results import spread
from vista_gym.outputs.conditions import make_labels
from vista_gym.outputs.psychometric import BreakingPoint
from vista_gym.outputs.reports import plots
from vista_gym.outputs.reports.breaking import ScoreFit, chance_in
from vista_gym.outputs.reports.figures import Section, Summary
from vista_gym.outputs.video import frame_image
from vista_gym.outputs.viewer.axes import Axis, tick
from vista_gym.runs.folder import RunFolder
from vista_gym.views import is_dose, is_reference, reference_views
from vista_renderers import renderer_spec

MAX_CURVES = 12
"""The most that are drawn for a section. A sweep over several numbers has a curve for each choice of the others."""
MAX_THUMBNAILS = 9
THUMBNAIL_PIXELS = 128

type Settings = tuple[tuple[str, str], ...]
type Points = Sequence[tuple[float, Summary]]


class Line(NamedTuple):
    """One agent's conditions by their value of the setting, lowest first, and that agent in the undamaged view."""

    agent: str
    colour: str
    points: Points
    undamaged: Summary | None
    chance: tuple[str, float] | None
    """What stands for chance, and its score."""
    settings: Settings
    """Those of the agent and the view that all its conditions share."""
    fit: ScoreFit | None = None
    breaks: BreakingPoint | None = None
    """Both are there if the setting is a dose of a view, and chance is known."""


@dataclass(frozen=True, eq=False)
class Curve:
    """Conditions that differ only in the number `setting` and in their agent.

    One that `compares` seeing with playing has two lines for each agent: of the probe, and of `section`.
    """

    section: Section
    setting: str
    context: str
    """What tells it from the section's other curves of this setting."""
    lines: Sequence[Line]
    compares: bool = False

    @property
    def name(self) -> str:
        return re.sub(r"^((agent|env_args|renderer)\.)+", "", self.setting)

    @property
    def metric(self) -> str:
        return f"accuracy %, and {self.section.metric}" if self.compares else self.section.metric

    @property
    def title(self) -> str:
        subject = "Seeing and playing" if self.compares else self.metric
        return f"{subject} against {self.name}" + f" ({self.context})" * bool(self.context)

    @property
    def is_dose(self) -> bool:
        """Whether the values have an order. If not, the points are never joined."""
        return is_dose(self.setting)

    @property
    def is_of_view(self) -> bool:
        return self.setting.startswith("renderer.")

    def path(self, line: Line) -> list[tuple[float, float]]:
        """The places on the x axis and the scores of a line's fitted curve, or else of its points."""
        if not (line.fit and line.breaks and line.breaks.is_known):
            return [(self.at(value), summary.score.value) for value, summary in line.points if summary.score]
        ends = line.points[0][0], line.points[-1][0]
        values = (np.geomspace(*ends, 100) if self.x.log else np.linspace(*ends, 100)).tolist()
        return list(zip(map(self.at, values), line.fit.in_units(values), strict=True))

    def band(self, line: Line) -> tuple[float, float, float] | None:
        """The places on the x axis of a line's breaking point and of its interval's ends, if it has one."""
        if line.breaks is None or line.breaks.value is None:
            return None
        low, high = line.breaks.low, line.breaks.high
        return self.at(line.breaks.value), 0 if low is None else self.at(low), 100 if high is None else self.at(high)

    @cached_property
    def values(self) -> list[float]:
        return sorted({value for line in self.lines for value, _ in line.points})

    @cached_property
    def x(self) -> Axis:
        return plots.axis_through(self.values) if self.is_dose else Axis((0, len(self.values) - 1))

    def at(self, value: float) -> float:
        """How far along the x axis a value is, from 0 to 100."""
        return self.x.at(value if self.is_dose else self.values.index(value))

    @property
    def ticks(self) -> dict[float, str]:
        """The labels of the values that are far enough apart for one each, by their place on the x axis."""
        ticks: dict[float, str] = {}
        for value in self.values:
            if not ticks or self.at(value) - max(ticks) >= 9:
                ticks[self.at(value)] = tick(value) if self.is_dose else str(value)
        return ticks

    @cached_property
    def y(self) -> Axis:
        summaries = [each for line in self.lines for each in (line.undamaged, *(s for _, s in line.points)) if each]
        return plots.axis_of((summary.score for summary in summaries), *self.chances.values())

    @property
    def chances(self) -> dict[str, float]:
        """The score of each thing that stands for chance."""
        return dict(line.chance for line in self.lines if line.chance)

    @cached_property
    def thumbnails(self) -> dict[float, Image.Image]:
        """For some values of a view, the opening frame of one of the runs as that view draws it."""
        thumbnails, summaries = {}, {value: summary for line in self.lines for value, summary in line.points}
        rows = (row for summary in summaries.values() for row in summary.rows)
        shown = min(rows, key=lambda row: (not row.entry.played, row.game, row.entry.seed or 0)).entry.folder
        for value in spread(self.values, MAX_THUMBNAILS) if self.is_of_view else ():
            try:
                with RunFolder(shown, _view_of(summaries[value])) as run:
                    picture = frame_image(run.memory, 0, -1).convert("RGB")
            except (OSError, ValueError, LookupError, RuntimeError):  # The memory or the renderer is not here.
                continue
            # Without smoothing, which would average noise away.
            width, height = (max(1, side * THUMBNAIL_PIXELS // max(picture.size)) for side in picture.size)
            thumbnails[value] = picture.resize((width, height), Image.Resampling.NEAREST)
        return thumbnails

    def thumbnail_url(self, value: float) -> str:
        self.thumbnails[value].save(file := io.BytesIO(), "PNG")
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def find_curves(section: Section) -> list[Curve]:
    """A curve for each numeric setting that takes two or more values while all else, but the agent, stays the same."""
    found: dict[tuple[str, Settings], dict[Settings, list[tuple[float, Summary]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for summary in section.scored:
        for name, text in summary.condition.settings:
            if type(value := json.loads(text)) in (int, float):
                others = [item for item in summary.condition.settings if item[0] != name]
                agent = tuple(item for item in others if item[0].startswith(("agent.", "label", "stage", "prompt")))
                found[name, tuple(item for item in others if item not in agent)][agent].append((value, summary))
    groups = {
        key: kept for key, lines in found.items() if (kept := {a: p for a, p in lines.items() if len(dict(p)) > 1})
    }
    agents = list(dict.fromkeys(agent for lines in groups.values() for agent in lines))
    names = make_labels([dict(agent) for agent in agents], always=["agent.name", "agent.model"])
    curves = []
    for (setting, fixed), by_agent in groups.items():
        rivals = [other for name, other in groups if name == setting]
        context = make_labels([dict(other) for other in rivals])[rivals.index(fixed)] if rivals[1:] else ""
        chance = chance_in(section.suite, (s for points in by_agent.values() for _, s in points), section.scored)
        lines = []
        for agent, points in by_agent.items():
            number = agents.index(agent)  # An agent has one colour in all of a section's figures.
            shared = tuple(item for item in (*agent, *fixed) if item[0].startswith(("agent.", "label", "renderer.")))
            line = Line(names[number], plots.colour(number), sorted(points, key=lambda p: p[0]), None, chance, shared)
            lines.append(
                _measured_against_undamaged(line, setting, section) if setting.startswith("renderer.") else line
            )
        curves.append(Curve(section, setting, context, lines))
    return curves


def compare_seeing_with_playing(curves: Sequence[Curve]) -> list[Curve]:
    """For each curve of games, a figure of the agents that also have a curve of questions against the same dose."""
    of_questions = (curve for curve in curves if curve.section.suite.questions)
    seeing = {(curve.setting, line.settings): line for curve in of_questions for line in curve.lines if line.breaks}
    figures = []
    for curve in (curve for curve in curves if not curve.section.suite.questions):
        lines: list[Line] = []
        for playing in curve.lines:
            if playing.breaks and (seen := seeing.get((curve.setting, playing.settings))):
                for line, doing in ((seen, "seeing"), (playing, "playing")):
                    lines.append(line._replace(agent=f"{playing.agent}, {doing}", colour=plots.colour(len(lines))))
        figures += [replace(curve, lines=lines, compares=True)] if lines else []
    return figures


def _measured_against_undamaged(line: Line, setting: str, section: Section) -> Line:
    """The line of a view's setting, with the condition whose view has no damage, and with its fit."""

    def rest(each: Summary) -> Settings:
        return tuple(item for item in each.condition.settings if not item[0].startswith("renderer."))

    alike = [other for other in section.scored if rest(other) == rest(line.points[0][1])]
    references = reference_views([_view_of(summary) for _, summary in line.points], setting)
    matches = ([other for other in alike if is_reference(_view_of(other), view)] for view in references)
    undamaged = next(filter(None, matches), [])
    line = line._replace(undamaged=next(iter(undamaged), None))
    if not (line.chance and is_dose(setting)):
        return line
    damaged = [(value, summary) for value, summary in line.points if not any(summary is other for other in undamaged)]
    # Several spellings of the undamaged view may have had the same questions, which count once.
    largest = sorted(undamaged, key=lambda summary: len(summary.game_scores))[-1:]
    span = line.points[0][0], line.points[-1][0]
    fit = ScoreFit([*((None, summary) for summary in largest), *damaged], section.suite, line.chance[1], span, setting)
    return line._replace(fit=fit, breaks=fit.breaking_point())


def _view_of(summary: Summary) -> Mapping[str, Any]:
    """A condition's view. A game that has its own pictures, and no view, has what `image` stands for."""
    return next(row.entry.spec.settings.renderer for row in summary.rows if row.entry.spec) or renderer_spec("image")
