"""Adds up watts: each board's from its best meters, and then those of all the boards."""

from collections.abc import Collection, Iterable, Mapping

from pydantic import BaseModel, Field

from sxmctl.sensor_names import part_of
from sxmctl.state import views
from sxmproto.catalogue.quantities import INPUT_POWER, INPUT_VOLTAGE, POWER

Meters = dict[views.Basis, list[str]]  # sensors that each cover a whole board, the best first


class BoardTotal(views.TotalPower):
    id: str
    name: str


class Totals(BaseModel):
    watts: float | None = Field(description="Null if nothing gives any")
    partial: bool = Field(description="The true total may be higher")
    missing: list[str] = Field(description="What it lacks, in words")
    at_the_wall: bool = Field(description="All of it is what supplies draw from the mains")
    boards: list[BoardTotal]


def meters_of(sensors: Collection[str], supplies: Collection[str]) -> Meters:
    """`supplies` are the parts of that kind: the supplies themselves, and the meters on a feed."""
    units = [part for part in supplies if f"{part}.{INPUT_VOLTAGE.name}" in sensors]
    others = sorted({part_of(name) for name in sensors}.difference(supplies))
    wanted: Meters = {
        "wall": [f"{part}.{INPUT_POWER.name}" for part in units],
        "feed": [f"{part}.{POWER.name}" for part in supplies if part not in units],
        "parts": [f"{part}.{POWER.name}" for part in others],
    }
    found = {basis: [name for name in wanted[basis] if name in sensors] for basis in wanted}
    return {basis: names for basis, names in found.items() if names}


def board_total(
    meters: Meters, sensors: Mapping[str, views.Sensor], elsewhere: Collection[str] = ()
) -> views.TotalPower:
    """Adds the best meters that have any value. `elsewhere` are sensors that another board has."""
    missing: list[str] = []
    for basis, names in meters.items():
        values = {name: sensors[name].value for name in names if name not in elsewhere}
        missing += [name for name, value in values.items() if value is None]
        if known := [value for value in values.values() if value is not None]:
            watts = round(sum(known), 3)
            return views.TotalPower(
                watts=watts, basis=basis, partial=bool(missing), missing=missing
            )
    return views.TotalPower(partial=bool(missing), missing=missing)


def _lacking(board: views.Board) -> str:
    if not board.connected:
        return f"{board.name} (lost)"
    parts = dict.fromkeys(part_of(name) for name in board.total_power.missing)
    return f"{board.name} {', '.join(parts)}"


def totals_of(boards: Iterable[views.Board]) -> Totals:
    counted = [b for b in boards if b.total_power.watts is not None or b.total_power.partial]
    known = [b.total_power for b in counted if b.total_power.watts is not None]
    missing = [_lacking(board) for board in counted if board.total_power.partial]
    return Totals(
        watts=round(sum(each.watts or 0 for each in known), 3) if known else None,
        partial=bool(missing),
        missing=missing,
        at_the_wall={each.basis for each in known} == {"wall"},
        boards=[BoardTotal(id=b.id, name=b.name, **dict(b.total_power)) for b in counted],
    )
