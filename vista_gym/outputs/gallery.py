"""One frame of a built-in game in the main views, on one sheet."""

from __future__ import annotations

import io
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from vista_agents.storage.files import write_file
from vista_gym.arc.env import ArcEnv
from vista_gym.games import solve
from vista_gym.outputs.video import frame_image
from vista_gym.wrappers.visual_memory import VisualMemory
from vista_renderers import Clutter, Degrade, Recolor, RendererLike, Reorient, Skin

PANEL, GAP, CAPTION, COLUMNS = 256, 8, 28, 4
PAPER = "#f4f6fb"
VIEWS: dict[str, RendererLike] = {
    "text": "text",
    "image": "image",
    "3d": "3d",
    "isometric": "isometric",
    "recolor around reorient": Recolor(Reorient("image"), seed=355),
    "skin": Skin(),
    "clutter": Clutter(),
    "clutter around skin, strength 1": Clutter(Skin(seed=1), seed=1, strength=1),
    "degrade, noise 120": Degrade(noise=120),
    "degrade, blur 6": Degrade(blur=6),
    "degrade, jpeg 1": Degrade(jpeg=1),
    "degrade, contrast 0.2": Degrade(contrast=0.2),
}


def write_gallery(path: Path) -> None:
    """Write the sheet, in the format that the suffix of `path` names."""
    across, down = PANEL + GAP, PANEL + CAPTION
    sheet = Image.new("RGB", (COLUMNS * across + GAP, len(VIEWS) // COLUMNS * down + GAP), PAPER)
    for index, (name, view) in enumerate(VIEWS.items()):
        left, top = GAP + index % COLUMNS * across, GAP + index // COLUMNS * down
        picture = ImageOps.pad(_last_level(view).convert("RGB"), (PANEL, PANEL), Image.Resampling.LANCZOS, PAPER)
        sheet.paste(picture, (left, top))
        place = (left + PANEL // 2, top + PANEL + 19)
        ImageDraw.Draw(sheet).text(place, name, "#1c2440", ImageFont.load_default(15), anchor="ms")
    sheet.save(file := io.BytesIO(), Image.registered_extensions()[path.suffix])
    write_file(path, file.getvalue())


def _last_level(view: RendererLike) -> Image.Image:
    with closing(VisualMemory(ArcEnv("gen-slide", renderer=view))) as env:
        env.reset(seed=3, options={"level": len(solve("slide", 3))})
        return frame_image(env.memory, 0, -1)
