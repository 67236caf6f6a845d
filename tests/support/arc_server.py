"""arc-agi's own server on 127.0.0.1, with the key and source routes that only the hosted one has."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.shared import GAMES_DIR
from vista_gym.arc.official import offline_arcade

ANONYMOUS_KEY = "anonymous-test-key"


@dataclass
class ArcServer:
    url: str
    arcade: object
    requests: list = field(default_factory=list)
    """(method, path, API key) of every request so far."""
    closed_scorecards: list = field(default_factory=list)
    intercept: object = None
    """Called with each Flask request. What it returns, such as `("slow down", 429)`, is sent in place of the answer."""


@contextmanager
def arc_server(games_dir=GAMES_DIR, *, competition_mode=True):
    """Serve the games of a folder on a free port. In competition mode a server opens one scorecard in its life."""
    import flask
    from werkzeug.serving import WSGIRequestHandler, make_server

    arcade = offline_arcade(games_dir)
    from arc_agi.server import create_app

    server = ArcServer("", arcade)
    app, _ = create_app(arcade, competition_mode=competition_mode, on_scorecard_close=server.closed_scorecards.append)

    @app.before_request
    def record():
        server.requests.append((flask.request.method, flask.request.path, flask.request.headers.get("X-Api-Key")))
        return server.intercept(flask.request) if server.intercept else None

    @app.get("/api/games/anonkey")
    def anonymous_key():
        return {"api_key": ANONYMOUS_KEY}

    @app.get("/api/games/<game_id>/source")
    def source(game_id):
        if not flask.request.headers.get("X-Api-Key"):
            flask.abort(401)
        game = next((game for game in arcade.available_environments if game.game_id == game_id), None)
        if game is None:
            flask.abort(404)
        return (Path(game.local_dir) / f"{game.class_name.lower()}.py").read_bytes(), {"Content-Type": "text/plain"}

    class Quiet(WSGIRequestHandler):
        def log(self, *args):
            pass

    http = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
    server.url = f"http://127.0.0.1:{http.server_port}"
    thread = threading.Thread(target=http.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        http.shutdown()
        thread.join()
        http.server_close()
