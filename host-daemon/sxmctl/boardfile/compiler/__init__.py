"""Compiles a board file into the plan that the MCU executes. Every default is applied here."""

import binascii

from sxmctl.boardfile.compiler import cooling, power, sensing, switch
from sxmctl.boardfile.compiler.description import describe
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile
from sxmctl.sensor_names import quantity_of
from sxmproto import plan, recording
from sxmproto.catalogue import quantities
from sxmproto.messages import pack_json
from sxmproto.plan.layout import Layout


def _step_of(sensor: str) -> int:
    return quantities.BY_NAME[quantity_of(sensor)].step


def compile_plan(board: BoardFile) -> bytes:
    slots = SlotMap(board)
    steps = [_step_of(sensor) for sensor, _ in slots.channels]
    recorded = [(*channel, step) for channel, step in zip(slots.channels, steps, strict=True)]
    lines = {
        plan.DESCRIPTION: describe(board, slots),
        plan.CHANNELS: recorded[: recording.MAX_CHANNELS],
        plan.LAYOUT: Layout(
            name=board.name,
            parts=slots.parts,
            slot_count=len(slots.all),
            steps=steps,
            meters=[slots.of(f"{gpu}.power") for gpu in slots.gpus],
            laws=cooling.control_laws(board),
            policy=board.power.policy if board.power else "off",
        ),
        plan.SENSING: sensing.compile_section(board, slots),
        plan.COOLING: cooling.compile_section(board, slots),
        plan.POWER: power.compile_section(board, slots),
        plan.SWITCH: switch.compile_section(board, slots),
    }
    body = b"\n".join(pack_json(lines[number]) for number in sorted(lines))
    return pack_json([plan.PLAN_VERSION, binascii.crc32(body)]) + b"\n" + body


def plan_files(source: bytes, folder: str = "") -> dict[str, bytes]:
    """The plan of a stored board.json, by its file name. `folder` is a slot and a slash.

    Raises ValueError if the source is no board file.
    """
    name = folder + plan.file_name(binascii.crc32(source))
    return {name: compile_plan(BoardFile.model_validate_json(source))}
