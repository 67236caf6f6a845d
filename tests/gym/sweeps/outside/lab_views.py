"""A user's renderer and wrapper."""

import gymnasium as gym

from vista_renderers import RawGrid, register_renderer


class Plain(RawGrid):
    pass


register_renderer("lab-plain", Plain)


def short(env):
    return gym.wrappers.TimeLimit(env, 3)
