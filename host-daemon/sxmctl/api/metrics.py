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
from sxmctl.state import views
from sxmctl.state.fleet import Fleet

router = APIRouter()

_OLDEST_S = 0.25  # with no board to poll, the GPUs' series still change

# By quantity: the metric, what to divide the sensor's value by, and the help text.
_SENSOR_METRICS = {
    "temperature": ("temperature_celsius", 1, "Temperature of the part; for a GPU, of its die."),
    "memory_temperature": ("memory_temperature_celsius", 1, "Temperature of the GPU's memory."),
    "heatsink_temperature": ("heatsink_temperature_celsius", 1, "Temperature of the heatsink."),
    "voltage": ("voltage_volts", 1, "Voltage of the part's rail."),
    "current": ("current_amperes", 1, "Current into the part."),
    "power": ("power_watts", 1, "Power drawn by the part."),
    "energy": (
        "energy_joules_total",
        1,
        "Energy used by the GPU in all; it goes on across reboots.",
    ),
    "speed": ("fan_speed_rpm", 1, "Measured fan speed."),
    "duty": ("fan_duty_ratio", 100, "Commanded fan duty, from 0 to 1."),
}
_HELP = {
    "up": "Whether the board answers.",
    "board_info": "The board's id and firmware version.",
    "power_state": "1 for the board's power state, 0 for the others.",
    "health": "1 for the board's health, 0 for the others.",
    "fuse_ok": "0 if the part's fuse has blown or its hot-swap controller has tripped.",
    "pcie_link_lanes": "Lanes that the switch port's link has trained to; 0 with it down.",
    "pcie_link_generation": "PCIe generation of the link, which is lower at idle.",
    "gpu_power_limit_watts": "The power cap that the driver enforces.",
    "gpu_throttled": "1 while the GPU lowers its clock for that reason.",
    "gpu_ecc_errors_total": "Memory errors since the driver was loaded.",
    "fault": "1 while the fault is active.",
} | {name: text for name, _, text in _SENSOR_METRICS.values()}


def _series(board: views.Board) -> Iterator[tuple[str, dict[str, str], float]]:
    yield "up", {}, board.connected
    if not board.connected:
        return
    yield "board_info", {"id": board.id, "version": board.firmware.version}, 1
    for state in get_args(Power):
        yield "power_state", {"state": state}, state == board.power
    for state in get_args(views.Health):
        yield "health", {"state": state}, state == board.health
    for name, sensor in board.sensors.items():
        part, _, quantity = name.partition(".")
        if sensor.value is not None and quantity in _SENSOR_METRICS:
            metric, divisor, _ = _SENSOR_METRICS[quantity]
            yield metric, {"part": part}, round(sensor.value / divisor, 5)
    for part, fuse in board.fuses.items():
        if fuse != "unknown":
            yield "fuse_ok", {"part": part}, fuse == "ok"
    for port in board.switch.ports if board.switch else ():
        yield "pcie_link_lanes", {"port": str(port.port)}, port.width
        if port.generation:
            yield "pcie_link_generation", {"port": str(port.port)}, port.generation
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
        metrics = {name: _metric(name, text) for name, text in _HELP.items()}
        for board in self._boards:
            for name, labels, value in _series(board):
                metrics[name].add_sample(f"sxmctl_{name}", {"board": board.name} | labels, value)
        away = {board.name for board in self._boards if not board.connected}
        for gpu in (each for each in self._gpus if each.board not in away):
            which = {"board": gpu.board or "", "part": gpu.part or "", "uuid": gpu.uuid or gpu.key}
            for name, labels, count in _gpu_series(gpu):
                if count is not None:
                    metrics[name].add_sample(f"sxmctl_{name}", which | labels, count)
        return [metric for metric in metrics.values() if metric.samples]


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(daemon: Daemon) -> PlainTextResponse:
    boards = [board.view() for board in daemon.fleet.listed()]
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
        now, boards = time.monotonic(), self._fleet.listed()
        inputs = [(b.snapshot, b.connected, b.name, b.timeline.findings.active) for b in boards]
        if inputs != self._made_from or now - self._made_at > _OLDEST_S:
            reply: list[Message] = []

            async def keep(message: Message) -> None:
                reply.append(message)

            await self._app(request, receive, keep)
            self._reply, self._made_from, self._made_at = reply, inputs, now
        for message in self._reply:
            await send(message)
