"""Checks the panel, the dividers, and the pins of THERM_OVERT#."""

from sxmctl.boardfile import mcus
from sxmctl.boardfile.checks.walk import chips_of
from sxmctl.boardfile.chips import Divider
from sxmctl.boardfile.fields import gpio_number
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import Findings

# A 12 V rail may be 10% high and must still be read. Over the widest, a step of the ADC is 10 mV.
_NARROWEST_V, _WIDEST_V = 13.5, 40
_LEAST_TOP_OHM = 10_000  # about 1 mA into the pad's diode, while the MCU has no power
_EXAMPLE = "47000 over 10000 suits 12 V"


def check_panel(board: BoardFile) -> Findings:
    panel = board.panel
    if panel and not (panel.led or panel.button or panel.buzzer):
        yield ("panel",), "`panel` needs `led`, `button` or `buzzer`"
    elif panel and panel.button and not (panel.buzzer or board.power):
        problem = "the button would do nothing: there is no `power` to switch, and no `buzzer`"
        yield ("panel", "button"), problem


def check_dividers(board: BoardFile) -> Findings:
    for location, part, chip in chips_of(board):
        if not isinstance(chip, Divider):
            continue
        full_scale = chip.full_scale_v()
        on_the_pin = f"{part}'s divider turns 12 V into {12 * chip.reference_v / full_scale:.2f} V"
        if full_scale < _NARROWEST_V:
            most = 12 * chip.reference_v / _NARROWEST_V
            yield location, f"{on_the_pin}, and the pin needs {most:.2f} V or less; {_EXAMPLE}"
        elif full_scale > _WIDEST_V:
            yield location, f"{on_the_pin}, too little to measure well; {_EXAMPLE}"
        elif chip.top_ohm < _LEAST_TOP_OHM:
            problem = f"a `top_ohm` under {_LEAST_TOP_OHM} lets 12 V harm an unpowered MCU"
            yield (*location, "top_ohm"), f"{problem}; {_EXAMPLE}"


def check_overt_pins(board: BoardFile) -> Findings:
    """An ADC pad has a diode to the MCU's supply. With no latch, a low line there cuts nothing."""
    adc = mcus.load(board.mcu).adc if board.power and board.power.latch else []
    for name, part in board.parts.items():
        if part.overt and gpio_number(part.overt) in adc:
            harm = "an ADC pin pulls it low while the MCU has no power, and the latch then cuts"
            yield (
                ("parts", name, "overt"),
                f"{name}'s THERM_OVERT# must move off {part.overt}: {harm} the GPUs",
            )
