"""Builds the switch's monitor from the plan."""

from sxmfw import hal
from sxmfw.common.errors import RefusalError
from sxmfw.common.timers import Debounce
from sxmfw.flash.storage import FlashStore
from sxmfw.switch.facts import Facts
from sxmfw.switch.monitor import Switch
from sxmfw.switch.pex87xx import Pex87xx
from sxmproto.catalogue.reasons import switch as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.parts import Part
    from sxmfw.sensing.sensors import Sensors
    from sxmproto.plan.switch import SwitchSection


def build(section: "SwitchSection", parts: "list[Part]", sensors: "Sensors") -> Switch:
    bus_name, channel, address, taken, address_width, table, rows, training_ms = section
    if address in taken:
        raise RefusalError(reasons.SWITCH_ADDRESS_TAKEN)
    bus = sensors.buses[bus_name]
    chip = Pex87xx(bus.device(address, channel), table)
    known = Facts(chip, (bus, channel, taken), FlashStore(), address_width)
    _read_journal(known)
    links = [
        (port, lanes, None if part is None else parts[part], Debounce(training_ms))
        for port, lanes, part in rows
    ]
    return Switch(known, links, hal.unload)


def _read_journal(known: Facts) -> None:
    try:
        from sxmfw.switch.programming import journal
    except Exception:  # a second failure costs the whole board file
        from sxmfw.switch.programming import journal
    from sxmfw.switch import programming

    journal.load(known)
    hal.unload(programming)
