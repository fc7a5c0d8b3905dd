"""A register-mapped I2C chip as data, version 1. See docs/chips.md."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sxmctl.boardfile import pmbus
from sxmctl.boardfile.fields import Label, Section, hex_or_decimal

VERSION = 1
MEASURES = "measures"  # in place of a quantity: the board file says which temperature it is


def _register_alone(register: object) -> object:
    return {"address": register} if isinstance(register, str | int) else register


def _check_hex(text: str) -> str:
    try:
        if 0 < len(bytes.fromhex(text)) <= 32:
            return text
    except ValueError:
        pass
    raise ValueError(f'{text[:40]!r} is not up to 32 bytes in hexadecimal, such as "41 44 49"')


def _number_or_flag(value: object) -> object:
    """Keeps 1 a number, which pydantic would otherwise take for true."""
    return int(value) if isinstance(value, str) and value.isascii() and value.isdecimal() else value


_Hex = BeforeValidator(hex_or_decimal)
_Byte = Annotated[int, Field(ge=0, le=0xFF), _Hex]
_Word = Annotated[int, Field(ge=0, le=0xFFFF), _Hex]
_Raw = Annotated[int, Field(ge=-0x800000, le=0xFFFFFF), _Hex]
_Address = Annotated[int, Field(ge=0x08, le=0x77), _Hex]
_Bit = Annotated[int, Field(ge=0, le=23)]
_Choice = Annotated[int | bool, BeforeValidator(_number_or_flag)]


class Register(Section):
    address: _Byte = Field(description="The pointer or command byte")
    size: int = Field(2, ge=1, le=32, description="Its data, in bytes")
    block: bool = Field(False, description="A count byte comes before the data, as in SMBus")


class Check(Section):
    register_: Label = Field(alias="register")
    mask: _Word = 0xFFFF
    equals: _Word


class Identity(Section):
    register_: Label = Field(alias="register")
    mask: _Word = 0xFFFF
    equals: _Word | None = None
    starts_with: list[Annotated[str, AfterValidator(_check_hex)]] | None = Field(
        None,
        min_length=1,
        max_length=8,
        description="For a block of up to its size: its first bytes",
    )

    @model_validator(mode="after")
    def _check_one_way(self) -> Self:
        if (self.equals is None) == (self.starts_with is None):
            raise ValueError("give either `equals` or `starts_with`")
        return self


class Write(Section):
    register_: Label = Field(alias="register")
    value: _Word


class Override(Section):
    register_: Label = Field(alias="register")
    mask: _Word = 0xFFFF
    values: dict[_Word, int] = Field(max_length=4, description="The choice that each value means")


class Option(Section):
    description: str = Field("", max_length=200)
    choices: list[Annotated[int, Field(ge=0, le=10**6)]] | None = Field(
        None, min_length=1, max_length=16, description="Without these, it is true or false"
    )
    default: _Choice | None = Field(None, description="Without one, the board file must say")
    shares_address: bool = Field(False, description="It picks one of the chip's inputs")
    overridden_by: Override | None = Field(None, description="A register that can overrule it")

    def allows(self, value: int) -> bool:
        is_flag = isinstance(value, bool)
        return not is_flag and value in self.choices if self.choices else is_flag


class Direct(Section):
    """PMBus's DIRECT format: value = (raw * 10^-r - b) / m."""

    m: float = Field(ge=1e-6, le=1e9)
    b: float = Field(0, ge=-1e9, le=1e9)
    r: int = Field(0, ge=-9, le=9)


class Reading(Section):
    quantity: str
    when: dict[Label, _Choice] = Field({}, description="Only with these values of its options")
    register_: Label = Field(alias="register")
    at: int = Field(0, ge=0, le=31, description="Its first byte in the register's data")
    size: int | None = Field(None, ge=1, le=3, description="In bytes: the register's, or else 2")
    bits: tuple[_Bit, _Bit] | None = Field(None, description="Its highest and lowest bit")
    signed: bool = False
    step: float | None = Field(None, ge=1e-9, le=1e6, description="V, A, W or °C for each count")
    offset: float = Field(0, ge=-1e6, le=1e6, description="Added after `step`")
    direct: Direct | None = None
    format: Literal["linear11", "ulinear16"] | None = None
    uses_shunt: bool = Field(
        False, description="The scale is for 1 mΩ, and `shunt_mohm` divides it"
    )
    valid: tuple[_Raw, _Raw] | None = Field(None, description="Other counts give no value")
    impossible: Annotated[int, Field(ge=0, le=0xFFFFFF), _Hex] | None = Field(
        None, description="Bits that are never all set: all of them by default, and 0 for none"
    )
    zero_when_off: bool = Field(False, description="0 at a count of 0, and while the output is off")
    trip_mv: float | None = Field(None, gt=0, le=1000, description="The chip's limit on its shunt")

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if [self.step, self.direct, self.format].count(None) != 2:
            raise ValueError("give one of `step`, `direct` and `format`")
        if self.offset and self.step is None:
            raise ValueError("`offset` goes only with `step`")
        if self.format and (self.bits or self.signed or self.valid or self.uses_shunt):
            raise ValueError(f"{self.format} takes no `bits`, `signed`, `valid` or `uses_shunt`")
        if self.bits and self.bits[0] < self.bits[1]:
            raise ValueError("`bits` has the highest bit first")
        if self.valid and self.valid[0] > self.valid[1]:
            raise ValueError("`valid` has the lowest count first")
        return self


class StatusDetail(Section):
    register_: Label = Field(alias="register")
    summary_mask: _Word | None = Field(None, description="Read it only if one of these bits is set")
    faults: dict[_Byte, str] = Field(
        {}, max_length=8, description="The fault that each mask means, besides PMBus's own"
    )


class Status(Section):
    """The defaults are those of PMBus's STATUS_WORD."""

    register_: Label = Field("status_word", alias="register")
    name: Label | None = Field(None, description="Record the word under this name with a fault")
    off_mask: _Word = 0x0040
    not_good_mask: _Word = 0x0800
    detail_mask: _Word = Field(0xE03C, description="The bits that prompt a read of the details")
    details: list[StatusDetail] = Field(min_length=1, max_length=6)
    readings_take_turns: bool = Field(False, description="One register a tick, while all is calm")


class ChipDefinition(Section):
    version: int = Field(ge=VERSION, le=VERSION)
    description: str = Field("", max_length=200)
    protocol: Literal["i2c", "pmbus"] = "i2c"
    byte_order: Literal["big", "little"] | None = Field(
        None, description="big by default, and little for PMBus"
    )
    addresses: tuple[_Address, _Address] = Field((0x08, 0x77), description="The first and the last")
    max_khz: int = Field(100, ge=100, le=3400, description="Its fastest bus clock")
    needs_12v: bool = Field(False, description="It is silent while the supply is off")
    may_write: list[Label] = Field([], max_length=6, description="Nothing else is ever written")
    options: dict[Label, Option] = Field({}, max_length=4)
    registers: dict[
        Label,
        Annotated[
            Register, BeforeValidator(_register_alone, json_schema_input_type=Register | int)
        ],
    ] = Field({}, max_length=32)
    identity: list[Identity] = Field([], max_length=4)
    requires: list[Check] = Field([], max_length=4, description="The mode that its scales assume")
    setup: list[Write] = Field([], max_length=4, description="Written if `requires` is not met")
    readings: list[Reading] = Field(min_length=1, max_length=32)
    status: Status | None = None

    @property
    def is_pmbus(self) -> bool:
        return self.protocol == "pmbus"

    @property
    def is_big_endian(self) -> bool:
        return self.byte_order == "big" if self.byte_order else not self.is_pmbus

    def register_names(self) -> list[str]:
        return [*self.registers, *(pmbus.COMMANDS if self.is_pmbus else ())]

    def register_named(self, name: str) -> Register:
        if name in self.registers:
            return self.registers[name]
        address, size = pmbus.COMMANDS[name]
        return Register(address=address, size=size)

    def size_of(self, reading: Reading) -> int:
        """In bytes."""
        whole = self.register_named(reading.register_).size
        return reading.size or (whole if whole <= 3 else 2)

    def readings_with(self, choices: dict[str, int]) -> list[Reading]:
        """The readings that apply with these values of its options."""
        return [each for each in self.readings if each.when.items() <= choices.items()]

    def quantities_with(self, choices: dict[str, int]) -> list[str]:
        """A chip that gives a voltage and a current also gives their product, as its power."""
        names = [reading.quantity for reading in self.readings_with(choices)]
        if "voltage" in names and "current" in names and "power" not in names:
            names.insert(names.index("current") + 1, "power")
        return names
