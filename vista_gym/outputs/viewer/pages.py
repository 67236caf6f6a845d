"""What the report and the replay share: escaped templates, and a page that may run only its own script."""

from __future__ import annotations

import base64
import hashlib
import html
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2

from vista_agents.storage.files import replacing
from vista_gym.outputs.breakdown import STUCK_ACTIONS
from vista_gym.outputs.viewer import axes, formats
from vista_renderers import renderer_spec

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).parents[1] / name / "assets" for name in ("viewer", "reports")]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
"""The files in the viewer's and the report's `assets`. Every value that fills one is escaped."""


def view_name(spec: Mapping[str, Any] | None) -> str:
    """A renderer's name, with the settings that are not its defaults.

    >>> view_name({"name": "degrade", "noise": 160.0, "blur": 0.0, "renderer": {"name": "3d"}})
    'degrade, noise 160, over 3d'
    """
    spec, defaults = spec or {}, {}
    with suppress(ValueError, TypeError):  # The renderer may not be installed here.
        defaults = renderer_spec({"name": spec.get("name")})
    words = [str(spec.get("name") or spec.get("class") or "")]
    for name, value in spec.items():
        if name == "renderer" and value != defaults.get(name) and isinstance(value, Mapping):
            words.append(f"over {view_name(value)}")
        elif name not in ("name", "class") and value != defaults.get(name) and isinstance(value, str | int | float):
            words.append(f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}")
    return "undamaged" if words == ["degrade"] else ", ".join(words)


TEMPLATES.globals.update(formats=formats, axes=axes, stuck_actions=STUCK_ACTIONS, view_name=view_name)


def fill_page(template: str, scripts: Sequence[str], **values: Any) -> Iterator[str]:
    """Fill one of the templates, in parts. The page may run those scripts and no other."""
    script = "".join(TEMPLATES.get_template(name).render() + "\n" for name in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return TEMPLATES.get_template(template).generate(script=script, script_digest=digest, **values)


def page_path(out: str | os.PathLike[str], name: str) -> Path:
    """Where a page goes: `out` if that is an `.html` file, else `name` in that folder."""
    path = Path(out).expanduser()
    if path.suffix.lower() in (".html", ".htm") and not path.is_dir():
        return path
    if path.is_file():
        raise ValueError(f"{path} is not a page. Give an .html file, or a folder for {name}.")
    return path / name


def write_page(path: Path, parts: Iterable[str]) -> None:
    with replacing(path) as draft, draft.open("x", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(parts)  # What fills a page was blanked as it was read: its packed frames must stay as they are.


def page_text(parts: Iterable[str]) -> str:
    """The page as `write_page` would store it, without the half characters that a model's words may have."""
    return "".join(parts).encode(errors="replace").decode()


def framed(page: str, title: str) -> str:
    """HTML that shows a whole page, and keeps its script and styles away from the notebook's."""
    return (
        f'<iframe sandbox="allow-scripts" title="{html.escape(title)}" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:760px;border:0"></iframe>'
    )
