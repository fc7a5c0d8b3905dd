"""The circuits of a backplane that are calculated, and not simulated."""

from circuits.sheet import LOGIC_SUPPLY, Sheet
from sxmctl.wiring import values
from sxmctl.wiring.blocks import CHIPS, FARADS, OHMS


def perst() -> Sheet:
    sheet = Sheet("perst", "The devices' PERST# is the host's PERST# AND ready")
    host, ready, output = sheet.gate("U8", CHIPS["U8"], (7, -0.4), (1, 2, 4), inverts=False)
    sheet.port("HOST_PERST#", (0, 0), "from the host's slot")
    sheet.wire((0, 0), host)
    sheet.pull_down("R19", values.PERST_PULL_DOWN_OHM, (1, 0))
    sheet.wire((4, 0), (4, 2))
    sheet.resistor("R20", values.SERIES_OHM, (4, 2), (15, 2))
    sheet.port("GP5", (15, 2), "Pico pin 7", right=True)
    sheet.port("READY", (0, -3.5), "P12, after its filter")
    sheet.wire((0, -3.5), (6, -3.5), (6, ready[1]), ready)
    sheet.wire(output, (11.5, -0.4))
    sheet.pull_down("R21", OHMS["R21"], (11.5, -0.4))
    sheet.resistor("R22", OHMS["R22"], (11.5, -0.4), (15, -0.4))
    sheet.port("PERST#", (15, -0.4), "to one device", right=True)
    sheet.note(
        (-3, -4.9), f"U8: pin 5 to {LOGIC_SUPPLY}, pin 3 to ground. Each device has its own R22."
    )
    return sheet


def standby() -> Sheet:
    sheet = Sheet("standby", "Standby and USB power meet at VSYS, each through a diode")
    sheet.port("+5VSB", (0, 0), "ATX pin 9, purple")
    sheet.diode("D3", values.SCHOTTKY, (0, 0), (4, 0), schottky=True)
    sheet.port("VBUS", (0, 2), "the Pico's USB socket")
    sheet.diode("", "the Pico's own diode", (0, 2), (4, 2), schottky=True)
    sheet.wire((4, 0), (4, 2), (13.5, 2))
    sheet.port("VSYS", (13.5, 2), "Pico pin 39", right=True)
    pin = sheet.chip("U9", CHIPS["U9"], (8, 1), [("VIN", 3), ("GND", 1)], [("VOUT", 2)])
    sheet.wire((4, 0), pin["VIN"])
    sheet.bypass("C5", FARADS["C5"], (5, 0))
    sheet.ground(pin["GND"])
    sheet.wire(pin["VOUT"], (15, 0))
    sheet.bypass("C6", FARADS["C6"], (13, 0))
    sheet.port(LOGIC_SUPPLY, (15, 0), "latch, expander, mux, sensors", right=True)
    sheet.note(
        (-3, -3.4),
        "D3's band is towards VSYS.",
        f"Never join +5VSB to VBUS, or {LOGIC_SUPPLY} to the Pico's 3V3.",
    )
    return sheet


def i2c() -> Sheet:
    sheet = Sheet("i2c", "The bus and each channel of the mux have their own pull-ups")
    left = [("SDA", 23), ("SCL", 22), None, None, ("RESET#", 3), None, ("A0", 1), ("A1", 2)]
    right = [("SD0", 4), ("SC0", 5), None, None, ("VCC", 24), None, None, None, ("GND", 12)]
    pin = sheet.chip("U10", "TCA9548A", (7, 1), [*left, ("A2", 21)], right)
    for gpio, name in (("GP2", "SDA"), ("GP3", "SCL"), ("GP4", "RESET#")):
        sheet.wire(pin[name], (0, pin[name][1]))
        sheet.port(gpio, (0, pin[name][1]))
    for net, name in (("SDA0", "SD0"), ("SCL0", "SC0")):
        sheet.wire(pin[name], (17, pin[name][1]))
        sheet.port(net, (17, pin[name][1]), "channel 0's chips", right=True)
    for data, clock, x in (("R23", "R24", 1), ("R25", "R26", 12.5)):
        sheet.pull_up(data, values.I2C_PULL_UP_OHM, (x, 0))
        sheet.wire((x + 2.5, -1), (x + 2.5, 0.2))
        sheet.pull_up(clock, values.I2C_PULL_UP_OHM, (x + 2.5, 0.2))
    sheet.pull_up("R27", values.MUX_RESET_PULL_UP_OHM, (2, -4))
    sheet.wire(pin["VCC"], (11.5, -3.5))
    sheet.rail(LOGIC_SUPPLY, (11.5, -3.5))
    sheet.wire(pin["A0"], pin["A2"], (6, -8.2))
    sheet.ground((6, -8.2))
    sheet.ground(pin["GND"])
    sheet.note(
        (-1, -9.6),
        "TSSOP-24, at 0x70. Each other channel that is used has its own R25 and R26.",
        "I2C0 (GP0 and GP1) has its own R23 and R24. Wires join only at a dot.",
    )
    return sheet


def lm25066() -> Sheet:
    sheet = Sheet("lm25066", "The LM25066's enable, TIMER, RETRY and DIODE pins")
    left = ["UVLO/EN", "", "", "", "TIMER", "", "", "CL", "GND"]
    right = ["RETRY", "VDD", "", "", "", "DIODE"]
    rows = ([(name, None) if name else None for name in side] for side in (left, right))
    pin = sheet.chip("U11", "LM25066", (5, 1), next(rows), next(rows))
    sheet.port("ENABLE", (0, 0), "P04, after its filter")
    sheet.wire((0, 0), pin["UVLO/EN"])
    sheet.pull_down("R28", values.ENABLE_PULL_OHM, (1, 0))
    sheet.wire(pin["TIMER"], (1, -4))
    sheet.bypass("C7", 100e-9, (1, -4))
    sheet.wire(pin["CL"], pin["GND"], (4, -8.2))
    sheet.ground((4, -8.2))
    sheet.wire(pin["RETRY"], (10.5, 0), (10.5, -1))
    sheet.wire(pin["VDD"], (10.5, -1))
    sheet.bypass("C8", 1e-6, (10.5, -1))
    sheet.bypass("C9", 1e-9, (10.5, -5))
    collector = sheet.npn("Q5", "MMBT3904", (14, -6.5))
    sheet.wire(pin["DIODE"], (14.75, -5), collector)
    sheet.wire((13, -5), (13, -6.5), (14, -6.5))
    sheet.note(
        (-2.5, -9.8),
        "One for each GPU. Q5 sits at the MOSFET, and C9 at the chip.",
        "Not drawn: the shunt, the MOSFET, and the other pins. Follow the datasheet for those.",
    )
    return sheet
