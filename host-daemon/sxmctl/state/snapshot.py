"""What a board last said, and how that turns into the API's view of it."""

import contextlib
import functools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from sxmctl.boardfile.fan_controller import channel_of
from sxmctl.boardfile.kinds import COOLANT, SUPPLY, kinds_among
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import ConflictError
from sxmctl.link import replies
from sxmctl.sensor_names import quantity_of
from sxmctl.state import views
from sxmctl.state.known_boards import KnownBoard
from sxmctl.state.situation import Situation
from sxmctl.state.totals import Meters, board_total, meters_of
from sxmctl.state.zone_duty import ZoneDuties
from sxmctl.switch.status import status_of
from sxmproto.catalogue import quantities
from sxmproto.messages import pack_json


@dataclass(frozen=True)
class Identity:
    """Fixed for one boot of the firmware."""

    device: str
    hello: replies.Hello
    description: replies.Description
    document: dict[str, Any] | None  # the stored board file, only to be passed on or compared
    slowdown: float = 1  # of an emulated chip

    @functools.cached_property
    def board_file(self) -> BoardFile | None:
        """Raises ConflictError for a file that a newer sxmctl stored, and this one cannot read."""
        try:
            return BoardFile.model_validate(self.document) if self.document else None
        except ValidationError:
            raise ConflictError("this sxmctl cannot read the board's file; upgrade it") from None

    @functools.cached_property
    def switch_wiring(self) -> dict[int, str]:
        """What each of the switch's ports leads to, where the board file says."""
        with contextlib.suppress(ConflictError):
            if self.board_file and self.board_file.switch:
                return {link.port: link.to for link in self.board_file.switch.links}
        return {}

    def situation(self, state: replies.State) -> Situation:
        board_file = None
        with contextlib.suppress(ConflictError):
            board_file = self.board_file
        return Situation(self.description, board_file, state)

    def duties_set_by(self, controller: str) -> list[int]:
        """Returns the indexes, among a snapshot's values, of the duties of its fans."""
        with contextlib.suppress(ConflictError):
            if file := self.board_file:
                wires = {fan: channel_of(file.pwm_output(fan)) for fan in file.fans}
                fans = (fan for fan, wire in wires.items() if wire and wire[0] == controller)
                duties = {f"{fan}.{quantities.DUTY.name}" for fan in fans}
                return [at for at, (sensor, _) in enumerate(self.channels) if sensor in duties]
        return []

    @functools.cached_property
    def coolant_zones(self) -> set[str]:
        """The zones that follow nothing but coolant, and whose curves are in its degrees."""
        coolants = {name for name, part in self.parts.items() if part.kind == COOLANT}
        with contextlib.suppress(ConflictError):
            if coolants and self.board_file:
                return {
                    name
                    for name, zone in self.board_file.zones.items()
                    if zone.parts.issubset(coolants)
                }
        return set()

    @functools.cached_property
    def channels(self) -> list[tuple[str, str]]:
        """The sensor and the source of each of a snapshot's values."""
        meters = [(f"{part}.{quantities.ENERGY.name}", "mcu") for part in self.description.meters]
        return self.description.channels + meters

    @functools.cached_property
    def parts(self) -> dict[str, views.Part]:
        """A part that the description lacks, such as a PCIe switch, is known by its sensors."""
        kinds = kinds_among([sensor for sensor, _ in self.channels])
        parts = {name: replies.PartFacts(kind, fitted=True) for name, kind in kinds.items()}
        parts |= self.description.parts
        return {name: views.Part(**parts[name]._asdict()) for name in sorted(parts)}

    @functools.cached_property
    def meters(self) -> Meters:
        supplies = [name for name, part in self.parts.items() if part.kind == SUPPLY]
        return meters_of({sensor for sensor, _ in self.channels}, supplies)

    @functools.cached_property
    def levels(self) -> dict[str, views.Levels]:
        return {
            sensor: views.Levels(**{key: from_milli(at) for key, at in levels._asdict().items()})
            for sensor, levels in self.description.levels.items()
        }


@dataclass(frozen=True)
class Status:
    state: replies.State
    received: datetime
    faults: list[views.Fault]  # that the firmware reports
    unchecked: Sequence[views.Fault] = ()  # that it cannot judge until the power is back


@dataclass(frozen=True)
class Snapshot:
    identity: Identity
    status: Status
    values: list[int | None]
    # When the request was first sent, so that a delayed reply cannot pass for a fresh one.
    asked_at: float
    clock_s: float = 0  # the board's own, where it tells it
    zone_temperatures: dict[str, int | None] = field(default_factory=dict)


def to_known(snapshot: Snapshot, name: str) -> KnownBoard:
    identity = snapshot.identity
    return KnownBoard(
        id=identity.hello.id,
        name=name,
        profile=identity.description.profile,
        device=identity.device,
        firmware=views.Firmware.model_validate(identity.hello, from_attributes=True),
        channels=identity.channels,
        kinds={name: part.kind for name, part in identity.parts.items() if part.fitted},
        board_file=pack_json(identity.document).decode() if identity.document else None,
    )


def from_known(known: KnownBoard) -> Snapshot:
    """A snapshot with no values, for a board that has not answered since the daemon started."""
    hello = replies.Hello.model_construct(id=known.id, **dict(known.firmware))
    parts = {name: replies.PartFacts(kind, fitted=True) for name, kind in known.kinds.items()}
    description = replies.Description(profile=known.profile, channels=known.channels, parts=parts)
    state = replies.State(uptime_ms=0, power="unknown", zones={}, fans={}, fuses={}, faults=[])
    return Snapshot(
        Identity(known.device, hello, description, None),
        Status(state, datetime.now(UTC), []),
        [None] * len(known.channels),
        asked_at=-math.inf,
    )


def from_milli(value: int) -> int | float:
    return value / 1000 if value % 1000 else value // 1000


def calibration(learned: dict[str, int]) -> views.Calibration | None:
    if "top" not in learned:
        return None
    units = {key: from_milli(value) for key, value in learned.items()}
    return views.Calibration(
        top_speed=units["top"], stall_duty=units.get("stall"), start_duty=units.get("start")
    )


def _zone_temperature(snapshot: Snapshot, zone: str) -> float | None:
    milli = snapshot.zone_temperatures.get(zone)
    return None if milli is None else round(from_milli(milli), 1)


def _zones(
    snapshot: Snapshot, sensors: Mapping[str, views.Sensor], connected: bool
) -> dict[str, views.Zone]:
    identity, state = snapshot.identity, snapshot.status.state
    duties = ZoneDuties(state, identity.description.fans, snapshot.zone_temperatures, sensors)
    zones = {}
    for name, zone in sorted(state.zones.items()):
        duty, reason = duties.of(name)
        zones[name] = views.Zone(
            points=[(from_milli(x), from_milli(y)) for x, y in zone.points],
            target=zone.target and from_milli(zone.target),
            failsafe=zone.failsafe if connected else None,
            fans=zone.fans,
            temperature=_zone_temperature(snapshot, name) if connected else None,
            duty=duty,
            duty_reason=reason,
            follows_coolant=name in identity.coolant_zones,
        )
    return zones


def _sensor_state(value: float | None, levels: views.Levels | None) -> views.SensorState | None:
    if value is None:
        return None
    if levels is None or value < levels.warning:
        return "normal"
    return "warning" if value < levels.critical else "critical"


def sensor_view(
    name: str, value: float | None, source: str, levels: views.Levels | None
) -> views.Sensor:
    return views.Sensor(
        value=value,
        unit=views.unit_of(name),
        status="missing" if value is None else "ok",
        source=source,
        quantity=quantity_of(name),
        levels=levels,
        state=_sensor_state(value, levels),
    )


def _sensors(snapshot: Snapshot, connected: bool) -> dict[str, views.Sensor]:
    """Of several chips that give one sensor, the first that has a value is shown."""
    sensors: dict[str, views.Sensor] = {}
    for (name, source), milli in zip(snapshot.identity.channels, snapshot.values, strict=True):
        value = milli / 1000 if connected and milli is not None else None
        if name not in sensors or (sensors[name].value is None and value is not None):
            sensors[name] = sensor_view(name, value, source, snapshot.identity.levels.get(name))
    return dict(sorted(sensors.items()))


def _fan(snapshot: Snapshot, name: str, connected: bool) -> views.Fan:
    identity, fan = snapshot.identity, snapshot.status.state.fans[name]
    facts = identity.description.fans.get(name, replies.FanFacts())
    has_pwm = any(sensor == f"{name}.{quantities.DUTY.name}" for sensor, _ in identity.channels)
    view = views.Fan(
        state="unknown",
        override=None,
        pump=facts.pump,
        has_pwm=has_pwm,
        shares_pwm_with=list(facts.wire_mates),
    )
    if not connected:
        return view
    if fan.override is not None:
        until = snapshot.status.received + timedelta(milliseconds=fan.override_ms)
        view.override = views.Override(duty=from_milli(fan.override), until=until)
    view.state, view.calibration = fan.state, calibration(fan.learned)
    view.min_duty = from_milli(fan.min_duty) if has_pwm else None
    return view


def _power_control(control: replies.PowerControl | None) -> views.PowerControl | None:
    if control is None:
        return None
    return views.PowerControl.model_validate(dict(control) | {"steps": dict(control.steps)})


def health_of(faults: list[views.Fault]) -> views.Health:
    severities = {fault.severity for fault in faults}
    if "critical" in severities:
        return "critical"
    return "warning" if "warning" in severities else "ok"


def render(
    snapshot: Snapshot,
    name: str,
    connected: bool,
    findings: Sequence[views.Fault] = (),
    gpus: Mapping[str, views.Gpu] | None = None,
    counted_on_host: Collection[str] = (),
) -> views.Board:
    """`findings` are the faults that the daemon has found."""
    sensors = _sensors(snapshot, connected)
    faults = [*snapshot.status.faults, *snapshot.status.unchecked, *findings]
    identity, state = snapshot.identity, snapshot.status.state
    return views.Board(
        id=identity.hello.id,
        name=name,
        profile=identity.description.profile,
        device=identity.device,
        connected=connected,
        power=state.power if connected else "unknown",
        power_control=_power_control(state.power_control) if connected else None,
        health=health_of(faults) if connected else "unknown",
        firmware=views.Firmware.model_validate(identity.hello, from_attributes=True),
        parts=identity.parts,
        sensors=sensors,
        zones=_zones(snapshot, sensors, connected),
        fans={key: _fan(snapshot, key, connected) for key in sorted(state.fans)},
        fuses={key: fuse if connected else "unknown" for key, fuse in sorted(state.fuses.items())},
        leaks={key: leak if connected else "unknown" for key, leak in sorted(state.leaks.items())},
        switch=status_of(state.switch) if connected and state.switch else None,
        faults=faults if connected else [],
        gpus=dict(gpus or {}) if connected else {},
        total_power=board_total(identity.meters, sensors, counted_on_host if connected else ()),
    )
