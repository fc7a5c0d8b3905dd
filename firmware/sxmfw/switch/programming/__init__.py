"""Reads and changes the switch's EEPROM. The monitor loads these modules only when needed."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from sxmfw.switch.facts import Facts
    from sxmfw.switch.programming.tasks import Tasks


def load(known: "Facts") -> "Generator[int, None, Tasks]":
    """Each module comes after those that it imports, so a step loads only one."""
    yield 0
    from sxmfw.switch.programming import image  # noqa: F401

    yield 0
    from sxmfw.switch.programming import journal  # noqa: F401

    yield 0
    from sxmfw.switch.programming import pex_eeprom  # noqa: F401

    yield 0
    from sxmfw.switch.programming import transfers  # noqa: F401

    yield 0
    from sxmfw.switch.programming import programmer  # noqa: F401

    yield 0
    from sxmfw.switch.programming import scan  # noqa: F401

    yield 0
    from sxmfw.switch.programming.tasks import Tasks

    yield 0
    return Tasks(known)
