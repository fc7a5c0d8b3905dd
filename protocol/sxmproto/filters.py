"""Integer filters that the firmware and the daemon share."""


def low_pass(value: int, target: int, elapsed_ms: int, lag_ms: int) -> int:
    """A first-order filter. It rounds away from `value`, and so arrives."""
    if target > value:
        return value - (value - target) * elapsed_ms // (lag_ms + elapsed_ms)
    return value + (target - value) * elapsed_ms // (lag_ms + elapsed_ms)
