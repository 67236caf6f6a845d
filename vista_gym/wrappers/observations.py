"""Noticing that a wrapper changes what an env observes, and making frames of that observation.

An env's `render()` and `info["frames"]` know nothing of the wrappers around it, and may show what those hide. So from
the first turn of an episode on which the observation is not the bare env's own, the frames are made of the observation.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from vista_agents.tools.stack import layers
from vista_gym.memory.turn import Frames, own_frames, plain, to_json
from vista_gym.views import MAX_CELLS, as_rgb, is_picture
from vista_gym.wrappers.stack import view_of

MAX_CODE = 15
"""A small array with no greater value would be a black picture. It holds codes, as Minigrid's `image` does."""


class ObservationWatch:
    """Compares the observations that leave a stack of wrappers with those that the bare env returned.

    An env with a renderer is not watched: its frames are grids, and the harness refuses a wrapper that changes them.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env
        is_watched = env is not env.unwrapped and view_of(env) is None
        self._tap = _Tap.on(env.unwrapped) if is_watched else None
        self._declared = any(isinstance(layer, gym.ObservationWrapper) for layer in layers(env))
        self._changed_in: int | None = None
        """The latest episode in which a change was seen."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy taps its env again, since some envs are copied by being made afresh."""
        return ObservationWatch, (self._env,), {"_changed_in": self._changed_in}

    def changed(self, observation: Any) -> bool:
        """Whether this observation, or an earlier one of its episode, was changed.

        Under an `ObservationWrapper` all count as changed, also on turns when it hides nothing.
        """
        if (tap := self._tap) is None:
            return False
        if self._changed_in != tap.episode and (self._declared or contents_of(observation) != tap.contents):
            self._changed_in = tap.episode
        return self._changed_in == tap.episode


class FrameSource:
    """Finds the frames of each of an env's steps, and the words that they do not show."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env, self._watch = env, ObservationWatch(env)
        self.is_drawn = view_of(env) is not None
        """Whether the observations are a view of the frames."""

    def frames_of(self, observation: Any, info: dict[str, Any]) -> Frames:
        """A copy of the frames of the step that has just returned these."""
        if self._watch.changed(observation):
            return own_frames(observed_frames(observation, info))
        if isinstance(frames := info.get("frames"), tuple | list | np.ndarray):
            return own_frames(frames)
        if self.is_drawn:
            raise ValueError("An env with a `renderer` must give its grids as info['frames'].")
        if self._env.render_mode == "rgb_array_list":
            return own_frames(self._env.render())
        return own_frames([self._env.render() if self._env.render_mode in ("rgb_array", "ansi") else observation])

    def with_words(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        """`info`, with what a picture cannot show: the text in a dict observation, such as Minigrid's mission."""
        words = {}
        if not self.is_drawn and isinstance(observation, dict):  # A renderer's text is drawn again.
            words = {key: value for key, value in observation.items() if isinstance(value, str)}
        if not isinstance(observation, np.ndarray) and self._watch.changed(observation):
            words |= text_beside_pictures(observation)
        return {**info, "observation_text": words} if words else info


class _Tap:
    """Notes what a bare env's `reset` and `step` return, before any wrapper can write on it.

    It replaces those methods on the instance. A wrapper in its place would hide the env's attributes from the
    wrapper that has the env as its `env`.
    """

    def __init__(self, env: Any) -> None:
        self.episode = 0
        self.contents: Any = None
        self._reset, self._step = env.reset, env.step
        env.reset, env.step, env._vista_tap = self.reset, self.step, self

    @classmethod
    def on(cls, env: gym.Env[Any, Any]) -> _Tap:
        return vars(env).get("_vista_tap") or cls(env)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        self.episode += 1
        return self._note(self._reset(*args, **kwargs))

    def step(self, action: Any) -> Any:
        return self._note(self._step(action))

    def _note(self, result: Any) -> Any:
        self.contents = contents_of(result[0])
        return result


def observed_frames(observation: Any, info: Mapping[str, Any]) -> list[Any]:
    """An observation's pictures, side by side if it has several; or else the observation itself.

    A stack of pictures is an animation. So are `info["frames"]`, if they end with what is observed.
    """
    stacks = [pictures for _, part in _parts(observation) if (pictures := _pictures_in(part))]
    frames = [_side_by_side(pictures) for pictures in zip(*map(reversed, stacks), strict=False)][::-1]
    frames = frames or [plain(observation) if is_picture(observation) else observation]
    given = info.get("frames")
    if isinstance(given, tuple | list | np.ndarray) and len({getattr(frame, "shape", None) for frame in given}) == 1:
        return list(given) if contents_of(given[-1]) == contents_of(frames[-1]) else frames
    return frames


def text_beside_pictures(observation: Any) -> dict[str, str]:
    """The parts of an observation that are not among its pictures. It is empty if there is no picture."""
    parts = dict(_parts(observation))
    others = {name: part for name, part in parts.items() if not _pictures_in(part)}
    if len(others) == len(parts):
        return {}
    return {name: part if isinstance(part, str) else to_json(part).decode() for name, part in others.items()}


def _parts(observation: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays, numbers and texts in a nested observation, each with its dotted path."""
    if isinstance(observation, Mapping | tuple | list):
        for key, part in observation.items() if isinstance(observation, Mapping) else enumerate(observation):
            yield from _parts(part, f"{name}.{key}" if name else str(key))
    else:
        yield name, observation


def contents_of(observation: Any) -> Any:
    """A copy of an observation that `==` compares by value, and in which NaN equals itself."""
    if isinstance(observation, np.ndarray | np.generic):
        return observation.dtype, observation.shape, observation.tobytes()
    if isinstance(observation, str | int):
        return observation
    if isinstance(observation, tuple | list):
        return list(map(contents_of, observation))
    if isinstance(observation, Mapping):
        return {key: contents_of(part) for key, part in observation.items()}
    return to_json(observation)


def _pictures_in(part: Any) -> list[Any]:
    """One picture, those of a stack, or none."""
    pictures = [part] if is_picture(part) else list(part) if getattr(part, "ndim", 0) in (3, 4) else []
    if not pictures or not is_picture(last := pictures[-1]):
        return []
    return [] if last.shape[0] * last.shape[1] <= MAX_CELLS and 0 < last.max() <= MAX_CODE else pictures


def _side_by_side(pictures: tuple[Any, ...]) -> Any:
    if len(pictures) == 1:
        return pictures[0]
    height = max(map(len, pictures))
    return np.hstack([np.pad(as_rgb(picture), ((0, height - len(picture)), (0, 0), (0, 0))) for picture in pictures])
