"""How fast each segment of a bus may run, and how long the chips can take in one tick."""

from collections.abc import Callable, Iterable

from sxmctl.boardfile.model import BoardFile
from sxmproto.plan import sensing as rows
from sxmproto.plan import sensing_codes as codes

FASTEST_KHZ = 400
# Of the 100 ms tick. The rest is for cooling, power and the link.
SENSING_LIMIT_MS = 80

_CLOCKS_A_BYTE = 9
_START_AND_STOP_CLOCKS = 3
# The MCU's own time, from the emulated RP2040 and rounded up.
_TRANSFER_MS = 0.3
_BYTE_MS = 0.01  # for the PEC
_FIELD_MS = 0.1
_CHIP_MS = 0.3
_SPEED_CHANGE_MS = 0.25
_SMBPBI_TRANSFERS = 5  # the most that a rota makes in one tick
_SMBPBI_BYTES = 6
_SUPPLY_TRANSFERS = 7  # its voltage, its status word and every detail


def segment_speeds(board: BoardFile, name: str) -> list[int]:
    """In kHz: of the trunk with each of the mux's channels, and then of the trunk alone.

    A chip counts even if its part is not fitted, since it may still be on the wires. A channel with
    no chip listed may have any, and stays slow.
    """
    bus = next(bus for key, bus in board.buses.items() if key == name)
    limits: dict[int | None, list[int]] = {None: [bus.frequency_khz or FASTEST_KHZ]}
    if bus.mux:
        limits[None].append(bus.mux.max_khz())
    for chip in board.bus_chips():
        if chip.bus == name:
            limits.setdefault(chip.channel, []).append(chip.max_khz())
    trunk = min(limits[None])
    branches = [min(limits.get(channel, [codes.SLOW_KHZ])) for channel in range(codes.MUX_CHANNELS)]
    return [min(trunk, branch) for branch in branches] + [trunk]


def _transfer_ms(written: int, read: int) -> float:
    """At 100 kHz, to which any segment may fall back."""
    addresses = bool(written) + bool(read)
    clocks = (addresses + written + read) * _CLOCKS_A_BYTE + _START_AND_STOP_CLOCKS
    return clocks / codes.SLOW_KHZ + _TRANSFER_MS + (written + read) * _BYTE_MS


def _reads_ms(reads: Iterable[rows.RegisterRow]) -> float:
    return sum(_transfer_ms(1, read.length) + len(read.fields) * _FIELD_MS for read in reads)


def _writes_ms(writes: list[rows.WriteRow], pec: bool) -> float:
    sending = sum(_transfer_ms(len(write.data) + pec, 0) for write in writes)
    return sending + _reads_ms(write.read_back.register for write in writes)


def calm_ms(program: rows.ProgramRow) -> float:
    """The longest that the program takes in a tick while the chip reports no fault."""
    override = program.override
    choices = [program.reads, *(reads for _, reads in (override.reads if override else ()))]
    checks = program.mode_checks if program.setup else []
    return max(map(_reads_ms, choices)) + _reads_ms(check.register for check in checks)


def worst_ms(program: rows.ProgramRow) -> float:
    """The longest that the program takes in a tick: at its start, or with every fault at once."""
    checking = _reads_ms(check.register for check in program.mode_checks)
    override = program.override
    starting = (
        sum(_transfer_ms(1, 1) + _transfer_ms(1, each.largest + 2) for each in program.id_blocks)
        + _reads_ms(check.register for check in program.id_checks)
        + checking * (2 if program.setup else 1)
        + _writes_ms(program.setup, program.pec)
        + _reads_ms([program.vout_mode] if program.vout_mode else [])
        + _reads_ms([override.register] if override else [])
    )
    reading = calm_ms(program)
    if status := program.status:
        details = _reads_ms(each.register for each in status.details) * (1 if program.pec else 2)
        reading += max(details, _writes_ms(status.restart, program.pec)) + _transfer_ms(1, 0)
    return max(starting, reading)


def tick_ms(sensing: rows.Sensing, cost_ms: Callable[[rows.ProgramRow], float]) -> float:
    """An upper bound on the time that the chips take in one tick, if none stretches the clock."""
    selecting = _transfer_ms(1, 0) + _SPEED_CHANGE_MS
    total = len(sensing.chips + sensing.feeds) * _CHIP_MS
    wired = [chip.wiring for chip in sensing.chips]
    read = [each for each in wired if isinstance(each, rows.RegisterChipRow)]
    total += sum(cost_ms(sensing.programs[each.program]) for each in read)
    total += len({each.device[:2] for each in read if each.device.channel is not None}) * selecting
    supplies = sum(isinstance(each, rows.SupplyRow) for each in wired)
    total += supplies * (_SUPPLY_TRANSFERS * _transfer_ms(2, 3) + selecting)
    rota_ms = _SMBPBI_TRANSFERS * _transfer_ms(1, _SMBPBI_BYTES) + 3 * selecting
    return total + len(sensing.rotas) * rota_ms
