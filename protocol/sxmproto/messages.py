"""Operations, statuses and the layout of requests and replies. See docs/architecture.md."""

import json
import struct

from sxmproto.framing import MAX_REPLY_PAYLOAD, MAX_REQUEST_PAYLOAD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

PRODUCT = "sxmctl"
PROTOCOL_VERSION = 2

HELLO = 1
NEXT_PAGE = 2
DESCRIBE = 3
TELEMETRY = 4
STATE = 5
EVENTS = 6
SET_CURVE = 7
SET_OVERRIDE = 8
FEED = 9
READ_BOARD = 10
UPLOAD = 11
STORE_BOARD = 12
SET_TARGET = 13
POWER = 14
SET_POLICY = 15
START_JOB = 16
STOP_JOB = 17
READ_RECORDING = 18
SWITCH_TASK = 19
SWITCH_IMAGE = 20
BEGIN_UPDATE = 21
UPDATE_PIECE = 22
RESTART = 23
REPORT_LOST = 24
CONFIRM = 25
FEED_UNBOUND = 26
RENEW_LEASE = 27
STORE_CALIBRATION = 28
LIMIT_FANS = 29

OK = 0
MORE = 1
REBOOTED = 2
REFUSED = 3  # the body is the reason

ANY_BOOT = b"\0\0\0\0"
MAX_BOARD_SIZE = 12288
MAX_PLAN_SIZE = 24576
MAX_UPDATE_SIZE = 600_000
MAX_OVERRIDE_SECONDS = 86400
FAN_LIMIT_MS = 5000
LEASE_MS = 4000
BRING_UP = "bring-up"  # the job's name
BRING_UP_LEASE_MS = 10_000  # with no word from the host for so long, it turns the power off
LEASE_GRACE_MS = 15_000  # at full speed, in which a late host can still renew it
SPARE_TACH_PULSES = 2  # a revolution, as a lease counts them on a pin that has no fan yet
FEED_QUANTITIES = ("temperature", "memory_temperature", "power")
POLICIES = ("on", "off", "follow-host")

_REPLY_FLAG = 0x80
_REQUEST = "<BI4s"
_REPLY = "<BIB"
_OFFSET = "<I"
_REQUEST_SIZE, REPLY_SIZE, _OFFSET_SIZE = 9, 6, 4
MAX_REQUEST_BODY = MAX_REQUEST_PAYLOAD - _REQUEST_SIZE
MAX_REPLY_BODY = MAX_REPLY_PAYLOAD - REPLY_SIZE
MAX_UPLOAD_CHUNK = MAX_REQUEST_BODY - _OFFSET_SIZE


def pack_request(operation: int, request_id: int, boot_id: bytes, body: bytes) -> bytes:
    return struct.pack(_REQUEST, operation, request_id, boot_id) + body


def unpack_request(payload: bytes) -> tuple[int, int, bytes, bytes] | None:
    """Operation, request id, boot id and body; None for anything but a request."""
    if len(payload) < _REQUEST_SIZE or payload[0] & _REPLY_FLAG:
        return None
    header = struct.unpack_from(_REQUEST, payload)
    return header[0], header[1], header[2], payload[_REQUEST_SIZE:]


def pack_reply(operation: int, request_id: int, status: int, body: bytes = b"") -> bytes:
    return struct.pack(_REPLY, operation | _REPLY_FLAG, request_id, status) + body


def pack_reply_into(words: "array[int]", operation: int, request_id: int) -> None:
    struct.pack_into(_REPLY, words, 0, operation | _REPLY_FLAG, request_id, OK)


def unpack_reply(payload: bytes) -> tuple[int, int, int, bytes] | None:
    """Operation, request id, status and body; None for anything else, such as an echo."""
    if len(payload) < REPLY_SIZE or not payload[0] & _REPLY_FLAG:
        return None
    operation, request_id, status = struct.unpack_from(_REPLY, payload)
    return operation & ~_REPLY_FLAG, request_id, status, payload[REPLY_SIZE:]


def pack_upload(offset: int, chunk: bytes) -> bytes:
    return struct.pack(_OFFSET, offset) + chunk


def unpack_upload(body: bytes) -> tuple[int, bytes]:
    if len(body) < _OFFSET_SIZE:
        raise ValueError(body)
    return struct.unpack_from(_OFFSET, body)[0], body[_OFFSET_SIZE:]


def pack_json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def whole_number(value: object, lowest: int, highest: int) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise ValueError(value, lowest, highest)
    return value
