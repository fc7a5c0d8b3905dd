"""A change to the switch's EEPROM, as a transaction that needs no host once it has begun.

writing --> pending --(the switch loaded it)--> verified
   |           |  `--(silent after a reset)--> unverified --(it answers)--> as from pending
   |           `--(its ports are not as planned)--> restoring --> rolled-back
   `--(the EEPROM does not take it)-----------------^

Which resets reload the image is unconfirmed. So one that the registers cannot tell from the old
image stays `pending` until a power cycle. If the EEPROM holds some other image, it is `abandoned`.
"""

import binascii

from sxmfw.common.errors import ChipError
from sxmfw.switch import images, journal, pex_eeprom
from sxmfw.switch.pex_eeprom import Eeprom, WriteError
from sxmproto import switch_chips

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

    from sxmfw.switch.pex87xx import Pex87xx, Port

    Steps = Generator[int, None, None]

NO_RESET, PERST, POWER_CYCLE = range(3)


def _body_crc(contents: bytes) -> int:
    return int(binascii.crc32(memoryview(contents)[4:]))


class Live:
    """What the switch runs now."""

    def __init__(self, control: int, splits: int, upstream: int, ports: "list[Port]") -> None:
        self.load_result = pex_eeprom.load_result(control)
        self.loaded = self.load_result == pex_eeprom.LOADED
        self.address_width = pex_eeprom.address_width(control) if self.loaded else 0
        self.splits = splits
        self.upstream = upstream
        self.ports = ports
        self.widths = {port[0]: port[1] for port in ports}
        self.trained = {port[0]: port[2] for port in ports}
        # Only a reset changes this. A list, so that it equals its own JSON.
        self.fingerprint = [
            self.load_result,
            splits & switch_chips.SPLIT_MASK,
            upstream & switch_chips.UPSTREAM_MASK,
        ]

    def settled_facts(self) -> "tuple[object, ...]":
        return self.fingerprint, self.splits, self.upstream, self.address_width, self.widths

    def has_loaded(self, plan: "dict[str, Any]") -> bool:
        _, splits, upstream = self.fingerprint
        return (
            self.loaded
            and plan["splits"] in (None, splits)
            and plan["upstream"] in (None, upstream)
        )

    def mismatch(self, plan: "dict[str, Any]") -> str:
        if not self.has_loaded(plan):
            return "the switch did not load the image"
        for port, width in plan["widths"]:
            if self.widths.get(port, 0) != width:
                return f"port {port} came up as x{self.widths.get(port, 0)}, not x{width}"
        return ""


class Programmer:
    def __init__(self, chip: "Pex87xx", store: "Any", board_width: int | None) -> None:
        self.journal = journal.Journal(store)
        self.progress = 0
        self.reset_seen = NO_RESET  # since the last write
        self._just_read = False
        self._chip = chip
        self._board_width = board_width

    def look(self) -> "Generator[int, None, Live]":
        chip = self._chip
        yield from chip.identify()
        control = yield from chip.fetch(pex_eeprom.CONTROL)
        splits = yield from chip.fetch(switch_chips.SPLIT_REGISTER)
        upstream = yield from chip.fetch(switch_chips.UPSTREAM_REGISTER)
        return Live(control, splits, upstream, (yield from chip.ports()))

    def look_twice(self) -> "Generator[int, None, Live]":
        """For a decision. One misread, or a reset between two reads, must not make it."""
        first = yield from self.look()
        for _ in range(3):
            second = yield from self.look()
            if first.settled_facts() == second.settled_facts():
                return second
            first = second
        raise ChipError("the switch's registers keep changing")

    def known_width(self, live: Live) -> int | None:
        proven = self.journal.record.get("width") if self.journal.record.get("written") else None
        return live.address_width or proven or self._board_width

    def find_width(self, live: Live, given: int | None) -> "Generator[int, None, int | None]":
        """An image that did not load, as with the jumper, still shows its header at one width."""
        found = live.address_width
        for width in () if found else (1, 2, 3):
            if images.is_header((yield from Eeprom(self._chip, width).read(0))):
                found = width
        if given and found not in (0, given):
            raise ChipError(f"the switch has an EEPROM with {found} address bytes")
        return found or given or self.known_width(live)

    def _report(self, done: int, total: int) -> None:
        self.progress = min(99, 100 * done // total)

    def read(self, width: int, start: int, least: int) -> "Generator[int, None, bytes]":
        eeprom, limit = Eeprom(self._chip, width), images.capacity(width)
        return (yield from images.read_image(eeprom, start, least, limit, self._report))

    def begin(self, live: Live, image: bytes, request: "dict[str, Any]") -> "Steps":
        """Touches nothing in the EEPROM. `request` says what the host read there, and its plan."""
        width = yield from self.find_width(live, request["width"])
        if not width:
            raise ChipError("the EEPROM's address width is unknown; give --address-width")
        new = images.padded(image, request["base_size"])
        if len(new) > images.capacity(width):
            raise ChipError(f"the image is over the {images.capacity(width)} bytes that fit")
        eeprom = Eeprom(self._chip, width)
        yield from eeprom.require_writable()
        fallback = self.journal.image("old") if self.journal.phase in journal.UNPROVEN else b""
        current = yield from images.read_bytes(eeprom, max(len(new), len(fallback)), self._report)
        if binascii.crc32(current[: request["base_size"]]) != request["base_crc32"]:
            raise ChipError("the EEPROM has changed since it was read; try again")
        old = fallback + current[len(fallback) :]
        facts = {
            "width": width,
            "plan": request["plan"],
            "before": live.fingerprint,
            "rejected": live.fingerprint if self.runs_a_rejected_image(live) else None,
            # What follows the header, once written, before that, and once rolled back.
            "bodies": [_body_crc(each) for each in (new + current[len(new) :], current, old)],
        }
        yield from self.journal.begin(old, new, facts)
        self.progress, self._just_read = 0, True

    def _holds_one_of(self, bodies: list[int]) -> "Generator[int, None, bool]":
        """Another card, or another tool's image, must not be taken for ours."""
        eeprom = Eeprom(self._chip, self.journal.record["width"])
        size = len(self.journal.image("old"))
        held = yield from images.read_bytes(eeprom, size, self._report)
        return held[0] != switch_chips.SIGNATURE or _body_crc(held) in bodies

    def _abandon(self) -> "Steps":
        reason = "the EEPROM holds another image by now, so the last change was dropped"
        yield from self.journal.move_to(journal.ABANDONED, reason=reason)

    def resume(self) -> "Steps":
        """Does whatever writing is due."""
        just_read, self._just_read = self._just_read, False
        due = self.journal.write_is_due
        if (
            due
            and not just_read
            and not (yield from self._holds_one_of(self.journal.record["bodies"]))
        ):
            yield from self._abandon()
        if self.journal.phase == journal.WRITING:
            try:
                yield from self._program("new")
            except WriteError as error:
                yield from self.journal.move_to(journal.RESTORING, reason=str(error))
            else:
                written = (yield from self.look_twice()).fingerprint
                yield from self.journal.move_to(journal.PENDING, written=written)
        if self.journal.phase == journal.RESTORING:
            yield from self._program("old")
            yield from self.journal.move_to(journal.ROLLED_BACK)

    def _program(self, which: str) -> "Steps":
        eeprom, image = Eeprom(self._chip, self.journal.record["width"]), self.journal.image(which)

        def write(word: int, data: bytes) -> "Steps":
            if which == "new" and not word and data[0] == switch_chips.SIGNATURE:
                # A reset since `begin` may have loaded an earlier change with the same splits.
                before = (yield from self.look()).fingerprint
                if before != self.journal.record.get("before"):
                    yield from self.journal.move_to(journal.WRITING, before=before)
            self.reset_seen = NO_RESET
            # Around a write of the header the signature is in place, and nothing can wait.
            yield from eeprom.write(word, data, len(image) // 4 if word else 0)
            self.reset_seen = NO_RESET

        yield from images.program(eeprom, image, self._report, write)

    def _was_reloaded(self, live: Live) -> bool:
        """Which resets reload the image is unconfirmed, so PERST# alone proves nothing."""
        record = self.journal.record
        if self.reset_seen == POWER_CYCLE or live.fingerprint != record.get("written"):
            return True
        return live.fingerprint != record.get("before") and live.has_loaded(record["plan"])

    def _may_be_judged(self, live: Live) -> bool:
        """Ports that are wrong under the planned splits fail an image, whether it loaded or not."""
        plan = self.journal.record["plan"]
        fails = self.reset_seen == PERST and live.has_loaded(plan) and live.mismatch(plan)
        return bool(fails) or self._was_reloaded(live)

    @property
    def awaits_an_answer(self) -> bool:
        """Whether the switch has had a reset that the last change is to be judged by."""
        return self.journal.phase == journal.PENDING and self.reset_seen != NO_RESET

    def judge(self, live: Live) -> "Steps":
        phase, record = self.journal.phase, self.journal.record
        if phase not in (journal.PENDING, journal.UNVERIFIED):
            return
        if self._may_be_judged(live):
            live = yield from self.look_twice()
        if not self._may_be_judged(live):
            self.reset_seen = NO_RESET  # it has answered since
            if phase == journal.UNVERIFIED:
                yield from self.journal.move_to(journal.PENDING)
        elif reason := live.mismatch(record["plan"]):  # `resume` checks whose image it is
            rejected = live.fingerprint if live.fingerprint != record.get("before") else None
            yield from self.journal.move_to(
                journal.RESTORING, reason=reason, rejected=rejected or record.get("rejected")
            )
        elif not (yield from self._holds_one_of(record["bodies"][:1])):
            yield from self._abandon()
        else:
            yield from self.journal.move_to(journal.VERIFIED, rejected=None)

    def runs_a_rejected_image(self, live: Live) -> bool:
        abandoned = self.journal.phase == journal.ABANDONED
        return live.fingerprint == self.journal.record.get("rejected") and not abandoned
