"""Frames, retries and paging."""

from array import array

from sxmfw.common.errors import RefusalError
from sxmfw.hal import PACKET
from sxmproto import framing, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sxmfw.hal import UsbSerial

    # A body, whole or in pages; or a payload of words, with room for its header and its CRC.
    Reply = bytes | list[bytes] | array[int]

_WORDS_IN_A_FRAME = framing.MAX_REPLY_PAYLOAD // 4 + 1


class Server:
    def __init__(
        self, port: "UsbSerial", boot_id: bytes, answer: "Callable[[int, bytes], Reply]"
    ) -> None:
        self._port = port
        self._boot_id = boot_id
        self._answer = answer
        self._later_pages: list[bytes] = []
        self._last_request = b""
        # The last reply: its first packet, which is padded with newlines, and all of its line.
        self._head = self._line = b""
        self._unsent = 0  # bytes at its end

    def step(self, wait_ms: int) -> bool:
        """Does one short piece of work, and waits up to `wait_ms` for it. True if a line came."""
        line = None
        if not self._unsent:
            line = self._port.read_line(wait_ms)
            if not line:
                return False
            self._receive(framing.decode(line) or b"")
            wait_ms = 0
        self._send(wait_ms)
        return line is not None

    def _send(self, wait_ms: int) -> None:
        start = len(self._line) - self._unsent
        if start < 0:
            if not self._port.write(self._head, 0, wait_ms):
                return
            start, wait_ms = start + PACKET, 0
        self._unsent = len(self._line) - self._port.write(self._line, start, wait_ms)

    def _receive(self, payload: bytes) -> None:
        if payload != self._last_request:  # a retry gets the same reply, and does not act again
            request = messages.unpack_request(payload)
            if request is None:
                return
            self._line, self._last_request = self._respond(request), payload
            size = len(self._line) % PACKET
            # The padding is at least the one newline that a frame begins with.
            self._head = b"\n" * (PACKET - size) + self._line[:size]
        if payload:
            self._unsent = (len(self._line) // PACKET + 1) * PACKET

    def _respond(self, request: tuple[int, int, bytes, bytes]) -> bytes:
        """Returns the reply's line."""
        operation, request_id, boot_id, body = request
        status, page = messages.REBOOTED, b""
        if boot_id == self._boot_id or operation == messages.HELLO:
            try:
                if operation != messages.NEXT_PAGE:
                    self._later_pages.clear()
                    reply = self._answer(operation, body)
                    if isinstance(reply, array) and len(reply) <= _WORDS_IN_A_FRAME:
                        messages.pack_reply_into(reply, operation, request_id)
                        return framing.to_line_in_place(reply)
                    self._later_pages = _in_pages(reply)
                page = self._later_pages.pop(0) if self._later_pages else b""
                status = messages.MORE if self._later_pages else messages.OK
            except RefusalError as refusal:
                status, page = messages.REFUSED, messages.pack_json(refusal.args)
                if len(page) > messages.MAX_REPLY_BODY:  # it quotes too much of the request
                    page = messages.pack_json((refusal.args[0], "..."))
        return framing.to_line(messages.pack_reply(operation, request_id, status), page)


def _in_pages(reply: "Reply") -> list[bytes]:
    if isinstance(reply, list):
        return reply
    body = bytes(reply)[messages.REPLY_SIZE : -4] if isinstance(reply, array) else reply
    size = messages.MAX_REPLY_BODY
    return [body[start : start + size] for start in range(0, len(body), size)]
