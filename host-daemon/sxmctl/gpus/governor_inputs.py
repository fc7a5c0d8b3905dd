"""Gathers the governor's inputs from the GPUs' registry, the boards and the stored limits."""

from collections.abc import Iterator, Mapping

from sxmctl.boardfile.kinds import COOLANT, EXHAUST
from sxmctl.gpus.caps_guard import CapsGuard
from sxmctl.gpus.governor.inputs import FanLimitInput, GpuInput, Margin
from sxmctl.gpus.limits import Limits
from sxmctl.gpus.messages import Caps, GpuReading
from sxmctl.gpus.registry import Gpu, GpuRegistry, Place
from sxmctl.gpus.zones import fans_of, gpu_parts
from sxmctl.levels import IMPLICIT_SOURCES
from sxmctl.selection import not_connected
from sxmctl.sensor_names import part_of
from sxmctl.state import views
from sxmctl.state.fleet import BoardState, Fleet
from sxmctl.state.situation import FED
from sxmproto.catalogue import quantities
from sxmproto.messages import PROTOCOL_VERSION

Boards = Mapping[str, views.Board]  # by id; empty unless a budget or a fan limit needs them


class InputGatherer:
    def __init__(
        self, fleet: Fleet, registry: GpuRegistry, limits: Limits, guard: CapsGuard | None
    ) -> None:
        self._fleet = fleet
        self._registry = registry
        self._limits = limits
        self._guard = guard

    def gpus(self, boards: Boards, with_unheard: bool, now: float) -> list[GpuInput]:
        known = self._registry.gpus
        any_is_managed = any(self._registry.is_managed(gpu.reading) for gpu in known.values())
        if with_unheard and not any_is_managed:  # their guest may be down
            any_is_managed = bool(self._bound_places())
        heard = [self._heard(gpu, boards, any_is_managed, now) for gpu in known.values()]
        readings = self._unheard_readings() if with_unheard else ()
        unheard = [self._unheard(each, now) for each in readings]
        unheard += self._known_only_to_their_boards(boards, now) if boards else []
        return [gpu for gpu in heard + unheard if not gpu.is_silent or _may_be_live(gpu, boards)]

    def _boards_of(self, reading: GpuReading) -> frozenset[str]:
        """Returns the boards that the GPU may be on, even one that has not answered in this run."""
        if places := self._registry.board_places(reading):
            return frozenset(board_id for board_id, _ in places)
        binding, picos = self._registry.binding(reading), self._fleet.picos()
        wanted = binding.board.casefold() if binding and binding.board else None
        named = [each for each in picos if wanted in (each.id, each.name.casefold())]
        return frozenset(each.id for each in named or picos if self._registry.is_managed(reading))

    def _heard(self, gpu: Gpu, boards: Boards, any_is_managed: bool, now: float) -> GpuInput:
        reading, is_managed = gpu.reading, self._registry.is_managed(gpu.reading)
        is_silent = reading.lost or not gpu.is_current(now)
        last_known = {"power_limit": gpu.power_limit, "power_limit_min": gpu.power_limit_min}
        place = self._registry.known_place(reading) if boards else None
        return GpuInput(
            reading=reading.model_copy(update=last_known),
            read_at=gpu.heard_at,
            sender=gpu.sender,
            is_silent=is_silent,
            is_governed=is_managed or bool(gpu.power_limit and not any_is_managed),
            boards=self._boards_of(reading) if boards else frozenset(),
            own_watts=self._limits.own_watts(gpu),
            user=self._limits.of(reading.key, is_managed),
            guard=self._guard.caps_for(gpu) if self._guard else Caps(),
            metered_watts=_metered_watts(place, boards),
            margins=tuple(self._margins(gpu, place, boards)) if boards else (),
            fan_duty=self._fan_duty(place, boards) if boards else 0,
            has_clock_cap=self._limits.has_clock_cap(reading.key),
        )

    def _bound_places(self) -> set[Place]:
        places = {(board.id, part) for board in self._fleet.boards() for part in gpu_parts(board)}
        return places - self._registry.unbound_places()

    def _unheard_readings(self) -> Iterator[GpuReading]:
        """Yields the GPUs that are bound, or were capped, but have not reported in this run."""
        registry, capped = self._registry, self._limits.capped()
        keys = capped.keys() - registry.gpus.keys()
        unheard = [GpuReading(uuid=key, power_limit=capped[key]) for key in sorted(keys)]
        yield from unheard
        places = self._bound_places()
        places -= {registry.known_place(gpu.reading) for gpu in registry.gpus.values()}
        for board_id, part in sorted(places)[len(unheard) :]:  # the capped may be among them
            yield GpuReading(uuid=f"{part} of {board_id}", board=board_id, part=part)

    def _unheard(self, reading: GpuReading, now: float) -> GpuInput:
        return GpuInput(reading, now, is_silent=True, boards=self._boards_of(reading))

    def _known_only_to_their_boards(self, boards: Boards, now: float) -> Iterator[GpuInput]:
        """Yields the unbound parts whose watts come from a meter or a script, and no driver."""
        registry = self._registry
        known = registry.by_place()
        places = registry.unbound_places() - (registry.pooled_places() if None in known else set())
        for board_id, part in sorted(places - known.keys()):
            sensor = boards[board_id].sensors.get(f"{part}.{quantities.POWER.name}")
            if sensor and sensor.value:
                reading = GpuReading.model_construct(
                    uuid=f"{part} of {board_id}", power=sensor.value
                )
                yield GpuInput(reading, now, boards=frozenset([board_id]))

    def _margins(self, gpu: Gpu, place: Place | None, boards: Boards) -> Iterator[Margin]:
        """Yields the GPU's own temperatures, and those on its board that it may warm."""
        for quantity, levels in gpu.levels.items():
            if (celsius := getattr(gpu.reading, quantity)) is not None:
                yield Margin(quantity, levels.warning - celsius)
        places = {place} if place else self._registry.unbound_places()
        for board_id in {board_id for board_id, _ in places} & boards.keys():
            view = boards[board_id]
            for name, sensor in view.sensors.items():
                if not sensor.levels or sensor.value is None or sensor.source == FED:
                    continue
                part = part_of(name)
                if (board_id, part) in places or view.parts[part].kind in (COOLANT, EXHAUST):
                    yield Margin(
                        f"{board_id}.{name}",
                        sensor.levels.warning - sensor.value,
                        is_slow=(board_id, part) not in places
                        or sensor.quantity not in IMPLICIT_SOURCES,
                        is_shared=(board_id, part) != place,
                    )

    def _fan_duty(self, place: Place | None, boards: Boards) -> float:
        """An unbound GPU goes by the least cooled of the parts that it may be."""
        duties = (
            _fastest_duty(boards[board_id], fans_of(self._fleet.find(board_id), part))
            for board_id, part in ({place} if place else self._registry.unbound_places())
            if board_id in boards
        )
        return min(duties, default=0)

    def fan_limit(
        self, board: BoardState, view: views.Board, duty: float, gpus: list[GpuInput]
    ) -> FanLimitInput:
        return FanLimitInput(duty, self._obstacle(board, view, gpus))

    def _obstacle(self, board: BoardState, view: views.Board, gpus: list[GpuInput]) -> str | None:
        """Returns why not every one of the board's GPUs is known to the governor, or None."""
        if not view.connected:
            return not_connected(view.name)
        if board.snapshot.identity.hello.protocol < PROTOCOL_VERSION:
            return "the board's firmware is too old for it; `sxmctl flash` updates it"
        registry, unbound = self._registry, self._registry.unbound_places()
        places = [registry.known_place(gpu.reading) for gpu in gpus if board.id in gpu.boards]
        covered = set(places) | (unbound if places.count(None) >= len(unbound) else set())
        if missing := sorted(part for part in gpu_parts(board) if (board.id, part) not in covered):
            return f"no driver reports a GPU for {', '.join(missing)}"
        return None if places else "no driver reports a GPU"


def _fastest_duty(view: views.Board, own_fans: list[str]) -> float:
    """Leaves out what no limit slows: pumps, fans in no zone, and fans at their least duty."""
    duties = [0.0]
    for name in own_fans or {fan for zone in view.zones.values() for fan in zone.fans}:
        fan, sensor = view.fans.get(name), view.sensors.get(f"{name}.{quantities.DUTY.name}")
        if fan and not fan.pump and sensor and sensor.value and sensor.value > (fan.min_duty or 0):
            duties.append(sensor.value)
    return max(duties)


def _may_be_live(gpu: GpuInput, boards: Boards) -> bool:
    """False only if every board that the GPU can be on has switched its power off."""
    controls = [boards[each].power_control if each in boards else None for each in gpu.boards]
    return not controls or any(not control or control.may_be_live for control in controls)


def _metered_watts(place: Place | None, boards: Boards) -> float | None:
    if not place or place[0] not in boards:
        return None
    sensor = boards[place[0]].sensors.get(f"{place[1]}.{quantities.POWER.name}")
    return sensor.value if sensor and sensor.source != FED else None
