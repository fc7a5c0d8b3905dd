"""What each operation of the protocol does."""

import binascii
import gc
import json

from sxmfw import BUILD, VERSION, hal
from sxmfw.flash import storage
from sxmfw.link.report import Report
from sxmfw.power.control import Power
from sxmproto import curve, messages, telemetry
from sxmproto.messages import RefusedError, pack_json, whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from sxmfw.controller import Controller
    from sxmfw.link.server import Reply
    from sxmfw.sensing.drivers.host import HostFeed
    from sxmfw.switch.manager import Switch
    from sxmfw.tasks.maintenance import Maintenance
    from sxmfw.trial import Trial

    Item = TypeVar("Item")


def _find(items: "dict[str, Item]", name: str, what: str) -> "Item":
    if name not in items:
        raise RefusedError(messages.NOT_FOUND, f"no {what} named {name}")
    return items[name]


class Commands:
    def __init__(
        self,
        controller: "Controller",
        maintenance: "Maintenance",
        trial: "Trial",
        slot: str,
        boot_id: bytes,
    ) -> None:
        self._controller = controller
        self._maintenance = maintenance
        report = Report(controller, trial)
        self._hello = {
            "product": messages.PRODUCT,
            "protocol": messages.PROTOCOL_VERSION,
            "version": VERSION,
            "implementation": hal.IMPLEMENTATION,
            "id": hal.unique_id().hex(),
            "boot_id": boot_id.hex(),
            "build": BUILD,
            "slot": slot,
        }
        self._upload: list[bytes] = []
        self._queries: dict[int, Callable[[], Reply | None]] = {
            messages.HELLO: lambda: pack_json(self._hello),
            messages.DESCRIBE: report.description,
            messages.TELEMETRY: report.telemetry,
            messages.STATE: report.state,
            messages.READ_BOARD: lambda: storage.read_in_pieces(
                trial.board_file, messages.MAX_REPLY_BODY
            ),
            messages.SWITCH_IMAGE: lambda: self._switch().image,
        }
        self._changes: dict[int, Callable[[Any], None]] = {
            messages.SET_CURVE: self._set_curve,
            messages.SET_OVERRIDE: self._set_override,
            messages.FEED: lambda request: self._feed(request, controller.board.feeds),
            messages.FEED_UNBOUND: lambda request: self._feed(
                request, controller.board.unbound_feeds
            ),
            messages.STORE_BOARD: self._store_board,
            messages.SET_TARGET: self._set_target,
            messages.POWER: self._power,
            messages.SET_POLICY: self._set_policy,
            messages.START_JOB: self._start_job,
            messages.SWITCH_TASK: self._start_switch_task,
            messages.BEGIN_UPDATE: maintenance.begin_update,
            messages.RESTART: maintenance.restart,
            messages.REPORT_LOST: controller.hear_of_lost_gpus,
            messages.CONFIRM: trial.confirm,
            messages.STOP_JOB: lambda request: controller.stop_job(),
        }

    def answer(self, operation: int, body: bytes) -> "Reply":
        try:
            return self._dispatch(operation, body) or b""
        except (
            ValueError,
            TypeError,
            LookupError,
            OverflowError,
            AttributeError,
            RuntimeError,
        ) as error:
            raise RefusedError(messages.INVALID, f"bad request: {error}") from None
        except MemoryError:
            self._upload = []
            raise RefusedError(messages.FAILED, "too large for the controller's memory") from None
        except OSError as error:
            raise RefusedError(messages.FAILED, f"flash error: {error}") from None

    def _dispatch(self, operation: int, body: bytes) -> "Reply | None":
        if operation in self._queries:
            return self._queries[operation]()
        if operation == messages.EVENTS:
            return self._events(json.loads(body)["after"])
        if operation == messages.READ_RECORDING:
            request = json.loads(body)
            offset = whole_number(request["offset"], 0, telemetry.LARGEST)
            return self._controller.recorder.read(request["serial"], offset)
        if self._maintenance.restart_wanted:
            raise RefusedError(messages.BUSY, "the controller is restarting")
        if operation == messages.UPLOAD:
            self._append_upload(*messages.unpack_upload(body))
        elif operation == messages.UPDATE_PIECE:
            self._maintenance.updating().accept(*messages.unpack_upload(body))
        elif operation in self._changes:
            self._changes[operation](json.loads(body))
        else:
            raise RefusedError(messages.UNKNOWN_OPERATION, f"no operation {operation}")
        return None

    def _events(self, after: int) -> bytes:
        faults = self._controller.faults
        return pack_json({"uptime_ms": faults.uptime_ms, "events": faults.events_after(after)})

    def _set_curve(self, request: "dict[str, Any]") -> None:
        _find(self._controller.board.zones, request["zone"], "zone")
        if request["points"] is not None:
            curve.check(request["points"])
        self._controller.preferences.set_law(request["zone"], request["points"], None)

    def _set_target(self, request: "dict[str, Any]") -> None:
        _find(self._controller.board.zones, request["zone"], "zone")
        target = whole_number(request["target"], curve.LOWEST_TARGET, curve.HIGHEST_TARGET)
        self._controller.preferences.set_law(request["zone"], None, target)

    def _managed_power(self) -> Power:
        power = self._controller.board.power
        if not isinstance(power, Power):
            raise RefusedError(messages.BUSY, "no power control: its board file has no `power`")
        return power

    def _power(self, request: "dict[str, Any]") -> None:
        gc.collect()  # so that code that is loaded fills gaps in the heap, and leaves its top whole
        from sxmfw.power import requests as power_requests  # rare, and the heap is small

        action, force = request["action"], request.get("force") is True
        switch = self._controller.board.switch
        if switch and switch.writing and (action == "cycle" or (action == "off" and not force)):
            way_out = ", or use --force" if action == "off" else ""
            raise RefusedError(messages.BUSY, "the EEPROM is being written; wait" + way_out)
        if action == "on":
            power_requests.turn_on(self._managed_power(), request.get("until"), request.get("only"))
        elif action == "off":
            power_requests.turn_off(self._managed_power(), force)
        elif action == "cycle":
            power_requests.cycle(self._managed_power(), force)
        elif action == "clear":
            self._controller.clear_latches()
        else:
            raise ValueError("no such action")

    def _set_policy(self, request: "dict[str, Any]") -> None:
        policy = request["policy"]
        if policy not in messages.POLICIES:
            raise ValueError("no such policy")
        if not self._managed_power().host and policy == "follow-host":
            raise RefusedError(messages.BUSY, "follow-host needs `host_perst` in the board file")
        self._controller.preferences.set_policy(policy)

    def _start_job(self, request: "dict[str, Any]") -> None:
        known = self._controller.board.fans
        fans = [_find(known, name, "fan") for name in sorted(set(request.get("fans") or ()))]
        self._controller.start_job(request["name"], fans, request.get("force") is True)

    def _set_override(self, request: "dict[str, Any]") -> None:
        fan = _find(self._controller.board.fans, request["fan"], "fan")
        if request["duty"] is None:
            fan.hold(None, 0)
        else:
            duty = whole_number(request["duty"], 0, curve.FULL_DUTY)
            fan.hold(duty, whole_number(request["ms"], 1, messages.MAX_OVERRIDE_SECONDS * 1000))

    def _feed(self, request: "dict[str, Any]", feeds: "dict[str, HostFeed]") -> None:
        samples = []
        for part, values in request.items():
            if len(values) != len(messages.FEED_QUANTITIES):
                raise ValueError("a GPU's feed has three values")
            for value in values:
                if value is not None:
                    whole_number(value, curve.COLDEST, telemetry.LARGEST)
            samples.append((_find(feeds, part, "host-fed part"), values))
        for feed, values in samples:
            feed.accept(values)

    def _append_upload(self, offset: int, chunk: bytes) -> None:
        if offset == 0:
            self._upload = []
        if offset != sum(map(len, self._upload)):
            raise ValueError("an upload's chunks must come in order")
        if offset + len(chunk) > messages.MAX_BOARD_SIZE:
            raise ValueError("the upload is too large")
        self._upload.append(chunk)

    def _take_upload(self, crc32: int) -> list[bytes]:
        pieces, self._upload, found = self._upload, [], 0
        for piece in pieces:
            found = binascii.crc32(piece, found)
        if found != crc32:
            raise ValueError("the upload is incomplete")
        return pieces

    def _switch(self) -> "Switch":
        switch = self._controller.board.switch
        if not switch:
            raise RefusedError(messages.BUSY, "no switch: its board file has no `switch`")
        return switch

    def _start_switch_task(self, request: "dict[str, Any]") -> None:
        image = b""
        if request["task"] == "write":
            image = b"".join(self._take_upload(request["crc32"]))
            self._controller.preferences.budget.spend()
        self._switch().request(request, image)

    def _store_board(self, request: "dict[str, Any]") -> None:
        self._maintenance.store_board(self._take_upload(request["crc32"]), request)
