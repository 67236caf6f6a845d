"""What a user passed, as a run stores it: JSON settings without secrets, and fingerprints of what they point to."""

from __future__ import annotations

import contextlib
import datetime
import enum
import functools
import hashlib
import inspect
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

import numpy as np

from vista_agents.base import Named
from vista_agents.loading import module_name, qualified_name
from vista_agents.storage.secrets import blank, blank_declared, is_declared, notice, remember_secret
from vista_gym.runs.fingerprints import Fingerprint, Fingerprinter, source_files
from vista_renderers.registry import factories_in

SERVER, DIGEST = "<server>", "sha256:"
"""How the stored form of a server's address begins, and the compared form of a long text."""
SECRET_VALUE = "its value"
"""In a fingerprint, this stands for a text that looks like a credential."""
MAX_TEXT = 200

_SERVER_URL = re.compile(r"(?:(?:https?|wss?|grpc)://|\w+://(?=[^/]*:\d+(?:/|$)))(?:[^/?#]*@)?([^\s/?#]+)(\S*)")
_CODE_NAME = re.compile(r"[\w./]+:[A-Za-z_][\w.]*")
_LEFT_OUT = object()


class AnchoredPath(str):
    """A relative path that a sweep file's folder has made absolute. A run knows it as it was `typed`."""

    typed: str

    @classmethod
    def at(cls, path: Path, typed: str) -> Self:
        anchored = cls(path)
        anchored.typed = typed
        return anchored


def is_named_like_a_path(name: str) -> bool:
    """Whether an argument's name ends in `dir`, `folder`, `path` or `file`."""
    return bool(re.search(r"(?:^|[_.-])(dir|folder|path|file)$", name.lower()))


class Describer:
    """Turns arguments into JSON values, and collects the rest of a `StoredSpec`, by dotted name, on the way.

    Args:
        fingerprinter: Without one, no file is read, and no text is taken for a path.
    """

    def __init__(self, fingerprinter: Fingerprinter | None = None) -> None:
        self.fingerprints: dict[str, Fingerprint] = {}
        self.locations: dict[str, str] = {}
        self.undeclared: dict[str, str] = {}
        self._fingerprinter = fingerprinter
        self._open: list[object] = []

    def describe(self, name: str, value: Any, *, names_files: bool = True) -> Any:
        """The stored form of a value. Its secrets are blanked from now on, in all that this process writes."""
        public = blank_declared(self._value(name, value, name.rpartition(".")[2], names_files))
        for key, item in flatten({name: public}):
            if blank(item) != item:
                self.fingerprints.setdefault(key, {})[SECRET_VALUE] = digest(item)
        return blank(public)

    def locate(self, name: str, value: Any) -> None:
        """Keep the place of a URL or a path that is no setting."""
        if _SERVER_URL.fullmatch(str(value)):
            self._text(name, value, names_files=False)
        else:
            self.locations[name] = place_of(getattr(value, "typed", None) or os.fspath(value))

    def add_source(self, name: str, source: str | tuple[Path, str]) -> None:
        """Take the fingerprint of the user's own module: `module`, `module:name`, or a program's folder and module."""
        if taker := self._fingerprinter:
            files = taker.of_module(module_name(source)) if isinstance(source, str) else taker.of_program(*source)
            self.fingerprints |= {name: self.fingerprints.get(name, {}) | files} if files else {}

    def describe_renderer(self, renderer: Any) -> Any:
        """The stored form of a renderer's spec, or of a renderer that has no registered name."""
        for factory in factories_in(renderer):
            self.add_source("renderer", qualified_name(getattr(factory, "func", factory)))
        return self.describe("renderer", renderer, names_files=False)

    def declared_by(self, name: str, thing: object) -> Mapping[str, Any]:
        """An object's `settings`; or else those attributes that are named like its constructor's and hold JSON."""
        self.add_source(name, qualified_name(thing))
        if isinstance(settings := getattr(thing, "settings", None), Mapping):
            return settings
        owner, kept = getattr(thing, "__name__", "self"), {}
        with contextlib.suppress(TypeError, ValueError):  # The class has no signature.
            parameters = inspect.signature(type(thing)).parameters if owner == "self" else {}
            kept = {key: value for key in parameters if _is_json(value := getattr(thing, key, _LEFT_OUT))}
        entries = ", ".join(f'"{key}": {key}' for key in kept) or '"version": 1'
        self.undeclared[name] = f"{owner if owner.isidentifier() else 'function'}.settings = {{{entries}}}"
        return kept

    def _value(self, name: str, value: Any, label: str, names_files: bool) -> Any:
        """`label` is the nearest name above the value that says what it is: a key, or the word before it in a list."""
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, range):
            return list(value)
        if isinstance(value, Mapping | list | tuple | Set):
            if any(value is other for other in self._open):
                return qualified_name(value)
            self._open.append(value)
            try:
                parts = self._parts(name, value, label, names_files)
            finally:
                self._open.pop()
            return _LEFT_OUT if is_declared(label) and not parts else parts
        notice(label, value)
        if is_declared(label, value):
            return _LEFT_OUT
        if isinstance(value, enum.Enum):
            return f"{qualified_name(value)}.{value.name}"
        if value is None or isinstance(value, bool | int | float):
            return value
        if isinstance(value, str | os.PathLike):
            return self._text(name, value, names_files)
        if isinstance(value, datetime.date | datetime.time):  # TOML has these.
            return value.isoformat()
        return self._code(name, value, names_files)

    def _parts(self, name: str, value: Any, label: str, names_files: bool) -> Any:
        def part(key: object, item: Any, own_label: object) -> Any:
            # What is inside `api_keys` or `creds` is a secret whatever it is called.
            is_inside = is_declared(label) or re.search(r"cred(ential)?s?$|auth$", label.lower())
            return self._value(f"{name}.{key}", item, label if is_inside else str(own_label), names_files)

        if isinstance(value, Mapping):
            parts = {str(key): part(key, item, key) for key, item in value.items()}
            return {key: item for key, item in parts.items() if item is not _LEFT_OUT}
        items = sorted(value, key=repr) if isinstance(value, Set) else value
        # A secret may follow its name, as in a header's pair or after a command's option.
        labels = [label, *(item if _names_the_next(item, len(items)) else label for item in items)]
        described = (part(number, item, labels[number]) for number, item in enumerate(items))
        return [item for item in described if item is not _LEFT_OUT]

    def _code(self, name: str, thing: Any, names_files: bool) -> Any:
        """A function or an object, by its name and what it declares."""
        if isinstance(thing, Named):
            self.declared_by(name, thing.function)
            return thing.name
        if isinstance(thing, functools.partial):
            parts = {"function": thing.func, "args": thing.args, "keywords": thing.keywords}
        elif inspect.ismethod(thing):
            parts = {"function": qualified_name(thing), "of": thing.__self__}
        elif not (isinstance(thing, type) or inspect.isroutine(thing)):
            parts = {"class": qualified_name(thing), **self.declared_by(name, thing)}
        elif _is_library_code(thing) or not (parts := dict(self.declared_by(name, thing))):
            return qualified_name(thing)
        else:
            parts["function"] = qualified_name(thing)
        return self._value(name, parts, "", names_files)

    def _text(self, name: str, value: str | os.PathLike[str], names_files: bool) -> str:
        text = os.fspath(value)
        typed = str(getattr(value, "typed", text))
        if server := _SERVER_URL.fullmatch(typed.strip()):
            remember_secret(typed if "@" in typed else None)
            path, _, query = server[2].partition("?")
            self.locations[name] = blank(server[1] + path)
            query = urlencode(self._parts(name, dict(parse_qsl(query)), "", False))
            return SERVER + path.rstrip("/") + f"?{query}" * bool(query)
        if names_files and _CODE_NAME.fullmatch(typed):
            self.add_source(name, typed)
        may_be_path = names_files or isinstance(value, os.PathLike | AnchoredPath)
        if not (self._fingerprinter and may_be_path and typed.strip("./~ ")):
            return typed
        path, as_typed = os.path.expanduser(text), Path(os.path.expanduser(typed))  # noqa: PTH111
        if content := self._fingerprinter.of_path(path):
            self.fingerprints.setdefault(name, {})[blank(as_typed.name)] = content
        # `/data/log.txt` is a path before it exists, and `/v1/chat` is none.
        is_absolute = as_typed.is_absolute() and os.path.exists(Path(*as_typed.parts[:2]))  # noqa: PTH110
        if content or is_absolute:
            self.locations[name] = place_of(typed)
        return as_typed.name if is_absolute else typed


def place_of(path: str) -> str:
    """A path's last part and a digest of the whole, which tell two paths apart and give no home folder away."""
    return str(blank(f"{Path(path).name}#{digest(path)[:6]}"))


def shorten(value: Any) -> Any:
    """A stored value with its digest in place of each long text, and 5 in place of 5.0. It compares as the value."""
    if isinstance(value, Mapping):
        return {key: shorten(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [shorten(item) for item in value]
    if isinstance(value, str) and len(value) > MAX_TEXT:
        return DIGEST + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:16]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def canonical(value: Any) -> str:
    """A text that is the same for equal stored values. Unlike Python's `==`, it tells `True` from 1."""
    return json.dumps(shorten(value), sort_keys=True, ensure_ascii=False)


def digest(value: Any) -> str:
    """A digest of a stored value, which is the same in every process."""
    return hashlib.sha256(canonical(value).encode(errors="replace")).hexdigest()[:16]


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested tables, each with its dotted name."""
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _names_the_next(item: Any, length: int) -> bool:
    return isinstance(item, str) and bool(re.fullmatch(r"[\w-]{1,30}", item)) and (length == 2 or item.startswith("-"))


def _is_json(value: Any) -> bool:
    """Whether a value is JSON, in which a path and a `SecretStr` count as text."""
    if isinstance(value, Mapping | list | tuple):
        return all(map(_is_json, value.values() if isinstance(value, Mapping) else value))
    return value is None or isinstance(value, str | int | float | os.PathLike | np.generic) or is_declared("", value)


def _is_library_code(thing: Any) -> bool:
    """Whether an installed package has this class or function under its name, which then says all about it."""
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    if module is None or module.__name__ == "__main__" or "<" in qualified_name(thing):
        return False
    return not source_files(module.__name__)
