"""Getting a block's infos to the parent, and batching them there exactly as Gymnasium does, but faster.

A block does not batch its own. Gymnasium gives a batched value the type that it has in the first env, so the result
would depend on the number of workers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from vista_gym.arc.engine import SIDE, Grid

type Info = dict[str, Any]
type Columns = dict[str, Column]


class Column(NamedTuple):
    """The envs whose `info` has one key, and their values."""

    envs: list[int]
    values: Any
    """A list; or, for arrays that are all alike, one array with a row for each, which is quicker to send and batch."""


def to_columns(infos: Sequence[tuple[int, Info]]) -> Columns:
    """The columns of infos that each come with their env's index."""
    lists: dict[str, tuple[list[int], list[Any]]] = {}
    for keys, group in groupby(infos, lambda pair: list(pair[1])):  # Nearly always, all have the same keys.
        indices, alike = zip(*group, strict=True)
        for key, column in zip(keys, zip(*map(dict.values, alike), strict=True), strict=True):
            envs, values = lists.setdefault(key, ([], []))
            envs += indices
            values += column
    return {
        key: Column(envs, np.array(values) if key != "final_obs" and _are_alike_arrays(values) else values)
        for key, (envs, values) in lists.items()
    }


def batch_columns(batch: Info, columns: Columns, add_info: Callable[[Info, Info, int], Info]) -> None:
    """Add a block's columns to `batch`, as calling a vector env's `add_info` for each of its envs would."""
    for key, (envs, values) in columns.items():
        if key not in batch:
            add_info(batch, {key: values[0]}, envs[0])  # Gymnasium chooses the array's type.
        array = batch[key]
        rows = slice(envs[0], envs[-1] + 1) if envs == [*range(envs[0], envs[-1] + 1)] else envs
        if isinstance(array, np.ndarray) and isinstance(values, list) and array.ndim == 1:
            array[rows] = np.fromiter(values, array.dtype)
        elif isinstance(array, np.ndarray) and isinstance(values, np.ndarray) and array.ndim == values.ndim:
            array[rows] = values
        else:
            for index, value in zip(envs, values, strict=True):
                add_info(batch, {key: value}, index)
        batch[f"_{key}"][rows] = True


def share_frames(columns: Columns, shared: Grid) -> dict[int, slice]:
    """Move as many `frames` as fit to shared memory. Returns where they are, by their place in the column."""
    values = columns["frames"].values if "frames" in columns else []
    places, used = {}, 0
    for place, frames in enumerate(values):
        if type(frames) is tuple and len(frames) <= len(shared) - used and all(map(_is_grid, frames)):
            places[place], values[place] = slice(used, used + len(frames)), None
            for frame in frames:
                shared[used] = frame
                used += 1
    return places


def restore_frames(columns: Columns, shared: Grid, places: dict[int, slice]) -> None:
    """Put back what `share_frames` moved. Each env gets a copy of its own, so keeping one keeps no others alive."""
    for place, rows in places.items():
        single = rows.stop - rows.start == 1  # Iterating over an array is slow.
        columns["frames"].values[place] = (shared[rows.start].copy(),) if single else tuple(shared[rows].copy())


def _are_alike_arrays(values: list[Any]) -> bool:
    if type(first := values[0]) is not np.ndarray or not first.ndim or first.dtype.hasobject:
        return False
    shape, dtype = first.shape, first.dtype
    return all(type(value) is np.ndarray and value.shape == shape and value.dtype == dtype for value in values)


def _is_grid(frame: Any) -> bool:
    return type(frame) is np.ndarray and frame.shape == (SIDE, SIDE) and frame.dtype.char == "B"
