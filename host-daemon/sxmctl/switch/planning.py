"""From what is asked and what the switch holds and runs, to an image and the reasons against it."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field

from sxmctl.errors import BadInputError, ConflictError
from sxmctl.link.replies import LiveSwitch
from sxmctl.switch import annotation, splits
from sxmctl.switch.image import ERASED, Image, ImageError, decode, is_blank
from sxmproto import switch_chips
from sxmproto.switch_chips import PORTS_PER_STATION, SPLIT_REGISTER, SPLITS, STATIONS

Widths = dict[int, int]


class Layout(BaseModel):
    upstream: int
    ports: Widths = Field(description="Each port's maximum width. Unknown codes give none")


class Plan(BaseModel):
    changed: bool
    before: Layout = Field(description="As the switch runs now")
    after: Layout
    diff: list[str]
    needs_force: list[str] = Field(description="Why it is written only with `force`")
    image: str = Field(description="The new image, in hex")
    based_on: int = Field(0, description="CRC-32 of what the EEPROM held")
    backup: str | None = Field(None, description="Where that was saved, once it is written")


@dataclass(frozen=True)
class Situation:
    chip: str
    live: LiveSwitch
    held: bytes  # in the EEPROM
    links: list[dict[str, Any]]  # the board file's wiring

    @property
    def widths(self) -> Widths:
        return {port.number: port.max_width for port in self.live.ports}

    @property
    def upstream(self) -> int:
        return self.live.upstream & switch_chips.UPSTREAM_MASK

    @property
    def codes(self) -> list[int]:
        return splits.codes_in(self.live.splits)

    def contradicts_table(self, station: int) -> bool:
        code = self.codes[station]
        live = splits.in_station(self.widths, station)
        return code in SPLITS and splits.ports_of(station, code) != live

    def held_image(self) -> Image | None:
        try:
            return decode(self.held, "the EEPROM")
        except ImageError:
            return None

    def codes_under(self, image: Image | None) -> list[int]:
        """Those that the switch would run with. An image may leave them to the straps."""
        register = image.register(SPLIT_REGISTER) if image else None
        return self.codes if register is None else splits.codes_in(register)


def _format(widths: Widths) -> str:
    return "".join(f"x{lanes}" for lanes in widths.values()) or "no port"


def _prove_table(now: Situation, stations: list[int]) -> list[str]:
    """The first check: the live register, read by our table, must predict the live ports."""
    unknown = []
    for station in stations:
        code, live = now.codes[station], _format(splits.in_station(now.widths, station))
        if now.contradicts_table(station):
            raise ConflictError(
                f"station {station} runs {live}, but its code {code} is {splits.NAMES[code]} in "
                "our table, so the table cannot be trusted here; nothing was written"
            )
        if code not in SPLITS:
            unknown.append(f"station {station} runs {live} by code {code}, which is not known")
    return unknown


def _layout(now: Situation, image: Image) -> Layout:
    ports: Widths = {}
    for station, code in enumerate(now.codes_under(image)):
        if code == now.codes[station] and not now.live.rejected:
            ports |= splits.in_station(now.widths, station)
        elif code in SPLITS:
            ports |= splits.ports_of(station, code)
    upstream, held = splits.upstream_of(image), now.held_image()
    if upstream is None:  # then the straps decide, which the board's wiring should follow
        wired = [link["port"] for link in now.links if link["to"] == "host"]
        was_set = held is not None and splits.upstream_of(held) is not None
        upstream = wired[0] if was_set and wired else now.upstream
    return Layout(upstream=upstream, ports=ports)


def _hazards(now: Situation, image: Image, after: Layout, stations: list[int]) -> list[str]:
    found = []
    before, uplink = now.widths.get(now.upstream, 0), after.ports.get(after.upstream, 0)
    if after.upstream != now.upstream:
        found.append(f"it moves the uplink from port {now.upstream} to port {after.upstream}")
    elif uplink < before:
        found.append(f"it narrows the uplink from x{before}" + (f" to x{uplink}" if uplink else ""))
    for link in now.links:
        port, lanes = link["port"], link["lanes"]
        if port // PORTS_PER_STATION in stations and after.ports.get(port) != lanes:
            found.append(f"the board file wires port {port} as x{lanes}, to {link['to']}")
    for entry in image.entries:
        stated = entry.value >> 4 & 0x3F
        moves = entry.port // PORTS_PER_STATION in stations and entry.port in after.ports
        if (
            moves
            and entry.offset == annotation.LINK_CAPABILITY
            and stated != after.ports[entry.port]
        ):
            found.append(f"the image itself states port {entry.port} as x{stated}, which may stay")
    return found


def _plan(now: Situation, image: Image, stations: list[int], doubts: list[str]) -> Plan:
    data, held = image.encode(), now.held_image()
    changed = held is None or image.without_padding() != held.without_padding()
    if changed and len(data) > switch_chips.MAX_IMAGE_SIZE:
        limit = switch_chips.MAX_IMAGE_SIZE
        raise BadInputError(
            f"the image is oversized: {len(data)} bytes, and {limit} can be written"
        )
    after = _layout(now, image)
    if changed:
        splits.require_uplink(image, after.upstream)
    return Plan(
        changed=changed,
        before=Layout(upstream=now.upstream, ports=now.widths),
        after=after,
        diff=annotation.diff(held, image),
        needs_force=doubts + _hazards(now, image, after, stations) if changed else [],
        image=data.hex(),
    )


def _require_ports(now: Situation, choice: splits.Choice) -> None:
    for station, code in enumerate(choice):
        if code and not all(
            switch_chips.has_port(now.chip, port) for port in splits.ports_of(station, code)
        ):
            raise BadInputError(
                f"a {now.chip} cannot split station {station} as {splits.NAMES[code]}"
            )


def plan_widths(now: Situation, choice: splits.Choice, upstream: int | None) -> Plan:
    _require_ports(now, choice)
    if now.live.rejected:
        raise ConflictError("the switch still runs an image that was rolled back; cycle the power")
    held, blank = now.held_image(), is_blank(now.held)
    if not blank and (held is None or held.crc == "bad"):
        raise ConflictError("the EEPROM's image is damaged; write one with `sxmctl switch restore`")
    if blank and choice == [None] * STATIONS and upstream is None:
        raise BadInputError("the EEPROM is blank, so there is nothing to keep; name the splits")
    image, current = held or Image(), now.codes_under(held)
    stations = [at for at, code in enumerate(choice) if code not in (None, current[at])]
    if stations or blank:
        image = splits.with_splits(image, choice, now.live.splits)
    if upstream != _layout(now, image).upstream:
        image = splits.with_upstream(image, upstream, now.live.upstream)
    image = image.laid_out_like(held or Image())
    doubts = _prove_table(now, stations) + used_up_gaps(held or Image(), image)
    return _plan(now, image, stations, doubts)


def used_up_gaps(held: Image, image: Image) -> list[str]:
    """Only a gap marks data as fixed: without one, the next edit takes it for a trailer."""
    return [
        f"it uses up the gap before the vendor's data at {at:#x}, which a later edit would move"
        for at in held.tail_by_place().keys() - image.tail_by_place().keys()
        if at is not None
    ]


def _over_fixed_data(held: Image, image: Image) -> tuple[Image, list[str]]:
    """`image` with the fixed data that `held` has past its end; and a doubt if it covers any."""
    old, new, start = held.encode(), image.encode(), held.fixed_from
    pairs = enumerate(zip(old[start:], new[start:], strict=False), start)
    lost = [at for at, (was, now) in pairs if was not in (now, 0, *ERASED)]
    kept = old[max(start, len(new)) :]
    tail = image.tail + kept.rjust(len(old) - len(new), ERASED) if kept else image.tail
    doubts = [f"it overwrites the vendor's data at {at:#x}" for at in lost[:1]]
    return replace(image, tail=tail), doubts


def plan_restore(now: Situation, image: Image) -> Plan:
    if image.crc == "bad":
        raise BadInputError("the image's CRC is bad, so the switch would not load it")
    held, codes = now.held_image(), now.codes_under(image)
    stations = [at for at, code in enumerate(codes) if code != now.codes_under(held)[at]]
    doubts = [
        f"the image gives station {at} code {codes[at]}, which is not known and cannot be checked"
        for at in stations
        if codes[at] not in SPLITS and codes[at] != now.codes[at]
    ]
    for offset, what in ((SPLIT_REGISTER, "splits"), (switch_chips.UPSTREAM_REGISTER, "uplink")):
        if held and held.register(offset) is not None and image.register(offset) is None:
            doubts.append(f"it leaves the {what} to the board's straps, which cannot be checked")
    image, overwrites = _over_fixed_data(held or Image(), image)
    return _plan(now, image, stations, doubts + overwrites)


def expectation(now: Situation, image: Image) -> dict[str, Any]:
    """What the programmer is to find once the switch has loaded the image."""
    register, widths = image.register(SPLIT_REGISTER), []
    for station, code in enumerate(splits.codes_in(register or 0)):
        as_it_was = code == now.codes[station] and now.contradicts_table(station)
        if code in SPLITS and (now.live.rejected or not as_it_was):
            planned, first = splits.ports_of(station, code), station * PORTS_PER_STATION
            widths += [[port, planned.get(port, 0)] for port in range(first, first + 6)]
    return {
        "splits": None if register is None else register & switch_chips.SPLIT_MASK,
        "upstream": splits.upstream_of(image),
        "widths": widths,
    }
