"""Not a chip: a GPU's readings as the host sends them."""

from sxmfw.sensing.drivers.base import Sensor
from sxmproto.messages import FEED_QUANTITIES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.drivers.base import Options, Sample


class HostFeed(Sensor):
    quantities = FEED_QUANTITIES
    max_age_ms = 4000
    optional = True

    def __init__(self, connection: None, options: "Options") -> None:
        self._sample: Sample | None = None

    def accept(self, values: list[int | None]) -> None:
        self._sample = tuple(values)

    def read(self, elapsed_ms: int) -> "Sample | None":
        sample, self._sample = self._sample, None
        return sample
