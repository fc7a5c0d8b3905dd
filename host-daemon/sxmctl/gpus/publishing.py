"""Gives each board its GPUs as the driver reports them, and `host` its sensors and its faults."""

import functools
from collections.abc import Iterator

from sxmctl.gpus.host_parts import Numbered
from sxmctl.gpus.metering import Metering, metering
from sxmctl.gpus.registry import CURRENT_S, Gpu
from sxmctl.gpus.service import GpuService
from sxmctl.levels import IMPLICIT_SOURCES, Levels
from sxmctl.state import views
from sxmctl.state.host import HostBoard, HostReadings
from sxmctl.state.situation import FED
from sxmctl.state.snapshot import sensor_view
from sxmctl.state.totals import board_total
from sxmproto.catalogue.quantities import ENERGY, POWER

_FACTS = ["uuid", "pci", "name"]
_VALUES = ["temperature", "memory_temperature", "power", "power_limit", "clock", "utilization"]
_REFRESH_S = 1.5  # with no report, so that a silent GPU loses its values
_FIRST_REPORT_S = 30.0  # after the daemon's start, for a GPU of an earlier run


def host_faults(gpu: Gpu, now: float) -> Iterator[tuple[str, str]]:
    """Yields the kind and detail of each fault that a board's MCU would otherwise raise."""
    label = gpu.reading.label
    if gpu.was_turned_off:
        return
    if gpu.lost:
        yield "gpu-lost", label
    elif now - (gpu.heard_at if gpu.measured_at is None else gpu.measured_at) >= CURRENT_S:
        yield "feed-lost", f"{label}, from {gpu.sender}"
    elif gpu.heat.is_warm and not gpu.heat.is_hot:
        yield "temperature-high", f"{label}: {gpu.heat.celsius:g} °C"


@functools.lru_cache(maxsize=128)  # an idle GPU's values seldom change
def _sensor(name: str, value: float | None, own: Levels | None = None) -> views.Sensor:
    levels = own and views.Levels(warning=own.warning, critical=own.critical, power_down=None)
    return sensor_view(name, value, FED, levels)


class Publisher:
    """The caller holds the service's lock."""

    def __init__(self, service: GpuService) -> None:
        self.readings = HostReadings()
        self._service = service
        self._started = self._refreshed_at = service.clock()
        self._revision = -1
        self._millijoules: dict[str, int] = {}  # by part, in this run

    def refresh(self, now: float) -> None:
        """Makes the views anew, if there is news."""
        fleet, registry = self._service.fleet, self._service.registry
        if registry.revision == self._revision:
            if now - self._refreshed_at < _REFRESH_S:
                return
            registry.update_host(now)
        self._revision, self._refreshed_at = registry.revision, now
        shown = {key: self._view(gpu, now) for key, gpu in registry.gpus.items()}
        on_host = [gpu for gpu in registry.gpus.values() if gpu.host_part]
        counted = metering(registry, fleet.picos(), on_host)
        bound: dict[str, dict[str, views.Gpu]] = {}
        for key, gpu in registry.gpus.items():
            if not gpu.host_part:
                gpu.joules = 0
                if place := registry.known_place(gpu.reading):
                    bound.setdefault(place[0], {})[place[1]] = shown[key]
        for board in fleet.boards():
            board.gpus = dict(sorted(bound.get(board.id, {}).items()))
            board.counted_on_host = counted.counted_on_host.get(board.id, ())
        if registry.host_parts.by_key:
            self.readings = self._host_readings(fleet.open_host(), shown, counted)

    def _view(self, gpu: Gpu, now: float) -> views.Gpu:
        reading, status = gpu.reading, gpu.status(now)
        facts = {name: getattr(reading, name) for name in _FACTS + _VALUES * (status == "ok")}
        if status == "ok" and (held := self._service.governor.held_back(reading)):
            facts["held_by"], facts["held_reason"] = held
        return views.Gpu(sender=gpu.sender, status=status, **facts)

    def unheard(self) -> dict[str, Numbered]:
        """Returns the GPUs of an earlier run that have not been reported in this one.

        Beside a Pico there are none, since the board misses its own GPUs.
        """
        fleet, registry = self._service.fleet, self._service.registry
        stored = registry.host_parts.by_key.items()
        found = {key: each for key, each in stored if each.expected and key not in registry.gpus}
        return found if found and fleet.is_settled and not fleet.picos() else {}

    def unheard_faults(self, now: float) -> dict[tuple[str, str], str]:
        """They are warnings: a GPU that was taken out must not run the command guard at boot."""
        if now - self._started < _FIRST_REPORT_S:
            return {}
        return {
            (each.part, "feed-lost"): f"{each.pci or each.uuid}, not since the daemon started"
            for each in self.unheard().values()
        }

    def _host_readings(
        self, host: HostBoard, shown: dict[str, views.Gpu], counted: Metering
    ) -> HostReadings:
        registry, unheard = self._service.registry, self.unheard()
        stored = sorted(registry.host_parts.by_key.items(), key=lambda each: each[1].number)
        host.is_retired = not any(each.expected for _, each in stored)
        gpus, sensors = {}, {}
        for key, entry in stored:
            part, gpu = entry.part, registry.gpus.get(key)
            if key in unheard:
                view = views.Gpu(uuid=entry.uuid, pci=entry.pci, name=entry.name, status="silent")
            elif gpu and gpu.host_part:
                view = shown[key]
                view.metered_by = counted.watts_by if key in counted.pool else None
            else:
                continue
            gpus[part], levels = view, gpu.levels if gpu else {}
            for quantity in (*reversed(IMPLICIT_SOURCES), POWER.name):
                name = f"{part}.{quantity}"
                sensors[name] = _sensor(name, getattr(view, quantity), levels.get(quantity))
            is_counted = view.power is not None and key not in counted.energy_elsewhere
            joules = self._energy(host, part, gpu, is_counted) if gpu else None
            sensors[f"{part}.{ENERGY.name}"] = _sensor(f"{part}.{ENERGY.name}", joules)
        powers = {f"{part}.{POWER.name}": view for part, view in gpus.items()}
        elsewhere = [name for name, view in powers.items() if view.metered_by]
        total = board_total({"parts": list(powers)}, sensors, elsewhere)
        if counted.has_surplus:
            total.partial, total.missing = True, total.missing + elsewhere
        return HostReadings(gpus, sensors, total)

    def _energy(self, host: HostBoard, part: str, gpu: Gpu, is_counted: bool) -> float | None:
        """Returns the part's joules in all runs, after it has taken the GPU's new ones."""
        new, gpu.joules = gpu.joules, 0
        if not is_counted:
            return None
        meter = self._millijoules[part] = self._millijoules.get(part, 0) + round(new * 1000)
        total = host.timeline.energy.carry(host.firmware.boot_id, part, meter)
        return None if total is None else total / 1000
