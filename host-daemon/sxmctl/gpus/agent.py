"""Reads the GPUs, hands that to the daemon, and applies the caps that come back."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from sxmctl.errors import SxmError
from sxmctl.gpus.messages import FeedReply, GpuCaps, GpuReading, same_watts
from sxmctl.gpus.repeating import repeating
from sxmproto.messages import FEED_QUANTITIES

log = logging.getLogger(__name__)

_STALE_S = 2.0
_PERIOD_S, _NO_DRIVER_PERIOD_S = 1.0, 5.0
_TOO_SLOW = "the driver is too slow for its readings to be used"


class DriverError(Exception):
    pass


class Driver(Protocol):
    """Reads and caps the GPUs. Each method may raise DriverError, or hang."""

    def prepare(self) -> None: ...

    def read(self) -> list[GpuReading]: ...

    def set_power(self, uuid: str, watts: float) -> None: ...

    def set_clock(self, uuid: str, megahertz: int) -> None: ...


class Agent:
    def __init__(
        self,
        driver: Driver,
        deliver: Callable[[list[GpuReading]], FeedReply],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.problem: str | None = None
        self.driver_problem: str | None = None  # why the driver did not answer, the last time
        self._driver = driver
        self._deliver = deliver
        self._clock = clock
        self._is_slow = False
        self._clock_caps: dict[str | None, int] = {}
        self._awake_clocks: dict[str, int] = {}  # of the GPUs that are at the idle clock
        self._errors: dict[str | None, str] = {}
        self._unsent_xids: dict[str | None, int] = {}

    def running(self) -> AbstractContextManager[None]:
        def paced_step() -> float:
            began = self._clock()
            period_s = _PERIOD_S if self.step() else _NO_DRIVER_PERIOD_S
            return max(began + period_s - self._clock(), _PERIOD_S / 10)

        return repeating("gpus", paced_step, self._clock, self.wake)

    def step(self) -> bool:
        """Reads, delivers and applies once. Returns False if the driver did not answer."""
        try:
            self._report(self._feed())
        except DriverError as error:
            self._clock_caps, self.driver_problem = {}, str(error)
            self._report(f"no GPU readings from this host: {error}")
            return False
        except SxmError as error:
            self.wake()
            self._report(str(error))
        except Exception as error:  # the fans depend on the next reading
            self.wake()
            self._report(f"unexpected {error!r}")
        return True

    def wake(self) -> None:
        """Lifts each idle clock. With no daemon to see a GPU wake, it would stay that slow."""
        for uuid, cap in self._awake_clocks.items():
            if self._clock_caps.get(uuid) != cap:
                self._set_clock(uuid, cap)

    def _feed(self) -> str | None:
        self._driver.prepare()
        began = self._clock()
        readings, self.driver_problem = self._driver.read(), None
        self._unsent_xids = {
            each.uuid: each.xid for each in readings if each.xid
        } | self._unsent_xids
        was_slow, self._is_slow = self._is_slow, self._clock() - began > _STALE_S
        if self._is_slow:
            if not was_slow:
                return _TOO_SLOW
            # They are still sent, without their measurements, so that the caps come back.
            readings = [each.model_copy(update=dict.fromkeys(FEED_QUANTITIES)) for each in readings]
        present = {each.uuid: each for each in readings if not each.lost}
        # A GPU that comes back has lost its clock cap.
        self._clock_caps = {uuid: cap for uuid, cap in self._clock_caps.items() if uuid in present}
        for each in readings:
            each.xid, each.cap_error = self._unsent_xids.get(each.uuid), self._errors.get(each.uuid)
            each.clock_cap = self._clock_caps.get(each.uuid)
        reply = self._deliver(readings)
        self._unsent_xids, self._errors = {}, {}
        self._awake_clocks = {
            each.uuid: each.awake_clock for each in reply.caps if each.awake_clock is not None
        }
        for caps in reply.caps:
            if caps.uuid in present:
                self._apply(caps, present[caps.uuid])
        if self._is_slow:
            return _TOO_SLOW
        return reply.ignored[0] if reply.ignored and not reply.accepted else None

    def _apply(self, caps: GpuCaps, now: GpuReading) -> None:
        if caps.watts is not None and not same_watts(caps.watts, now.power_limit):
            self._try(caps.uuid, lambda: self._driver.set_power(caps.uuid, caps.watts or 0))
        if caps.clock is not None and (caps.clock != now.clock_cap or now.outruns(caps.clock)):
            self._set_clock(caps.uuid, caps.clock)

    def _set_clock(self, uuid: str, cap: int) -> None:
        if self._try(uuid, lambda: self._driver.set_clock(uuid, cap)):
            self._clock_caps[uuid] = cap

    def _try(self, uuid: str, change: Callable[[], None]) -> bool:
        try:
            change()
        except DriverError as error:
            self._errors[uuid] = str(error)
            return False
        return True

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            log.info("%s", problem or "the GPU readings are getting through")
        self.problem = problem
