"""Frames, retries and paging."""

from sxmfw.common.errors import RefusalError
from sxmproto import framing, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sxmfw.hal import UsbSerial

    Reply = bytes | list[bytes]  # whole, or already in pages

# "Writable" promises only one free byte, and a write that does not fit stalls for 500 ms. TinyUSB
# drains its buffer 64 bytes at a time (cdc_device.c), so with whole packets it promises 64.
_PACKET = 64


def _pages(reply: "Reply") -> list[bytes]:
    if isinstance(reply, list):
        return reply
    size = messages.MAX_REPLY_BODY
    if len(reply) <= size:
        return [reply]
    return [reply[start : start + size] for start in range(0, len(reply), size)]


class Server:
    def __init__(
        self, port: "UsbSerial", boot_id: bytes, answer: "Callable[[int, bytes], Reply]"
    ) -> None:
        self._port = port
        self._boot_id = boot_id
        self._answer = answer
        self._splitter = framing.LineSplitter(framing.MAX_REQUEST_LINE)
        self._lines: list[bytes] = []
        self._later_pages: list[bytes] = []
        self._last_request = b""
        self._reply = memoryview(b"")
        self._unsent = 0  # bytes at the end of that reply

    def step(self, wait_ms: int) -> bool:
        """Does one short piece of work, and waits up to `wait_ms` for it. True if any data came."""
        data = b""
        if not self._unsent:
            if not self._lines and (data := self._port.read(wait_ms)):
                self._lines = self._splitter.feed(data)
            if self._lines:
                self._receive(self._lines.pop(0))
            wait_ms = 0
        self._send(wait_ms)
        return bool(data)

    def _send(self, wait_ms: int) -> None:
        while self._unsent and self._port.writable(wait_ms):
            start = len(self._reply) - self._unsent
            self._port.write(self._reply[start : start + _PACKET])
            self._unsent -= _PACKET
            wait_ms = 0

    def _receive(self, line: bytes) -> None:
        payload = framing.decode(line) or b""
        request = messages.unpack_request(payload)
        if request is None:
            return
        if payload != self._last_request:  # a retry gets the same reply, and does not act again
            operation, request_id, boot_id, body = request
            status, page = self._respond(operation, boot_id, body)
            frame = framing.encode(messages.pack_reply(operation, request_id, status, page))
            self._last_request = payload
            self._reply = memoryview(b"\n" * (-len(frame) % _PACKET) + frame)
        self._unsent = len(self._reply)

    def _respond(self, operation: int, boot_id: bytes, body: bytes) -> tuple[int, bytes]:
        if operation != messages.HELLO and boot_id != self._boot_id:
            return messages.REBOOTED, b""
        if operation != messages.NEXT_PAGE:
            try:
                self._later_pages = _pages(self._answer(operation, body))
            except RefusalError as refusal:
                reason = messages.pack_json(refusal.args)
                if len(reason) > messages.MAX_REPLY_BODY:  # it quotes too much of the request
                    reason = messages.pack_json((refusal.args[0], "..."))
                return messages.REFUSED, reason
        page = self._later_pages.pop(0) if self._later_pages else b""
        return messages.MORE if self._later_pages else messages.OK, page
