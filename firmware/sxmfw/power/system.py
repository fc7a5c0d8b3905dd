"""The power layer as the rest of the firmware sees it, with or without power control."""

from sxmfw.common.errors import RefusalError
from sxmfw.power import requests
from sxmfw.power.control import Power
from sxmfw.power.mains import Mains
from sxmfw.power.protection import Protection
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.system import Cooling
    from sxmfw.faults.latches import Latches
    from sxmfw.faults.table import FaultTable
    from sxmfw.flash.storage import WriteBudget
    from sxmfw.power.control import Unmanaged
    from sxmfw.power.interlock import Interlock
    from sxmfw.power.rails import Fuse
    from sxmfw.sensing.sensors import Sensors


class PowerSystem:
    def __init__(
        self,
        control: "Power | Unmanaged",
        interlock: "Interlock",
        fuses: "list[Fuse]",
        parts: "list[Part]",
        readings: "list[Reading]",
        sensors: "Sensors",
        cooling: "Cooling",
        latches: "Latches",
    ) -> None:
        self.state = control.state
        self.supply: bool | None = None  # whether 12 V is there; None if that is in doubt
        self.fans_powered: bool | None = None  # None if nothing shows it
        self.is_off = False  # the fans have no 12 V, and none is on its way
        self.unfitted_on = False  # a part that is not fitted is on, and nothing watches it
        self.holds_reset: bool | None = None  # of the PCIe devices; None if nothing shows it
        self.on_trial = False  # what is unproven must not start a board
        self._control = control
        self._interlock = interlock
        self._fuses = fuses
        self._parts = parts
        self._sensors = sensors
        self._cooling = cooling
        self._latches = latches
        self._mains = Mains(control, readings, sensors, cooling.fans)
        self._protection = Protection(
            control, interlock, fuses, self._mains, readings, sensors, cooling, latches
        )
        self._bad_rails: list[str] = []

    def sample_lines(self) -> None:
        self._interlock.sample()

    def sense(self, elapsed_ms: int, faults: "FaultTable") -> None:
        self._mains.update(elapsed_ms)
        if isinstance(self._control, Power):
            self._control.sense(elapsed_ms, faults, self._mains.measured)
        self.fans_powered = self._mains.fans_powered()
        self._publish()

    def update(self, elapsed_ms: int, faults: "FaultTable") -> None:
        self._protection.update(elapsed_ms, faults)
        bad_rails = self._bad_rails = self._protection.bad_rails()
        if isinstance(self._control, Power):
            self._control.on_trial = self.on_trial
            bad_rail = bad_rails[0] if bad_rails else ""
            self._control.drive(elapsed_ms, faults, self._mains.fans_stand_still, bad_rail)
        self._publish()

    def _publish(self) -> None:
        control = self._control
        self.state, self.supply, self.holds_reset = (
            control.state,
            control.supply,
            control.holds_reset,
        )
        self.is_off = self.fans_powered is False and control.state != "starting"
        self.unfitted_on = control.stray
        for part in self._parts:
            part.may_be_on = control.may_be_on(part.name)
            part.supplied, part.runs = control.supplies(part.name), control.runs(part.name)

    def rail_is_up(self, part: "Part") -> bool:
        """True if the part runs, and nothing shows that its rail is down."""
        return part.runs and part.name not in self._bad_rails

    def switch_may_be_on(self) -> bool:
        return self._control.may_be_on("switch_core")

    def gpus_may_have_power(self) -> bool:
        if isinstance(self._control, Power):
            return any(gpu.part.may_be_on for gpu in self._cooling.gpus)
        return bool(self.fans_powered)

    def is_switching(self) -> bool:
        return isinstance(self._control, Power) and self._control.busy

    def _managed(self) -> Power:
        if not isinstance(self._control, Power):
            raise RefusalError(reasons.NO_POWER_CONTROL)
        return self._control

    def turn_on(self, until: str | None, only: str | None) -> None:
        requests.turn_on(self._managed(), until, only)
        self._publish()

    def turn_off(self, force: bool) -> None:
        requests.turn_off(self._managed(), force)
        self._publish()

    def cycle(self, force: bool) -> None:
        requests.cycle(self._managed(), force)
        self._publish()

    def clear(self, faults: "FaultTable", budget: "WriteBudget") -> None:
        latches, control = self._latches, self._control
        for source in self._cooling.sources:
            if self._protection.must_power_down(source) and source.part in latches.causes:
                raise RefusalError(reasons.STILL_TOO_HOT, source.sensor)
        if latches.causes or latches.unreadable:
            budget.spend()
            if isinstance(control, Power):
                requests.release_latch(control)
            latches.clear(faults)
        for converter in self._sensors.converters:
            converter.restart_if_off()
        if isinstance(control, Power):
            control.retry()
        self._publish()

    def check_policy(self, policy: str) -> None:
        """Raises RefusalError unless the board can follow it."""
        if not self._managed().host and policy == "follow-host":
            raise RefusalError(reasons.NO_HOST_LINE)

    def set_policy(self, policy: str) -> None:
        if isinstance(self._control, Power):
            self._control.set_policy(policy)

    def try_latch(self) -> str | None:
        """For the self-test. Only on a board that is off, since it would cut the supply."""
        latch, control = self._interlock.latch, self._control
        if not latch or not isinstance(control, Power) or control.sequencer.on or latch.is_set():
            return None
        was_set, was_cleared = latch.set(), latch.clear()
        return "ok" if was_set and was_cleared else "not-cleared" if was_set else "not-set"

    def facts(self) -> object:
        """What can change in the states below without a command. Each poll compares it."""
        return self.state, self.control_state(), [fuse.state for fuse in self._fuses]

    def fuse_states(self) -> object:
        return {fuse.part: fuse.state for fuse in self._fuses}

    def control_state(self) -> object:
        power = self._control
        if not isinstance(power, Power):
            return None
        on = power.sequencer.on
        steps = [(step.name, bool(on & step.enable)) for step in power.sequencer.steps]
        host_up = power.host and power.host.up
        return power.policy, host_up, power.busy, steps, sorted(self._latches.causes)
