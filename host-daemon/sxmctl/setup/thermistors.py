"""Rewrites a board file's thermistors of the air, and offers the quiet that an exhaust's allows."""

from sxmctl import levels
from sxmctl.boardfile.chips import Thermistor
from sxmctl.boardfile.kinds import EXHAUST, GPU, INLET, part_kinds
from sxmctl.boardfile.model import BoardFile, FeedLost, Part
from sxmctl.sensor_names import part_of
from sxmctl.setup.candidates import Candidates
from sxmctl.setup.interview import Interview, free_name

_NEITHER = "neither"
_QUIET_BELOW_C, _QUIET_DUTY = 45, 40


def parts_by_pin(file: BoardFile) -> dict[str, str]:
    return {
        chip.pin: name
        for name, part in file.parts.items()
        for chip in part.chips
        if isinstance(chip, Thermistor)
    }


def _only_measures_air(file: BoardFile, part: str) -> bool:
    """False for a part that the user has built more on, which is never changed."""
    sources = (source.sensor for zone in file.zones.values() for source in zone.sources)
    is_followed = any(sensor.startswith(f"{part}.") for sensor in sources)
    is_air = part_kinds(file)[part] in (INLET, EXHAUST)
    return is_air and len(file.parts[part].chips) == 1 and not is_followed


def _ask_place(board: Candidates, file: BoardFile, pin: str, talk: Interview) -> None:
    part = parts_by_pin(file).get(pin)
    known = part_kinds(file)[part] if part else _NEITHER
    kind = talk.choose(
        f"thermistor:{board.id}:{pin}",
        f"There is a thermistor on {pin}. Is it in the air that goes in to the GPUs (inlet), "
        "or in the air that comes out (exhaust)?",
        (INLET, EXHAUST, _NEITHER),
        known,
    )
    if kind == _NEITHER:
        talk.note(f"the thermistor on {pin} is not used")
    if part and kind in (known, _NEITHER):
        file.parts[part].fitted = kind == known
    elif kind != _NEITHER:
        file.parts.pop(part or "", None)
        is_taken = kind in file.parts or kind in file.fans
        name = free_name(kind, file.parts, file.fans) if is_taken else kind
        file.parts[name] = Part.model_validate({"kind": kind})
        file.parts[name].chips = [board.thermistors[pin]]


def rewrite_thermistors(
    board: Candidates, file: BoardFile, answering: set[str], talk: Interview
) -> None:
    for pin in sorted(board.thermistors):
        part = parts_by_pin(file).get(pin)
        if part and not _only_measures_air(file, part):
            if pin not in answering and file.parts[part].fitted:
                talk.note(f"{part}'s thermistor on {pin} does not answer; check its wires")
        elif pin in answering:
            _ask_place(board, file, pin, talk)
        elif part:
            file.parts[part].fitted = False
    kinds, earlier_kinds = part_kinds(file), part_kinds(board.file)
    for zone in file.zones.values():
        part = part_of(zone.feed_lost.sensor) if zone.feed_lost else ""
        if earlier_kinds.get(part) == EXHAUST and kinds.get(part) != EXHAUST:
            zone.feed_lost = None
            talk.note(f"{part} is gone, so the fans run at full speed while the driver is silent")


def offer_quiet(board: Candidates, file: BoardFile, talk: Interview) -> None:
    kinds = {name: kind for name, kind in part_kinds(file).items() if file.parts[name].fitted}
    exhausts = [name for name, kind in kinds.items() if kind == EXHAUST]
    gpus = {name for name, kind in kinds.items() if kind == GPU}
    zones = [zone for zone in file.zones.values() if zone.parts.intersection(gpus)]
    # With several exhausts, only the user knows which GPUs each one feels.
    can_stand_in = len(exhausts) == 1 and len(gpus) <= levels.GPUS_PER_EXHAUST
    if board.has_loop or not can_stand_in or all(zone.feed_lost for zone in zones):
        return
    question = (
        "While the GPUs' driver is silent, as when their virtual machine is off, the fans run at "
        f"full speed. Keep them at {_QUIET_DUTY}% instead, for as long as the exhaust stays cool?"
    )
    if talk.confirm(f"quiet:{board.id}", question, False):
        sensor = f"{exhausts[0]}.temperature"
        for zone in zones:
            quiet = FeedLost(sensor=sensor, below=_QUIET_BELOW_C, duty=_QUIET_DUTY)
            zone.feed_lost = zone.feed_lost or quiet
