"""Integer arithmetic that the firmware and the daemon share.

Each product is split in two, because MicroPython takes an integer beyond 2^30 from the heap.
"""


def low_pass(value: int, target: int, elapsed_ms: int, lag_ms: int) -> int:
    """One step of a first-order filter. It rounds away from `value`, and so reaches the target."""
    gap = target - value
    if not gap:
        return value
    total_ms = lag_ms + elapsed_ms
    rest = gap % total_ms * elapsed_ms + (total_ms - 1 if gap > 0 else 0)
    return value + gap // total_ms * elapsed_ms + rest // total_ms


def scale(value: int, thousandths: int) -> int:
    """The value times so many thousandths, rounded to the nearest."""
    return value // 1000 * thousandths + (value % 1000 * thousandths + 500) // 1000
