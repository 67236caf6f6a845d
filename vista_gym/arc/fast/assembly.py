"""Puts the faster classes in the place of the originals, throughout the private copy."""

from vista_gym.arc.fast.camera import Camera
from vista_gym.arc.fast.level import Level
from vista_gym.arc.fast.private import engine
from vista_gym.arc.fast.sprite import Sprite

__all__ = ["engine"]

for module in (engine, engine.base_game, engine.camera, engine.interfaces, engine.level, engine.sprites):
    vars(module).update({cls.__name__: cls for cls in (Camera, Level, Sprite) if cls.__name__ in vars(module)})
