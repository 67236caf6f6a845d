"""Finding the memory and the controls in a stack of wrappers, and refusing a stack that they no longer describe."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

import gymnasium as gym
import numpy as np

from vista_agents.protocols import Controls, MemoryReader, SetupError
from vista_agents.tools.spaces import SpaceControls

_PASSIVE_WRAPPERS = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.TimeLimit,
)


def layers(env: gym.Env[Any, Any]) -> Iterator[gym.Env[Any, Any]]:
    """The env and all that it wraps, outermost first."""
    yield env
    while isinstance(env, gym.Wrapper):
        env = env.env
        yield env


def owner_of(env: gym.Env[Any, Any], name: str, *, having: str) -> gym.Env[Any, Any] | None:
    """The outermost layer whose attribute `name` has the member `having`. Other envs use our names for other things."""
    return next((layer for layer in layers(env) if hasattr(getattr(layer, name, None), having)), None)


def find_memory(env: gym.Env[Any, Any]) -> MemoryReader:
    """The env's visual memory. Raises `SetupError` if it has none, or a wrapper plainly changes the observation."""
    recorder = owner_of(env, "memory", having="inspect")
    if recorder is None:
        raise SetupError("This env has no visual memory. Wrap it: vista_gym.VisualMemory(env).")
    drawing = owner_of(env, "renderer", having="pick")
    if drawing is not None and recorder in list(layers(drawing))[1:]:
        raise SetupError(f"VisualMemory must be outside {type(drawing).__name__}, or it shows another picture.")
    for wrapper in _above(env, drawing or recorder):
        outer, inner = wrapper.observation_space, wrapper.env.observation_space
        if isinstance(wrapper, gym.ObservationWrapper) or (outer is not inner and outer != inner):
            raise SetupError(
                f"{type(wrapper).__name__} changes the observation, so the memory would show the model another one. "
                + ("Make the change in a renderer instead." if drawing else "Put VisualMemory outside it.")
            )
    memory: MemoryReader = recorder.get_wrapper_attr("memory")
    return memory


def find_controls(env: gym.Env[Any, Any]) -> Controls:
    """The env's own controls, or else ones made from its action space."""
    owner = owner_of(env, "controls", having="encode")
    if owner is None:
        return SpaceControls(env)
    controls: Controls = owner.get_wrapper_attr("controls")
    for wrapper in _above(env, owner):
        if isinstance(wrapper, gym.ActionWrapper) or wrapper.action_space != wrapper.env.action_space:
            raise SetupError(
                f"{type(wrapper).__name__} changes the actions, so the env's controls would take the wrong ones. "
                "Leave it out, or give it `controls` of its own."
            )
        resized = wrapper.observation_space.shape != wrapper.env.observation_space.shape
        if resized and getattr(controls, "point_arguments", ()):
            raise SetupError(
                f"{type(wrapper).__name__} changes the observation's shape, so the env's controls would take the "
                "wrong points. Leave it out, or give it `controls` of its own."
            )
    return controls


class ViewCheck:
    """Compares each observation with what the memory shows, since any wrapper may change one on any turn."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._memory = find_memory(env)
        recorder = owner_of(env, "memory", having="inspect") or env
        self._is_latest = getattr(recorder, "is_latest", lambda observation: True)
        self._has_renderer = owner_of(env, "renderer", having="pick") is not None
        self._shows_render = recorder.render_mode in ("rgb_array", "rgb_array_list", "ansi")
        self._suspects = [layer for layer in layers(env) if _may_change_observations(layer)]
        self._suspects_outside = [layer for layer in _above(env, recorder) if layer in self._suspects]

    def mismatch(self, observation: Any, info: Mapping[str, Any]) -> str | None:
        """Say how the model would miss the latest observation, or return `None` if it would not."""
        stores_observation = not (self._has_renderer or self._shows_render or "frames" in info)
        changed_outside = bool(self._suspects_outside) and not self._is_latest(observation)
        suspects = self._suspects_outside if stores_observation or changed_outside else self._suspects
        if not suspects:  # This saves drawing the frame a second time.
            return None
        shown = self._memory.inspect(-1)
        # With no renderer, an env's frames may by design be another kind of thing than its observations.
        comparable = self._has_renderer or stores_observation or _same_form(observation, shown)
        if not changed_outside and (not comparable or _equal(observation, shown)):
            return None
        advice = "Make the change in render() or info['frames'] too, which is what the memory keeps."
        if self._has_renderer or stores_observation or changed_outside:
            advice = "Make the change in a renderer instead." if self._has_renderer else "Put VisualMemory outside it."
        names = " or ".join(dict.fromkeys(type(layer).__name__ for layer in suspects))
        problem = f"{names} changes the observation on turn {len(self._memory) - 1}"
        return f"{problem}, so the memory would show the model another one. {advice}"


def _may_change_observations(layer: gym.Env[Any, Any]) -> bool:
    """Whether this is a wrapper, and not one of those that are known to keep observations and frames in step."""
    known = type(layer) in _PASSIVE_WRAPPERS or type(layer).__module__.startswith("vista_gym.")
    return isinstance(layer, gym.Wrapper) and not known


def _same_form(observation: Any, shown: Any) -> bool:
    if isinstance(observation, np.ndarray) and isinstance(shown, np.ndarray):
        return bool(observation.shape == shown.shape)
    return isinstance(observation, str) and isinstance(shown, str)


def _equal(observation: Any, shown: Any) -> bool:
    """Compare by value. The memory keeps the arrays and tuples inside a nested observation as lists."""
    if isinstance(observation, Mapping):
        same_keys = isinstance(shown, Mapping) and set(map(str, observation)) == set(shown)
        return same_keys and all(_equal(value, shown[str(key)]) for key, value in observation.items())
    if isinstance(observation, tuple | list):
        same_length = isinstance(shown, tuple | list | np.ndarray) and len(observation) == len(shown)
        return same_length and all(map(_equal, observation, shown))
    if isinstance(observation, str):
        return isinstance(shown, str) and observation == shown
    ours, theirs = np.asarray(observation), np.asarray(shown)
    if ours.dtype == theirs.dtype == np.uint8 and ours.shape == theirs.shape and ours.size % 8 == 0:
        # Comparing eight bytes at a time needs no temporary as large as the picture, which costs more than drawing it.
        ours, theirs = ours.ravel().view(np.uint64), theirs.ravel().view(np.uint64)
    return bool(np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == theirs.dtype.kind == "f"))


def _above(env: gym.Env[Any, Any], inner: gym.Env[Any, Any]) -> list[Any]:
    return list(takewhile(lambda layer: layer is not inner, layers(env)))
