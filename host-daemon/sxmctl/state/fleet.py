"""Every known board, by id. One that goes away stays listed until the user forgets it."""

import functools
import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sxmctl.errors import ConflictError, NotFoundError
from sxmctl.selection import how_to_forget, no_controller
from sxmctl.state import views
from sxmctl.state.commands import PowerCommand
from sxmctl.state.host import HostBoard, HostReadings
from sxmctl.state.known_boards import KnownBoards
from sxmctl.state.names import NameStore
from sxmctl.state.snapshot import Snapshot, from_known, render, to_known
from sxmctl.state.timeline import Timeline
from sxmctl.switch.health import LinkWatch
from sxmctl.switch.operations import is_a_card
from sxmctl.wording import unknown

# Checked at each read, so values vanish even if the thread that polls the board is stuck.
STALE_AFTER_S = 2.5


class Observer(Protocol):
    """A test that is shown every snapshot of a board, with the faults that the daemon has found."""

    def observe(self, snapshot: Snapshot, findings: Sequence[views.Fault]) -> None: ...


@dataclass
class BoardState:
    id: str
    name: str
    timeline: Timeline
    snapshot: Snapshot
    linked: bool = True
    update: views.Update | None = None
    has_answered: bool = True  # since the daemon started
    forgotten: bool = False
    links: LinkWatch = field(default_factory=LinkWatch)
    gpus: dict[str, views.Gpu] = field(default_factory=dict)  # the bound ones, by part
    counted_on_host: Collection[str] = ()  # the power sensors of unbound parts with no meter
    test: Observer | None = None  # the last self-test
    command: PowerCommand | None = None  # the last one
    _commanding: threading.Lock = field(default_factory=threading.Lock)

    @property
    def has_mcu(self) -> bool:
        return self.snapshot.identity.hello.implementation != views.ON_THE_HOST

    @property
    def is_a_card(self) -> bool:
        return is_a_card(self.snapshot.identity.hello, self.snapshot.identity.description)

    @property
    def channels(self) -> list[tuple[str, str]]:
        return self.snapshot.identity.channels

    @property
    def values(self) -> list[int | None]:
        return self.snapshot.values

    @property
    def connected(self) -> bool:
        age_s = (time.monotonic() - self.snapshot.asked_at) / self.snapshot.identity.slowdown
        return self.linked and age_s < STALE_AFTER_S

    def view(self) -> views.Board:
        connected = self.connected  # first: the snapshot can only get fresher after this
        findings = list(self.timeline.findings.active.values())
        snapshot = self.snapshot
        view = render(snapshot, self.name, connected, findings, self.gpus, self.counted_on_host)
        self.links.add_rates(view.switch)
        if command := self.command:
            with self._commanding:
                if command.is_pending:
                    command.observe(view, snapshot.clock_s or snapshot.asked_at)
            view.command = command.view
        return view

    def follow_command(self, action: views.Action, before: views.Board) -> views.Board:
        """Call once the board has taken a power command. Returns the view with it."""
        failed = functools.partial(self.timeline.damped.note, "board", "power-failed", "warning")
        with self._commanding:
            number = self.command.view.id + 1 if self.command else 1
            self.command = PowerCommand(number, action, before, failed)
        return self.view()


Shown = BoardState | HostBoard


class Memory(Protocol):
    """What outlasts the daemon."""

    def timeline(self, board_id: str) -> Timeline: ...

    def note(self, board: Shown) -> None: ...

    def parts(self, board_id: str) -> set[str]: ...


class Fleet:
    def __init__(self, names: NameStore, memory: Memory | None = None) -> None:
        self.host: HostBoard | None = None  # from the first time that it has a GPU
        self.awaits_a_board: Callable[[], bool] = lambda: False
        self._is_settled = False
        self._memory = memory
        self._names = names
        self._boards: dict[str, BoardState] = {}
        self._timelines: dict[str, Timeline] = {}
        self._known: KnownBoards | None = None
        self._lock = threading.RLock()

    def remember(self, known: KnownBoards) -> None:
        """Lists the boards of earlier runs as lost, and records those that answer from now on."""
        self._known = known
        for each in known.by_id.values():
            name = self._names.by_id.get(each.id) or self._free_name(each.id, each.name, each.id)
            timeline = Timeline() if each.forgotten else self.timeline(each.id)
            timeline.stored_boot_id = each.firmware.boot_id
            self._boards[each.id] = BoardState(
                each.id,
                name,
                timeline,
                from_known(each),
                linked=False,
                has_answered=False,
                forgotten=each.forgotten,
            )

    def listed(self) -> list[BoardState]:
        """The boards that the user is shown, including those that only an earlier run saw."""
        shown = (board for board in self._boards.values() if not board.forgotten)
        return sorted(shown, key=lambda board: board.name)

    def boards(self) -> list[BoardState]:
        """The listed boards that have answered since the daemon started."""
        return [board for board in self.listed() if board.has_answered]

    def picos(self) -> list[BoardState]:
        """The listed boards that have an MCU."""
        return [board for board in self.listed() if board.has_mcu]

    def shown(self) -> Sequence[Shown]:
        """The listed boards, and `host` while it has GPUs. Only switch cards come after that."""
        boards = self.listed()
        if not self.host or not self.host.readings.gpus:
            return boards
        cards = [board for board in boards if board.is_a_card]
        return [*(board for board in boards if not board.is_a_card), self.host, *cards]

    def primary(self) -> Sequence[Shown]:
        """The same, without `host` beside a Pico: clients may count on finding one board."""
        return self.listed() if self.picos() else self.shown()

    @property
    def is_settled(self) -> bool:
        """False just after the start, while a board that is plugged in has yet to answer."""
        self._is_settled = self._is_settled or not self.awaits_a_board()
        return self._is_settled

    def forgotten(self) -> list[BoardState]:
        return [board for board in self._boards.values() if board.forgotten]

    def find(self, board_id: str) -> BoardState:
        """Refuses `host`, which can do nothing that needs an MCU."""
        if isinstance(board := self.find_shown(board_id), HostBoard):
            raise no_controller(board.name)
        return board

    def find_shown(self, board_id: str) -> Shown:
        if (board := self._boards.get(board_id.lower())) and not board.forgotten:
            return board
        if self.host and self.host.readings.gpus and board_id.lower() == self.host.id:
            return self.host
        raise NotFoundError(unknown("board id", board_id, [each.id for each in self.shown()]))

    def forget(self, board: BoardState) -> None:
        """Its history and its name are kept, and it is listed again if it ever answers."""
        with self._lock:
            if board.connected:
                raise ConflictError(f"{board.name} is connected; unplug it first")
            if self._known:
                self._known.forget(to_known(board.snapshot, board.name))
            board.forgotten = True
        board.timeline.log.add("board", "board-forgotten", "info", "the board was forgotten")

    def report_absent(self) -> None:
        """Logs the loss of each listed board that has not answered since the daemon started."""
        self._is_settled = True
        for board in self.listed():
            board.timeline.absent()

    def timeline(self, board_id: str) -> Timeline:
        if board_id not in self._timelines:
            made = self._memory.timeline(board_id) if self._memory else Timeline()
            self._timelines.setdefault(board_id, made)
        return self._timelines[board_id]

    def close(self) -> None:
        for board in self.boards():
            board.timeline.close()
        if self.host:
            self.host.timeline.close()

    def stored_parts(self, board_id: str) -> set[str]:
        """The parts of which the history has readings."""
        return self._memory.parts(board_id) if self._memory else set()

    def open_host(self) -> HostBoard:
        with self._lock:
            if self.host is None:
                host_id = views.HOST_ID
                name = self._names.by_id.get(host_id) or self._free_name(
                    host_id, host_id, "host-gpus"
                )
                self.host = HostBoard(name, self.timeline(host_id))
            return self.host

    def publish_host(self, readings: HostReadings) -> None:
        host = self.open_host()
        if readings.gpus:
            host.timeline.arrived(host.firmware.boot_id, "the NVIDIA driver", has_mcu=False)
        host.readings = readings
        host.timeline.findings.set("names", self._names.findings if readings.gpus else {})
        if not readings.gpus:
            host.timeline.findings.set("history", {})
        elif self._memory:
            self._memory.note(host)

    def publish(self, snapshot: Snapshot) -> BoardState:
        board_id = snapshot.identity.hello.id
        board = self._boards.get(board_id)
        if board is None or board.forgotten or board.snapshot.identity is not snapshot.identity:
            with self._lock:
                name = self._names.by_id.get(board_id) or self._default_name(snapshot)
                board = board or BoardState(board_id, name, self.timeline(board_id), snapshot)
                board.name, board.timeline, board.snapshot = name, self.timeline(board_id), snapshot
                board.linked, board.has_answered, board.forgotten = True, True, False
                self._boards = self._boards | {board_id: board}
                if self._known:
                    self._known.note(to_known(snapshot, name))
        board.snapshot, board.linked = snapshot, True
        board.timeline.bound = frozenset(board.gpus)
        switch, wiring = snapshot.status.state.switch, snapshot.identity.switch_wiring
        board.links.update(switch, snapshot.clock_s, wiring)
        board.timeline.findings.set("links", board.links.findings)
        board.timeline.findings.set("names", self._names.findings)
        if self._known:
            board.timeline.findings.set("boards", self._known.findings)
        if self._memory:
            self._memory.note(board)
        if board.command and board.command.is_pending:
            board.view()  # which follows the command, though nobody may be asking
        if board.test:
            board.test.observe(snapshot, list(board.timeline.findings.active.values()))
        return board

    def rename(self, board: Shown, name: str) -> None:
        with self._lock:
            if other := self._holder(name, board.id):
                advice = "" if other.connected else f"; {how_to_forget(other.id)}"
                raise ConflictError(f"another board is already called {name!r}{advice}")
            self._names.assign(board.id, name)
            board.name = name

    def _holder(self, name: str, asker: str) -> Shown | None:
        others = (board for board in self.shown() if board.id != asker)
        return next((b for b in others if name.casefold() in (b.name.casefold(), b.id)), None)

    def _free_name(self, board_id: str, wanted: str, otherwise: str) -> str:
        given = {name.casefold() for name in self._names.by_id.values()}
        return otherwise if self._holder(wanted, board_id) or wanted.casefold() in given else wanted

    def _default_name(self, snapshot: Snapshot) -> str:
        board_id = snapshot.identity.hello.id
        profile = snapshot.identity.description.profile or "board"
        return self._free_name(board_id, f"{profile}-{board_id[-4:]}", f"{profile}-{board_id}")
