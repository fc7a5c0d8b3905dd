"""What the firmware says about itself: its description, telemetry and state."""

from sxmfw.power.control import Power
from sxmproto import telemetry
from sxmproto.messages import pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.trial import Trial

_STATE_KEYS = "power power_control zones fans fuses faults switch job boot recordings recording"
_POWER_KEYS = "policy host_up busy steps latched"
_ZONE_KEYS = "points target failsafe fans"
_FAN_KEYS = "state override override_ms min_duty learned"


def _named(keys: "Any", values: "Any") -> "dict[str, Any]":
    return dict(zip(keys.split() if isinstance(keys, str) else keys, values))  # noqa: B905


class Report:
    def __init__(self, controller: "Controller", trial: "Trial") -> None:
        self._trial = trial
        self._controller = controller
        self._board = controller.board
        self._revision = 0
        self._last_facts: object = None

    def description(self) -> bytes:
        board = self._board
        return pack_json(
            {
                "profile": board.name,
                "channels": [[reading.sensor, reading.source] for reading in board.readings],
                "meters": [meter.part for meter in board.meters],
                "uptime": True,  # follows the meters
            }
        )

    def telemetry(self) -> bytes:
        """Its revision changes when the state does, so that the host asks for that only then."""
        board, faults = self._board, self._controller.faults
        facts = self._facts(faults.uptime_ms)  # an override's end stays put as it counts down
        if facts != self._last_facts:
            self._last_facts = facts
            self._revision += 1
        return telemetry.pack(
            self._revision,
            faults.last_event,
            [reading.value for reading in board.readings],
            [meter.millijoules for meter in board.meters] + [faults.uptime_ms],
        )

    def state(self) -> bytes:
        board, state = self._board, _named(_STATE_KEYS, self._facts(0))
        state["uptime_ms"] = self._controller.faults.uptime_ms
        state["zones"] = _named(board.zones, [_named(_ZONE_KEYS, each) for each in state["zones"]])
        state["fans"] = _named(board.fans, [_named(_FAN_KEYS, each) for each in state["fans"]])
        state["fuses"] = _named([fuse.part for fuse in board.fuses], state["fuses"])
        if isinstance(board.power, Power):
            control = state["power_control"] = _named(_POWER_KEYS, state["power_control"])
            steps, on = board.power.sequencer.steps, control["steps"]
            control["steps"] = [(step.name, bool(on & step.enable)) for step in steps]
        return pack_json(state)

    def _facts(self, now_ms: int) -> "tuple[Any, ...]":
        """The state without its keys, which would double the time of every poll."""
        board, controller = self._board, self._controller
        power, control = board.power, None
        if isinstance(power, Power):
            host_up, latched = power.host and power.host.up, sorted(board.latches.causes)
            control = power.policy, host_up, power.busy, power.sequencer.on, latched
        return (
            power.state,
            control,
            [(each.points, each.target, each.failsafe, each.fans) for each in board.zones.values()],
            [
                (
                    fan.state,
                    fan.override,
                    fan.override_ms and now_ms + fan.override_ms,
                    fan.min_duty,
                    fan.learned,
                )
                for fan in board.fans.values()
            ],
            [fuse.state for fuse in board.fuses],
            controller.faults.active(),
            board.switch and board.switch.state(),
            controller.job and controller.job.summary(),
            self._trial.state(),
            controller.recorder.serials,
            controller.recorder.busy,
        )
