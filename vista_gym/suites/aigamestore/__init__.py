"""AI GameStore: ten keyboard games, a second at a time, scored against human players."""

from vista_gym.suites.aigamestore.env import AIGameStoreEnv

__all__ = ["AIGameStoreEnv"]
