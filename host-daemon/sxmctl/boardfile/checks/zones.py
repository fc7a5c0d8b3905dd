"""Checks the zones against the parts and the fans."""

from sxmctl import levels
from sxmctl.boardfile.checks.walk import chips_of, fitted_gpus
from sxmctl.boardfile.kinds import COOLANT, EXHAUST, GPU, INLET, part_kinds, sensors_of
from sxmctl.boardfile.model import BoardFile, FeedLost, Zone
from sxmctl.boardfile.problems import Findings
from sxmctl.sensor_names import part_of
from sxmctl.wording import unknown
from sxmproto.catalogue import quantities


def _source_problem(board: BoardFile, sensor: str) -> str | None:
    """Never suggests another part's sensor: that would leave this one unwatched."""
    name = part_of(sensor)
    if name not in board.parts:
        return unknown("part", name, board.parts)
    kind = part_kinds(board)[name]
    given = {each for chip in board.parts[name].chips for each in sensors_of(chip, name, kind)}
    temperatures = sorted(each for each in given if (of := quantities.of(each)) and of.limits)
    return None if sensor in temperatures else unknown("temperature sensor", sensor, temperatures)


def _crowding(board: BoardFile, sensor: str) -> str | None:
    """In the mixed air of many GPUs, one's load shows too late."""
    sources = [
        source
        for zone in board.zones.values()
        if zone.feed_lost and zone.feed_lost.sensor == sensor
        for source in zone.sources
    ]
    gpus = {source.part for source in sources} & set(fitted_gpus(board))
    if len(gpus) <= levels.GPUS_PER_EXHAUST:
        return None
    return f"{sensor} can stand in for {levels.GPUS_PER_EXHAUST} GPUs at most, not {len(gpus)}"


def _feed_lost_problem(board: BoardFile, zone: Zone, feed_lost: FeedLost) -> str | None:
    kinds = part_kinds(board)
    measured = {
        sensor
        for _, part, chip in chips_of(board)
        if chip.chip != "host"
        for sensor in sensors_of(chip, part, kinds[part])
    }
    part = part_of(feed_lost.sensor)
    if kinds.get(part) in (EXHAUST, COOLANT):
        return _source_problem(board, feed_lost.sensor) or _crowding(board, feed_lost.sensor)
    usable = [source.sensor for source in zone.sources if source.sensor in measured]
    others = zone.parts - {part}
    unseen = sorted(name for name in others if kinds.get(name) == GPU)
    if feed_lost.sensor in usable and unseen and kinds[part] in (INLET, GPU):
        return f"{feed_lost.sensor} does not feel {unseen[0]}'s heat, so it cannot stand in for it"
    if feed_lost.sensor in usable:
        return None
    choices = ", ".join(usable) or "it has none"
    needs = "a part of kind exhaust, or a source of this zone that the board measures itself"
    return f"feed_lost needs {needs}: {choices}"


def check_cooling(board: BoardFile) -> Findings:
    cooled = {
        source.part
        for zone in board.zones.values()
        if any(fan in board.fans and board.fans[fan].fitted for fan in zone.fans)
        for source in zone.sources
    }
    for name in fitted_gpus(board):
        if name not in cooled:
            fix = "make it a source of a zone with a fitted fan, or set `fitted: false`"
            yield ("parts", name), f"no fan follows {name}'s temperature; {fix}"


def check_zones(board: BoardFile) -> Findings:
    for name, zone in board.zones.items():
        if not zone.sources:
            yield ("zones", name, "sources"), f"zone {name} has no source: list a temperature"
        for index, source in enumerate(zone.sources):
            if problem := _source_problem(board, source.sensor):
                yield ("zones", name, "sources", index), problem
        if zone.feed_lost and (problem := _feed_lost_problem(board, zone, zone.feed_lost)):
            yield ("zones", name, "feed_lost"), problem
        for index, fan in enumerate(zone.fans):
            if fan not in board.fans:
                yield ("zones", name, "fans", index), unknown("fan", fan, board.fans)
    for name, spec in board.fans.items():
        if (
            spec.fitted
            and (spec.pwm or spec.pump)
            and not any(name in zone.fans for zone in board.zones.values())
        ):
            yield ("fans", name), f"{name} is in no zone; add it to one, or set `fitted: false`"
