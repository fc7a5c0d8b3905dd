"""Runs an ASGI app with uvicorn in a thread, leaving signals to the main one."""

import asyncio
import contextlib
import errno
import socket
import threading
import time
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from sxmctl.errors import SxmError
from sxmctl.tls import Tls

MAX_CONNECTIONS = 256
_HINTS = {
    errno.EADDRINUSE: "the port is in use; stop what holds it, or choose another with {option}",
    errno.EADDRNOTAVAIL: "this machine has no such address; check --host",
    errno.EACCES: "permission denied; choose a port from 1024 up with {option}",
}


class _Connection(H11Protocol):
    """Idle clients must not use up the descriptors that the feed and a replugged board need."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.opened = time.monotonic()
        if len(self.connections) > MAX_CONNECTIONS:
            idle = [
                each
                for each in self.connections
                if isinstance(each, _Connection) and each.waits_for_its_client()
            ]
            oldest = min(idle, key=lambda each: each.opened)
            self.connections.discard(oldest)
            oldest.transport.abort()

    def waits_for_its_client(self) -> bool:
        return self.cycle is None or self.cycle.response_complete or self.cycle.more_body


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        hint = _HINTS.get(
            getattr(error, "errno", 0), "not an address of this machine; check --host"
        )
        raise SxmError(f"cannot listen on {host}:{port}: {hint.format(option=option)}") from None
    # Connections inherit this. Without it each reply waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_url(host: str, port: int, tls: Tls | None) -> str:
    scheme = "https" if tls else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def url_of(listener: socket.socket, tls: Tls | None = None) -> str:
    host, port = listener.getsockname()[:2]
    return format_url(host, port, tls)


@contextlib.contextmanager
def serving(app: ASGIApp, listener: socket.socket, tls: Tls | None = None) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        http=_Connection,
        backlog=100,  # this many are accepted in one go
        server_header=False,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name=url_of(listener))
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
