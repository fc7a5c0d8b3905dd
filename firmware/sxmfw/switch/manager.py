"""Watches the switch, and runs the host's tasks and the programmer in the loop's spare time."""

from sxmfw.common.errors import ChipError, RefusalError
from sxmfw.switch import journal
from sxmfw.switch.pex87xx import Pex87xx, SilentError
from sxmfw.switch.programmer import PERST, POWER_CYCLE, Programmer
from sxmproto import switch_chips
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import system
from sxmproto.messages import whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sxmfw.faults.table import FaultTable
    from sxmfw.switch.programmer import Live, Steps

_POLL_MS = 1000
_TICK_MS = 100  # a wait may begin just before a tick, which counts in full
_LOAD_MS = 500  # after a reset, for the image to load
_SILENT_MS = 10_000
_TRAINING_MS = 5000
_LONGEST_BACKOFF_MS = 600_000  # each try at a failing EEPROM wears it


class Switch:
    def __init__(
        self,
        connect: "Callable[[int], Any]",
        store: "Any",
        address: int,
        address_width: int | None,
        links: "list[dict[str, Any]]",
    ) -> None:
        """`connect` gives the device at an address, or None where another chip is."""
        self.image = b""
        self._connect = connect
        self._chip = Pex87xx(connect(address))
        self._programmer = Programmer(
            self._chip, store, address_width and whole_number(address_width, 1, 3)
        )
        self._journal = self._programmer.journal
        self._links = [(int(e["port"]), int(e["lanes"]), str(e["to"])) for e in links]
        self._narrow_ms = {port: 0 for port, _, _ in self._links}
        self._live: Live | None = None
        self._name: str | None = None
        self._error = "the switch has not been read yet"
        self._trouble = ""  # why the writing that is due does not get done
        self._task: dict[str, Any] | None = None
        self._request: tuple[dict[str, Any], bytes] | None = None
        self._steps: Steps | None = None
        self._in_reset: bool | None = None
        self._may_write = True
        self._wait_ms = self._poll_ms = self._up_ms = self._silent_ms = 0
        self._backoff_ms = self._retry_ms = 0

    @property
    def writing(self) -> bool:
        """True while the EEPROM is being written, which includes each new try of a stuck write."""
        resting = self._trouble and self._retry_ms
        return self._journal.write_is_due and self._live is not None and not resting

    @property
    def unproven(self) -> bool:
        """True if the last change may still have to be finished or undone."""
        return self._journal.phase in journal.UNPROVEN

    @property
    def interrupted(self) -> bool:
        """True if a write waits for the switch, and nothing says yet that it cannot go on."""
        return self._journal.write_is_due and not self._trouble and self._silent_ms < _SILENT_MS

    @property
    def up_to_date(self) -> bool:
        """Nothing more will come of waiting."""
        waiting = self._programmer.awaits_an_answer and self._live is None and not self._trouble
        return self._steps is None and not self.writing and not waiting

    def request(self, request: "dict[str, Any]", image: bytes) -> None:
        """Starts a task: `read`, `scan`, or `write` with the image."""
        name = request["task"]
        if name not in ("read", "scan", "write"):
            raise ValueError("no such task")
        if request.setdefault("width", None) is not None:
            whole_number(request["width"], 1, 3)
        whole_number(request.setdefault("least", 0), 0, switch_chips.MAX_IMAGE_SIZE)
        whole_number(request.setdefault("start", 0), 0, switch_chips.MAX_PART_SIZE - 4)
        if name == "write":
            journal.check_plan(request["plan"])
            whole_number(request["base_size"], 4, switch_chips.MAX_IMAGE_SIZE)
            if not (image and image[0] == switch_chips.SIGNATURE and request["base_crc32"] >= 0):
                raise ValueError("not an image")
        if self._request or (self.writing and not self._trouble):
            raise RefusalError(system.TEXT_BUSY, "the switch is busy with another task; try again")
        self._request, self._poll_ms, self._programmer.progress = (request, image), 0, 0
        self.image = b""
        self._task = {"name": name, "state": "running", "error": ""}

    def tick(self, elapsed_ms: int, powered: bool, in_reset: bool | None) -> None:
        """`in_reset` is None where nothing shows it."""
        self._in_reset = in_reset
        self._wait_ms = max(0, self._wait_ms - elapsed_ms)
        self._poll_ms = max(0, self._poll_ms - elapsed_ms)
        self._retry_ms = max(0, self._retry_ms - elapsed_ms)
        self._up_ms = 0 if in_reset else min(self._up_ms + elapsed_ms, _LOAD_MS)
        silent = not in_reset and self._live is None
        self._silent_ms = min(self._silent_ms + elapsed_ms, _SILENT_MS) if silent else 0
        if in_reset:
            self._saw_reset(PERST if powered else POWER_CYCLE)
            self._error = "the switch is in reset: the board or its host is off"
        for port, lanes, _ in self._links:
            if self._live and self._live.trained.get(port, 0) < lanes:
                self._narrow_ms[port] = min(self._narrow_ms[port] + elapsed_ms, _TRAINING_MS)
            else:
                self._narrow_ms[port] = 0
        if in_reset and self._steps is None:
            self._live = None
        due = not self._poll_ms and (self._request or self._up_ms == _LOAD_MS)
        if self._steps is None and due:
            self._steps, self._poll_ms = self._round(), _POLL_MS

    def _saw_reset(self, kind: int) -> None:
        self._programmer.reset_seen = max(self._programmer.reset_seen, kind)
        self._backoff_ms = self._retry_ms = self._poll_ms = 0

    def work(self, may_write: bool = True) -> bool:
        """Does a few transfers or one flash write, if there is any to do.

        Without `may_write`, no write to the EEPROM begins.
        """
        self._may_write = may_write
        if self._steps is None or self._wait_ms:
            return False
        try:
            wait_ms = next(self._steps)
            self._wait_ms = wait_ms and wait_ms + _TICK_MS
        except StopIteration:
            self._steps = None
        return True

    def _round(self) -> "Steps":
        if self._request:
            yield from self._run_task(*self._request)
        try:
            yield from self._keep_up()
        except SilentError:
            pass  # the next round goes on from here
        except (ChipError, OSError, ValueError, MemoryError) as error:
            # One failure may be bad luck on the bus, or with the flash.
            if self._backoff_ms or not (type(error) is ChipError or isinstance(error, OSError)):
                self._trouble = str(error) or "out of memory"
            self._backoff_ms = min(2 * self._backoff_ms + _POLL_MS, _LONGEST_BACKOFF_MS)
            self._retry_ms = self._backoff_ms

    def _look(self, twice: bool) -> "Any":
        programmer = self._programmer
        try:
            self._live = yield from (programmer.look_twice() if twice else programmer.look())
        except ChipError as error:
            self._live = None
            if not self._in_reset:
                self._error = str(error)
            if self._in_reset is None and isinstance(error, SilentError):
                programmer.reset_seen = max(programmer.reset_seen, PERST)
            raise
        finally:
            self._name = self._chip.name
        return self._live

    def _keep_up(self) -> "Steps":
        programmer = self._programmer
        if self._silent_ms == _SILENT_MS and programmer.awaits_an_answer and not self._retry_ms:
            yield from self._journal.move_to(journal.UNVERIFIED)
        try:
            live = yield from self._look(False)
        except ChipError:
            return
        if not self._retry_ms:
            if self._up_ms == _LOAD_MS:
                yield from programmer.judge(live)
            if self._may_write:
                yield from programmer.resume()
                self._trouble, self._backoff_ms = "", 0

    def _run_task(self, request: "dict[str, Any]", image: bytes) -> "Steps":
        programmer = self._programmer
        task = {"name": request["task"], "state": "done", "error": ""}
        try:
            if request["task"] == "scan":
                from sxmfw.switch.scan import scan  # rare, and the heap is small

                task["found"] = yield from scan(self._connect, lambda: self._in_reset)
            elif request["task"] == "read":
                live = yield from self._look(True)
                width = yield from programmer.find_width(live, request["width"])
                # With no width, one byte is enough to see that it is blank.
                self.image = yield from programmer.read(
                    width or 1, request["start"], request["least"]
                )
                task["chip"], task["live"] = self._name, self._describe(live, width)
            else:
                yield from programmer.begin((yield from self._look(True)), image, request)
                self._backoff_ms = self._retry_ms = 0
                self._trouble = ""
        except (ChipError, OSError, ValueError, MemoryError) as failure:
            task["state"] = "failed"
            task["error"] = self._error if self._live is None else str(failure) or "out of memory"
        self._task, self._request = task, None

    def _width_of(self, number: int) -> int:
        return self._live.trained.get(number, 0) if self._live else 0

    def report(self, faults: "FaultTable", runs: "Callable[[str], bool]") -> None:
        phase, reason = self._journal.phase, self._journal.record.get("reason", "")
        if phase == journal.UNVERIFIED:
            faults.observe("switch", kinds.SWITCH_UNVERIFIED)
        elif self._silent_ms == _SILENT_MS and not self._programmer.awaits_an_answer:
            faults.observe("switch", kinds.SWITCH_LOST, self._error)
        if self._trouble:
            faults.observe("switch", kinds.SWITCH_WRITE_FAILED, self._trouble)
        if self._journal.unreadable:
            faults.observe("switch", kinds.SWITCH_JOURNAL_INVALID)
        live = self._live
        rejected = live and self._programmer.runs_a_rejected_image(live)
        if rejected and phase == journal.ROLLED_BACK:
            faults.observe("switch", kinds.SWITCH_ROLLED_BACK, str(reason))
        for port, lanes, part in self._links:
            if self._narrow_ms[port] and part != "host" and not runs(part):
                self._narrow_ms[port] = 0
            elif rejected and live and live.widths.get(port, 0) < lanes:
                self._narrow_ms[port] = 0  # the split is the cause, and a power cycle the cure
            elif self._narrow_ms[port] == _TRAINING_MS:
                detail = f"port {port} is x{self._width_of(port)}, wired as x{lanes}"
                faults.observe("switch" if part == "host" else part, kinds.LINK_NARROW, detail)

    def _describe(self, live: "Live", width: int | None) -> "dict[str, Any]":
        return {
            "load_result": live.load_result,
            "address_width": width,
            "rejected": self._programmer.runs_a_rejected_image(live),
            "splits": live.splits,
            "upstream": live.upstream,
            "ports": live.ports,
        }

    def facts(self) -> object:
        """What can change in its state without a command. Each poll compares it."""
        return self.state()

    def state(self) -> "dict[str, Any]":
        live, record = self._live, self._journal.record
        return {
            "chip": self._name,
            "error": "" if live else self._error,
            "live": live and self._describe(live, self._programmer.known_width(live)),
            "phase": self._journal.phase,
            "reason": self._trouble or str(record.get("reason", "")),
            "stuck": bool(self._trouble),
            "progress": self._programmer.progress,
            "task": self._task,
        }
