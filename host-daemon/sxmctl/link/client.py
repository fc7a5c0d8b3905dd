"""The protocol's operations as typed calls."""

import binascii
import re
import struct
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from sxmctl.link import replies
from sxmctl.link.channel import LinkError, SilentError
from sxmproto import messages, telemetry

Reply = TypeVar("Reply", bound=BaseModel)

_GPUS_PER_FEED = 4  # what always fits one request


class Requester(Protocol):
    """A Channel, or whatever else answers as the firmware does."""

    boot_id: bytes

    def request(self, operation: int, body: bytes = b"") -> bytes: ...


class VersionError(LinkError):
    def __init__(self, protocol: int) -> None:
        ours = messages.PROTOCOL_VERSION
        remedy = "upgrade sxmctl on this host" if protocol > ours else "run `sxmctl flash`"
        super().__init__(
            f"the firmware speaks protocol {protocol} and this sxmctl speaks {ours}; {remedy}"
        )
        self.protocol = protocol


def _parse(model: type[Reply], data: bytes) -> Reply:
    try:
        return model.model_validate_json(data)
    except ValidationError:
        raise LinkError(f"the firmware's {model.__name__.lower()} reply is malformed") from None


class Client:
    protocol = messages.PROTOCOL_VERSION

    def __init__(self, channel: Requester) -> None:
        self._channel = channel

    def _send(self, operation: int, document: object) -> bytes:
        return self._channel.request(operation, messages.pack_json(document))

    def hello(self) -> replies.Hello:
        """Binds all later requests to this boot of the firmware."""
        data = self._channel.request(messages.HELLO)
        greeting = _parse(replies.Greeting, data)
        if greeting.product != messages.PRODUCT:
            raise SilentError("no answer from sxmctl firmware")
        if greeting.protocol != self.protocol:
            raise VersionError(greeting.protocol)
        hello = _parse(replies.Hello, data)
        self._channel.boot_id = bytes.fromhex(hello.boot_id)
        return hello

    def describe(self) -> replies.Description:
        return _parse(replies.Description, self._channel.request(messages.DESCRIBE))

    def telemetry(self, channels: int, meters: int = 0, zones: int = 0) -> replies.Telemetry:
        count = telemetry.HEADER_LENGTH + channels + 2 * meters
        try:
            numbers = struct.unpack_from(
                f"<{count + zones}i", self._channel.request(messages.TELEMETRY), telemetry.PADDING
            )
        except struct.error:
            raise LinkError("the firmware's telemetry reply is too short") from None
        end = telemetry.HEADER_LENGTH + channels
        values: list[int | None] = [
            None if number == telemetry.MISSING else number
            for number in numbers[telemetry.HEADER_LENGTH : end]
        ]
        for whole, rest in zip(numbers[end:count:2], numbers[end + 1 : count : 2], strict=True):
            total = whole * telemetry.MILLIJOULES_A_MEGAJOULE + rest
            values.append(None if rest == telemetry.MISSING else total)
        uptime_ms = numbers[telemetry.UPTIME_S] * 1000 + numbers[telemetry.UPTIME_MS]
        revision, last_event = numbers[telemetry.REVISION], numbers[telemetry.LAST_EVENT]
        by_zone = tuple(None if each == telemetry.MISSING else each for each in numbers[count:])
        return replies.Telemetry(revision, last_event, values, uptime_ms, by_zone)

    def state(self) -> replies.State:
        return _parse(replies.State, self._channel.request(messages.STATE))

    def events(self, after: int) -> replies.Events:
        return _parse(replies.Events, self._send(messages.EVENTS, {"after": after}))

    def set_curve(self, zone: str, points: list[list[int]] | None) -> None:
        self._send(messages.SET_CURVE, {"zone": zone, "points": points})

    def set_target(self, zone: str, target: int) -> None:
        self._send(messages.SET_TARGET, {"zone": zone, "target": target})

    def power(
        self, action: str, force: bool = False, until: str | None = None, only: str | None = None
    ) -> None:
        self._send(messages.POWER, {"action": action, "force": force, "until": until, "only": only})

    def set_policy(self, policy: str) -> None:
        self._send(messages.SET_POLICY, {"policy": policy})

    def start_job(
        self, name: str, fans: Sequence[str] = (), force: bool = False, relay: bool = False
    ) -> None:
        """`relay` is the user's consent that a self-test opens the relay."""
        consent = {"relay": True} if relay else {}
        self._send(messages.START_JOB, {"name": name, "fans": fans, "force": force} | consent)

    def start_lease(self, pwm: Sequence[int], tach: Sequence[int], adc: Sequence[int]) -> None:
        """Borrows the board's fans, and these spare pins. `stop_job` gives them back."""
        self._send(messages.START_JOB, {"name": "setup", "pwm": pwm, "tach": tach, "adc": adc})

    def renew_lease(
        self,
        duties: Sequence[int | None],
        reversed_outputs: Sequence[int],
        duration_ms: int,
        temperature: int,
        power: int | None,
    ) -> None:
        """`duties` are in percent. The last two are the highest of any GPU, in thousandths."""
        terms = {"ms": duration_ms, "temperature": temperature, "power": power}
        self._send(messages.RENEW_LEASE, {"duties": duties, "reversed": reversed_outputs} | terms)

    def start_bring_up(self, may_cut: bool, force: bool) -> None:
        self._send(messages.START_JOB, {"name": "bring-up", "cut": may_cut, "force": force})

    def renew_bring_up(self, number: int, action: str, argument: str | None) -> None:
        """Orders the action of that number. Repeating an order only renews the lease."""
        self._send(messages.RENEW_LEASE, {"number": number, "action": action, "on": argument})

    def store_calibration(self, fans: dict[str, dict[str, int] | None]) -> None:
        self._send(messages.STORE_CALIBRATION, self._upload(messages.pack_json(fans)))

    def stop_job(self) -> None:
        self._send(messages.STOP_JOB, {})

    def read_recording(self, serial: int, offset: int) -> bytes:
        """A piece shorter than `recording.CHUNK` is the last."""
        return self._send(messages.READ_RECORDING, {"serial": serial, "offset": offset})

    def set_override(self, fan: str, duty: int | None, duration_ms: int = 0) -> None:
        self._send(messages.SET_OVERRIDE, {"fan": fan, "duty": duty, "ms": duration_ms})

    def limit_fans(self, duty: int | None) -> None:
        """Holds the fans at or under `duty` for `FAN_LIMIT_MS`. None ends the limit at once."""
        self._send(messages.LIMIT_FANS, duty)

    def feed(self, gpus: dict[str, list[int | None]]) -> None:
        self._send_feed(messages.FEED, gpus)

    def feed_unbound(self, gpus: dict[str, list[int | None]]) -> None:
        """Values that may be another GPU's. They steer the parts' fans, and are never shown."""
        self._send_feed(messages.FEED_UNBOUND, gpus)

    def _send_feed(self, operation: int, gpus: dict[str, list[int | None]]) -> None:
        entries = list(gpus.items())
        for start in range(0, len(entries), _GPUS_PER_FEED):
            self._send(operation, dict(entries[start : start + _GPUS_PER_FEED]))

    def report_lost(self, gpus: dict[str, str]) -> None:
        # JSON doubles these two characters, and four details of them would not fit a request.
        plain = [(part, re.sub(r'["\\]', "?", detail)) for part, detail in gpus.items()]
        self._send(messages.REPORT_LOST, {"lost": dict(plain[:_GPUS_PER_FEED])})

    def read_board_source(self) -> bytes:
        """The stored board.json, byte for byte; empty if there is none."""
        return self._channel.request(messages.READ_BOARD)

    def read_board(self) -> dict[str, Any]:
        return _parse(replies.Board, self.read_board_source()).root

    def _upload(self, data: bytes) -> dict[str, int]:
        for offset in range(0, len(data), messages.MAX_UPLOAD_CHUNK):
            chunk = data[offset : offset + messages.MAX_UPLOAD_CHUNK]
            self._channel.request(messages.UPLOAD, messages.pack_upload(offset, chunk))
        return {"crc32": binascii.crc32(data)}

    def store_board(
        self, source: bytes, plan: bytes, watched: bool = False, force: bool = False
    ) -> None:
        """The firmware restarts to try it. If `watched`, the trial needs the host to confirm it."""
        terms = {"source_size": len(source), "watched": watched, "force": force}
        self._send(messages.STORE_BOARD, self._upload(source + plan) | terms)

    def begin_update(self, size: int, sha256: str) -> None:
        self._send(messages.BEGIN_UPDATE, {"size": size, "sha256": sha256})

    def send_update_piece(self, offset: int, piece: bytes) -> None:
        self._channel.request(messages.UPDATE_PIECE, messages.pack_upload(offset, piece))

    def confirm_trial(self) -> None:
        self._send(messages.CONFIRM, {})

    def restart(self, into: str, force: bool = False) -> None:
        self._send(messages.RESTART, {"into": into, "force": force})

    def start_switch_task(self, task: dict[str, Any], image: bytes) -> None:
        self._send(messages.SWITCH_TASK, task | self._upload(image))

    def switch_image(self) -> bytes:
        """What the last `read` task found."""
        return self._channel.request(messages.SWITCH_IMAGE)
