"""What each operation of the protocol does."""

import binascii
import json

from sxmfw import VERSION, storage
from sxmfw.startup import parse_board
from sxmproto import curve, messages, telemetry
from sxmproto.messages import RefusedError, pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from sxmfw.controller import Controller

    Item = TypeVar("Item")


def _find(items: "dict[str, Item]", name: str, what: str) -> "Item":
    if name not in items:
        raise RefusedError(messages.NOT_FOUND, f"no {what} named {name}")
    return items[name]


def _integer(value: object, lowest: int, highest: int) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise ValueError(f"expected a whole number from {lowest} to {highest}")
    return value


class Commands:
    def __init__(
        self, controller: "Controller", board_id: bytes, boot_id: bytes, implementation: str
    ) -> None:
        self.restart_wanted = False
        self._controller = controller
        self._hello = {
            "product": messages.PRODUCT,
            "protocol": messages.PROTOCOL_VERSION,
            "version": VERSION,
            "implementation": implementation,
            "id": binascii.hexlify(board_id).decode(),
            "boot_id": binascii.hexlify(boot_id).decode(),
        }
        self._upload = bytearray()
        self._queries: dict[int, Callable[[], bytes | None]] = {
            messages.HELLO: lambda: pack_json(self._hello),
            messages.DESCRIBE: self._describe,
            messages.TELEMETRY: self._telemetry,
            messages.STATE: self._state,
            messages.READ_BOARD: lambda: storage.read(storage.BOARD, messages.MAX_BOARD_SIZE),
        }
        self._changes = {
            messages.SET_CURVE: self._set_curve,
            messages.SET_OVERRIDE: self._set_override,
            messages.FEED: self._feed,
            messages.STORE_BOARD: self._store_board,
        }

    def answer(self, operation: int, body: bytes) -> bytes:
        try:
            return self._dispatch(operation, body) or b""
        except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
            raise RefusedError(messages.INVALID, f"bad request: {error}") from None
        except OSError as error:
            raise RefusedError(messages.FAILED, f"flash error: {error}") from None

    def _dispatch(self, operation: int, body: bytes) -> bytes | None:
        if operation in self._queries:
            return self._queries[operation]()
        if operation == messages.EVENTS:
            return self._events(json.loads(body)["after"])
        if self.restart_wanted:
            raise RefusedError(messages.BUSY, "the controller is restarting")
        if operation == messages.UPLOAD:
            self._append_upload(*messages.unpack_upload(body))
        elif operation in self._changes:
            self._changes[operation](json.loads(body))
        else:
            raise RefusedError(messages.UNKNOWN_OPERATION, f"no operation {operation}")
        return None

    def _describe(self) -> bytes:
        board = self._controller.board
        channels = [[reading.sensor, reading.source] for reading in board.readings]
        return pack_json({"profile": board.name, "channels": channels})

    def _telemetry(self) -> bytes:
        controller = self._controller
        values = [reading.value for reading in controller.board.readings]
        return telemetry.pack(controller.revision(), controller.faults.last_event, values)

    def _state(self) -> bytes:
        controller = self._controller
        board = controller.board
        zones = {
            name: {"points": zone.points, "failsafe": zone.failsafe, "fans": zone.fans}
            for name, zone in board.zones.items()
        }
        fans = {
            name: {"state": fan.state, "override": fan.override, "override_ms": fan.override_ms}
            for name, fan in board.fans.items()
        }
        return pack_json(
            {
                "uptime_ms": controller.faults.uptime_ms,
                "power": board.power.state,
                "zones": zones,
                "fans": fans,
                "fuses": {fuse.part: fuse.state for fuse in board.fuses},
                "faults": controller.faults.active(),
            }
        )

    def _events(self, after: int) -> bytes:
        faults = self._controller.faults
        return pack_json({"uptime_ms": faults.uptime_ms, "events": faults.events_after(after)})

    def _set_curve(self, request: "dict[str, Any]") -> None:
        _find(self._controller.board.zones, request["zone"], "zone")
        if request["points"] is not None:
            curve.check(request["points"])
        self._controller.set_curve(request["zone"], request["points"])

    def _set_override(self, request: "dict[str, Any]") -> None:
        fan = _find(self._controller.board.fans, request["fan"], "fan")
        if request["duty"] is None:
            fan.hold(None, 0)
        else:
            duty = _integer(request["duty"], 0, curve.FULL_DUTY)
            fan.hold(duty, _integer(request["ms"], 1, messages.MAX_OVERRIDE_SECONDS * 1000))

    def _feed(self, request: "dict[str, Any]") -> None:
        samples = []
        for part, values in request.items():
            if len(values) != len(messages.FEED_QUANTITIES):
                raise ValueError("a GPU's feed has three values")
            for value in values:
                if value is not None:
                    _integer(value, curve.COLDEST, telemetry.LARGEST)
            samples.append((_find(self._controller.board.feeds, part, "host-fed part"), values))
        for feed, values in samples:
            feed.accept(values)

    def _append_upload(self, offset: int, chunk: bytes) -> None:
        if offset == 0:
            self._upload = bytearray()
        if offset != len(self._upload):
            raise ValueError("an upload's chunks must come in order")
        if offset + len(chunk) > messages.MAX_BOARD_SIZE:
            raise ValueError("the upload is too large")
        self._upload.extend(chunk)

    def _store_board(self, request: "dict[str, Any]") -> None:
        data, self._upload = bytes(self._upload), bytearray()
        if binascii.crc32(data) != request["crc32"]:
            raise ValueError("the upload is incomplete")
        self._controller.store_board(data, parse_board(data)["zones"])
        self.restart_wanted = True
