"""A small HTTP server that only reads, and answers only to this computer's own names."""

from __future__ import annotations

import ipaddress
import logging
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from lssdet_edge.errors import OutputError
from lssdet_edge.stream.addresses import parse_address, resolved

log = logging.getLogger(__name__)

PORT = 8765
CONNECTIONS = 64  # a browser keeps up to six
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Answer(NamedTuple):
    """The content of a response."""

    type: str
    content: bytes


class Server(socketserver.ThreadingTCPServer):
    """Listens at `[HOST:]PORT`. Once it is started, `answer` gives what lies at a path, or None if nothing does."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = CONNECTIONS

    def __init__(self, where: str, answer: Callable[[str], Answer | None]):
        self.answer = answer
        self.is_serving = False
        self._room = threading.Semaphore(CONNECTIONS)
        where = f"127.0.0.1:{where}" if where.isdecimal() else where
        endpoint = resolved(parse_address(where, f"127.0.0.1:{PORT}", PORT), socket.SOCK_STREAM)
        self.address_family = endpoint.family
        try:
            super().__init__(endpoint.address, _Handler)
        except OSError as error:
            raise OutputError(f"{where}: cannot serve the view there: {error.strerror}") from error
        host, port = self.socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        own = socket.gethostname().lower()
        self._names = {"localhost", own, f"{own}.local", urlsplit(f"//{where}").hostname}

    def start(self) -> None:
        """Serves in a thread of its own, until `close`."""
        self.is_serving = True
        threading.Thread(target=self.serve_forever, args=(0.5,), daemon=True).start()

    def close(self) -> None:
        if self.is_serving:
            self.is_serving = False
            self.shutdown()
        self.server_close()

    def is_own_name(self, host: str | None) -> bool:
        """A web page could otherwise point a name of its own at this address, and read the contacts."""
        with suppress(ValueError):
            return bool(ipaddress.ip_address(host or ""))
        return host in self._names

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.info("a request from %s failed", client_address, exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 5
    protocol_version = "HTTP/1.1"  # a page asks several times a second, and a new connection costs more than an answer
    disable_nagle_algorithm = True
    wbufsize = 2**16

    def do_GET(self) -> None:
        if not self.server.is_serving:
            self.close_connection = True
            return
        if not self.server.is_own_name(urlsplit(f"//{self.headers.get('Host', '')}").hostname):
            self.send_error(HTTPStatus.FORBIDDEN, "Use this computer's address")
            return
        answer = self.server.answer(urlsplit(self.path).path)
        if answer is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response_only(HTTPStatus.OK)
        for name, value in (HEADERS | {"Content-Type": answer.type, "Content-Length": len(answer.content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.content)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)
