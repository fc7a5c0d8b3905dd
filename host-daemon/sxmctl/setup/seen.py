"""The GPUs that `setup` goes by, and the check that every one of them is idle."""

from typing import NamedTuple

from sxmctl.errors import ConflictError
from sxmctl.gpus.registry import Place
from sxmctl.gpus.service import GpuService
from sxmctl.gpus.zones import gpu_parts
from sxmctl.setup.rig import Heat, Subject
from sxmctl.state.fleet import BoardState
from sxmctl.state.situation import FED
from sxmproto import idle

TOO_WARM = "too-warm"  # the code of that error
_PART_TEMPERATURES = ("heatsink_temperature", "temperature")  # the finer reading first


class SeenGpu(NamedTuple):
    subject: Subject
    uuid: str | None
    pci: str | None
    label: str
    configured: Place | None  # by the user's config
    earlier: Place | None  # by the last `setup`


class Observed(NamedTuple):
    label: str
    heat: Heat | None  # None while it has no temperature
    hottest: float  # of its die and its memory
    age_s: float

    @property
    def headroom(self) -> float:
        has_watts = self.heat is not None and self.heat.watts is not None
        return (idle.WARM if has_watts else idle.WARM_WITH_NO_POWER_READING) / 1000 - self.hottest

    def require_idle(self) -> None:
        watts = self.heat and self.heat.watts
        if watts and watts > idle.LOADED_MW / 1000:
            raise ConflictError(
                f"{self.label} is under load ({watts:.0f} W); stop its work first",
                code="under-load",
            )
        if self.heat and self.headroom <= 0:
            raise ConflictError(
                f"{self.label} is too warm ({self.hottest:.0f} °C); "
                "let it idle, and check that a fan blows on it",
                code=TOO_WARM,
            )


def seen_gpus(service: GpuService) -> list[SeenGpu]:
    """Returns the SXM GPUs and the bound ones, in PCI order. Other cards are left alone."""
    found = []
    with service.lock:
        registry = service.registry
        registry.refresh_bindings()
        for gpu in sorted(registry.gpus.values(), key=lambda g: (g.sender, g.reading.pci or "")):
            reading = gpu.reading
            if not registry.is_managed(reading):
                continue
            is_fixed = bool(reading.part or registry.configured_binding(reading))
            place = registry.place(reading) if is_fixed else registry.known_place(reading)
            places = (place, None) if is_fixed else (None, place)
            subject = Subject(reading.key)
            found.append(SeenGpu(subject, reading.uuid, reading.pci, reading.label, *places))
    return found


def observe_gpus(service: GpuService) -> dict[Subject, Observed]:
    found = {}
    with service.lock:
        for key, gpu in service.registry.gpus.items():
            reading, die = gpu.reading, gpu.reading.temperature
            if service.registry.is_managed(reading):
                place = service.registry.known_place(reading)
                found[Subject(key)] = Observed(
                    f"{reading.label} ({place[1]})" if place else reading.label,
                    None if die is None or reading.lost else Heat(die, reading.power),
                    max(die or 0, reading.memory_temperature or 0),
                    service.clock() - gpu.heard_at,
                )
    return found


def _values(board: BoardState) -> dict[tuple[str, str], float]:
    snapshot = board.snapshot
    values = zip(snapshot.identity.channels, snapshot.values, strict=True)
    return {channel: milli / 1000 for channel, milli in values if milli is not None}


def part_channels(board: BoardState, gpus: list[SeenGpu]) -> dict[str, tuple[str, str]]:
    """Returns, by GPU part, a temperature that comes from none of these GPUs' drivers."""
    driven = {gpu.configured or gpu.earlier for gpu in gpus}
    found: dict[str, tuple[str, str]] = {}
    for part in sorted(gpu_parts(board)):
        for quantity in _PART_TEMPERATURES:
            for sensor, source in _values(board):
                is_own = source != FED or (board.id, part) not in driven
                if sensor == f"{part}.{quantity}" and is_own:
                    found.setdefault(part, (sensor, source))
    return found


def observe_part(board: BoardState, part: str, channel: tuple[str, str]) -> Observed:
    values = _values(board)
    watts = max((v for (sensor, _), v in values.items() if sensor == f"{part}.power"), default=None)
    celsius = values.get(channel)
    return Observed(part, None if celsius is None else Heat(celsius, watts), celsius or 0, 0)


def is_fed(channel: tuple[str, str]) -> bool:
    """True if some program feeds that temperature by the part's name."""
    return channel[1] == FED
