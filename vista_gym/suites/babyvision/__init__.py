"""BabyVision: one picture, one question, one answer."""

from vista_gym.suites.babyvision.env import BabyVisionEnv

__all__ = ["BabyVisionEnv"]
