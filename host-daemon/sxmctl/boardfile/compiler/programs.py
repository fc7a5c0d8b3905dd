"""Compiles a chip's definition, with a board file's options, into the program that the MCU runs."""

from fractions import Fraction

from sxmctl.boardfile import pmbus
from sxmctl.boardfile.chips import DefinedChip
from sxmctl.boardfile.definition import Check, Identity, Reading, Status, StatusDetail
from sxmctl.boardfile.problems import Location
from sxmctl.boardfile.scaling import Scale, ScaleError, integer_scale
from sxmproto.catalogue import faults
from sxmproto.plan import sensing as rows
from sxmproto.plan import sensing_codes as codes

_ENCODINGS = {None: codes.SCALED, "linear11": codes.LINEAR11, "ulinear16": codes.ULINEAR16}
_NEVER_SET = 1 << 24  # no field has this bit


class DefinitionError(ValueError):
    """The definition cannot be used with these options. `location` is within the definition."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location


def compile_program(chip: DefinedChip) -> rows.ProgramRow:
    """Raises DefinitionError unless the program's arithmetic is proved safe."""
    return _Compiler(chip).program()


def shunt_range_mv(chip: DefinedChip) -> float | None:
    """The most that the chip measures or lets flow, across its shunt."""
    for reading in chip.definition.readings_with(chip.choices()):
        if reading.quantity == "current" and reading.uses_shunt:
            slope, intercept = _line(reading, Fraction(1))
            highest = _counts(reading, chip.definition.size_of(reading))[1]
            return reading.trip_mv or float(slope * highest + intercept) / 1000
    return None


def _exact(number: float) -> Fraction:
    return Fraction(str(number))


def _line(reading: Reading, shunt_mohm: Fraction) -> tuple[Fraction, Fraction]:
    """The slope and the intercept that turn a count into thousandths."""
    if direct := reading.direct:
        m = _exact(direct.m)
        slope, intercept = Fraction(10) ** -direct.r / m, -_exact(direct.b) / m
    else:
        slope, intercept = _exact(reading.step or 1), _exact(reading.offset)
    factor = 1000 / shunt_mohm if reading.uses_shunt else 1000
    return slope * factor, intercept * factor


def _width(reading: Reading, size: int) -> int:
    return reading.bits[0] - reading.bits[1] + 1 if reading.bits else 8 * size


def _counts(reading: Reading, size: int) -> tuple[int, int]:
    """The lowest and the highest count that give a value."""
    count = 1 << _width(reading, size)
    lowest, highest = (-count // 2, count // 2 - 1) if reading.signed else (0, count - 1)
    valid = reading.valid or (lowest, highest)
    return max(lowest, valid[0]), min(highest, valid[1])


class _Compiler:
    def __init__(self, chip: DefinedChip) -> None:
        self._chip = chip
        self._definition = chip.definition
        self._quantities = self._definition.quantities_with(chip.choices())

    def program(self) -> rows.ProgramRow:
        definition, chip = self._definition, self._chip
        readings = definition.readings_with(chip.choices())
        reads, status = self._reads(chip.choices()), definition.status
        has_exponent = any(each.format == "ulinear16" for each in definition.readings)
        return rows.ProgramRow(
            pec=chip.uses_pec,
            # A block is read even if its id is not checked: that shows how the chip makes its PEC.
            id_blocks=[self._id_block(each) for each in definition.identity if each.starts_with],
            id_checks=[
                self._check(each)
                for each in definition.identity
                if chip.check_id and not each.starts_with
            ],
            mode_checks=[self._check(each) for each in definition.requires],
            setup=[self._write(each.register_, each.value) for each in definition.setup],
            vout_mode=self._register("vout_mode") if has_exponent else None,
            override=self._override(),
            reads=reads,
            power=self._power(readings),
            status=self._status(status, readings, len(reads)) if status else None,
        )

    def _places(self, name: str, at: int, size: int) -> list[int]:
        """Where in the reply a value's bytes are, the highest first."""
        first = at + self._definition.register_named(name).block
        places = list(range(first, first + size))
        return places if self._definition.is_big_endian else places[::-1]

    def _register(self, name: str) -> rows.RegisterRow:
        register = self._definition.register_named(name)
        *high, low = self._places(name, 0, min(register.size, 2))
        length = register.block + register.size + self._chip.uses_pec
        block_size = register.size if register.block else 0
        return rows.RegisterRow(
            register.address, length, block_size, high[0] if high else None, low, []
        )

    def _id_block(self, identity: Identity) -> rows.IdBlockRow:
        prefixes = [bytes.fromhex(text).hex() for text in identity.starts_with or ()]
        block = self._definition.register_named(identity.register_)
        return rows.IdBlockRow(block.address, block.size, prefixes if self._chip.check_id else [""])

    def _check(self, check: Check | Identity) -> rows.CheckRow:
        return rows.CheckRow(self._register(check.register_), check.mask, check.equals or 0)

    def _write(self, name: str, value: int) -> rows.WriteRow:
        register = self._definition.register_named(name)
        data = value.to_bytes(register.size, "big" if self._definition.is_big_endian else "little")
        read_back = rows.CheckRow(self._register(name), 0xFFFF, value)
        return rows.WriteRow([register.address, *data], read_back)

    def _reads(self, choices: dict[str, int]) -> list[rows.RegisterRow]:
        definition = self._definition
        quantities = definition.quantities_with(choices)
        if not quantities:
            raise DefinitionError(("readings",), "no reading applies with these options")
        if quantities != self._quantities:
            raise DefinitionError(("options",), "an override must not change which readings apply")
        status = definition.status
        reads = {status.register_: self._register(status.register_)} if status else {}
        seen = set()
        for reading in definition.readings_with(choices):
            location = ("readings", definition.readings.index(reading))
            if reading.quantity in seen:
                raise DefinitionError(location, f"two readings give {reading.quantity}")
            seen.add(reading.quantity)
            read = reads.setdefault(reading.register_, self._register(reading.register_))
            try:
                read.fields.append(self._field(reading))
            except ScaleError as error:
                raise DefinitionError(location, f"{reading.quantity}: {error}") from None
        if not status and not any(map(_shows_a_floating_bus, reads.values())):
            problem = "a bus that reads all ones would pass for this chip; leave one `impossible`"
            raise DefinitionError(("readings",), problem)
        return list(reads.values())

    def _field(self, reading: Reading) -> rows.FieldRow:
        size = self._definition.size_of(reading)
        places = self._places(reading.register_, reading.at, size)
        width, (lowest, highest) = _width(reading, size), _counts(reading, size)
        if lowest > highest:
            raise ScaleError("no count that its bits can hold is `valid`")
        scale = Scale(1, 0, 1)
        if not reading.format:
            line = _line(reading, _exact(self._chip.shunt or 1))
            scale = integer_scale(*line, lowest, highest)
        impossible = (1 << 8 * size) - 1 if reading.impossible is None else reading.impossible
        is_plain_word = size == 2 and width == 16 and not reading.signed
        return rows.FieldRow(
            self._quantities.index(reading.quantity),
            _ENCODINGS[reading.format],
            places[0],
            places[max(0, size - 2)],
            places[-1],
            impossible or _NEVER_SET,
            reading.bits[1] if reading.bits else 0,
            0 if is_plain_word else (1 << width) - 1,
            1 << width - 1 if reading.signed else 0,
            lowest,
            highest,
            reading.zero_when_off,
            *scale,
        )

    def _override(self) -> rows.OverrideRow | None:
        for name, option in self._definition.options.items():
            if override := option.overridden_by:
                choices = self._chip.choices()
                reads = [
                    (value, self._reads(choices | {name: choice}))
                    for value, choice in override.values.items()
                    if choice != choices[name]
                ]
                return rows.OverrideRow(self._register(override.register_), override.mask, reads)
        return None

    def _power(self, readings: list[Reading]) -> rows.PowerRow | None:
        quantities = self._quantities
        if "power" not in quantities or "current" not in quantities:
            return None
        is_read = any(reading.quantity == "power" for reading in readings)
        voltage = None if is_read else quantities.index("voltage")
        return rows.PowerRow(quantities.index("power"), quantities.index("current"), voltage)

    def _status(self, status: Status, readings: list[Reading], read_count: int) -> rows.StatusRow:
        restarts = "operation" in self._definition.may_write
        operations = (pmbus.OPERATION_OFF, pmbus.OPERATION_ON) if restarts else ()
        return rows.StatusRow(
            name=(status.name or "").upper(),
            off=status.off_mask,
            not_good=status.not_good_mask,
            flagged=status.detail_mask,
            details=[self._detail(each, status) for each in status.details],
            clear=pmbus.CLEAR_FAULTS,
            restart=[self._write("operation", value) for value in operations],
            zero_when_off=[
                self._quantities.index(each.quantity) for each in readings if each.zero_when_off
            ],
            takes_turns=status.readings_take_turns and read_count > 2,
        )

    def _detail(self, detail: StatusDetail, status: Status) -> rows.DetailRow:
        name = detail.register_
        own = {mask: faults.BY_NAME[kind].number for mask, kind in detail.faults.items()}
        return rows.DetailRow(
            name.upper(),
            self._register(name),
            detail.summary_mask or status.detail_mask,
            list((pmbus.FAULT_BITS.get(name, {}) | own).items()),
            list(pmbus.WARNING_BITS.get(name, {}).items()),
        )


def _shows_a_floating_bus(read: rows.RegisterRow) -> bool:
    return bool(read.block_size) or any(field.impossible != _NEVER_SET for field in read.fields)
