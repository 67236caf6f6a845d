"""Views of a 64 by 64 game grid as text, a flat picture or a 3D scene, with clicks mapped back to cells."""

from vista_renderers.base import Renderer
from vista_renderers.both import Both
from vista_renderers.check import check_renderer
from vista_renderers.clutter import Clutter
from vista_renderers.composite import view_at, views_of
from vista_renderers.degrade import Degrade
from vista_renderers.draw import Draw
from vista_renderers.flat import Image2D, RawGrid
from vista_renderers.grid import PALETTE, as_grid
from vista_renderers.members import is_lossless, read_grid
from vista_renderers.perturb import Recolor, Reorient
from vista_renderers.png import to_png
from vista_renderers.registry import RendererLike, make_renderer, register_renderer, renderer_names, renderer_spec
from vista_renderers.resize import Resize
from vista_renderers.schedule import Schedule
from vista_renderers.skin import Skin
from vista_renderers.spaces import AnyOf, SharedText
from vista_renderers.text import TextGrid
from vista_renderers.three_d.isometric import Isometric
from vista_renderers.three_d.relief import Relief3D
from vista_renderers.three_d.scene import Scene3D

__all__ = [
    "PALETTE",
    "AnyOf",
    "Both",
    "Clutter",
    "Degrade",
    "Draw",
    "Image2D",
    "Isometric",
    "RawGrid",
    "Recolor",
    "Relief3D",
    "Renderer",
    "RendererLike",
    "Reorient",
    "Resize",
    "Scene3D",
    "Schedule",
    "SharedText",
    "Skin",
    "TextGrid",
    "as_grid",
    "check_renderer",
    "is_lossless",
    "make_renderer",
    "read_grid",
    "register_renderer",
    "renderer_names",
    "renderer_spec",
    "to_png",
    "view_at",
    "views_of",
]
