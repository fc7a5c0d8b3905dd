"""The daemon as a whole: sessions, state and the HTTP server."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

from sxmctl.api.app import create_app
from sxmctl.api.context import Context
from sxmctl.api.guard import Guard, is_loopback
from sxmctl.sessions.session import Opener
from sxmctl.sessions.supervisor import Supervisor
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.tokens import Tokens
from sxmctl.webserver import serving


@contextlib.contextmanager
def running(
    devices: list[str],
    host: str,
    listener: socket.socket,
    state: Path,
    tokens: Tokens,
    adapters: dict[str, Opener] | None = None,
) -> Iterator[Fleet]:
    """With no `devices` or `adapters`, it looks for Picos."""
    fleet = Fleet(NameStore(state))
    context = Context(fleet, Supervisor(fleet, devices, adapters or {}), state)
    app = Guard(create_app(context), tokens, host, is_loopback(listener.getsockname()[0]))
    with context.supervisor.running(), serving(app, listener):
        try:
            yield fleet
        finally:
            context.closing.set()
