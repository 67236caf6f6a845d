"""Secrets: those that the user declares, those that only look like credentials, and blanking both by value."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote, unquote

BLANK = "***"
PROVIDER_VARIABLES = (
    "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_ACCESS_TOKEN", "HF_TOKEN", "VISTA_SERVE_KEY",
)  # fmt: skip
"""The providers' own variables, besides those whose names end in `API_KEY`."""

_SECRET_NAME = re.compile(r"(apikey|password|passwd|passphrase|secret|authorization)s?\d*$")
_CREDENTIAL_NAME = re.compile(r"(key|token|cred|credential|auth|bearer|jwt|cookie|login|pass|pat|sig)s?(id|\d*)$")
_OPAQUE = re.compile(r"(Bearer |Basic )?[\w.~+/=:%-]{12,}", re.ASCII)
_WORD = r"([A-Za-z][a-z]{0,11}\d?|[A-Z]{1,11}\d?|\d{1,3}[A-Za-z]?)"
_WORDS = re.compile(rf"{_WORD}([_./:-]{_WORD})*")
"""A name such as `llama-3.1-70b-instruct`, which is long but not opaque."""
_RANDOM = re.compile(
    r"[\w.-]*? (?= [^\W_]*[a-z] ) (?= [^\W_]*[A-Z] ) (?= [^\W_]*\d[A-Za-z]+\d ) [^\W_]{20} [\w.=-]*"
    r"| [0-9a-f]{32,} | [0-9a-f]{8} (-[0-9a-f]{4}){4} [0-9a-f]{8}",
    re.VERBOSE | re.ASCII,
)
_FORMS = re.compile(
    r"""(?<=://) [^\s/?\#]+ (?=@)                         # the login in a URL
    | (?<=Bearer\ ) (?=\S*\d) [\w.~+/=-]{8,}
    | (?<! [\w+/-] ) (?: sk- | gsk_ | xai- | eyJ[\w-]+\. | AIza | hf_ | gh[pos]_ ) (?=[\w.-]*\d) [\w.-]{16,}""",
    re.VERBOSE,
)
_PARAMETER = re.compile(r"(?:[?&]|\B--)(?P<name>[\w-]+)[= ](?P<value>[^\s&#'\"]+)")
"""A parameter of a URL or of a command."""

variables_read: set[str] = set()
"""The variables that `{"env": "NAME"}` has named, which a worker on another machine must be given."""
_declared: set[str] = set()
_suspected: set[str] = set()


class Secret(str):
    """A text that was read from the variable that `{"env": "NAME"}` names."""

    def get_secret_value(self) -> str:
        return str(self)


def read_variables(value: Any) -> Any:
    """The value, with a `Secret` in place of each `{"env": "NAME"}` in it. Raises if such a variable is not set."""
    if type(value) is dict and value.keys() == {"env"} and isinstance(name := value["env"], str):
        if not (found := os.environ.get(name)):
            raise ValueError(f'{{"env": "{name}"}} stands for the environment variable {name}, which is not set.')
        remember_secret(found)
        variables_read.add(name)
        return Secret(found)
    if type(value) is dict:
        return {key: read_variables(item) for key, item in value.items()}
    return type(value)(read_variables(item) for item in value) if type(value) in (list, tuple) else value


def reveal(value: Any) -> Any:
    """The text of a `SecretStr` or of `{"env": "NAME"}`; any other value as it is."""
    value = read_variables(value)
    return value.get_secret_value() if hasattr(type(value), "get_secret_value") else value


def is_declared(name: object, value: object = "") -> bool:
    """Whether a value is declared as a secret, by its type or its name in any spelling. A flag or a count never is.

    >>> [is_declared(name) for name in ("openaiApiKey", "--api-key", "HF_TOKEN", "prompt_key", "token")]
    [True, True, True, False, False]
    """
    if isinstance(value, bool) or (isinstance(value, int | float) and _letters(name).endswith("s")):
        return False
    by_name = name in PROVIDER_VARIABLES or bool(_SECRET_NAME.search(_letters(name)))
    return by_name or hasattr(type(value), "get_secret_value")


def looks_like_a_credential(name: object, text: str) -> bool:
    """Whether a text is long and opaque under a name such as `token` or `creds`. With no name, whether it is random.

    >>> [looks_like_a_credential("model_key", text) for text in ("small-7b", "Qwen3-VL-8B-Instruct", "x7Kq92LmPw04")]
    [False, False, True]
    """
    if name is None:
        is_opaque = _RANDOM.fullmatch(text) if len(text) <= 512 else None
    else:
        named = _CREDENTIAL_NAME.search(_letters(name))
        is_opaque = named and _OPAQUE.fullmatch(text)
        is_opaque = None if named and named[1] == "key" and _WORDS.fullmatch(text) else is_opaque
    return bool(is_opaque) and not os.path.lexists(text)


def remember_secret(secret: object) -> None:
    """Blank this declared secret from now on, in all that this process writes. A URL stands for its login."""
    if (secret := reveal(secret)) is None:
        return
    if login := re.search(r"://([^\s/?#]+)@", text := str(secret)):
        user, _, password = login[1].partition(":")
        text = unquote(password or user)
    _declared.add(_without_scheme(text))


def notice(name: object, value: object) -> None:
    """Blank this value from now on, if it is declared as a secret or looks like a credential."""
    if is_declared(name, value):
        remember_secret(value)
    elif isinstance(value, str) and (looks_like_a_credential(name, value) or looks_like_a_credential(None, value)):
        _suspected.add(_without_scheme(value))


def blank(value: Any) -> Any:
    """A text, or a JSON value at any depth, with `***` for each secret.

    Those are the values that were remembered or noticed, the like among the environment's variables, and whatever has
    the form of a key or of a login. A key such as `x` or `ollama` is in ordinary text too, so it is left there.

    >>> blank({"error": ["429 for http://me:pw@host/v1?alt=sse&api_key=x7Kq"]})
    {'error': ['429 for http://***@host/v1?alt=sse&api_key=***']}
    """
    return _map_texts(value, partial(_blank_text, _pattern(*_known(), False)))


def blank_message(text: str) -> str:
    """`blank` for an error or a line of a log, where nothing is lost if a key that is a plain word goes too."""
    return _blank_text(_pattern(*_known(), True), text)


def blank_declared(value: Any) -> Any:
    """`blank` for the declared secrets alone, which are never compared."""
    return _map_texts(value, partial(_pattern(_known()[0], frozenset(), False).sub, BLANK))


def _letters(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _without_scheme(text: str) -> str:
    return re.sub(r"^(Bearer|Basic) ", "", text.strip())


def _known() -> tuple[frozenset[str], frozenset[str]]:
    """The declared secrets and the suspected ones."""
    # Decoding every variable for each event would take a tenth of a turn, so the undecoded ones are the cache's key.
    declared, suspected = _in_environment(tuple(getattr(os.environ, "_data", os.environ).items()))
    return declared | _declared, suspected | _suspected


@lru_cache(maxsize=1)
def _in_environment(environment: object) -> tuple[frozenset[str], frozenset[str]]:
    variables = [(name, value.strip()) for name, value in os.environ.items()]
    declared = frozenset(value for name, value in variables if is_declared(name))
    return declared, frozenset(value for name, value in variables if looks_like_a_credential(name, value))


@lru_cache(maxsize=8)
def _pattern(declared: frozenset[str], suspected: frozenset[str], plain_words: bool) -> re.Pattern[str]:
    """Matches each secret as a server or a library may echo it. A short one must stand as a word of its own."""

    def forms(secret: str) -> Iterable[str]:
        is_plain = len(secret) < 4 or re.fullmatch(r"[A-Za-z][a-z_-]{0,8}|[A-Z]{1,9}|\d{1,9}", secret)
        if len(secret) > 1 and (plain_words or not is_plain) and not (os.sep in secret and os.path.lexists(secret)):
            for form in map(re.escape, {secret, quote(secret, safe=""), repr(secret)[1:-1], json.dumps(secret)[1:-1]}):
                yield form if len(secret) >= 10 else rf"(?<!\w){form}(?!\w)"

    secrets = sorted(declared | suspected, key=len, reverse=True)
    return re.compile("|".join(form for secret in secrets for form in forms(secret)) or "(?!)")


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {_map_texts(key, change): _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _blank_text(secrets: re.Pattern[str], text: str) -> str:
    text = secrets.sub(BLANK, text)
    return text if len(text) < 8 else _PARAMETER.sub(_blank_parameter, _FORMS.sub(BLANK, text))


def _blank_parameter(found: re.Match[str]) -> str:
    name, value = found["name"], found["value"]
    is_secret = is_declared(name) or looks_like_a_credential(name, value)
    return found[0].removesuffix(value) + BLANK if is_secret else found[0]
