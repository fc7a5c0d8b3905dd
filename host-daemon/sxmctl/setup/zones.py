"""Puts each fan into the zones of the GPUs that it cools. Curves, sources and levels are kept."""

from sxmctl import levels
from sxmctl.boardfile.model import BoardFile, Zone
from sxmctl.setup.interview import free_name
from sxmctl.setup.placement import gpu_parts


def _fitted_gpus(file: BoardFile) -> list[str]:
    return [part for part in gpu_parts(file) if file.parts[part].fitted]


def fans_of(file: BoardFile, part: str) -> list[str]:
    zones = (zone for zone in file.zones.values() if part in zone.parts)
    return sorted({fan for zone in zones for fan in zone.fans if file.fans[fan].fitted})


def gpu_zones(file: BoardFile) -> dict[str, set[str]]:
    """Returns the zones that exist to cool GPUs, with their GPUs.

    A zone of several GPUs that each have their own as well is for something else, like case fans.
    """
    watched = {name: zone.parts & set(gpu_parts(file)) for name, zone in file.zones.items()}
    with_their_own = {part for parts in watched.values() if len(parts) == 1 for part in parts}
    return {
        name: parts for name, parts in watched.items() if len(parts) == 1 or parts - with_their_own
    }


def _add_missing_zones(file: BoardFile) -> None:
    for part in _fitted_gpus(file):
        if not any(part in parts for parts in gpu_zones(file).values()):
            curves = (file.zones[name].curve for name in gpu_zones(file))
            zone = {
                "fans": [],
                "sources": [f"{part}.temperature"],
                "curve": next(curves, levels.CURVE_UNDER_A_TARGET),
            }
            name = free_name("zone", file.zones) if part in file.zones else part
            file.zones[name] = Zone.model_validate(zone)


def assign(file: BoardFile, fans_by_part: dict[str, list[str]], earlier: BoardFile) -> None:
    """A zone keeps its fans that have no PWM wire, and all if it follows more than GPUs."""
    _add_missing_zones(file)
    for name, parts in gpu_zones(file).items():
        zone = file.zones[name]
        is_mixed = zone.parts != parts
        cooling = {fan for part in parts for fan in fans_by_part.get(part, ())}
        kept = {
            fan
            for fan in zone.fans
            if is_mixed
            or (not earlier.fans[fan].pwm and fan in file.fans and not file.fans[fan].pwm)
            or not (cooling or (fan in file.fans and file.fans[fan].fitted))
        }
        if set(zone.fans) != cooling | kept:
            zone.fans = sorted(cooling | kept)


def adopt_strays(file: BoardFile) -> list[str]:
    """Has each fan that follows nothing follow the hottest GPU, and returns those fans."""
    for zone in file.zones.values():
        zone.fans = [fan for fan in zone.fans if fan in file.fans]
    fitted = {name for name, part in file.parts.items() if part.fitted}
    live = [zone for zone in file.zones.values() if zone.parts & fitted]
    strays = [
        name
        for name, fan in file.fans.items()
        if fan.fitted and fan.pwm and not fan.pump and not any(name in zone.fans for zone in live)
    ]
    for name, parts in gpu_zones(file).items():
        if parts & fitted:
            file.zones[name].fans += strays
    return strays
