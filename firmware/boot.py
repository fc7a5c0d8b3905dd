"""Restores a stored cut, before anything else. sxmfw/entry.py does so too, for older launchers.

USB starts only after this file, and upload tools run it too, so the watchdog is armed in main.py.
"""

import json

import machine

try:
    with open("relay-open.json", "rb") as _file:
        machine.Pin(json.loads(_file.read())["gpio"], machine.Pin.OUT, value=1)
except Exception:  # there is none; or it is unreadable, and the firmware goes by its plan
    pass

globals().pop("rp2", None)  # the runtime's own start leaves it here, and sxmfw/hal.py frees it
