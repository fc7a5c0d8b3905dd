"""Fan curves. Points are [temperature, duty], in thousandths of °C and %."""

from sxmproto.catalogue.reasons import system as reasons

MAX_POINTS = 16
COLDEST = -40_000
HOTTEST = 150_000
FULL_DUTY = 100_000
LOWEST_TARGET, HIGHEST_TARGET = 40_000, 78_000


def find_flaw(points: list[list[int]]) -> tuple[int, ...] | None:
    """The reason why the curve is not valid, or None if it is."""
    if not isinstance(points, list) or not 2 <= len(points) <= MAX_POINTS:
        return reasons.CURVE_LENGTH, MAX_POINTS
    for point in points:
        if not isinstance(point, list) or [type(number) for number in point] != [int, int]:
            return (reasons.CURVE_POINT,)
        if not (COLDEST <= point[0] <= HOTTEST and 0 <= point[1] <= FULL_DUTY):
            return reasons.CURVE_RANGE, point[0], point[1]
    for index in range(1, len(points)):
        before, after = points[index - 1], points[index]
        if after[0] <= before[0] or after[1] < before[1]:
            flaw = reasons.CURVE_ORDER if after[0] <= before[0] else reasons.CURVE_FALLS
            return tuple([flaw] + before + after)
    return None


def duty_at(points: list[list[int]], temperature: int) -> int:
    """The curve is straight between its points, and level beyond its ends."""
    if temperature <= points[0][0]:
        return points[0][1]
    if temperature >= points[-1][0]:
        return points[-1][1]
    index = 1
    while points[index][0] <= temperature:
        index += 1
    below, above = points[index - 1], points[index]
    # In thousandths of the span, so that the product stays a small integer.
    share = (temperature - below[0]) * 1000 // (above[0] - below[0])
    return below[1] + (above[1] - below[1]) * share // 1000
