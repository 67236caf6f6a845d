"""Runs as a chat dataset, for fine-tuning a language model. It needs the `chat` extra."""

from __future__ import annotations

import json
import math
import os
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vista_agents.chat import Chat, read_chats
from vista_agents.models.history import Layout, mend_text
from vista_agents.protocols import require_extra
from vista_agents.storage.files import replacing
from vista_agents.storage.transcript import limit_depth
from vista_gym.outputs.run import Run
from vista_gym.runs.finding import Source, find_runs
from vista_gym.suites.registry import find_suite

NO_MESSAGES = "The agent did not use the harness, so there are no messages."
_VALUES = {
    "source": "string",
    "model": "string",
    "game": "string",
    "renderer": "string",
    "renderer_settings": "string",
    "seed": "uint64",
    "run": "string",
    "context": "int64",
    "turn": "int64",
    "carried": "int64",
    "score": "float64",
    "won": "bool",
    "final": "bool",
}
_LISTS = {"messages": {"_type": "Json"}, "images": {"_type": "Image"}, "tools": {"_type": "Json"}}


def to_chat(
    folders: Source | Iterable[Source],
    out: str | os.PathLike[str],
    won: bool = False,
    *,
    chat_completions: bool = False,
    renderer: object = None,
) -> Path:
    """Write a Parquet file for Hugging Face `datasets`, with a row for each context of the runs in or under `folders`.

    A warning names the runs that have no messages, and what older runs did not record.

    Args:
        out: Its name ends in `.parquet`.
        won: Take only the runs that won.
        chat_completions: Lay the messages out as a Chat Completions server is sent them, whatever the run's own was.
        renderer: The runs' own renderer, if it has no registered name.
    """
    require_extra("chat", "pyarrow")
    import pyarrow as pa
    from pyarrow import parquet

    if (out := Path(out).expanduser()).suffix.lower() != ".parquet":
        raise ValueError(f"A chat dataset is a Parquet file, so {out.name} must end in .parquet.")
    found, gaps, rows = find_runs(folders), Counter[str](), 0
    schema, as_strings = _schema(pa.json_()), _schema(pa.string())  # Arrow makes JSON only by a cast from strings.
    layout = Layout(chat=True) if chat_completions else None
    with replacing(out) as draft, parquet.ParquetWriter(draft, schema, compression="zstd") as writer:
        for folder in found:
            with Run.open(folder, renderer) as run:
                if won and not run.result.won:
                    continue
                facts, missing, first = _facts(run), set[str](), rows
                for chat in read_chats(run.transcript, run.memory, run.manifest.interface_at, layout):
                    writer.write_table(
                        pa.Table.from_pylist([facts | _row(chat, rows - first)], as_strings).cast(schema)
                    )
                    missing, rows = missing | set(chat.missing), rows + 1
                    del chat  # Its pictures would stay in memory while those of the next context are drawn.
            gaps.update(missing if rows > first else [NO_MESSAGES])
        if not rows:
            lack = "won and has" if won else "has"
            raise ValueError(f"None of the {len(found)} runs {lack} messages. Only the harness records them.")
    for gap, runs in gaps.items():
        warnings.warn(f"{runs} of {len(found)} runs: {gap}", stacklevel=2)
    return out


def _facts(run: Run) -> dict[str, Any]:
    agent, result = run.settings.model_dump()["agent"], run.result
    opening = next((turn.info for turn in run.memory.history(0, 1)), {})
    renderer = run.settings.renderer or (run.memory.settings["renderer"] if opening else None)
    return {
        "source": "solver" if agent["name"] == "solver" else "model",
        "model": str(agent.get("model") or agent["name"]),
        "game": run.task.name,
        "renderer": renderer and renderer.get("name", renderer.get("class")),
        "renderer_settings": renderer and json.dumps(renderer),
        "seed": opening.get("seed", run.settings.seed) if find_suite(run.task.suite).arc_rules else run.settings.seed,
        "run": run.folder.resolve().name,
        "score": result.score,
        "won": result.won,
        "final": result.final,
    }


def _row(chat: Chat, number: int) -> dict[str, Any]:
    return {
        "messages": [json.dumps(limit_depth(message, _loadable)) for message in chat.messages],
        "images": [{"bytes": png, "path": None} for png in chat.images],
        "tools": [json.dumps(limit_depth(tool, _loadable)) for tool in chat.tools],
        "missing": chat.missing,
        "context": number,
        "turn": chat.turn,
        "carried": chat.carried,
    }


def _loadable(value: Any) -> Any:
    """A key or a leaf as `datasets` can read it: with whole characters, and as text if no 64-bit number holds it."""
    is_too_long = isinstance(value, int) and not -(2**63) <= value < 2**63
    if is_too_long or (isinstance(value, float) and not math.isfinite(value)):
        return json.dumps(value)
    return mend_text(value) if isinstance(value, str) else value


def _schema(json_type: Any) -> Any:
    """The columns. The metadata tells `datasets` to decode JSON and pictures."""
    import pyarrow as pa

    items = _LISTS | {"missing": {"_type": "Value", "dtype": "string"}}
    features: dict[str, Any] = {name: {"_type": "List", "feature": item} for name, item in items.items()}
    features |= {name: {"_type": "Value", "dtype": dtype} for name, dtype in _VALUES.items()}
    stored = {"Json": json_type, "Image": pa.struct({"bytes": pa.binary(), "path": pa.string()}), "Value": pa.string()}
    columns = {name: pa.list_(stored[item["_type"]]) for name, item in items.items()}
    columns |= {name: pa.type_for_alias(dtype) for name, dtype in _VALUES.items()}
    return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
