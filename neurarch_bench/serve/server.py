"""The HTTP server: a thread for each connection, within limits."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ..common.errors import BenchError
from ..common.text import quote
from .episodes import Episodes
from .handler import Handler, RequestLimits, turn_away
from .routes import BATCH, GRADE, GRADING, HEALTH, Answer, HttpRequest, answer, make_routes
from .workers import start_workers

DEFAULT_PORT = 8737
TOKEN_VARIABLE = "NEURARCH_BENCH_TOKEN"
_GRACE_SECONDS = 0.2  # a connection that has waited less may be in the middle of a request
# A route works on two requests, so that one slow job holds up no others. More would only queue.
_AT_ONCE = 2


def _route_slots(paths: Iterable[str], workers: int) -> dict[str, threading.Semaphore]:
    """Return how many requests each route may work on, so that none holds up the others."""
    counts = {path: _AT_ONCE for path in paths if path != HEALTH}
    if workers:
        counts[GRADE] = 2 * workers  # so that a worker's next request is waiting for it
        counts[BATCH] = max(1, workers - 1)  # which leaves a worker for single grades
    return {path: threading.Semaphore(count) for path, count in counts.items()}


class Server(socketserver.ThreadingTCPServer):
    """The grading server. It needs a token to listen on any address but loopback."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use
    request_queue_size = 1024

    def __init__(
        self,
        host: str,
        port: int,
        token: str | None,
        limits: RequestLimits,
        workers: int = 0,
        plugins: Sequence[str] = (),
    ) -> None:
        """Start any workers, which load the same `plugins` as this process, and listen."""
        self.token, self.limits = token, limits
        self.routes = make_routes(Episodes(limits.episodes))
        self._waiting_since: dict[socket.socket, float | None] = {}  # None while it is served
        self._lock = threading.Lock()
        self._route_slots = _route_slots(self.routes, workers)
        # The workers come first, so that they do not inherit the socket.
        self._running = contextlib.ExitStack()
        self._workers = None
        if workers:
            self._workers = self._running.enter_context(start_workers(workers, plugins))
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            preferred = min(found, key=lambda entry: entry[0] != socket.AF_INET)  # IPv4 first
            self.address_family, *_, address = preferred
            if not (token or ipaddress.ip_address(address[0]).is_loopback):
                self._running.close()
                raise BenchError(f"other machines can reach {host}, so set {TOKEN_VARIABLE} first")
            super().__init__((str(address[0]), port), Handler)
        except (OSError, UnicodeError) as error:
            self._running.close()
            cause = getattr(error, "strerror", None) or "it is no host name"
            raise BenchError(f"cannot listen on {quote(host)}, port {port}: {cause}") from None

    def answer(self, request: HttpRequest) -> Answer:
        """Answer a request when its route has a free slot, in a worker if it is a grade."""
        with self._route_slots.get(request.path, contextlib.nullcontext()):
            by_worker = None
            if self._workers and request.path in GRADING:
                by_worker = self._workers.answer(request)
            return by_worker or answer(self.routes, request)

    def server_close(self) -> None:
        super().server_close()
        self._running.close()

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{port}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Admit a connection if room is found for it soon; otherwise turn it away."""
        deadline = time.monotonic() + 1.5 * _GRACE_SECONDS
        while not self._find_room(request):
            if time.monotonic() > deadline:
                turn_away(request)
                return False
            time.sleep(_GRACE_SECONDS / 20)
        return True

    def _find_room(self, connection: socket.socket) -> bool:
        """Say whether there is room. At the limit, drop the client that has idled longest."""
        with self._lock:
            if len(self._waiting_since) >= self.limits.connections:
                stale = time.monotonic() - _GRACE_SECONDS
                idle = {
                    client: since
                    for client, since in self._waiting_since.items()
                    if since and since < stale
                }
                if not idle:
                    return False
                slowest = min(idle, key=idle.__getitem__)
                del self._waiting_since[slowest]
                with contextlib.suppress(OSError):
                    slowest.shutdown(socket.SHUT_RDWR)
            self._waiting_since[connection] = time.monotonic()
        return True

    def set_waiting(self, connection: socket.socket, waiting: bool) -> None:
        """Note whether the server is waiting on this client, which may then be dropped."""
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
