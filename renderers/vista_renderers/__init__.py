"""Views of a 64 by 64 game grid as text, a flat picture or a 3D scene, with clicks mapped back to cells."""

from vista_renderers.base import Renderer
from vista_renderers.flat import Image2D, RawGrid
from vista_renderers.grid import PALETTE, as_grid
from vista_renderers.png import to_png
from vista_renderers.registry import RendererLike, make_renderer, register_renderer, renderer_names, renderer_spec
from vista_renderers.text import TextGrid

__all__ = [
    "PALETTE",
    "Image2D",
    "RawGrid",
    "Renderer",
    "RendererLike",
    "TextGrid",
    "as_grid",
    "make_renderer",
    "register_renderer",
    "renderer_names",
    "renderer_spec",
    "to_png",
]
