"""The I2C slave of a PLX PEX8749, PEX8748 or PEX8747 switch: its registers, id and ports.

Sources: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828, PlxApi/I2cAaUsb.c); Juniper's
pex8xxx_i2c Linux patch; link registers as in a real PEX8749's lspci dump on linux-pci, 2019-12-11.
Unconfirmed: whether the slave answers in reset, so silence is never taken for an answer.

Longer operations are generators. They yield a time to wait in milliseconds, or 0 to let others run.
"""

from sxmfw.common.errors import ChipError
from sxmproto.catalogue.reasons import switch as reasons
from sxmproto.catalogue.switch import BROADCOM_VENDOR, MAX_PORTS, PLX_VENDOR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Protocol

    from sxmproto.plan.switch import ChipRow, ChipTable

    class Device(Protocol):
        def read_into(self, command: bytes | bytearray, reply: bytes | bytearray) -> None: ...

    Steps = Generator[int, None, None]
    # Number, maximum width, width, generation, and uncorrectable and correctable errors.
    Port = tuple[int, int, int, int, int, int]

WRITE, READ = 3, 4
ID, EEPROM_CONTROL = 0x000, 0x260
LOADED = 1  # the other results of a reset are 0, no EEPROM, and 3, blank or a bad CRC
RETRY_MS = 300  # as the SDK waits
ATTEMPTS = 5  # of which the second follows at once
SAMPLE_SIZE = 8  # a read's command, and its reply

_FIXED_ID = 0xB78  # an EEPROM image can change the first id
_REVISION = 8  # past the first id; it is 4 past the fixed one
_LINK_CAPABILITY = 0x074
_LINK_STATUS = 0x078
_UNCORRECTABLE_STATUS = 0xFB8
_CORRECTABLE_STATUS = 0xFC4
_ALL_BYTES = 0x3C
_BUS_ERRORS = OSError, ChipError


class SilentError(ChipError):
    """No switch answers."""


def command(operation: int, port: int, offset: int) -> bytes:
    return bytes(
        (operation, port >> 1, (port & 1) << 7 | _ALL_BYTES | offset >> 10, offset >> 2 & 0xFF)
    )


class Live:
    """What the switch runs now."""

    load_result: int
    address_width: int  # of the EEPROM; 0 unless an image was loaded
    splits: int
    upstream: int
    ports: "list[Port]"
    fingerprint: list[int]  # the load result, splits and uplink, which only a reset changes

    # The reads that all of this came from. The first `urgent_size` bytes give splits and links.
    samples = b""
    urgent_size = 0

    def widths(self, number: int) -> tuple[int, int]:
        """Returns a port's maximum width and its trained width."""
        for port in self.ports:
            if port[0] == number:
                return port[1], port[2]
        return 0, 0


class Pex87xx:
    identity: int | None = None  # the id register, if a switch has answered
    id_register = ID
    row: "ChipRow | None" = None  # only a chip that has one is written to

    def __init__(self, device: "Device | None", table: "ChipTable") -> None:
        self.device = device
        self.table = table
        self._command, self._reply = bytearray(4), bytearray(4)

    def _ask(self, packet: bytes | bytearray) -> bool:
        try:
            if self.device:
                self.device.read_into(packet, self._reply)
                return True
        except _BUS_ERRORS:
            pass
        return False

    def read(self, offset: int, port: int = 0) -> int:
        if not self._ask(command(READ, port, offset)):
            raise SilentError(reasons.SWITCH_SILENT)
        return int.from_bytes(self._reply, "big")

    def still_holds(self, samples: bytes, at: int) -> bool:
        """Repeats the read that begins at `at`, and compares the reply. It allocates nothing."""
        for index in range(4):
            self._command[index] = samples[at + index]
        if not self._ask(self._command):
            return False
        for index in range(4):
            if self._reply[index] != samples[at + 4 + index]:
                return False
        return True

    def fetch(self, offset: int, port: int = 0) -> "Generator[int, None, int]":
        """Reads until two replies agree, since a dropped command repeats the reply before it."""
        for attempt in range(ATTEMPTS):
            yield RETRY_MS if attempt > 1 else 0
            try:
                value = self.read(offset, port)
                for _ in range(2):
                    value, before = self.read(offset, port), value
                    if value == before:
                        return value
                failure = ChipError(reasons.REGISTER_UNSTEADY, offset)
            except SilentError as error:
                failure = error
        raise failure

    def _sample(
        self, live: Live, offset: int, port: int = 0, urgent: bool = False
    ) -> "Generator[int, None, int]":
        value = yield from self.fetch(offset, port)
        sample = command(READ, port, offset) + bytes(self._reply)
        live.samples = sample + live.samples if urgent else live.samples + sample
        live.urgent_size += SAMPLE_SIZE * urgent
        return value

    def row_of(self, identity: int) -> "ChipRow | None":
        for row in self.table[0]:
            if identity == row[0] << 16 | PLX_VENDOR:
                return row
        return None

    def is_a_switch(self, identity: int) -> bool:
        vendor = identity & 0xFFFF
        is_newer = vendor == BROADCOM_VENDOR and identity >> 16 in self.table[1]
        return vendor == PLX_VENDOR or is_newer

    def _identify(self, live: Live) -> "Generator[int, None, ChipRow]":
        self.identity = self.row = None
        identity = yield from self._sample(live, ID)
        self.id_register, revision_at = ID, ID + _REVISION
        if identity & 0xFFFF != BROADCOM_VENDOR and not self.row_of(identity):
            fixed = yield from self._sample(live, _FIXED_ID)
            if self.row_of(fixed):
                identity, self.id_register, revision_at = fixed, _FIXED_ID, _FIXED_ID + 4
        if not self.is_a_switch(identity):
            raise SilentError(reasons.NOT_A_SWITCH, identity)
        self.identity, row = identity, self.row_of(identity)
        if not row:
            raise ChipError(reasons.UNKNOWN_SWITCH, identity)
        if row[2] and (yield from self._sample(live, revision_at)) & 0xFF in row[2]:
            raise ChipError(reasons.UNKNOWN_REVISION, identity)
        self.row = row
        return row

    def look(self) -> "Generator[int, None, Live]":
        """Raises ChipError for any chip but those in the table."""
        live = Live()
        row = yield from self._identify(live)
        _, port_mask, _, enabled_at, splits_at, split_mask, upstream_at, upstream_mask = row
        control = yield from self._sample(live, EEPROM_CONTROL)
        result = live.load_result = control >> 16 & 3
        live.address_width = control >> 22 & 3 if result == LOADED else 0
        live.splits = yield from self._sample(live, splits_at, 0, True)
        live.upstream = yield from self._sample(live, upstream_at)
        live.fingerprint = [result, live.splits & split_mask, live.upstream & upstream_mask]
        enabled = previous = yield from self._sample(live, enabled_at)
        live.ports = []
        for port in range(MAX_PORTS):
            if (enabled & port_mask) >> port & 1:
                capability = yield from self._sample(live, _LINK_CAPABILITY, port)
                widest = capability >> 4 & 0x3F
                # A disabled port reads all ones, or repeats the reply before.
                is_there = 0 < widest <= 16 and capability != previous
                previous = capability
                if is_there:
                    status = yield from self._sample(live, _LINK_STATUS, port, True)
                    fatal = yield from self._sample(live, _UNCORRECTABLE_STATUS, port)
                    previous = yield from self._sample(live, _CORRECTABLE_STATUS, port)
                    width, generation = status >> 20 & 0x3F, status >> 16 & 15
                    live.ports.append((port, widest, width, generation, fatal, previous))
        return live
