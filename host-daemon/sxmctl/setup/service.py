"""Runs one `setup` at a time in a thread, and keeps what it found until that is stored."""

import logging
import threading
import time
from collections.abc import Mapping

from sxmctl.errors import ConflictError, NotFoundError, SxmError
from sxmctl.gpus.service import GpuService
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.setup.findings import Findings, Search
from sxmctl.setup.lease import require_same_boot
from sxmctl.setup.messages import Setup
from sxmctl.setup.proposal import propose
from sxmctl.setup.store import store

log = logging.getLogger(__name__)

_ABANDONED_S = 5.0  # with no client asking how it goes, as after the command was killed


class _CancelledError(Exception):
    pass


class SetupService:
    def __init__(self, gpus: GpuService, operation_lock: OperationLock) -> None:
        self._gpus, self._operation_lock = gpus, operation_lock
        self._lock = threading.Lock()  # for every change that a client asks for
        self._status: Setup | None = None
        self._findings: Findings | None = None
        self._thread: threading.Thread | None = None
        self._cancelled = threading.Event()
        self._asked_at = 0.0

    def status(self) -> Setup:
        """Asking is what keeps a run going."""
        self._asked_at = time.monotonic()
        if self._status is None:
            raise NotFoundError("no setup has run since the daemon started")
        return self._status

    def _update(self, **changes: object) -> None:
        assert self._status
        self._status = self._status.model_copy(update=changes)

    def start(self) -> Setup:
        with self._lock:
            if self._status and self._status.state == "running":
                raise ConflictError("a setup is already running", code="busy")
            search = Search(self._gpus, self._nap)
            self._cancelled.clear()
            self._status = Setup(
                state="running",
                step="starting",
                progress=0,
                seconds=0,
                seconds_left=0,
                reason="",
                result=None,
            )
            started = self.status()
            self._thread = threading.Thread(
                target=self._run, args=[search], name="setup", daemon=True
            )
            self._thread.start()
            return started

    def _nap(self, seconds: float) -> None:
        if self._cancelled.wait(seconds) or time.monotonic() - self._asked_at > _ABANDONED_S:
            raise _CancelledError

    def _report(self, step: str, gone_s: float, left_s: float) -> None:
        progress = min(int(100 * gone_s / (gone_s + left_s or 1)), 99)
        self._update(
            step=step, progress=progress, seconds=round(gone_s), seconds_left=round(left_s)
        )

    def _run(self, search: Search) -> None:
        try:
            self._findings = search.run(self._report)
            _, result = propose(self._findings, {})
            self._update(state="ready", step="", progress=100, seconds_left=0, result=result)
        except _CancelledError:
            self._update(state="cancelled")
        except SxmError as error:
            self._update(state="failed", reason=str(error))
        except Exception as error:  # the client must hear of it
            log.exception("setup failed")
            self._update(state="failed", reason=f"unexpected {error!r}")

    def cancel(self) -> None:
        """Returns once the fans are automatic again."""
        with self._lock:
            self._cancelled.set()
            if self._thread:
                self._thread.join()
            if self._status and self._status.state == "ready":
                self._update(state="cancelled", result=None)

    def _ready(self) -> Findings:
        if self.status().state != "ready" or not self._findings:
            raise ConflictError("no result is waiting to be stored; run the setup again")
        return self._findings

    def preview(self, answers: Mapping[str, str]) -> Setup:
        with self._lock:
            _, result = propose(self._ready(), answers)
            return self.status().model_copy(update={"result": result})

    def store(self, answers: Mapping[str, str]) -> Setup:
        with self._lock:
            proposals, result = propose(self._ready(), answers)
            if result.obstacle:
                raise ConflictError(result.obstacle, code="not-storable")
            for each in proposals:
                require_same_boot(each.board)
                self._gpus.connect(each.board.board)
            for index, each in enumerate(proposals):
                try:
                    note = store(each, self._gpus, self._operation_lock)
                except SxmError as error:
                    done = "".join(f"; {p.board.board.name} is set up" for p in proposals[:index])
                    raise type(error)(f"{error}{done}", code=error.code) from None
                result.notes += [note] if note else []
            self._update(state="stored", result=result)
            return self.status()
