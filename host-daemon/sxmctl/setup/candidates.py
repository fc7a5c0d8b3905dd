"""The pins of a board on which `setup` may look for fans and thermistors. It touches no other.

They are those of the stored board file, and on a `retrofit` board also the standard ones.
"""

import re
from dataclasses import dataclass, field

from sxmctl.boardfile import mcus
from sxmctl.boardfile.chips import Thermistor
from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.fields import gpio_number
from sxmctl.boardfile.kinds import COOLANT, part_kinds
from sxmctl.boardfile.loading import load, read_file
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.sources import PROFILES
from sxmctl.setup.rig import Tach, Wire
from sxmctl.state.fleet import BoardState

PROFILE, PROFILE_WITH_RELAY = "retrofit", "retrofit-relay"
RELAY_PIN = "GP15"
_PWM_PINS = ("GP6", "GP7", "GP8", "GP9")
_TACH_PINS = ("GP10", "GP11", "GP12", "GP13", "GP17", "GP18", "GP19", "GP20")
_ADC_PINS = ("GP26", "GP27", "GP28")
_PULSE_COUNTERS = 8


@dataclass
class Candidates:
    board: BoardState
    boot_id: str
    stored: BoardFile | None
    file: BoardFile  # the stored one, or else the profile to start from
    fans: list[str]  # those that the firmware runs, in its order
    calibrated: set[str]
    wires: list[Wire] = field(default_factory=list)
    spare_pwm: list[str] = field(default_factory=list)  # those that no running fan has
    spare_tach: list[str] = field(default_factory=list)
    thermistors: dict[str, Thermistor] = field(default_factory=dict)  # by pin
    may_have_relay: bool = False

    @property
    def id(self) -> str:
        return self.board.id

    @property
    def has_loop(self) -> bool:
        """True for a water-cooled board, whose zones no experiment on its fans can improve."""
        kinds, file = part_kinds(self.file), self.file
        has_coolant = any(kinds[name] == COOLANT for name, p in file.parts.items() if p.fitted)
        return has_coolant or any(fan.pump and fan.fitted for fan in file.fans.values())

    def wire_of(self, fan: str) -> Wire | None:
        """Returns None for a pump, and for a fan that has no PWM wire."""
        pin = self.file.pwm_output(fan)
        return Wire(self.id, pin) if pin and not self.file.fans[fan].pump else None

    def tach_of(self, fan: str) -> Tach | None:
        spec = self.file.fans[fan]
        return Tach(self.id, spec.tach) if spec.tach and not spec.pump else None

    def fan_on(self, tach: Tach) -> str | None:
        return next((name for name in self.file.fans if self.tach_of(name) == tach), None)

    def owner_of(self, wire: Wire) -> str | None:
        return next((name for name, fan in self.file.fans.items() if fan.pwm == wire.pin), None)

    def is_driven_inverted(self, wire: Wire) -> bool:
        """A spare GPIO is driven as for a transistor, and a fan controller's spare output not."""
        if wire.pin in self.spare_pwm:
            return wire.pin.startswith("GP")
        return next(self.file.fans[fan].inverted for fan in self.fans if self.wire_of(fan) == wire)


def _add_standard_pins(found: Candidates) -> None:
    """Adds those that the file has no other use for."""
    used = set(re.findall(r'"(GP\d+)"', compile_board(found.file).decode()))
    channels = mcus.load().pwm_channels
    outputs = filter(None, map(found.file.pwm_output, found.file.fans))
    taken = {gpio_number(pin) % channels for pin in outputs if pin in used}
    found.wires += [
        Wire(found.id, pin)
        for pin in _PWM_PINS
        if pin not in used and gpio_number(pin) % channels not in taken
    ]
    found.spare_tach += [pin for pin in _TACH_PINS if pin not in used]
    for pin in (pin for pin in _ADC_PINS if pin not in used):
        found.thermistors[pin] = Thermistor(chip="ntc", pin=pin, measures="temperature")
    power = found.file.power
    found.may_have_relay = power.cut == RELAY_PIN if power else RELAY_PIN not in used


def candidates_of(board: BoardState) -> Candidates:
    snapshot = board.snapshot
    stored, states = snapshot.identity.board_file, snapshot.status.state.fans
    file = stored or load(read_file(PROFILES / f"{PROFILE}.yaml"))
    calibrated = {name for name, fan in states.items() if fan.learned}
    boot_id = snapshot.identity.hello.boot_id
    found = Candidates(board, boot_id, stored, file, sorted(states), calibrated)
    found.wires = list(dict.fromkeys(filter(None, map(found.wire_of, file.fans))))
    spare_tachs = (found.tach_of(name) for name in file.fans if name not in found.fans)
    found.spare_tach = [tach.pin for tach in spare_tachs if tach]
    chips = (chip for part in file.parts.values() for chip in part.chips)
    found.thermistors = {chip.pin: chip for chip in chips if isinstance(chip, Thermistor)}
    if file.name in (PROFILE, PROFILE_WITH_RELAY):
        _add_standard_pins(found)
    running = set(map(found.wire_of, found.fans))
    found.spare_pwm = [wire.pin for wire in found.wires if wire not in running]
    meters = [c for p in file.parts.values() if p.fitted for c in p.chips if c.chip == "flow"]
    tachs = [name for name in found.fans if (file.fans[name].tach or "").startswith("GP")]
    free = _PULSE_COUNTERS - len(tachs) - len(meters)
    counted = [pin for pin in found.spare_tach if pin.startswith("GP")]
    found.spare_tach = [pin for pin in found.spare_tach if pin not in counted[max(free, 0) :]]
    return found
