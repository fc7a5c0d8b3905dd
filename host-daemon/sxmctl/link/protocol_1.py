"""As much of protocol 1, which release 0.3.1 speaks, as it takes to update such a board safely.

Its frames and requests are those of today. Its refusals and faults are sentences. Until the update,
the board is fed, can be turned off, and shows its faults to the guards. It gives no readings.
"""

import json
import struct

from sxmctl.link import replies
from sxmctl.link.channel import LinkError, OtherProtocolError
from sxmctl.link.client import Client, Requester, VersionError
from sxmctl.reasons import RefusedError, from_stored, in_words, kind_name
from sxmproto import messages
from sxmproto.catalogue import faults
from sxmproto.catalogue.reasons import system as reasons

_OPERATIONS = {
    *(messages.HELLO, messages.DESCRIBE, messages.TELEMETRY, messages.STATE, messages.READ_BOARD),
    *(messages.BEGIN_UPDATE, messages.UPDATE_PIECE, messages.RESTART, messages.CONFIRM),
    *(messages.FEED, messages.REPORT_LOST, messages.POWER),
}
_STATE_KEYS = ("uptime_ms", "power", "power_control", "zones", "fans", "fuses", "faults", "boot")
_BUSY = 6  # the status of a refusal that is worth another try
_NO_SPACE = b"OSError(28"  # its installer reports an error only as Python prints it
_LATCHED = " [latched]"


class _Requester:
    """Passes on the operations above, and gives each refusal a reason of today's catalogue."""

    def __init__(self, channel: Requester) -> None:
        self.boot_id = messages.ANY_BOOT
        self._channel = channel

    def request(self, operation: int, body: bytes = b"") -> bytes:
        if operation not in _OPERATIONS:
            raise RefusedError(reasons.UNKNOWN_OPERATION)
        self._channel.boot_id = self.boot_id
        try:
            return self._channel.request(operation, body)
        except OtherProtocolError as refusal:
            if refusal.body.startswith(_NO_SPACE):
                raise RefusedError(reasons.FLASH_FULL) from None
            reason = reasons.OLD_BUSY if refusal.status == _BUSY else reasons.OLD_REFUSAL
            raise RefusedError(reason, refusal.body.decode(errors="replace")) from None


def _worded(fault: replies.ActiveFault, boot: replies.Boot) -> replies.ActiveFault:
    """A failed trial leaves its reasons as numbers, which the old firmware passes on as text."""
    detail = fault.detail.removesuffix(_LATCHED)
    if boot.failed and fault.kind == kind_name(faults.ROLLED_BACK):
        detail = f"{boot.failed.of}: {boot.failed.reason}"
    words = in_words(from_stored(detail) if detail.startswith("[") else detail)
    return fault._replace(detail=words, latched=fault.detail.endswith(_LATCHED))


class OldClient(Client):
    protocol = 1

    def __init__(self, channel: Requester) -> None:
        super().__init__(_Requester(channel))

    def telemetry(self, channels: int, meters: int = 0, zones: int = 0) -> replies.Telemetry:
        """Gives the state's revision alone: no events, and every value missing."""
        try:
            (revision,) = struct.unpack_from("<I", self._channel.request(messages.TELEMETRY))
        except struct.error:
            raise LinkError("the firmware's telemetry reply is too short") from None
        return replies.Telemetry(revision, 0, [None] * (channels + meters), 0)

    def state(self) -> replies.State:
        try:
            old = json.loads(self._channel.request(messages.STATE))
            state = replies.State.model_validate({key: old[key] for key in _STATE_KEYS})
        except (ValueError, LookupError, TypeError, RecursionError):
            raise LinkError("the firmware's state reply is malformed") from None
        state.faults = [_worded(fault, state.boot) for fault in state.faults]
        return state


def greet(channel: Requester) -> tuple[Client, replies.Hello]:
    """Returns a client for the firmware that answers, and its hello."""
    client = Client(channel)
    try:
        return client, client.hello()
    except VersionError as error:
        if error.protocol != OldClient.protocol:
            raise
    client = OldClient(channel)
    return client, client.hello()
