"""The board file's scalar types, and the base of its sections."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError

from sxmctl.wording import unknown

NAME_PATTERN = "[a-z][a-z0-9_]{0,15}"
_LABEL_PATTERN = "[a-z][a-z0-9_]{0,23}"  # of a chip's register or option


def error_at(text: str, *location: str | int) -> PydanticCustomError:
    """An error that is shown as it is, on the line of that key under what is being validated."""
    return PydanticCustomError("located", "{text}", {"text": text, "at": location})


class Section(BaseModel):
    # Deferred, since a daemon may never read a board file.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(data, dict):
            raise ValueError(f"expected `key: value` entries ({', '.join(keys)})")
        for key in data:
            if key not in keys:
                raise error_at(unknown("key", key, keys), key)
        return {key: value for key, value in data.items() if value is not None}


def matching(pattern: str, template: str, expected: str) -> BeforeValidator:
    def convert(value: object) -> str:
        match = re.fullmatch(pattern, str(value), re.IGNORECASE | re.ASCII)
        if not match:
            raise ValueError(f"{str(value)[:40]!r} is not {expected}")
        return match.expand(template)

    return BeforeValidator(convert)


def hex_or_decimal(value: object) -> object:
    is_hex = isinstance(value, str) and re.fullmatch("0x[0-9a-f]{1,8}", value)
    return int(str(value), 16) if is_hex else value


def gpio_number(pin: str) -> int:
    return int(pin.removeprefix("GP"))


Label = Annotated[
    str,
    matching(f"({_LABEL_PATTERN})", r"\1", "a name: a letter, then up to 23 letters, digits or _"),
    WithJsonSchema({"type": "string", "pattern": f"^{_LABEL_PATTERN}$"}),
]
Name = Annotated[
    str,
    matching(f"({NAME_PATTERN})", r"\1", "a name: a letter, then up to 15 letters, digits or _"),
    WithJsonSchema({"type": "string", "pattern": f"^{NAME_PATTERN}$"}),
]
ProfileName = Annotated[
    str,
    matching(r"([\w.-]{1,32})", r"\1", "a name of up to 32 letters, digits, dots, - or _"),
]
Gpio = Annotated[
    str,
    matching(r"(?:gp|gpio)?0?(\d\d?)", r"GP\1", "a Pico pin such as GP6"),
    WithJsonSchema({"type": ["string", "integer"], "pattern": "^GP[0-9]{1,2}$"}),
]
ExpanderPin = Annotated[
    str,
    matching("p([01][0-7])", r"P\1", "an expander pin: P00 to P07 or P10 to P17"),
    WithJsonSchema({"type": "string", "pattern": "^P[01][0-7]$"}),
]
Address = Annotated[int, BeforeValidator(hex_or_decimal), Field(description="7-bit, as 0x48")]


def expander_bit(pin: str | None) -> int:
    """Returns the bit of an expander pin, or 0 for no pin. P13 is bit 3 of port 1."""
    return 1 << (int(pin[1]) * 8 + int(pin[2])) if pin else 0
