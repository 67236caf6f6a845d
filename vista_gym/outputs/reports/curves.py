"""Curves: the score against the one number in which some conditions differ."""

from __future__ import annotations

import base64
import io
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from PIL import Image

from vista_agents.tools.results import spread
from vista_gym.outputs.conditions import make_labels
from vista_gym.outputs.reports import plots
from vista_gym.outputs.reports.figures import Section, Summary
from vista_gym.outputs.video import frame_image
from vista_gym.outputs.viewer.pages import TEMPLATES
from vista_gym.runs.folder import RunFolder

FOLDER = "figures"
MAX_CURVES = 12
"""For each section. A sweep over several numbers at once has a curve for every choice of the others."""
MAX_THUMBNAILS = 9
THUMBNAIL_PIXELS = 128

type Figures = dict[Section, list[tuple[str, str]]]
"""Each section's figures: the file's path from the report, and its text."""
type Settings = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Curve:
    """Conditions that differ only in the number `setting` and in their agent."""

    setting: str
    """Its dotted name, such as `renderer.noise`."""
    context: str
    """What tells this curve from the section's others of the same setting."""
    lines: Mapping[str, Sequence[tuple[float, Summary]]]
    """For each agent, its conditions by their value of the setting, lowest first."""

    @property
    def name(self) -> str:
        return re.sub(r"^((agent|env_args|renderer)\.)+", "", self.setting)

    @property
    def values(self) -> list[float]:
        return sorted({value for line in self.lines.values() for value, _ in line})


def find_curves(section: Section) -> list[Curve]:
    """A curve for each numeric setting that takes two or more values while all else, but the agent, stays the same."""
    found: dict[tuple[str, Settings], dict[Settings, list[tuple[float, Summary]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for summary in section.summaries.values():
        for name, text in summary.condition.settings if summary.score else ():
            if type(value := json.loads(text)) in (int, float):
                others = [item for item in summary.condition.settings if item[0] != name]
                agent = tuple(item for item in others if item[0].startswith(("agent.", "label", "stage", "prompt")))
                found[name, tuple(item for item in others if item not in agent)][agent].append((value, summary))
    groups = {
        key: kept for key, lines in found.items() if (kept := {a: p for a, p in lines.items() if len(dict(p)) > 1})
    }
    agents = list(dict.fromkeys(agent for lines in groups.values() for agent in lines))
    names = dict(
        zip(agents, make_labels([dict(agent) for agent in agents], always=["agent.name", "agent.model"]), strict=True)
    )
    curves = []
    for (setting, fixed), lines in list(groups.items())[:MAX_CURVES]:
        rivals = [other for name, other in groups if name == setting]
        context = make_labels([dict(other) for other in rivals])[rivals.index(fixed)] if rivals[1:] else ""
        curves.append(
            Curve(setting, context, {names[a]: sorted(p, key=lambda point: point[0]) for a, p in lines.items()})
        )
    return curves


def draw_figures(sections: Sequence[Section]) -> Figures:
    """Each curve as SVG, with a name for its file."""
    figures: Figures = defaultdict(list)
    links: set[str] = set()
    for section in sections:
        # An agent has one colour in all of a section's figures.
        curves = find_curves(section)
        agents = list(dict.fromkeys(agent for curve in curves for agent in curve.lines))
        for curve in curves:
            name = f"{section.suite.name} {curve.name} {curve.context}".lower()
            stem = f"{FOLDER}/{re.sub(r'[^a-z0-9]+', '-', name).strip('-')[:80]}"
            choices = (f"{stem}-{number}.svg" if number > 1 else f"{stem}.svg" for number in count(1))
            link = next(choice for choice in choices if choice not in links)
            scores = [summary.score for line in curve.lines.values() for _, summary in line]
            svg = TEMPLATES.get_template("curve.svg").render(
                curve=curve,
                section=section,
                colours={agent: agents.index(agent) for agent in curve.lines},
                x=plots.axis_through(curve.values),
                y=plots.axis_of(scores),
                thumbnails=_thumbnails(curve) if curve.setting.startswith("renderer.") else {},
                plots=plots,
            )
            links.add(link)
            figures[section].append((link, svg))
    return figures


def _thumbnails(curve: Curve) -> dict[float, str]:
    """For each value, the opening view of a run as a data URL. Where it can be, it is of the same game and seed."""
    thumbnails = {}
    for value in spread(curve.values, MAX_THUMBNAILS):
        rows = [row for line in curve.lines.values() for at, summary in line if at == value for row in summary.rows]
        row = min(rows, key=lambda row: (not row.entry.played, row.game, row.entry.seed or 0))
        try:
            with RunFolder(row.entry.folder) as run:
                picture = frame_image(run.memory, 0, -1).convert("RGB")
        except (OSError, ValueError, LookupError, RuntimeError):  # The memory or the renderer is not here.
            continue
        # Without smoothing, which would average noise away.
        size = tuple(max(1, side * THUMBNAIL_PIXELS // max(picture.size)) for side in picture.size)
        picture.resize((size[0], size[1]), Image.Resampling.NEAREST).save(file := io.BytesIO(), "PNG")
        thumbnails[value] = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return thumbnails
