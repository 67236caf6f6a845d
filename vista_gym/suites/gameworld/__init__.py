"""GameWorld: browser games with tasks, played by keyboard and mouse and scored from the game's own state."""

from vista_gym.suites.gameworld.env import GameWorldEnv

__all__ = ["GameWorldEnv"]
