"""The daemon as a whole: sessions, state, the GPUs and the HTTP server."""

import contextlib
import functools
import socket
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sxmctl.api.access import AccessControl, is_loopback
from sxmctl.api.app import create_app
from sxmctl.api.context import Context
from sxmctl.api.metrics import MetricsCache
from sxmctl.config import Config
from sxmctl.gpus.agent import Agent, Driver
from sxmctl.gpus.repeating import Clock
from sxmctl.gpus.service import GpuService
from sxmctl.gpus.watch import Watch
from sxmctl.history.archive import Archive
from sxmctl.sessions.session import Opener
from sxmctl.sessions.supervisor import Supervisor
from sxmctl.state.fleet import Fleet
from sxmctl.state.known_boards import KnownBoards
from sxmctl.state.names import NameStore
from sxmctl.tls import Tls
from sxmctl.tokens import Tokens
from sxmctl.webserver import serving


@dataclass
class Inputs:
    """With no `devices` or `adapters`, it looks for Picos."""

    devices: list[str]
    adapters: dict[str, Opener] = field(default_factory=dict)
    gpus: Driver | None = None
    clock: Clock = time.monotonic  # paces the feed and the guards


@contextlib.contextmanager
def running(
    inputs: Inputs,
    host: str,
    listener: socket.socket,
    state: Path,
    tokens: Tokens,
    config: Config,
    tls: Tls | None = None,
    *,
    remember_boards: bool = False,
    allowed_hosts: Collection[str] = (),
) -> Iterator[Fleet]:
    """The caller holds the state folder's lock. A demo neither records boards nor misses any."""
    archive, names = Archive(state), NameStore(state)
    fleet = Fleet(names, archive)
    supervisor = Supervisor(fleet, inputs.devices, inputs.adapters)
    fleet.awaits_a_board = lambda: any(port.awaited for port in supervisor.ports())
    gpu_service = GpuService(fleet, supervisor.connection, config, state, inputs.clock)
    context = Context(fleet, supervisor, state, gpu_service, archive)
    routes = MetricsCache(create_app(context), fleet)
    on_loopback = is_loopback(listener.getsockname()[0])
    app = AccessControl(routes, tokens, host, on_loopback, allowed_hosts)
    with contextlib.ExitStack() as stack:
        stack.enter_context(archive.running())
        if remember_boards:
            known = KnownBoards(state)
            known.add_from({board.id: board.name for board in archive.boards()} | names.by_id)
            fleet.remember(known)
            stack.enter_context(known.running())
        stack.enter_context(supervisor.running())
        stack.callback(fleet.close)
        deliver = functools.partial(gpu_service.accept, sender="this host")
        agent = Agent(inputs.gpus, deliver, inputs.clock) if inputs.gpus else None
        stack.enter_context(Watch(gpu_service, state, agent).running())
        if agent:
            stack.enter_context(agent.running())
        if config.notify:
            from sxmctl.notify.service import Notifier

            context.notifier = Notifier(fleet, config, state)
            stack.enter_context(context.notifier.running())
        if config.mqtt:
            from sxmctl.mqtt.bridge import publishing

            stack.enter_context(publishing(config.mqtt, context))
        stack.enter_context(serving(app, listener, tls))
        stack.callback(context.closing.set)
        yield fleet
