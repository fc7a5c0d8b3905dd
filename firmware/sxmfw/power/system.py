"""The power layer as the rest of the firmware sees it, on a board that has no outputs.

Such a board runs the protection rules, and can only report what they find. `SwitchedPower` in
control.py extends it for a board that can switch.
"""

from sxmfw.common.errors import RefusalError
from sxmfw.power.protection import apply_rules
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.cooling.system import Cooling
    from sxmfw.faults.latches import Latches
    from sxmfw.faults.table import FaultTable
    from sxmfw.flash.storage import WriteBudget
    from sxmfw.power.interlock import Interlock
    from sxmfw.power.mains import Mains
    from sxmfw.power.panel.control import Panel
    from sxmfw.power.protection import FuseRule, GpuRule, Levels, OvertRule, WaterRules
    from sxmfw.sensing.converter import Converter

CYCLE_OFF_MS = 3000  # for the rails to drain
CAUSES_SHOWN = 5  # in the refusal of a board that is latched off


class PowerSystem:
    """`build` sets the fields that have no default here."""

    faults: "FaultTable"
    latches: "Latches"
    interlock: "Interlock"
    mains: "Mains"
    levels: "Levels"
    feed_name: str  # what a fault of the 12 V feed names as its part
    converters: "list[Converter]"
    cooling: "Cooling"
    overts: "list[OvertRule]"
    fuses: "list[FuseRule]"
    gpus: "list[GpuRule]"
    water: "WaterRules | None"

    panel: "Panel | None" = None
    can_cut = False
    state = "unknown"  # as the API shows it
    revision = 0  # counts the changes to that, to `fuse_states` and to `control_state`
    supply: bool | None = None  # whether 12 V is there; None if that is in doubt
    fans_powered: bool | None = None  # None if nothing shows it
    is_off = False  # the fans have no 12 V, and none is on its way
    unfitted_on = False  # a part that is not fitted is on, and nothing watches it
    holds_reset: bool | None = None  # of the PCIe devices; None if nothing shows it
    on_trial = False  # unproven firmware or a new board file must not start a board
    relay_open: bool | None = None  # None on a board that has no relay
    host_heard = False  # each request sets it, and only a relay's witnesses reset it

    def sample_lines(self) -> None:
        self.interlock.sample()

    def sense(self, elapsed_ms: int, faults: "FaultTable") -> None:
        """Call after the sensors are read, and before the fans are driven."""
        self.faults = faults
        self.mains.update(elapsed_ms)
        self._read_outputs(elapsed_ms)
        self.fans_powered = self.mains.fans_powered() if self.supply is None else self.supply
        self.is_off = self.fans_powered is False and self.state != "starting"

    def update(self, elapsed_ms: int) -> None:
        """Call after the fans are driven."""
        apply_rules(self, elapsed_ms)
        self._drive_outputs(elapsed_ms)

    def _read_outputs(self, elapsed_ms: int) -> None:
        pass

    def _drive_outputs(self, elapsed_ms: int) -> None:
        pass

    def cut(self, part: str, kind: int, reason: "Reason | None", supply: bool) -> None:
        """Cuts the part's power until `clear`; with `supply`, that of the whole board."""
        self.faults.observe(part, kind, reason)
        if kind in (kinds.OVERTEMPERATURE, kinds.COOLING_LOST):  # a trip or a fuse cuts by itself
            self.faults.observe(part, kinds.CANNOT_CUT_POWER, (reasons.NO_OUTPUTS,))

    def cut_supply(self, reason: "Reason") -> None:
        """Cuts the whole supply, for a GPU whose own cut has failed."""

    def rails_down(self) -> "list[Part]":
        """Returns the parts that are switched on, and known not to be up."""
        down = []
        for chip in self.converters:
            if chip.part.may_be_on and (chip.off or chip.out_of_regulation):
                down.append(chip.part)
        for gpu in self.gpus:
            if gpu.part.may_be_on and self.levels.is_up(gpu.voltages) is False:
                down.append(gpu.part)
        return down

    def rail_is_up(self, part: "Part") -> bool:
        """Returns True if the part runs, and nothing shows that its rail is down."""
        return part.runs and part not in self.rails_down()

    def switch_may_be_on(self) -> bool:
        return True

    def gpus_may_have_power(self) -> bool:
        return bool(self.fans_powered)

    def is_switching(self) -> bool:
        return False

    def turn_on(self, until: str | None, only: str | None) -> None:
        raise RefusalError(reasons.NO_POWER_CONTROL)

    def turn_off(self, force: bool) -> None:
        raise RefusalError(reasons.NO_POWER_CONTROL)

    def cycle(self, force: bool) -> None:
        raise RefusalError(reasons.NO_POWER_CONTROL)

    def check_policy(self, policy: str) -> None:
        """Raises RefusalError unless the board can follow the policy."""
        raise RefusalError(reasons.NO_POWER_CONTROL)

    def set_policy(self, policy: str) -> None:
        pass

    def clear(self, budget: "WriteBudget") -> None:
        """Clears the latches, and restarts each converter that is off."""
        if self.water:
            self.water.refuse_if_wet()
        for source in self.cooling.sources:
            if source.must_power_down and source.part.name in self.latches.causes:
                raise RefusalError(reasons.STILL_TOO_HOT, source.sensor)
        if self.latches.causes or self.latches.unreadable:
            budget.spend()
            self._release_cut()
            self.latches.clear(self.faults)
        for converter in self.converters:
            converter.restart_if_off()

    def _release_cut(self) -> None:
        """Undoes whatever holds a cut besides the stored latches."""

    def try_latch(self) -> str | None:
        """Sets and clears the hardware latch for the self-test. Returns None if it cannot."""
        return None

    def fuse_states(self) -> object:
        return {fuse.part.name: fuse.state for fuse in self.fuses}

    def control_state(self) -> object:
        return None
