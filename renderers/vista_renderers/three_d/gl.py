"""Drawing with pyrender, in one subprocess for each process that draws.

A GL context belongs to one thread, hangs a forked child, and is broken when another is deleted. Keeping it out of the
user's process rules out all three, and leaves their environment variables and their own GL code alone.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vista_renderers.grid import CELLS, Grid
from vista_renderers.three_d.camera import Camera, Floats

PLINTH = CELLS
NOTHING = CELLS + 1
TOP, LEFT, RIGHT, FRONT, BACK = range(5)

NO_GL = (
    "This 3D view needs OpenGL, which did not start. On Debian or Ubuntu, install libegl1 libgl1 libxrender1; macOS "
    "and Windows need a desktop session. The `3d` view needs no OpenGL at its default camera, at 512 or 1024 px."
)


def draw_ids(
    camera: Camera, heights: Floats, shift: tuple[float, float] = (0, 0)
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """For each pixel, the cell seen (row by row, or `PLINTH`, or `NOTHING`) and which face of it.

    A cell of height 0 has no block. `shift` moves the sample off each pixel's centre, in pixels.
    """
    red, green, blue, _ = np.moveaxis(_worker.ask("ids", camera, heights, shift), -1, 0)
    return red + 256 * green.astype(np.uint16), blue


def draw_lit(camera: Camera, heights: Floats, grid: Grid) -> NDArray[np.uint8]:
    """The lit scene on nothing, as premultiplied RGBA."""
    return _worker.ask("lit", camera, heights, grid)


class _Worker:
    """The subprocess, started when needed. It ends when its input closes, so it cannot outlive a killed parent."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: Any = None
        self.log: IO[bytes]

    def ask(self, *request: Any) -> NDArray[np.uint8]:
        with self.lock:
            if is_new := self.process is None or self.process.poll() is not None:
                self.start()
            try:
                pickle.dump(request, self.process.stdin)
                self.process.stdin.flush()
                reply: NDArray[np.uint8] = pickle.load(self.process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                self.log.seek(0)
                lines = self.log.read().decode(errors="replace").strip().splitlines()
                cause = lines[-1] if lines else f"exit code {self.process.wait()}"
                problem = NO_GL if is_new else "The process that draws the 3D view stopped."
                self.stop()
                raise RuntimeError(f"{problem} Cause: {cause}") from None
            except BaseException:
                self.stop()  # its unread reply would be taken for the next frame
                raise
            return reply

    def start(self) -> None:
        self.stop()
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(str(path) for path in sys.path if path)}
        if sys.platform == "linux":
            environment["PYOPENGL_PLATFORM"] = "egl"
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vista_renderers.three_d.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent, which may still want to draw its last frame
        )

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            process.wait()
            for file in (process.stdin, process.stdout, self.log):
                with suppress(OSError):
                    file.close()

    def disown(self) -> None:
        """In a forked child, let go of the parent's subprocess without flushing anything into it."""
        if self.process:
            for file in (self.process.stdin.raw, self.process.stdout.raw, self.log):
                file.close()
            self.process.returncode = 0
        self.lock, self.process = threading.Lock(), None


_worker = _Worker()
atexit.register(_worker.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_worker.disown)
