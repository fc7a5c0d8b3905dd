"""The board `host`: the GPUs that no Pico's board has bound, as their driver reports them."""

import secrets
from dataclasses import dataclass, field
from importlib.metadata import version

from sxmctl.state import views
from sxmctl.state.situation import FED, Situation
from sxmctl.state.snapshot import health_of
from sxmctl.state.timeline import Timeline

_GPU_PART = views.Part(kind="gpu", fitted=True)


@dataclass(frozen=True)
class HostReadings:
    gpus: dict[str, views.Gpu] = field(default_factory=dict)  # by part
    sensors: dict[str, views.Sensor] = field(default_factory=dict)
    total_power: views.TotalPower = field(default_factory=views.TotalPower)


class HostBoard:
    """It has no MCU, and so no fans, power control or board file, and it is never away."""

    id = views.HOST_ID
    connected = True
    forgotten = False

    def __init__(self, name: str, timeline: Timeline) -> None:
        self.name, self.timeline = name, timeline
        self.readings = HostReadings()  # replaced, never changed
        self.is_retired = False  # every GPU that it had has been bound to a board, or forgotten
        self.firmware = views.Firmware(
            version=version("sxmctl"),
            implementation=views.ON_THE_HOST,
            boot_id=secrets.token_hex(4),
        )
        timeline.follow(Situation(is_host=True))

    @property
    def channels(self) -> list[tuple[str, str]]:
        return [(name, FED) for name in self.readings.sensors]

    @property
    def values(self) -> list[int | None]:
        """The value of each channel, in thousandths."""
        values = (sensor.value for sensor in self.readings.sensors.values())
        return [None if value is None else round(value * 1000) for value in values]

    def view(self) -> views.Board:
        readings, faults = self.readings, list(self.timeline.findings.active.values())
        return views.Board(
            id=self.id,
            name=self.name,
            profile=views.HOST_ID,
            device="",
            connected=True,
            power="unmanaged",
            power_control=None,
            health=health_of(faults),
            firmware=self.firmware,
            parts=dict.fromkeys(readings.gpus, _GPU_PART),
            sensors=readings.sensors,
            zones={},
            fans={},
            fuses={},
            faults=faults,
            switch=None,
            gpus=readings.gpus,
            total_power=readings.total_power,
        )
