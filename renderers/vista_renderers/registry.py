"""Renderers by name, and the JSON form in which sweep files and stored runs hold them.

A spec may come from someone else's run folder, so it can only ever call a factory that is registered here.
"""

import inspect
import json
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, cast

from vista_renderers.base import Renderer
from vista_renderers.flat import Image2D, RawGrid
from vista_renderers.skin import Skin
from vista_renderers.text import TextGrid
from vista_renderers.three_d.isometric import Isometric
from vista_renderers.three_d.relief import Relief3D
from vista_renderers.three_d.scene import Scene3D

type RendererLike = str | Renderer | Mapping[str, Any]
type Factory = Callable[..., Any]

ENTRY_POINT_GROUP = "vista_gym.renderers"
MEMBERS = ("space", "render", "pick", "locate")
MAX_NESTING = 8

_built_in: dict[str, Factory] = {
    "grid": RawGrid,
    "text": TextGrid,
    "image": Image2D,
    **{f"image{scale}x": partial(Image2D, scale=scale, gridlines=scale > 2) for scale in (1, 2, 4, 8, 16)},
    "3d": Relief3D,
    "3d-lit": Scene3D,
    "isometric": Isometric,
    "skin": Skin,
}
_registered: dict[str, Factory] = {}


class NotRegistered(ValueError):
    """A renderer has no name, so it has no spec."""


def built_in[F: Factory](name: str) -> Callable[[F], F]:
    """Name one of our renderers that wraps others. It imports this module to make them, so it is not listed above."""

    def add(factory: F) -> F:
        _built_in[name] = factory
        return factory

    return add


def _installed() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}


def renderer_names() -> list[str]:
    """Every renderer's name: ours, then registered ones, then those of installed packages."""
    return list({**_built_in, **_registered, **_installed()})


def register_renderer(name: str, factory: Factory) -> None:
    """Give a name, in this process, to a renderer's class or to a function that makes one from keyword settings."""
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name.lower()):
        raise ValueError(f"A renderer's name is made of letters, digits, '-' and '_', not {name!r}.")
    if name.lower() in _built_in:
        raise ValueError(f"{name!r} is a built-in renderer. Choose another name.")
    if not callable(factory):
        raise ValueError(f"Register a renderer's class, or a function that makes one, not {factory!r}.")
    _registered[name.lower()] = factory


def make_renderer(renderer: RendererLike = "image") -> Renderer:
    """The renderer for a name, for `{"name": ..., **settings}`, or the instance itself.

    >>> make_renderer({"name": "image", "scale": 4})
    Image2D(scale=4, gridlines=True)
    """
    if isinstance(renderer, str):
        renderer = {"name": renderer}
    if not isinstance(renderer, Mapping):
        return _require_members(renderer)
    _limit_nesting(renderer)
    if renderer.get("name") != "draw" and has_draw(renderer):
        renderer = {"name": "draw", "renderers": [renderer]}
    settings = dict(renderer)
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise ValueError(f"A renderer's settings need a 'name', such as 'image'; {renderer!r} has none that is text.")
    factory = _factory(name)
    signature = inspect.signature(factory)
    try:
        signature.bind_partial(**settings)  # first, as a misspelt setting would be reported as a missing one
        signature.bind(**settings)
    except TypeError as error:
        valid = f"Its settings are {', '.join(signature.parameters)}" if signature.parameters else "It has no settings"
        raise ValueError(f"Renderer {name!r}: {error}. {valid}.") from None
    return _require_members(factory(**settings))


def renderer_spec(renderer: RendererLike) -> dict[str, Any]:
    """The JSON form that `make_renderer` turns back into an equal renderer, with every setting spelled out.

    The settings are the factory's parameters, read from the renderer's attributes of the same names.

    >>> renderer_spec("image4x")
    {'name': 'image', 'scale': 4, 'gridlines': True}
    """
    made = make_renderer(renderer)
    if type(made) is _built_in.get("draw"):
        specs = json.loads(json.dumps(made.renderers))
        return specs[0] if len(specs) == 1 else {"name": "draw", "renderers": specs}
    functions = {}
    for name, factory in _factories():
        if factory is type(made):
            spec = {"name": name, **_settings(made, factory)}
            if {"name": name, **_settings(make_renderer(spec), factory)} != spec:
                raise ValueError(f"{factory.__name__} must keep each setting as it was given: {spec} does not rebuild.")
            return spec
        if not isinstance(factory, type):
            functions[name] = factory
    for name, factory in functions.items():  # only its result tells what a function makes
        with suppress(ValueError):
            spec = {"name": name, **_settings(made, factory)}
            rebuilt = make_renderer(spec)
            if type(rebuilt) is type(made) and (rebuilt == made or pickle.dumps(rebuilt) == pickle.dumps(made)):
                return spec
    cls = type(made).__name__
    raise NotRegistered(
        f"{cls} is not a registered renderer, so its settings cannot be stored. Call "
        f"vista_renderers.register_renderer('my-view', {cls}), or add it to the entry point group {ENTRY_POINT_GROUP}."
    )


def has_draw(spec: object) -> bool:
    """Whether a spec has, at any depth, `{"draw": ...}` for a number or the view `draw`."""
    if isinstance(spec, Mapping):
        return spec.get("name", "draw" if "draw" in spec else "") == "draw" or has_draw(list(spec.values()))
    return isinstance(spec, list | tuple) and any(map(has_draw, spec))


def factories_in(spec: object) -> Iterator[Factory]:
    """The class or function behind each known name in a spec, at any depth."""
    if isinstance(spec, Mapping) and isinstance(name := spec.get("name"), str):
        with suppress(ValueError):
            yield _factory(name)
    for inner in spec.values() if isinstance(spec, Mapping) else spec if isinstance(spec, list) else ():
        yield from factories_in(inner)


def _factory(name: str) -> Factory:
    key = name.strip().lower()
    if factory := _built_in.get(key) or _registered.get(key):
        return factory
    if point := _installed().get(key):
        try:
            return cast(Factory, point.load())
        except Exception as error:
            raise ValueError(
                f"Renderer {name!r} is installed as {point.value}, which fails to load: {error}"
            ) from error
    names = renderer_names()
    near = get_close_matches(key, names, n=3, cutoff=0.5)
    hint = f"Did you mean {' or '.join(near)}? " if near else ""
    raise ValueError(f"Unknown renderer {name!r}. {hint}Choose from {', '.join(names)}.")


def _factories() -> Iterator[tuple[str, Factory]]:
    known = {**_built_in, **_registered}
    yield from known.items()
    for name in sorted(_installed().keys() - known.keys()):
        with suppress(ValueError):  # one broken package must not stop runs that don't use it
            yield name, _factory(name)


def _settings(renderer: Renderer, factory: Factory) -> dict[str, Any]:
    cls, settings = type(renderer).__name__, {}
    for name in inspect.signature(factory).parameters:
        if name == "name" or not hasattr(renderer, name):
            raise ValueError(
                f"{cls}'s setting {name!r} cannot be stored. Each parameter must be kept as an attribute of the same "
                "name, as a dataclass does, and none may be called 'name'."
            )
        value = getattr(renderer, name)
        try:
            settings[name] = _as_json(value)
        except TypeError:
            raise ValueError(f"{cls}'s setting {name!r} must be a JSON value or a renderer, not {value!r}.") from None
    return settings


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return renderer_spec(value) if hasattr(value, "render") else json.loads(json.dumps(value))


def _require_members(renderer: object) -> Renderer:
    if isinstance(renderer, type):
        raise ValueError(f"Pass an instance, {renderer.__name__}(), not the class.")
    # The class is asked first, since working out a `space` takes milliseconds.
    if missing := [name for name in MEMBERS if not (hasattr(type(renderer), name) or hasattr(renderer, name))]:
        raise ValueError(
            f"A renderer is a name, {{'name': ..., **settings}} or an object with {', '.join(MEMBERS)}; "
            f"{renderer!r} lacks {', '.join(missing)}."
        )
    return cast(Renderer, renderer)


def _limit_nesting(spec: object, depth: int = 0) -> None:
    if not isinstance(spec, Mapping):
        return
    if depth >= MAX_NESTING:
        raise ValueError(f"Renderers can be nested {MAX_NESTING} deep at most.")
    listed = spec.get("renderers")
    for inner in (
        *map(spec.get, ("renderer", "picture", "text")),
        *(listed if isinstance(listed, list | tuple) else ()),
    ):
        _limit_nesting(inner, depth + 1)
