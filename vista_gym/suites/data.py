"""A suite's own data files: where they are kept, and how they are read."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

import platformdirs
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


def data_folder(name: str, given: str | Path | None = None) -> Path:
    """Return the folder that the user gave, or else the folder `name` in the user's cache."""
    return Path(given).expanduser() if given else platformdirs.user_cache_path("vista-gym") / name


class UpstreamData(BaseModel):
    """The base of the classes that read a suite's published YAML or JSON. Fields that we do not use are ignored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, data: Any) -> Any:
        """A field that is left empty has its default, except GameWorld's `end_value`, for which null is a value."""
        if not isinstance(data, dict):
            return data
        return {name: value for name, value in data.items() if value is not None or name == "end_value"}

    @classmethod
    def parse(cls, data: Any, where: object) -> Self:
        """Validate `data`, or raise a `ValueError` that names the file and the field."""
        if not isinstance(data, dict):
            raise ValueError(
                f"{where} must hold named fields, but holds {'nothing' if data is None else 'a list or value'}."
            )
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"]))
            if fault["type"] == "missing":
                raise ValueError(f"{where} has no `{field}`. Add it, or get the file from upstream again.") from None
            value = f"`{field}` is {fault['input']!r:.80}. " if field else ""
            raise ValueError(f"{where}: {value}{fault['msg'].removeprefix('Value error, ')}.") from None
