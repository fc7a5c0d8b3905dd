"""Numbers a board's parts, and gives each reading its slot."""

from typing import NamedTuple

from sxmctl.boardfile.chips import WaterChip
from sxmctl.boardfile.kinds import GPU, of_kind, part_kinds, sensors_of
from sxmctl.boardfile.model import BoardFile
from sxmproto.messages import FEED_QUANTITIES
from sxmproto.plan.layout import Slots

HOST, UNBOUND = "host", "unbound"  # the sources of what the host feeds


class Channel(NamedTuple):
    sensor: str
    source: str


class SlotMap:
    """The slots are the chips' readings, the fans', the feeds', and last the unbound feeds'.

    Every GPU takes the host's readings, whether or not its board file lists `host`. An unbound feed
    may be another GPU's, so its slots are not channels: the host is never shown them.
    """

    def __init__(self, board: BoardFile) -> None:
        self.parts = sorted(name for name, part in board.parts.items() if part.fitted)
        self.fans = sorted(name for name, fan in board.fans.items() if fan.fitted)
        self.kinds = part_kinds(board)
        self.all: list[Channel] = []
        self.chips: dict[tuple[str, int], Slots] = {}  # by part, and place in its list of chips
        self.feeds: dict[str, Slots] = {}
        for part in self.parts:
            for index, chip in enumerate(board.parts[part].chips):
                sensors = sensors_of(chip, part, self.kinds[part])
                own = self._add(sensors, chip.chip)
                if not isinstance(chip, WaterChip):  # which the cooling layer reads
                    self.chips[part, index] = own
                if chip.chip == HOST:
                    self.feeds[part] = self.chips[part, index]
        for fan in self.fans:
            self._add([f"{fan}.speed"] if board.fans[fan].tach else [], "tach")
            self._add([f"{fan}.duty"] if board.fans[fan].pwm else [], "pwm")
        self.gpus = [part for part in self.parts if self.kinds[part] == GPU]
        for gpu in self.gpus:
            if gpu not in self.feeds:
                self.feeds[gpu] = self._add_feed(gpu, HOST)
        self.channels = list(self.all)
        self.unbound_feeds = {gpu: self._add_feed(gpu, UNBOUND) for gpu in self.gpus}

    def _add(self, sensors: list[str], source: str) -> Slots:
        first = len(self.all)
        self.all += [Channel(sensor, source) for sensor in sensors]
        return list(range(first, len(self.all)))

    def _add_feed(self, gpu: str, source: str) -> Slots:
        return self._add([f"{gpu}.{quantity}" for quantity in FEED_QUANTITIES], source)

    def of(self, sensor: str, source: str | None = None) -> Slots:
        """The sensor's slots from that source, or else from every source but the unbound feed."""
        return [
            slot
            for slot, each in enumerate(self.all)
            if each.sensor == sensor
            and (each.source == source if source else each.source != UNBOUND)
        ]

    def of_kind(self, kind: str, quantity: str) -> Slots:
        """The slots of that quantity on every part of that kind."""
        sensors = of_kind(kind, quantity, (each.sensor for each in self.all), self.kinds)
        return [slot for sensor in sensors for slot in self.of(sensor)]

    def measured(self, sensor: str) -> Slots:
        """The sensor's slots that a chip on the board fills."""
        return [slot for slot in self.of(sensor) if self.all[slot].source != HOST]
