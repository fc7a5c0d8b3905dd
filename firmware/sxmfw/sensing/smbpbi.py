"""A GPU's die and memory temperatures over NVIDIA's SMBus post-box interface.

Sources: NVIDIA/open-gpu-kernel-modules @df1c9a3de (oob/smbpbi.h); facebook/openbmc @18db06bba
(plat-libs/files/asic/nvidia.c).
Unconfirmed: the SXM2 module's SMBus pins, and that a V100 answers at all. So the vendor id is
checked, the GPU is asked only for what it says it can report, and only a reply marked successful
is used.
"""

from sxmfw.common.errors import ChipError, reason_of
from sxmfw.common.timers import CLOCK_MASK, Debounce
from sxmfw.sensing.chip import SlowChip
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.bus import Device

_COMMAND = b"\x5c"
_DATA = b"\x5d"
_VENDOR_ID_LOW = b"\x62"
_VENDOR_ID_HIGH = b"\x63"
_NVIDIA = 0x10DE

# Each is the command register, a count, the opcode, two arguments, and the bit that runs it.
_GET_CAPABILITIES = b"\x5c\x04\x01\x00\x00\x80"
_GET_DIE = b"\x5c\x04\x02\x00\x00\x80"
_GET_MEMORY = b"\x5c\x04\x02\x05\x00\x80"
_HAS_DIE = 0x01
_HAS_MEMORY = 0x20

_STATUS_MASK = 0x1F
_NO_STATUS = 0x00
_ACCEPTED = 0x1C
_READY = 0x1E  # the request was not run, and is to be sent again
_SUCCESS = 0x1F

_POLLS = 5
_PERIOD_MS = 1000
_NEVER_ANSWERED_MS = 10_000
_HOTTEST = 150_000

_BLOCK = bytearray(5)  # a count, and four bytes with the lowest first
_BYTE = bytearray(1)


class Smbpbi(SlowChip):
    """The GPU needs time between a request and its reply, so a round spans several ticks."""

    max_age_ms = 3000
    needs_12v = True

    def connect(self, device: "Device", check_id: bool, rota: "Rota", place: int) -> None:
        self.has_answered = False
        self._rota, self._place = rota, place
        self.absence = Debounce(_NEVER_ANSWERED_MS)
        self._device = device
        self._check_id = check_id
        self._sample: list[int | None] = [None, None]  # the die and the memory
        self._request: bytes | None = None  # the one whose reply is awaited
        self._capabilities = self._polls_left = 0
        self._began_ms: int | None = None  # of the last round; None if the next need not wait

    def poll(self) -> None:
        if self._rota.turn == self._place and self._rota.transfers_left > 0:
            transfers = self._step()
            if self._polls_left < _POLLS or not self.started:  # else it has just asked
                self._rota.pass_turn(transfers)

    def fail(self, error: Exception) -> None:
        """The last sample stays until it is too old."""
        self.started, self.error = False, reason_of(error)
        self._rota.pass_turn(2)

    def ping(self) -> None:
        self._device.read_into(_VENDOR_ID_LOW, _BYTE)

    def _step(self) -> int:
        """Takes the round one step further, and returns about how many transfers that took."""
        if not self.started:
            if not (self.part.may_be_on or self._is_due()):
                return 0  # a GPU that is switched off is tried only once in a period
            self._began_ms = self._rota.now_ms
            self._start()
            return 2
        if self._request:
            return self._collect(self._request)
        if not self._is_due():
            return 0
        self._began_ms = self._rota.now_ms
        # Memory temperature comes and goes with the host's driver, so ask while it is missing.
        self._send(_GET_DIE if self._capabilities & _HAS_MEMORY else _GET_CAPABILITIES)
        return 1

    def _is_due(self) -> bool:
        began_ms = self._began_ms
        return began_ms is None or (self._rota.now_ms - began_ms) & CLOCK_MASK >= _PERIOD_MS

    def _start(self) -> None:
        if self._check_id:
            self._device.read_into(_VENDOR_ID_LOW, _BYTE)
            vendor = _BYTE[0]
            self._device.read_into(_VENDOR_ID_HIGH, _BYTE)
            vendor |= _BYTE[0] << 8
            if vendor != _NVIDIA:
                raise ChipError(reasons.WRONG_ID, vendor, _NVIDIA)
        self._request = None
        self._capabilities = self._polls_left = 0
        self._began_ms = None
        self.started = True

    def _send(self, request: bytes) -> None:
        self._device.write(request)
        self._request = request
        self._polls_left = _POLLS

    def _collect(self, request: bytes) -> int:
        self._read_block(_COMMAND)
        status = _BLOCK[4] & _STATUS_MASK
        self._polls_left -= 1
        if self._polls_left and status in (_NO_STATUS, _ACCEPTED):
            return 1
        self._request = None
        if status == _SUCCESS:
            self._read_block(_DATA)
        else:
            self._capabilities = 0
            if status == _READY:
                self._began_ms = None
        if request is not _GET_CAPABILITIES:
            self._take(request, _temperature() if status == _SUCCESS else None)
        elif status == _SUCCESS and _BLOCK[1] & _HAS_DIE:
            self._capabilities = _BLOCK[1]
            self._send(_GET_DIE)
        return 2

    def _take(self, request: bytes, temperature: int | None) -> None:
        sample = self._sample
        if request is _GET_MEMORY:
            sample[1] = temperature
        elif temperature is None:
            return
        else:
            sample[0] = temperature
            sample[1] = None
            if self._capabilities & _HAS_MEMORY:
                self._send(_GET_MEMORY)
                return
        self.has_answered = True
        self.publish(sample)

    def _read_block(self, register: bytes) -> None:
        self._device.read_into(register, _BLOCK)
        if _BLOCK[0] != 4:
            raise ChipError(reasons.WRONG_BLOCK_SIZE, register[0], _BLOCK[0], 4)


def _temperature() -> int | None:
    """Decodes the data that was just read, which has eight fraction bits."""
    value = (_BLOCK[2] << 8 | _BLOCK[1]) * 1000 // 256
    # A running GPU is never at 0 degrees or under.
    return value if 0 < value <= _HOTTEST and not _BLOCK[3] | _BLOCK[4] else None


class Rota:
    """GPUs that take turns, since their SMBus is slow. One keeps the turn until its round ends."""

    def __init__(self, size: int) -> None:
        self.turn = 0  # the place of the GPU that has it
        self.transfers_left = 0  # in this tick
        self.now_ms = 0
        self._size = size

    def pass_turn(self, transfers: int) -> None:
        self.transfers_left -= transfers
        self.turn = (self.turn + 1) % self._size
