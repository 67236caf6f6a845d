"""Runs as a Minari dataset, for offline RL. It needs the `rl` extra."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from vista_agents.protocols import require_extra
from vista_gym.runs.finding import Source, find_runs
from vista_gym.runs.folder import RunFolder
from vista_gym.suites.registry import find_suite
from vista_gym.views import view_for
from vista_renderers import AnyOf, Renderer, RendererLike, make_renderer

ACTIONS = gym.spaces.MultiDiscrete([8, 64, 64])


def to_minari(
    runs: Source | Iterable[Source], dataset_id: str, renderer: RendererLike = "grid", **metadata: Any
) -> Any:
    """Write every run in or under `runs` as an episode of a new local dataset, and return the `MinariDataset`.

    Nothing is lost: pictures are not turned into JPEG, and `infos["frames"]` has every frame of every animation,
    `infos["frame_counts"][t]` of them for turn t. Actions are the game's own `(action, x, y)`, whatever the wrappers.

    `infos` has every key of `info`, with `state` as bytes. Pass `env=` if you want `recover_environment()`.

    Args:
        dataset_id: Such as `vista/slide-v0`. Minari keeps it under `MINARI_DATASETS_PATH`, or else `~/.minari`.
        renderer: Draws the observations. Minari does not compress, so a 512 px picture takes 0.8 MB a step.
        metadata: For `minari.create_dataset_from_buffers`, such as `author`, `description` and `env`.
    """
    require_extra("rl", "minari")
    import minari
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise ValueError(f"A dataset's id ends with a version, as in vista/slide-v0, not {dataset_id!r}.") from None
    target, view = Path(get_dataset_path(dataset_id)), make_renderer(renderer)
    if isinstance(view.space, AnyOf):
        raise ValueError("Minari stores observations of one form, so a schedule's views must all have the same space.")
    if target.exists():
        raise FileExistsError(f"The dataset {dataset_id} is already in {target}. Choose another name or version.")
    folders = find_runs(runs)
    descriptions = [_describe(folder) for folder in folders]
    try:
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            (_episode(folder, view) for folder in folders),  # One at a time, so that only one is ever in memory.
            action_space=ACTIONS,
            observation_space=view.space,
            data_format="hdf5",
            jpeg_encoding=False,
            **metadata,
        )
        dataset.storage.update_episode_metadata(descriptions)
    except BaseException:
        shutil.rmtree(target, ignore_errors=True)  # Part of a dataset would load as if it were the whole.
        raise
    return dataset


def _describe(folder: Path) -> dict[str, str]:
    """An episode's metadata: the run's own records, as JSON."""
    with RunFolder.open(folder) as run:
        if not find_suite(run.task.suite).arc_rules:
            raise ValueError(f"{folder} is a run of {run.task.name}. Only ARC-AGI-3 runs can be exported to Minari.")
        if len(run.memory) < 2:
            raise ValueError(f"{folder} has no action, and a Minari episode needs one. Leave it out.")
        return {"game": run.task.name, "run": run.manifest.model_dump_json(), "result": run.result.model_dump_json()}


def _episode(folder: Path, renderer: Renderer) -> Any:
    from minari.data_collector import EpisodeBuffer

    with RunFolder.open(folder) as run:
        turns, seed = run.turns, run.settings.seed
        frames = [run.memory.frames(turn.turn) for turn in turns]
    steps = turns[1:]
    actions = np.array([turn.game_action for turn in steps])
    if not all(action in ACTIONS for action in actions):
        raise ValueError(f"{folder} does not record its actions as the game's (action, x, y).")
    truncations = [turn.truncated for turn in steps]
    truncations[-1] |= not steps[-1].terminated  # The run stopped on a budget, or is still under way.
    infos = {key: [turn.info[key] for turn in turns] for key in turns[0].info}
    seen = [view_for(renderer, turn.info).render(animation[-1]) for turn, animation in zip(turns, frames, strict=True)]
    return EpisodeBuffer(
        seed=seed,
        observations=_by_key(seen) if isinstance(seen[0], dict) else seen,
        actions=actions,
        rewards=[turn.reward for turn in steps],
        terminations=[turn.terminated for turn in steps],
        truncations=truncations,
        infos={key: values if isinstance(values[0], str) else np.array(values) for key, values in infos.items()}
        | {"frames": np.concatenate(frames), "frame_counts": np.array([len(animation) for animation in frames])},
    )


def _by_key(observations: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {key: [observation[key] for observation in observations] for key in observations[0]}
