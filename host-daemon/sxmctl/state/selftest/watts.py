"""Compares each GPU's metered watts with its driver's, and all of the GPUs' with the input's.

NVIDIA's nvml.h gives nvmlDeviceGetPowerUsage as good to ±5%, and says so only of Fermi and Kepler.
The other figures here are a judgement: as much again for the meter and its shunt, and a floor.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sxmctl.boardfile.kinds import SUPPLY
from sxmctl.state.checks import Check, Measurement, ok, problem, skipped
from sxmctl.state.selftest.watch import Seen, Series
from sxmproto.catalogue.quantities import DUTY, INPUT_VOLTAGE, POWER

_SHARE, _FLOOR_W = 0.10, 10
_FAN_W, _BOARD_W = 36, 20  # what else the input may feed: a 3 A blower at full duty, and the chips
_RUNNING_W = 10  # a V100 idles at 39 to 57 W


class _Watts(NamedTuple):
    lowest: float
    median: float
    highest: float


def _total(series: list[Series]) -> _Watts:
    each = [(min(one.values), one.median, max(one.values)) for one in series]
    return _Watts(*map(sum, zip(*each, strict=True)))


def _limits(reference: float, others_w: float | None) -> tuple[float, float | None]:
    allowed = reference * _SHARE + _FLOOR_W
    high = None if others_w is None else round(reference + allowed + others_w, 1)
    return round(reference - allowed, 1), high


def _compare(
    subject: str, meters: list[Series], references: list[Series], whose: str, others_w: float | None
) -> Check:
    """`others_w` is the most that the meters may also carry, if that is known.

    A reading may lag the other by a second, so a load that varies proves a fault only if no
    moment of the one fits any moment of the other.
    """
    metered, reference = _total(meters), _total(references)
    low, high = _limits(reference.median, others_w)
    name, source = "+".join(each.sensor for each in meters), meters[0].source
    value = round(metered.median, 3)
    total = Measurement(name=name, value=value, unit=POWER.unit, source=source, min=low, max=high)
    measured = (total, *(each.measured() for each in references))
    both = f"{metered.median:.0f} W metered, and {reference.median:.0f} W {whose}"
    if total.passes:
        return ok(subject, both, *measured)
    least, most = _limits(reference.lowest, others_w)[0], _limits(reference.highest, others_w)[1]
    if metered.highest >= least and (most is None or metered.lowest <= most):
        return skipped(subject, f"{both}, but the load is not steady", *measured)
    advice = "check each `shunt_mohm`, and which GPU is bound to which part"
    return problem(subject, f"{both}; {advice}", *measured)


def _check_driver(seen: Seen, gpu: str) -> Check:
    sensor, subject = f"{gpu}.{POWER.name}", f"{gpu} watts"
    metered, fed = seen.metered(sensor), seen.fed(sensor)
    if metered and fed:
        return _compare(subject, [metered], [fed], "by the driver", 0)
    lack = "no driver reports a GPU that is bound to it" if metered else "its meter gives none"
    return skipped(subject, lack, *(each.measured() for each in (metered, fed) if each))


def _check_input(seen: Seen, metering: list[str]) -> Check:
    """`metering` are the supplies that have a meter.

    One on the 12 V feed is preferred, since a server supply may feed the host too.
    """
    subject, sensors = "input watts", seen.board.sensors
    feeds = [name for name in metering if f"{name}.{INPUT_VOLTAGE.name}" not in sensors]
    meters = [each for name in feeds or metering if (each := seen.metered(f"{name}.{POWER.name}"))]
    names = [f"{gpu}.{POWER.name}" for gpu in seen.gpus]
    gpus = [each for name in names if (each := seen.metered(name) or seen.fed(name))]
    if len(meters) < len(feeds or metering) or not gpus or len(gpus) < len(names):
        return skipped(subject, "the input or a GPU has no watts")
    if _total(gpus).median < _RUNNING_W:
        return skipped(subject, "no GPU runs")
    duties = [seen.series(f"{fan}.{DUTY.name}") for fan in seen.board.fans]
    fans_w = sum(_FAN_W * (max(each[0].values) / 100 if each else 1) for each in duties)
    return _compare(subject, meters, gpus, "in the GPUs", fans_w + _BOARD_W if feeds else None)


def check_watts(seen: Seen) -> Iterator[Check]:
    """Leaves out each check for which the board has no meter."""
    metered = [part for part in seen.board.parts if seen.has_meter(f"{part}.{POWER.name}")]
    yield from (_check_driver(seen, gpu) for gpu in seen.gpus if gpu in metered)
    supplies = [part for part in metered if seen.board.parts[part].kind == SUPPLY]
    if seen.gpus and supplies:
        yield _check_input(seen, supplies)


def check_drawing(seen: Seen, gpus: list[str]) -> Iterator[Check]:
    """Checks that each of these that has a meter draws what a running GPU does."""
    for gpu in gpus:
        if metered := seen.metered(f"{gpu}.{POWER.name}"):
            measured, draws = metered.measured(_RUNNING_W), f"it draws {metered.median:.0f} W"
            if measured.passes:
                yield ok(f"{gpu} runs", draws, measured)
            else:
                advice = "check its seating, PWR_EN and its shunt, or mark it `fitted: false`"
                yield problem(f"{gpu} runs", f"{draws}; {advice}", measured)


def check_waiting(seen: Seen) -> Iterator[Check]:
    """Checks that no GPU runs. Call it before any step that should start one."""
    for gpu in seen.gpus:
        if metered := seen.metered(f"{gpu}.{POWER.name}"):
            measured, draws = metered.measured(None, _RUNNING_W), f"it draws {metered.median:.0f} W"
            if measured.passes:
                yield ok(f"{gpu} waits", f"{draws} before its step", measured)
            else:
                advice = "check PWR_EN, its enable and `active_low`"
                yield problem(f"{gpu} waits", f"{draws} before its step; {advice}", measured)
