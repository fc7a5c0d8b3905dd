"""Prometheus metrics. A missing value has no series."""

import time
from collections.abc import Iterable, Iterator
from typing import get_args

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sxmctl.api.context import Daemon
from sxmctl.gpus.listing import list_gpus
from sxmctl.gpus.messages import GpuView
from sxmctl.link.replies import Power
from sxmctl.sensor_names import part_of
from sxmctl.state import views
from sxmctl.state.fleet import BoardState, Fleet
from sxmctl.state.totals import totals_of
from sxmctl.switch import metrics as link_health
from sxmproto.catalogue import quantities

router = APIRouter()

_Series = Iterator[tuple[str, dict[str, str], float]]  # the metric, the labels and the value

_OLDEST_S = 0.25  # with no board to poll, the GPUs' series still change

_HELP = {
    "up": "Whether the board answers.",
    "board_info": "The board's id and firmware version.",
    "power_state": "1 for the board's power state, 0 for the others.",
    "health": "1 for the board's health, 0 for the others.",
    "part_info": "The kind of each fitted part.",
    "sensor_level": "A level that the board judges the sensor by, in the sensor's unit.",
    "zone_temperature_celsius": "The temperature that the zone's curve or PID is given.",
    "fuse_ok": "0 if the part's fuse has blown or its hot-swap controller has tripped.",
    "leak": "1 while the part's leak sensor is wet.",
    "relay_open": "1 while the relay in PS_ON# is told to cut the supply.",
    "pcie_link_lanes": "Lanes that the switch port's link has trained to; 0 with it down.",
    "pcie_link_generation": "PCIe generation of the link, which is lower at idle.",
    **link_health.HELP,
    "total_power_watts": "Power of all the boards and GPUs, with nothing counted twice.",
    "total_power_partial": "1 while the total lacks a reading, and so may be too low.",
    "board_power_watts": "The board's share of the total, and what it is measured at.",
    "gpu_info": "Which GPU is the part.",
    "gpu_clock_hertz": "The GPU's graphics clock.",
    "gpu_utilization_ratio": "Share of the time with a kernel running, from 0 to 1.",
    "gpu_held": "1 while sxmctl slows the GPU, with what does so.",
    "gpu_power_limit_watts": "The power cap that the driver enforces.",
    "gpu_throttled": "1 while the GPU lowers its clock for that reason.",
    "gpu_ecc_errors_total": "Memory errors since the driver was loaded.",
    "fault": "1 while the fault is active.",
}


def _sensor_series(name: str, sensor: views.Sensor) -> _Series:
    part, quantity = {"part": part_of(name)}, quantities.of(name)
    if quantity and sensor.value is not None:
        yield quantity.prometheus.name, part, round(sensor.value / quantity.prometheus.divisor, 5)
    for level, value in sensor.levels or ():
        if value is not None:
            yield "sensor_level", part | {"quantity": sensor.quantity, "level": level}, value


def _driver_series(part: str, gpu: views.Gpu) -> _Series:
    which = {"part": part, "uuid": gpu.uuid or gpu.pci or ""}
    yield "gpu_info", which | {"name": gpu.name or "", "pci": gpu.pci or ""}, 1
    if gpu.clock is not None:
        yield "gpu_clock_hertz", which, gpu.clock * 1e6
    if gpu.utilization is not None:
        yield "gpu_utilization_ratio", which, gpu.utilization / 100
    if gpu.held_by:
        yield "gpu_held", which | {"by": gpu.held_by}, 1


def _series(board: views.Board) -> _Series:
    yield "up", {}, board.connected
    if not board.connected:
        return
    yield "board_info", {"id": board.id, "version": board.firmware.version}, 1
    for state in get_args(Power):
        yield "power_state", {"state": state}, state == board.power
    for state in get_args(views.Health):
        yield "health", {"state": state}, state == board.health
    for name, facts in board.parts.items():
        if facts.fitted:
            yield "part_info", {"part": name, "kind": facts.kind}, 1
    for name, sensor in board.sensors.items():
        yield from _sensor_series(name, sensor)
    for part, gpu in board.gpus.items():
        yield from _driver_series(part, gpu)
    if (total := board.total_power).watts is not None:
        yield "board_power_watts", {"basis": str(total.basis)}, total.watts
    for name, zone in board.zones.items():
        if zone.temperature is not None:
            yield "zone_temperature_celsius", {"zone": name}, zone.temperature
    for part, fuse in board.fuses.items():
        if fuse != "unknown":
            yield "fuse_ok", {"part": part}, fuse == "ok"
    for part, leak in board.leaks.items():
        if leak != "unknown":
            yield "leak", {"part": part}, leak == "wet"
    if board.power_control and board.power_control.relay:
        yield "relay_open", {}, board.power_control.relay == "open"
    for port in board.switch.ports if board.switch else ():
        yield "pcie_link_lanes", {"port": str(port.port)}, port.width
        if port.generation:
            yield "pcie_link_generation", {"port": str(port.port)}, port.generation
    yield from link_health.series(board.switch)
    for fault in board.faults:
        yield "fault", {"part": fault.part, "kind": fault.kind, "severity": fault.severity}, 1


def _gpu_series(gpu: GpuView) -> Iterator[tuple[str, dict[str, str], float | None]]:
    yield "gpu_power_limit_watts", {}, gpu.power_limit
    yield "gpu_ecc_errors_total", {"kind": "corrected"}, gpu.ecc_corrected
    yield "gpu_ecc_errors_total", {"kind": "uncorrected"}, gpu.ecc_uncorrected
    for reason in set(gpu.throttle or ()):
        yield "gpu_throttled", {"reason": reason}, 1


def _metric(name: str, text: str) -> Metric:
    family = name.removesuffix("_total")
    return Metric(f"sxmctl_{family}", text, "gauge" if family == name else "counter")


class _Collector:
    def __init__(self, boards: list[views.Board], gpus: list[GpuView]) -> None:
        self._gpus = gpus
        self._boards = boards

    def collect(self) -> Iterable[Metric]:
        of_sensors = {q.prometheus.name: q.prometheus.help for q in quantities.BY_NAME.values()}
        metrics = {name: _metric(name, text) for name, text in (_HELP | of_sensors).items()}
        for board in self._boards:
            for name, labels, value in _series(board):
                metrics[name].add_sample(f"sxmctl_{name}", {"board": board.name} | labels, value)
        totals = totals_of(self._boards)
        if totals.watts is not None:
            metrics["total_power_watts"].add_sample("sxmctl_total_power_watts", {}, totals.watts)
            partial = metrics["total_power_partial"]
            partial.add_sample("sxmctl_total_power_partial", {}, totals.partial)
        away = {board.name for board in self._boards if not board.connected}
        for gpu in (each for each in self._gpus if each.board not in away):
            which = {"board": gpu.board or "", "part": gpu.part or "", "uuid": gpu.uuid or gpu.key}
            for name, labels, count in _gpu_series(gpu):
                if count is not None:
                    metrics[name].add_sample(f"sxmctl_{name}", which | labels, count)
        return [metric for metric in metrics.values() if metric.samples]


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(daemon: Daemon) -> PlainTextResponse:
    boards = [board.view() for board in daemon.fleet.shown()]
    body = generate_latest(_Collector(boards, list_gpus(daemon.gpus)))
    return PlainTextResponse(body, media_type="text/plain; version=0.0.4")


class MetricsCache:
    """In front of the app, it repeats the last /metrics until there is something new to say."""

    def __init__(self, app: ASGIApp, fleet: Fleet) -> None:
        self._app = app
        self._fleet = fleet
        self._made_from: object = None
        self._made_at = 0.0
        self._reply: list[Message] = []

    async def __call__(self, request: Scope, receive: Receive, send: Send) -> None:
        if (request["method"], request["path"]) != ("GET", "/metrics"):
            await self._app(request, receive, send)
            return
        now, boards = time.monotonic(), self._fleet.shown()
        inputs = [
            (
                (b.snapshot, b.gpus) if isinstance(b, BoardState) else b.readings,
                (b.connected, b.name, b.timeline.findings.active),
            )
            for b in boards
        ]
        if inputs != self._made_from or now - self._made_at > _OLDEST_S:
            reply: list[Message] = []

            async def keep(message: Message) -> None:
                reply.append(message)

            await self._app(request, receive, keep)
            self._reply, self._made_from, self._made_at = reply, inputs, now
        for message in self._reply:
            await send(message)
