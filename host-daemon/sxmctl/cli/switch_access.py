"""The ways to a switch: through the daemon, or on this host's own I2C or PCI bus."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sxmctl.cli.choice import one_board
from sxmctl.cli.lifetime import end_as_on_ctrl_c
from sxmctl.cli.switch_view import format_change
from sxmctl.client.api import Api
from sxmctl.client.received import Model, parse
from sxmctl.errors import BadInputError, ConflictError, SxmError
from sxmctl.reasons import RefusedError, kind_name
from sxmctl.state.views import Board
from sxmctl.storage import state_folder
from sxmctl.switch.messages import Contents, Found, Proposal, Reading, Restore, SetWidths
from sxmctl.switch.report import Report, gather
from sxmctl.switch.status import Status, status_of
from sxmproto.catalogue.faults import SWITCH_JOURNAL_INVALID

if TYPE_CHECKING:
    from sxmctl.link.client import Client
    from sxmctl.switch.adapter import Adapter
    from sxmctl.switch.operations import Operations


def _board_with_the_switch(api: Api, wanted: str | None) -> Board:
    """Other commands prefer a Pico to a card. Here that could write to the wrong switch."""
    boards = api.boards() if wanted is None else []
    possible = [each for each in boards if each.switch or not each.connected]
    if len(possible) > 1 and not all(each.has_mcu for each in possible):
        names = ", ".join(each.name for each in possible)
        raise BadInputError(f"several boards may have a switch; name one with --board: {names}")
    if len(possible) == 1 and (possible[0].switch or not possible[0].has_mcu):
        return possible[0]
    return one_board(api, wanted)


class ThroughDaemon:
    def __init__(self, url: str, wanted: str | None) -> None:
        self.api = Api(url)
        self.board = _board_with_the_switch(self.api, wanted)
        writer = "MCU" if self.board.has_mcu else "daemon"
        self.finishes_alone = f"the {writer} finishes it alone"

    def status(self) -> Status:
        return self.api.switch(self.board.id)

    def scan(self) -> list[Found]:
        return self.api.scan_switch(self.board.id)

    def read(self, request: Reading) -> Contents:
        return self.api.read_eeprom(self.board.id, request)

    def report(self, request: Reading) -> Report:
        return self.api.switch_report(self.board.id, request)

    def change(self, request: SetWidths | Restore) -> Proposal:
        if isinstance(request, SetWidths):
            return self.api.set_widths(self.board.id, request)
        return self.api.restore_eeprom(self.board.id, request)


def _as_received(answer: Model) -> Model:
    """Gives it the JSON that a daemon would have sent, for `--json`."""
    return parse(type(answer), answer.model_dump(mode="json"))


class OnThisHost:
    finishes_alone = "`sxmctl switch status` shows how it ended"

    def __init__(self, adapter: "Adapter", state: Path, card: str | None = None) -> None:
        """`card` says which one `--pci` has found."""
        self.card = card
        self._adapter = adapter
        self._state = state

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
        from sxmctl.switch.operations import SWITCH_BACKUPS, Operations, is_a_card

        with self._lend() as client:
            hello, description = client.hello(), client.describe()
        backup_stem = self._state / SWITCH_BACKUPS / hello.id
        return Operations(self._lend, [], backup_stem, in_band=is_a_card(hello, description))

    def status(self) -> Status:
        with self._lend() as client:
            state = client.state()
        assert state.switch
        status = status_of(state.switch)
        # No daemon is there to show this as a fault.
        if any(each.kind == kind_name(SWITCH_JOURNAL_INVALID) for each in state.faults):
            status.reason = (
                "the record of the last change is unreadable, so nothing will check or undo it; "
                "before you reboot, see that `sxmctl switch backup` finds a whole image"
            )
        return _as_received(status)

    def scan(self) -> list[Found]:
        return [_as_received(each) for each in self._operations().scan()]

    def read(self, request: Reading) -> Contents:
        return self._operations().read(request)

    def report(self, request: Reading) -> Report:
        return _as_received(gather(self._operations(), request))

    def change(self, request: SetWidths | Restore) -> Proposal:
        if isinstance(request, SetWidths):
            return _as_received(self._operations().set_widths(request))
        return _as_received(self._operations().restore(request))


Access = ThroughDaemon | OnThisHost


@contextlib.contextmanager
def reach(
    url: str,
    board: str | None,
    i2c: str | None,
    address: int | None,
    pci: str | None = None,
    *,
    read_only: bool = False,
    hands_off: bool = False,
) -> Iterator[Access]:
    """With no address, nothing on `i2c` is polled.

    `read_only` is for `status`, which shows the last change itself. It does not read the EEPROM,
    since that takes writes to registers.
    With `hands_off`, this process does not finish or undo the last change.
    """
    if pci is not None and (i2c is not None or board is not None):
        other = "--board" if i2c is None else "--i2c"
        raise BadInputError(f"--pci and {other} each name a switch; give one of them")
    if i2c is None and pci is None:
        yield ThroughDaemon(url, board)
        return
    from sxmctl.link.port import PortError
    from sxmctl.switch.adapter import NO_ADDRESS, card_state, opened, opened_card
    from sxmctl.switch.sysfs import find_card

    end_as_on_ctrl_c()  # so that a write is finished
    name, state = None, card_state() if i2c is None else state_folder()
    if i2c is None:
        card = find_card(pci or "")
        pci, name = card.address, f"{card.chip} at {card.address}"
        opening = opened_card(pci, state, read_only=read_only, hands_off=hands_off)
    else:
        opening = opened(i2c, address or NO_ADDRESS, state, hands_off)
    try:
        with opening as adapter:
            switch = OnThisHost(adapter, state, name)
            if adapter.catch_up() and not read_only:
                typer.echo(f"the last change is now {format_change(switch.status())}", err=True)
            yield switch
    except PortError as error:
        raise SxmError(f"{i2c or pci}: {error}") from None
