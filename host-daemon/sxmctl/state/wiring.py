"""Compares what a scan or a self-test found with the board file, and says what is miswired."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel, Field

from sxmctl.boardfile.chips import (
    Chip,
    DefinedChip,
    Divider,
    HpSupply,
    OnBus,
    Smbpbi,
    SupplyChip,
    Thermistor,
    WaterChip,
)
from sxmctl.boardfile.model import BoardFile
from sxmctl.link.replies import ScanResult, SelfTestResult, Speeds, SwitchResult
from sxmctl.reasons import in_words
from sxmctl.state.checks import Check, Measurement
from sxmproto.catalogue.reasons import power as reasons

_CLEAR_CHANGE = 0.2  # from 40% to full duty, a fan's speed changes by far more than this
_LATCH_PROBLEMS = {
    "not-set": "it does not read as set after a pulse on its set pin; check set and sense",
    "not-cleared": "it stays set after a pulse on its clear pin, and holds the supply off",
}


class Place(NamedTuple):
    bus: str
    channel: int | None
    address: int

    def order(self) -> tuple[str, int, int]:
        return self.bus, -1 if self.channel is None else self.channel, self.address

    def __str__(self) -> str:
        segment = self.bus if self.channel is None else f"{self.bus} channel {self.channel}"
        return f"0x{self.address:02x} on {segment}"


class Device(BaseModel):
    bus: str
    channel: int | None
    address: int
    answers: bool
    chip: str | None = Field(description="What the board file has there, if anything")
    part: str | None
    reason: str | None = Field(None, description="Why it may be silent; null if it answers")


class Scan(BaseModel):
    devices: list[Device]
    stuck: list[str] = Field(description="Buses and channels that are held low")


class SelfTest(BaseModel):
    ok: bool = Field(description="No check found a problem. Some may have been skipped")
    checks: list[Check]


def _place(chip: OnBus) -> Place:
    return Place(chip.bus, chip.channel, chip.address)


def _part_chips(file: BoardFile) -> list[tuple[str, Chip]]:
    """Returns the fitted parts' chips, in the firmware's order."""
    parts = sorted(file.parts.items())
    chips = [(name, chip) for name, part in parts if part.fitted for chip in part.chips]
    return [(name, chip) for name, chip in chips if not isinstance(chip, WaterChip)]


def _shared_chips(file: BoardFile) -> dict[Place, str]:
    buses = file.buses.items()
    chips: dict[Place, str] = {
        Place(name, None, bus.mux.address): bus.mux.chip for name, bus in buses if bus.mux
    }
    chips |= {_place(chip): chip.chip for chip in (file.fan_controllers or {}).values()}
    if file.power and file.power.expander:
        chips[_place(file.power.expander)] = file.power.expander.chip
    return chips


def _on_12v(file: BoardFile) -> set[Place]:
    """Returns the places of the chips that are silent while the supply is off."""
    places = {_place(file.switch)} if file.switch else set()
    for _, chip in _part_chips(file):
        if isinstance(chip, Smbpbi) or (
            isinstance(chip, DefinedChip) and chip.definition.needs_12v
        ):
            places.add(_place(chip))
    return places


def _why_silent(place: Place, file: BoardFile, result: ScanResult, found: set[Place]) -> str:
    held_low = {(bus, channel) for bus, channel, some in result.segments if some is None}
    muxes = {Place(name, None, bus.mux.address) for name, bus in file.buses.items() if bus.mux}
    if held_low & {(place.bus, None), (place.bus, place.channel)}:
        return "its bus is held low"
    if place.channel is not None and any(mux.bus == place.bus for mux in muxes - found):
        return "its mux does not answer"
    if place in _on_12v(file):
        return "normal while 12 V is off"
    return "check its power and address"


def read_scan(file: BoardFile, result: ScanResult) -> Scan:
    expected = {place: ("board", chip) for place, chip in _shared_chips(file).items()}
    expected |= {
        _place(chip): (part, chip.chip)
        for part, chip in _part_chips(file)
        if isinstance(chip, OnBus)
    }
    if file.switch:
        expected[_place(file.switch)] = ("switch", file.switch.chip)
    segments = result.segments
    found = {Place(bus, channel, each) for bus, channel, some in segments for each in some or ()}
    for name, supply in _part_chips(file):
        if isinstance(supply, SupplyChip) and (address := supply.eeprom_address()):
            place = _place(supply)._replace(address=address)
            if place in found:
                expected.setdefault(place, (name, "FRU EEPROM"))
    devices = []
    for place in sorted(found | expected.keys(), key=Place.order):
        part, chip = expected.get(place, (None, None))
        device = Device(**place._asdict(), answers=place in found, chip=chip, part=part)
        if not device.answers:
            device.reason = _why_silent(place, file, result, found)
        devices.append(device)
    stuck = [
        bus if channel is None else f"{bus} channel {channel}"
        for bus, channel, some in segments
        if some is None
    ]
    return Scan(devices=devices, stuck=stuck)


def _silence(place: Place, strangers: list[Place]) -> str:
    near = [each for each in strangers if each.address == place.address] or [
        each for each in strangers if each[:2] == place[:2]
    ]
    if near:
        return f"no answer at {place}, but a chip that is not in the file answers at {near[0]}"
    return f"no answer at {place}; check its power, its address straps and its solder"


def _check_chips(file: BoardFile, result: SelfTestResult) -> Iterator[Check]:
    scan = read_scan(file, result)
    answering = {Place(d.bus, d.channel, d.address): d for d in scan.devices if d.answers}
    strangers = [place for place, device in answering.items() if device.chip is None]
    for segment in scan.stuck:
        yield Check(subject=segment, result="problem", message="held low; look for a short")
    for place, name in _shared_chips(file).items():
        if place in answering:
            yield Check(subject=name, result="ok", message=f"answers at {place}")
        else:
            yield Check(subject=name, result="problem", message=_silence(place, strangers))
    for (part, chip), (_, name, error, powered) in zip(
        _part_chips(file), result.chips, strict=True
    ):
        if not isinstance(chip, OnBus | Thermistor | Divider):
            continue
        subject, where = (
            f"{part} {chip.chip}",
            _place(chip) if isinstance(chip, OnBus) else chip.pin,
        )
        if isinstance(chip, Divider) and not error:
            continue  # any pin gives some value, so only the check of its rail can judge it
        if not error:
            yield Check(subject=subject, result="ok", message=f"answers at {where}")
        elif not powered:
            yield Check(subject=subject, result="skipped", message="it has no power yet")
        elif where in answering or isinstance(where, str):
            yield Check(subject=subject, result="problem", message=f"at {where}: {error}")
        elif isinstance(chip, HpSupply) and not strangers:
            hints = "some models answer only when on, and some need SDA and SCL swapped"
            message = f"no answer at {where}; check its mains and its wires: {hints}"
            yield Check(subject=subject, result="problem", message=message)
        elif name == "smbpbi" and not strangers:
            message = f"no answer at {where}; not every module has its SMBus pins"
            yield Check(subject=subject, result="skipped", message=message)
        else:
            yield Check(subject=subject, result="problem", message=_silence(where, strangers))


def _check_fan(name: str, file: BoardFile, speeds: Speeds) -> Check:
    resting, alone, fans = speeds[""], speeds[name], file.fans
    pwm, tach, own = file.pwm_output(name), fans[name].tach, (name, *file.wire_mates(name))
    before, after = (resting[name] or 0) // 1000, (alone[name] or 0) // 1000
    others = [
        other
        for other, speed in alone.items()
        if pwm and other not in own and (speed or 0) > (resting[other] or 0) * (1 + _CLEAR_CHANGE)
    ]
    if others:
        tachs = " and ".join(f"{other}'s tach ({fans[other].tach})" for other in others)
        message = f"its PWM ({pwm}) speeds up {tachs}; the wires are crossed"
    elif tach is None:
        return Check(subject=name, result="skipped", message="it has no tach")
    elif after and not pwm:
        return Check(subject=name, result="ok", message=f"{after} rpm; it has no PWM wire")
    elif after > before * (1 + _CLEAR_CHANGE):
        return Check(subject=name, result="ok", message=f"{before} rpm, and {after} at full duty")
    elif after < before * (1 - _CLEAR_CHANGE):
        fix = f"set `inverted: {str(not fans[name].inverted).lower()}`"
        fix += f" on {fans[name].wire_of}" if fans[name].wire_of else ""
        message = f"it slows from {before} to {after} rpm as its duty rises; {fix}"
    elif after == 0:
        message = f"no pulses on {tach}; check that it turns, and its tach wire"
    elif fans[name].pump:
        return Check(subject=name, result="ok", message=f"{after} rpm, whatever the duty")
    else:
        message = f"it stays at {after} rpm whatever the duty; check its PWM wire ({pwm})"
    return Check(subject=name, result="problem", message=message)


def _with_speeds(check: Check, file: BoardFile, speeds: Speeds) -> Check:
    """Adds the fan's speed at rest, and at full duty with the least that passes."""
    name, fan = check.subject, file.fans[check.subject]
    if fan.tach:
        before, after = ((speeds[alone][name] or 0) // 1000 for alone in ("", name))
        must_rise = file.pwm_output(name) and not fan.pump
        least = int(before * (1 + _CLEAR_CHANGE)) + 1 if must_rise else 1
        check.measurements = [
            Measurement(name=f"{name}.resting_speed", value=before, unit="rpm", source="tach"),
            Measurement(name=f"{name}.speed", value=after, unit="rpm", source="tach", min=least),
        ]
    return check


def _check_switch(place: Place, result: SwitchResult) -> Check:
    error, in_reset = result
    if not error:
        return Check(subject="switch", result="ok", message=f"answers at {place}")
    if in_reset:
        return Check(subject="switch", result="skipped", message=error)
    message = f"at {place}: {error}; try `sxmctl switch scan`"
    return Check(subject="switch", result="problem", message=message)


def _check_relay(pin: str, result: SelfTestResult) -> Check:
    verdict, seen = result.relay, in_words([result.relay]) if result.relay else ""
    if verdict is None:
        how = "`sxmctl board selftest --relay` proves it, and drops the GPUs until a reboot"
        return Check(subject="relay", result="skipped", message=result.relay_skipped or how)
    if verdict in (reasons.RAIL_FELL, reasons.GPUS_WENT, reasons.FANS_STOPPED):
        message = f"it opened, and {seen}; reboot the host to see the GPUs again"
        return Check(subject="relay", result="ok", message=message)
    if verdict == reasons.NO_WITNESS:
        message = f"it was told to open, but {seen}; try again while the host feeds its GPUs"
        return Check(subject="relay", result="skipped", message=message)
    message = (
        f"{pin} went high, but {seen}; check that the relay clicks, that PS_ON# goes through "
        "its COM and NC, and that every GPU supply has a contact"
    )
    return Check(subject="relay", result="problem", message=message)


def read_selftest(file: BoardFile, result: SelfTestResult) -> SelfTest:
    checks = list(_check_chips(file, result))
    if file.switch and result.switch:
        checks.append(_check_switch(_place(file.switch), result.switch))
    if result.latch == "ok":
        checks.append(Check(subject="latch", result="ok", message="it sets and clears"))
    elif problem := _LATCH_PROBLEMS.get(result.latch or ""):
        checks.append(Check(subject="latch", result="problem", message=problem))
    elif file.power and file.power.latch:
        message = "it is tried only while the board is off and not latched"
        checks.append(Check(subject="latch", result="skipped", message=message))
    if speeds := result.speeds:
        fans = [_check_fan(name, file, speeds) for name in sorted(speeds) if name]
        checks += [_with_speeds(check, file, speeds) for check in fans]
    else:
        checks.append(Check(subject="fans", result="skipped", message=result.fans_skipped))
    if file.power and file.power.cut:
        checks.append(_check_relay(file.power.cut, result))
    return SelfTest(ok=all(check.result != "problem" for check in checks), checks=checks)
