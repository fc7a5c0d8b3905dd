"""The plan's line for the fans and the zones.

Temperatures, duties, speeds and gains are in thousandths. A name is only a label. A part is an
index into the layout's parts; a fan, a source or a zone is an index into this line's lists.
"""

from typing import NamedTuple

from sxmproto.plan.layout import Slots
from sxmproto.plan.sensing import DeviceRow


class ControllerRow(NamedTuple):
    name: str
    device: DeviceRow
    inverted: int  # a bit for each channel


class TachRow(NamedTuple):
    wire: int  # see FIRST_CHANNEL
    pulses_per_revolution: int
    speed_slot: int


class FanRow(NamedTuple):
    """Fans with the same `pwm_wire` share that wire. One with none has no duty either."""

    name: str
    pwm_wire: int | None
    inverted: bool
    duty_slot: int | None
    tach: TachRow | None
    min_duty: int
    stall_speed: int
    spin_up_ms: int
    is_pump: bool


class LevelsRow(NamedTuple):
    warning: int
    critical: int
    power_down: int
    # Above `stretch_from`, a degree of this sensor counts as `stretch` degrees of a die.
    stretch_from: int
    stretch: int


class SourceRow(NamedTuple):
    """One temperature that a zone follows. A sensor in two zones has two rows."""

    sensor: str
    part: int
    required: bool
    measured: Slots  # by the board's chips
    fed: Slots  # by the host
    unbound: Slots  # by a host that does not know which GPU is which
    levels: LevelsRow


class LoadRow(NamedTuple):
    """One part that a zone cools."""

    sources: list[int]
    in_any_zone: list[int]  # a GPU's sources, of which one must have a value; else empty
    power: Slots


class FeedLostRow(NamedTuple):
    measured: Slots
    below: int
    duty: int
    exhaust: int | None  # an index into the exhausts, if the sensor is one


class ZoneRow(NamedTuple):
    name: str
    fans: list[int]
    loads: list[LoadRow]
    feed_forward: int
    gains: tuple[int, int, int]
    feed_lost: FeedLostRow | None


class ThermometerRow(NamedTuple):
    """One reading of a GPU's temperature, to be checked against the GPU's power."""

    slot: int
    source: int
    chip: str
    is_fed: bool


class GpuRow(NamedTuple):
    part: int
    sources: list[int]
    zones: list[int]
    fans: list[int]
    metered_power: Slots
    fed_power: Slots
    thermometers: list[ThermometerRow]
    is_water_cooled: bool


class FedGpuRow(NamedTuple):
    """What the host feeds of one GPU, bound or not."""

    temperatures: Slots
    powers: Slots


class ExhaustRow(NamedTuple):
    """A thermometer in the air or the coolant that leaves some GPUs."""

    measured: Slots
    gpus: list[FedGpuRow]


class FlowRow(NamedTuple):
    """Flows are in mL/min."""

    part: int
    gpio: int
    slot: int
    flow_at_one_per_ms: int  # at one pulse in each millisecond
    min_flow: int


class LeakRow(NamedTuple):
    part: int
    gpio: int


class WaterRow(NamedTuple):
    zones: list[int]  # those on the loop
    flow_meters: list[FlowRow]
    leak_sensors: list[LeakRow]


class CoolingSection(NamedTuple):
    fans: list[FanRow]
    sources: list[SourceRow]
    zones: list[ZoneRow]
    gpus: list[GpuRow]
    inlet: Slots
    exhausts: list[ExhaustRow]
    controllers: list[ControllerRow]
    water: WaterRow | None
    has_optional_parts: bool  # more than fans with a pin each, so more code must be loaded
