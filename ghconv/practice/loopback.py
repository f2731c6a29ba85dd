"""Runs a small HTTP server on a free loopback port, in threads of its own."""

import gzip
import json
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from ghconv.domain.clock import now


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    json: Any
    content: bytes = b""
    """The body of one of git's requests, which is not JSON."""


@dataclass(frozen=True)
class Response:
    status: int
    json: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    content: bytes = b""
    """A body that is not JSON."""


HANG_UP = Response(0)
"""Closes the connection without an answer."""


class LoopbackServer:
    def __init__(self) -> None:
        self._server = _LoopbackHttp(("127.0.0.1", 0), _LoopbackHandler)
        self._server.owner = self
        self._accepting = threading.Thread(target=self._server.accept_until_stopped, daemon=True)
        self.clock_offset = timedelta()
        """How far the time in its answers is ahead of ours."""
        self.origin = f"http://127.0.0.1:{self._server.server_port}"

    def now(self) -> datetime:
        return now() + self.clock_offset

    def respond(self, request: Request) -> Response:
        raise NotImplementedError

    def secure(self, context: ssl.SSLContext) -> None:
        """Makes the server speak TLS. Call this before it starts, and reach it with https."""
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self) -> Self:
        self._accepting.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._accepting.is_alive():
            self._server.stop()
            self._accepting.join()
        self._server.server_close()


class _LoopbackHttp(ThreadingHTTPServer):
    request_queue_size = 512
    owner: LoopbackServer
    _stopped = False

    def accept_until_stopped(self) -> None:
        """Accepts requests without `serve_forever`, which polls, and so is slow to stop."""
        while not self._stopped:
            self.handle_request()

    def stop(self) -> None:
        self._stopped = True
        socket.create_connection(("127.0.0.1", self.server_port)).close()  # This wakes it.

    def verify_request(self, request: object, client_address: object) -> bool:
        return not self._stopped


class _LoopbackHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # The head and the body leave together, so that the client wakes once.
    server: _LoopbackHttp

    def handle(self) -> None:
        with suppress(ConnectionError):  # Clients get killed here on purpose.
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):  # What such a client was not sent is still in the buffer.
            super().finish()

    def _answer(self) -> None:
        response = self.server.owner.respond(self._request())
        if response is HANG_UP:
            self.close_connection = True
            return
        content = response.content if response.json is None else json.dumps(response.json).encode()
        self.send_response(response.status)
        sent = {"Content-Type": "application/json", "Content-Length": str(len(content))} | response.headers
        for name, value in sent.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _request(self) -> Request:
        body, url, kind = self._body(), urlsplit(self.path), self.headers.get_content_type()
        headers = {name.lower(): value for name, value in self.headers.items()}
        head = self.command, url.path, dict(parse_qsl(url.query)), headers
        if kind.startswith("application/x-git-"):
            return Request(*head, None, body)
        if kind == "application/x-www-form-urlencoded":
            return Request(*head, dict(parse_qsl(body.decode(), keep_blank_values=True)))
        return Request(*head, json.loads(body or "null"))

    def _body(self) -> bytes:
        if self.headers.get("transfer-encoding") == "chunked":
            body = b"".join(iter(self._chunk, b""))
        else:
            body = self._read(int(self.headers.get("content-length", 0)))
        return gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body

    def _chunk(self) -> bytes:
        """Reads one chunk of a body. The last one is empty."""
        size = int(self.rfile.readline().strip() or b"0", 16)
        return self._read(size + 2)[:-2]

    def _read(self, size: int) -> bytes:
        if len(content := self.rfile.read(size)) < size:
            raise ConnectionError("The client was killed while it sent this.")
        return content

    def date_time_string(self, timestamp: float | None = None) -> str:
        return super().date_time_string(self.server.owner.now().timestamp())

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _answer  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        return
