"""Why: the details of faults, the errors of chips, and the refusals of requests.

A reason travels as its number and its arguments. In its text, `{0}` is an argument as it is, or
another reason in words. `{0:milli}` is one in thousandths, `{0:whole}` the same rounded down,
`{0:kind}` a fault's name, `{0:list}` several joined by commas, `{0:stored}` the text that the
launcher stored for a trial, `{0:switch}` the name of a PCIe switch with that id,
and `{0:04x}` is as in Python.
"""

# The classes of refusal, which decide the HTTP status and the exit code.
INVALID, NOT_FOUND, BUSY, FAILED = "invalid", "not-found", "busy", "failed"


class Entry:
    def __init__(self, text: str, status: str, forcible: bool) -> None:
        self.text = text
        self.status = status
        self.forcible = forcible


BY_NUMBER: dict[int, Entry] = {}


def reason(number: int, text: str, status: str = BUSY, forcible: bool = False) -> int:
    """`status` and `forcible` count where it refuses a request; `force` beats a forcible one."""
    assert number not in BY_NUMBER
    BY_NUMBER[number] = Entry(text, status, forcible)
    return number
