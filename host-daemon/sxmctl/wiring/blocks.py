"""The components inside each circuit that a wiring draws as a box.

They go by their references in docs/hardware.md, whose drawings take their values from here. A box
leaves out the components that the wiring draws around it, such as the pull-up of THERM_OVERT#.
"""

from collections.abc import Iterable

from sxmctl.wiring import values
from sxmctl.wiring.model import Component, Wiring

OHMS = {
    "R7": 10e3,
    "R8": 237e3,
    "R9": 10e3,
    "R10": 1e3,
    "R13": 10e3,
    "R15": 22e3,
    "R18": 4.7e3,
    "R21": 10e3,
    "R22": 1e3,
}
FARADS = {"C2": 47e-9, "C3": 22e-9, "C4": 2.2e-6, "C5": 1e-6, "C6": 1e-6}
CHIPS = {
    "U1": "74LVC2G14",
    "U2": "TPS3808G01",
    "U3": "74HC30",
    "U4": "74LVC2G14",
    "U5": "74LVC1G10",
    "U6": "TPS3808G30",
    "U7": "74LVC1G17",
    "U8": "74LVC1G08",
    "U9": "MCP1700-3302E/TT",
}

OVERT_GATE = ("U1", "U2", "R7", "R8", "R9", "C2", "C3")
LATCH = ("U3", "U4", "U5", "U6", "R10", "R13")
ENABLE_FILTER = ("U7", "R15", "C4")
LATCH_HOLD = ("Q4", "R18")
PERST_GATE = ("U8", "R21")  # and an R22 for each device
STANDBY_REGULATOR = ("U9", "C5", "C6")

REFERENCE = "see docs/hardware.md"
_BYPASS_FARADS = 100e-9  # across each chip's supply; no drawing shows them


def _part_and_value(reference: str) -> tuple[str, str]:
    if reference in OHMS:
        return "Resistor", values.ohms(OHMS[reference])
    if reference in FARADS:
        return "Capacitor", values.farads(FARADS[reference])
    return ("Chip", CHIPS[reference]) if reference in CHIPS else ("NPN transistor", values.NPN)


def add(wiring: Wiring, name: str, use: str, inside: Iterable[str]) -> Component:
    """Lists the box, such as X3, and then its components, such as X3.R7."""
    box = wiring.add("X", name, REFERENCE, use)
    inner_use = f"inside {box.reference}"
    for reference in inside:
        inner = f"{box.reference}.{reference}"
        wiring.components.append(Component(inner, *_part_and_value(reference), inner_use, "yes"))
        if reference in CHIPS:
            bypass = f"{box.reference}.C{reference}", "Capacitor", values.farads(_BYPASS_FARADS)
            wiring.components.append(Component(*bypass, f"supply of {inner}", "yes"))
    return box
