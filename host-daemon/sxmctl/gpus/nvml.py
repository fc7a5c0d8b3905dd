"""NVIDIA's driver, through NVML. Any call may hang, so only the agent's own thread comes here.

Source: nvidia-ml-py 13.620, for the calls, their units and their errors.
Unconfirmed: no real driver has answered this code. A power cap is read back, and a clock cap is
checked against the running clock, in every reading.
"""

import contextlib
import ctypes
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pynvml

from sxmctl.config import pci_address
from sxmctl.gpus.agent import DriverError
from sxmctl.gpus.messages import UNLOCKED, GpuReading
from sxmctl.gpus.nvlinks import number_islands
from sxmproto import curve

KERNEL_GPUS = Path("/proc/driver/nvidia/gpus")

_REOPEN_S = 30.0
_REOPEN_WITH_NONE_S = 10.0
_LONGEST_REOPEN_S = 3600.0
_SLOW_START_S = 1.0
_EVENTS_A_READING = 32
_GONE = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_NOT_FOUND)
_DRIVER_GONE = (
    pynvml.NVML_ERROR_UNINITIALIZED,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED,
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
)
_NEVER_ANSWERED = (
    pynvml.NVML_ERROR_NOT_SUPPORTED,
    pynvml.NVML_ERROR_INVALID_ARGUMENT,
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND,
)
_THROTTLES = {
    pynvml.nvmlClocksThrottleReasonSwPowerCap: "power-cap",
    pynvml.nvmlClocksThrottleReasonHwSlowdown: "slowdown",
    pynvml.nvmlClocksThrottleReasonSwThermalSlowdown: "thermal",
    pynvml.nvmlClocksThrottleReasonHwThermalSlowdown: "thermal-slowdown",
    pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown: "power-brake",
}
_MAX_MILLIWATTS = 2_000_000
_NOT_INSTALLED = "NVIDIA's driver is not installed (libnvidia-ml.so.1 was not found)"


def _ask(call: Callable[..., Any], *arguments: object) -> Any:
    """Makes a call, and returns None if it fails. It raises only if the driver has gone."""
    try:
        return call(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _DRIVER_GONE:
            raise
        return None


def _celsius(value: int | None) -> int | None:
    """Returns None for an impossible temperature. A GPU with no memory sensor reads 0."""
    return value if value and 0 < value * 1000 <= curve.HOTTEST else None


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None or milliwatts > _MAX_MILLIWATTS else milliwatts / 1000


def _die_temperature(handle: Any) -> Any:
    """Returns °C, None or the NVMLError. This call alone tells whether the GPU is there."""
    try:
        return _celsius(pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU))
    except pynvml.NVMLError as error:
        if error.value in _DRIVER_GONE:
            raise
        return None if error.value == pynvml.NVML_ERROR_NOT_SUPPORTED else error


def _memory_temperature(handle: Any) -> int | None:
    fields = _ask(pynvml.nvmlDeviceGetFieldValues, handle, [pynvml.NVML_FI_DEV_MEMORY_TEMP])
    is_valid = fields is not None and fields[0].nvmlReturn == pynvml.NVML_SUCCESS
    return _celsius(fields[0].value.uiVal) if is_valid else None


def _ecc(handle: Any, kind: int) -> Any:
    return _ask(pynvml.nvmlDeviceGetTotalEccErrors, handle, kind, pynvml.NVML_VOLATILE_ECC)


def _percent(value: int) -> int | None:
    return value if value <= 100 else None


def _threshold(which: int) -> Callable[[Any], int | None]:
    return lambda handle: _celsius(pynvml.nvmlDeviceGetTemperatureThreshold(handle, which))


def _lowest_clock(handle: Any) -> int | None:
    """Returns the lowest that goes with the fastest memory clock, which is a V100's only one."""
    if not (memory := pynvml.nvmlDeviceGetSupportedMemoryClocks(handle)):
        return None
    clocks: list[int] = pynvml.nvmlDeviceGetSupportedGraphicsClocks(handle, max(memory))
    return min(clocks, default=0) or None


def _highest_clock(handle: Any) -> int | None:
    return pynvml.nvmlDeviceGetMaxClockInfo(handle, pynvml.NVML_CLOCK_GRAPHICS) or None


_CONSTANTS: dict[str, Callable[[Any], int | None]] = {
    "clock_min": _lowest_clock,
    "clock_max": _highest_clock,
    "temperature_limit": _threshold(pynvml.NVML_TEMPERATURE_THRESHOLD_GPU_MAX),
    "memory_temperature_limit": _threshold(pynvml.NVML_TEMPERATURE_THRESHOLD_MEM_MAX),
    "temperature_slowdown": _threshold(pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN),
    "temperature_shutdown": _threshold(pynvml.NVML_TEMPERATURE_THRESHOLD_SHUTDOWN),
}


def _read_constants(handle: Any, known: GpuReading) -> None:
    """Sets those that `known` lacks. One whose call fails by chance is asked for again."""
    for name in _CONSTANTS.keys() - known.model_fields_set:
        try:
            setattr(known, name, _CONSTANTS[name](handle))
        except pynvml.NVMLError as error:
            if error.value in _NEVER_ANSWERED:
                setattr(known, name, None)


def _measure(handle: Any) -> dict[str, Any]:
    busy = _ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
    reasons = _ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
    limits = _ask(pynvml.nvmlDeviceGetPowerManagementLimitConstraints, handle)
    lowest, highest = limits or (None, None)
    throttle = [name for bit, name in _THROTTLES.items() if (reasons or 0) & bit]
    return {
        "memory_temperature": _memory_temperature(handle),
        "power": _watts(_ask(pynvml.nvmlDeviceGetPowerUsage, handle)),
        "throttle": None if reasons is None else throttle,
        "ecc_corrected": _ecc(handle, pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
        "ecc_uncorrected": _ecc(handle, pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
        "power_limit": _watts(_ask(pynvml.nvmlDeviceGetPowerManagementLimit, handle)),
        "power_limit_min": _watts(lowest),
        "power_limit_max": _watts(highest),
        "power_limit_default": _watts(
            _ask(pynvml.nvmlDeviceGetPowerManagementDefaultLimit, handle)
        ),
        "clock": _ask(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_GRAPHICS),
        "utilization": None if busy is None else _percent(busy.gpu),
        "memory_utilization": None if busy is None else _percent(busy.memory),
    }


def _pointer(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value


def _kernels_gpus() -> set[str] | None:
    """Returns the PCI addresses of the kernel driver's GPUs, or None if it does not tell."""
    try:
        return {path.name for path in KERNEL_GPUS.iterdir()}
    except OSError:
        return None


class Nvml:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._is_open = False
        self._due_at = 0.0
        self._reopen_s = _REOPEN_S
        self._answering = 0
        self._kernels: set[str] | None = None
        self._devices: dict[str, tuple[Any, GpuReading]] = {}
        self._xids: dict[str, int] = {}
        self._events: Any = None

    def prepare(self) -> None:
        """Opens NVML, or reopens it if that is due: it lists the GPUs only as it starts."""
        with self._closing_on_error():
            if self._is_open and self._should_reopen():
                self._take_xids()
                self._close()
            if not self._is_open:
                self._open()

    def read(self) -> list[GpuReading]:
        """Reads every GPU. One is lost if the driver says so, or if it fails and others answer."""
        with self._closing_on_error():
            self._take_xids()
            dies = {uuid: _die_temperature(each[0]) for uuid, each in self._devices.items()}
            errors = [die for die in dies.values() if isinstance(die, pynvml.NVMLError)]
            self._answering = len(dies) - len(errors)
            if errors and not self._answering and not any(e.value in _GONE for e in errors):
                raise errors[0]
            return [self._reading(uuid, die) for uuid, die in dies.items()]

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except pynvml.NVMLError as error:
            self._close()
            if error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
                raise DriverError(_NOT_INSTALLED) from None
            raise DriverError(f"NVML: {error}") from None

    def _should_reopen(self) -> bool:
        """True if the kernel has a new GPU, and now and then while one may be missing."""
        now, earlier, self._kernels = self._clock(), self._kernels, _kernels_gpus()
        if self._kernels is not None:
            if self._kernels - (earlier or set()):
                return True
            if self._answering >= max(len(self._kernels), len(self._devices), 1):
                self._reopen_s = _REOPEN_S
                self._due_at = now + self._reopen_s
        if not self._answering:
            self._due_at = min(self._due_at, now + _REOPEN_WITH_NONE_S)
        return now > self._due_at

    def set_power(self, uuid: str, watts: float) -> None:
        self._set(pynvml.nvmlDeviceSetPowerManagementLimit, uuid, round(watts * 1000))

    def set_clock(self, uuid: str, megahertz: int) -> None:
        if megahertz == UNLOCKED:
            self._set(pynvml.nvmlDeviceResetGpuLockedClocks, uuid)
        else:
            self._set(pynvml.nvmlDeviceSetGpuLockedClocks, uuid, 0, megahertz)

    def _set(self, call: Callable[..., None], uuid: str, *values: int) -> None:
        try:
            call(self._devices[uuid][0], *values)
        except pynvml.NVMLError_NoPermission:
            raise DriverError("setting a cap needs root") from None
        except pynvml.NVMLError as error:
            raise DriverError(f"NVML: {error}") from None

    def _open(self) -> None:
        """Starts NVML. A slow start holds up the feed, so the next one is then put off longer."""
        began, self._kernels = self._clock(), _kernels_gpus()
        pynvml.nvmlInit()
        self._is_open, self._events = True, _ask(pynvml.nvmlEventSetCreate)
        for index in range(pynvml.nvmlDeviceGetCount()):
            with contextlib.suppress(pynvml.NVMLError):  # one failed GPU must not hide the rest
                self._add(pynvml.nvmlDeviceGetHandleByIndex(index), index)
        islands = number_islands({str(gpu.pci): handle for handle, gpu in self._devices.values()})
        for _, gpu in self._devices.values():
            gpu.island = islands.get(str(gpu.pci))
        was_slow = self._clock() - began > _SLOW_START_S
        self._reopen_s = min(4 * self._reopen_s, _LONGEST_REOPEN_S) if was_slow else _REOPEN_S
        self._due_at = self._clock() + self._reopen_s

    def _add(self, handle: Any, index: int) -> None:
        uuid = pynvml.nvmlDeviceGetUUID(handle)
        pci = pci_address(pynvml.nvmlDeviceGetPciInfo(handle).busId)
        name = pynvml.nvmlDeviceGetName(handle)
        self._devices[uuid] = handle, GpuReading(uuid=uuid, pci=pci, name=name, index=index)
        if self._events is not None:
            wanted = pynvml.nvmlEventTypeXidCriticalError
            pynvml.nvmlDeviceRegisterEvents(handle, wanted, self._events)

    def _close(self) -> None:
        if self._events is not None:
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlEventSetFree(self._events)
        if self._is_open:
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlShutdown()
        self._is_open, self._events, self._devices = False, None, {}

    def _take_xids(self) -> None:
        """Collects Xid errors, and keeps each GPU's first, since later ones follow from it."""
        uuids = {_pointer(handle): uuid for uuid, (handle, _) in self._devices.items()}
        with contextlib.suppress(pynvml.NVMLError):  # a time-out, once there are no more
            for _ in range(_EVENTS_A_READING if self._events is not None else 0):
                event = pynvml.nvmlEventSetWait(self._events, 0)
                if uuid := uuids.get(_pointer(event.device)):
                    self._xids.setdefault(uuid, event.eventData)

    def _reading(self, uuid: str, die: Any) -> GpuReading:
        handle, known = self._devices[uuid]
        if isinstance(die, pynvml.NVMLError):
            values = {"lost": die.value in _GONE or self._answering > 0}
        else:
            _read_constants(handle, known)
            values = {"temperature": die} | _measure(handle)
        return known.model_copy(update=values | {"xid": self._xids.pop(uuid, None)})
