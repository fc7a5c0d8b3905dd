"""Scans, reads and changes, the same through an MCU as through a host adapter."""

import binascii
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sxmctl.errors import BadInputError, ConflictError, SxmError
from sxmctl.link.client import Client
from sxmctl.link.replies import Description, Hello, SwitchFindings, SwitchState
from sxmctl.reasons import in_words
from sxmctl.storage import write_private
from sxmctl.switch import abilities, contents, proposals, splits, uplink
from sxmctl.switch.image import decode, is_blank
from sxmctl.switch.messages import Change, Contents, Found, Proposal, Reading, Restore, SetWidths
from sxmctl.switch.proposals import Situation, force_needed
from sxmproto.catalogue.reasons.switch import EEPROM_CHANGED
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE, MAX_PART_SIZE, UNPROVEN

if TYPE_CHECKING:
    from sxmctl.boardfile.chips import Link

TASK_TIMEOUT_S = 120
CARD_PROFILE = "switch-card"
SWITCH_JOURNALS, SWITCH_BACKUPS = "switch-journals", "switch-backups"  # in the state folder
_POLL_S = 0.05
_NO_WIDTH = (
    "the EEPROM has no image to show its address width; give --address-width: 1 for a part of up "
    "to 256 bytes, 2 up to 64 KiB, else 3"
)
_OUT_OF_REACH = f"the file differs from the EEPROM past byte {MAX_IMAGE_SIZE}"


def is_a_card(hello: Hello, description: Description) -> bool:
    """True for a switch that is reached through its own uplink."""
    return hello.implementation == "host" and description.profile == CARD_PROFILE


@dataclass
class Operations:
    lend: Callable[[], AbstractContextManager[Client]]
    links: "list[Link]"
    backup_stem: Path
    pause: Callable[[float], None] = time.sleep
    in_band: bool = False  # the switch is reached through its own uplink

    def _run(self, request: dict[str, Any], image: bytes = b"") -> SwitchFindings:
        with self.lend() as client:
            client.start_switch_task(request, image)
        deadline = time.monotonic() + TASK_TIMEOUT_S
        while time.monotonic() < deadline:
            switch = self.state()
            task = switch and switch.task
            if task and task.state == "failed":
                raise ConflictError(f"{task.error}; nothing was written")
            if task and task.state == "done":
                return task.findings
            self.pause(_POLL_S)
        raise SxmError("the switch's task has not finished; see `sxmctl switch status`")

    def scan(self) -> list[Found]:
        if self.in_band:
            raise BadInputError("this switch is reached by PCI, so there is no I2C bus to scan")
        return [Found(address=at, chip=chip) for at, chip in self._run({"task": "scan"}).found]

    def _read(self, width: int | None, least: int, start: int = 0) -> tuple[SwitchFindings, bytes]:
        findings = self._run({"task": "read", "width": width, "least": least, "start": start})
        with self.lend() as client:
            return findings, client.switch_image()

    def state(self) -> SwitchState | None:
        with self.lend() as client:
            return client.state().switch

    def _require(self, check: Callable[[str], None]) -> None:
        """Says why this chip cannot do it. The firmware would refuse too, but has no words."""
        if (state := self.state()) and state.chip and state.live:
            check(state.chip)

    def look(self, request: Reading, least: int = 0) -> Situation:
        """Reads the image, and `least` bytes or more, up to a long gap."""
        self._require(abilities.require_eeprom)
        findings, held = self._read(request.address_width, least)
        assert findings.chip and findings.live
        if not findings.live.address_width and not is_blank(held):
            raise BadInputError(_NO_WIDTH)
        return Situation(findings.chip, findings.live, held, self.links)

    def _read_part(self, now: Situation, limit: int) -> bytes:
        """All that the EEPROM holds in its first `limit` bytes, or the page that they end in."""
        if not (width := now.live.address_width):
            return now.held
        data = contents.read_part(
            lambda start: self._read(width, MAX_IMAGE_SIZE, start)[1],
            min(limit, contents.reach(width)),
        )
        if data[: len(now.held)] != now.held[: len(data)]:
            raise ConflictError(in_words((EEPROM_CHANGED,)))
        return data

    def read(self, request: Reading) -> Contents:
        now = self.look(request)
        return Contents(image=contents.trimmed(self._read_part(now, MAX_PART_SIZE), now.held).hex())

    def set_widths(self, request: SetWidths) -> Proposal:
        self._require(abilities.require_writable)
        splits.check_words(request.widths)
        now = self.look(request)
        choice = splits.parse(now.family, request.widths)
        return self._carry_out(now, proposals.for_widths(now, choice, request.upstream), request)

    def restore(self, request: Restore) -> Proposal:
        self._require(abilities.require_writable)
        image = decode(bytes.fromhex(request.image), "the image").without_padding()
        data, rest = image.encode(), b""
        if image.gap_from <= MAX_IMAGE_SIZE < len(data):  # a backup of a larger part
            image, rest = decode(data[:MAX_IMAGE_SIZE], "").without_padding(), data[MAX_IMAGE_SIZE:]
        size = len(image.encode())
        now = self.look(request, size if size <= MAX_IMAGE_SIZE else 0)
        proposal = proposals.for_restore(now, image)
        if rest and not self._read_part(now, len(data)).startswith(rest, MAX_IMAGE_SIZE):
            if not (proposal.changed and request.force):
                advice = "; --force writes those" * proposal.changed
                text = f"{_OUT_OF_REACH}, and {MAX_IMAGE_SIZE} can be written{advice}"
                raise BadInputError(text, code="image-too-large", force=proposal.changed)
            proposal.needs_force.append(_OUT_OF_REACH)
        return self._carry_out(now, proposal, request)

    def _carry_out(self, now: Situation, proposal: Proposal, request: Change) -> Proposal:
        """Returns once the change is in the journal. From there it finishes by itself."""
        proposal.based_on = binascii.crc32(now.held)
        if request.based_on not in (None, proposal.based_on):
            raise ConflictError("the EEPROM has changed since that plan was made; try again")
        if not proposal.changed:
            return proposal
        image = decode(bytes.fromhex(proposal.image), "")
        if self.in_band:
            uplink.require_kept(now, image)
        if not now.live.address_width:
            raise BadInputError(_NO_WIDTH)
        stores = request.back_up or not request.dry_run
        if proposal.needs_force and not (request.force or request.dry_run):
            raise force_needed(proposal.needs_force)
        if not (stores or self.in_band):
            return proposal
        part = self._read_part(now, MAX_PART_SIZE if self.in_band and stores else MAX_IMAGE_SIZE)
        if stores and not is_blank(part):
            proposal.backup = str(self._back_up(contents.trimmed(part, now.held)))
        old, new = contents.before_and_after(part, len(now.held), image)
        task = {
            "task": "write",
            "width": request.address_width,
            "base_size": len(new),
            "base_crc32": binascii.crc32(old),
            "expected": proposals.expectation(now, image),
        }
        if self.in_band:
            proposal.unsigned, proposal.power_cut = uplink.power_cut(now, old, new)
            if (state := self.state()) and state.phase in UNPROVEN:
                proposal.power_cut += uplink.EARLIER_FALLBACK
            elif fallback := uplink.fallback(now, image):
                proposal.power_cut += uplink.OTHER_FALLBACK
                task["fallback"] = contents.before_and_after(part, len(now.held), fallback)[1].hex()
        if not request.dry_run:
            self._run(task, new)
        return proposal

    def _back_up(self, held: bytes) -> Path:
        """A card's backup is named before its write is asked for, and is then not made again."""
        stem, check = self.backup_stem, f"{binascii.crc32(held):08x}"
        path = Path(f"{stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{check}.bin")
        try:
            for earlier in stem.parent.glob(f"{stem.name}-*-{check}.bin") if self.in_band else ():
                if earlier.read_bytes() == held:
                    return earlier
            write_private(path, held)
        except OSError as error:
            raise SxmError(
                f"cannot back up to {path}: {error.strerror}; nothing was written"
            ) from None
        return path
