"""What the firmware says about itself: its hello, its telemetry and its state."""

from array import array

from sxmfw import BUILD, VERSION, hal
from sxmfw.flash.boot_record import on_trial
from sxmproto import messages, telemetry
from sxmproto.messages import pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.controller import Controller

_WORDS_BEFORE = (messages.REPLY_SIZE + telemetry.PADDING) // 4


class Report:
    def __init__(self, controller: "Controller") -> None:
        self._controller = controller
        board = self._board = controller.board
        length = telemetry.HEADER_LENGTH + len(board.channels) + 2 * len(board.meters)
        length += len(board.cooling.zones)
        # The whole payload, since a poll must not make much garbage. The server fills in its ends.
        self._payload = array("i", [0] * (_WORDS_BEFORE + length + 1))
        self._numbers = memoryview(self._payload)[_WORDS_BEFORE:-1]
        self._last_facts: object = None

    def hello(self) -> bytes:
        return pack_json(
            {
                "product": messages.PRODUCT,
                "protocol": messages.PROTOCOL_VERSION,
                "version": VERSION,
                "implementation": hal.IMPLEMENTATION,
                "id": hal.unique_id().hex(),
                "boot_id": self._controller.boot_id,
                "build": BUILD,
                "slot": self._controller.launcher.slot,
            }
        )

    def note_change(self) -> None:
        """Call for each command, since it may change the state."""
        self._last_facts = None

    def telemetry(self) -> "array[int]":
        """Returns the values, and a revision that tells the host when to ask for the state."""
        numbers, faults, facts = self._numbers, self._controller.faults, self._facts()
        if facts != self._last_facts:
            self._last_facts = facts
            numbers[telemetry.REVISION] = (numbers[telemetry.REVISION] + 1) & 0xFFFFFF
        numbers[telemetry.LAST_EVENT] = faults.last_event
        numbers[telemetry.UPTIME_S] = faults.uptime.seconds
        numbers[telemetry.UPTIME_MS] = faults.uptime.ms
        end = telemetry.HEADER_LENGTH + len(self._board.channels)
        numbers[telemetry.HEADER_LENGTH : end] = self._controller.recorder.values
        self._copy_energy(numbers, end)
        self._copy_zones(numbers)
        return self._payload

    def _copy_energy(self, numbers: memoryview, at: int) -> None:
        for meter in self._board.meters:
            numbers[at] = meter.megajoules
            numbers[at + 1] = telemetry.MISSING if meter.millijoules is None else meter.millijoules
            at += 2

    def _copy_zones(self, numbers: memoryview) -> None:
        at = len(numbers) - len(self._board.cooling.zones)
        for zone in self._board.cooling.zones:
            numbers[at] = telemetry.MISSING if zone.temperature is None else zone.temperature
            at += 1

    def _facts(self) -> object:
        """All of the state that can change without a command, in a form quick to compare."""
        board, controller = self._board, self._controller
        return (
            board.cooling.facts(),
            board.cooling.limit,
            board.power.revision,
            None if board.switch is None else board.switch.revision,
            controller.faults.revision,
            controller.job and controller.job.progress,
            controller.launcher.record,
            controller.recorder.serial,
            len(controller.recorder.files),
            controller.recorder.is_busy(),
        )

    def state(self) -> bytes:
        """Returns the state as a JSON list, in the order that docs/architecture.md gives."""
        board, controller = self._board, self._controller
        if self._facts() != self._last_facts:  # it may change back before the next telemetry
            self.note_change()
        failed = controller.launcher.record.get("failed")
        failure = failed and (failed["of"], failed["reason"], failed.get("by"))
        return pack_json(
            (
                controller.faults.uptime.total_ms(),
                board.power.state,
                board.cooling.zone_states(),
                board.cooling.fan_states(),
                board.power.fuse_states(),
                controller.faults.active(),
                board.power.control_state(),
                board.switch and board.switch.state(),
                controller.job.summary() if controller.job else controller.last_job,
                (on_trial(controller.launcher), failure),
                sorted(controller.recorder.files),
                controller.recorder.is_busy(),
                board.cooling.leak_states(),
                board.cooling.limit,
            )
        )
