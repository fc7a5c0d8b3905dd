"""From what is asked and what the switch holds and runs, to an image and the reasons against it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sxmctl.errors import BadInputError, ConflictError
from sxmctl.link.replies import LiveSwitch
from sxmctl.switch import abilities, annotation, fit, splits
from sxmctl.switch.image import ERASED, Image, ImageError, decode, is_blank
from sxmctl.switch.messages import Layout, Proposal, Widths
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE
from sxmproto.switch_chips import Family, family_of

if TYPE_CHECKING:
    from sxmctl.boardfile.chips import Link


@dataclass(frozen=True)
class Situation:
    chip: str
    live: LiveSwitch
    held: bytes  # in the EEPROM
    links: "list[Link]"  # the board file's wiring

    @property
    def family(self) -> Family:
        return family_of(self.chip)

    @property
    def widths(self) -> Widths:
        return {port.number: port.max_width for port in self.live.ports}

    @property
    def upstream(self) -> int:
        return self.live.upstream & self.family.upstream_mask

    @property
    def codes(self) -> list[int]:
        return splits.codes_in(self.family, self.live.splits)

    def contradicts_table(self, station: int) -> bool:
        code = self.codes[station]
        live = splits.in_station(self.family, self.widths, station)
        return code in self.family.splits and splits.ports_of(self.family, station, code) != live

    def require_no_rejected_image(self) -> None:
        if self.live.rejected:
            text = "the switch still runs an image that was rolled back; cycle the power"
            raise ConflictError(text)

    def split_name(self, code: int) -> str:
        return splits.name_of(self.family.splits[code])

    def held_image(self) -> Image | None:
        try:
            return decode(self.held, "the EEPROM")
        except ImageError:
            return None

    def codes_under(self, image: Image | None) -> list[int]:
        """Returns the split codes that the image gives, or the running ones if it sets none."""
        register = image.register(self.family.split_register) if image else None
        return self.codes if register is None else splits.codes_in(self.family, register)


def _prove_table(now: Situation, stations: list[int]) -> list[str]:
    """The first check: the live register, read by our table, must predict the live ports."""
    unknown = []
    for station in stations:
        code, widths = now.codes[station], splits.in_station(now.family, now.widths, station)
        live = splits.name_of(widths.values()) or "no port"
        if now.contradicts_table(station):
            raise ConflictError(
                f"station {station} runs {live}, but its code {code} is {now.split_name(code)} in "
                "our table, so the table cannot be trusted here; nothing was written"
            )
        if code not in now.family.splits:
            unknown.append(f"station {station} runs {live} by code {code}, which is not known")
    return unknown


def _layout(now: Situation, image: Image) -> Layout:
    ports: Widths = {}
    for station, code in enumerate(now.codes_under(image)):
        if code == now.codes[station] and not now.live.rejected:
            ports |= splits.in_station(now.family, now.widths, station)
        elif code in now.family.splits:
            ports |= splits.ports_of(now.family, station, code)
    upstream, held = splits.upstream_of(now.family, image), now.held_image()
    if upstream is None:  # then the straps decide, which the board's wiring should follow
        wired = [link.port for link in now.links if link.to == "host"]
        was_set = held is not None and splits.upstream_of(now.family, held) is not None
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
        port, lanes = link.port, link.lanes
        if now.family.station_of(port) in stations and after.ports.get(port) != lanes:
            found.append(f"the board file wires port {port} as x{lanes}, to {link.to}")
    for entry in image.entries:
        stated = entry.value >> 4 & 0x3F
        moves = now.family.station_of(entry.port) in stations and entry.port in after.ports
        if (
            moves
            and entry.offset == annotation.LINK_CAPABILITY
            and stated != after.ports[entry.port]
        ):
            found.append(f"the image itself states port {entry.port} as x{stated}, which may stay")
    return found


def _propose(now: Situation, image: Image, stations: list[int], doubts: list[str]) -> Proposal:
    data, held = image.encode(), now.held_image()
    changed = held is None or image.without_padding() != held.without_padding()
    if changed and len(data) > MAX_IMAGE_SIZE:
        raise BadInputError(
            f"the image is oversized: {len(data)} bytes, and {MAX_IMAGE_SIZE} can be written"
        )
    after = _layout(now, image)
    if changed:
        splits.require_uplink(now.family, image, after.upstream)
    return Proposal(
        changed=changed,
        before=Layout(upstream=now.upstream, ports=now.widths),
        after=after,
        diff=annotation.diff(now.family, held, image),
        needs_force=doubts + _hazards(now, image, after, stations) if changed else [],
        image=data.hex(),
    )


def for_widths(now: Situation, choice: splits.Choice, upstream: int | None) -> Proposal:
    abilities.require_writable(now.chip)
    splits.require_ports(now.chip, choice)
    now.require_no_rejected_image()
    held, blank = now.held_image(), is_blank(now.held)
    if not blank and (held is None or held.crc == "bad"):
        raise ConflictError("the EEPROM's image is damaged; write one with `sxmctl switch restore`")
    if blank and choice == [None] * now.family.stations and upstream is None:
        raise BadInputError("the EEPROM is blank, so there is nothing to keep; name the splits")
    image, current = held or Image(), now.codes_under(held)
    stations = [at for at, code in enumerate(choice) if code not in (None, current[at])]
    if stations or blank:
        image = splits.with_splits(now.family, image, choice, now.live.splits)
    if upstream != _layout(now, image).upstream:
        image = splits.with_upstream(now.family, image, upstream, now.live.upstream)
    image = image.laid_out_like(held or Image())
    doubts = _prove_table(now, stations) + risks_to_vendor_data(now.family, held or Image(), image)
    return _propose(now, image, stations, doubts)


def risks_to_vendor_data(family: Family, held: Image, image: Image) -> list[str]:
    """Only a gap marks data as fixed. Once that is used up, the data looks like a trailer."""
    risks = [
        f"it uses up the gap before the vendor's data at {at:#x}, which a later edit would move"
        for at in held.tail_by_place().keys() - image.tail_by_place().keys()
        if at is not None
    ]
    trailer = held.tail_by_place().get(None, b"").strip(b"\0" + ERASED)
    if trailer and image.tail_from != held.tail_from and splits.may_have_been_edited(family, held):
        risks.append(
            f"it moves the vendor's data at {held.tail_from:#x}, which may belong there "
            "if an earlier edit used up a gap"
        )
    return risks


def _over_fixed_data(held: Image, image: Image) -> tuple[Image, list[str]]:
    """`image` with the fixed data that `held` has past its end; and a doubt if it covers any."""
    old, new, start = held.encode(), image.encode(), held.fixed_from
    pairs = enumerate(zip(old[start:], new[start:], strict=False), start)
    lost = [at for at, (was, now) in pairs if was not in (now, 0, *ERASED)]
    kept = old[max(start, len(new)) :]
    tail = image.tail + kept.rjust(len(old) - len(new), ERASED) if kept else image.tail
    doubts = [f"it overwrites the vendor's data at {at:#x}" for at in lost[:1]]
    return replace(image, tail=tail), doubts


def for_restore(now: Situation, image: Image) -> Proposal:
    abilities.require_writable(now.chip)
    if image.crc == "bad":
        raise BadInputError("the image's CRC is bad, so the switch would not load it")
    held, codes = now.held_image(), now.codes_under(image)
    stations = [at for at, code in enumerate(codes) if code != now.codes_under(held)[at]]
    doubts = [
        f"the image gives station {at} code {codes[at]}, which is not known and cannot be checked"
        for at in stations
        if codes[at] not in now.family.splits and codes[at] != now.codes[at]
    ]
    strapped = {now.family.split_register: "splits", now.family.upstream_register: "uplink"}
    for offset, what in strapped.items():
        if held and held.register(offset) is not None and image.register(offset) is None:
            doubts.append(f"it leaves the {what} to the board's straps, which cannot be checked")
    if misfit := fit.misfit(now.chip, image):
        doubts.append(f"it {misfit}")
    image, overwrites = _over_fixed_data(held or Image(), image)
    return _propose(now, image, stations, doubts + overwrites)


def expectation(now: Situation, image: Image) -> dict[str, Any]:
    """What the programmer is to find once the switch has loaded the image."""
    register = image.register(now.family.split_register)
    widths: list[tuple[int, int]] = []
    for station, code in enumerate(splits.codes_in(now.family, register or 0)):
        as_it_was = code == now.codes[station] and now.contradicts_table(station)
        if code in now.family.splits and (now.live.rejected or not as_it_was):
            absent = splits.in_station(now.family, dict.fromkeys(now.family.ports, 0), station)
            widths += (absent | splits.ports_of(now.family, station, code)).items()
    return {
        "splits": None if register is None else register & now.family.split_mask,
        "upstream": splits.upstream_of(now.family, image),
        "widths": widths,
    }


def force_needed(reasons: list[str]) -> ConflictError:
    text = "; ".join(reasons) + "; use --force to write it anyway"
    return ConflictError(text, code="risky-image", force=True)
