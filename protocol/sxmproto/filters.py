"""Integer arithmetic that the firmware and the daemon share.

MicroPython takes an integer beyond 2^30 from the heap, so products are kept under that.
"""


def low_pass(value: int, target: int, elapsed_ms: int, lag_ms: int) -> int:
    """One step of a first-order filter. It rounds away from `value`, and so reaches the target.

    The product stays small for a gap of 350 W, in thousandths, over three seconds.
    """
    if target > value:
        return value - (value - target) * elapsed_ms // (lag_ms + elapsed_ms)
    return value + (target - value) * elapsed_ms // (lag_ms + elapsed_ms)


def scale(value: int, thousandths: int) -> int:
    """The value times so many thousandths, rounded to the nearest."""
    return value // 1000 * thousandths + (value % 1000 * thousandths + 500) // 1000
