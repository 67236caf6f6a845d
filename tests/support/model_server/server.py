"""The HTTP side: routing, the checks that all providers share, and the faults."""

import itertools
import json
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server import anthropic, bedrock, chat, google, openai
from tests.support.model_server.script import (
    Cut,
    Drop,
    EmptyStream,
    Events,
    Hang,
    Limits,
    Overflow,
    Rejected,
    Request,
    Say,
    Status,
    StreamError,
    Truncated,
    require,
)

WIRES = {"anthropic": anthropic, "openai": openai, "google": google, "chat": chat, "bedrock": bedrock}
PROTOCOLS = ("anthropic", "openai", "google", "chat")
"""Those that need no set-up. Bedrock needs `bedrock.ENVIRONMENT`."""
ANSWERS = (Say, Status, Drop, Hang, Cut, Truncated, Overflow, StreamError, EmptyStream, Events)
KEY = "sk-dummy-0123456789abcdef"


class ModelServer(ThreadingHTTPServer):
    """Answers each request with `script(request)`, one at a time. An error in the script is raised on leaving.

    `limits` is a `Limits`, or a dict of its fields. `requests` has what reached the script (if `keep`), `count` how
    many did, `rejections` why each other one was refused, and `connections` how many were opened. `billed` has
    each `Say` that was sent to its end with a count of tokens. `deployments` maps names of the server's own to models.
    """

    def __init__(self, script, *, limits=None, keep=True, deployments=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.limits = Limits(**limits) if isinstance(limits, dict) else limits or Limits()
        self.keep = keep
        self.deployments = deployments or {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.rejections = []
        self.billed = []
        self.count = 0
        self.connections = 0
        self.serials = itertools.count(1)
        self.closing = threading.Event()
        self.sockets = set()
        self._errors = []
        self._lock = threading.Lock()

    def model_args(self, protocol):
        wire = WIRES[protocol]
        if wire is bedrock:  # Its SDK sends an API key only over HTTPS, so tests sign with `bedrock.ENVIRONMENT`.
            return {"model": wire.MODEL, "base_url": self.url}
        return {"model": wire.MODEL, "base_url": self.url + wire.BASE, "api_key": KEY}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        for connection in list(self.sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
        if self._errors:
            raise self._errors[0]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # A client may be killed at any moment.
            self._errors.append(sys.exception())

    def answer(self, request):
        wire = WIRES[request.protocol]
        request.base_model = self.deployments.get(request.model, request.model)
        try:
            wire.parse(request)
            require(request.body.get("stream") or wire in (google, bedrock), "This server only streams.")
            check_history(request.messages)
        except (Rejected, KeyError, ValueError) as error:
            self.rejections.append(repr(error))
            return Status(400, body=str(error))
        real = wire.limits(request.model)
        for of, found in (("bytes", request.size), ("pictures", request.pictures), ("tokens", request.tokens)):
            limit = getattr(self.limits, of) or getattr(real, of)
            if limit and found > limit:
                self.rejections.append(f"{found} {of} is over the limit of {limit}")
                return wire.overflow(of, found, limit)
        with self._lock:
            self.count += 1
            if self.keep:
                self.requests.append(request)
            try:
                answer = self.script(request)
                assert isinstance(answer, ANSWERS), answer
            except BaseException as error:  # pytest's own failures are no `Exception`.
                self._errors.append(error)
                return Status(400, body=f"The script failed: {error!r}")
        return wire.overflow(answer.of, 2000, 1000) if isinstance(answer, Overflow) else answer


def check_history(messages):
    require(messages and messages[0].role == "user", "The first message must be the user's.")
    require(messages[-1].role != "assistant", "The conversation must not end with the assistant's message.")
    waiting = set()
    for message in messages:
        if message.role == "tool":
            require(message.call_id in waiting, f"No tool call found for the result {message.call_id}.")
            waiting.remove(message.call_id)
        else:
            require(not waiting, f"Tool calls {waiting} have no result immediately after.")
            require(any(message.texts) or message.encoded_images or message.calls, "A message has no content.")
            waiting = {call.id for call in message.calls}
    require(not waiting, f"Tool calls {waiting} have no result immediately after.")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *arguments):
        pass

    def handle(self):
        self.server.connections += 1
        self.server.sockets.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.sockets.discard(self.connection)

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError
        path = self.path.partition("?")[0]
        protocol = next((name for name, wire in WIRES.items() if path.endswith(wire.ROUTE)), None)
        if protocol is None:
            self.refuse(openai, Status(404, body=f"No route {path}"))
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(raw)
        request = Request(protocol, path, headers, raw, body, body.get("model", ""))
        match answer := self.server.answer(request):
            case Status():
                self.refuse(WIRES[protocol], answer)
            case Drop() | Hang():
                self.server.closing.wait(getattr(answer, "seconds", 0))
                self.close_connection = True
            case _:
                self.stream(request, answer)

    def refuse(self, wire, status):
        body = status.body or f"Scripted error {status.code}"
        body = wire.error(status.code, body) if isinstance(body, str) else body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status.code)
        self.send_header("content-type", "text/html" if isinstance(body, bytes) else "application/json")
        self.send_header("content-length", str(len(data)))
        if status.retry_after is not None:
            self.send_header("retry-after", str(status.retry_after))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, request, answer):
        say = (
            Say(reasoning="")
            if isinstance(answer, StreamError | EmptyStream | Events)
            else getattr(answer, "say", answer)
        )
        say = replace(say, input_tokens=request.tokens) if say.input_tokens is None else say
        serial = f"{self.server.server_port}x{next(self.server.serials)}"
        events, end = WIRES[request.protocol].stream(request, say, serial, isinstance(answer, Truncated))
        match answer:
            case EmptyStream():
                events = []
            case Events(given):
                events = given
            case StreamError(code):
                events.append(WIRES[request.protocol].stream_error(code))
            case Say() | Truncated():
                events += end
                self.server.billed += [say] * say.usage
        data = b"".join(bedrock.frame(e) if request.protocol == "bedrock" else server_sent(e).encode() for e in events)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if data:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if getattr(answer, "abruptly", False):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
