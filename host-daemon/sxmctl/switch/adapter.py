"""A switch on one of the host's own I2C buses. The firmware's switch code runs here, and answers
the same requests that an MCU would, so the daemon and the commands need not know the difference.
"""

import contextlib
import errno
import fcntl
import hashlib
import json
import secrets
import struct
import time
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import smbus2

from sxmctl.link.port import PortError, explain_failure
from sxmctl.reasons import RefusedError
from sxmctl.storage import write_private
from sxmfw.common.errors import RefusalError
from sxmfw.faults.table import FaultTable
from sxmfw.switch.facts import Facts
from sxmfw.switch.monitor import Switch
from sxmfw.switch.pex87xx import Pex87xx
from sxmfw.switch.programming import journal
from sxmproto import messages, telemetry
from sxmproto.catalogue.reasons import system
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE
from sxmproto.switch_chips import FAMILIES, chip_table

_WORK_S = 0.08  # at a time, so that a daemon's poll comes back
_IDLE_S = 0.02
_SINCE_RESET_MS = 1000  # assumed at the start: no pin shows it
_I2C_SLAVE = 0x0703  # of linux/i2c-dev.h
NO_ADDRESS = 0  # for a scan, which must not poll a guess


class _Device:
    def __init__(self, bus: smbus2.SMBus, address: int) -> None:
        self._bus, self._address = bus, address

    def read_into(self, command: bytes | bytearray, reply: bytes | bytearray) -> None:
        writes = [smbus2.i2c_msg.write(self._address, bytes(command))] if command else []
        reads = [smbus2.i2c_msg.read(self._address, len(reply))] if reply else []
        self._bus.i2c_rdwr(*writes, *reads)
        if reads:
            memoryview(reply)[:] = bytes(reads[0])


def _has_a_driver(bus: smbus2.SMBus, address: int) -> bool:
    """Asks the kernel, and sends nothing."""
    assert bus.fd is not None
    try:
        fcntl.ioctl(bus.fd, _I2C_SLAVE, address)
    except OSError as error:
        return error.errno == errno.EBUSY
    return False


class _Bus:
    def __init__(self, bus: smbus2.SMBus, address: int) -> None:
        self._bus, self._address = bus, address

    def device(self, address: int, channel: int | None) -> _Device | None:
        """Spares a chip that has a Linux driver, unless the user gave its address."""
        is_taken = address != self._address and _has_a_driver(self._bus, address)
        return None if is_taken or address == NO_ADDRESS else _Device(self._bus, address)


class _UnseenPower:
    """The host has no line that shows the card's power or its reset."""

    holds_reset: bool | None = None

    def switch_may_be_on(self) -> bool:
        return True

    def rail_is_up(self, part: object) -> bool:
        return True


class _Monitor(Switch):
    def is_up_to_date(self) -> bool:
        """True if nothing more will come of waiting."""
        waiting = self.known.awaits_an_answer() and not self.known.live and not self._trouble
        return not (self._steps or waiting or self.is_writing() or self._change_has_work())


class _Folder:
    """The journal's store."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, name: str, limit: int) -> bytes | None:
        with contextlib.suppress(FileNotFoundError), (self._path / name).open("rb") as file:
            return file.read(limit)
        return None

    def read_in_pieces(self, name: str, size: int) -> list[bytes]:
        data = self.read(name, MAX_IMAGE_SIZE) or b""
        return [data[at : at + size] for at in range(0, len(data), size)]

    def write_in_steps(self, name: str, pieces: Iterable[bytes]) -> Iterable[None]:
        write_private(self._path / name, b"".join(pieces))
        return ()


def board_id(device: str, address: int) -> str:
    return hashlib.sha256(bytes(Path(device).resolve()) + bytes([address])).hexdigest()[:16]


class Adapter:
    def __init__(self, bus: smbus2.SMBus, address: int, identity: str, folder: Path) -> None:
        segment = _Bus(bus, address)
        chip = Pex87xx(segment.device(address, None), chip_table(FAMILIES))
        known = Facts(chip, (segment, None, []), _Folder(folder), None)
        journal.load(known)
        self.boot_id = messages.ANY_BOOT
        self._switch = _Monitor(known, [], unload=lambda package: None)
        self._faults = FaultTable()
        self._hello = {
            "product": messages.PRODUCT,
            "protocol": messages.PROTOCOL_VERSION,
            "version": version("sxmctl"),
            "implementation": "host",
            "id": identity,
            "boot_id": secrets.token_hex(4),
        }
        self._upload = b""
        self._revision = 0
        self._ticked_ms = int(time.monotonic() * 1000) - _SINCE_RESET_MS

    def _work(self) -> None:
        elapsed_ms = int(time.monotonic() * 1000) - self._ticked_ms
        self._ticked_ms += elapsed_ms
        self._switch.tick(elapsed_ms, _UnseenPower(), self._faults)
        until = time.monotonic() + _WORK_S
        while self._switch.work() and time.monotonic() < until:
            pass
        self._faults.settle(elapsed_ms)

    def catch_up(self) -> None:
        """Resumes or verifies the last change, as an MCU would have done in the meantime."""
        self._work()
        while not self._switch.is_up_to_date():
            time.sleep(_IDLE_S)
            self._work()

    def finish_writing(self) -> None:
        """The EEPROM has no signature until then, and nothing else would go on with it."""
        while self._switch.is_writing():
            self._work()
            time.sleep(_IDLE_S)

    def request(self, operation: int, body: bytes = b"") -> bytes:
        try:
            return self._answer(operation, body)
        except RefusalError as refusal:
            raise RefusedError(*refusal.args) from None

    def _answer(self, operation: int, body: bytes) -> bytes:
        match operation:
            case messages.TELEMETRY:
                self._work()
                self._revision += 1
                uptime = self._faults.uptime
                header = self._revision, self._faults.last_event, uptime.seconds, uptime.ms
                return struct.pack(f"<{telemetry.PADDING}x{telemetry.HEADER_LENGTH}i", *header)
            case messages.UPLOAD:
                offset, chunk = messages.unpack_upload(body)
                self._upload = self._upload[:offset] + chunk
                return b""
            case messages.SWITCH_TASK:
                self._switch.request(json.loads(body), [self._upload] if self._upload else [])
                return b""
            case messages.SWITCH_IMAGE:
                return b"".join(self._switch.take_image())
        return messages.pack_json(self._document(operation, body))

    def _document(self, operation: int, body: bytes) -> object:
        faults = self._faults
        match operation:
            case messages.HELLO:
                return self._hello
            case messages.DESCRIBE:
                return {"profile": "switch", "channels": []}
            case messages.READ_BOARD:
                return {}
            case messages.EVENTS:
                return faults.events_after(json.loads(body)["after"])
            case messages.STATE:
                return {
                    "uptime_ms": faults.uptime.total_ms(),
                    "power": "unmanaged",
                    "zones": {},
                    "fans": {},
                    "fuses": {},
                    "faults": faults.active(),
                    "switch": self._switch.state(),
                }
        raise RefusedError(system.ONLY_A_SWITCH)


@contextlib.contextmanager
def opened(device: str, address: int, state: Path) -> Iterator[Adapter]:
    """Raises PortError. One program at a time: two would mix their EEPROM commands."""
    identity = board_id(device, address)
    with contextlib.ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(open(device, "rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)  # noqa: PTH123
            bus = stack.enter_context(contextlib.closing(smbus2.SMBus()))
            bus.open(device)
        except BlockingIOError:
            raise PortError("in use by another sxmctl; leave out --i2c to go through it") from None
        except FileNotFoundError:
            raise PortError("no such bus; enable I2C, and load the i2c-dev module") from None
        except OSError as error:
            raise explain_failure(device, error, "an I2C bus, such as /dev/i2c-1") from None
        adapter = Adapter(bus, address, identity, state / "switch-journals" / identity)
        stack.callback(adapter.finish_writing)
        yield adapter
