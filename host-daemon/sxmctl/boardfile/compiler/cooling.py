"""Compiles the plan's line for the zones and the fans."""

import math

from sxmctl import curves, levels
from sxmctl.boardfile.compiler import water
from sxmctl.boardfile.compiler.layout import HOST, UNBOUND, SlotMap
from sxmctl.boardfile.compiler.sensing import device_row
from sxmctl.boardfile.fan_controller import channel_of
from sxmctl.boardfile.fields import gpio_number
from sxmctl.boardfile.kinds import COOLANT, EXHAUST, GPU, INLET, follows_only_coolant
from sxmctl.boardfile.model import BoardFile, Gains, Source, Zone
from sxmctl.levels import Levels
from sxmctl.sensor_names import part_of, quantity_of
from sxmproto.curve import FULL_DUTY
from sxmproto.plan.cooling import (
    ControllerRow,
    CoolingSection,
    ExhaustRow,
    FanRow,
    FedGpuRow,
    FeedLostRow,
    GpuRow,
    LevelsRow,
    LoadRow,
    SourceRow,
    TachRow,
    ThermometerRow,
    ZoneRow,
)
from sxmproto.plan.cooling_codes import CHANNELS, FIRST_CHANNEL
from sxmproto.plan.layout import ControlLaw
from sxmproto.telemetry import to_milli


def compile_section(board: BoardFile, slots: SlotMap) -> CoolingSection:
    sources: list[SourceRow] = []
    by_zone = {}
    for name, zone in board.zones.items():
        first, only_coolant = len(sources), follows_only_coolant(board, zone)
        sources += [_source(each, only_coolant, slots) for each in _sources_of(zone, board, slots)]
        by_zone[name] = range(first, len(sources))
    exhausts, loop = _exhausts(board, slots), water.compile_row(board, slots)
    zones = [
        _zone(name, zone, _loads(by_zone[name], sources, slots), list(exhausts), slots)
        for name, zone in board.zones.items()
    ]
    fans, controllers = (
        [_fan(name, board, slots) for name in slots.fans],
        _controllers(board, slots),
    )
    own_wires = {fan.pwm_wire for fan in fans if not fan.is_pump} - {None}
    return CoolingSection(
        fans=fans,
        sources=sources,
        zones=zones,
        gpus=[_gpu(name, sources, zones, loop.zones if loop else [], slots) for name in slots.gpus],
        inlet=slots.of_kind(INLET, "temperature"),
        exhausts=list(exhausts.values()),
        controllers=controllers,
        water=loop,
        has_optional_parts=bool(exhausts or controllers or loop) or len(own_wires) < len(fans),
    )


def control_laws(board: BoardFile) -> dict[str, ControlLaw]:
    return {
        name: (curves.from_units(zone.curve or ()), to_milli(zone.target) if zone.target else None)
        for name, zone in board.zones.items()
    }


def sensor_levels(board: BoardFile) -> dict[str, Levels]:
    """The levels of each temperature that a zone follows. If two zones differ, the lower counts."""
    slots = SlotMap(board)
    found: dict[str, Levels] = {}
    for zone in board.zones.values():
        for source in _sources_of(zone, board, slots):
            own = _levels(source, slots)
            found[source.sensor] = Levels(*map(min, own, found.get(source.sensor, own)))
    return found


def _is_coolant(source: Source, slots: SlotMap) -> bool:
    return slots.kinds[source.part] == COOLANT


def _levels(source: Source, slots: SlotMap) -> Levels:
    given = source.warning, source.critical, source.power_down
    return levels.levels_for(quantity_of(source.sensor), *given, _is_coolant(source, slots))


def _sources_of(zone: Zone, board: BoardFile, slots: SlotMap) -> list[Source]:
    """The zone's sources on fitted parts, and then the implicit ones that no zone lists."""
    listed = {each.sensor for other in board.zones.values() for each in other.sources}
    own = [each for each in zone.sources if each.part in slots.parts]
    gpus = [gpu for gpu in slots.gpus if any(each.part == gpu for each in own)]
    implicit = [f"{gpu}.{quantity}" for gpu in gpus for quantity in levels.IMPLICIT_SOURCES]
    return own + [Source(sensor=each, required=False) for each in implicit if each not in listed]


def _milli(given: float | None, default: float) -> int:
    return to_milli(default if given is None else given)


def _controllers(board: BoardFile, slots: SlotMap) -> list[ControllerRow]:
    inverted = {channel_of(board.pwm_output(fan)) for fan in slots.fans if board.fans[fan].inverted}
    return [
        ControllerRow(
            name, device_row(chip), sum(1 << n for n in range(CHANNELS) if (name, n) in inverted)
        )
        for name, chip in (board.fan_controllers or {}).items()
    ]


def wire_number(name: str, board: BoardFile) -> int:
    if not (channel := channel_of(name)):
        return gpio_number(name)
    return (
        FIRST_CHANNEL + CHANNELS * list(board.fan_controllers or {}).index(channel[0]) + channel[1]
    )


def _serves_only_live_empty_sockets(fan: str, board: BoardFile, slots: SlotMap) -> bool:
    """True if the fan's wire follows nothing, and a GPU put under it would run unwatched."""
    wire = {fan, *board.wire_mates(fan)}
    zones = (zone for zone in board.zones.values() if wire & set(zone.fans))
    parts = {part for zone in zones for part in zone.parts}
    switched = {step.part for step in board.power.sequence} if board.power else set()
    has_live_socket = any(slots.kinds[part] == GPU for part in parts - switched)
    return has_live_socket and parts.isdisjoint(slots.parts)


def _fan(name: str, board: BoardFile, slots: SlotMap) -> FanRow:
    fan, output, tach = board.fans[name], board.pwm_output(name), None
    if fan.tach:
        speed_slot = slots.of(f"{name}.speed")[0]
        tach = TachRow(wire_number(fan.tach, board), fan.pulses_per_revolution, speed_slot)
    min_duty = _milli(fan.min_duty, levels.PUMP_MIN_DUTY if fan.pump else levels.MIN_DUTY)
    return FanRow(
        name=name,
        pwm_wire=wire_number(output, board) if output else None,
        inverted=fan.inverted,
        duty_slot=slots.of(f"{name}.duty")[0] if output else None,
        tach=tach,
        min_duty=FULL_DUTY if _serves_only_live_empty_sockets(name, board, slots) else min_duty,
        stall_speed=_milli(fan.stall_rpm, levels.PUMP_STALL_RPM if fan.pump else levels.STALL_RPM),
        spin_up_ms=fan.spin_up_ms or levels.SPIN_UP_MS,
        is_pump=bool(fan.pump),
    )


def _source(source: Source, only_coolant: bool, slots: SlotMap) -> SourceRow:
    warning, critical, power_down = _levels(source, slots)
    idle = levels.COOLANT_IDLE if _is_coolant(source, slots) else levels.IDLE
    stretch = 1 if only_coolant else levels.stretch(critical, idle)
    return SourceRow(
        sensor=source.sensor,
        part=slots.parts.index(source.part),
        required=source.required,
        measured=slots.measured(source.sensor),
        fed=slots.of(source.sensor, HOST),
        unbound=slots.of(source.sensor, UNBOUND),
        levels=LevelsRow(
            warning=to_milli(warning),
            critical=to_milli(critical),
            power_down=to_milli(power_down),
            stretch_from=to_milli(idle),
            stretch=math.ceil(round(stretch * 1000, 6)),  # never too little
        ),
    )


def _on_part(part: int, sources: list[SourceRow]) -> list[int]:
    return [index for index, source in enumerate(sources) if source.part == part]


def _loads(own: range, sources: list[SourceRow], slots: SlotMap) -> list[LoadRow]:
    """Groups a zone's own sources by their part."""
    return [
        LoadRow(
            sources=[index for index in _on_part(part, sources) if index in own],
            in_any_zone=_on_part(part, sources) if slots.parts[part] in slots.gpus else [],
            power=slots.of(f"{slots.parts[part]}.power"),
        )
        for part in dict.fromkeys(sources[index].part for index in own)
    ]


def _exhausts(board: BoardFile, slots: SlotMap) -> dict[str, ExhaustRow]:
    """By sensor, each that a `feed_lost` names. It watches the GPUs of all the zones that do."""

    def fed(sensor: str) -> list[int]:
        return slots.of(sensor, HOST) + slots.of(sensor, UNBOUND)

    found: dict[str, ExhaustRow] = {}
    for zone in board.zones.values():
        sensor = zone.feed_lost.sensor if zone.feed_lost else ""
        if slots.of(sensor) and slots.kinds[part_of(sensor)] in (EXHAUST, COOLANT):
            gpus = found.setdefault(sensor, ExhaustRow(slots.measured(sensor), [])).gpus
            for gpu in slots.gpus:
                row = FedGpuRow(fed(f"{gpu}.temperature"), fed(f"{gpu}.power"))
                if gpu in zone.parts and row not in gpus:
                    gpus.append(row)
    return found


def _zone(
    name: str, zone: Zone, loads: list[LoadRow], exhausts: list[str], slots: SlotMap
) -> ZoneRow:
    gains, given, feed_lost = zone.pid or Gains(), zone.feed_lost, None
    if given and (measured := slots.measured(given.sensor)):
        exhaust = exhausts.index(given.sensor) if given.sensor in exhausts else None
        feed_lost = FeedLostRow(measured, to_milli(given.below), to_milli(given.duty), exhaust)
    return ZoneRow(
        name=name,
        fans=[slots.fans.index(fan) for fan in zone.fans if fan in slots.fans],
        loads=loads,
        feed_forward=_milli(zone.feed_forward, levels.FEED_FORWARD),
        gains=(
            _milli(gains.p, levels.GAIN_P),
            _milli(gains.i, levels.GAIN_I),
            _milli(gains.d, levels.GAIN_D),
        ),
        feed_lost=feed_lost,
    )


def _gpu(
    name: str, sources: list[SourceRow], zones: list[ZoneRow], loop: list[int], slots: SlotMap
) -> GpuRow:
    part = slots.parts.index(name)
    own = _on_part(part, sources)
    cooled_by = [
        index
        for index, zone in enumerate(zones)
        if any(load.sources[0] in own for load in zone.loads)
    ]
    is_water_cooled = any(index in loop for index in cooled_by)
    cooled_by = sorted({*cooled_by, *loop}) if is_water_cooled else cooled_by
    watched = {
        slot: index for index in own for slot in sources[index].measured + sources[index].fed
    }
    return GpuRow(
        part=part,
        sources=own,
        zones=cooled_by,
        fans=sorted({fan for index in cooled_by for fan in zones[index].fans}),
        metered_power=slots.measured(f"{name}.power"),
        fed_power=slots.of(f"{name}.power", HOST),
        thermometers=[
            ThermometerRow(slot, index, slots.all[slot].source, slot in sources[index].fed)
            for slot, index in sorted(watched.items())
        ],
        is_water_cooled=is_water_cooled,
    )
