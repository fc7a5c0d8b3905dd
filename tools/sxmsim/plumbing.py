"""Which of a board's GPUs, pumps and fans are on its coolant loop."""

import statistics

from sxmsim import water
from sxmsim.parts import Coolant, Fan, Gpu, Part, Spec


def _parts_of(zone: Spec) -> set[str]:
    return {source["sensor"].partition(".")[0] for source in zone["sources"]}


class Plumbing:
    """The radiator has the fans of each zone with a pump or coolant, and cools those fans' GPUs."""

    def __init__(self, zones: list[Spec], parts: dict[str, Part], fans: dict[str, Fan]) -> None:
        coolants = {name: part for name, part in parts.items() if isinstance(part, Coolant)}
        gpus = {name: part for name, part in parts.items() if isinstance(part, Gpu)}
        pumps = {name for name, fan in fans.items() if fan.is_pump}
        wet = [each for each in zones if pumps & {*each["fans"]} or _parts_of(each) & {*coolants}]
        shared = {fan for zone in wet for fan in zone["fans"]}
        wet = [zone for zone in zones if shared & {*zone["fans"]}]
        wet = wet if any(_parts_of(zone) & {*gpus} for zone in wet) else zones
        self.gpus = {n: gpu for n, gpu in gpus.items() if any(n in _parts_of(z) for z in wet)}
        on_the_loop = [fan for name, fan in fans.items() if any(name in z["fans"] for z in wet)]
        self._pumps = [fan for fan in on_the_loop if fan.is_pump]
        self._fans = [fan for fan in on_the_loop if not fan.is_pump]
        for pump in self._pumps:
            pump.rotor.top_rpm, pump.rotor.lag_s = water.PUMP_RPM, water.PUMP_LAG_S
        for fan in self._fans:
            fan.rotor.top_rpm, fan.rotor.lag_s = water.RADIATOR_FAN_RPM, water.RADIATOR_FAN_LAG_S
        self.loop = water.Loop([gpu.module for gpu in self.gpus.values()])
        for coolant in coolants.values():
            coolant.loop = self.loop

    def advance(self, seconds: float, powered: bool) -> None:
        """A pump that the board file does not list runs at full speed while it has power."""
        pumping = max((pump.airflow for pump in self._pumps), default=float(powered))
        airflow = statistics.fmean(fan.airflow for fan in self._fans) if self._fans else 0
        self.loop.advance(seconds, [gpu.watts for gpu in self.gpus.values()], pumping, airflow)
