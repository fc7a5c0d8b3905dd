"""The hardware latch: a gate for each GPU, the latch itself, and its hold on PS_ON#."""

from circuits.sheet import LOGIC_SUPPLY, Point, Sheet
from sxmctl.wiring import values
from sxmctl.wiring.blocks import CHIPS, FARADS, OHMS

GPUS = range(4)
_FIRST_HALF, _SECOND_HALF = (1, 6), (3, 4)  # the input and the output of each inverter of U1 and U4


def _supervisor(sheet: Sheet, ref: str, name: str, corner: Point) -> dict[str, Point]:
    left = [("VDD", 6), ("SENSE", 5), None, None, ("MR#", 3)]
    pin = sheet.chip(ref, name, corner, left, [("RESET#", 1), None, ("CT", 4), None, ("GND", 2)])
    x, y = pin["VDD"]
    sheet.wire(pin["VDD"], (x, y + 0.5))
    sheet.rail(LOGIC_SUPPLY, (x, y + 0.5))
    sheet.ground(pin["GND"])
    return pin


def overt_gate(gpu: int = 0) -> Sheet:
    sheet = Sheet(f"overt{gpu}", "THERM_OVERT# counts only while its GPU has 12 V and PWR_EN")
    sheet.port(f"OVERT{gpu}#", (0, 0), "the GPU's THERM_OVERT#")
    sheet.wire((0, 0), (3, 0))
    sheet.wire((1, 0), (1, -1.3), (0, -1.3))
    sheet.port(f"OVERT{gpu}#", (0, -1.3), f"to GP{16 + gpu}")
    sheet.pull_up("R6", values.OVERT_PULL_UP_OHM, (1, 0))
    hot = sheet.schmitt("U1A", CHIPS["U1"], (3, 0), _FIRST_HALF)
    sheet.resistor("R7", OHMS["R7"], hot, (10, 0))
    sheet.wire((10, 0), (14, 0))
    sheet.bypass("C2", FARADS["C2"], (12, 0))
    trip = sheet.schmitt("U1B", CHIPS["U1"], (14, 0), _SECOND_HALF)
    sheet.port(f"TRIP{gpu}#", trip, "to the latch", right=True)

    pin = _supervisor(sheet, "U2", CHIPS["U2"], (5.5, -3))
    sheet.wire(pin["RESET#"], (10.5, -4), (10.5, 0))
    sheet.port(f"12V_GPU{gpu}", (0, -3), "after its fuse or MOSFET")
    sheet.wire((0, -3), (1, -3))
    sheet.resistor("R8", OHMS["R8"], (1, -3), (1, -5))
    sheet.pull_down("R9", OHMS["R9"], (1, -5))
    sheet.wire((1, -5), pin["SENSE"])
    sheet.port("PWR_EN", (0, -8), "as the GPUs get it")
    sheet.wire((0, -8), pin["MR#"])
    sheet.wire(pin["CT"], (12, -6))
    sheet.bypass("C3", FARADS["C3"], (12, -6))
    sheet.note((-3, -9.7), f"One for each GPU. U1: pin 5 to {LOGIC_SUPPLY}, pin 2 to ground.")
    return sheet


def latch() -> Sheet:
    sheet = Sheet("latch", "Two NAND gates hold a trip until it is cleared")
    inputs = [*zip("GHABCDEF", (11, 12, 1, 2, 3, 4, 5, 6), strict=True)]
    pin = sheet.chip("U3", CHIPS["U3"], (8, 0), inputs, [None, None, ("NAND", 8)], "logic")
    sheet.wire(pin["H"], pin["G"], (7, -0.5))
    sheet.rail(LOGIC_SUPPLY, (7, -0.5))
    for gpu in GPUS:
        sheet.port(f"TRIP{gpu}#", pin["ABCD"[gpu]])
    sheet.wire(pin["NAND"], (17, -3))
    sheet.port("LATCHED", (17, -3), "to the PS_ON# stage", right=True)
    sheet.resistor("R10", OHMS["R10"], (14, -5), (17, -5))
    sheet.port("GP20", (17, -5), "sense", right=True)

    sheet.port("GP14", (-1, -7), "set")
    sheet.wire((-1, -7), (2, -7))
    sheet.pull_down("R11", values.LATCH_PULL_DOWN_OHM, (0, -7))
    sheet.wire(sheet.schmitt("U4A", CHIPS["U4"], (2, -7), _FIRST_HALF), pin["E"])

    held, clear, powered, output = sheet.gate(
        "U5", CHIPS["U5"], (9, -12), (1, 3, 6, 4), inverts=True
    )
    sheet.wire((14, -3), (14, -10.5), (8, -10.5), (8, held[1]), held)
    sheet.wire(output, (13, -12), (13, -9.5), (7, -9.5), pin["F"])
    sheet.port("GP15", (-1, -12), "clear")
    sheet.wire((-1, -12), (2, -12))
    sheet.pull_down("R12", values.LATCH_PULL_DOWN_OHM, (0, -12))
    sheet.wire(sheet.schmitt("U4B", CHIPS["U4"], (2, -12), _SECOND_HALF), clear)

    pin = _supervisor(sheet, "U6", CHIPS["U6"], (2.5, -15.5))
    sheet.wire(pin["VDD"], pin["SENSE"])
    sheet.leave_open(pin["MR#"])
    sheet.leave_open(pin["CT"])
    sheet.wire(pin["RESET#"], (10, -16.5))
    sheet.wire((8, -16.5), (8, powered[1]), powered)
    sheet.pull_up("R13", OHMS["R13"], (10, -16.5))
    sheet.note(
        (10, -19),
        f"U3: pin 14 to {LOGIC_SUPPLY}, pin 7 to ground.",
        f"U4, U5: pin 5 to {LOGIC_SUPPLY}, pin 2 to ground.",
        "Wires join only at a dot. A crossed pin stays open.",
    )
    return sheet


def ps_on() -> Sheet:
    sheet = Sheet("ps-on", "The expander's P00 turns the supply on, unless the latch is set")
    sheet.port("P00", (0, 0), "the expander")
    sheet.wire((0, 0), (1, 0))
    sheet.pull_down("R14", values.ENABLE_PULL_OHM, (1, 0))
    sheet.resistor("R15", OHMS["R15"], (1, 0), (4.5, 0))
    sheet.wire((4.5, 0), (8, 0))
    sheet.bypass("C4", FARADS["C4"], (4.5, 0))
    filtered = sheet.schmitt("U7", CHIPS["U7"], (8, 0), (2, 4), inverts=False)
    sheet.resistor("R16", values.BASE_OHM, filtered, (14, 0))
    sheet.pull_down("R17", values.BASE_PULL_DOWN_OHM, (14, 0))
    sheet.wire((14, 0), (16.25, 0))
    sheet.wire(sheet.npn("Q3", values.NPN, (16.25, 0)), (17, 1.8), (18, 1.8))
    sheet.port("PS_ON#", (18, 1.8), "ATX pin 16, green", right=True)

    sheet.port("LATCHED", (0, -4.5), "from the latch")
    sheet.resistor("R18", OHMS["R18"], (0, -4.5), (6.75, -4.5))
    sheet.wire(sheet.npn("Q4", values.NPN, (6.75, -4.5)), (7.5, 0))
    sheet.note(
        (11, -5.5),
        f"U7: pin 5 to {LOGIC_SUPPLY}, pin 3 to ground.",
        "Every other output of the expander has",
        "its own R14, R15, C4 and U7, and no more.",
    )
    return sheet
