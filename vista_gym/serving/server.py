"""The ARC HTTP API over a `Competition`: who may ask, what a request must hold, and listening."""

from __future__ import annotations

import contextlib
import hmac
import json
import logging
import socket
import threading
from collections.abc import Iterator
from typing import Any

import flask
from arcengine import ActionInput
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.serving import WSGIRequestHandler, make_server

from vista_agents.models.history import mend_text
from vista_agents.storage.secrets import blank, remember_secret
from vista_agents.storage.transcript import limit_depth
from vista_gym.arc.controls import ACTION_NAMES
from vista_gym.arc.engine import CLICK, SIDE
from vista_gym.serving.competition import FAILED, INVALID, CardDetails, Command, Competition, Refusal

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = (LOOPBACK, "localhost")
ANY_KEY = "local"
"""The key for a server that asks for none, since arc-agi's client will not play without one."""
MAX_BODY_BYTES = 1 << 20
MAX_DETAIL_BYTES = 16 << 10
"""The API's limit on a scorecard's `opaque`. It holds here for its `tags` and `source_url` too."""


class _Open(CardDetails):
    competition_mode: bool | None = Field(default=None, exclude=True)


class _Close(BaseModel):
    card_id: str


class _Action(BaseModel):
    game_id: str
    card_id: str | None = None
    guid: str | None = None
    reasoning: Any = None


class _Click(_Action):
    x: int = Field(ge=0, lt=SIDE)
    y: int = Field(ge=0, lt=SIDE)


class _Handler(WSGIRequestHandler):
    timeout = 60

    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing: there would be a line for each action."""


@contextlib.contextmanager
def listening(competition: Competition, host: str = LOOPBACK, port: int = 0, key: str | None = None) -> Iterator[str]:
    """Answer requests in the background, and yield the server's URL. Port 0 is any free one."""
    if not key and host not in LOCAL_NAMES:
        raise ValueError(f"To listen on {host!r} the server needs a key, which clients send as their ARC_API_KEY.")
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise ValueError("The key must be printable ASCII with no space at either end, to fit in a header.")
    remember_secret(key)
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:  # Werkzeug would end the process if it could not bind.
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise OSError(f"The server cannot listen on {name}:{port}: {error}. Choose another port or host.") from None
    with listener:
        port, app = listener.getsockname()[1], _make_app(competition, key)
        server = make_server(host, port, app, threaded=True, request_handler=_Handler, fd=listener.fileno())
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), name="vista-serve", daemon=True)
    thread.start()
    try:
        yield f"http://{name}:{port}"
    finally:
        server.shutdown()
        thread.join()


def client_variables(url: str) -> dict[str, str]:
    """The environment variables that point arc-agi and ARC-AGI-3-Agents at a server."""
    scheme, _, address = url.partition("://")
    host, _, port = address.rpartition(":")
    return {"ARC_BASE_URL": url, "OPERATION_MODE": "online", "SCHEME": scheme, "HOST": host, "PORT": port}


def _make_app(competition: Competition, key: str | None) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES + 1  # A chunked body is cut there without an error.
    app.url_map.merge_slashes = False
    app.before_request(lambda: _check_sender(key))
    app.register_error_handler(Exception, _refuse)

    @app.get("/api/healthcheck")
    def health() -> flask.Response:
        return flask.Response("okay", mimetype="text/plain")

    @app.get("/api/games/anonkey")
    def anonymous_key() -> dict[str, str]:
        return {"api_key": ANY_KEY}

    @app.get("/api/games")
    def games() -> list[dict[str, Any]]:
        return [game.describe(competition.competition_mode) for game in competition.games]

    @app.get("/api/games/<game_id>")
    def game(game_id: str) -> dict[str, Any]:
        return competition.find_game(game_id).describe(competition.competition_mode)

    @app.get("/api/games/<game_id>/source")
    def source(game_id: str) -> flask.Response:
        raise Refusal(404, FAILED, "this server never sends a game's source: play with OPERATION_MODE=online")

    @app.post("/api/scorecard/open")
    def open_card() -> dict[str, str]:
        for name, value in (body := _body(_Open)):
            if len(json.dumps(value, separators=(",", ":"))) > MAX_DETAIL_BYTES:
                raise Refusal(400, INVALID, f"{name} exceeds {MAX_DETAIL_BYTES} bytes")
        return {"card_id": competition.open_card(CardDetails(**body.model_dump()), bool(body.competition_mode))}

    @app.post("/api/scorecard/close")
    def close_card() -> dict[str, Any]:
        return competition.close_card(_body(_Close).card_id)

    @app.get("/api/scorecard/<card_id>")
    @app.get("/api/scorecard/<card_id>/<game_id>")
    def read_card(card_id: str, game_id: str | None = None) -> dict[str, Any]:
        return competition.read_card(card_id, game_id)

    @app.post(f"/api/cmd/<any({','.join(ACTION_NAMES)}):name>")
    def command(name: str) -> dict[str, Any]:
        action = ACTION_NAMES.index(name)
        body = _body(_Click if action == CLICK else _Action)
        x, y = (body.x, body.y) if isinstance(body, _Click) else (0, 0)
        with _refusing_invalid():
            reasoning = ActionInput(reasoning=body.reasoning).reasoning
        return competition.command(body.game_id, body.card_id, body.guid, Command(action, x, y, reasoning))

    return app


def _check_sender(key: str | None) -> None:
    """Without a key, only programs on this machine may ask. A web page has an Origin, or comes under its own Host."""
    headers = flask.request.headers
    if key:
        if not hmac.compare_digest(headers.get("X-API-Key", "").encode(), key.encode()):
            raise Refusal(401, INVALID, "X-API-Key is not this server's key")
    elif "Origin" in headers or headers.get("Host", "").partition(":")[0].lower() not in LOCAL_NAMES:
        raise Refusal(403, INVALID, f"a server with no key answers only at {LOOPBACK}, and never to a web page")


def _body[T: BaseModel](model: type[T]) -> T:
    if not flask.request.is_json:
        raise Refusal(415, INVALID, "Content-Type must be application/json")
    with _refusing_invalid():
        if len(body := flask.request.get_data()) > MAX_BODY_BYTES:
            raise RequestEntityTooLarge
        parsed = json.loads(body)  # Pydantic's parser refuses half an emoji, which a client that cuts a text may send.
        return model.model_validate(limit_depth(parsed, lambda v: mend_text(v) if isinstance(v, str) else v))


@contextlib.contextmanager
def _refusing_invalid() -> Iterator[None]:
    try:
        yield
    except RequestEntityTooLarge:
        raise Refusal(400, INVALID, f"the request exceeds {MAX_BODY_BYTES} bytes") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(400, INVALID, f"`{(*fault['loc'], 'body')[0]}`: {fault['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(400, INVALID, f"the request cannot be read as JSON: {error}") from None


def _refuse(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        error = Refusal(error.code or 400, INVALID, error.name)
    elif not isinstance(error, Refusal):
        logging.getLogger(__name__).error("A request failed: %s", blank(f"{type(error).__name__}: {error}"))
        error = Refusal(500, FAILED, "the server failed, and its log says why")
    return {"error": error.error, "message": str(error)}, error.status
