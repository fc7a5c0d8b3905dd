"""The caps guard: slows a GPU while its cooling or its supply is in trouble."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

from sxmctl.config import CapGuard, Trigger
from sxmctl.gpus import zones
from sxmctl.gpus.limits import ALL, Hold
from sxmctl.gpus.messages import LOW_CLOCK_MHZ, Caps, GpuReading
from sxmctl.gpus.registry import AWAY_S, Gpu, GpuRegistry
from sxmctl.state.fleet import BoardState, Fleet

log = logging.getLogger(__name__)

FAN_FAULTS = ("fan-stall", "fan-slow")
_TRIGGERS: dict[str, Trigger] = dict.fromkeys(FAN_FAULTS, "fan")
_TRIGGERS |= {"overtemperature": "temperature", "rail-sag": "rail"}
_LOST_BOARD = "a lost board"
_SETTLE_S = 5.0  # for a die to show what a lower power limit has done
_RETURN_S = 600.0  # a cause that is back sooner than this after a hold doubles the next hold
_MOST_DOUBLINGS = 4


@dataclass(frozen=True)
class _Cause:
    reason: str
    board: str | None
    keys: set[str]  # of the GPUs that it concerns


class CapsGuard:
    def __init__(
        self,
        config: CapGuard,
        fleet: Fleet,
        registry: GpuRegistry,
        holds: dict[str, Hold],
        now: float,
    ) -> None:
        """`holds` are the ones that were in force when the daemon last stopped."""
        self.holds = dict(holds)  # by GPU
        self._config = config
        self._fleet = fleet
        self._registry = registry
        self._started = now
        self._seen_at: dict[str | None, float] = {}
        self._troubled_at = dict.fromkeys(holds, now)
        self._trends: dict[str, tuple[float, float]] = {}  # a time, and the excess heat then
        self._ended_at: dict[str, float] = {}  # of each GPU's last hold
        self._doublings = dict.fromkeys(holds, 0)

    def hold_on(self, reading: GpuReading) -> Hold | None:
        if not self._registry.is_managed(reading):
            return None
        return self.holds.get(reading.key) or self.holds.get(ALL)

    def caps_for(self, gpu: Gpu) -> Caps:
        if not (hold := self.hold_on(gpu.reading)):
            return Caps()
        if self._config.is_fixed:
            return Caps(watts=self._config.watts, clock=self._config.clock)
        return Caps(watts=gpu.power_limit_min, clock=hold.clock)

    def update(self, now: float) -> None:
        for cause in self._causes(now):
            for key in filter(self._can_slow, cause.keys):
                self._hold(key, cause, now)
        away = {board.id for board in self._fleet.listed() if not board.connected}
        for key, hold in list(self.holds.items()):
            if hold.board in away:  # its faults are unknown, so the cause may well last
                self._troubled_at[key] = now
            if now - self._troubled_at[key] >= self._hold_s(key):
                log.info("%s: the guard has ended", key)
                del self.holds[key], self._troubled_at[key]
                self._trends.pop(key, None)
                self._ended_at[key] = now
            elif (
                not hold.clock
                and (gpu := self._registry.gpus.get(key))
                and self._stays_hot(gpu, now)
            ):
                self.holds[key] = hold.model_copy(update={"clock": LOW_CLOCK_MHZ})
                self._tell_of_low_clock(gpu.reading)

    def _hold_s(self, key: str) -> float:
        """It grows, or a GPU with a bad mount would swing between hot and cool without end."""
        return self._config.hold_s * (1 if self._config.is_fixed else 1 << self._doublings[key])

    def _can_slow(self, key: str) -> bool:
        """False for a GPU whose sender, such as a user's script, tells of no limit or clock."""
        gpu = self._registry.gpus[key]
        return bool(self._config.is_fixed or gpu.power_limit_min or gpu.reading.clock)

    def _tell_of_low_clock(self, reading: GpuReading) -> None:
        message = (
            f"{reading.label} stays too hot, so its clock is capped at {LOW_CLOCK_MHZ} MHz; "
            "if you had locked it with nvidia-smi, do that again afterwards"
        )
        log.warning("%s", message)
        for board_id, part in self._registry.fault_places(reading):
            self._fleet.timeline(board_id).damped.note(part, "clock-lowered", "warning", message)

    def _hold(self, key: str, cause: _Cause, now: float) -> None:
        if key not in self.holds:
            log.warning("%s: the guard lowers its caps, for %s", key, cause.reason)
            is_back = now - self._ended_at.pop(key, -math.inf) < _RETURN_S
            self._doublings[key] = min(self._doublings[key] + 1, _MOST_DOUBLINGS) if is_back else 0
        hold = self.holds.get(key) or Hold(reason=cause.reason)
        self.holds[key] = hold.model_copy(update={"board": cause.board or hold.board})
        self._troubled_at[key] = now

    def _stays_hot(self, gpu: Gpu, now: float) -> bool:
        """True if the GPU stays at a critical temperature, and is not cooling, under the guard.

        A clock lock replaces any that the user has made, which NVML cannot report. So it comes
        last, and never for a GPU that already runs slower.
        """
        key, excess = gpu.reading.key, gpu.heat.excess
        if self._config.is_fixed or excess is None or not gpu.is_current(now):
            return False
        since, earlier = self._trends.setdefault(key, (now, excess))
        if now - since < _SETTLE_S:
            return False
        self._trends[key] = now, excess
        return excess >= max(earlier, 0) and (gpu.reading.clock or math.inf) > LOW_CLOCK_MHZ

    def _causes(self, now: float) -> Iterator[_Cause]:
        triggers = self._config.triggers
        for board in (each for each in self._fleet.boards() if each.has_mcu):
            if board.connected:
                self._seen_at[board.id] = now
                yield from self._faults_of(board)
            elif "board" in triggers and self._is_lost(board.id, now):
                yield _Cause(_LOST_BOARD, board.id, self._gpus_on(board.id))
        if "board" in triggers and self._is_lost(None, now) and self._registry.misses_a_board():
            yield _Cause(_LOST_BOARD, None, self._registry.by_place().get(None, set()))
        for key, gpu in self._registry.gpus.items():
            if (
                "temperature" in triggers
                and gpu.is_hot(now)
                and self._registry.is_managed(gpu.reading)
            ):
                yield self._heat_of(key, gpu)

    def _is_lost(self, board_id: str | None, now: float) -> bool:
        return now - self._seen_at.get(board_id, self._started) >= AWAY_S

    def _heat_of(self, key: str, gpu: Gpu) -> _Cause:
        keys = {key}
        if self._config.is_fixed:
            for board_id, _ in self._registry.fault_places(gpu.reading):
                keys |= self._gpus_on(board_id)
        return _Cause(f"a temperature of {gpu.heat.celsius:g} °C", None, keys)

    def _faults_of(self, board: BoardState) -> Iterator[_Cause]:
        for fault in board.snapshot.status.faults:
            trigger = _TRIGGERS.get(fault.kind)
            if trigger not in self._config.triggers:
                continue
            if self._config.is_fixed or trigger == "rail":
                keys = self._gpus_on(board.id)
            elif trigger == "fan":
                keys = self._gpus_at(board, zones.cooled_by(board, fault.part))
            elif fault.latched:  # the board has cut it, and slowing the others would not help
                continue
            else:
                keys = self._gpus_at(board, zones.gpu_parts(board) & {fault.part})
            yield _Cause(f"{fault.kind} on {fault.part}", board.id, keys)

    def _gpus_at(self, board: BoardState, parts: set[str]) -> set[str]:
        """Returns the GPU bound to each part or, for an unbound part, every unbound GPU."""
        found = self._registry.by_place()
        return {key for part in parts for key in found.get((board.id, part), found.get(None, ()))}

    def _gpus_on(self, board_id: str) -> set[str]:
        """Returns the board's bound GPUs, and all the unbound ones."""
        found = self._registry.by_place().items()
        return {key for place, keys in found if not place or place[0] == board_id for key in keys}
