"""A GPU's die and memory temperatures over NVIDIA's SMBus post-box interface.

Sources: NVIDIA/open-gpu-kernel-modules @df1c9a3de (oob/smbpbi.h); facebook/openbmc @18db06bba
(plat-libs/files/asic/nvidia.c).
Unconfirmed: the SXM2 module's SMBus pins, and that a V100 answers at all. So the vendor id is
checked, each round asks what the GPU can report, and only a reply marked successful is used.
"""

import struct

from sxmfw.common.errors import ChipError
from sxmfw.sensing.drivers.base import Sensor, expect_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.drivers.base import Options, Sample

_COMMAND = 0x5C
_DATA = 0x5D
_VENDOR_ID = 0x62
_NVIDIA = 0x10DE

_GET_CAPABILITIES = 0x01
_GET_TEMPERATURE = 0x02
_DIE = 0  # both the argument and the capability bit
_MEMORY = 5
_EXECUTE = 0x80
_STATUS_MASK = 0x1F
_SUCCESS = 0x1F
_UNFINISHED = (0x00, 0x1C)  # no status yet, accepted

_POLLS = 5
_PERIOD_MS = 1000


class Smbpbi(Sensor):
    """The GPU needs time between a request and its reply, so a round spans several ticks."""

    quantities = ("temperature", "memory_temperature")
    max_age_ms = 3000
    needs_12v = True
    optional = True
    can_wait = True

    def __init__(self, device: "Device", options: "Options") -> None:
        self._device = device
        self._check_id = options["check_id"]

    def start(self) -> None:
        if self._check_id:
            low, high = self._device.read(_VENDOR_ID, 1), self._device.read(_VENDOR_ID + 1, 1)
            expect_id(high[0] << 8 | low[0], _NVIDIA)
        self._round_ms = 0
        self._steps = self._rounds()

    def ping(self) -> None:
        self._device.read(_VENDOR_ID, 1)

    def read(self, elapsed_ms: int) -> "Sample | None":
        self._round_ms += elapsed_ms
        return next(self._steps)

    def _rounds(self) -> "Generator[Sample | None, None, None]":
        while True:
            self._round_ms = 0
            # Asked each time, since memory temperature comes and goes with the host's driver.
            capabilities = yield from self._ask(_GET_CAPABILITIES, 0)
            if capabilities is not None:
                die = yield from self._temperature(_DIE, capabilities[0])
                memory = yield from self._temperature(_MEMORY, capabilities[0])
                if die is not None:
                    yield die, memory
            while self._round_ms < _PERIOD_MS:
                yield None

    def _temperature(self, which: int, capabilities: int) -> "Generator[None, None, int | None]":
        if not capabilities >> which & 1:
            return None
        data = yield from self._ask(_GET_TEMPERATURE, which)
        if data is None:
            return None
        value: int = struct.unpack("<i", data)[0] * 1000 // 256
        return value if 0 < value <= 150_000 else None  # a running GPU is never at 0 degrees

    def _ask(self, opcode: int, argument: int) -> "Generator[None, None, bytes | None]":
        """The reply's data, or None if the GPU did not run the request."""
        self._device.write(bytes((_COMMAND, 4, opcode, argument, 0, _EXECUTE)))
        for _ in range(_POLLS):
            yield None
            status = self._read_block(_COMMAND)[3] & _STATUS_MASK
            if status not in _UNFINISHED:
                return self._read_block(_DATA) if status == _SUCCESS else None
        return None

    def _read_block(self, register: int) -> bytes:
        block = self._device.read(register, 5)
        if block[0] != 4:
            raise ChipError(f"register 0x{register:02x} gives {block[0]} bytes, not 4")
        return block[1:]
