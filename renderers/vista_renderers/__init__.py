"""Views of a 64 by 64 game grid as text, a flat picture or a 3D scene, with clicks mapped back to cells."""

from vista_renderers.base import Renderer
from vista_renderers.check import check_renderer
from vista_renderers.flat import Image2D, RawGrid
from vista_renderers.grid import PALETTE, as_grid
from vista_renderers.perturb import Recolor, Reorient
from vista_renderers.png import to_png
from vista_renderers.registry import RendererLike, make_renderer, register_renderer, renderer_names, renderer_spec
from vista_renderers.text import SharedText, TextGrid
from vista_renderers.three_d.relief import Relief3D
from vista_renderers.three_d.scene import Scene3D

__all__ = [
    "PALETTE",
    "Image2D",
    "RawGrid",
    "Recolor",
    "Relief3D",
    "Renderer",
    "RendererLike",
    "Reorient",
    "Scene3D",
    "SharedText",
    "TextGrid",
    "as_grid",
    "check_renderer",
    "make_renderer",
    "register_renderer",
    "renderer_names",
    "renderer_spec",
    "to_png",
]
