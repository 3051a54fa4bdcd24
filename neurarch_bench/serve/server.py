"""The HTTP server: a thread for each connection, within limits."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..common.errors import BenchError
from ..common.text import quote
from .episodes import Episodes
from .graders import Answerer, Graders
from .handler import Handler, turn_away
from .routes import BATCH, GRADE, HEALTH, Answer, Request, answer, make_routes
from .workers import Worker

DEFAULT_PORT = 8737
TOKEN_VARIABLE = "NEURARCH_BENCH_TOKEN"
_GRACE_SECONDS = 0.2  # a connection that has waited less may be in the middle of a request
# A second keeps one slow job from holding up the rest. More would only queue for the interpreter.
_THREADS = 2


class Limits(NamedTuple):
    body_bytes: int = 16 << 20
    connections: int = 512
    episodes: int = 10_000
    request_seconds: float = 30
    idle_seconds: float = 300


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use
    request_queue_size = 1024

    def __init__(
        self,
        host: str,
        port: int,
        token: str | None,
        limits: Limits,
        workers: int = 0,
        plugins: Sequence[str] = (),
    ) -> None:
        """`plugins` are the files that this process has loaded, for the workers to load too."""
        self.token, self.limits = token, limits
        self.routes = make_routes(Episodes(limits.episodes))
        self._waiting_since: dict[socket.socket, float | None] = {}  # None while it is served
        self._workers: list[Worker] = []
        self._graders: dict[str, Graders] = {}
        self._lock = threading.Lock()
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            self.address_family, *_, address = min(found, key=lambda e: e[0] != socket.AF_INET)
            if not (token or ipaddress.ip_address(address[0]).is_loopback):
                raise BenchError(f"other machines can reach {host}, so set {TOKEN_VARIABLE} first")
            super().__init__((str(address[0]), port), Handler)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is no host name"
            raise BenchError(f"cannot listen on {quote(host)}, port {port}: {cause}") from None
        try:
            self._workers += (Worker(plugins, self._answer_here) for _ in range(workers))
        except OSError as error:
            self.server_close()
            raise BenchError(f"cannot start a worker: {error.strerror}; lower --workers") from None
        self._graders = self._make_graders()

    def _make_graders(self) -> dict[str, Graders]:
        """Each route has its own, so that long listings and batches hold up no single grade."""
        hands: dict[str, list[Answerer]] = {
            path: [self._answer_here] * _THREADS for path in self.routes if path != HEALTH
        }
        hands[GRADE] = [worker.answer for worker in self._workers] or hands[GRADE]
        graders = {GRADE: Graders(hands.pop(GRADE))}
        if len(self._workers) > 1:  # batches may take all but one
            hands[BATCH] = [graders[GRADE].answer] * (len(self._workers) - 1)
        return graders | {path: Graders(answerers) for path, answerers in hands.items()}

    def answer(self, request: Request) -> Answer:
        graders = self._graders.get(request.path)
        return graders.answer(request) if graders else self._answer_here(request)

    def _answer_here(self, request: Request) -> Answer:
        return answer(self.routes, request)

    def server_close(self) -> None:
        super().server_close()
        for graders in self._graders.values():
            graders.close()
        for worker in self._workers:
            worker.close()

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://{f'[{host}]' if ':' in host else host}:{port}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        deadline = time.monotonic() + 1.5 * _GRACE_SECONDS
        while not self._find_room(request):
            if time.monotonic() > deadline:
                turn_away(request)
                return False
            time.sleep(_GRACE_SECONDS / 20)
        return True

    def _find_room(self, connection: socket.socket) -> bool:
        """At the limit, the client that has kept us waiting longest makes room."""
        with self._lock:
            if len(self._waiting_since) >= self.limits.connections:
                stale = time.monotonic() - _GRACE_SECONDS
                idle = {s: t for s, t in self._waiting_since.items() if t and t < stale}
                if not idle:
                    return False
                del self._waiting_since[slowest := min(idle, key=idle.__getitem__)]
                with contextlib.suppress(OSError):
                    slowest.shutdown(socket.SHUT_RDWR)
            self._waiting_since[connection] = time.monotonic()
        return True

    def set_waiting(self, connection: socket.socket, waiting: bool) -> None:
        with self._lock:
            if connection in self._waiting_since:
                self._waiting_since[connection] = time.monotonic() if waiting else None

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            self._waiting_since.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # a client may go away at any time
            super().handle_error(request, client_address)
