"""A PEX87xx's I2C slave, BAR0, EEPROM controller and ports.

Source: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828). Where that is silent, this is
the worst case: no answer in reset, a load at every release, and commands that get lost.
"""

import random
import struct
from collections.abc import Callable

from sxmsim.chips.base import I2cChip, NackError
from sxmsim.chips.link_errors import BAD_DLLPS, BAD_TLPS, LinkErrors
from sxmsim.chips.spi_eeprom import SpiEeprom
from sxmsim.parts import Spec

FRESH_IMAGE = bytes.fromhex("5a 00 06 00 c0 00 91 00 00 00")

SPLITS = {1: (16,), 2: (8, 8), 3: (8, 4, 4), 4: (4, 4, 4, 4)}
_WRONG_SPLITS = SPLITS | {3: (4, 4, 4, 4), 4: (8, 4, 4)}
_UNDOCUMENTED_SPLIT = (8, 2, 2, 2, 2)  # seen on a real PEX8749, with a code that is not known
_STRAPS = {0x300: 0x49, 0x360: 0x001A1A00}  # a judgement: x16 three times, and port 0 up
_COMMAND_S = 0.0002
_OVERRIDE, _CRC_ERROR, _RUNNING = 1 << 21, 1 << 19, 1 << 18


def _crc(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for (word,) in struct.iter_unpack("<I", data + bytes(-len(data) % 4)):
        for bit in range(31, -1, -1):
            feedback = (crc >> 31 ^ word >> bit) & 1
            crc = (crc << 1 ^ 0xDB710641 * feedback) & 0xFFFFFFFF
    return crc


class Pex87xx(I2cChip):
    max_khz = 100  # what the SDK uses; no source gives more
    ports_per_station = 8
    bar_size, bar_ports = 0x40000, 0  # and where the ports begin in it

    def __init__(self, spec: Spec, clock: Callable[[], float]) -> None:
        super().__init__(spec["address"])
        self.identity = int(spec["chip"][3:], 16) << 16 | 0x10B5
        self.revision = 0xCA
        self.eeprom = SpiEeprom(spec.get("address_width", 2), clock)
        self.eeprom.load(FRESH_IMAGE)
        self.straps = dict(_STRAPS)
        self.wrong_lane_table = False
        self.hangs_on: Callable[[dict[int, int]], bool] = lambda registers: False
        self.loses = 0.003  # the share of commands
        self.widths: dict[int, int] = {}
        self.trains_at: Callable[[int], int] = lambda first_lane: 0
        self.generation = 3
        self.link_errors = LinkErrors(clock)
        self.running = False
        self._clock = clock
        self._chance = random.Random(0)
        self._registers: dict[tuple[int, int], int] = {}
        self._hung = False
        self._last_reply = 0

    @property
    def bar0(self) -> "Bar0":
        return Bar0(self)

    @property
    def upstream(self) -> int:
        return self._registers[0, 0x360] & 0x1F

    @property
    def answers(self) -> bool:
        return self.running and not self._hung

    def set_lines(self, powered: bool, in_reset: bool) -> None:
        if not powered:
            self.eeprom.lose_power()
        was_running, self.running = self.running, powered and not in_reset
        if self.running and not was_running:
            self._start()
        elif not self.running:
            self.widths = {}

    def _start(self) -> None:
        self._registers = {(0, offset): value for offset, value in self.straps.items()}
        self.link_errors.reset()
        self._override = self._crc_error = False
        self._width, self._load_result = 1, 0 if self.eeprom.jumper else 3
        self._control, self._status, self._done_at = 0, 0, 0.0
        if self.eeprom.memory[0] == 0x5A and not self.eeprom.jumper:
            self._width = self.eeprom.width
            self._load(bytes(self.eeprom.memory))
        table = _WRONG_SPLITS if self.wrong_lane_table else SPLITS
        self.widths = {}
        for station in range(3):
            code = self._registers[0, 0x300] >> 3 * station & 7
            self.widths |= enumerate(table.get(code, _UNDOCUMENTED_SPLIT), 8 * station)
        self._hung = self.hangs_on({at: value for (_, at), value in self._registers.items()})

    def _load(self, memory: bytes) -> None:
        end = 4 + int.from_bytes(memory[2:4], "little")
        if end + 4 > len(memory) or memory[2:4] == b"\xff\xff":
            return
        if memory[1] & 0x80 and _crc(memory[2:end]) != int.from_bytes(memory[end:][:4], "little"):
            self._crc_error = True
            return
        self._load_result = 1
        for address, value in struct.iter_unpack("<HI", memory[4 : end - (end - 4) % 6]):
            self._registers[address >> 10, (address & 0x3FF) * 4] = value

    def _decode(self, packet: bytes, operation: int, length: int) -> tuple[int, int] | None:
        """The port and the offset, or None if the command is lost without a sign."""
        word = int.from_bytes(packet[:4])
        if len(packet) != length or word >> 24 != operation or word & 0x7C00 != 0x3C00:
            raise NackError
        port = self._port_named(word)
        if (luck := self._chance.random()) < self.loses / 2:
            raise NackError
        return None if luck < self.loses else (port, (word & 0x3FF) * 4)

    def _port_named(self, command: int) -> int:
        if command >> 20 & 15:
            raise NackError
        return command >> 15 & 0x1F

    def read(self, written: bytes) -> bytes:
        if written and (target := self._decode(written, 4, 4)):
            self._last_reply = self._register(*target)
        return self._last_reply.to_bytes(4)

    def write(self, data: bytes) -> None:
        if target := self._decode(data, 3, 8):
            self._store(*target, int.from_bytes(data[4:]))

    def _store(self, port: int, offset: int, value: int) -> None:
        if (port, offset) == (0, 0x260):
            self._command(value)
        else:
            self._registers[port, offset] = value

    def _register(self, port: int, offset: int) -> int:
        if port not in self.widths:
            return 0xFFFFFFFF
        widest = self.widths[port]
        match offset:
            case 0x000:
                return self._registers.get((port, 0), self.identity)
            case 0xB78:
                return self.identity
            case 0x008 | 0xB7C:
                return self.revision
            case 0x074:
                return self._registers.get((port, offset), port << 24 | widest << 4 | 3)
            case 0x078:
                station, index = divmod(port, self.ports_per_station)
                before = sum(w for p, w in self.widths.items() if port - index <= p < port)
                width = min(widest, self.trains_at(station * 16 + before))
                return width << 20 | (self.generation if width else 1) << 16
            case _ if offset in (BAD_TLPS, BAD_DLLPS):
                return self.link_errors.read(port, offset)
            case 0x260:
                flags = _OVERRIDE * self._override | _CRC_ERROR * self._crc_error
                flags |= _RUNNING * (self._clock() < self._done_at) | self._load_result << 16
                return self._status << 24 | self._width << 22 | flags | self._control
            case 0x314:
                return sum(1 << each for each in self.widths)
        return self._registers.get((port, offset), 0)

    def _command(self, value: int) -> None:
        if self._override and value & _OVERRIDE:  # the width is writable only once that is set
            self._width = value >> 22 & 3 or 1
        self._override = bool(value & _OVERRIDE)
        failing, self._crc_error = self._crc_error, self._crc_error and not value & _CRC_ERROR
        self._control, self._done_at = value & 0x10FFFF, self._clock() + _COMMAND_S
        byte_address = ((value & 0x1FFF) | (value >> 20 & 1) << 13) * 4
        byte_address |= (self._registers.get((0, 0x26C), 0) & 0xFF) << 16
        address = byte_address.to_bytes(3)[-self._width :]
        match value >> 13 & 7:
            case 2:
                self.eeprom.write(
                    address + self._registers.get((0, 0x264), 0).to_bytes(4, "little")
                )
            case 3:
                data = bytes(4) if failing else self.eeprom.read(address, 4)
                self._registers[0, 0x264] = int.from_bytes(data, "little")
            case 4 | 6 as command:
                self.eeprom.enable_write(command == 6)
            case 5:
                self._status = self.eeprom.status()


class Bar0:
    """The same registers from the upstream port: each port's at 0x1000 times its number.

    PCIe loses no access, but is fast enough to meet a command that still runs. That is the worst
    case here: a new command is ignored, and the data register reads as garbage.
    """

    def __init__(self, chip: Pex87xx) -> None:
        self._chip = chip

    def _locate(self, at: int) -> tuple[int, int]:
        if at % 4 or not 0 <= at < self._chip.bar_size:
            raise IndexError(f"{at:#x} is no word of the BAR")
        return divmod(at - self._chip.bar_ports, 0x1000)

    def _is_busy(self) -> bool:
        return bool(self._chip._register(0, 0x260) & _RUNNING)

    def is_present(self) -> bool:
        return self._chip.answers

    def read(self, at: int) -> int:
        target = self._locate(at)
        if not self._chip.answers:
            return 0xFFFFFFFF
        return 0xDEADBEEF if at == 0x264 and self._is_busy() else self._chip._register(*target)

    def write(self, at: int, value: int) -> None:
        target = self._locate(at)
        if self._chip.answers and not (at in (0x260, 0x264) and self._is_busy()):
            self._chip._store(*target, value)
