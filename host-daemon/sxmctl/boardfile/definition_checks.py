"""Rules that span several keys of a chip's definition: its references, and what it may write."""

from collections.abc import Iterator

from sxmctl.boardfile import pmbus
from sxmctl.boardfile.definition import MEASURES, Check, ChipDefinition, Identity, Status
from sxmctl.boardfile.problems import Findings, Location
from sxmctl.wording import unknown
from sxmproto.catalogue import faults, quantities

_CLEAR_FAULTS, _OPERATION = "clear_faults", "operation"
# The MCU's fans and meters give the others.
_NOT_FROM_CHIPS = (quantities.ENERGY.name, quantities.SPEED.name, quantities.DUTY.name)
_QUANTITIES = [
    MEASURES,
    "input.voltage",
    *(name for name in quantities.BY_NAME if name not in _NOT_FROM_CHIPS),
]


def find_problems(chip: ChipDefinition) -> Findings:
    """The locations are within the definition."""
    names = chip.register_names()
    unknown_registers = [
        ((*location, "register"), unknown("register", name, names))
        for location, name in _register_uses(chip)
        if name not in names
    ]
    yield from unknown_registers
    if chip.addresses[0] > chip.addresses[1]:
        yield ("addresses",), "`addresses` has the lowest address first"
    if not unknown_registers:
        yield from _check_registers(chip)
        yield from _check_options(chip)
        yield from _check_values(chip)
        yield from _check_readings(chip)
        yield from _check_writes(chip)
        yield from _check_status(chip, chip.status) if chip.status else ()


def _register_uses(chip: ChipDefinition) -> Iterator[tuple[Location, str]]:
    for key in ("identity", "requires", "setup", "readings"):
        for index, each in enumerate(getattr(chip, key)):
            yield (key, index), each.register_
    for name, option in chip.options.items():
        if option.overridden_by:
            yield ("options", name, "overridden_by"), option.overridden_by.register_
    if chip.status:
        yield ("status",), chip.status.register_
        for index, detail in enumerate(chip.status.details):
            yield ("status", "details", index), detail.register_


def _check_registers(chip: ChipDefinition) -> Findings:
    for name, register in chip.registers.items() if chip.is_pmbus else ():
        if name in (*pmbus.COMMANDS, _CLEAR_FAULTS):
            yield ("registers", name), f"PMBus already defines {name}"
        elif register.address in pmbus.RUN_WHEN_SENT:
            yield ("registers", name), f"reading command 0x{register.address:02x} would run it"


def _check_options(chip: ChipDefinition) -> Findings:
    overridden = [name for name, option in chip.options.items() if option.overridden_by]
    for name, option in chip.options.items():
        override = option.overridden_by
        values = [*(override.values.values() if override else ()), option.default]
        if not all(value is None or option.allows(value) for value in values):
            yield ("options", name), f"{name} is given a value that is not one of its choices"
        elif name in overridden[1:]:
            yield ("options", name), "a register can override only one option"
        elif override and any(value & ~override.mask for value in override.values):
            yield ("options", name, "overridden_by"), "a value has bits outside its `mask`"


def _check_values(chip: ChipDefinition) -> Findings:
    checks: list[tuple[Location, Check | Identity]] = [
        *((("identity", index), each) for index, each in enumerate(chip.identity)),
        *((("requires", index), each) for index, each in enumerate(chip.requires)),
    ]
    for location, check in checks:
        size = chip.register_named(check.register_).size
        if check.equals is None:
            assert isinstance(check, Identity)
            if any(len(bytes.fromhex(text)) > size for text in check.starts_with or ()):
                yield location, f"`starts_with` is longer than the register's `size`, {size}"
        elif size > 2:
            yield location, f"`equals` takes a register of one or two bytes, not of {size}"
        elif check.equals & ~(check.mask & (1 << 8 * size) - 1):
            yield location, "`equals` has bits outside its `mask` or its register"


def _check_readings(chip: ChipDefinition) -> Findings:
    for index, reading in enumerate(chip.readings):
        location, size = ("readings", index), chip.size_of(reading)
        if reading.quantity not in _QUANTITIES:
            yield (*location, "quantity"), unknown("quantity", reading.quantity, _QUANTITIES)
        if reading.at + size > chip.register_named(reading.register_).size:
            yield location, f"it reaches past the end of {reading.register_}"
        if max(1 << (reading.bits or (0,))[0], reading.impossible or 0) >> 8 * size:
            yield location, f"`bits` and `impossible` must lie within its {8 * size} bits"
        if reading.format and not (chip.is_pmbus and size == 2):
            yield location, f"{reading.format} needs `protocol: pmbus` and a word of two bytes"
        for name, value in reading.when.items():
            if name not in chip.options:
                yield (*location, "when"), unknown("option", name, chip.options)
            elif not chip.options[name].allows(value):
                yield (*location, "when"), f"{value} is not one of {name}'s choices"


def _check_writes(chip: ChipDefinition) -> Findings:
    """`may_write` must name exactly what the rest of the definition makes the MCU write."""
    used = {write.register_ for write in chip.setup}
    used |= {_CLEAR_FAULTS, _OPERATION} if chip.status else set()
    for index, name in enumerate(chip.may_write):
        if name not in used:
            yield ("may_write", index), f"neither `setup` nor `status` writes {name}"
    if chip.status and _CLEAR_FAULTS not in chip.may_write:
        yield ("status",), f"status bits stay until cleared, so add {_CLEAR_FAULTS} to `may_write`"
    if chip.setup and not chip.requires:
        yield ("setup",), "`setup` is written when `requires` is not met, so it needs `requires`"
    for index, write in enumerate(chip.setup):
        location, name = ("setup", index), write.register_
        register = chip.register_named(name)
        if chip.is_pmbus and register.address < pmbus.FIRST_MANUFACTURER_COMMAND:
            yield location, f"{name} may set a voltage, a limit or the output, so it is not written"
        elif name not in chip.may_write:
            yield location, f"{name} is not listed under `may_write`"
        elif register.block or register.size > 2 or write.value >> 8 * register.size:
            yield location, "`setup` writes a byte or a word, and its value must fit the register"


def _check_status(chip: ChipDefinition, status: Status) -> Findings:
    if not (chip.is_pmbus and chip.needs_12v):
        yield ("status",), "`status` is for a converter: `protocol: pmbus` and `needs_12v: true`"
    elif chip.register_named(status.register_).size < 2:
        yield ("status", "register"), "the status word has two bytes"
    kinds = sorted({faults.BY_NUMBER[kind].name for kind in pmbus.FAULT_KINDS})
    for index, detail in enumerate(status.details):
        location = ("status", "details", index)
        if chip.register_named(detail.register_).size != 1:
            yield location, f"a detail register has one byte, which {detail.register_} has not"
        if (detail.summary_mask or 0) & ~status.detail_mask:
            yield location, "`summary_mask` has bits outside `detail_mask`"
        if detail.register_ in (each.register_ for each in status.details[:index]):
            yield location, f"{detail.register_} is listed twice"
        for kind in detail.faults.values():
            if kind not in kinds:
                yield (*location, "faults"), unknown("fault", kind, kinds)
