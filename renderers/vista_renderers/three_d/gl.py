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
from typing import IO, Any, cast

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
    red, green, blue, _ = np.moveaxis(_client.call("ids", camera, heights, shift), -1, 0)
    return red + 256 * green.astype(np.uint16), blue


def draw_lit(camera: Camera, heights: Floats, grid: Grid) -> NDArray[np.uint8]:
    """The lit scene on nothing, as premultiplied RGBA."""
    return _client.call("lit", camera, heights, grid)


class _Worker:
    """The subprocess. It ends by itself when its input closes, so it cannot outlive a killed parent."""

    def __init__(self) -> None:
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
        self.requests, self.replies = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        self.has_drawn = False

    def ask(self, request: tuple[Any, ...]) -> NDArray[np.uint8]:
        try:
            pickle.dump(request, self.requests)
            self.requests.flush()
            reply: NDArray[np.uint8] = pickle.load(self.replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.log.seek(0)
            lines = self.log.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else f"exit code {self.process.wait()}"
            problem = "The process that draws the 3D view stopped." if self.has_drawn else NO_GL
            raise RuntimeError(f"{problem} Cause: {cause}") from None
        self.has_drawn = True
        return reply

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self.requests, self.replies, self.log):
            with suppress(OSError):
                file.close()

    def disown(self) -> None:
        """In a forked child, let go of the parent's worker without flushing anything into it."""
        for pipe in (self.requests, self.replies):
            cast(Any, pipe).raw.close()
        self.log.close()
        self.process.returncode = 0


class _Client:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.worker: _Worker | None = None

    def call(self, *request: Any) -> NDArray[np.uint8]:
        with self.lock:
            if self.worker and self.worker.process.poll() is not None:
                self.stop()
            self.worker = self.worker or _Worker()
            try:
                return self.worker.ask(request)
            except BaseException:
                self.stop()  # its unread reply would be taken for the next frame
                raise

    def stop(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.stop()

    def after_fork(self) -> None:
        if self.worker:
            self.worker.disown()
        self.lock, self.worker = threading.Lock(), None


_client = _Client()
atexit.register(_client.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_client.after_fork)
