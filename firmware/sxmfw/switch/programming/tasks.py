"""Carries out the host's requests: a scan, a read of the EEPROM, and the start of a change."""

from sxmfw.common.errors import RefusalError
from sxmfw.switch.programming import journal
from sxmfw.switch.programming.image import Image
from sxmfw.switch.programming.programmer import Programmer
from sxmfw.switch.programming.scan import scan
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE, MAX_PART_SIZE, SIGNATURE
from sxmproto.messages import whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

    from sxmfw.switch.facts import Facts


def _check(request: "dict[str, Any]", image: Image) -> None:
    if request["task"] not in ("read", "scan", "write"):
        raise ValueError(request["task"])
    if request.setdefault("width", None) is not None:
        whole_number(request["width"], 1, 3)
    whole_number(request.setdefault("least", 0), 0, MAX_IMAGE_SIZE)
    whole_number(request.setdefault("start", 0), 0, MAX_PART_SIZE - 4)
    if request["task"] == "write":
        journal.check_expected(request["expected"])
        whole_number(request["base_size"], 4, MAX_IMAGE_SIZE)
        whole_number(request["base_crc32"], 0, 0xFFFFFFFF)
        whole_number(image.word(0)[0], SIGNATURE, SIGNATURE)


class Tasks:
    def __init__(self, known: "Facts") -> None:
        self.programmer = Programmer(known)
        self.image: list[bytes] | None = None  # the pages of a read, until the host takes them
        self._known = known

    def run(self, request: "dict[str, Any]", pieces: list[bytes]) -> "Generator[int, None, object]":
        """Returns a scan's addresses and ids, or the id and state of the switch that was read."""
        known, programmer, image = self._known, self.programmer, Image(pieces)
        try:
            _check(request, image)
        except (ValueError, TypeError, LookupError) as error:
            raise RefusalError(reasons.BAD_REQUEST, repr(error)[:80]) from None
        if request["task"] == "scan":
            return ((yield from scan(known)),)
        live = yield from known.update(programmer.look_twice())
        if request["task"] == "write":
            yield from programmer.begin(live, image, request)
            return ()
        width = yield from programmer.find_width(live, request["width"])
        # With no width, one byte is enough to see that it is blank.
        self.image = yield from programmer.read(width or 1, request["start"], request["least"])
        return (), known.identity, known.describe(live, width)
