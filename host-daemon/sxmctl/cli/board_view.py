"""Draws a board for the terminal."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sxmctl.cli.output import SEVERITY_STYLES, table
from sxmctl.curves import format_curve
from sxmctl.selection import how_to_forget
from sxmctl.sensor_names import part_of
from sxmctl.state.commands import format_power_control
from sxmctl.state.totals import totals_of
from sxmctl.state.views import HOST_ID, Board, Fan, Gpu, Sensor, Zone
from sxmproto.catalogue import quantities
from sxmproto.catalogue.quantities import Quantity

_STATE_STYLES = SEVERITY_STYLES | {
    "on": "green",
    "fault": "bold red",
    "blown": "bold red",
    "tripped": "bold red",
    "stalled": "bold red",
    "wet": "bold red",
    "stopped": "yellow",
    "unknown": "dim",
}
_BAR_WIDTH = 10
_BASES = {"wall": " at the wall", "feed": " at 12 V", "parts": ""}


def _state(word: str) -> Text:
    return Text(word, _STATE_STYLES.get(word, ""))


def _number(sensor: Sensor | None, quantity: Quantity) -> Text:
    if sensor is None:
        return Text()
    if sensor.value is None:
        return Text("--", "dim")
    return Text(
        f"{sensor.value:z.{quantity.decimals}f}", SEVERITY_STYLES.get(sensor.state or "", "")
    )


def _whole(value: float | None) -> Text:
    return Text("--", "dim") if value is None else Text(f"{value:.0f}")


def _which(gpu: Gpu) -> Text:
    name = (gpu.name or "").removeprefix("NVIDIA ").removeprefix("Tesla ")
    address = (gpu.pci or gpu.uuid or "").removeprefix("0000:")
    return Text(f"{address} {name}".strip(), no_wrap=True, overflow="ellipsis")


_DRIVER_COLUMNS: dict[str, Callable[[Gpu], Text]] = {
    "Cap W": lambda gpu: _whole(gpu.power_limit),
    "MHz": lambda gpu: _whole(gpu.clock),
    "Busy %": lambda gpu: _whole(gpu.utilization),
    "GPU": _which,
}


def _total(boards: list[Board]) -> Iterator[Text]:
    totals = totals_of(boards)
    if totals.watts is None:
        return
    shares = [(each.name, each.watts, each.basis) for each in totals.boards if each.basis]
    if len(shares) == 1:
        how = _BASES[shares[0][2]]
    else:
        how = f" ({', '.join(f'{name} {w:.0f} W{_BASES[basis]}' for name, w, basis in shares)})"
    amount = f"{'at least ' if totals.partial else ''}{totals.watts:.0f} W"
    lacking = f"; no watts from {'; '.join(totals.missing)}" if totals.partial else ""
    yield Text.assemble("total ", (amount, "bold"), how, (lacking, "yellow"))


def _held_back(board: Board) -> Iterator[Text]:
    by_reason: dict[str, list[str]] = {}
    for part, gpu in board.gpus.items():
        if gpu.held_by:
            by_reason.setdefault(gpu.held_reason or gpu.held_by, []).append(part)
    for reason, parts in by_reason.items():
        yield Text.assemble((f"{', '.join(parts)} held back", "cyan"), f": {reason}")


def _headline(board: Board) -> Text:
    name = Text(board.name, "bold")
    if not board.connected:
        where = f", was on {board.device}" if board.device else ""
        advice = f"; {how_to_forget(board.id)}"
        return Text.assemble(name, "  ", ("lost: not connected", "bold red"), where, advice)
    if board.id == HOST_ID:
        about = ("  the GPUs that no Pico has bound, from their driver", "dim")
        return Text.assemble(name, "  health ", _state(board.health), about)
    if not board.has_mcu:
        about = ("  a PCIe switch that this host reaches with no Pico", "dim")
        return Text.assemble(name, "  health ", _state(board.health), about)
    firmware = f"  firmware {board.firmware.version} on {board.firmware.implementation}"
    power, health = _state(board.power), _state(board.health)
    return Text.assemble(name, "  power ", power, "  health ", health, (firmware, "dim"))


def format_control(zone: Zone) -> str:
    if zone.target is None:
        return f"curve {format_curve(zone.points)}"
    return f"target {zone.target:g} °C"


def _parts_table(board: Board) -> Table:
    """Returns a table with a column for each quantity that the catalogue gives a heading."""
    present = {name: quantities.of(name) for name in board.sensors}
    columns = {
        each.heading: each
        for each in quantities.BY_NAME.values()
        if each.heading and each in present.values()
    }
    parts = (part_of(name) for name, each in present.items() if each and each.heading)
    states = {key: each for key, each in (("Fuse", board.fuses), ("Leak", board.leaks)) if each}
    driver = _DRIVER_COLUMNS if board.id == HOST_ID else {}
    result = table("Part", *columns, *states, *driver, numeric=[*columns, "Cap W", "MHz", "Busy %"])
    for part in dict.fromkeys([*parts, *board.leaks]):
        cells = [
            _number(board.sensors.get(f"{part}.{each.name}"), each) for each in columns.values()
        ]
        cells += [_state(each.get(part, "")) for each in states.values()]
        cells += [cell(board.gpus[part]) for cell in driver.values()]
        result.add_row(part, *cells)
    return result


def _mode(fan: Fan, zones: list[Zone]) -> Text:
    """`zones` are those of every fan on its PWM wire."""
    if not fan.has_pwm:
        return Text("tach only", "dim")
    if any(zone.failsafe for zone in zones):
        return Text("failsafe", "yellow")
    if override := fan.override:
        left = override.until - datetime.now(UTC)
        minutes, seconds = divmod(max(0, round(left.total_seconds())), 60)
        return Text(f"held, {minutes}:{seconds:02} left", "cyan")
    return Text("; ".join(dict.fromkeys(map(format_control, zones))))


def _bar(percent: float) -> Text:
    filled = round(percent / 100 * _BAR_WIDTH)
    return Text.assemble(("█" * filled, "cyan"), ("░" * (_BAR_WIDTH - filled), "dim"))


def _fans_table(board: Board) -> Table:
    result = table("Fan", "Zone", "Duty %", "", "RPM", "State", "Mode", numeric=("Duty %", "RPM"))
    for name, fan in board.fans.items():
        wire = {name, *fan.shares_pwm_with}
        zones = {key: zone for key, zone in board.zones.items() if wire.intersection(zone.fans)}
        duty = board.sensors.get(f"{name}.duty")
        result.add_row(
            name,
            ", ".join(zones),
            _number(duty, quantities.DUTY),
            _bar(duty.value or 0) if duty else "",
            _number(board.sensors.get(f"{name}.speed"), quantities.SPEED),
            _state(fan.state),
            _mode(fan, list(zones.values())),
        )
    return result


def _summary(board: Board) -> Iterator[RenderableType]:
    yield _headline(board)
    if control := board.power_control:
        yield Text(format_power_control(control), "dim")
    if switch := board.switch:
        links = " ".join(f"{each.port}:x{each.width}" for each in switch.ports)
        change = f"; last change {switch.last_change}" if switch.last_change else ""
        yield Text((switch.problem or f"{switch.chip} links {links}") + change, "dim")
    said: set[str] = set()
    for fault in sorted(
        board.faults, key=lambda each: (each.severity != "critical", not each.latched)
    ):
        label = (f"{fault.severity} {fault.kind}", SEVERITY_STYLES[fault.severity])
        yield Text.assemble(label, ": ", fault.cause or fault.message)
        # Faults of one incident share their sentences, and each is worth reading once.
        for text, style in ((fault.response, ""), (fault.advice, "bold")):
            if text and text not in said:
                said.add(text)
                yield Padding(Text(text, style), (0, 0, 0, 2), expand=False)
    if (command := board.command) and command.state == "pending":
        yield Text(f"power {command.action} is pending: {command.message}", "cyan")
    yield from _held_back(board)


def draw(boards: list[Board], *, fans_only: bool = False) -> RenderableType:
    """Draws the boards with all their faults first, since a live view may be cut off."""
    blocks = [line for board in boards for line in _summary(board)]
    blocks += [] if fans_only else _total(boards)
    if fans_only and not any(board.has_mcu for board in boards):
        blocks.append(
            Text("There are no fans to show: sxmctl needs a Pico to drive and read them.")
        )
    for board in boards:
        if board.connected and board.sensors:
            blocks += ["", Text(board.name, "bold")] if len(boards) > 1 else [""]
            blocks += [] if fans_only else [_parts_table(board)]
            if board.id != HOST_ID:
                blocks += [_fans_table(board)] if fans_only else ["", _fans_table(board)]
    return Group(*blocks)
