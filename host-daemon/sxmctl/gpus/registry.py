"""Keeps every GPU that has been reported, and finds the board and part of each."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from sxmctl.config import Binding
from sxmctl.errors import BadInputError, SxmError
from sxmctl.gpus.bindings import StoredBindings
from sxmctl.gpus.heat import Heat
from sxmctl.gpus.host_parts import HostParts
from sxmctl.gpus.messages import GpuReading
from sxmctl.gpus.own_levels import own_levels
from sxmctl.gpus.zones import gpu_parts, lowest_levels
from sxmctl.levels import IMPLICIT_SOURCES, Levels, levels_for
from sxmctl.selection import pick_board, pick_name
from sxmctl.state.fleet import Fleet
from sxmctl.state.views import HOST_ID

CURRENT_S = 4.0  # as long as the MCU keeps a value
_LOST_AFTER_S = 1.5  # three reports
AWAY_S = 10.0  # longer than a board's restart
_MAX_GPUS = 256
_USUAL_LEVELS = {quantity: levels_for(quantity) for quantity in IMPLICIT_SOURCES}

Place = tuple[str, str]  # a board's id, and a part


@dataclass
class Gpu:
    reading: GpuReading
    sender: str
    heard_at: float
    present_at: float
    lost: bool = False  # until it is back, whatever becomes of its sender
    missed_at: float | None = None  # the first of a run of reports that have lacked it
    was_cut: bool = False  # by a relay; it is then absent until the host reboots, and not lost
    was_turned_off: bool = False  # by its board, since it last answered
    host_part: str | None = None  # while it is on the board `host`
    heat: Heat = field(default_factory=Heat)
    levels: dict[str, Levels] = field(default_factory=dict)
    measured_at: float | None = None  # when it last had a temperature
    joules: float = 0  # used since `host` last took them
    _watts: float | None = None
    # As last reported: the guard must not lose these to one failed call.
    power_limit: float | None = None
    power_limit_min: float | None = None

    def is_current(self, now: float) -> bool:
        return now - self.present_at < CURRENT_S

    def status(self, now: float) -> Literal["ok", "lost", "silent"]:
        if self.lost:
            return "lost"
        return "ok" if self.is_current(now) and not self.reading.lost else "silent"

    def is_hot(self, now: float) -> bool:
        return self.heat.is_hot and self.is_current(now)

    def note(self, reading: GpuReading, sender: str, levels: dict[str, Levels], now: float) -> None:
        self.reading, self.sender, self.heard_at = reading, sender, now
        if reading.lost:
            self._watts = None
            return
        if not self.is_current(now):
            self.heat, self.present_at = Heat(), now
        if self._watts is not None and reading.power is not None:
            self.joules += (self._watts + reading.power) / 2 * (now - self.present_at)
        self._watts, self.levels = reading.power, levels
        self.measured_at = self.measured_at if reading.temperature is None else now
        self.heat.note(reading, levels, now - self.present_at)
        self.present_at, self.missed_at, self.lost = now, None, False
        self.was_cut = self.was_turned_off = False
        self.power_limit = reading.power_limit or self.power_limit
        self.power_limit_min = reading.power_limit_min or self.power_limit_min

    def miss(self, now: float) -> None:
        """Notes a report that omits this GPU or calls it lost. It is lost once that lasts."""
        if self.was_cut:
            return
        self.missed_at = now if self.missed_at is None else self.missed_at
        self.lost = self.lost or now - self.missed_at >= _LOST_AFTER_S

    def clear_absence(self) -> None:
        """Forgets that this GPU is missing, since the board has turned it off."""
        self.lost, self.missed_at, self.was_turned_off = False, None, True


def _matching(bindings: list[Binding], reading: GpuReading) -> Binding | None:
    if not bindings:
        return None
    key = reading.key
    by_uuid = (each for each in bindings if each.uuid == key)
    by_pci = (each for each in bindings if each.pci and each.pci == reading.pci)
    return next(by_uuid, None) or next(by_pci, None)


class GpuRegistry:
    def __init__(self, fleet: Fleet, configured: list[Binding], stored: StoredBindings) -> None:
        self.gpus: dict[str, Gpu] = {}
        self.host_parts = HostParts(stored.folder, lambda: fleet.stored_parts(HOST_ID))
        self.revision = 0  # it counts the reports, and the changes between them
        self.present: set[str] = set()  # the boards that answer, or that have only just stopped
        self._seen_at: dict[str, float] = {}
        self._fleet = fleet
        self._configured = configured
        self._stored = stored
        self._from_setup: list[Binding] = []  # those that the config leaves room for
        self._named: set[Place | None] = set()
        self._forgotten: set[str] = set()
        self._reported_at: dict[str, float] = {}  # by sender
        self._claims: Counter[Place | None] = Counter()
        self._unbound: set[Place] = set()  # as of the last report

    def refresh_bindings(self) -> None:
        """Follows the boards, which come and go, and change their files."""
        boards, taken = self._fleet.listed(), self.configured_places()
        self._stored.settle(boards)
        stored = (each for board in boards for each in self._stored.of(board))
        self._from_setup = [each for each in stored if (each.board, each.part) not in taken]

    def configured_places(self) -> set[Place]:
        """Returns the parts to which the user's config binds a GPU, whether it is there or not."""
        named = (GpuReading(board=each.board, part=each.part) for each in self._configured)
        return set(filter(None, map(self.known_place, named)))

    def note(self, readings: list[GpuReading], sender: str, now: float) -> None:
        self.refresh_bindings()
        self._named |= {self.known_place(each) for each in readings if each.part}
        self._forgotten -= {each.key for each in readings if not each.lost}
        reported = {each.key: each for each in readings if each.key not in self._forgotten}
        reported.pop("", None)
        self._note_absences(reported, sender, now)
        self._unbound = self.unbound_places()
        for key, reading in reported.items():
            gpu = self.gpus.pop(key, Gpu(reading, sender, now, -math.inf))
            self.gpus[key] = gpu  # last, since the first are dropped when there are too many
            gpu.note(reading, sender, self.levels(reading), now)
            if reading.lost and not reading.part:
                gpu.miss(now)
        self.gpus = dict(list(self.gpus.items())[-_MAX_GPUS:])
        self._claims.clear()
        current = [gpu.reading for gpu in self.gpus.values() if now - gpu.heard_at < CURRENT_S]
        self._claims.update([self.known_place(each) for each in current if not each.part])
        self.update_host(now)

    def update_host(self, now: float) -> None:
        """Puts on `host` each GPU that answers and that no present board has bound."""
        # Another thread changes both. They are read once, in this order, so that no GPU is
        # numbered out of turn, and no board that has ended the wait is overlooked.
        is_settled, picos = self._fleet.is_settled, self._fleet.picos()
        self._seen_at |= {board.id: now for board in picos if board.connected}
        self.present = {b.id for b in picos if now - self._seen_at.get(b.id, -math.inf) < AWAY_S}
        for key, gpu in self.gpus.items():
            place = self.known_place(gpu.reading)
            if place and place[0] in self.present:
                gpu.host_part = None
                self.host_parts.release(key)
            elif gpu.host_part is None and is_settled:
                answers = gpu.is_current(now) and not gpu.reading.lost
                if answers or (not picos and self.host_parts.is_expected(key)):
                    gpu.host_part = self.host_parts.take(gpu.reading)
        self.host_parts.save()
        self.revision += 1

    def only_on_host(self, reading: GpuReading) -> str | None:
        """Returns the GPU's part on `host`, if no Pico is known that it could belong to."""
        gpu = self.gpus.get(reading.key)
        return gpu.host_part if gpu and gpu.host_part and not self._fleet.picos() else None

    def _note_absences(self, reported: dict[str, GpuReading], sender: str, now: float) -> None:
        """Counts each GPU that this report omits as missing, if its sender has not paused.

        A sender that has paused, or that lists no GPU at all, may have restarted with fewer.
        """
        last = self._reported_at.get(sender, -math.inf)
        runs_on = bool(reported) and now - last < CURRENT_S
        for key, gpu in self.gpus.items():
            if gpu.sender != sender or gpu.reading.part:
                continue
            if not runs_on:
                gpu.missed_at = None
            elif key not in reported and (gpu.heard_at == last or gpu.missed_at is not None):
                gpu.miss(now)
        recent = {name: at for name, at in self._reported_at.items() if now - at < CURRENT_S}
        self._reported_at = recent | {sender: now}

    def forget_absent(self, now: float) -> None:
        """Drops the lost and the silent GPUs, even if the driver still lists them as lost."""
        self._forgotten |= {key for key, gpu in self.gpus.items() if gpu.lost or gpu.reading.lost}
        self.gpus = {
            key: gpu
            for key, gpu in self.gpus.items()
            if key not in self._forgotten and gpu.is_current(now)
        }
        for key in self.host_parts.by_key.keys() - self.gpus.keys():
            self.host_parts.release(key)
        self.update_host(now)

    def binding(self, reading: GpuReading) -> Binding | None:
        return self.configured_binding(reading) or _matching(self._from_setup, reading)

    def configured_binding(self, reading: GpuReading) -> Binding | None:
        return _matching(self._configured, reading)

    def is_managed(self, reading: GpuReading) -> bool:
        """True for an SXM GPU, and for any other that is bound by UUID or names its part."""
        if reading.is_sxm or reading.part:
            return True
        return bool((binding := self.binding(reading)) and binding.uuid)

    def levels(self, reading: GpuReading) -> dict[str, Levels]:
        """Returns the levels of its `temperature` and `memory_temperature`.

        They are its part's or, for an unbound SXM GPU, the lowest of the unbound parts. Without
        those, they follow from its own limits. A GPU that is not managed may have none.
        """
        levels = own_levels(reading)
        if not self.is_managed(reading):
            return levels
        place, boards = self.known_place(reading), {b.id: b for b in self._fleet.boards()}
        places = [place] if place else self._unbound
        of_parts = lowest_levels((boards[on], part) for on, part in places if on in boards)
        return _USUAL_LEVELS | levels | of_parts

    def _resolve(self, board: str | None, part: str) -> Place:
        names = {each.id: each.name for each in self._fleet.boards() if each.has_mcu}
        found = self._fleet.find(pick_board(names, board, "`board`"))
        return found.id, pick_name("GPU part", part, gpu_parts(found))

    def place(self, reading: GpuReading) -> Place | None:
        """Returns the GPU's place, or None if it is unbound. A bad binding raises SxmError."""
        if reading.part is not None:
            return self._resolve(reading.board, reading.part)
        if not (binding := self.binding(reading)):
            return None
        # A PCI address goes with the slot, whatever card is put in it.
        if binding.pci and not reading.is_sxm:
            raise BadInputError(f"{reading.name} at {reading.pci} is no SXM GPU; bind it by uuid")
        place = self._resolve(binding.board, binding.part)
        if self._claims[place] > 1:
            raise BadInputError(f"two GPUs match the bindings of {place[1]}; bind each by uuid")
        return place

    def known_place(self, reading: GpuReading) -> Place | None:
        try:
            return self.place(reading)
        except SxmError:
            return None

    def by_place(self) -> dict[Place | None, set[str]]:
        """Returns the keys of the managed GPUs by place, with the unbound ones under None."""
        found: dict[Place | None, set[str]] = {}
        for key, gpu in self.gpus.items():
            if self.is_managed(gpu.reading):
                found.setdefault(self.known_place(gpu.reading), set()).add(key)
        return found

    def fault_places(self, reading: GpuReading) -> list[Place]:
        """Returns where a GPU's faults show: on its boards or, if none is present, on `host`.

        Beside a Pico, a card that is not managed has none.
        """
        places, gpu = self.board_places(reading), self.gpus.get(reading.key)
        if not gpu or not gpu.host_part or any(on in self.present for on, _ in places):
            return places
        is_watched = self.is_managed(reading) or self.only_on_host(reading)
        return [(HOST_ID, gpu.host_part)] if is_watched else []

    def board_places(self, reading: GpuReading) -> list[Place]:
        """Returns the GPU's place or, for an unbound one, each board with a free part."""
        if place := self.known_place(reading):
            return [place]
        boards = {board_id for board_id, _ in self.unbound_places()}
        boards = boards or {board.id for board in self._fleet.boards() if gpu_parts(board)}
        return [(board_id, "board") for board_id in sorted(boards) if self.is_managed(reading)]

    def _bindings(self) -> list[Binding]:
        return self._configured + self._from_setup

    def boards_set_up(self) -> set[str | None]:
        """Returns the ids of the boards on which `setup` has bound a GPU."""
        return {each.board for each in self._from_setup}

    def misses_a_board(self) -> bool:
        """True if no board is known, or a binding names one that is not."""
        boards = (board for board in self._fleet.boards() if board.has_mcu)
        known = {name for each in boards for name in (each.id, each.name.casefold())}
        bound = {each.board.casefold() for each in self._bindings() if each.board}
        return not known or not bound <= known

    def unbound_places(self) -> set[Place]:
        places = {(board.id, part) for board in self._fleet.boards() for part in gpu_parts(board)}
        for binding in self._bindings():
            places.discard(self.known_place(GpuReading(board=binding.board, part=binding.part)))
        return places

    def pooled_places(self) -> set[Place]:
        """Returns the unbound parts whose fans follow the hottest unbound GPU.

        A part that a feed has ever named is left out: if that feed stops, it must fail safe.
        """
        return {each for each in self.unbound_places() if each not in self._named}
