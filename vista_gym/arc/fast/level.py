"""Levels whose searches read sprites' fields directly."""

from operator import attrgetter

from vista_gym.arc.fast.private import engine
from vista_gym.arc.fast.sprite import INVISIBLE, PIXEL_PERFECT, TANGIBLE, Sprite, size, view


class Level(engine.Level):
    def get_sprites_by_name(self, name: str) -> list[engine.Sprite]:
        return [s for s in self._sprites if (s._name if type(s) is Sprite else s.name) == name]

    def get_sprites_by_tag(self, tag: str) -> list[engine.Sprite]:
        return [s for s in self._sprites if tag in (s._tags if type(s) is Sprite else s.tags)]

    def get_sprite_at(
        self, x: int, y: int, tag: str | None = None, ignore_collidable: bool = False
    ) -> engine.Sprite | None:
        # The original's order goes stale when a layer changes, and games were tuned on that, so it is kept as it is.
        if self._need_sort or self._sorted_sprites is None or len(self._sorted_sprites) != len(self._sprites):
            layer = attrgetter("_layer" if {Sprite}.issuperset(map(type, self._sprites)) else "layer")
            self._sorted_sprites = sorted(self._sprites, key=layer, reverse=True)
            self._need_sort = False
        for s in self._sorted_sprites:
            if type(s) is not Sprite:
                return super().get_sprite_at(x, y, tag, ignore_collidable)
            if x < s._x or y < s._y or (tag is not None and tag not in s._tags):
                continue
            if s._scale == 1 and not s.rotation:
                if y >= s._y + len(s.pixels):  # `len` is far cheaper than `shape`, and settles most.
                    continue
                height, width = s.pixels.shape
            else:
                height, width = size(s)
            if (
                x < s._x + width
                and y < s._y + height
                and (ignore_collidable or s._interaction is TANGIBLE or s._interaction is INVISIBLE)
                and (s._blocking is not PIXEL_PERFECT or view(s)[y - s._y, x - s._x] != -1)
            ):
                return s
        return None
