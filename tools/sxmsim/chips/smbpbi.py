"""A GPU's SMBus post-box. Source: NVIDIA/open-gpu-kernel-modules @df1c9a3de (oob/smbpbi.h)."""

from sxmsim.chips.base import DataNackError, PartChip
from sxmsim.parts import Gpu, Part, Spec

SUCCESS, READY, ACCEPTED, UNSUPPORTED = 0x1F, 0x1E, 0x1C, 0x08


class Smbpbi(PartChip):
    names = ("smbpbi",)
    implies = Gpu
    max_khz = 100  # no source gives more
    is_thermometer = True

    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        assert isinstance(part, Gpu)
        self.driver_loaded = True
        self.wired = True
        self.polls_needed = 0
        self._gpu = part
        self._request = bytes(3)
        self._status = READY
        self._data = 0
        self._polls_left = 0
        self._just_started = True

    @property
    def answers(self) -> bool:
        return self.wired and self._gpu.powered and super().answers

    def write(self, data: bytes) -> None:
        if len(data) != 6 or data[:2] != b"\x5c\x04" or not data[5] & 0x80:
            raise DataNackError
        self._request = data[2:5]
        self._polls_left = self.polls_needed
        if self._just_started:  # the first request after a phase change is not run
            self._just_started = False
        elif (result := self._execute(data[2], data[3])) is None:
            self._status = UNSUPPORTED
        else:
            self._status, self._data = SUCCESS, result

    def _execute(self, opcode: int, argument: int) -> int | None:
        gpu = self._gpu
        temperatures = {0: gpu.die_reading} | (
            {5: gpu.memory_reading} if self.driver_loaded else {}
        )
        if (opcode, argument) == (0x01, 0):
            return sum(1 << bit for bit in temperatures)
        if opcode == 0x02 and argument in temperatures:
            return temperatures[argument] << 8
        return None

    def read(self, written: bytes) -> bytes:
        if written == b"\x5c":
            self._polls_left -= 1
            status = ACCEPTED if self._polls_left >= 0 else self._status
            return b"\x04" + self._request + bytes([status])
        if written == b"\x5d":
            return b"\x04" + self._data.to_bytes(4, "little", signed=True)
        return {b"\x62": b"\xde", b"\x63": b"\x10"}.get(written, b"")
