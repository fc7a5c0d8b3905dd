"""One chip's reader, compiled from its entry in a board file, on a device made of a dict."""

import json

from pydantic import TypeAdapter

from sxmctl.boardfile.chips import SensorChip, own_chips
from sxmctl.boardfile.compiler.programs import compile_program
from sxmctl.boardfile.definition import ChipDefinition
from sxmctl.reasons import in_words
from sxmfw.common.errors import ChipError
from sxmfw.common.parts import Part
from sxmfw.common.readings import Reading
from sxmfw.sensing.build_programs import build_program, register_chip

_ENTRY = TypeAdapter(SensorChip)


class Registers:
    """A register that it lacks reads as all ones. A write with data is stored."""

    address = 0x24

    def __init__(self, contents):
        self.contents = dict(contents)
        self.written = []
        self.slowed = False

    def read(self, register, length):
        return self.contents.get(register, b"").ljust(length, b"\xff")[:length]

    def read_into(self, command, reply):
        reply[:] = self.read(*command, len(reply))

    def transfer(self, register):
        self.read_into(register.command, register.reply)

    def write(self, data):
        self.written.append(data)
        if len(data) > 1:
            self.contents[data[0]] = data[1:]

    def slow_down(self):
        self.slowed = True


def entry(chip, definition=None, **options):
    """With a `definition`, the chip is the board file's own."""
    with own_chips({chip: ChipDefinition.model_validate(definition)} if definition else {}):
        return _ENTRY.validate_python({"chip": chip, "bus": "i2c0"} | options)


def reader(chip, device):
    row = json.loads(json.dumps(compile_program(chip)))
    identity = Part("part"), chip.chip, [Reading() for _ in chip.quantities()]
    return register_chip(identity, device, build_program(row))


def tick(chip):
    """Polls it as the firmware does, and returns its error in words."""
    try:
        chip.poll()
    except (OSError, ChipError) as error:
        chip.fail(error)
    return in_words(chip.error)
