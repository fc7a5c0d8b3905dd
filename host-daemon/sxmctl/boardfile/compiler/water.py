"""Compiles the coolant loop: its zones and GPUs, its flow meters and its leak sensors."""

from sxmctl.boardfile.chips import FlowMeter, LeakSensor
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.fields import gpio_number
from sxmctl.boardfile.kinds import COOLANT
from sxmctl.boardfile.model import BoardFile
from sxmproto.plan.cooling import FlowRow, LeakRow, WaterRow
from sxmproto.telemetry import to_milli


def loop_zones(board: BoardFile, slots: SlotMap) -> list[str]:
    """The zones that have a pump or follow coolant, and those that share a fan with them.

    If that leaves out every GPU, the file does not say which are on the loop, and so all are.
    """
    coolants = {part for part in slots.parts if slots.kinds[part] == COOLANT}
    pumps = {fan for fan in slots.fans if board.fans[fan].pump}
    if not (coolants or pumps):
        return []
    wet = [each for each in board.zones.values() if pumps & {*each.fans} or coolants & each.parts]
    fans = {fan for zone in wet for fan in zone.fans}
    found = [name for name, zone in board.zones.items() if zone in wet or fans & {*zone.fans}]
    has_a_gpu = any(board.zones[name].parts & {*slots.gpus} for name in found)
    return found if has_a_gpu else list(board.zones)


def water_cooled(board: BoardFile, slots: SlotMap) -> list[str]:
    parts = {part for zone in loop_zones(board, slots) for part in board.zones[zone].parts}
    return [gpu for gpu in slots.gpus if gpu in parts]


def compile_row(board: BoardFile, slots: SlotMap) -> WaterRow | None:
    chips = [(part, chip) for part in slots.parts for chip in board.parts[part].chips]
    row = WaterRow(
        zones=[list(board.zones).index(zone) for zone in loop_zones(board, slots)],
        flow_meters=[
            FlowRow(
                part=slots.parts.index(part),
                gpio=gpio_number(chip.pin),
                slot=slots.of(f"{part}.flow", chip.chip)[0],
                flow_at_one_per_ms=round(60e6 / chip.pulses_per_litre),
                min_flow=to_milli(chip.min_flow),
            )
            for part, chip in chips
            if isinstance(chip, FlowMeter)
        ],
        leak_sensors=[
            LeakRow(slots.parts.index(part), gpio_number(chip.pin))
            for part, chip in chips
            if isinstance(chip, LeakSensor)
        ],
    )
    return row if any(row) else None
