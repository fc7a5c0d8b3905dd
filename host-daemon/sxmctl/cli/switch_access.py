"""The two ways to a switch: through the daemon, or on an I2C bus of this host."""

import contextlib
import signal
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sxmctl.cli.choice import one_board
from sxmctl.client.api import Api
from sxmctl.client.received import Model, parse
from sxmctl.errors import ConflictError, SxmError
from sxmctl.reasons import RefusedError
from sxmctl.storage import state_folder
from sxmctl.switch.messages import Contents, Found, Proposal, Reading, Restore, SetWidths
from sxmctl.switch.status import Status, status_of

if TYPE_CHECKING:
    from sxmctl.link.client import Client
    from sxmctl.switch.adapter import Adapter
    from sxmctl.switch.operations import Operations


class ThroughDaemon:
    finishes_alone = "the MCU finishes it alone"

    def __init__(self, url: str, wanted: str | None) -> None:
        self.api = Api(url)
        self.board = one_board(self.api, wanted)

    def status(self) -> Status:
        return self.api.switch(self.board.id)

    def scan(self) -> list[Found]:
        return self.api.scan_switch(self.board.id)

    def read(self, request: Reading) -> Contents:
        return self.api.read_eeprom(self.board.id, request)

    def change(self, request: SetWidths | Restore) -> Proposal:
        if isinstance(request, SetWidths):
            return self.api.set_widths(self.board.id, request)
        return self.api.restore_eeprom(self.board.id, request)


def _as_received(answer: Model) -> Model:
    """Gives it the JSON that a daemon would have sent, for `--json`."""
    return parse(type(answer), answer.model_dump(mode="json"))


class OnThisHost:
    finishes_alone = "`sxmctl switch status` shows how it ended"

    def __init__(self, adapter: "Adapter") -> None:
        self._adapter = adapter

    @contextlib.contextmanager
    def _lend(self) -> Iterator["Client"]:
        from sxmctl.link.client import Client

        client = Client(self._adapter)
        client.telemetry(0)  # which is when the adapter works
        try:
            yield client
        except RefusedError as refusal:
            raise ConflictError(refusal.reason, code=refusal.code, force=refusal.forcible) from None

    def _operations(self) -> "Operations":
        from sxmctl.switch.operations import Operations

        with self._lend() as client:
            return Operations(self._lend, [], state_folder() / "switch-backups" / client.hello().id)

    def status(self) -> Status:
        with self._lend() as client:
            state = client.state().switch
        assert state
        return _as_received(status_of(state))

    def scan(self) -> list[Found]:
        return [_as_received(each) for each in self._operations().scan()]

    def read(self, request: Reading) -> Contents:
        return self._operations().read(request)

    def change(self, request: SetWidths | Restore) -> Proposal:
        if isinstance(request, SetWidths):
            return _as_received(self._operations().set_widths(request))
        return _as_received(self._operations().restore(request))


Access = ThroughDaemon | OnThisHost


@contextlib.contextmanager
def reach(url: str, board: str | None, i2c: str | None, address: int | None) -> Iterator[Access]:
    """With no address, nothing on `i2c` is polled."""
    if i2c is None:
        yield ThroughDaemon(url, board)
        return
    from sxmctl.link.port import PortError
    from sxmctl.switch.adapter import NO_ADDRESS, opened

    for number in (signal.SIGTERM, signal.SIGHUP):  # as Ctrl-C, which lets a write finish
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with opened(i2c, address or NO_ADDRESS, state_folder()) as adapter:
            adapter.catch_up()
            yield OnThisHost(adapter)
    except PortError as error:
        raise SxmError(f"{i2c}: {error}") from None
