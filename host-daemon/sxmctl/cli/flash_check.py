"""After a first flash: waits for the Pico's port, and checks what answers there."""

import contextlib
import json
import os
import time
from dataclasses import dataclass

from sxmctl.client.api import Api
from sxmctl.client.received import Json
from sxmctl.errors import SxmError
from sxmctl.flashing.repl import client_on
from sxmctl.link.channel import LinkError
from sxmctl.link.port import Port, PortError, PortMissingError, find_picos, slowdown
from sxmctl.reasons import RefusedError

_ARRIVAL_S = 20.0
_POLL_S = 0.1
_NO_PORT = "no new serial port appeared; replug the Pico, or name its port with --device"


@dataclass(frozen=True)
class Answer:
    device: str
    id: str
    version: str
    board_file: Json | None
    faults: dict[str, str]  # by kind, with the detail


def pico_ports() -> set[str]:
    for _ in range(3):
        # pyserial raises any of these if a device goes away while it is being listed.
        with contextlib.suppress(OSError, TypeError, ValueError):
            return set(find_picos())
    raise SxmError("cannot list the serial ports; name the Pico's with --device")


def _ask_port(device: str) -> Answer:
    with contextlib.closing(Port(device)) as port:
        client = client_on(port, device)
        hello = client.hello()
        board_file = client.read_board() if client.describe().profile else None
        faults = {fault.kind: fault.detail for fault in client.state().faults}
    return Answer(device, hello.id, hello.version, board_file, faults)


def _ask_daemon(device: str, api: Api) -> Answer | None:
    with contextlib.suppress(SxmError):
        for port in api.ports():
            if port.board and os.path.realpath(port.device) == os.path.realpath(device):
                board = api.board(port.board)
                board_file = api.board_file(board.id) if board.profile else None
                faults = {fault.kind: fault.message for fault in board.faults}
                return Answer(device, board.id, board.firmware.version, board_file, faults)
    return None


def _ask(device: str, api: Api) -> Answer | str:
    """Returns the answer, or why there is none yet."""
    try:
        return _ask_port(device)
    except PortMissingError:
        return f"{device} did not appear; replug the Pico, and check its port's name"
    except PortError as error:
        return _ask_daemon(device, api) or f"{device}: {error}"
    except (LinkError, RefusedError, json.JSONDecodeError) as error:
        return f"{device}: {error}; replug the Pico, and flash again if it stays so"


def await_firmware(device: str | None, earlier_ports: set[str], api: Api) -> Answer:
    started = time.monotonic()
    while True:
        ports = [device] if device else sorted(pico_ports() - earlier_ports)
        if len(ports) > 1:
            raise SxmError(
                f"the image was copied, but not checked: {' and '.join(ports)} are both new\n"
                "start `sxmctl serve`, and look at `sxmctl status`"
            )
        outcome = _ask(ports[0], api) if ports else _NO_PORT
        if isinstance(outcome, Answer):
            return outcome
        if time.monotonic() - started > _ARRIVAL_S * (slowdown(ports[0]) if ports else 1):
            raise SxmError(f"the image was copied, but the firmware has not answered\n{outcome}")
        time.sleep(_POLL_S)


def check_board_file(answer: Answer, written: bytes | None) -> None:
    if answer.board_file != (json.loads(written) if written else None):
        causes = "".join(
            f" ({kind}{': ' if detail else ''}{detail})"
            for kind, detail in answer.faults.items()
            if kind.startswith("board-file-")
        )
        raise SxmError(
            f"sxmctl answers on {answer.device}, but not with the board file that was written"
            f"{causes}\nstart `sxmctl serve`, and store it with `sxmctl board apply`"
        )
