"""Frames, retries and paging."""

from sxmfw.common.errors import RefusalError
from sxmfw.hal import PACKET
from sxmproto import framing, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sxmfw.hal import UsbSerial

    Reply = bytes | list[bytes]  # whole, or already in pages


class Server:
    def __init__(
        self, port: "UsbSerial", boot_id: bytes, answer: "Callable[[int, bytes], Reply]"
    ) -> None:
        self._port = port
        self._boot_id = boot_id
        self._answer = answer
        self._later_pages: list[bytes] = []
        self._last_request = b""
        self._reply = b""
        self._sent = self._size = 0  # of that reply, in bytes

    def step(self, wait_ms: int) -> bool:
        """Does one short piece of work, and waits up to `wait_ms` for it. True if a line came."""
        line = None
        if self._sent == self._size:
            line = self._port.read_line(wait_ms)
            if not line:
                return False
            self._receive(framing.decode(line) or b"")
            wait_ms = 0
        self._sent = self._port.write(self._reply, self._sent, wait_ms)
        return line is not None

    def _receive(self, payload: bytes) -> None:
        if payload != self._last_request:  # a retry gets the same reply, and does not act again
            request = messages.unpack_request(payload)
            if request is None:
                return
            line = self._respond(request)
            # The padding is at least the one newline that a frame begins with.
            self._reply = b"\n" * (PACKET - len(line) % PACKET) + line
            self._last_request, self._size = payload, len(self._reply)
        if payload:
            self._sent = 0

    def _respond(self, request: tuple[int, int, bytes, bytes]) -> bytes:
        operation, request_id, boot_id, body = request
        status, page = messages.OK, b""
        if boot_id != self._boot_id and operation != messages.HELLO:
            status = messages.REBOOTED
        else:
            try:
                page = self._page(operation, body)
                status = messages.MORE if self._later_pages else messages.OK
            except RefusalError as refusal:
                status, page = messages.REFUSED, messages.pack_json(refusal.args)
                if len(page) > messages.MAX_REPLY_BODY:  # it quotes too much of the request
                    page = messages.pack_json((refusal.args[0], "..."))
        return framing.to_line(messages.pack_reply(operation, request_id, status), page)

    def _page(self, operation: int, body: bytes) -> bytes:
        """The first page of the reply to a request, or the next one of the last reply."""
        if operation != messages.NEXT_PAGE:
            self._later_pages.clear()
            reply = self._answer(operation, body)
            if isinstance(reply, list):
                self._later_pages = reply
            elif len(reply) <= messages.MAX_REPLY_BODY:
                return reply
            else:
                self._later_pages = _in_pages(reply)
        return self._later_pages.pop(0) if self._later_pages else b""


def _in_pages(reply: bytes) -> list[bytes]:
    size = messages.MAX_REPLY_BODY
    return [reply[start : start + size] for start in range(0, len(reply), size)]
