"""Reading a run folder, and checking that its files agree. Nothing in it is ever executed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from vista_agents.protocols import SetupError
from vista_agents.storage.transcript import Transcript
from vista_agents.tools.notes import FILES, Notes
from vista_gym.memory.reader import Memory
from vista_gym.memory.store import FILE as MEMORY
from vista_gym.memory.store import MANIFEST
from vista_gym.memory.turn import Turn
from vista_gym.runs.comparison import compare
from vista_gym.runs.fingerprints import Fingerprint, Fingerprinter, as_in_current_folder
from vista_gym.runs.identity import Describer, canonical, digest
from vista_gym.runs.meter import Spending
from vista_gym.runs.migration import upgrade_manifest, upgrade_result
from vista_gym.runs.records import FORMAT, GAME_FIELDS, Record, Result
from vista_gym.runs.spec import RunSpec, Settings, StoredSpec
from vista_gym.suites.registry import find_suite
from vista_gym.task import Task

RESULT, TRANSCRIPT = "result.json", "transcript.jsonl"
RUN_FILES = (RESULT, TRANSCRIPT, *FILES.values(), MANIFEST, MEMORY)
WAL = f"{MEMORY}-wal"
RECORD_FILES = (RESULT, MANIFEST, TRANSCRIPT, MEMORY, WAL)
"""All that is ever read of a run. Copied in this order, no file tells of a turn that a later one lacks."""


class Interface(Record):
    """What an agent gives its model. `objective` is the part of the prompt that comes from the task."""

    prompt: str | None = None
    tools: tuple[dict[str, Any], ...] = ()
    objective: str | None = None
    coordinates: str | None = None
    """How the model writes points. A run that began before this was recorded had pixels, whatever its model."""
    default_settings: dict[str, Any] = {}  # noqa: RUF012
    """The agent's settings that the user left out, and that a resume keeps although their defaults have changed."""

    def version(self, *, with_action_tool: bool) -> str:
        """A digest of the parts that are the same in every game."""
        prompt = (self.prompt or "").replace(self.objective or "", "")
        return digest([prompt, self.tools if with_action_tool else self.tools[1:]])[:6]


class InterfaceChange(Interface):
    """The prompt and tools with which a run went on from `turn`, after a release had changed them."""

    turn: int


class Assumption(Record):
    """What `assume_same` passed over at `turn`, and the fingerprints that the run had until then."""

    turn: int
    causes: tuple[str, ...]
    fingerprints: dict[str, Fingerprint]


class Manifest(StoredSpec, Interface):
    """`run.json`. The locations, prompt and tools are those that the run started with."""

    format: int = FORMAT
    task: Task
    metered: bool = False
    """Whether the agent reports all that it spends, so that no report means that nothing was spent."""
    interface_changes: tuple[InterfaceChange, ...] = ()
    assumed_same: tuple[Assumption, ...] = ()
    packages: dict[str, str] = {}  # noqa: RUF012
    created: str = ""

    @classmethod
    def _upgrade(cls, fields: Any, folder: Path) -> Any:
        return upgrade_manifest(fields, folder)

    @property
    def prompt_version(self) -> str:
        """A digest of each prompt and set of tools that the model has had. Only ARC games share an action tool."""
        shared = find_suite(self.task.suite).arc_rules
        versions = (interface.version(with_action_tool=shared) for interface in (self, *self.interface_changes))
        return "+".join(dict.fromkeys(versions))

    def interface_at(self, turn: int) -> tuple[str | None, tuple[dict[str, Any], ...]]:
        """The prompt and tools that the model got when the run was started or resumed at this turn."""
        interface: Interface = (self, *(change for change in self.interface_changes if change.turn <= turn))[-1]
        return interface.prompt, interface.tools

    def taken_over_by(self, stored: StoredSpec, turn: int, assumed: Sequence[str] = ()) -> Self:
        """This manifest, for a run that goes on at `turn` as `stored`, with the doubts that are `assumed` away."""
        # A path that held nothing when the run began may be the agent's to write, so it never gets a fingerprint.
        prints = {k: v for k, v in stored.fingerprints.items() if k in self.fingerprints or k not in stored.locations}
        assumptions = [Assumption(turn=turn, causes=tuple(assumed), fingerprints=self.fingerprints)] * bool(assumed)
        return self.with_fields(
            settings=stored.settings,
            fingerprints={k: v for k, v in self.fingerprints.items() if k not in self.locations} | prints,
            locations=stored.locations if self.unrecorded is not None else stored.locations | self.places,
            undeclared=stored.undeclared,
            unrecorded=None,
            assumed_same=(*self.assumed_same, *assumptions),
        )


def keep_earlier_defaults(spec: RunSpec, manifests: Iterable[Manifest]) -> RunSpec:
    """The spec with the defaults under which its model began any of these runs.

    Today's defaults for the model might differ, which would make such a run another one, to be paid for again.
    """
    settings, defaults = spec.agent.instance.settings or {}, dict[str, Any]()
    for manifest in sorted(manifests, key=lambda manifest: manifest.created):
        if all(manifest.settings.agent.get(name) == settings.get(name) for name in ("model", "base_model")):
            defaults = manifest.default_settings | defaults
    return spec.model_copy(update={"agent": spec.agent.with_earlier_defaults(defaults)}) if defaults else spec


@dataclass(frozen=True)
class ToolCall:
    """A call that the model made while it was looking at `turn`. `pictures` says which frames it was shown."""

    turn: int
    name: str
    arguments: Any
    is_error: bool
    result: dict[str, Any]
    pictures: list[dict[str, Any]]
    time: float


@dataclass(frozen=True)
class NotesAt:
    """The model's notes at one turn."""

    guide: str
    working: str
    summary: str


class RunFolder:
    """A run's files, finished or not, even while it is being played. Users get its subclass, `vista_gym.Run`."""

    def __init__(self, folder: Path, renderer: Any = None) -> None:
        self.folder = folder
        self._renderer = renderer
        if not (folder / MANIFEST).is_file():
            raise FileNotFoundError(f"{folder} is not a run folder: it has no {MANIFEST}.")
        self.manifest = Manifest.read(folder / MANIFEST)
        self.transcript = Transcript(folder / TRANSCRIPT)

    @classmethod
    def open(cls, folder: str | os.PathLike[str], renderer: Any = None) -> Self:
        """Open a run. With `renderer`, its `memory` shows the frames another way than the agent saw them."""
        return cls(Path(folder).expanduser(), renderer)

    @property
    def settings(self) -> Settings:
        """The settings as they are stored: JSON values, with defaults filled in and without secrets."""
        return self.manifest.settings

    @property
    def task(self) -> Task:
        """Which game was played."""
        return self.manifest.task

    @cached_property
    def memory(self) -> Memory:
        """Every frame of every turn."""
        return Memory.open(self.folder, self._renderer)

    @property
    def result(self) -> Result:
        """The stored result or, for a run that is under way or was killed, the result so far."""
        result = self.stored_result() or Result.of(self.memory, self.task, self.spending().result_fields())
        return result.over_levels(*self.settings.level_range)

    def spending(self) -> Spending:
        """The requests and time that the transcript records."""
        return Spending.read(self.transcript, metered=self.manifest.metered)

    def result_disagreement(self) -> str | None:
        """How `result.json` differs from the result that the memory gives, if it does."""
        if (claimed := self.stored_result()) is not None:
            levels = self.settings.level_range
            claimed = claimed.over_levels(1, levels[1])  # Formats 1 and 2 did not store the limit.
            shown = Result.of(self.memory, self.task, {}).over_levels(*levels)
            for name in GAME_FIELDS:
                if canonical(says := getattr(claimed, name)) != canonical(gives := getattr(shown, name)):
                    return f"{RESULT} says that {name} is {says}, but the turns in {MEMORY} give {gives}."
        return None

    def disagreement(self) -> str | None:
        """How the memory, the transcript and the result contradict each other, if they do."""
        spent, result = self.spending(), self.stored_result()
        if not (self.folder / MEMORY).exists():
            return f"{MEMORY} is missing."
        turns = self.memory.history(-1)
        last_turn = turns[0].turn if turns else 0
        if len(self.memory.episodes) > 1:
            return f"{MEMORY} holds {len(self.memory.episodes)} episodes, and a run is one."
        if turns and self.memory.settings["seed"] != self.settings.seed:
            return f"{MEMORY} has the seed {self.memory.settings['seed']}, and {MANIFEST} {self.settings.seed}."
        if spent.last_turn > last_turn:
            return f"{TRANSCRIPT} goes on to turn {spent.last_turn}, but {MEMORY} ends at turn {last_turn}."
        if (last_turn or result) and not spent.starts:
            return f"{TRANSCRIPT} is missing or has lost its start, and with it the record of what was spent."
        # A result is written after the transcript's last line, and a model's request or a `sequence` event before
        # the action that it led to.
        must_reach = last_turn if result else last_turn - 1 if turns and turns[0].call and spent.requests else 0
        if spent.last_turn < must_reach or (result and (result.tokens or 0) > spent.usage.tokens):
            return f"{TRANSCRIPT} has lost lines: it ends at turn {spent.last_turn}, and {MEMORY} at turn {last_turn}."
        return self.result_disagreement()

    def view_change(self) -> str | None:
        """How the user's renderer has been edited since it drew this run, if it has. Nothing is imported for this."""
        manifest, describer = self.manifest, Describer(Fingerprinter())
        describer.describe_renderer(self.memory.settings["renderer"] if len(self.memory) else None)
        for fingerprints in (*(assumption.fingerprints for assumption in manifest.assumed_same), manifest.fingerprints):
            then = StoredSpec(settings=manifest.settings, fingerprints=fingerprints)
            # A renderer that this process has not registered can only be looked for by its files' names.
            now = describer.fingerprints or {"renderer": as_in_current_folder(fingerprints.get("renderer", {}))}
            if changed := compare(then, then.with_fields(fingerprints=now)).changed:
                return f"The renderer may no longer draw what the agent saw: {', '.join(changed)}."
        return None

    def check(self) -> None:
        """Raise `SetupError` if the folder's files disagree, so that no score or count could be trusted."""
        if problem := self.disagreement():
            raise SetupError(f"The files in {self.folder} disagree: {problem} Restore them, or use another folder.")

    def stored_result(self) -> Result | None:
        """What `result.json` holds, if the run has stopped."""
        try:
            result = Result.read(self.folder / RESULT)
        except FileNotFoundError:
            return None
        return result if self.manifest.unrecorded is None else upgrade_result(result, metered=self.manifest.metered)

    @property
    def turns(self) -> list[Turn]:
        """A record for each turn."""
        return self.memory.history()

    @property
    def tool_calls(self) -> list[ToolCall]:
        """A record for each call that the model made."""
        fields = ToolCall.__dataclass_fields__
        return [ToolCall(**{key: event[key] for key in fields}) for event in self.transcript.events("tool")]

    def notes(self, turn: int = -1) -> NotesAt:
        """The model's notes as they stood when it left that turn."""
        notes = Notes(self.transcript, until=turn + len(self.memory) if turn < 0 else turn)
        return NotesAt(notes.guide, notes.working, notes.summary)

    def close(self) -> None:
        if "memory" in vars(self):
            self.memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def record_files(folder: Path) -> dict[str, os.stat_result]:
    """The size and times of each of `RECORD_FILES` that the folder has and that is not empty."""
    found = {}
    for name in RECORD_FILES:
        with contextlib.suppress(OSError):
            found[name] = (folder / name).stat()
    return {name: stat for name, stat in found.items() if stat.st_size}


def remove_run(folder: Path) -> None:
    """Take back the files of a run that was refused before it had played or spent anything."""
    for name in RUN_FILES:
        (folder / name).unlink(missing_ok=True)
