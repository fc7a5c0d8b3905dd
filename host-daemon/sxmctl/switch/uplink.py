"""The rule for a change that is made through the switch's own uplink: that link stays as it runs.

A card whose uplink is lost cannot be reached to undo the change, so force overrides none of this.
"""

from sxmctl.errors import ConflictError
from sxmctl.switch import annotation, splits
from sxmctl.switch.image import CRC_FLAG, Entry, Image
from sxmctl.switch.proposals import Situation
from sxmproto.catalogue.switch import SIGNATURE

_LOADED = 1

OTHER_FALLBACK = (
    " The EEPROM does not hold the image that runs, so a rollback would not put its contents back, "
    "but write the new image with the splits that run now."
)
EARLIER_FALLBACK = (
    " The last change is still unproven, so a rollback would undo both, with no signature "
    "meanwhile if that takes more than one word."
)


def _refusal(why: str, step: str = "make that change over I2C") -> ConflictError:
    return ConflictError(
        f"{why}. A card that loses its uplink cannot be reached to undo it, so this is refused "
        f"even with --force; {step}. Nothing was written",
        code="uplink-at-risk",
    )


def _station(now: Situation) -> int:
    return now.family.station_of(now.upstream)


def _running_image(now: Situation) -> Image:
    """Returns the loaded image. It is empty if there was none, or the EEPROM has lost it."""
    held = now.held_image()
    return held if held and held.crc != "bad" and now.live.load_result == _LOADED else Image()


def _prove_table(now: Situation) -> None:
    """Every station counts: if the table is wrong, so may be its idea of the uplink's bits."""
    now.require_no_rejected_image()
    if now.upstream not in now.widths:
        raise _refusal(f"the switch names port {now.upstream} as its uplink, and has no such port")
    for station, code in enumerate(now.codes):
        is_unknown = station == _station(now) and code not in now.family.splits
        if is_unknown or now.contradicts_table(station):
            live = splits.name_of(splits.in_station(now.family, now.widths, station).values())
            meant = "is not" if is_unknown else f"is {now.split_name(code)}"
            raise _refusal(
                f"station {station} runs {live or 'no port'}, but its code {code} {meant} in our "
                "table, so the table cannot be trusted here",
                "please post what `sxmctl switch report` prints",
            )


def _values(image: Image, offset: int, mask: int) -> list[int]:
    return [each.value & mask for each in image.entries if each[:2] == (0, offset)]


def _keeps(now: Situation, image: Image, offset: int, live: int, mask: int, known: int) -> bool:
    """True if the image leaves those bits of a register as they run.

    The chip may alter bits that we do not know after it has loaded them. So the image may repeat
    what the running image wrote, if the `known` bits show that this is what runs.
    """
    running, values = _values(_running_image(now), offset, mask), _values(image, offset, mask)
    if values == running:
        return not values or values[-1] & known == live & known
    return bool(values) and all(value == live & mask for value in values)


def _shared_entries(now: Situation, image: Image) -> list[Entry]:
    """Returns the entries that may bear on the uplink: all but those of other stations' ports.

    Port 0 holds the registers of the whole chip, wherever the uplink is.
    """
    family = now.family
    others = {
        family.code_of(port)
        for port in family.ports
        if port and family.station_of(port) != _station(now)
    }
    own = {(0, family.split_register), (0, family.upstream_register)}
    return [each for each in image.entries if each.port not in others and each[:2] not in own]


def _check_splits(now: Situation, image: Image) -> None:
    family, station = now.family, _station(now)
    field = (1 << family.split_bits) - 1 << station * family.split_bits
    mask = field | ~family.split_mask
    if _keeps(now, image, family.split_register, now.live.splits, mask, field):
        return
    runs = now.split_name(now.codes[station])
    if image.register(family.split_register) is None:
        raise _refusal(
            f"it leaves the uplink's station {station} to the straps, which cannot be read",
            f"name the splits in the file with `sxmctl switch edit`, and give that one {runs}",
        )
    raise _refusal(
        f"it changes station {station}, which has the uplink and runs {runs}",
        f"give that station {runs}, or make the change over I2C",
    )


def require_kept(now: Situation, image: Image) -> None:
    """Raises ConflictError unless `image` gives the upstream port and its station as they run."""
    family = now.family
    _prove_table(now)
    if not _keeps(
        now, image, family.upstream_register, now.live.upstream, -1, family.upstream_mask
    ):
        port = splits.upstream_of(family, image)
        if port is None:
            raise _refusal("it leaves the choice of the uplink to the straps, which cannot be read")
        if port == now.upstream:
            raise _refusal(f"it changes the uplink's register, {family.upstream_register:#x}")
        raise _refusal(f"it moves the uplink from port {now.upstream} to port {port}")
    _check_splits(now, image)
    if flags := (image.flags ^ _running_image(now).flags) & ~CRC_FLAG:
        raise _refusal(f"it changes the header's flags {flags:#04x}, whose effect is not known")
    before, after = _shared_entries(now, _running_image(now)), _shared_entries(now, image)
    if before != after:
        odd = [each for each in after + before if (each in before) != (each in after)]
        entry = (odd or after)[0]
        raise _refusal(
            f"it changes what is written to register 0x{entry.offset:03x} of "
            f"{annotation.target(family, entry)}, which may bear on the uplink"
        )


def _may_be_put_back(now: Situation) -> bool:
    """True if what the EEPROM holds would start the card with its uplink as it runs."""
    held = now.held_image()
    if now.live.load_result != _LOADED:
        return now.held[0] != SIGNATURE or (held is not None and held.crc == "bad")
    if held is None or held.crc == "bad":
        return False
    try:
        require_kept(now, held)
    except ConflictError:
        return False
    return True


def fallback(now: Situation, image: Image) -> Image | None:
    """What a rollback of `image` writes, if the EEPROM's own contents could cost the uplink.

    That is so after a start with the jumper, or if another tool has written to it since the reset.
    """
    if _may_be_put_back(now):
        return None
    mask = now.family.split_mask
    return image.with_bits(now.family.split_register, mask, now.live.splits & mask)


def _without_an_image(now: Situation) -> str:
    """How the card would start with no signature."""
    family, running = now.family, _running_image(now)
    repair = "the next `sxmctl switch` command finishes the write"
    registers = family.split_register, family.upstream_register
    sets_uplink = any(running.register(at) is not None for at in registers)
    if now.live.load_result != _LOADED:
        return f"This card would start on its straps, as it runs now, and {repair}."
    if now.held_image() and not sets_uplink and not _shared_entries(now, running):
        return f"This card would start on its straps, which give its uplink now too, and {repair}."
    return (
        "This card would start on its straps, which cannot be read while an image runs. If they "
        f"too make port {now.upstream} the uplink, {repair}. IF NOT, THE CARD IS GONE until its "
        "EEPROM is written over I2C or with a clip."
    )


def power_cut(now: Situation, old: bytes, new: bytes) -> tuple[bool, str]:
    """Whether writing `new` over `old` has a moment with no signature, and what a cut would do."""
    changed = {at // 4 for at, byte in enumerate(new) if byte != old[at]}
    if old[0] == SIGNATURE and len(changed) == 1:
        return False, (
            "One word is written, and the image keeps its signature. A power cut leaves the old "
            "image or the new one, unless it falls in the 5 ms of that write and garbles the word. "
            "If that costs the uplink, the card needs its EEPROM jumper, or I2C."
        )
    return True, (
        "More than one word changes, so a power cut in the next seconds, or during a rollback, "
        f"would leave the EEPROM with no signature. {_without_an_image(now)}"
    )
