"""The conversation with one boot of one board."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from sxmctl.errors import BadInputError, BoardAwayError, ConflictError, NotFoundError, SxmError
from sxmctl.link.channel import LinkError
from sxmctl.link.client import Client
from sxmctl.link.port import PortError, slowdown
from sxmctl.link.replies import Description, Events, Hello
from sxmctl.reasons import RefusedError
from sxmctl.state.fleet import BoardState, Fleet
from sxmctl.state.snapshot import Identity, Snapshot, Status
from sxmctl.state.views import ON_THE_HOST
from sxmproto.catalogue import reasons

_LOCK_TIMEOUT_S = 5.0
_REFUSALS = {
    reasons.INVALID: BadInputError,
    reasons.NOT_FOUND: NotFoundError,
    reasons.BUSY: ConflictError,
}


def _with_parts(identity: Identity) -> Identity:
    """Adds the parts and their fans from the board file, since 0.3.1 does not describe them."""
    from sxmctl.boardfile.compiler.description import describe  # most runs never need it
    from sxmctl.boardfile.compiler.layout import SlotMap

    with contextlib.suppress(SxmError, ValueError, LookupError):  # a file that today's rules refuse
        if file := identity.board_file:
            full = Description.model_validate(describe(file, SlotMap(file)))
            added = {"parts": full.parts, "fans": full.fans}
            return replace(identity, description=identity.description.model_copy(update=added))
    return identity


class Connection:
    def __init__(self, client: Client, hello: Hello, device: str, fleet: Fleet) -> None:
        description = client.describe()
        document = client.read_board() if description.profile else None
        self._identity = Identity(device, hello, description, document, slowdown(device))
        if document and not description.parts:
            self._identity = _with_parts(self._identity)
        self._client = client
        self._boot_id = hello.boot_id
        self._fleet = fleet
        self._timeline = fleet.timeline(hello.id)
        self._timeline.arrived(hello.boot_id, device, has_mcu=hello.implementation != ON_THE_HOST)
        self._status: Status | None = None
        self._revision: int | None = None
        self._failure: Exception | None = None
        self._closed = False
        self._lock = threading.Lock()
        self.board = self._refresh()

    def poll(self) -> None:
        with self._lock:
            if self._failure:
                raise self._failure
            self._refresh()
            if self.board.snapshot.status.state.boot.trial:
                self.board.view()  # raises if the firmware's answers do not fit together
                with contextlib.suppress(RefusedError):  # it may be restarting
                    self._client.confirm_trial()
            self._fetch_recordings()

    def _fetch_recordings(self) -> None:
        """One piece in each poll, so that the next fault is not kept waiting."""
        cache = self._timeline.recordings
        cache.want(self.board.snapshot.status.state.recordings)
        if wanted := cache.next_piece():
            try:
                cache.add_piece(wanted[0], self._client.read_recording(*wanted))
            except RefusedError:
                cache.add_piece(wanted[0], b"")

    def close(self, reason: str | None) -> None:
        self.board.linked = False
        with self._lock:
            self._closed = True
        if reason:
            self._timeline.left(reason)

    @contextlib.contextmanager
    def command(self) -> Iterator[Client]:
        """The link, for another thread. Afterwards the board's state shows the change."""
        if not self._lock.acquire(timeout=_LOCK_TIMEOUT_S * self._identity.slowdown):
            raise ConflictError("the board is busy with other commands; try again")
        try:
            if self._closed or self._failure:
                raise BoardAwayError("the board has gone away; nothing was changed")
            yield self._client
            self._refresh()
        except RefusedError as refusal:
            kind = _REFUSALS.get(refusal.status, SxmError)
            raise kind(refusal.reason, code=refusal.code, force=refusal.forcible) from None
        except (LinkError, PortError) as error:
            self._failure = error
            raise BoardAwayError(f"{error}; the change may or may not have been made") from None
        finally:
            self._lock.release()

    def _read_status(self, last_event: int) -> Status:
        """The state is read after the events, since their words tell what the board then did."""
        timeline, news = self._timeline, Events(uptime_ms=0, events=[])
        number = timeline.last_number
        while number < last_event:
            batch = self._client.events(number)
            if not batch.events or batch.events[-1].number <= number:
                raise LinkError("the firmware announces events that it does not have")
            news.uptime_ms, news.events = batch.uptime_ms, news.events + batch.events
            number = batch.events[-1].number
        state = self._client.state()
        timeline.follow(self._identity.situation(state))
        timeline.add(news)
        return Status(state, datetime.now(UTC), timeline.faults(state), timeline.unchecked())

    def _refresh(self) -> BoardState:
        asked_at = time.monotonic()
        description = self._identity.description
        counts = len(description.channels), len(description.meters), len(description.zones)
        revision, last_event, values, uptime_ms, by_zone = self._client.telemetry(*counts)
        for index, part in enumerate(description.meters, len(description.channels)):
            values[index] = self._timeline.energy.carry(self._boot_id, part, values[index])
        timeline = self._timeline
        is_news = revision != self._revision or timeline.last_number < last_event
        if self._status is None or is_news or timeline.has_outdated_words:
            self._status, self._revision = self._read_status(last_event), revision
        for fault in self._status.faults:
            if fault.kind == "fan-control-lost":  # the MCU reports a duty that it cannot set
                for index in self._identity.duties_set_by(fault.part):
                    values[index] = None
        zones = dict(zip(description.zones, by_zone, strict=True))
        return self._fleet.publish(
            Snapshot(self._identity, self._status, values, asked_at, uptime_ms / 1000, zones)
        )
