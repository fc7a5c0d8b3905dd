"""Rules that span several sections of a board file: pins, addresses and references."""

import math
from collections.abc import Iterator

from sxmctl.boardfile import mcus
from sxmctl.boardfile.chips import Chip, DefinedChip, OnBus, Thermistor
from sxmctl.boardfile.compiler import sensing, timing
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.compiler.programs import DefinitionError, compile_program, shunt_range_mv
from sxmctl.boardfile.fields import gpio_number
from sxmctl.boardfile.kinds import GPU, INLET, SUPPLY, part_kinds, sensors_of
from sxmctl.boardfile.model import BoardFile, FeedLost, Zone
from sxmctl.boardfile.problems import Findings, LineOf, Location, Problem
from sxmctl.wording import unknown
from sxmproto.catalogue import quantities
from sxmproto.switch_chips import family_of, has_port

_GPU_PEAK_AMPS = 30  # an SXM2 V100 passes 350 W in its peaks


def find_problems(board: BoardFile, line_of: LineOf) -> list[Problem]:
    # First, since the other checks ask what each chip measures.
    findings = tuple(_check_programs(board)) or (
        *_check_pins(board, line_of),
        *_check_addresses(board, line_of),
        *_check_zones(board),
        *_check_parts(board),
        *_check_shunts(board),
        *_check_sequence(board),
        *_check_links(board),
    )
    # Last and alone, since a mistake in a zone also leaves its GPU uncooled.
    findings = findings or (*_check_cooling(board), *_check_time(board))
    return [Problem(line_of(at), message) for at, message in findings]


def _chips(board: BoardFile) -> Iterator[tuple[Location, str, Chip]]:
    for name, part in board.parts.items():
        for index, chip in enumerate(part.chips):
            yield ("parts", name, "chips", index), name, chip


def _sensors(board: BoardFile) -> list[str]:
    """Of the parts that are fitted."""
    fitted = [(part, chip) for _, part, chip in _chips(board) if board.parts[part].fitted]
    return [sensor for part, chip in fitted for sensor in chip.sensors(part)]


def _check_programs(board: BoardFile) -> Findings:
    for location, part, chip in _chips(board):
        try:
            if isinstance(chip, DefinedChip):
                compile_program(chip)
        except DefinitionError as error:
            is_own = chip.chip in (board.chips or {})
            at = ("chips", chip.chip, *error.location) if is_own else location
            yield at, f"{part}'s {chip.chip}: {error}"


def _check_time(board: BoardFile) -> Findings:
    """Built-in chips alone need only fit when calm, or files that 0.3.1 ran would be refused."""
    cost_ms = timing.worst_ms if board.chips else timing.calm_ms
    total_ms = timing.tick_ms(sensing.compile_section(board, SlotMap(board)), cost_ms)
    if total_ms > timing.SENSING_LIMIT_MS:
        costs = [
            (cost_ms(compile_program(chip)), location, f"{part}'s {chip.chip}")
            for location, part, chip in _chips(board)
            if isinstance(chip, DefinedChip) and board.parts[part].fitted
        ]
        most_ms, location, slowest = max(costs, default=(0, ("parts",), ""))
        example = f" ({slowest} takes the most, {most_ms:.0f} ms)" if costs else ""
        yield (
            location,
            (
                f"the chips can take {math.ceil(total_ms)} ms of one tick at 100 kHz, and only "
                f"{timing.SENSING_LIMIT_MS} ms is theirs; read fewer chips or registers{example}"
            ),
        )


def _pin_uses(board: BoardFile) -> Iterator[tuple[Location, str | None, str, list[int]]]:
    """Where, which pin, for what job, and the GPIOs that can do that job."""
    mcu = mcus.load()
    for name, bus in board.buses.items():
        yield ("buses", name, "sda"), bus.sda, f"{name}'s SDA", mcu.buses[name].sda
        yield ("buses", name, "scl"), bus.scl, f"{name}'s SCL", mcu.buses[name].scl
        if bus.mux:
            yield ("buses", name, "mux", "reset"), bus.mux.reset, "the mux's reset", mcu.header
    for location, part, chip in _chips(board):
        if isinstance(chip, Thermistor):
            yield (*location, "pin"), chip.pin, f"{part}'s thermistor (ADC)", mcu.adc
    for fan_name, fan in board.fans.items():
        yield ("fans", fan_name, "pwm"), fan.pwm, f"{fan_name}'s PWM", mcu.header
        yield ("fans", fan_name, "tach"), fan.tach, f"{fan_name}'s tach", mcu.header
    for part, spec in board.parts.items():
        yield ("parts", part, "overt"), spec.overt, f"{part}'s THERM_OVERT#", mcu.header
    if power := board.power:
        yield ("power", "host_perst"), power.host_perst, "the host's PERST#", mcu.header
        for key, pin in power.latch or ():
            yield ("power", "latch", key), pin, f"the latch's {key}", mcu.header
    for index, step in enumerate(board.power.sequence if board.power else []):
        for key, line in (("enable", step.enable), ("good", step.good)):
            yield ("power", "sequence", index, key), line, f"step {step.name}'s {key}", []


def _check_pins(board: BoardFile, line_of: LineOf) -> Findings:
    used: dict[str, str] = {}
    channels: dict[int, str] = {}
    for location, pin, job, able in sorted(_pin_uses(board), key=lambda use: line_of(use[0])):
        if pin is None:
            continue
        if pin in used:
            yield location, f"{pin} is used twice: for {job} and for {used[pin]}"
            continue
        used[pin] = f"{job} on line {line_of(location)}"
        if able and gpio_number(pin) not in able:
            yield location, f"{pin} cannot be {job}; use {mcus.in_words(able)}"
        elif location[-1] == "pwm":
            other = channels.setdefault(gpio_number(pin) % mcus.load().pwm_channels, pin)
            if other != pin:
                yield location, f"{job} on {pin} shares a PWM channel with {other}, {used[other]}"


def _check_addresses(board: BoardFile, line_of: LineOf) -> Findings:
    users = [(at, f"{part}'s {chip.chip}", chip) for at, part, chip in _chips(board)]
    if board.power:
        users.append((("power", "expander"), "the expander", board.power.expander))
    if board.switch:
        users.append((("switch",), "the switch", board.switch))
    taken: list[tuple[str, int | None, int, Chip, str]] = [
        (name, None, bus.mux.address, bus.mux, "the mux")
        for name, bus in board.buses.items()
        if bus.mux
    ]
    for location, label, chip in sorted(users, key=lambda user: line_of(user[0])):
        if not isinstance(chip, OnBus):
            continue
        if chip.bus not in board.buses:
            yield (*location, "bus"), f"{chip.bus} is not listed under `buses`"
        elif chip.channel is not None and not board.buses[chip.bus].mux:
            yield (*location, "channel"), f"{chip.bus} has no mux, and so no channels"
        at = (*location, "address")
        for bus, channel, address, earlier, other in taken:
            # The trunk is connected whichever channel is selected.
            meet = channel == chip.channel or None in (channel, chip.channel)
            shared = channel == chip.channel and _are_inputs_of_one_chip(chip, earlier)
            if meet and (bus, address) == (chip.bus, chip.address) and not shared:
                yield at, f"address clash at 0x{address:02x} on {bus}: {label} and {other}"
        where = "the trunk" if chip.channel is None else f"channel {chip.channel}"
        taken.append(
            (chip.bus, chip.channel, chip.address, chip, f"{label} ({where}, line {line_of(at)})")
        )


def _are_inputs_of_one_chip(one: Chip, other: Chip) -> bool:
    if not (isinstance(one, DefinedChip) and isinstance(other, DefinedChip)):
        return False
    return one.chip == other.chip and any(
        option.shares_address and one.choices()[name] != other.choices()[name]
        for name, option in one.definition.options.items()
    )


def _source_problem(board: BoardFile, sensor: str) -> str | None:
    """Never suggests another part's sensor: that would leave this one unwatched."""
    name = sensor.partition(".")[0]
    if name not in board.parts:
        return unknown("part", name, board.parts)
    kind = part_kinds(board)[name]
    given = {each for chip in board.parts[name].chips for each in sensors_of(chip, name, kind)}
    temperatures = sorted(each for each in given if (of := quantities.of(each)) and of.limits)
    return None if sensor in temperatures else unknown("temperature sensor", sensor, temperatures)


def _feed_lost_problem(board: BoardFile, zone: Zone, feed_lost: FeedLost) -> str | None:
    kinds = part_kinds(board)
    measured = {
        sensor
        for _, part, chip in _chips(board)
        if chip.chip != "host"
        for sensor in sensors_of(chip, part, kinds[part])
    }
    usable = [source.sensor for source in zone.sources if source.sensor in measured]
    part = feed_lost.sensor.partition(".")[0]
    others = {each.sensor.partition(".")[0] for each in zone.sources} - {part}
    unseen = sorted(name for name in others if kinds.get(name) == GPU)
    if feed_lost.sensor in usable and unseen and kinds[part] in (INLET, GPU):
        return f"{feed_lost.sensor} does not feel {unseen[0]}'s heat, so it cannot stand in for it"
    if feed_lost.sensor in usable:
        return None
    choices = ", ".join(usable) or "it has none"
    return f"feed_lost needs a source of this zone that the board measures itself: {choices}"


def _check_cooling(board: BoardFile) -> Findings:
    cooled = {
        source.sensor.partition(".")[0]
        for zone in board.zones.values()
        if any(fan in board.fans and board.fans[fan].fitted for fan in zone.fans)
        for source in zone.sources
    }
    for name in _fitted_gpus(board):
        if name not in cooled:
            fix = "make it a source of a zone with a fitted fan, or set `fitted: false`"
            yield ("parts", name), f"no fan follows {name}'s temperature; {fix}"


def _check_zones(board: BoardFile) -> Findings:
    for name, zone in board.zones.items():
        if not zone.sources:
            yield ("zones", name, "sources"), f"zone {name} has no source: list a temperature"
        for index, source in enumerate(zone.sources):
            if problem := _source_problem(board, source.sensor):
                yield ("zones", name, "sources", index), problem
        if zone.feed_lost and (problem := _feed_lost_problem(board, zone, zone.feed_lost)):
            yield ("zones", name, "feed_lost"), problem
        for index, fan in enumerate(zone.fans):
            if fan not in board.fans:
                yield ("zones", name, "fans", index), unknown("fan", fan, board.fans)
    for name, spec in board.fans.items():
        if spec.fitted and not any(name in zone.fans for zone in board.zones.values()):
            yield ("fans", name), f"{name} is in no zone; add it to one, or set `fitted: false`"


def _check_parts(board: BoardFile) -> Findings:
    sensors = _sensors(board)
    for name, part in board.parts.items():
        if name == "board" or name in board.fans:
            yield ("parts", name), f"{name} is already the name of the board or of a fan"
        if sum(chip.chip == "host" for chip in part.chips) > 1:
            yield ("parts", name, "chips"), f"{name} lists `host` twice"
        sees_supply = board.power and board.power.sequence[0].good
        if part.fitted and part.overt and not (sees_supply or f"{name}.voltage" in sensors):
            needs = "its voltage, or `good` on the first power step"
            yield (
                ("parts", name, "overt"),
                f"to tell a hot {name} from an unpowered one, add {needs}",
            )
        needed = (f"{name}.voltage", f"{name}.current", "input.voltage")
        if (
            part.fitted
            and part.fuse
            and (lacking := [sensor for sensor in needed if sensor not in sensors])
        ):
            yield (
                ("parts", name, "fuse"),
                f"watching a fuse needs a fitted chip that gives {lacking[0]}",
            )


def _fitted_gpus(board: BoardFile) -> list[str]:
    kinds = part_kinds(board)
    return [name for name, part in board.parts.items() if part.fitted and kinds[name] == GPU]


def _check_shunts(board: BoardFile) -> Findings:
    gpus, kinds = _fitted_gpus(board), part_kinds(board)
    for location, part, chip in _chips(board):
        peak = _GPU_PEAK_AMPS * (len(gpus) if kinds[part] == SUPPLY else part in gpus)
        if not (isinstance(chip, DefinedChip) and chip.shunt and peak):
            continue
        range_mv = shunt_range_mv(chip)
        if range_mv is not None and range_mv < peak * chip.shunt:
            reach = f"{chip.shunt:g} mΩ reaches only {range_mv / chip.shunt:.0f} A"
            most = math.floor(range_mv / peak * 100) / 100
            fix = f"{part} draws up to {peak} A, so it needs a shunt of {most:g} mΩ or less"
            yield (*location, "shunt_mohm"), f"this {chip.chip} with {reach}; {fix}"


def _check_sequence(board: BoardFile) -> Findings:
    steps = board.power.sequence if board.power else []
    if board.power and board.power.policy == "follow-host" and not board.power.host_perst:
        yield ("power", "policy"), "follow-host needs `host_perst`, the pin with the host's PERST#"
    for index, step in enumerate(steps):
        location = ("power", "sequence", index)
        if step.name in (earlier.name for earlier in steps[:index]):
            yield (*location, "name"), f"two steps are named {step.name}"
        if step.part and index == 0:
            yield (*location, "part"), "the first step switches the whole supply, not one part"
        elif step.part and step.part not in board.parts:
            yield (*location, "part"), unknown("part", step.part, board.parts)
        elif step.part and step.name in board.parts and step.name != step.part:
            yield (
                (*location, "part"),
                f"step {step.name} switches {step.part}; correct or rename it",
            )


def _check_links(board: BoardFile) -> Findings:
    links = board.switch.links if board.switch else []
    for index, link in enumerate(links):
        assert board.switch
        per_station = family_of(board.switch.chip).ports_per_station
        location, station = ("switch", "links", index), link.port // per_station
        beside = [each for each in links[: index + 1] if each.port // per_station == station]
        if not has_port(board.switch.chip, link.port):
            yield location, f"a {board.switch.chip} has no port {link.port}"
        elif link.port in (each.port for each in beside[:-1]):
            yield location, f"port {link.port} is listed twice"
        elif sum(each.lanes for each in beside) > 16:
            yield location, f"the ports from {station * per_station} share only 16 lanes"
        elif link.to != "host" and link.to not in board.parts:
            yield location, unknown("part", link.to, ["host", *board.parts])
