"""Curves: the score against the one number in which some conditions differ."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image

from vista_agents.tools.results import spread
from vista_gym.outputs.conditions import make_labels
from vista_gym.outputs.reports import plots
from vista_gym.outputs.reports.figures import Section, Summary
from vista_gym.outputs.video import frame_image
from vista_gym.outputs.viewer.axes import Axis, tick
from vista_gym.runs.folder import RunFolder
from vista_gym.views import is_undamaged, undamaged
from vista_renderers import renderer_spec

MAX_CURVES = 12
"""For each section. A sweep over several numbers at once has a curve for every choice of the others."""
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


@dataclass(frozen=True, eq=False)
class Curve:
    """Conditions that differ only in the number `setting` and in their agent."""

    section: Section
    setting: str
    """Its dotted name, such as `renderer.noise`."""
    context: str
    """What tells this curve from the section's others of the same setting."""
    lines: Sequence[Line]

    @property
    def name(self) -> str:
        return re.sub(r"^((agent|env_args|renderer)\.)+", "", self.setting)

    @property
    def title(self) -> str:
        return f"{self.section.metric} against {self.name}" + f" ({self.context})" * bool(self.context)

    @property
    def is_dose(self) -> bool:
        """Whether the values have an order. Those of a seed have none, so its points are never joined."""
        return not self.setting.endswith((".seed", "_seed"))

    @property
    def is_of_view(self) -> bool:
        return self.setting.startswith("renderer.")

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
        return plots.axis_of((summary.score for summary in summaries), self.chance[1] if self.chance else 0)

    @cached_property
    def chance(self) -> tuple[str, float] | None:
        """What stands for chance, and its score: guessing, or else the agent `random`, or else finishing no level."""
        questions = [question for line in self.lines for _, summary in line.points for question in summary.questions]
        if chances := [question.chance for question in questions if question.chance is not None]:
            return "chance (guessing)", fmean(chances)
        if scores := [s.score.value for s in self.section.scored if s.score and _is_random(s)]:
            return "chance (random agent)", fmean(scores)
        return ("chance (no level finished)", 0.0) if self.section.suite.arc_rules else None

    @cached_property
    def thumbnails(self) -> dict[float, Image.Image]:
        """For some values of a view, the opening frame of a run. Where it can be, it is of one game and seed."""
        thumbnails = {}
        for value in spread(self.values, MAX_THUMBNAILS) if self.is_of_view else ():
            rows = [row for line in self.lines for at, summary in line.points if at == value for row in summary.rows]
            row = min(rows, key=lambda row: (not row.entry.played, row.game, row.entry.seed or 0))
            try:
                with RunFolder(row.entry.folder) as run:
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
    for (setting, fixed), by_agent in list(groups.items())[:MAX_CURVES]:
        rivals = [other for name, other in groups if name == setting]
        context = make_labels([dict(other) for other in rivals])[rivals.index(fixed)] if rivals[1:] else ""
        lines = []
        for agent, points in by_agent.items():
            number = agents.index(agent)  # An agent has one colour in all of a section's figures.
            reference = _in_undamaged_view(points, section.scored) if setting.startswith("renderer.") else None
            lines.append(Line(names[number], plots.colour(number), sorted(points, key=lambda p: p[0]), reference))
        curves.append(Curve(section, setting, context, lines))
    return curves


def _in_undamaged_view(points: Points, candidates: Iterable[Summary]) -> Summary | None:
    """The condition that differs from a line's only in that its view has no damage.

    Where the line varies a setting of the plain view itself, such as its scale, that is the view with its defaults.
    """

    def view(each: Summary) -> Mapping[str, Any]:
        return next((row.entry.spec.settings.renderer or {} for row in each.rows if row.entry.spec), {})

    def rest(each: Summary) -> Settings:
        return tuple(item for item in each.condition.settings if not item[0].startswith("renderer."))

    plain, *others = (undamaged(view(summary)) for _, summary in points)
    if any(other != plain for other in others):
        with contextlib.suppress(ValueError, TypeError):  # The renderer is not installed, or has no defaults.
            others = [renderer_spec({"name": plain.get("name")})]
    alike = (other for other in candidates if rest(other) == rest(points[0][1]) and is_undamaged(view(other)))
    return next((other for other in alike if [undamaged(view(other))] * len(others) == others), None)


def _is_random(summary: Summary) -> bool:
    return ("agent.name", '"random"') in summary.condition.settings
