"""A run as an animation, a video or an official recording."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vista_agents.protocols import require_extra
from vista_agents.storage.files import replacing
from vista_gym.memory.reader import Memory
from vista_gym.outputs.recordings.writing import write_recording
from vista_gym.runs.folder import RunFolder
from vista_renderers.grid import SIDE

SUFFIXES = (".gif", ".mp4", ".jsonl")
MAX_GIF_PIXELS = 2_000_000_000
"""A GIF is put together in memory, at a byte a pixel. This is some 7,600 frames of 512 by 512."""
MAX_SORTED_COLORS = 8192
"""Past this many colours, as in noise, Pillow's usual way of choosing a GIF's palette takes seconds a frame."""
REST = 0.2
"""Seconds for which the end of each turn is shown, at least."""
CELL = 14
"""Pixels for each cell of a text frame."""

type Shot = tuple[Image.Image, int]
"""A picture, and for how many ticks of the frame rate it stays."""


def export(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    renderer: object = None,
    fps: float | None = None,
    start: int = 0,
    end: int | None = None,
) -> Path:
    """Write a run to `out`, whose suffix chooses the format: `.gif`, `.mp4`, or `.jsonl` for an official recording.

    Pictures show turns `start` to `end`, as in a slice, through `renderer` or else as the agent saw them, at `fps` or
    else the game's own rate.
    """
    out = Path(out).expanduser()
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{out.name} must end in one of {', '.join(SUFFIXES)}, which chooses the format.")
    if fps is not None and not 1 <= fps <= 50:
        raise ValueError(f"fps must be from 1 to 50, not {fps}.")
    if suffix == ".jsonl" and (renderer, fps, start, end) != (None, None, 0, None):
        raise ValueError("A recording holds the whole run's grids, so it takes no renderer, fps or range of turns.")
    if suffix == ".mp4":
        require_extra("video", "imageio_ffmpeg")
    with RunFolder.open(folder, renderer) as run:
        if out.resolve() == (run.folder / "transcript.jsonl").resolve():
            raise ValueError(f"{out} is the run's own transcript. Choose another name.")
        turns, rate = range(len(run.memory))[start:end], fps or min(max(run.task.fps, 1), 50)
        if not turns:
            raise ValueError(f"There is nothing to export: the run's turns are 0 to {len(run.memory) - 1}.")
        with replacing(out) as draft:
            if suffix == ".jsonl":
                write_recording(run, draft)
            elif suffix == ".gif":
                _write_gif(run.memory, turns, rate, draft)
            else:
                _write_mp4(_shots(run.memory, turns, rate), rate, draft)
    return out


def _shots(memory: Memory, turns: range, fps: float) -> Iterator[Shot]:
    size = _size(memory, turns)
    for turn in turns:
        count = len(memory.frames(turn))
        for frame in range(count):
            picture = frame_image(memory, turn, frame)
            if picture.size != size:
                picture = ImageOps.pad(picture.convert("RGB"), size, Image.Resampling.NEAREST)
            yield picture, max(1, round(REST * fps)) if frame == count - 1 else 1


def _size(memory: Memory, turns: range) -> tuple[int, int]:
    """A size that holds the first picture of each view in these turns."""
    firsts = {id(memory.renderer_at(turn)): turn for turn in reversed(turns)}
    widths, heights = zip(*(frame_image(memory, turn, 0).size for turn in firsts.values()), strict=True)
    return max(widths), max(heights)


def frame_image(memory: Memory, turn: int, frame: int) -> Image.Image:
    """One frame as the memory's view shows it. A text is drawn as its characters."""
    shown = memory.show(turn, frame)
    if isinstance(shown, bytes):
        return Image.open(io.BytesIO(shown))
    try:
        cells = memory.read_pixels(turn, frame).astype(str)
    except ValueError:
        cells = None
    if cells is None or max(cells.shape) > 4 * SIDE:  # This text is no table of cells, so its characters are drawn.
        lines = [line[start : start + SIDE] for line in shown.splitlines() for start in range(0, len(line), SIDE)]
        cells = np.array([list(line.ljust(SIDE)) for line in (lines + [""] * SIDE)[:SIDE]])
    width = max(CELL, CELL * int(np.char.str_len(cells).max()) // 2)
    return Image.fromarray(np.block([[_glyph(str(cell), width) for cell in row] for row in cells]))


@cache
def _glyph(text: str, width: int) -> NDArray[np.uint8]:
    tile = Image.new("L", (width, CELL), 255)
    ImageDraw.Draw(tile).text((width / 2, CELL / 2), text, fill=0, font=ImageFont.load_default(10), anchor="mm")
    return np.asarray(tile)


def _write_gif(memory: Memory, turns: range, fps: float, path: Path) -> None:
    width, height = _size(memory, turns)
    frames = sum(turn.frame_count for turn in memory.history(turns.start, turns.stop))
    if frames * width * height > MAX_GIF_PIXELS:
        most = MAX_GIF_PIXELS // (width * height)
        raise ValueError(f"That is {frames:,} frames, and a GIF takes {most:,}. Export fewer turns, or an MP4.")

    def timed(picture: Image.Image, ticks: int) -> Image.Image:
        picture = picture.copy()  # No longer a PNG file, whose own notion of frames would be used.
        if picture.getcolors(MAX_SORTED_COLORS) is None:
            picture = picture.quantize(method=Image.Quantize.FASTOCTREE)
        picture.info["duration"] = 1000 * ticks / fps
        return picture

    # Pillow directly: imageio would hold every frame as RGB, and choose its colours afresh.
    pictures = (timed(*shot) for shot in _shots(memory, turns, fps))
    next(pictures).save(path, "GIF", save_all=True, append_images=pictures, loop=0)


def _write_mp4(shots: Iterator[Shot], fps: float, path: Path) -> None:
    import imageio.v2 as imageio

    with imageio.get_writer(path, fps=fps, quality=8, macro_block_size=2, ffmpeg_log_level="error") as video:
        for picture, ticks in shots:
            pixels = np.asarray(picture.convert("RGB"))
            # H.264 needs even sides, and would otherwise get them by resampling.
            pixels = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], mode="edge")
            for _ in range(ticks):
                video.append_data(pixels)
