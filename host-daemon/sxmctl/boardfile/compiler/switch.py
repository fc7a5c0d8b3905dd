"""Compiles the plan's line for the PCIe switch."""

from sxmctl.boardfile.chips import PcieSwitch
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile
from sxmproto.plan.switch import LinkRow, SwitchSection
from sxmproto.switch_chips import chip_table, family_of

_TRAINING_MS = 5000


def compile_section(board: BoardFile, slots: SlotMap) -> SwitchSection | None:
    switch = board.switch
    if not switch:
        return None
    family = family_of(switch.chip)
    indexes: dict[str, int | None] = {part: index for index, part in enumerate(slots.parts)}
    link_ends = indexes | {"host": None}
    return SwitchSection(
        bus=switch.bus,
        channel=switch.channel,
        address=switch.address,
        taken=_taken_addresses(board, switch),
        address_width=switch.address_width,
        table=chip_table([family]),
        links=[
            LinkRow(link.port, link.lanes, link_ends[link.to])
            for link in switch.links
            if link.to in link_ends and family.i2c_reaches(link.port)
        ],
        training_ms=_TRAINING_MS,
    )


def _taken_addresses(board: BoardFile, switch: PcieSwitch) -> list[int]:
    """A transfer on the mux's trunk also reaches whichever branch is connected."""
    return sorted(
        {
            chip.address
            for chip in board.bus_chips()
            if chip is not switch
            and chip.bus == switch.bus
            and (switch.channel is None or chip.channel in (switch.channel, None))
        }
    )
