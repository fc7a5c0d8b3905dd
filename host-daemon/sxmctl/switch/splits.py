"""How each station's 16 lanes are split into ports, by name and in an image."""

import re

from sxmctl.errors import BadInputError
from sxmctl.switch.image import Entry, Image
from sxmproto.switch_chips import (
    PORTS_PER_STATION,
    SPLIT_BITS,
    SPLIT_REGISTER,
    SPLITS,
    STATIONS,
    UPSTREAM_MASK,
    UPSTREAM_REGISTER,
)

Choice = list[int | None]  # a code for each station; None keeps it

NAMES = {code: "".join(f"x{lanes}" for lanes in widths) for code, widths in SPLITS.items()}
UNCONFIRMED = (
    "The lane-split codes come from sibling chips, and are unconfirmed on the PEX8749. "
    "The ports are checked after the switch's next reset, and a mismatch is rolled back."
)

_CODES: dict[str, int | None] = {name: code for code, name in NAMES.items()} | {"keep": None}
_CODE_MASK = (1 << SPLIT_BITS) - 1
# Both NT ports "none", as tryp/plxtools writes it for a sibling chip.
_PLAIN_UPSTREAM_REGISTER = 0x001A1A00


def _meant(word: str) -> str | None:
    lanes = [int(each) for each in re.findall(r"[0-9]{1,2}", word[:32])]
    if len(lanes) == 2 and lanes[0] * lanes[1] == 16:  # 2x8, 4x4
        lanes = [max(lanes)] * min(lanes)
    name = "".join(f"x{each}" for each in sorted(lanes, reverse=True))
    return name if name in _CODES else None


def parse(words: list[str]) -> Choice:
    choices = ", ".join(_CODES)
    for word in words:
        if word.lower() not in _CODES:
            hint = f"write {meant}" if (meant := _meant(word)) else f"use one of {choices}"
            raise BadInputError(f"{word[:32]!r} is not a split; {hint}")
    if len(words) != STATIONS:
        raise BadInputError(f"give a split for each of the {STATIONS} stations, as x16 x8x8 keep")
    return [_CODES[word.lower()] for word in words]


def codes_in(register: int) -> list[int]:
    return [register >> SPLIT_BITS * station & _CODE_MASK for station in range(STATIONS)]


def names_in(register: int) -> list[str]:
    return [NAMES.get(code, "unknown") for code in codes_in(register)]


def ports_of(station: int, code: int) -> dict[int, int]:
    """The width of each port that a known code gives."""
    return dict(enumerate(SPLITS[code], station * PORTS_PER_STATION))


def in_station(widths: dict[int, int], station: int) -> dict[int, int]:
    return {port: lanes for port, lanes in widths.items() if port // PORTS_PER_STATION == station}


def names_of(widths: dict[int, int]) -> list[str]:
    """Each station's split, from the maximum width of each port."""
    stations = (in_station(widths, station).values() for station in range(STATIONS))
    return ["".join(f"x{lanes}" for lanes in each) or "unknown" for each in stations]


def with_splits(image: Image, choice: Choice, live: int | None) -> Image:
    """`live` is the switch's own register, for what an image without one is to keep."""
    chosen = {SPLIT_BITS * at: code for at, code in enumerate(choice) if code is not None}
    if chosen and image.register(SPLIT_REGISTER) is None:
        if live is None and None in choice:
            raise BadInputError("the image sets no split, so there is none to keep; name all three")
        image = image.with_entry(0, Entry(0, SPLIT_REGISTER, live or 0))
    mask = sum(_CODE_MASK << shift for shift in chosen)
    return image.with_bits(
        SPLIT_REGISTER, mask, sum(code << shift for shift, code in chosen.items())
    )


def with_upstream(image: Image, port: int | None, live: int | None) -> Image:
    if port is None:
        return image
    if image.register(UPSTREAM_REGISTER) is None:
        after_splits = int(bool(image.entries) and image.entries[0][:2] == (0, SPLIT_REGISTER))
        value = _PLAIN_UPSTREAM_REGISTER if live is None else live
        image = image.with_entry(after_splits, Entry(0, UPSTREAM_REGISTER, value))
    return image.with_bits(UPSTREAM_REGISTER, UPSTREAM_MASK, port)


def upstream_of(image: Image) -> int | None:
    register = image.register(UPSTREAM_REGISTER)
    return None if register is None else register & UPSTREAM_MASK


def require_uplink(image: Image, port: int | None) -> None:
    register = image.register(SPLIT_REGISTER)
    if port is None or register is None:
        return
    station = port // PORTS_PER_STATION
    code = codes_in(register)[station] if station < STATIONS else None
    if code is None or (code in SPLITS and port not in ports_of(station, code)):
        raise BadInputError(f"these splits have no port {port} for the uplink; name --upstream")
