"""Passes each feed of GPU readings on to the boards, and answers with the caps that are due."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from sxmctl.config import Config
from sxmctl.errors import BadInputError, NotFoundError, SxmError
from sxmctl.gpus import routing
from sxmctl.gpus.bindings import StoredBindings
from sxmctl.gpus.caps_guard import CapsGuard
from sxmctl.gpus.governing import Governor, fan_limit_of
from sxmctl.gpus.limits import Limits
from sxmctl.gpus.messages import FeedReply, GpuReading
from sxmctl.gpus.registry import Gpu, GpuRegistry
from sxmctl.sessions.connection import Connection
from sxmctl.state.fleet import BoardState, Fleet
from sxmproto.telemetry import to_milli

_SAME_XID_S = 60.0


class GpuService:
    def __init__(
        self,
        fleet: Fleet,
        connect: Callable[[BoardState], Connection],
        config: Config,
        folder: Path,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.fleet, self.connect, self.config, self.clock = fleet, connect, config, clock
        self.lock = threading.RLock()  # never held while a board is spoken to
        self.bindings = StoredBindings(folder)
        self.registry = GpuRegistry(fleet, config.gpus, self.bindings)
        self.limits = Limits(folder)
        lowered = config.guards.caps
        holds = self.limits.holds
        self.guard = CapsGuard(lowered, fleet, self.registry, holds, clock()) if lowered else None
        self.governor = Governor(fleet, self.registry, self.limits, self.guard, folder)
        self.xids: dict[str, tuple[int, float]] = {}

    def accept(self, readings: list[GpuReading], sender: str) -> FeedReply:
        """Takes one feed. It raises SxmError only if none of the entries could be used."""
        keys = [each.key for each in readings if each.key and not each.part]
        if len(set(keys)) < len(keys):
            raise BadInputError("a GPU is listed twice")
        with self.lock:
            now = self.clock()
            self.registry.note(readings, sender, now)
            self._log_xids(readings, now)
            self.update_guard(now)
            routes = routing.route(self.registry, readings, now)
            caps = self.governor.answer(readings, now)
            fan_limits = self.governor.fan_limits()
        reached = self._send(routes, fan_limits)
        accepted = sum(board_id in reached for board_id, _ in routes.bound) + routes.on_host
        accepted += routes.pooled if reached else 0
        if routes.failures and not accepted and not keys:
            raise routes.failures[0]
        return FeedReply(accepted=accepted, ignored=list(map(str, routes.failures)), caps=caps)

    def _send(self, routes: routing.Routes, fan_limits: dict[str, float]) -> set[str]:
        """Sends each board its values, and renews or ends its fan limit. Returns their ids."""
        reached = set()
        for board_id in sorted({board_id for board_id, _ in routes.bound | routes.unbound}):
            bound, unbound = (
                {part: values for (on, part), values in each.items() if on == board_id}
                for each in (routes.bound, routes.unbound)
            )
            try:
                board = self.fleet.find(board_id)
                with self.connect(board).command() as client:
                    client.feed(bound)
                    client.feed_unbound(unbound)
                    if (duty := fan_limits.get(board_id)) or fan_limit_of(board):
                        client.limit_fans(to_milli(duty) if duty else None)
                reached.add(board_id)
            except SxmError as error:
                routes.failures.append(error)
        return reached

    def update_guard(self, now: float) -> None:
        if self.guard:
            self.guard.update(now)
        self.limits.note_holds(self.guard.holds if self.guard else {})

    def guard_reason(self, reading: GpuReading) -> str | None:
        hold = self.guard.hold_on(reading) if self.guard else None
        return hold.reason if hold else None

    def _log_xids(self, readings: list[GpuReading], now: float) -> None:
        for reading in readings:
            last, at = self.xids.get(reading.key, (None, 0))
            if reading.xid and reading.key and (reading.xid != last or now - at > _SAME_XID_S):
                self.xids[reading.key] = reading.xid, now
                message = f"the driver reported Xid {reading.xid} for {reading.label}"
                for board_id, part in self.registry.fault_places(reading):
                    self.fleet.timeline(board_id).damped.note(part, "gpu-xid", "warning", message)
        self.xids = {key: xid for key, xid in self.xids.items() if key in self.registry.gpus}

    def forget_absent(self) -> None:
        with self.lock:
            self.registry.forget_absent(self.clock())
            self.limits.forget_capped(self.limits.capped().keys() - self.registry.gpus.keys())

    def _find(self, wanted: str) -> Gpu:
        def names(gpu: Gpu) -> list[str | None]:
            reading, place = gpu.reading, self.registry.known_place(gpu.reading)
            pci = reading.pci or ""
            part = place[1] if place else self.registry.only_on_host(reading)
            return [reading.key, pci, pci.removeprefix("0000:"), f"0000{pci}", part]

        found = [gpu for gpu in self.registry.gpus.values() if wanted.lower() in names(gpu)]
        if len(found) != 1 or not found[0].reading.uuid:
            problem = "more than one GPU" if found else "no GPU"
            raise NotFoundError(
                f"{wanted[:60]!r} names {problem}; take a UUID from `sxmctl gpu list`"
            )
        return found[0]

    def set_limits(self, wanted: list[str], changes: dict[str, float | None]) -> None:
        with self.lock:
            named = [self._find(name).reading for name in wanted]
            known = [gpu.reading for gpu in self.registry.gpus.values()]
            others = [gpu for gpu in known if not self.registry.is_managed(gpu)]
            watts = changes.get("watts")
            for gpu in named or [gpu for gpu in known if gpu not in others]:
                lowest, highest = gpu.power_limit_min, gpu.power_limit_max
                if watts and lowest and highest and not lowest <= watts <= highest:
                    raise BadInputError(f"{gpu.label} takes a cap of {lowest:g} to {highest:g} W")
            keys = {gpu.key: self.registry.is_managed(gpu) for gpu in named}
            self.limits.change(keys or None, changes, {gpu.key for gpu in others})
