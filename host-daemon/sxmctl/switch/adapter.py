"""A switch that the host reaches itself, by I2C or by PCI. The firmware's switch code runs here,
and answers the same requests that an MCU would, so the daemon and the commands see no difference.
"""

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import secrets
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import smbus2

from sxmctl.link.port import PortError, PortMissingError, explain_failure
from sxmctl.reasons import RefusedError
from sxmctl.storage import SERVICE_STATE, state_folder, write_private
from sxmctl.switch.bar0 import CARD_HAS_GONE, Bar0, Mapping, Registers, require_an_answer
from sxmctl.switch.card_programmer import CardProgrammer, Clock
from sxmctl.switch.operations import CARD_PROFILE, SWITCH_JOURNALS
from sxmctl.switch.sysfs import Card, find_card
from sxmfw.common.errors import RefusalError
from sxmfw.faults.table import FaultTable
from sxmfw.switch.facts import Facts
from sxmfw.switch.monitor import Switch
from sxmfw.switch.pex87xx import Pex87xx
from sxmfw.switch.programming import journal
from sxmfw.switch.programming.programmer import Programmer
from sxmfw.switch.programming.tasks import Tasks
from sxmproto import messages, telemetry
from sxmproto.catalogue.reasons import system
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE
from sxmproto.switch_chips import FAMILIES, chip_table

if TYPE_CHECKING:
    from sxmfw.switch.facts import Bus
    from sxmfw.switch.pex87xx import Device

_WORK_S = 0.08  # at a time, so that a daemon's poll comes back
_IDLE_S = 0.02
_SINCE_RESET_MS = 1000  # assumed at the start: no pin shows it
_I2C_SLAVE = 0x0703  # of linux/i2c-dev.h
NO_ADDRESS = 0  # for a scan, which must not poll a guess
_SIMULATED_CARD = "ca4d000000008749"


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
    def __init__(self, known: Facts, programmer: Programmer, hands_off: bool) -> None:
        self._hands_off = hands_off
        super().__init__(known, [], unload=lambda package: None)
        self._tasks = Tasks(known)
        self._tasks.programmer = programmer

    def _change_has_work(self) -> bool:
        return not self._hands_off and super()._change_has_work()

    def is_writing(self) -> bool:
        return not self._hands_off and super().is_writing()

    def is_up_to_date(self) -> bool:
        """True once the switch has been read, and the last change needs no more work."""
        waiting = self.known.awaits_an_answer() and not self.known.live and not self._trouble
        waiting = waiting and not self._hands_off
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


class _NoBus:
    def device(self, address: int, channel: int | None) -> None:
        return None


@dataclass(frozen=True)
class Transport:
    """How the registers are reached, and what follows from that."""

    device: "Device | None"
    bus: "Bus"  # for a scan
    in_band: bool = False
    programmer: Callable[[Facts], Programmer] = Programmer
    is_present: Callable[[], bool] = lambda: True
    clock: Clock = time


def by_i2c(bus: smbus2.SMBus, address: int) -> Transport:
    segment = _Bus(bus, address)
    return Transport(segment.device(address, None), segment)


def in_band(
    registers: Registers, identity: int, uplink: int | None, clock: Clock = time
) -> Transport:
    """`identity` and `uplink` are the chip's id and its upstream port, as the kernel has them."""
    return Transport(
        Bar0(registers, identity),
        _NoBus(),
        in_band=True,
        programmer=lambda known: CardProgrammer(known, uplink, clock),
        is_present=registers.is_present,
        clock=clock,
    )


class Adapter:
    def __init__(
        self, transport: Transport, identity: str, state: Path, hands_off: bool = False
    ) -> None:
        """With `hands_off`, the last change is not judged, finished or undone."""
        chip = Pex87xx(transport.device, chip_table(FAMILIES, transport.in_band))
        store = _Folder(state / SWITCH_JOURNALS / identity)
        known = Facts(chip, (transport.bus, None, []), store, None)
        journal.load(known)
        self.boot_id = messages.ANY_BOOT
        self._transport, self._clock = transport, transport.clock
        self._switch = _Monitor(known, transport.programmer(known), hands_off)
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
        self._ticked_ms = int(self._clock.monotonic() * 1000) - _SINCE_RESET_MS

    def _work(self) -> None:
        if not self._transport.is_present():
            raise PortError(CARD_HAS_GONE)
        elapsed_ms = int(self._clock.monotonic() * 1000) - self._ticked_ms
        self._ticked_ms += elapsed_ms
        self._switch.tick(elapsed_ms, _UnseenPower(), self._faults)
        until = self._clock.monotonic() + _WORK_S
        while self._switch.work() and self._clock.monotonic() < until:
            pass
        self._faults.settle(elapsed_ms)

    def catch_up(self) -> bool:
        """Resumes or verifies the last change, as an MCU would have. True if that moved it on."""
        phase = self._switch.known.phase
        self._work()
        while not self._switch.is_up_to_date():
            self._clock.sleep(_IDLE_S)
            self._work()
        return self._switch.known.phase != phase

    def finish_writing(self) -> None:
        """Finishes a write that has begun, since the EEPROM has no signature until it ends."""
        while self._switch.is_writing() and self._transport.is_present():
            self._work()
            self._clock.sleep(_IDLE_S)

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
                return {
                    "profile": CARD_PROFILE if self._transport.in_band else "switch",
                    "channels": [],
                }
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


def open_bus(device: str) -> smbus2.SMBus:
    """Raises PortError. It sends nothing, and takes no lock."""
    bus = smbus2.SMBus()
    with contextlib.ExitStack() as stack:
        stack.callback(bus.close)
        try:
            bus.open(device)
        except FileNotFoundError:
            raise PortMissingError("no such bus; enable I2C, and load the i2c-dev module") from None
        except OSError as error:
            raise explain_failure(device, error, "an I2C bus, such as /dev/i2c-1") from None
        if not bus.funcs & smbus2.I2cFunc.I2C:  # as on most mainboards
            raise PortError(
                "this bus does only SMBus, which cannot carry a switch's commands; "
                "use --pci, or a bus that `i2cdetect -l` lists as i2c"
            )
        stack.pop_all()
    return bus


@contextlib.contextmanager
def opened(device: str, address: int, state: Path, hands_off: bool = False) -> Iterator[Adapter]:
    """Raises PortError. One program at a time: two would mix their EEPROM commands."""
    identity = board_id(device, address)
    with contextlib.ExitStack() as stack:
        bus = stack.enter_context(contextlib.closing(open_bus(device)))
        assert bus.fd is not None
        try:
            fcntl.flock(bus.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PortError("in use by another sxmctl; leave out --i2c to go through it") from None
        adapter = Adapter(by_i2c(bus, address), identity, state, hands_off)
        stack.callback(adapter.finish_writing)
        yield adapter


def card_state(chosen: Path | None = None) -> Path:
    """Root shares the service's state folder, so that each sees a change that the other began."""
    is_chosen = chosen or os.environ.get("SXMCTL_STATE")
    return state_folder(chosen) if is_chosen or os.geteuid() else SERVICE_STATE


def card_id(card: Card) -> str:
    """Makes an id from the model and the slot, since a card has no serial number to read."""
    return hashlib.sha256(f"{card.slot} {card.identity:08x}".encode()).hexdigest()[:16]


@contextlib.contextmanager
def opened_card(
    wanted: str, state: Path, *, read_only: bool = False, hands_off: bool = False
) -> Iterator[Adapter]:
    """Raises SxmError. A `read_only` map becomes writable only to finish or judge a change."""
    card = find_card(wanted)
    with contextlib.closing(Mapping(card)) as mapping:
        require_an_answer(card, mapping)
        if not read_only:
            mapping.allow_writes()
        transport = in_band(mapping, card.identity, card.port_number())
        adapter = Adapter(transport, card_id(card), state, hands_off)
        try:
            yield adapter
        finally:
            adapter.finish_writing()


@contextlib.contextmanager
def opened_simulated(card: Registers, state: Path) -> Iterator[Adapter]:
    """For the demo, whose card is not in any sysfs. Raises PortError while its host is down."""
    if not card.is_present():
        raise PortError(CARD_HAS_GONE)
    adapter = Adapter(in_band(card, card.read(0), None), _SIMULATED_CARD, state)
    try:
        yield adapter
    finally:
        adapter.finish_writing()
