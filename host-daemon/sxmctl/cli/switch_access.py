"""The two ways to a switch: through the daemon, or on an I2C bus of this host."""

import contextlib
import signal
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sxmctl.cli.choice import one_board
from sxmctl.client.api import Api, board_path
from sxmctl.client.received import Json, json_of
from sxmctl.errors import ConflictError, SxmError
from sxmctl.reasons import RefusedError
from sxmctl.storage import state_folder

if TYPE_CHECKING:
    from sxmctl.link.client import Client
    from sxmctl.switch.adapter import Adapter

_TIMEOUT_S = 900  # a backup of 128 KiB
_ROUTES = {
    "scan": ("POST", "scan"),
    "read": ("POST", "eeprom"),
    "restore": ("PUT", "eeprom"),
    "set_widths": ("PUT", "widths"),
}


class ThroughDaemon:
    finishes_alone = "the MCU finishes it alone"

    def __init__(self, url: str, wanted: str | None) -> None:
        self.api = Api(url)
        self.board = json_of(one_board(self.api, wanted))

    def status(self) -> Json:
        status: Json = self.api.call("GET", board_path(self.board["id"], "switch"))
        return status

    def run(self, operation: str, body: Json) -> Any:
        method, route = _ROUTES[operation]
        path = board_path(self.board["id"], "switch", route)
        return self.api.call(method, path, json=body, timeout=_TIMEOUT_S)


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
            raise ConflictError(refusal.reason) from None

    def status(self) -> Json:
        from sxmctl.switch.status import status_of

        with self._lend() as client:
            state = client.state().switch
        assert state
        return status_of(state).model_dump()

    def run(self, operation: str, body: Json) -> Any:
        from sxmctl.switch.operations import Operations, Reading, Restore, SetWidths

        with self._lend() as client:
            stem = state_folder() / "switch-backups" / client.hello().id
        operations = Operations(self._lend, [], stem)
        if operation == "scan":
            return [each.model_dump() for each in operations.scan()]
        model = {"read": Reading, "restore": Restore, "set_widths": SetWidths}[operation]
        return getattr(operations, operation)(model(**body)).model_dump(mode="json")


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
