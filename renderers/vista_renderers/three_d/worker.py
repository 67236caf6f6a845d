"""The subprocess that holds the GL context: it reads pickled requests from its input and writes pictures back."""

import os
import pickle
from typing import Any

import numpy as np
import pyrender
import trimesh
from numpy.typing import NDArray
from OpenGL import GL

from vista_renderers.grid import Grid
from vista_renderers.three_d.camera import Camera, Floats
from vista_renderers.three_d.gl import NOTHING
from vista_renderers.three_d.meshes import NORMALS, SUN, Triangles, id_scene, lit_scene


class Lens(pyrender.Camera):  # type: ignore[misc]
    """The projection onto a `Camera`'s window."""

    def __init__(self, camera: Camera, shift: tuple[float, float]) -> None:
        near, far = camera.distance / 10, camera.distance + 100
        super().__init__(znear=near, zfar=far)
        centre, half = camera.window
        x, y = centre / half + 2 * np.array(shift) / camera.size
        self.matrix = np.array(
            [
                [1 / half[0], 0, x, 0],
                [0, 1 / half[1], y, 0],
                [0, 0, (far + near) / (near - far), 2 * far * near / (near - far)],
                [0, 0, -1, 0],
            ]
        )

    def get_projection_matrix(self, width: int | None = None, height: int | None = None) -> Floats:
        return self.matrix


class ExactRenderer(pyrender.Renderer):  # type: ignore[misc]
    """Draws flat passes without multisampling, which would blend two ids into a third at every edge."""

    def _bind_and_draw_primitive(self, primitive: Any, pose: Any, program: Any, flags: int) -> None:
        if flags & pyrender.RenderFlags.FLAT:
            GL.glDisable(GL.GL_MULTISAMPLE)
        super()._bind_and_draw_primitive(primitive, pose, program, flags)


class Painter:
    """Answers the requests of `gl.draw_ids` and `gl.draw_lit`."""

    def __init__(self) -> None:
        self.screen = pyrender.OffscreenRenderer(1, 1)
        self.screen._renderer = ExactRenderer(1, 1)
        self.screen._renderer.dpscale = 1  # on macOS pyrender draws at twice the size and blends down

    def ids(self, camera: Camera, heights: Floats, shift: tuple[float, float]) -> NDArray[np.uint8]:
        scene = pyrender.Scene(bg_color=np.array([NOTHING % 256, NOTHING // 256, 0, 255]) / 255)
        return self._draw(scene, id_scene(heights), camera, shift, pyrender.RenderFlags.FLAT)

    def lit(self, camera: Camera, heights: Floats, grid: Grid) -> NDArray[np.uint8]:
        scene = pyrender.Scene(bg_color=np.zeros(4), ambient_light=np.full(3, 0.3))
        towards_sun = trimesh.geometry.align_vectors([0, 0, 1], SUN)  # type: ignore[no-untyped-call]
        scene.add(pyrender.DirectionalLight(intensity=3.1), pose=towards_sun)
        return self._draw(scene, lit_scene(heights, grid), camera, (0, 0), pyrender.RenderFlags.NONE)

    def _draw(
        self, scene: Any, parts: list[Triangles], camera: Camera, shift: tuple[float, float], flags: int
    ) -> NDArray[np.uint8]:
        def column(values: list[Any]) -> NDArray[np.float32]:
            spread = [np.broadcast_to(value, part.corners.shape) for value, part in zip(values, parts, strict=True)]
            return np.concatenate([array.reshape(-1, 3) for array in spread], dtype=np.float32)

        primitive = pyrender.Primitive(
            positions=column([part.corners for part in parts]),
            normals=column([NORMALS[part.face] for part in parts]),
            color_0=column([part.colors for part in parts]),
            material=pyrender.MetallicRoughnessMaterial(metallicFactor=0.0, roughnessFactor=1.0),
        )
        scene.add(pyrender.Mesh([primitive]))
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = camera.axes.T, camera.position
        scene.add(Lens(camera, shift), pose=pose)
        self.screen.viewport_width = self.screen.viewport_height = camera.size
        return np.ascontiguousarray(self.screen.render(scene, flags | pyrender.RenderFlags.RGBA)[0])


def main() -> None:
    # GL drivers print to standard output, so replies get a descriptor of their own.
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    painter = Painter()
    while requests.peek(1):
        method, *arguments = pickle.load(requests)
        pickle.dump(getattr(painter, method)(*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    main()
