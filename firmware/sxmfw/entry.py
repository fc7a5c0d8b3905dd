"""What the launcher calls. Boards keep the launcher of their first flash, so `run` must stay.

It imports nothing of ours at its top, since a stored cut must not wait for the firmware to load.
"""

import json

import machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.flash.boot_record import Launcher


def _restore_cut() -> None:
    """Does what boot.py does, which is empty on a board that release 0.3.1 first flashed."""
    try:
        with open("relay-open.json", "rb") as file:
            machine.Pin(json.loads(file.read())["gpio"], machine.Pin.OUT, value=1)
    except Exception:  # there is none; or it is unreadable, and the plan has the pin
        pass


def run(launcher: "Launcher") -> None:
    _restore_cut()
    from sxmfw import startup

    loop, since_first_tick = startup.start(launcher)
    startup.unload(startup)
    del startup
    loop.run(since_first_tick)
    machine.reset()
