"""Lists the addresses that answer on each bus and mux channel. It only reads a byte from each."""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.bus import StuckError
from sxmproto.plan.sensing_codes import MUX_CHANNELS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from sxmfw.sensing.bus import Bus
    from sxmfw.tasks.job import Job, Steps

_ALERT_RESPONSE = 0x0C  # SMBus's; reading it would answer a chip's alert
_ADDRESSES = [address for address in range(0x08, 0x78) if address != _ALERT_RESPONSE]
_PER_TICK = 14  # an address that is silent costs about a millisecond


def run(job: "Job", share: int = 100) -> "Steps":
    """Gives [bus, channel, addresses], with None for the addresses of a segment that is stuck."""
    buses = job.board.sensors.buses
    segments: list[tuple[str, int | None]] = []
    for name in sorted(buses):
        segments.append((name, None))
        segments += [(name, channel) for channel in range(MUX_CHANNELS if buses[name].mux else 0)]
    rows = job.result["segments"] = []
    trunk: list[int] = []
    for name, channel in segments:
        job.progress = share * len(rows) // len(segments)
        found = yield from _probe(buses[name], channel, [] if channel is None else trunk)
        if channel is None:
            trunk = found or []
        rows.append((name, channel, found))


def _probe(
    bus: "Bus", channel: int | None, known: list[int]
) -> "Generator[None, None, list[int] | None]":
    found = []
    for index, address in enumerate(_ADDRESSES):
        try:
            if index % _PER_TICK == 0:
                yield
                if channel is None:
                    bus.leave_branches()
            if address not in known:
                bus.device(address, channel).read(None, 1)
                found.append(address)
        except StuckError:
            return None
        except (OSError, ChipError):
            pass
    return found
