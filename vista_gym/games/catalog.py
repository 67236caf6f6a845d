"""The built-in games' names and versions."""

NAMES = ("slide", "flip", "echo", "recall", "rules")

VERSION = "1"
"""The first version of every game. A seed's frames and baselines never change within a version."""


def versions(name: str) -> tuple[str, ...]:
    """A game's versions, as its `Task` names them. They are those of the ids -v0, -v1 and so on."""
    return (VERSION, "2") if name == "rules" else (VERSION,)
