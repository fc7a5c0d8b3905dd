"""A chip that drives fans, and the names of its channels in a board file."""

from typing import Annotated, Literal

from pydantic import WithJsonSchema

from sxmctl.boardfile.chips import OnBus
from sxmctl.boardfile.fields import NAME_PATTERN, matching
from sxmproto.plan.cooling_codes import CHANNELS

_PATTERN = rf"{NAME_PATTERN}\.[1-{CHANNELS}]"

Channel = Annotated[
    str,
    matching(f"({_PATTERN})", r"\1", "a fan controller's channel, such as emc0.1"),
    WithJsonSchema({"type": "string", "pattern": f"^{_PATTERN}$"}),
]


class FanController(OnBus):
    addresses = range(0x2C, 0x4E)  # of which its strap picks 0x2c to 0x2f, 0x4c or 0x4d

    chip: Literal["emc2305"]

    def max_khz(self) -> int:
        return 400  # as the OpenFAN's own firmware runs it


def channel_of(wire: str | None) -> tuple[str, int] | None:
    """The controller's name and the channel's index from 0, or None if it is no channel."""
    controller, dot, number = (wire or "").partition(".")
    return (controller, int(number) - 1) if dot else None
