"""One frame of a built-in game in every view: `python docs/examples/side_by_side.py docs/images/views.png`."""

import sys
from itertools import chain

import gymnasium as gym
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from vista_gym.games import solve
from vista_renderers import Image2D, Recolor, Relief3D, Reorient, Scene3D, TextGrid

PANEL, GAP, CAPTION = 1024, 48, 168  # drawn at twice the final size
PAPER, INK, FAINT = "#f4f6fb", "#1c2440", "#59658a"


def font(family, size, weight="normal"):
    return ImageFont.truetype(font_manager.findfont(font_manager.FontProperties(family=family, weight=weight)), size)


def text_panel(text):
    """The text itself. The commonest number is faint here only so that the shapes show at this size."""
    rows = [line.split() for line in text.splitlines()]
    commonest = max(set(text.split()), key=text.split().count)
    panel = Image.new("RGB", (PANEL, PANEL), "white")
    draw, digits = ImageDraw.Draw(panel), font("DejaVu Sans Mono", 13, "bold")
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            place = (16 + (x + 0.5) * 15.5, 16 + (y + 0.5) * 15.5)
            draw.text(place, cell, "#b3bbd1" if cell == commonest else INK, digits, anchor="mm")
    return panel


def main(path="views.png"):
    env = gym.make("vista_gym:vista/gen-slide-v0", renderer="grid")
    env.reset(seed=3)
    for action in chain(*solve("slide", seed=3)[:-1]):  # on to the last level, which has the most to show
        grid, *_ = env.step(action)
    views = {
        ("text", "64 lines of 64 numbers"): TextGrid(),
        ("image", "flat, with grid lines"): Image2D(16),
        ("3d", "every cell visible, no OpenGL"): Relief3D(PANEL),
        ("3d-lit", "a live scene with a free camera"): Scene3D(PANEL),
        ("recolor + reorient", "around any other view"): Recolor(Reorient(Relief3D(PANEL)), seed=355),
    }
    sheet = Image.new("RGB", (len(views) * (PANEL + GAP) + GAP, GAP + PANEL + CAPTION + GAP), PAPER)
    draw, corners = ImageDraw.Draw(sheet), Image.new("L", (PANEL, PANEL))
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, PANEL, PANEL), 20, fill=255)
    for index, ((name, note), renderer) in enumerate(views.items()):
        seen, left = renderer.render(grid), GAP + index * (PANEL + GAP)
        sheet.paste(text_panel(seen) if isinstance(seen, str) else Image.fromarray(seen), (left, GAP), corners)
        centre, top = left + PANEL // 2, GAP + PANEL
        draw.text((centre, top + 92), name, INK, font("DejaVu Sans Mono", 76, "bold"), anchor="ms")
        draw.text((centre, top + 168), note, FAINT, font("DejaVu Sans", 56), anchor="ms")
    sheet.reduce(2).save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
