"""Requests and replies over a port: ids, retries and pages."""

import secrets
import time
from collections.abc import Callable
from typing import Protocol

from sxmctl.link.port import PortError
from sxmctl.link.trace import Trace, logged
from sxmctl.reasons import RefusedError, from_stored
from sxmproto import framing, messages
from sxmproto.catalogue.reasons import system

# A retry is harmless, so it comes after two ticks, and a lost frame costs little time.
_ATTEMPTS = 10
_ATTEMPT_S = 0.2
_MAX_REPLY_SIZE = 65536
_ID_RANGE = 1 << 30


class LinkError(Exception):
    """The port is there, but what is behind it does not answer as it should."""


class SilentError(LinkError):
    pass


class RebootedError(LinkError):
    pass


class OtherProtocolError(LinkError):
    """A reply whose status, or whose reason, is not of this version of the protocol."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__("the firmware's refusal is malformed")
        self.status = status
        self.body = body


class Wire(Protocol):
    def read(self, timeout_s: float) -> bytes: ...

    def write(self, data: bytes) -> None: ...


class Channel:
    """For one caller at a time."""

    def __init__(
        self,
        wire: Wire,
        on_noise: Callable[[bytes], None],
        clock: Callable[[], float] = time.monotonic,
        trace: Trace | None = None,
    ) -> None:
        self.boot_id = messages.ANY_BOOT
        self._wire = wire
        self._on_noise = on_noise
        self._clock = clock
        self._trace = trace or logged(wire)
        self._splitter = framing.LineSplitter(framing.MAX_REPLY_LINE)
        # Random, so that a reply meant for an earlier connection matches nothing.
        self._request_id = secrets.randbelow(_ID_RANGE)

    def request(self, operation: int, body: bytes = b"") -> bytes:
        if not self._trace:
            return self._request(operation, body)
        began = self._clock()
        try:
            reply = self._request(operation, body)
        except PortError as error:  # the clock may raise it too, as the daemon stops
            self._trace.write(str(error))
            raise
        except (LinkError, RefusedError) as error:
            verdict = "refused" if isinstance(error, RefusedError) else "failed"
            self._trace.ended(operation, body, f"{verdict}: {error}", self._clock() - began)
            raise
        self._trace.answered(operation, body, reply, began, self._clock())
        return reply

    def _request(self, operation: int, body: bytes) -> bytes:
        status, reply = self._exchange(operation, body)
        while status == messages.MORE:
            status, page = self._exchange(messages.NEXT_PAGE, b"")
            reply += page
            if not page or len(reply) > _MAX_REPLY_SIZE:
                raise LinkError("the firmware's reply does not end")
        if status != messages.OK:
            reason = from_stored(reply.decode(errors="replace"))
            if status != messages.REFUSED or not isinstance(reason, list):
                raise OtherProtocolError(status, reply)
            raise RefusedError(*reason)
        return reply

    def _exchange(self, operation: int, body: bytes) -> tuple[int, bytes]:
        if len(body) > messages.MAX_REQUEST_BODY:
            raise RefusedError(system.REQUEST_TOO_LONG)
        self._request_id = (self._request_id + 1) % _ID_RANGE
        frame = framing.encode(
            messages.pack_request(operation, self._request_id, self.boot_id, body)
        )
        for attempt in range(_ATTEMPTS):
            if attempt == 1 and self._trace:
                self._trace.resent(operation)
            deadline = self._clock() + _ATTEMPT_S
            self._wire.write(frame)
            while (left := deadline - self._clock()) > 0:
                if reply := self._find_reply(self._wire.read(left), operation):
                    if reply[0] == messages.REBOOTED:
                        raise RebootedError("the controller restarted")
                    return reply
        raise SilentError("no answer from sxmctl firmware")

    def _find_reply(self, data: bytes, operation: int) -> tuple[int, bytes] | None:
        found, awaited = None, (operation, self._request_id)
        for line in self._splitter.feed(data):
            payload = framing.decode(line)
            if payload is None:
                self._on_noise(line)
                if self._trace:
                    self._trace.write(f"not a frame: {line.decode(errors='replace').strip()!a}")
            elif (reply := messages.unpack_reply(payload)) and reply[:2] == awaited:
                found = reply[2:]
            elif self._trace:
                self._trace.write("a late reply" if reply else "an echo, as from a REPL")
        return found
