"""The table of what a model does, on any route to it. The manual's page on models gives each fact's source.

Its price and window come from genai-prices, and the efforts and sampling settings that it takes from pydantic-ai.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import pydantic

from vista_agents.protocols import SetupError

Units = Literal["pixels", "thousandths"]
type Positive = Annotated[int, pydantic.Field(gt=0, strict=True)]


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class PictureLimit:
    """The largest picture that reaches a model whole: its sides in pixels, and how many square patches cover it."""

    long_side: Positive | None = None
    short_side: Positive | None = None
    patches: Positive | None = None
    patch_side: Positive = 32
    detail: Literal["low", "high", "original"] | None = None
    """What OpenAI's protocols must be asked for, so that this limit applies."""

    @classmethod
    def parse(cls, given: Any) -> PictureLimit:
        """A limit from a table of its fields, or from its longer side. `False` is no limit."""
        fields = {} if given is False else {"long_side": given} if isinstance(given, int) else given
        try:
            return given if isinstance(given, cls) else cls(**fields)
        except (TypeError, ValueError):
            raise SetupError(
                f"picture_limit is {given!r}. Give the longest side in pixels, false for no limit, or a table with any "
                "of long_side, short_side, patches, patch_side and detail."
            ) from None

    def fit(self, size: tuple[int, int]) -> tuple[int, int]:
        """The largest width and height of this shape that are within the limit. Nothing is enlarged.

        >>> PictureLimit(2048, 768).fit((1024, 1024)), PictureLimit(1568, None, 1568, 28).fit((1920, 1080))
        ((768, 768), (1456, 819))
        """
        for side in range(min(max(size), self.long_side or max(size)), 0, -1):
            width, height = (max(1, round(length * side / max(size))) for length in size)
            patches = math.ceil(width / self.patch_side) * math.ceil(height / self.patch_side)
            if min(width, height) <= (self.short_side or side) and patches <= (self.patches or patches):
                return width, height
        return size


NO_LIMIT = PictureLimit()


@dataclass(frozen=True)
class Traits:
    """What a model does. The defaults are what is assumed of one that is not in the table."""

    maker: str | None = None
    """The price list's name for its maker, if nobody else sets its price. Open weights have no one price."""
    coordinates: Units = "pixels"
    """The units in which it was trained to point."""
    effort: str | None = None
    """The effort that it gets by default; `None` if it is not known to reason."""
    picture_limit: PictureLimit = NO_LIMIT
    pictures: int = 500
    """The most in one request."""
    pictures_in_small_window: int | None = None
    """The same, if its window is 200K tokens or unknown."""


# Claude would take 2,576 pixels, but a request with more than 20 pictures is refused if any side is over 2,000.
_CLAUDE = Traits("anthropic", "pixels", "high", PictureLimit(2000, None, 4784, 28), 600, 100)
_OLDER_CLAUDE = replace(_CLAUDE, picture_limit=PictureLimit(1568, None, 1568, 28))
_GPT = Traits("openai", "pixels", "medium", PictureLimit(6000, None, 10_000), 1500)
_SMALL_GPT = replace(_GPT, picture_limit=PictureLimit(2048, None, 1536, detail="high"))
_TILED_GPT = replace(_GPT, picture_limit=PictureLimit(2048, 768, detail="high"))
_GEMINI = Traits("google", "thousandths", "medium", pictures=3000)

MODELS = {
    # Qwen2.5-VL is left out on purpose: unlike the Qwen models before and after it, it was trained on pixels.
    r"qwen-?[23][-_]?vl|qwen-?3\.[5-9]|glm-?[45](\.\d+)?v|internvl": Traits(coordinates="thousandths"),
    r"gemma|\bnova-(\d+-)?(lite|pro|premier|omni)": Traits(coordinates="thousandths"),
    r"claude-3(?![-.]7)": replace(_OLDER_CLAUDE, effort=None),
    r"claude-\w+-4[-.]6": _OLDER_CLAUDE,
    r"claude-([34]|\w+-4(?![-.][7-9]))": replace(_OLDER_CLAUDE, effort="medium"),
    r"claude-(opus|haiku)-5[-.]5": replace(_CLAUDE, effort="medium"),
    r"claude-": _CLAUDE,
    r"gpt-4\.1-(mini|nano)": replace(_SMALL_GPT, effort=None),
    r"gpt-4|gpt-5-chat": replace(_TILED_GPT, effort=None),
    r"gpt-5(\.[14])?(-codex)?-(mini|nano)|gpt-5\.[23]|(?<![^/:])o4-mini": _SMALL_GPT,
    r"gpt-5\.4": replace(_GPT, picture_limit=replace(_GPT.picture_limit, detail="original")),
    r"gpt-5\.[5-9]|gpt-[6-9]": _GPT,
    r"gpt-5|(?<![^/:])o[13]\b": _TILED_GPT,
    r"gemini-(1|2\.0)": replace(_GEMINI, effort=None),
    r"gemini-(3-flash|[3-9][\d.]*-pro)": replace(_GEMINI, effort="high"),
    r"gemini": _GEMINI,
}
"""The first pattern that is found in a model's name gives its row."""


def traits_of(model: str | None) -> Traits:
    """What the model of this name does, with or without the prefixes of a provider.

    >>> traits_of("bedrock:us.anthropic.claude-opus-4-7-v1:0") == traits_of("openrouter:anthropic/claude-opus-4.7")
    True
    """
    return next((row for pattern, row in MODELS.items() if re.search(pattern, (model or "").lower())), Traits())
