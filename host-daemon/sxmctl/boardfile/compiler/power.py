"""Compiles the plan's line for the power control and the protection rules."""

from sxmctl.boardfile.chips import OnBus, SupplyChip
from sxmctl.boardfile.compiler import panel
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.fields import expander_bit, gpio_number
from sxmctl.boardfile.kinds import INPUT, feed_voltages
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.power import Latch, Power
from sxmctl.sensor_names import part_of
from sxmproto.plan import power as rows

# But for the sag, these are a judgement and not from a datasheet. Back-feed can hold a dead rail
# well above 0 V, and the LM25066 reads 0.76 A with no current at all.
LEVELS = rows.Levels(
    rail_up_mv=10_000,
    sag_mv=11_400,  # the 5% that an ATX supply is allowed
    blown_drop_mv=3000,
    blown_below_ma=2000,
    powered_ma=1000,
    warm=60_000,
)
_EXPANDER_PINS = 16
_SWITCH_CORE = "switch_core"  # the part whose step, if it has one, powers the PCIe switch


def compile_section(board: BoardFile, slots: SlotMap) -> rows.Section:
    overts, gpus, fuses = [], [], []
    for index, name in enumerate(slots.parts):
        part = board.parts[name]
        voltages, currents = slots.of(f"{name}.voltage"), slots.of(f"{name}.current")
        if part.overt:
            overts.append(rows.Overt(index, gpio_number(part.overt), voltages, currents))
        if name in slots.gpus:
            gpus.append(rows.Gpu(index, voltages, slots.of(f"{name}.power")))
        if part.fuse:
            fuses.append(rows.Fuse(index, voltages[0], currents[0]))
    power, control, relay = board.power, None, None
    if power and power.cut:
        relay = _relay(power.cut, board, slots)
    elif power:
        control = _control(power, slots)
    feed = part_of(next(iter(feed_voltages(board)), INPUT))
    mains, front = _mains(board, slots), panel.compile_row(board)
    return rows.Section(LEVELS, mains, overts, gpus, fuses, feed, front, control, relay)


def _feed_slots(board: BoardFile, slots: SlotMap) -> list[int]:
    return [slot for sensor in feed_voltages(board) for slot in slots.of(sensor)]


def _mains(board: BoardFile, slots: SlotMap) -> rows.Mains:
    chips = [(board.parts[part].chips[index], own[0]) for (part, index), own in slots.chips.items()]
    feeds = [*slots.feeds.values(), *slots.unbound_feeds.values()]
    return rows.Mains(
        inputs=_feed_slots(board, slots),
        rails=[slot for slot, each in enumerate(slots.all) if each.sensor.endswith(".voltage")],
        from_gpus=[first for chip, first in chips if chip.chip == "smbpbi"]
        + [own[0] for own in feeds],
        # A supply's answer does not show that the converters' bus works: it often has its own.
        bus_chips=[
            first
            for chip, first in chips
            if isinstance(chip, OnBus) and not isinstance(chip, SupplyChip)
        ],
    )


def _relay(pin: str, board: BoardFile, slots: SlotMap) -> rows.Relay:
    postboxes = [
        own
        for (part, index), own in slots.chips.items()
        if board.parts[part].chips[index].chip == "smbpbi"
    ]
    supplies = [
        part
        for part, index in slots.chips
        if isinstance(board.parts[part].chips[index], SupplyChip)
    ]
    return rows.Relay(
        gpio=gpio_number(pin),
        rail_up_mv=LEVELS.rail_up_mv,
        rails=_feed_slots(board, slots)
        + [slot for part in slots.gpus for slot in slots.of(f"{part}.voltage")],
        supplies=[slot for part in supplies for slot in slots.of(f"{part}.voltage")],
        bound=[slot for own in (*postboxes, *slots.feeds.values()) for slot in own],
        unbound=[slot for own in slots.unbound_feeds.values() for slot in own],
    )


def _control(power: Power, slots: SlotMap) -> rows.Control:
    fitted = [step for step in power.sequence if step.part is None or step.part in slots.parts]
    supply = expander_bit(fitted[0].enable)

    def steps_of(part: str | None) -> int:
        return sum(expander_bit(step.enable) for step in fitted if step.part == part)

    def gpu_steps(part: str | None) -> int:
        return steps_of(part) if part in slots.gpus else 0

    steps = [
        rows.Step(
            name=step.name,
            enable=expander_bit(step.enable),
            good=expander_bit(step.good),
            timeout_ms=step.timeout_ms,
            delay_ms=step.delay_ms,
            rails_good=bool(step.rails_good),
            gpu_steps=gpu_steps(step.part),
        )
        for step in fitted
    ]
    return rows.Control(
        outputs=_expander(power, steps),
        sequence=rows.Sequence(
            steps=steps,
            enables=[expander_bit(step.enable) for step in power.sequence],
            fitted=sum(step.enable for step in steps),
            shared=sum(step.enable for step in steps if not step.gpu_steps),
        ),
        needs=[supply | steps_of(part) for part in slots.parts],
        gpu_steps=[gpu_steps(part) for part in slots.parts],
        switch_needs=supply | steps_of(_SWITCH_CORE),
        host_gpio=gpio_number(power.host_perst) if power.host_perst else None,
        host_power_gpio=gpio_number(power.host_power) if power.host_power else None,
        start_delay_ms=power.start_delay_ms or 0,
        latch=_latch(power.latch) if power.latch else None,
    )


def _latch(pins: Latch) -> rows.Latch:
    return rows.Latch(gpio_number(pins.set), gpio_number(pins.clear), gpio_number(pins.sense))


def _expander(power: Power, steps: list[rows.Step]) -> rows.Expander:
    """Other releases read the same registers, so the choice of the host's two pins is fixed."""
    outputs = sum(expander_bit(step.enable) for step in power.sequence)
    spare = [1 << pin for pin in range(_EXPANDER_PINS) if not outputs >> pin & 1] + [0, 0]
    pins = rows.Pins(outputs, sum({step.good for step in steps}), spare[0], spare[1])
    place = power.expander
    if place is None:  # a stored file is compiled without the checks
        raise ValueError("`power` has neither `cut` nor `expander`")
    active_low = sum(expander_bit(step.enable) for step in power.sequence if step.active_low)
    bus = int(place.bus.removeprefix("i2c"))
    return rows.Expander(bus, place.address, place.channel, pins, active_low)
