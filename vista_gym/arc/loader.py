"""Running a game's source against a chosen arcengine, with random generators of its own."""

import builtins
import random
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from vista_gym.arc.files import GameSource


class GameModule:
    """A game's module. Its `import arcengine` finds `engine`.

    Its `random` and `numpy.random` are private, so a game that draws from the global generators (lf52 does) repeats
    under a seed, in any thread, and leaves the user's generators alone.
    """

    def __init__(self, source: GameSource, engine: ModuleType) -> None:
        self._engine = engine
        self.python_random, self.numpy_random = random.Random(0), np.random.RandomState(0)
        numpy_random = _rebound(np.random, self.numpy_random)
        self._private = {
            "random": _rebound(random, self.python_random),
            "numpy": _copied(np, random=numpy_random),
            "numpy.random": numpy_random,
        }
        self.names: dict[str, Any] = {
            # dataclasses looks a class's module up in sys.modules, so the name must be one that is there.
            "__name__": __name__,
            "__builtins__": {**vars(builtins), "__import__": self._import},
        }
        exec(_compile(source.text, source.filename), self.names)

    def seed(self, seed: int) -> None:
        self.python_random.seed(seed)
        self.numpy_random.seed(seed % 2**32)

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        package, dot, rest = name.partition(".")
        if package == "arcengine" and not level:
            module = __import__(self._engine.__name__ + dot + rest, fromlist=fromlist)
            return module if fromlist else self._engine
        module = __import__(name, globals, locals, fromlist, level)
        return self._private.get(module.__name__, module)


@lru_cache(maxsize=64)
def _compile(text: str, filename: str) -> CodeType:
    return compile(text, filename, "exec", dont_inherit=True)


def _copied(module: ModuleType, **changes: Any) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module), **changes)
    return copy


def _rebound(module: ModuleType, generator: object) -> ModuleType:
    """A copy of a module whose functions draw from `generator`."""
    return _copied(module, **{name: getattr(generator, name) for name in module.__all__ if hasattr(generator, name)})
