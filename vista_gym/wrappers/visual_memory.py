"""The wrapper that records every frame."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym

from vista_gym.memory.reader import Memory
from vista_gym.memory.replay import replay
from vista_gym.memory.store import MANIFEST, RamStore, SqliteStore, Store
from vista_gym.memory.turn import Frames, encode_turn, plain
from vista_gym.wrappers.observations import FrameSource, contents_of
from vista_gym.wrappers.stack import describe_renderer, renderer_of, view_of
from vista_renderers.pictures import PictureView


class VisualMemory(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Keep every frame of every turn in `memory`, without loss.

    It stores `info["frames"]` where there is one, else the picture from `render()`, else the observation. Once a
    wrapper inside it changes the observation, it stores that, since the env's own picture may show what is hidden.

    With no `path` it holds the current episode in RAM. With one, each turn is committed to `memory.sqlite` in that
    folder before `step` returns, and with `sync` also flushed to the disk.

    Put it outside whatever draws the observation. Any thread may step it, one at a time, while others read.

    >>> import gymnasium as gym, vista_gym
    >>> env = vista_gym.VisualMemory(gym.make("vista/gen-slide-v0"))
    >>> observation, _ = env.reset(seed=0)
    >>> _ = env.step((1, 0, 0))
    >>> len(env.memory), bool((env.memory.inspect(0) == observation).all())
    (2, True)
    """

    def __init__(self, env: gym.Env[Any, Any], path: str | os.PathLike[str] | None = None, sync: bool = False) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, path=None if path is None else os.fspath(path), sync=sync)
        gym.Wrapper.__init__(self, env)
        renderer = renderer_of(env)
        self._views = {"renderer": describe_renderer(renderer)}
        if isinstance(view := view_of(env), PictureView):
            self._views["picture_view"] = view.spec
        self._store: Store = RamStore() if path is None else self._open(Path(path).expanduser(), sync)
        self.memory = Memory(self._store, renderer)
        self._game, self._source = env.unwrapped, FrameSource(env)
        self._latest: Any = None
        self._restores: int | None = None
        """How often the game had been restored when this episode began; `None` if the next turn cannot be trusted."""

    def _open(self, folder: Path, sync: bool) -> Store:
        if (folder / MANIFEST).exists():
            raise ValueError(f"{folder} holds a run, whose memory only that run may write. Memory.open reads it.")
        return SqliteStore(folder, write=True, sync=sync)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._restores, self.memory.live, self.memory.announced = None, False, None
        observation, info = self.env.reset(seed=seed, options=options)
        frames = self.frames_of(observation, info)
        settings = plain({"seed": seed, "options": options, **self._views})
        self._store.begin(settings, encode_turn(len(frames), self._source.with_words(observation, info)), frames)
        self._restores, self.memory.live = getattr(self._game, "restores", 0), True
        return observation, info

    def resume(self) -> tuple[Any, dict[str, Any]]:
        """In place of `reset`: replay the latest stored episode, checking every frame, and go on recording it."""
        if getattr(self._game, "online", False):
            raise RuntimeError("A game played online can't be resumed by replay: the server would count a new play.")
        self._restores, self.memory.live = None, False
        observation, info = replay(self.env, self.memory, self.frames_of)
        (last,) = self.memory.history(-1)
        self._restores, self.memory.live = getattr(self._game, "restores", 0), not (last.terminated or last.truncated)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        restores = self._restores
        if restores is None:
            raise gym.error.ResetNeeded("Call reset() first: the memory is not following an episode.")
        if restores != getattr(self._game, "restores", 0):
            raise RuntimeError(
                "The game was restored beneath VisualMemory, so this step would record a history that never "
                "happened. Call reset(), or search on a copy of `env.unwrapped`."
            )
        call, self.memory.announced = self.memory.announced, None
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        self._restores = None  # The game has moved on: if this turn is not stored, no later one may be.
        frames = self.frames_of(observation, info)
        game_action = getattr(self._game, "last_action", None)
        facts = self._source.with_words(observation, info)
        record = encode_turn(len(frames), facts, action, reward, terminated, truncated, game_action, call)
        self._store.append(record, frames)
        self._restores, self.memory.live = restores, not (terminated or truncated)
        return result

    def frames_of(self, observation: Any, info: dict[str, Any]) -> Frames:
        """What is stored for the step that has just returned these."""
        self._latest = None if self._source.is_drawn else contents_of(observation)
        return self._source.frames_of(observation, info)

    def is_latest(self, observation: Any) -> bool:
        """Whether this is what the latest step returned. It is always true of an env with a renderer."""
        return self._latest is None or bool(contents_of(observation) == self._latest)

    def close(self) -> None:
        self._restores = None
        try:
            self.memory.close()
        finally:
            super().close()
