"""What makes a fan curve valid. Points are [temperature, duty], in thousandths of °C and %."""

from sxmproto.telemetry import to_milli

MAX_POINTS = 16
COLDEST = -40_000
HOTTEST = 150_000
FULL_DUTY = 100_000
LOWEST_TARGET, HIGHEST_TARGET = 40_000, 78_000


def from_units(points: list[list[float]]) -> list[list[int]]:
    return [[to_milli(temperature), to_milli(duty)] for temperature, duty in points]


def _spell(point: list[int]) -> str:
    return f"{point[0] / 1000:g}:{point[1] / 1000:g}"


def check(points: list[list[int]]) -> None:
    """Raises ValueError, with the cause, unless the curve is valid."""
    if not isinstance(points, list) or not 2 <= len(points) <= MAX_POINTS:
        raise ValueError(f"a curve needs 2 to {MAX_POINTS} points")
    for point in points:
        if not isinstance(point, list) or [type(number) for number in point] != [int, int]:
            raise ValueError("a point is a temperature and a duty")
        if not (COLDEST <= point[0] <= HOTTEST and 0 <= point[1] <= FULL_DUTY):
            raise ValueError(f"{_spell(point)} is outside -40 to 150 degrees or 0 to 100 percent")
    for index in range(1, len(points)):
        before, after = points[index - 1], points[index]
        pair = f"from {_spell(before)} to {_spell(after)}"
        if after[0] <= before[0]:
            raise ValueError(f"temperatures must rise from point to point, and do not {pair}")
        if after[1] < before[1]:
            raise ValueError(f"the curve falls {pair}: a hotter GPU must not get less air")
