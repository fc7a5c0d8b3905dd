"""Raises the faults that only the host can see, and runs the guards."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from sxmctl.boardfile.kinds import SUPPLY, of_kind
from sxmctl.errors import SxmError
from sxmctl.gpus.agent import Agent
from sxmctl.gpus.command_guard import CommandRunner
from sxmctl.gpus.feed_problems import feed_problems
from sxmctl.gpus.mounts import MountCheck
from sxmctl.gpus.publishing import Publisher, host_faults
from sxmctl.gpus.rails import RailCheck
from sxmctl.gpus.registry import CURRENT_S, Gpu
from sxmctl.gpus.repeating import repeating
from sxmctl.gpus.service import GpuService
from sxmctl.gpus.steady import SteadyWindow
from sxmctl.gpus.zones import fans_of, gpu_parts
from sxmctl.state import views
from sxmctl.state.findings import Findings
from sxmctl.state.fleet import BoardState, Shown
from sxmctl.state.host import HostBoard

log = logging.getLogger(__name__)

_PERIOD_S = 0.95  # the history of `host` needs a value in each second
_WITH_A_COMMAND_GUARD_S = 0.5
_ADVICE_EVERY_S = 1.5  # of the board's clock, so every second step; it goes by whole minutes
_HARMLESS_THROTTLES = {"power-cap"}
_THROTTLE_HOLD_S = 30.0  # it comes and goes from one second to the next


def _faults_of(gpu: Gpu, is_bound: bool, now: float) -> Iterator[tuple[str, str]]:
    """Yields each fault's kind and detail. The firmware judges a bound GPU's temperatures."""
    reading = gpu.reading
    if now - gpu.heard_at >= CURRENT_S:
        return
    if reading.ecc_uncorrected:
        yield "gpu-ecc", f"{reading.ecc_uncorrected} on {reading.label}"
    if reasons := sorted(set(reading.throttle or ()) - _HARMLESS_THROTTLES):
        yield "gpu-throttled", f"{reading.label}: {', '.join(reasons)}"
    if reading.cap_error:
        yield "cap-failed", f"{reading.label}: {reading.cap_error}"
    if gpu.is_hot(now) and not is_bound:
        yield "gpu-hot", f"{reading.label}: {gpu.heat.celsius:g} °C"
    if gpu.heat.is_implausible and not is_bound:
        yield "sensor-implausible", reading.label


def _add(found: Findings, key: tuple[str, str], detail: str) -> None:
    """Adds a finding. Unbound GPUs share one of each kind, whose detail names them all."""
    found[key] = f"{found[key]}, {detail}" if key in found else detail


def _has_turned_off(view: views.Board, part: str) -> bool:
    """True if the board itself may have taken the power from that part's GPU."""
    if view.power_control and view.power_control.relay:
        return not view.power_control.may_be_live
    if view.power in ("off", "starting", "stopping"):
        return True
    if not (control := view.power_control) or not control.latched:
        return False
    return not control.may_be_live or part in ("board", *control.latched)


def _has_relay(view: views.Board) -> bool:
    return bool(view.power_control and view.power_control.relay)


class Watch:
    def __init__(self, service: GpuService, folder: Path, agent: Agent | None = None) -> None:
        """`agent` reads this host's own driver."""
        self._service, self._agent = service, agent
        self._publisher = Publisher(service)
        self._rails = RailCheck(folder)
        self._windows: dict[str, SteadyWindow] = defaultdict(SteadyWindow)
        self._mounts: dict[str, MountCheck] = defaultdict(MountCheck)
        self._advised: dict[str, tuple[float, Findings]] = {}  # by board, with its clock then
        self._throttled: dict[tuple[str, str], tuple[float, str]] = {}
        command = service.config.guards.command
        self._runner = CommandRunner(command) if command else None

    def running(self) -> AbstractContextManager[None]:
        def safe_step() -> float:
            try:
                self.step()
            except Exception as error:  # the guards must go on
                log.error("watching the GPUs: unexpected %r", error)
            return _WITH_A_COMMAND_GUARD_S if self._runner else _PERIOD_S

        return repeating("gpu watch", safe_step, self._service.clock)

    def step(self) -> None:
        service = self._service
        boards = [(board, board.view()) for board in service.fleet.boards()]
        with service.lock:
            now = service.clock()
            service.limits.retry()
            service.registry.refresh_bindings()
            service.update_guard(now)
            seen = {board.id: view for board, view in boards}
            service.governor.review(seen, now)
            self._publisher.refresh(now)
            self._explain_feeds(boards, now)
            findings = self._gpu_findings(now)
            for board_id in (*seen, views.HOST_ID):
                findings[board_id] |= service.governor.findings(board_id, now)
            of_the_files = service.limits.findings | service.bindings.findings
            lost = self._lost_gpus(seen)
            on_host = findings[views.HOST_ID] | service.registry.host_parts.findings
            on_host |= self._publisher.unheard_faults(now)
            on_host |= {} if service.registry.present else of_the_files
        if host := service.fleet.host:
            self._update_host(host, on_host)
        if self._runner:
            guarded: list[tuple[Shown, views.Board]] = [(host, host.view())] if host else []
            self._runner.update([*boards, *guarded], now)
        for board, view in boards:
            board.timeline.damped.release()
            if not view.connected:
                continue
            found = findings[board.id] | of_the_files | self._advice(board, view)
            if self._runner:
                found |= self._runner.findings(board.id)
            board.timeline.findings.set("gpus", found)
            if lost[board.id]:
                # The MCU raises the fault, so that it freezes the recorder.
                with suppress(SxmError), service.connect(board).command() as client:
                    client.report_lost(lost[board.id])

    def _explain_feeds(self, boards: list[tuple[BoardState, views.Board]], now: float) -> None:
        """Tells each board's timeline why the host has no temperature for a part."""
        places = [(board.id, part) for board, _ in boards for part in sorted(gpu_parts(board))]
        driver_problem = self._agent.driver_problem if self._agent else None
        found = feed_problems(self._service.registry, places, driver_problem, now)
        for board, _ in boards:
            own = {part: problem for (on, part), problem in found.items() if on == board.id}
            board.timeline.feed_problems = own

    def _update_host(self, host: HostBoard, found: Findings) -> None:
        readings = self._publisher.readings
        self._service.fleet.publish_host(readings)
        found |= self._runner.findings(host.id) if self._runner else {}
        host.timeline.damped.release()
        host.timeline.findings.set("gpus", found if readings.gpus else {})

    def _gpu_findings(self, now: float) -> dict[str, Findings]:
        findings: dict[str, Findings] = defaultdict(dict)
        slowed: dict[tuple[str, str], list[str]] = defaultdict(list)  # by board and reason
        service, throttled = self._service, self._throttled
        for _, gpu in sorted(service.registry.gpus.items()):
            reason = service.guard_reason(gpu.reading)
            for board_id, part in service.registry.fault_places(gpu.reading):
                found, on_host = findings[board_id], board_id == views.HOST_ID
                faults = list(_faults_of(gpu, part != "board" and not on_host, now))
                for kind, detail in [*faults, *(host_faults(gpu, now) if on_host else ())]:
                    _add(found, (part, kind), detail)
                    if kind == "gpu-throttled":
                        throttled[board_id, part] = now, found[part, kind]
                if reason:
                    who = gpu.reading.label if part == "board" else part
                    slowed[board_id, reason].append(who)
        for (board_id, reason), gpus in slowed.items():
            _add(findings[board_id], ("board", "caps-lowered"), f"{', '.join(gpus)} for {reason}")
        for (board_id, part), (at, detail) in throttled.items():
            if now - at < _THROTTLE_HOLD_S:
                findings[board_id][part, "gpu-throttled"] = detail
        return findings

    def _lost_gpus(self, boards: dict[str, views.Board]) -> dict[str, dict[str, str]]:
        """Returns, by board and part, the labels of the GPUs that vanished while powered."""
        lost: dict[str, dict[str, str]] = defaultdict(dict)
        registry = self._service.registry
        for gpu in registry.gpus.values():
            if not gpu.lost and gpu.missed_at is None:
                continue
            places = [each for each in registry.fault_places(gpu.reading) if each[0] in boards]
            powered = [(on, part) for on, part in places if not self._is_off(boards[on], part)]
            if places and not powered:
                gpu.clear_absence()
                gpu.was_cut = all(_has_relay(boards[board_id]) for board_id, _ in places)
            for board_id, part in powered if gpu.lost else ():
                lost[board_id][part] = gpu.reading.label
        return lost

    def _is_off(self, view: views.Board, part: str) -> bool:
        """A GPU that went with the mains is no fault of its own."""
        situation = self._service.fleet.timeline(view.id).situation
        return _has_turned_off(view, part) or situation.awaits_mains

    def _advice(self, board: BoardState, view: views.Board) -> Findings:
        clock_s, last = board.snapshot.clock_s, self._advised.get(board.id)
        if not last or not 0 <= clock_s - last[0] < _ADVICE_EVERY_S:
            last = self._advised[board.id] = clock_s, self._new_advice(board, view)
        return last[1]

    def _new_advice(self, board: BoardState, view: views.Board) -> Findings:
        window, mounts, gpus = self._windows[board.id], self._mounts[board.id], gpu_parts(board)
        readings = {
            name: each.value for name, each in view.sensors.items() if each.value is not None
        }
        window.add(board.snapshot.clock_s, readings)
        for gpu in gpus:
            fans = [fan for fan in fans_of(board, gpu) if fan in view.fans]
            if all(view.fans[fan].state in ("ok", "unknown") for fan in fans):
                mounts.note(window, gpu, view)
        kinds = {name: part.kind for name, part in view.parts.items()}
        for feed in of_kind(SUPPLY, "voltage", view.sensors, kinds)[:1]:
            self._rails.note(board.id, window, sorted(gpus), feed)
        if self._service.governor.doubts_a_reading_on(board.id):  # it would look like a bad mount
            mounts = self._mounts[board.id] = MountCheck()
        found = {(part, "bad-mount"): why for part, why in mounts.suspects().items()}
        return found | self._rails.findings(board.id)
