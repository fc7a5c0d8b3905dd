"""The coded patterns in which the fans speed up and slow down, so that each leaves its own mark.

They are Walsh functions. Each changes sign when it is read backwards, so that no two fans together
can mimic a third.
"""

_SLOWEST = 3  # changes of sign; a single one would look just like the room's drift


def _walsh(changes: int, length: int) -> list[bool]:
    """Returns the Walsh function with that many changes of sign. `length` is a power of two."""
    bits = length.bit_length() - 1
    row = int(f"{changes ^ changes >> 1:0{bits}b}"[::-1], 2)
    return [(row & slot).bit_count() % 2 == 0 for slot in range(length)]


def patterns(count: int) -> list[list[bool]]:
    """Returns, for each of so many wires, whether it is fast in each slot. The slowest is first."""
    changes = [_SLOWEST + 2 * index for index in range(count)]
    length = 1 << max(changes, default=1).bit_length()
    return [_walsh(each, length) for each in changes]
